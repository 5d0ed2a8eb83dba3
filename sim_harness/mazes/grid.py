"""A maze of square cells. Cell 0 is at 0,0 in the bottom-left corner, and x counts fastest.

Both cells of a passage agree that it is open, and no passage leads outside.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError

MAX_CELLS = 25_000_000

# Directions are numbered clockwise from north. Bit `1 << direction` of a cell is set where that side is open.
NORTH, EAST, SOUTH, WEST = 1, 2, 4, 8
DIRECTIONS = [tuple(way for way in range(4) if sides >> way & 1) for sides in range(16)]
_DEGREE = np.array([len(ways) for ways in DIRECTIONS], dtype=np.uint8)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_CELLS:
        raise InputError(f"a maze of {width}x{height} is past the limit of 25 million cells")


def centre(width: int, height: int) -> tuple[int, ...]:
    """The 1, 2 or 4 cells in the middle."""
    xs, ys = {(width - 1) // 2, width // 2}, {(height - 1) // 2, height // 2}
    return tuple(sorted(y * width + x for x in xs for y in ys))


def join_sides(north_open: NDArray[np.bool_], east_open: NDArray[np.bool_]) -> bytes:
    """Every cell's open sides, from arrays [y, x] of which cells are open to the north and to the east."""
    north, east = north_open.astype(np.uint8), east_open.astype(np.uint8)
    sides = north * np.uint8(NORTH) | east * np.uint8(EAST)
    sides[1:] |= north[:-1] * np.uint8(SOUTH)
    sides[:, 1:] |= east[:, :-1] * np.uint8(WEST)
    return sides.tobytes()


@dataclass(frozen=True)
class Grid:
    format: str
    width: int
    height: int
    sides: bytes
    starts: tuple[int, ...]
    goals: tuple[int, ...]

    @property
    def offsets(self) -> tuple[int, int, int, int]:
        """What a step in each direction adds to a cell's number."""
        return self.width, 1, -self.width, -1

    @property
    def cells(self) -> int:
        return self.width * self.height

    @property
    def passages(self) -> int:
        return int(self._degrees.sum(dtype=np.int64)) // 2

    @property
    def junctions(self) -> int:
        return int(np.count_nonzero(self._degrees >= 3))

    @property
    def reachable(self) -> int:
        """The cells connected to a start."""
        return self._flood[0]

    @property
    def shortest(self) -> int | None:
        """The moves from the nearest start to the nearest goal."""
        return self._flood[1]

    def place(self, cell: int) -> str:
        return f"{cell % self.width},{cell // self.width}"

    def cell_at(self, place: str, role: str) -> int:
        match = re.fullmatch(r"\(?\s*(-?\d{1,9})\s*,\s*(-?\d{1,9})\s*\)?", place.strip())
        if not match:
            raise InputError(f"the {role} {place!r} is not a place: write X,Y, as in 0,0")
        x, y = int(match[1]), int(match[2])
        if not (0 <= x < self.width and 0 <= y < self.height):
            swapped = f"; {y},{x} would fit" if 0 <= y < self.width and 0 <= x < self.height else ""
            raise InputError(
                f"the {role} {x},{y} is outside the maze, which runs from 0,0 to "
                f"{self.width - 1},{self.height - 1}{swapped}"
            )
        return y * self.width + x

    def with_places(self, starts: Sequence[str], goals: Sequence[str]) -> Self:
        """The user's starts and goals, where given, in place of the maze's own."""
        return replace(
            self,
            starts=tuple(dict.fromkeys(self.cell_at(place, "start") for place in starts)) or self.starts,
            goals=tuple(dict.fromkeys(self.cell_at(place, "goal") for place in goals)) or self.goals,
        )

    @cached_property
    def _degrees(self) -> NDArray[np.uint8]:
        return _DEGREE[np.frombuffer(self.sides, dtype=np.uint8)]

    @cached_property
    def _flood(self) -> tuple[int, int | None]:
        steps = [tuple(self.offsets[way] for way in ways) for ways in DIRECTIONS]
        sides, goals, seen = self.sides, set(self.goals), bytearray(self.cells)
        front, moves, shortest = list(self.starts), 0, None
        for cell in front:
            seen[cell] = 1
        while front:
            if shortest is None and not goals.isdisjoint(front):
                shortest = moves
            beyond = []
            for cell in front:
                for step in steps[sides[cell]]:
                    if not seen[cell + step]:
                        seen[cell + step] = 1
                        beyond.append(cell + step)
            front, moves = beyond, moves + 1
        return seen.count(1), shortest
