"""A grid is a maze of square cells. Cell 0 is at 0,0 in the bottom-left corner, and x counts fastest.

Each cell is a byte, with a bit set for each side that is open. Both cells of a passage agree that it is open, and no
passage leads outside. Arrays of cells are indexed [y, x].
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from sim_harness.compiling.hot_loops import HotLoop
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.shortest_routes import shortest_route

Mask = NDArray[np.bool_]
MAX_CELLS = 25_000_000
PARTS_OF_A_STEP = 100

NORTH, EAST, SOUTH, WEST = 1, 2, 4, 8
ALL_SIDES = NORTH | EAST | SOUTH | WEST
# Directions are numbered 0 to 3, clockwise from north. These give a direction's bit and its opposite direction.
SIDE = (NORTH, EAST, SOUTH, WEST)
OPPOSITE = (2, 3, 0, 1)
# For each value of a cell's byte, these give the directions that are open, and how many they are.
DIRECTIONS = [tuple(direction for direction in range(4) if sides & SIDE[direction]) for sides in range(16)]
DEGREES = tuple(map(len, DIRECTIONS))

_FEW_BLOCKS = 200  # of 2 by 2 cells. A grid with no more is small enough for a node in each cell of its rooms
_SEEN, _UNSEEN_GOAL = 1, 2


def check_size(width: int, height: int) -> None:
    if width * height > MAX_CELLS:
        raise InputError(f"a maze of {width}x{height} is past the limit of 25 million cells or pixels")


def centre(width: int, height: int) -> tuple[int, ...]:
    """Return the 1, 2 or 4 cells in the middle of a grid."""
    xs, ys = {(width - 1) // 2, width // 2}, {(height - 1) // 2, height // 2}
    return tuple(sorted(y * width + x for x in xs for y in ys))


def passages_between(is_open: Mask) -> tuple[Mask, Mask]:
    """Return which open cells have an open neighbour to the north, and which have one to the east."""
    north, east = np.zeros_like(is_open), np.zeros_like(is_open)
    north[:-1] = is_open[:-1] & is_open[1:]
    east[:, :-1] = is_open[:, :-1] & is_open[:, 1:]
    return north, east


def join_sides(north_open: Mask, east_open: Mask) -> bytes:
    """Return a grid's `sides`, given which cells are open to the north and which to the east."""
    north, east = north_open.astype(np.uint8), east_open.astype(np.uint8)
    sides = north * np.uint8(NORTH) | east * np.uint8(EAST)
    sides[1:] |= north[:-1] * np.uint8(SOUTH)
    sides[:, 1:] |= east[:, :-1] * np.uint8(WEST)
    return sides.tobytes()


def interleave(cells: Mask, north: NDArray[Any], east: NDArray[Any]) -> Mask:
    """Draw cells and their north and east passages at twice the scale, with an element per cell, wall and post."""
    drawn = np.zeros((2 * cells.shape[0] + 1, 2 * cells.shape[1] + 1), dtype=bool)
    drawn[1::2, 1::2] = cells
    drawn[2::2, 1::2] = north
    drawn[1::2, 2::2] = east
    return drawn


def count_open_blocks(is_open: Mask, size: int) -> int:
    """Count the blocks of `size` by `size` cells, overlapping or not, that are open all over."""
    for _ in range(size - 1):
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
    """`solid` holds 1 for each cell that is a wall, in formats that have no walls between cells."""
    unknown: bytes | None = field(default=None, compare=False)
    """`unknown` holds 1 for each solid cell that is really space which nobody has mapped."""
    wide: bool = False
    """A wide grid's corridors are many cells across, so nodes go on its skeleton unless the user says otherwise."""
    thinned: bool = False
    """A thinned grid's `sides` hold only the skeleton."""
    lengths: bytes | None = None
    """A skeleton has the true length of each passage here, in hundredths of a cell. Otherwise each is 1 long."""
    notes: tuple[str, ...] = ()
    """The notes tell the user how the file was read."""

    @classmethod
    def of_open_cells(cls, kind: str, top_down: Mask, frame: CoordinateFrame) -> Self:
        """Build a grid, without a start or a goal, from a mask of its open cells that has the top row first."""
        is_open = top_down[::-1]
        if not is_open.any():
            raise InputError("the map has no open cell")
        height, width = is_open.shape
        sides = join_sides(*passages_between(is_open))
        blocks = count_open_blocks(is_open, 2)
        wide = blocks > _FEW_BLOCKS and 3 * blocks > np.count_nonzero(is_open)
        return cls(kind, width, height, sides, (), (), frame, solid=(~is_open).tobytes(), wide=bool(wide))

    @property
    def side_array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.sides, dtype=np.uint8).reshape(self.height, self.width)

    @property
    def open_cells(self) -> Mask:
        solid = np.frombuffer(self.solid or bytes(len(self.sides)), dtype=np.bool_)
        return ~solid.reshape(self.height, self.width)

    @property
    def total_length(self) -> float:
        return sum(self.lengths) / PARTS_OF_A_STEP if self.lengths else self.passages

    def passage_ends(self) -> Iterator[tuple[int, int]]:
        """Yield the two cells of each passage, the lower number first, in the order of `lengths`."""
        for cell in np.flatnonzero(self.side_array).tolist():
            if self.sides[cell] & NORTH:
                yield cell, cell + self.width
            if self.sides[cell] & EAST:
                yield cell, cell + 1

    def length_along(self, cells: Sequence[int]) -> float:
        """Measure a route through these cells, each of which is beside the one before."""
        if not self.lengths:
            return len(cells) - 1
        parts = sum(self._length_by_ends[min(ends), max(ends)] for ends in pairwise(cells))
        return compact(parts / PARTS_OF_A_STEP)

    @cached_property
    def _length_by_ends(self) -> dict[tuple[int, int], int]:
        return dict(zip(self.passage_ends(), self.lengths or b"", strict=True))

    @property
    def offsets(self) -> tuple[int, int, int, int]:
        """Return what a step in each direction adds to a cell's number."""
        return self.width, 1, -self.width, -1

    @property
    def cells(self) -> int:
        """Count the cells that are not solid."""
        return self.solid.count(0) if self.solid else len(self.sides)

    @property
    def passages(self) -> int:
        """Count the passages. Each sets a bit in two cells."""
        return int.from_bytes(self.sides, "big").bit_count() // 2

    @property
    def junctions(self) -> int:
        degrees = self.sides.translate(bytes(DEGREES).ljust(256))
        return degrees.count(3) + degrees.count(4)

    @property
    def reachable(self) -> int:
        """Count the cells that are connected to a start."""
        return self._flood_from_starts[0]

    @cached_property
    def shortest(self) -> float | None:
        """Return the length of the shortest route from any start to any goal, or None if there is no route."""
        _, moves = self._flood_from_starts
        if moves < 0:
            return None
        return self.length_along(self.route()) if self.lengths else moves

    @cached_property
    def _flood_from_starts(self) -> tuple[int, int]:
        starts, goals = array("q", self.starts), array("q", self.goals)
        return _flood(self.sides, self.width, starts, goals, bytearray(len(self.sides)))

    def connected_to(self, origins: Sequence[int]) -> list[int]:
        seen = bytearray(len(self.sides))
        _flood(self.sides, self.width, array("q", origins), array("q"), seen)
        return np.flatnonzero(seen).tolist()

    def neighbours(self, cell: int) -> list[int]:
        """Return the cells that a passage joins to this one."""
        offsets = self.offsets
        return [cell + offsets[direction] for direction in DIRECTIONS[self.sides[cell]]]

    def corridor(self, cell: int, direction: int, stops: set[int] | None) -> Iterator[tuple[int, int]]:
        """Yield each cell entered and the direction of travel, up to a junction, a dead end or one of `stops`.

        With `stops` None, every cell is a stop.
        """
        offsets = self.offsets
        while True:
            cell += offsets[direction]
            yield cell, direction
            onward = DIRECTIONS[self.sides[cell] & ~SIDE[OPPOSITE[direction]]]
            if stops is None or len(onward) != 1 or cell in stops:
                return
            direction = onward[0]

    def route(self) -> list[int]:
        """Return the cells of a shortest route from a start to a goal, or an empty list."""

        def passages(cell: int) -> list[tuple[float, int]]:
            return [(self.length_along((cell, beside)), beside) for beside in self.neighbours(cell)]

        return shortest_route(len(self.sides), self.starts, set(self.goals).__contains__, passages)

    def place(self, cell: int) -> str:
        """Return a cell's coordinates as the user writes them, such as `3,4`."""
        return self.frame.name(cell % self.width, cell // self.width, self.height)

    @property
    def example_place(self) -> str:
        """Return the place of some open cell, to show the user how places are written."""
        cells = np.flatnonzero(self.open_cells)
        return self.place(int(cells[len(cells) // 2]))

    def cell_at(self, place: str, role: str) -> int:
        """Return the open cell at a place. `role` is "start" or "goal", for the error message."""
        x, y = self.frame.parse(place, role)
        cell = self._cell_if_inside(x, y)
        if cell is None:
            corners = 0, len(self.sides) - 1
            if self.frame.kind in ("top-left", "row-column"):
                corners = len(self.sides) - self.width, self.width - 1
            where = f"outside the maze, which runs from {self.place(corners[0])} to {self.place(corners[1])}"
        elif self.solid and self.solid[cell]:
            where = "in space that nobody has mapped" if self.unknown and self.unknown[cell] else "in a wall"
        else:
            return cell
        swapped = self._cell_if_inside(y, x)
        if swapped is not None and not (self.solid and self.solid[swapped]):
            where += f"; {y:g},{x:g} would fit"
        raise InputError(f"the {role} {x:g},{y:g} is {where}")

    def _cell_if_inside(self, x: float, y: float) -> int | None:
        column, row = self.frame.locate(x, y, self.height)
        return row * self.width + column if 0 <= column < self.width and 0 <= row < self.height else None


@HotLoop
def _flood(sides: bytes, width: int, starts: Any, goals: Any, seen: bytearray) -> tuple[int, int]:
    """Search breadth-first from the starts, and set `seen` for each cell that is reached.

    Return how many cells those are, and the fewest moves to a goal, or -1 if no goal is reached.
    """
    offsets = width, 1, -width, -1
    for cell in goals:
        seen[cell] = _UNSEEN_GOAL
    frontier = [cell for cell in starts]  # noqa: C416
    next_frontier = frontier[:0]  # Numba cannot tell the type of `[]`
    reached = moves = 0
    moves_to_goal = -1
    while frontier:
        for cell in frontier:
            if seen[cell] != _SEEN:
                if seen[cell] == _UNSEEN_GOAL and moves_to_goal < 0:
                    moves_to_goal = moves
                seen[cell] = _SEEN
                reached += 1
                for direction in range(4):
                    if sides[cell] & SIDE[direction] and seen[cell + offsets[direction]] != _SEEN:
                        next_frontier.append(cell + offsets[direction])
        frontier, next_frontier = next_frontier, frontier
        next_frontier.clear()
        moves += 1
    for cell in goals:
        seen[cell] &= _SEEN  # clears the goals that were not reached
    return reached, moves_to_goal
