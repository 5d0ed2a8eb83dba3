"""A floor says where a maze's places and walls are drawn. Coordinates run right and down, and a cell is 1 wide."""

import base64
import math
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.shapes import INK, PAPER, Box, Point, Stroke
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import EAST, NORTH, Grid
from sim_harness.mazes.layout import Maze, NodePlacement, Passage, passages_from, stops_of
from sim_harness.viewer.graph_positions import edge_lines, median_gap, positions_of

_SOLID_COLOUR = "#5b6773"
_MAX_CELLS_ON_PAGE = 4_200_000


class ExitPath(NamedTuple):
    """A path leads from a node's exit to the next node, or into a dead end and back."""

    points: list[Point]
    steps: float


class Floor:
    """This floor is blank, as for a collected trial without a maze. The robots' moves lay it out."""

    unit: float = 1  # the size of a cell, or of what stands for one
    marker: float = 1  # the size to which robots and their paths are drawn
    rows = 0  # of a grid, whose poses count upward from the bottom one
    has_compass = True  # whether the labels of exits are directions

    def __init__(self) -> None:
        self.starts: list[Point] = []
        self.goals: list[Point] = []
        self.outline: list[Point] = []  # the top left and bottom right corners

    def point(self, place: str) -> Point | None:
        return None

    def place_at(self, point: Point) -> str | None:
        """Name the cell that a point lies in, or the nearest point of a graph."""
        return None

    def exit_path(self, place: str, label: int) -> ExitPath | None:
        return None

    def shapes(self) -> list[Stroke | Box]:
        """Draw the walls, or a graph's passages."""
        return []

    def for_page(self) -> dict[str, Any]:
        """Return the data from which the page draws the same as `shapes`."""
        return {}


class MazeFloor(Floor):
    def __init__(self, maze: Maze, placement: NodePlacement, centre: Callable[[int], Point]) -> None:
        self._maze, self._stops, self.centre = maze, stops_of(maze, placement), centre
        self.starts, self.goals = list(map(centre, maze.starts)), list(map(centre, maze.goals))

    def add_stops(self, cells: Iterable[int]) -> None:
        """Let passages end at these cells too, as they do wherever the goal will be."""
        if self._stops is not None:
            self._stops.update(cells)

    def _cell(self, place: str) -> int | None:
        try:
            return self._maze.cell_at(place, "node")
        except InputError:
            return None

    def point(self, place: str) -> Point | None:
        return None if (cell := self._cell(place)) is None else self.centre(cell)

    def exit_path(self, place: str, label: int) -> ExitPath | None:
        if (cell := self._cell(place)) is not None:
            for passage in passages_from(self._maze, cell, self._stops):
                if passage.label == label:
                    points = [self.centre(cell), *self._points_along(cell, passage)]
                    if passage.dead_end:
                        return ExitPath(points + points[-2::-1], 2 * passage.steps)
                    return ExitPath(points, passage.steps)
        return None

    def _points_along(self, origin: int, passage: Passage) -> Iterable[Point]:
        return map(self.centre, passage.cells)


class _GridFloor(MazeFloor):
    def __init__(self, grid: Grid, placement: NodePlacement) -> None:
        width, height = grid.width, grid.height
        super().__init__(grid, placement, lambda cell: (cell % width + 0.5, height - cell // width - 0.5))
        self._grid, self.rows = grid, height
        self.outline = [(0, 0), (width, height)]
        if grid.thinned:  # a map is cropped to its open cells, which are too small to draw robots by
            rows, columns = (np.flatnonzero(grid.open_cells[::-1].any(axis=axis)).tolist() for axis in (1, 0))
            self.outline = [(columns[0] - 1, rows[0] - 1), (columns[-1] + 2, rows[-1] + 2)]
            self.unit = self.marker = max(1, (columns[-1] - columns[0]) / 36, (rows[-1] - rows[0]) / 36)
            is_skeleton = np.frombuffer(grid.sides, np.uint8).reshape(height, width) > 0
            widths = np.minimum(_run_lengths(grid.open_cells), _run_lengths(grid.open_cells.T).T)[is_skeleton]
            if len(widths):  # a robot fits all but the narrowest twentieth of the passages
                self.marker = min(self.unit, 1.3 * float(np.percentile(widths, 5)))

    def place_at(self, point: Point) -> str:
        grid = self._grid
        return grid.place(int(grid.height - point[1]) * grid.width + int(point[0]))

    def shapes(self) -> list[Stroke | Box]:
        grid = self._grid
        if grid.solid:
            return [Box(self.outline[0], self.outline[1], _SOLID_COLOUR), *boxes_of(grid.open_cells, PAPER)]
        sides = np.frombuffer(grid.sides, np.uint8).reshape(grid.height, grid.width)[::-1]
        walls: list[list[Point]] = [[(0, 0), (0, grid.height), (grid.width, grid.height)]]
        walls += [[(left, y), (right, y)] for y, left, right in _runs(sides & NORTH == 0)]
        walls += [[(x + 1, top), (x + 1, bottom)] for x, top, bottom in _runs(sides.T & EAST == 0)]
        return [Stroke(wall, INK, 0.09) for wall in walls]

    def for_page(self) -> dict[str, Any]:
        grid = self._grid
        if len(grid.sides) > _MAX_CELLS_ON_PAGE:
            return {}
        rows = np.frombuffer(grid.solid or grid.sides, dtype=np.uint8).reshape(grid.height, grid.width)
        top_down = base64.b64encode(rows[::-1].tobytes()).decode()
        return {"width": grid.width, "solid" if grid.solid else "sides": top_down}


class _GraphFloor(MazeFloor):
    has_compass = False

    def __init__(self, graph: Graph, placement: NodePlacement) -> None:
        points = positions_of(graph)
        super().__init__(graph, placement, points.__getitem__)
        self._graph, self._lines = graph, edge_lines(graph, points)
        xs, ys = zip(*chain(points, *self._lines), strict=True)
        self.outline = [(min(xs), min(ys)), (max(xs), max(ys))]
        self.unit = max(1, max(map(max, points)) / 70)
        # Markers shrink where the points are crowded, as the leaves of a large tree are.
        self.marker = min(self.unit, max(self.unit / 3, 3 * median_gap(points)))

    def place_at(self, point: Point) -> str:
        nearest = min(range(self._graph.cells), key=lambda cell: math.dist(self.centre(cell), point))
        return self._graph.place(nearest)

    def _points_along(self, origin: int, passage: Passage) -> Iterable[Point]:
        for half_edge in self._graph.corridor(self._graph.halves_from[origin][passage.label], self._stops):
            line = self._lines[half_edge // 2]
            yield from line[-2::-1] if half_edge % 2 else line[1:]

    def shapes(self) -> list[Stroke | Box]:
        return [Stroke(line, _SOLID_COLOUR, 0.05 * self.marker) for line in self._lines]

    def for_page(self) -> dict[str, Any]:
        return {"lines": self._lines}


def floor_of(maze: Maze, placement: NodePlacement) -> MazeFloor:
    return _GridFloor(maze, placement) if isinstance(maze, Grid) else _GraphFloor(maze, placement)


def _run_lengths(cells: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return, for each true cell, the length of the unbroken run of true cells that it has in its row."""
    padded = np.pad(cells, ((0, 0), (1, 0)))
    run_numbers = np.cumsum(~padded).reshape(padded.shape)
    return np.asarray(np.bincount(run_numbers.ravel())[run_numbers[:, 1:]] - 1)


def _runs(cells: NDArray[np.bool_]) -> list[tuple[int, int, int]]:
    """Return the row, the start and the end of each unbroken run of true cells in a row."""
    edges = np.argwhere(np.diff(np.pad(cells, ((0, 0), (1, 1))), axis=1)).reshape(-1, 2, 2)
    return [(row, start, end) for (row, start), (_, end) in edges.tolist()]


def boxes_of(cells: NDArray[np.bool_], colour: str) -> list[Box]:
    """Return a box for each unbroken run of true cells in a row. Row 0 is the bottom one."""
    return [Box((left, y), (right, y + 1), colour) for y, left, right in _runs(cells[::-1])]


def point_toward(origin: Point, label: int, length: float) -> Point:
    """Go from a point by an exit, whose label is a bearing. Small labels only number exits, so they are fanned out."""
    angle = math.radians(label * 137.5 if 0 < label < 20 else label)
    return round(origin[0] + length * math.sin(angle), 3), round(origin[1] - length * math.cos(angle), 3)
