"""Each format names its cells in its own coordinates. Internally, columns and rows count from the bottom left."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from node_daemon.protocol.errors import InputError

_NUMBER = r"\s*([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+))\s*"
_PLACE = re.compile(rf"\(?{_NUMBER},{_NUMBER}\)?")


@dataclass(frozen=True)
class CoordinateFrame:
    """A frame converts between cells and places. A place is what the user types and reads, such as `3,4`."""

    kind: Literal["bottom-left", "top-left", "row-column", "metres"] = "bottom-left"
    resolution: float = 1
    origin: tuple[float, float, float] = (0, 0, 0)
    """The origin is the x and y of the bottom-left corner, in metres, and the map's rotation in radians."""

    def name(self, column: int, row: int, height: int) -> str:
        """Return the place of a cell, in a maze of `height` rows. In metres, that is the cell's centre."""
        if self.kind == "metres":
            x, y = _rotate((column + 0.5) * self.resolution, (row + 0.5) * self.resolution, self.origin[2])
            digits = max(0, 2 - math.floor(math.log10(self.resolution)))
            return f"{round(self.origin[0] + x, digits):.12g},{round(self.origin[1] + y, digits):.12g}"
        if self.kind == "row-column":
            return f"{height - row},{column + 1}"
        if self.kind == "top-left":
            return f"{column},{height - 1 - row}"
        return f"{column},{row}"

    def locate(self, x: float, y: float, height: int) -> tuple[int, int]:
        """Return the column and the row of a place, which may lie outside the maze."""
        if self.kind == "metres":
            x, y = _rotate(x - self.origin[0], y - self.origin[1], -self.origin[2])
            return math.floor(x / self.resolution + 1e-9), math.floor(y / self.resolution + 1e-9)
        if self.kind == "row-column":
            return int(y) - 1, height - int(x)
        if self.kind == "top-left":
            return int(x), height - 1 - int(y)
        return int(x), int(y)

    def parse(self, place: str, role: str) -> tuple[float, float]:
        """Return the two numbers of a place. `role` is "start" or "goal", for the error message."""
        match = _PLACE.fullmatch(place.strip())
        if match and (self.kind == "metres" or all(float(part).is_integer() for part in match.groups())):
            return float(match[1]), float(match[2])
        unit = "metres" if self.kind == "metres" else "whole cells"
        raise InputError(f"the {role} {place!r} is not a place: write X,Y in {unit}")


def _rotate(x: float, y: float, radians: float) -> tuple[float, float]:
    cos, sin = math.cos(radians), math.sin(radians)
    return x * cos - y * sin, x * sin + y * cos
