"""Where things are drawn. Coordinates run right and down, and a cell is one unit wide."""

import base64
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.shapes import INK, PAPER, Box, Point, Stroke
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import EAST, NORTH, Grid
from sim_harness.mazes.layout import Maze, NodePlacement, Passage, passages_from, stops_of
from sim_harness.viewer.graph_layout import lines_of, positions_of, usual_gap

_SOLID = "#5b6773"
MAX_DRAWN_CELLS = 4_200_000


class Floor:
    """A floor that nobody has drawn, as for a collected trial without a maze. The robots' moves lay it out."""

    def __init__(self) -> None:
        self.starts: list[Point] = []
        self.goals: list[Point] = []
        self.outline: list[Point] = []
        """Points that must be in view."""
        self.unit: float = 1
        """The size of a cell, or what stands for one."""
        self.has_compass = True
        """Whether labels may be taken for directions."""

    @property
    def mark(self) -> float:
        """The size that robots and their paths are drawn to."""
        return self.unit

    def point(self, place: str) -> Point | None:
        return None

    def way(self, place: str, label: int) -> list[Point] | None:
        """From a node to the next, or into a dead end and back."""
        return None

    def shapes(self) -> list[Stroke | Box]:
        """The walls, or for a graph the passages."""
        return []

    def for_page(self) -> dict[str, Any]:
        return {}


class MazeFloor(Floor):
    def __init__(self, maze: Maze, placement: NodePlacement, centre: Callable[[int], Point]) -> None:
        super().__init__()
        self._maze, self._stops, self.centre = maze, stops_of(maze, placement), centre
        self.starts, self.goals = list(map(centre, maze.starts)), list(map(centre, maze.goals))

    def _cell(self, place: str) -> int | None:
        try:
            return self._maze.cell_at(place, "node")
        except InputError:
            return None

    def point(self, place: str) -> Point | None:
        return None if (cell := self._cell(place)) is None else self.centre(cell)

    def way(self, place: str, label: int) -> list[Point] | None:
        if (cell := self._cell(place)) is not None:
            for way in passages_from(self._maze, cell, self._stops):
                if way.label == label:
                    points = [self.centre(cell), *self._along(cell, way)]
                    return points + points[-2::-1] if way.dead_end else points
        return None

    def _along(self, origin: int, way: Passage) -> Iterable[Point]:
        return map(self.centre, way.cells)


class _GridFloor(MazeFloor):
    def __init__(self, grid: Grid, placement: NodePlacement) -> None:
        super().__init__(
            grid, placement, lambda cell: (cell % grid.width + 0.5, grid.height - cell // grid.width - 0.5)
        )
        self._grid = grid
        self.outline = [(0, 0), (grid.width, grid.height)]
        if grid.thinned:
            rows, columns = (np.flatnonzero(grid.open_cells[::-1].any(axis=axis)).tolist() for axis in (1, 0))
            self.outline = [(columns[0] - 1, rows[0] - 1), (columns[-1] + 2, rows[-1] + 2)]
            self.unit = max(1, (columns[-1] - columns[0]) / 36, (rows[-1] - rows[0]) / 36)

    @cached_property
    def mark(self) -> float:
        """On a map, a robot fits all but the narrowest twentieth of the way."""
        grid = self._grid
        if not grid.thinned:
            return self.unit
        on_the_way = np.frombuffer(grid.sides, np.uint8).reshape(grid.height, grid.width) > 0
        widths = np.minimum(_run_lengths(grid.open_cells), _run_lengths(grid.open_cells.T).T)[on_the_way]
        return min(self.unit, 1.3 * float(np.percentile(widths, 5))) if len(widths) else self.unit

    def shapes(self) -> list[Stroke | Box]:
        grid = self._grid
        if grid.solid:
            return [Box(self.outline[0], self.outline[1], _SOLID), *boxes_of(grid.open_cells, PAPER)]
        walls: list[list[Point]] = [[(0, 0), (0, grid.height), (grid.width, grid.height)]]
        for cell, sides in enumerate(grid.sides):
            x, y = self.centre(cell)
            if not sides & NORTH:
                walls.append([(x - 0.5, y - 0.5), (x + 0.5, y - 0.5)])
            if not sides & EAST:
                walls.append([(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)])
        return [Stroke(wall, INK, 0.09) for wall in walls]

    def for_page(self) -> dict[str, Any]:
        grid = self._grid
        if len(grid.sides) > MAX_DRAWN_CELLS:
            return {}
        top_down = np.frombuffer(grid.solid or grid.sides, dtype=np.uint8).reshape(grid.height, grid.width)[
            ::-1
        ]
        return {
            "width": grid.width,
            "solid" if grid.solid else "sides": base64.b64encode(top_down.tobytes()).decode(),
        }


class _GraphFloor(MazeFloor):
    def __init__(self, graph: Graph, placement: NodePlacement) -> None:
        points = positions_of(graph)
        super().__init__(graph, placement, points.__getitem__)
        self.has_compass = False
        self._graph, self._lines = graph, lines_of(graph, points)
        xs, ys = zip(*chain(points, *self._lines), strict=True)
        self.outline = [(min(xs), min(ys)), (max(xs), max(ys))]
        self.unit = max(1, max(map(max, points)) / 70)
        self._gap = usual_gap(points)

    @property
    def mark(self) -> float:
        """Smaller where the points are crowded, as the leaves of a large tree are."""
        return min(self.unit, max(self.unit / 3, 3 * self._gap))

    def _along(self, origin: int, way: Passage) -> Iterable[Point]:
        for half in self._graph.corridor(self._graph.leaving[origin][way.label], self._stops):
            yield from self._lines[half // 2][:: -1 if half % 2 else 1][1:]

    def shapes(self) -> list[Stroke | Box]:
        return [Stroke(line, _SOLID, 0.05 * self.mark) for line in self._lines]

    def for_page(self) -> dict[str, Any]:
        return {"lines": self._lines}


def _run_lengths(cells: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each of them, the length of its run in its row."""
    padded = np.pad(cells, ((0, 0), (1, 0)))
    runs = np.cumsum(~padded).reshape(padded.shape)
    lengths: NDArray[np.intp] = np.bincount(runs.ravel())[runs] - 1
    return lengths[:, 1:]


def boxes_of(cells: NDArray[np.bool_], colour: str) -> list[Box]:
    """A box for each run of them in a row. Row 0 is the bottom one."""
    edges = np.argwhere(np.diff(np.pad(cells[::-1], ((0, 0), (1, 1))), axis=1)).reshape(-1, 2, 2)
    return [Box((left, y), (right, y + 1), colour) for (y, left), (_, right) in edges.tolist()]


def floor_of(maze: Maze, placement: NodePlacement) -> MazeFloor:
    return _GridFloor(maze, placement) if isinstance(maze, Grid) else _GraphFloor(maze, placement)


def toward(origin: Point, label: int, length: float) -> Point:
    """Labels are taken for compass directions. Floor numbers, which are small, are spread round the circle."""
    angle = math.radians(label * 137.5 if 0 < label < 20 else label)
    return round(origin[0] + length * math.sin(angle), 3), round(origin[1] - length * math.cos(angle), 3)
