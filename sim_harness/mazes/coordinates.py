"""How each format names a cell. Inside, a cell is always a column and a row counted from the bottom left."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from node_daemon.protocol.errors import InputError

_NUMBER = r"\s*([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+))\s*"
_PLACE = re.compile(rf"\(?{_NUMBER},{_NUMBER}\)?")


@dataclass(frozen=True)
class CoordinateFrame:
    kind: Literal["bottom-left", "top-left", "row-column", "metres"] = "bottom-left"
    resolution: float = 1
    origin: tuple[float, float, float] = (0, 0, 0)
    """Of the bottom-left corner, in metres: x, y, and the map's turn in radians."""

    def name(self, column: int, row: int, height: int) -> str:
        if self.kind == "metres":
            x, y = self._turned((column + 0.5) * self.resolution, (row + 0.5) * self.resolution, 1)
            digits = max(0, 2 - math.floor(math.log10(self.resolution)))
            return f"{round(self.origin[0] + x, digits):.12g},{round(self.origin[1] + y, digits):.12g}"
        if self.kind == "row-column":
            return f"{height - row},{column + 1}"
        return f"{column},{row if self.kind == 'bottom-left' else height - 1 - row}"

    def locate(self, x: float, y: float, height: int) -> tuple[int, int]:
        if self.kind == "metres":
            x, y = self._turned(x - self.origin[0], y - self.origin[1], -1)
            return math.floor(x / self.resolution + 1e-9), math.floor(y / self.resolution + 1e-9)
        if self.kind == "row-column":
            return int(y) - 1, height - int(x)
        return int(x), int(y) if self.kind == "bottom-left" else height - 1 - int(y)

    def parse(self, place: str, role: str) -> tuple[float, float]:
        match = _PLACE.fullmatch(place.strip())
        if not match or (
            self.kind != "metres" and not all(float(part).is_integer() for part in match.groups())
        ):
            unit = "metres" if self.kind == "metres" else "whole cells"
            raise InputError(f"the {role} {place!r} is not a place: write X,Y in {unit}")
        return float(match[1]), float(match[2])

    def _turned(self, x: float, y: float, way: int) -> tuple[float, float]:
        cos, sin = math.cos(self.origin[2]), way * math.sin(self.origin[2])
        return x * cos - y * sin, x * sin + y * cos
