"""Where things are drawn. Coordinates run right and down, and a cell is one unit wide."""

import base64
import math
from typing import Any, Protocol

from sim_harness.mazes.grid import DIRECTIONS, EAST, NORTH, Grid
from sim_harness.mazes.site import NodePlacement, corridor, stops_of
from sim_harness.pictures import Point

MAX_DRAWN_CELLS = 4_200_000


class Floor(Protocol):
    starts: list[Point]
    goals: list[Point]
    outline: list[Point]
    """Points that must be in view."""

    def point(self, place: str) -> Point | None:
        """None if only the robots' moves can tell."""

    def way(self, place: str, label: int) -> list[Point] | None:
        """From a node to the next, or into a dead end and back."""

    def lines(self) -> list[list[Point]]:
        """The walls, or for a graph the passages."""

    def for_page(self) -> dict[str, Any]: ...


class GridFloor:
    def __init__(self, maze: Grid, placement: NodePlacement) -> None:
        self._maze, self._stops = maze, stops_of(maze, placement)
        self.starts, self.goals = list(map(self._centre, maze.starts)), list(map(self._centre, maze.goals))
        self.outline: list[Point] = [(0, 0), (maze.width, maze.height)]

    def _centre(self, cell: int) -> Point:
        return cell % self._maze.width + 0.5, self._maze.height - cell // self._maze.width - 0.5

    def _cell(self, place: str) -> int | None:
        try:
            return self._maze.cell_at(place, "node")
        except ValueError:
            return None

    def point(self, place: str) -> Point | None:
        return None if (cell := self._cell(place)) is None else self._centre(cell)

    def way(self, place: str, label: int) -> list[Point] | None:
        maze, cell = self._maze, self._cell(place)
        if cell is None or label / 90 not in DIRECTIONS[maze.sides[cell]]:
            return None
        cells = [cell, *(each for each, _ in corridor(maze, cell, label // 90, self._stops))]
        if (
            self._stops is not None
            and cells[-1] not in self._stops
            and len(DIRECTIONS[maze.sides[cells[-1]]]) == 1
        ):
            cells += cells[-2::-1]
        return list(map(self._centre, cells))

    def lines(self) -> list[list[Point]]:
        maze = self._maze
        walls: list[list[Point]] = [[(0, 0), (0, maze.height), (maze.width, maze.height)]]
        for cell, sides in enumerate(maze.sides):
            x, y = self._centre(cell)
            if not sides & NORTH:
                walls.append([(x - 0.5, y - 0.5), (x + 0.5, y - 0.5)])
            if not sides & EAST:
                walls.append([(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)])
        return walls

    def for_page(self) -> dict[str, Any]:
        maze = self._maze
        if maze.cells > MAX_DRAWN_CELLS:
            return {}
        rows = (maze.sides[row * maze.width : (row + 1) * maze.width] for row in reversed(range(maze.height)))
        return {"width": maze.width, "sides": base64.b64encode(b"".join(rows)).decode()}


class BareFloor:
    """For a collected trial whose maze nobody has drawn."""

    def __init__(self) -> None:
        self.starts: list[Point] = []
        self.goals: list[Point] = []
        self.outline: list[Point] = []

    def point(self, place: str) -> Point | None:
        return None

    def way(self, place: str, label: int) -> list[Point] | None:
        return None

    def lines(self) -> list[list[Point]]:
        return []

    def for_page(self) -> dict[str, Any]:
        return {}


def toward(origin: Point, label: int, length: float) -> Point:
    """Labels are taken for compass directions. Floor numbers, which are small, are spread round the circle."""
    angle = math.radians(label * 137.5 if 0 < label < 20 else label)
    return round(origin[0] + length * math.sin(angle), 3), round(origin[1] - length * math.cos(angle), 3)


def along(way: list[Point], share: float) -> Point:
    place = min(max(share, 0), 1) * (len(way) - 1)
    index = min(int(place), len(way) - 2)
    (x0, y0), (x1, y1) = way[index : index + 2]
    return x0 + (x1 - x0) * (place - index), y0 + (y1 - y0) * (place - index)
