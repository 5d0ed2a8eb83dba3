"""Thinning reduces a map's free space to its centre lines, so that junctions fall where corridors really meet.

The result is a grid of the same size whose only passages run along those lines, so everything that works on a
grid works on it. The lines join whatever the robot's own space joins, and nothing else. They are first drawn as if
there were no clutter (specks, posts and table legs), and are then led round it, tidied and measured.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation, find_objects
from skimage.measure import label
from skimage.morphology import medial_axis, skeletonize

from sim_harness.mazes.clearance import Clearance, clearance_of, fits_at, reachable_pixels
from sim_harness.mazes.grid import Grid, Mask, interleave, join_sides, passages_between
from sim_harness.mazes.shortest_routes import UnionFind
from sim_harness.mazes.skeleton_lengths import true_lengths
from sim_harness.mazes.skeleton_tidying import SkeletonGraph

_CLUTTER_RADII = 5  # an obstacle up to this many of the robot's radii across is something to drive round


def thin(grid: Grid, robot_radius: float = 0) -> Grid:
    """Return a map's skeleton, for a radius in the map's unit. A maze with walls between its cells is thin already."""
    if not grid.solid or grid.thinned:
        return grid
    free = grid.open_cells
    radius = robot_radius / grid.frame.resolution
    reachable = reachable_pixels(grid, radius)
    clearance = clearance_of(free)
    if radius:
        reachable = _make_4_connected(reachable, free, clearance)
    half_width = float(np.median(clearance[skeletonize(reachable)])) if reachable.any() else 0
    # What is longer than the usual corridor is wide is a wall, however large the robot.
    clutter_size = float(np.clip(_CLUTTER_RADII * radius, half_width, 2 * half_width))
    islands = _clutter_islands(reachable, _remove_clutter(~free, clutter_size))
    walls = ~free & ~islands  # a piece that the robot cannot pass on both sides belongs to a broken wall
    clearance = clearance_of(~walls)
    lines = _make_4_connected(_centre_lines(reachable | islands), reachable | islands, clearance)
    graph = SkeletonGraph(grid, _cut_false_loops(lines, walls, clearance), reachable, clearance, radius)

    graph.prune_spurs()
    graph.route_round(label(binary_dilation(islands, np.ones((3, 3))), connectivity=1))
    ends = dict.fromkeys((*grid.starts, *grid.goals))
    too_tight = [end for end in ends if not fits_at(grid, end, radius)]
    for end in ends:
        graph.attach_end(end, is_reachable=end not in too_tight and bool(reachable.flat[end]))
    graph.prune_spurs()
    graph.merge_close_junctions()
    notes = [f"a robot of radius {robot_radius:g} does not fit at {grid.place(end)}" for end in too_tight]
    thinned = replace(grid, sides=graph.sides(), thinned=True)
    if thinned.shortest is None and not notes and grid.shortest is not None:
        notes.append(f"every way to the goal is too narrow for a robot of radius {robot_radius:g}")
    return replace(thinned, lengths=true_lengths(thinned, clearance) or None, notes=(*grid.notes, *notes))


class _NoShuffle(np.random.Generator):
    """This keeps `medial_axis` from shuffling ties, which makes its line waver in a corridor of even width."""

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return x


def _centre_lines(space: Mask) -> Mask:
    lines = np.zeros_like(space)
    for box in find_objects(space.view(np.uint8)):  # most of a saved map is unknown
        walled = np.pad(space[box], 1)  # or the map's edge would count as open
        lines[box] = medial_axis(walled, rng=_NoShuffle(np.random.PCG64(0)))[1:-1, 1:-1]
    return lines


def _make_4_connected(cells: Mask, allowed: Mask, clearance: Clearance) -> Mask:
    """Add to each diagonal step the corner cell with more clearance, since robots move along rows and columns."""
    result = cells.copy()
    score = np.where(allowed, clearance, -1)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1])):  # the columns of each diagonal
        corner, other_corner = (np.s_[:-1], there), (np.s_[1:], here)
        is_diagonal = cells[:-1, here] & cells[1:, there] & ~cells[corner] & ~cells[other_corner]
        is_better = score[corner] >= score[other_corner]
        result[corner] |= is_diagonal & is_better & allowed[corner]
        result[other_corner] |= is_diagonal & ~is_better & allowed[other_corner]
    return result


def _remove_clutter(solid: Mask, size: float) -> Mask:
    """Return the solid pixels without the pieces that stand free and are no larger than `size`."""
    pieces = label(np.pad(solid, 1, constant_values=True))
    extents = [max(each.stop - each.start for each in box) for box in find_objects(pieces)]
    is_wall = np.array([0, *extents]) > size
    for piece, box in enumerate(find_objects(pieces), 1):
        if size / 2 < extents[piece - 1] <= size:  # a slanting wall is longer than its box
            rows, columns = np.nonzero(pieces[box] == piece)
            is_wall[piece] = max(np.ptp(rows + columns), np.ptp(rows - columns)) / math.sqrt(2) + 1 > size
    is_wall[pieces[0, 0]] = True  # the padding, with all that touches it
    return np.asarray(is_wall[pieces][1:-1, 1:-1])


def _clutter_islands(reachable: Mask, walls: Mask) -> Mask:
    """Find the holes in the reachable space that hold no wall, and so nothing but clutter."""
    holes = label(np.pad(~reachable, 1, constant_values=True))
    is_island = np.arange(holes.max() + 1) > 0
    is_island[holes[np.pad(walls, 1, constant_values=True)]] = False
    return np.asarray(is_island[holes][1:-1, 1:-1])


def _cut_false_loops(lines: Mask, walls: Mask, clearance: Clearance) -> bytes:
    """Return the lines as a grid's sides, without the loops round no wall that form where they are two cells thick.

    The lines divide the plane into faces. A passage between two faces lies on a loop, so cutting it disconnects
    nothing. Passages are cut, those with least clearance first, until every face has merged with one that has a wall.
    """
    north, east = passages_between(lines)
    faces = label(~interleave(lines, north, east), connectivity=1)
    outside = int(faces[0, 0])
    walled = {outside, *np.unique(faces[1::2, 1::2][walls]).tolist()}
    face_at_post = faces[::2, ::2]
    candidates = []
    for axis, is_open in enumerate((north, east)):
        other_post = face_at_post[:-1, 1:] if is_open is east else face_at_post[1:, :-1]
        for row, column in np.argwhere(is_open).tolist():
            beside = int(face_at_post[row + 1, column + 1]), int(other_post[row, column])
            if beside[0] != beside[1] and not walled.issuperset(beside):
                candidates.append((float(clearance[row, column]), row, column, axis, beside))
    merged = UnionFind(faces.max() + 1)
    for face in walled:
        merged.join(face, outside)
    for _, row, column, axis, beside in sorted(candidates):
        if merged.join(*beside):
            (north, east)[axis][row, column] = False
    return join_sides(north, east)
