"""A maze of square cells. Cell 0 is at 0,0 in the bottom-left corner, and x counts fastest.

Both cells of a passage agree that it is open, and no passage leads outside.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid_tracing import DEGREES, flood
from sim_harness.mazes.shortest_routes import shortest_route

MAX_CELLS = 25_000_000
PARTS_OF_A_STEP = 100

# Directions are numbered clockwise from north. Bit `1 << direction` of a cell is set where that side is open.
NORTH, EAST, SOUTH, WEST = 1, 2, 4, 8
DIRECTIONS = [tuple(way for way in range(4) if sides >> way & 1) for sides in range(16)]
_FEW_BLOCKS = 200  # of 2 by 2 cells. A grid with no more is small enough for a node in each cell of its rooms
_DEGREE = bytes(DEGREES).ljust(256)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_CELLS:
        raise InputError(f"a maze of {width}x{height} is past the limit of 25 million cells or pixels")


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


def open_squares(is_open: NDArray[np.bool_], side: int) -> int:
    """Count the squares of this side, overlapping or not, that are open all over."""
    for _ in range(side - 1):
        is_open = is_open[1:, 1:] & is_open[1:, :-1] & is_open[:-1, 1:] & is_open[:-1, :-1]
    return int(np.count_nonzero(is_open))


@dataclass(frozen=True)
class Grid:
    format: str
    width: int
    height: int
    sides: bytes
    starts: tuple[int, ...]
    goals: tuple[int, ...]
    frame: CoordinateFrame = CoordinateFrame()  # noqa: RUF009
    solid: bytes | None = None
    """1 for each cell that is a wall, in formats that have no walls between cells."""
    unknown: bytes | None = field(default=None, compare=False)
    """1 for each of those that is really space which nobody has mapped."""
    wide: bool = False
    """Its corridors are many cells wide, so nodes go on its skeleton unless the user says otherwise."""
    thinned: bool = False
    """`sides` holds only the skeleton."""
    lengths: bytes | None = None
    """A skeleton has the true length of each passage here, in hundredths of a cell. Otherwise each is 1 long."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the file was read."""

    @classmethod
    def of_open_cells(cls, kind: str, top_down: NDArray[np.bool_], frame: CoordinateFrame) -> Self:
        is_open = top_down[::-1]
        north, east = np.zeros_like(is_open), np.zeros_like(is_open)
        north[:-1], east[:, :-1] = is_open[:-1] & is_open[1:], is_open[:, :-1] & is_open[:, 1:]
        if not is_open.any():
            raise InputError("the map has no open cell")
        sides, solid = join_sides(north, east), (~is_open).tobytes()
        blocks = open_squares(is_open, 2)
        wide = blocks > _FEW_BLOCKS and 3 * blocks > np.count_nonzero(is_open)
        return cls(kind, is_open.shape[1], len(is_open), sides, (), (), frame, solid, wide=bool(wide))

    @property
    def open_cells(self) -> NDArray[np.bool_]:
        """[y, x]"""
        solid = np.frombuffer(self.solid or bytes(len(self.sides)), dtype=np.bool_)
        return ~solid.reshape(self.height, self.width)

    @property
    def total_length(self) -> float:
        return sum(self.lengths) / PARTS_OF_A_STEP if self.lengths else self.passages

    def passage_ends(self) -> Iterator[tuple[int, int]]:
        """Give the two cells of each passage, the lower number first, in the order of `lengths`."""
        for cell in np.flatnonzero(np.frombuffer(self.sides, np.uint8)).tolist():
            if self.sides[cell] & NORTH:
                yield cell, cell + self.width
            if self.sides[cell] & EAST:
                yield cell, cell + 1

    def length_along(self, cells: Sequence[int]) -> float:
        """Measure a way through these cells, each of which is beside the one before."""
        if not self.lengths:
            return len(cells) - 1
        return compact(sum(self._parts[min(ends), max(ends)] for ends in pairwise(cells)) / PARTS_OF_A_STEP)

    @cached_property
    def _parts(self) -> dict[tuple[int, int], int]:
        return dict(zip(self.passage_ends(), self.lengths or b"", strict=True))

    @property
    def offsets(self) -> tuple[int, int, int, int]:
        """What a step in each direction adds to a cell's number."""
        return self.width, 1, -self.width, -1

    @property
    def cells(self) -> int:
        return self.solid.count(0) if self.solid else len(self.sides)

    @property
    def passages(self) -> int:
        return int.from_bytes(self.sides).bit_count() // 2

    @property
    def junctions(self) -> int:
        degrees = self.sides.translate(_DEGREE)
        return degrees.count(3) + degrees.count(4)

    @property
    def reachable(self) -> int:
        """The cells connected to a start."""
        return self._flood[0]

    @cached_property
    def shortest(self) -> float | None:
        """This is the length of the way from the nearest start to the nearest goal."""
        if self._flood[1] < 0:
            return None
        return self.length_along(self.route()) if self.lengths else self._flood[1]

    def connected_to(self, origins: Sequence[int]) -> list[int]:
        flood(self.sides, self.width, array("q", origins), array("q"), seen := bytearray(len(self.sides)))
        return np.flatnonzero(seen).tolist()

    def neighbours(self, cell: int) -> list[int]:
        offsets = self.offsets
        return [cell + offsets[way] for way in DIRECTIONS[self.sides[cell]]]

    def route(self) -> list[int]:
        """The cells of a shortest route. Empty if there is none."""
        return shortest_route(
            len(self.sides),
            self.starts,
            set(self.goals).__contains__,
            lambda cell: [(self.length_along((cell, beside)), beside) for beside in self.neighbours(cell)],
        )

    def place(self, cell: int) -> str:
        return self.frame.name(cell % self.width, cell // self.width, self.height)

    @property
    def example_place(self) -> str:
        cells = np.flatnonzero(self.open_cells)
        return self.place(int(cells[len(cells) // 2]))

    def cell_at(self, place: str, role: str) -> int:
        x, y = self.frame.parse(place, role)
        cell, swapped = self._inside(x, y), self._inside(y, x)
        if cell is not None and not (self.solid and self.solid[cell]):
            return cell
        fits = (
            f"; {y:g},{x:g} would fit"
            if swapped is not None and not (self.solid and self.solid[swapped])
            else ""
        )
        corners = [self.place(each) for each in (0, len(self.sides) - 1)]
        if self.frame.kind in ("top-left", "row-column"):
            corners = [self.place(each) for each in (len(self.sides) - self.width, self.width - 1)]
        where = (
            ("in space that nobody has mapped" if self.unknown and self.unknown[cell] else "in a wall")
            if cell is not None
            else f"outside the maze, which runs from {corners[0]} to {corners[1]}"
        )
        raise InputError(f"the {role} {x:g},{y:g} is {where}{fits}")

    def _inside(self, x: float, y: float) -> int | None:
        column, row = self.frame.locate(x, y, self.height)
        return row * self.width + column if 0 <= column < self.width and 0 <= row < self.height else None

    @cached_property
    def _flood(self) -> tuple[int, int]:
        starts, goals = array("q", self.starts), array("q", self.goals)
        return flood(self.sides, self.width, starts, goals, bytearray(len(self.sides)))
