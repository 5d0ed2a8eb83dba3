"""Thinning a map's free space to its centre lines, so that junctions fall where corridors really meet.

The result is a grid of the same size whose only passages run along those lines, so everything that works on a
grid works on it. The lines join whatever the robot's own space joins, and nothing else.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, find_objects
from skimage.measure import label
from skimage.morphology import medial_axis, skeletonize

from sim_harness.mazes.clearance import clearance_of, fits_at, within_reach
from sim_harness.mazes.grid import Grid, join_sides
from sim_harness.mazes.image_io import Mask
from sim_harness.mazes.shortest_routes import Regions
from sim_harness.mazes.skeleton_lengths import true_lengths
from sim_harness.mazes.skeleton_tidying import Lines

_CLUTTER_RADII = 5  # an obstacle up to this many of the robot's radii across is something to drive round


def thin(grid: Grid, robot_radius: float = 0) -> Grid:
    """`robot_radius` is in the map's own unit. A maze with walls between its cells is thin already."""
    if not grid.solid or grid.thinned:
        return grid
    free, radius = grid.open_cells, robot_radius / grid.frame.resolution
    room = within_reach(grid, radius)
    clearance = clearance_of(free)
    room = _square_off(room, free, clearance) if radius else room
    usual = float(np.median(clearance[skeletonize(room)])) if room.any() else 0
    # What is longer than the usual corridor is wide is a wall, however large the robot.
    walls = _without_clutter(~free, float(np.clip(_CLUTTER_RADII * radius, usual, 2 * usual)))
    islands = _islands(room, walls)
    walls = ~free & ~islands  # a piece that the robot cannot pass on both sides belongs to a broken wall
    clearance = clearance_of(~walls)
    on_lines = _square_off(_centre_lines(room | islands), room | islands, clearance)
    lines = Lines(grid, _without_eyelets(on_lines, walls, clearance), room, clearance, radius)

    lines.prune()
    lines.lead_round(label(binary_dilation(islands, np.ones((3, 3))), connectivity=1))
    ends = dict.fromkeys((*grid.starts, *grid.goals))
    too_tight = [end for end in ends if not fits_at(grid, end, radius)]
    for end in ends:
        lines.join(end, is_reached=end not in too_tight and bool(room.flat[end]))
    lines.prune()
    lines.gather()
    notes = [f"a robot of radius {robot_radius:g} does not fit at {grid.place(end)}" for end in too_tight]
    thinned = replace(grid, sides=lines.sides(), thinned=True)
    if thinned.shortest is None and not notes and grid.shortest is not None:
        notes.append(f"every way to the goal is too narrow for a robot of radius {robot_radius:g}")
    return replace(thinned, lengths=true_lengths(thinned, clearance) or None, notes=(*grid.notes, *notes))


class _InOrder(np.random.Generator):
    """This keeps `medial_axis` from shuffling ties, which makes its line waver in a corridor of even width."""

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return x


def _centre_lines(room: Mask) -> Mask:
    lines = np.zeros_like(room)
    for box in find_objects(room.view(np.uint8)):  # most of a saved map is unknown
        walled = np.pad(room[box], 1)  # or the map's edge would count as open
        lines[box] = medial_axis(walled, rng=_InOrder(np.random.PCG64(0)))[1:-1, 1:-1]
    return lines


def _square_off(cells: Mask, allowed: Mask, clearance: Any) -> Mask:
    """Robots move along rows and columns, so each diagonal step gets the roomier of its two corner cells."""
    squared, worth = cells.copy(), np.where(allowed, clearance, -1)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):
        one, other = (np.s_[:-1], there), (np.s_[1:], here)
        diagonal = cells[:-1, here] & cells[1:, there] & ~cells[one] & ~cells[other]
        prefers_one = worth[one] >= worth[other]
        squared[one] |= diagonal & prefers_one & allowed[one]
        squared[other] |= diagonal & ~prefers_one & allowed[other]
    return squared


def _without_clutter(solid: Mask, size: float) -> Mask:
    """Without the specks, posts and table legs: whatever stands free and is no larger than `size`."""
    pieces = label(np.pad(solid, 1, constant_values=True))
    extents = [max(each.stop - each.start for each in box) for box in find_objects(pieces)]
    is_wall = np.array([0, *extents]) > size
    for piece, box in enumerate(find_objects(pieces), 1):
        if size / 2 < extents[piece - 1] <= size:  # a slanting wall is longer than its box
            rows, columns = np.nonzero(pieces[box] == piece)
            is_wall[piece] = max(np.ptp(rows + columns), np.ptp(rows - columns)) / math.sqrt(2) + 1 > size
    is_wall[pieces[0, 0]] = True
    return np.asarray(is_wall[pieces][1:-1, 1:-1])


def _islands(room: Mask, walls: Mask) -> Mask:
    """Find the holes in the robot's room that hold nothing but clutter."""
    holes = label(np.pad(~room, 1, constant_values=True))
    is_island = np.arange(holes.max() + 1) > 0
    is_island[holes[np.pad(walls, 1, constant_values=True)]] = False
    return np.asarray(is_island[holes][1:-1, 1:-1])


def _without_eyelets(on_lines: Mask, walls: Mask, clearance: Any) -> bytes:
    """Give the lines as a grid's sides. Where they are two cells thick, they form loops round no wall, which are cut.

    A passage between two different faces of the drawing lies on a loop, so cutting it disconnects nothing.
    """
    north, east = np.zeros_like(on_lines), np.zeros_like(on_lines)
    north[:-1], east[:, :-1] = on_lines[:-1] & on_lines[1:], on_lines[:, :-1] & on_lines[:, 1:]
    drawn = np.zeros((2 * len(on_lines) + 1, 2 * on_lines.shape[1] + 1), dtype=bool)
    drawn[1::2, 1::2], drawn[2::2, 1::2], drawn[1::2, 2::2] = on_lines, north, east
    faces: NDArray[np.int32] = label(~drawn, connectivity=1)
    walled = {int(faces[0, 0]), *np.unique(faces[1::2, 1::2][walls]).tolist()}
    corners, passages = faces[::2, ::2], []
    for is_east, is_open in enumerate((north, east)):
        for row, column in np.argwhere(is_open).tolist():
            beside = int(corners[row + 1, column + 1]), int(corners[row + 1 - is_east, column + is_east])
            if beside[0] != beside[1] and not walled.issuperset(beside):
                passages.append((float(clearance[row, column]), row, column, is_east, beside))
    groups = Regions(faces.max() + 1)
    for face in walled:
        groups.join(face, int(faces[0, 0]))
    for _, row, column, is_east, beside in sorted(passages):
        if groups.join(*beside):
            (east if is_east else north)[row, column] = False
    return join_sides(north, east)
