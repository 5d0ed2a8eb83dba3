"""This module draws how a maze was read, for checking it against the file."""

import numpy as np

from sim_harness.drawing.shapes import INK, PAPER, Box, Disc, Label, Picture, Stroke
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.viewer.floor import boxes_of, floor_of

_UNKNOWN_COLOUR, _ROUTE_COLOUR, _START_COLOUR, _GOAL_COLOUR = "#c3c9d0", "#0072b2", "#009e73", "#d7261e"
_MAX_NAMED_POINTS = 60


def draw_parsed_maze(maze: Maze, course: Maze) -> Picture:
    """Draw the maze, and the shortest route of `course`, which is what robots would follow."""
    floor = floor_of(maze, "cells")
    (left, top), (right, bottom) = floor.outline
    size = max(right - left, bottom - top, 1) / 70
    picture = Picture.round(floor.outline, 7 * size)
    picture.title = "There is no route." if course.shortest is None else "The route runs from green to red."
    shapes = picture.shapes
    shapes += _cell_boxes(maze) if isinstance(maze, Grid) and maze.solid else floor.shapes()
    if route := course.route():
        shapes.append(Stroke(list(map(floor.centre, route)), _ROUTE_COLOUR, size / 3))
    for ends, colour in ((course.starts, _START_COLOUR), (course.goals, _GOAL_COLOUR)):
        shapes += [Disc(floor.centre(end), 0.8 * size, colour) for end in ends]
    if isinstance(maze, Grid):
        picture.title = f"White is open, dark is wall, grey is unknown. {picture.title}"
        # The places of two corners tell how to write any other.
        first, last = maze.place(0), maze.place(len(maze.sides) - 1)
        shapes.append(Label((left + 4 * size, bottom + 2 * size), first, 1.4 * size, INK))
        shapes.append(Label((right - 4 * size, top - 2 * size), last, 1.4 * size, INK))
    elif maze.cells <= _MAX_NAMED_POINTS:
        for cell, name in enumerate(maze.names):
            x, y = floor.centre(cell)
            shapes.append(Label((x, y - 1.6 * size), name, size, INK))
    return picture


def _cell_boxes(grid: Grid) -> list[Box]:
    """Draw a map's open, unknown and solid cells. Walls come last, so that thin ones show at any size."""
    unknown = np.frombuffer(grid.unknown or bytes(len(grid.sides)), np.bool_).reshape(grid.height, grid.width)
    background = Box((0, 0), (grid.width, grid.height), PAPER)
    return [background, *boxes_of(unknown, _UNKNOWN_COLOUR), *boxes_of(~grid.open_cells & ~unknown, INK)]
