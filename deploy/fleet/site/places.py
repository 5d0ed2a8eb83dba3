"""A site that has a maze tells robots where its nodes are, and on a map tells each node its own exits."""

import math
from collections.abc import Mapping, Sequence

from node_daemon.protocol.messages import Mouths
from node_daemon.protocol.site import Places
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.system.extras import needs_extra

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def scale_in_metres(scale: float | None, unit: str | None) -> float | None:
    return scale * _METRES[unit] if scale and unit in _METRES else None


def places_and_mouths(
    maze: Maze | None, cells: Mapping[str, int], starts: Sequence[str], cell_m: float | None
) -> tuple[Places | None, dict[str, Mouths]]:
    """Return the places, and each node's mouths. `cells` has the cell of each node, by its EUI-64.

    A graph has no places, and nor has a picture whose `cell_m` is not known. A map knows its own.
    """
    if not isinstance(maze, Grid) or (maze.wide and not maze.thinned):
        return None, {}
    positions = {node: (cell % maze.width, cell // maze.width) for node, cell in cells.items()}
    if not maze.thinned:
        return Places(positions=positions, starts=starts, is_grid=True, cell_m=cell_m), {}
    yaw_rad = 0.0
    if maze.frame.kind == "metres":
        cell_m, yaw_rad = maze.frame.resolution, maze.frame.origin[2]
        metres = {node: maze.frame.parse(maze.place(cell), "node") for node, cell in cells.items()}
    elif cell_m:
        metres = {node: (round(x * cell_m, 3), round(y * cell_m, 3)) for node, (x, y) in positions.items()}
    else:
        return None, {}
    with needs_extra("a site on a map"):
        from sim_harness.mazes.mouths import mouths_of
    mouths = mouths_of(maze, cells.values(), cell_m, yaw_rad)
    places = Places(
        positions=metres, starts=starts, cell_m=cell_m, facing_deg=round(90 + math.degrees(yaw_rad), 2)
    )
    return places, {node: mouths[cell] for node, cell in cells.items()}
