"""Thinning a map's free space to its centre lines, so that junctions fall where corridors really meet.

The result is a grid of the same size whose only passages run along those lines, so everything that works on a
grid works on it.
"""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from sim_harness.extras import needs
from sim_harness.mazes.grid import DIRECTIONS, Grid, join_sides
from sim_harness.mazes.site import corridor

_CORNER_REACH = 2  # in a square corner, thinning leaves a stub twice as long as the clearance at its root


def thin(grid: Grid, robot_radius: float = 0) -> Grid:
    """`robot_radius` is in the map's own unit. A maze with walls between its cells is thin already."""
    if not grid.solid or grid.thinned:
        return grid
    with needs("--nodes skeleton"):
        from scipy.ndimage import distance_transform_edt
        from skimage.morphology import skeletonize

    free, radius = grid.open_cells, robot_radius / grid.frame.resolution
    clearance = distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1] - 0.5
    roomy = free & (clearance >= radius)
    lines = _square_off(skeletonize(roomy), roomy, clearance)
    north, east = np.zeros_like(lines), np.zeros_like(lines)
    north[:-1], east[:, :-1] = lines[:-1] & lines[1:], lines[:, :-1] & lines[:, 1:]
    east[1:] &= ~(
        east[:-1] & north[:-1] & np.roll(north[:-1], -1, axis=1)
    )  # a block of four cells is no loop

    sides = bytearray(join_sides(north, east))
    for _ in range(2):  # a stub that ended in a fork is a stub again once the fork has gone
        _prune(grid, sides, clearance.ravel(), radius, set())
    on_lines = lines.ravel() & (np.frombuffer(sides, dtype=np.uint8) > 0)
    lone = lines.ravel() & (
        np.frombuffer(join_sides(north, east), dtype=np.uint8) == 0
    )  # the middle of a round room
    on_lines |= lone
    for end in (*grid.starts, *grid.goals):
        _join(grid, sides, on_lines, end)
    _prune(grid, sides, clearance.ravel(), radius, {*grid.starts, *grid.goals})
    return replace(grid, sides=bytes(sides), thinned=True)


def _square_off(lines: Any, roomy: Any, clearance: Any) -> Any:
    """Robots move along rows and columns, so each diagonal step gets the roomier of its two corner cells."""
    squared = lines.copy()
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):
        one, other = (np.s_[:-1], there), (np.s_[1:], here)
        diagonal = lines[:-1, here] & lines[1:, there] & ~lines[one] & ~lines[other]
        prefers_one = clearance[one] >= clearance[other]
        squared[one] |= diagonal & prefers_one & roomy[one]
        squared[other] |= diagonal & ~prefers_one & roomy[other]
    return squared


def _prune(grid: Grid, sides: bytearray, clearance: Any, radius: float, ends: set[int]) -> None:
    """Remove the dead ends that only point into a corner, or end within a robot's width of their root's clearing."""
    thinned = replace(grid, sides=bytes(sides))
    tips = np.flatnonzero(np.isin(np.frombuffer(sides, dtype=np.uint8), (1, 2, 4, 8))).tolist()
    stubs = [
        (tip, list(corridor(thinned, tip, DIRECTIONS[sides[tip]][0], ends)))
        for tip in tips
        if tip not in ends
    ]
    for tip, walk in sorted(stubs, key=lambda stub: len(stub[1])):
        root = walk[-1][0]
        reach = max(clearance[root], _CORNER_REACH * (clearance[root] - clearance[tip])) + 2 * radius
        if len(DIRECTIONS[sides[root]]) >= 2 and sides[tip] and len(walk) <= reach:
            for cell in (tip, *(cell for cell, _ in walk[:-1])):
                sides[cell] = 0
            sides[root] &= ~(1 << (walk[-1][1] ^ 2))


def _join(grid: Grid, sides: bytearray, on_lines: Any, end: int) -> None:
    """Lay the shortest way from a start or a goal to the lines."""
    came_by, frontier = {end: -1}, deque([end])
    while frontier and not on_lines[frontier[0]]:
        cell = frontier.popleft()
        for way in DIRECTIONS[grid.sides[cell]]:
            if cell + grid.offsets[way] not in came_by:
                came_by[cell + grid.offsets[way]] = way
                frontier.append(cell + grid.offsets[way])
    cell = frontier[0] if frontier else end
    while cell != end:
        way = came_by[cell]
        sides[cell] |= 1 << (way ^ 2)
        cell -= grid.offsets[way]
        sides[cell] |= 1 << way
        on_lines[cell] = True
    on_lines[end] = True
