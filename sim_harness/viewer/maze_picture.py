"""A picture of how a maze was read, for checking it against the file."""

import numpy as np

from sim_harness.drawing.shapes import INK, PAPER, Box, Disc, Label, Picture, Stroke
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.viewer.floor import boxes_of, floor_of

_UNKNOWN, _ROUTE, _START, _GOAL = "#c3c9d0", "#0072b2", "#009e73", "#d7261e"
_MOST_NAMES = 60


def reading_picture(maze: Maze, course: Maze) -> Picture:
    """`course` is what robots would follow, whose shortest route is drawn."""
    floor = floor_of(maze, "cells")
    (left, top), (right, bottom) = floor.outline
    size = max(right - left, bottom - top, 1) / 70
    picture = Picture.round(floor.outline, 7 * size)
    picture.title = "White is open, dark is wall, grey is unknown. " * isinstance(maze, Grid)
    picture.title += (
        "The route runs from green to red." if course.shortest is not None else "There is no route."
    )
    picture.shapes += _cells(maze) if isinstance(maze, Grid) and maze.solid else floor.shapes()
    if route := course.route():
        picture.shapes.append(Stroke(list(map(floor.centre, route)), _ROUTE, size / 3))
    for ends, colour in ((course.starts, _START), (course.goals, _GOAL)):
        picture.shapes += [Disc(floor.centre(end), 0.8 * size, colour) for end in ends]
    if isinstance(maze, Grid):  # the places of two corners tell how to write any other
        corners = (
            (0, (left + 4 * size, bottom + 2 * size)),
            (len(maze.sides) - 1, (right - 4 * size, top - 2 * size)),
        )
        picture.shapes += [Label(point, maze.place(cell), 1.4 * size, INK) for cell, point in corners]
    elif maze.cells <= _MOST_NAMES:
        points = map(floor.centre, range(maze.cells))
        picture.shapes += [
            Label((x, y - 1.6 * size), name, size, INK)
            for name, (x, y) in zip(maze.names, points, strict=True)
        ]
    return picture


def _cells(grid: Grid) -> list[Box]:
    """Walls come last, so that thin ones show at any size."""
    unknown = np.frombuffer(grid.unknown or bytes(len(grid.sides)), dtype=np.bool_).reshape(
        grid.height, grid.width
    )
    boxes = [Box((0, 0), (grid.width, grid.height), PAPER)]
    for mask, colour in ((unknown, _UNKNOWN), (~grid.open_cells & ~unknown, INK)):
        boxes += boxes_of(mask, colour)
    return boxes
