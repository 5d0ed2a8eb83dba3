"""Robots with wheels need a maze in metres. This module says which mazes will do, and how large a cell is."""

import numpy as np

from agent_client.pilot.robot_spec import BURGER_RADIUS_M, narrowest_corridor_m
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.walls import WALL_M
from sim_harness.runs.options import RunOptions

USUAL_CELL_M = {1: 0.5, 2: 0.75}  # by lanes
_MOST_CELLS = 250_000  # of a maze that is no map
_NARROW_PERCENTILE = 5
_WIDEST_M = 7  # the lidar then reaches neither wall


def check_physics_maze(maze: Maze) -> None:
    if not isinstance(maze, Grid):
        raise InputError("robots with wheels need a maze of cells, a map or a picture: a graph has no walls")
    if maze.wide and not maze.thinned:
        raise InputError("on a map or a picture, robots with wheels need --nodes skeleton")
    if not maze.thinned and (cells := len(maze.sides)) > _MOST_CELLS:
        raise InputError(f"{cells:,} cells are past the limit of {_MOST_CELLS:,} for robots with wheels")


def cell_size_m(maze: Grid, options: RunOptions) -> float:
    """Return the given size, or a map's own. A picture is scaled to make its narrow corridors as wide as a cell's."""
    lanes = options.bodies
    if not maze.thinned:
        cell_m = options.cell_size or USUAL_CELL_M[lanes]
        least_m = narrowest_corridor_m(BURGER_RADIUS_M, lanes) + WALL_M
        if cell_m < least_m - 1e-9:
            width = "two lanes" if lanes > 1 else "one lane"
            raise InputError(f"--cell-size: for {width}, a cell must be at least {least_m:g} m")
        return cell_m
    from sim_harness.mazes.clearance import clearance_of

    cells = maze.route() or np.flatnonzero(maze.side_array).tolist() or list(maze.starts)
    widths = 2 * clearance_of(maze.open_cells).ravel()[cells]
    cell_m = options.cell_size or maze.frame.resolution
    if not options.cell_size and maze.frame.kind != "metres":
        cell_m = float(f"{USUAL_CELL_M[lanes] / np.percentile(widths, _NARROW_PERCENTILE):.2g}")
    least_m, usual_m = narrowest_corridor_m(BURGER_RADIUS_M, 1), float(np.median(widths)) * cell_m
    if usual_m < least_m - cell_m:
        raise InputError(
            f"the corridors are about {usual_m:.2g} m wide, and the robots need {least_m:g} m; "
            f"a larger --cell-size than {cell_m:g} scales the maze up"
        )
    if usual_m > _WIDEST_M:
        raise InputError(
            f"with pixels of {cell_m:g} m, the corridors are {usual_m:.0f} m wide; give a smaller --cell-size"
        )
    return cell_m
