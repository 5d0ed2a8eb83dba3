"""This module finds where on a map a round robot can go. Each wall pixel is a whole square, as is all outside.

The robot is tried on a lattice of half steps: at the centre, sides and corners of each pixel, where the distance to
the walls is exact. The centres are its elements [1::2, 1::2]. Radii are in pixels unless stated.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, distance_transform_edt, find_objects
from skimage.measure import label

from sim_harness.mazes.grid import Grid, Mask
from sim_harness.mazes.shortest_routes import UnionFind

Clearance = NDArray[np.float32]
_DEFAULT_RADIUS_M, _USUAL_RESOLUTION_M = 0.1, 0.05  # a TurtleBot3 Burger, and the maps that it makes
_ROWS_AT_ONCE = 256


def clearance_of(free: Mask) -> Clearance:
    """Return the distance from each pixel's centre to the nearest wall, to within a fifth of a pixel."""
    clearance = np.full(free.shape, -0.5, dtype=np.float32)
    for box in find_objects(free.view(np.uint8)):  # most of a saved map is unknown
        clearance[box] += distance_transform_edt(np.pad(free[box], 1))[1:-1, 1:-1]
    return clearance


def reachable_pixels(grid: Grid, radius: float) -> Mask:
    """Return the pixels that a disc with this radius can get to from a start."""
    regions = _label_half_steps(grid.open_cells, radius) if radius else label(grid.open_cells, connectivity=1)
    centres = regions[1::2, 1::2] if radius else regions
    has_start = np.zeros(regions.max() + 1, dtype=bool)
    has_start[[centres[divmod(cell, grid.width)] for cell in grid.starts]] = True
    has_start[0] = False
    reached: Mask = has_start[regions]
    if not radius:
        return reached
    # A passage of an even width has its middle between two pixels.
    return reached[1::2, 1::2] | reached[2::2, 1::2] | reached[1::2, 2::2] | reached[2::2, 2::2]


def largest_region(grid: Grid, radius: float) -> list[int]:
    """Return the largest set of pixels at whose centres a disc with this radius fits, and between which it can move."""
    regions = _label_half_steps(grid.open_cells, radius)[1::2, 1::2].ravel()
    largest = 1 + np.bincount(regions, minlength=2)[1:].argmax()
    return np.flatnonzero(regions == largest).tolist()


def _label_half_steps(free: Mask, radius: float) -> NDArray[np.int32]:
    """Label the regions of the lattice within which the disc can move. Where it does not fit, the label is 0."""
    regions = label(_half_steps_that_fit(free, radius), connectivity=1)
    merged = UnionFind(regions.max() + 1)
    reach = math.ceil(radius) + 1
    walls = np.pad(~free, reach, constant_values=True)
    # A straight half step is nearest to a wall at one of its ends, but a diagonal one may be so midway.
    # So two regions that touch diagonally are joined only if the disc fits midway too.
    for upper, lower in ((regions[:-1, :-1], regions[1:, 1:]), (regions[:-1, 1:], regions[1:, :-1])):
        for row, column in np.argwhere((upper != lower) & (upper > 0) & (lower > 0)).tolist():
            window = walls[row // 2 :, column // 2 :][: 2 * reach + 1, : 2 * reach + 1]
            wall_centres = np.argwhere(window) - reach + 0.5
            midway = row % 2 / 2 + 0.25, column % 2 / 2 + 0.25
            distances = np.linalg.norm((np.abs(wall_centres - midway) - 0.5).clip(0), axis=1)
            if distances.min(initial=radius) >= radius - 1e-6:
                merged.join(int(upper[row, column]), int(lower[row, column]))
    roots = np.array([merged.root(region) for region in range(regions.max() + 1)], dtype=np.int32)
    return np.asarray(roots[regions])


def fits_at(grid: Grid, cell: int, radius: float) -> bool:
    """Return whether a disc with this radius, centred on the cell, is clear of the walls."""
    if not radius:
        return True
    row, column = divmod(cell, grid.width)
    reach = math.ceil(radius) + 1
    top, left = max(row - reach, 0), max(column - reach, 0)
    window = grid.open_cells[top : row + reach + 1, left : column + reach + 1]
    return bool(_half_steps_that_fit(window, radius)[1::2, 1::2][row - top, column - left])


def _half_steps_that_fit(free: Mask, radius: float) -> Mask:
    """Return the points of the lattice at which the disc is clear of the walls."""
    fits = np.zeros((2 * len(free) + 1, 2 * free.shape[1] + 1), dtype=bool)
    if 2 * radius > min(free.shape):
        return fits
    walls = np.zeros_like(fits)
    walls[1::2, 1::2] = ~free
    walls = binary_dilation(walls, np.ones((3, 3)))
    walls[[0, -1]] = walls[:, [0, -1]] = True
    overlap = math.ceil(2 * radius) + 1
    band = max(2 * _ROWS_AT_ONCE, 2 * overlap)
    for top in range(0, len(fits), band):  # in bands, to bound the memory
        first = max(top - overlap, 0)
        is_open = ~walls[first : top + band + overlap]
        if len(columns := np.flatnonzero(is_open.any(axis=0))):
            span = np.s_[columns[0] - 1 : columns[-1] + 2]
            distances = distance_transform_edt(is_open[:, span])[top - first :][:band]
            fits[top : top + band, span] = distances >= max(2 * radius - 1e-6, 0.5)
    return fits


def with_default_robot(grid: Grid) -> tuple[Grid, float]:
    """Choose a radius for the robots on a robot's map, and return the adjusted map and that radius, in its unit.

    A start or a goal at which such a robot does not fit is moved to where it does, if that is close by.
    """
    if grid.unknown is None:  # a drawing, and no robot's map
        return grid, 0
    resolution = grid.frame.resolution
    unit, pixel_m = ("m", resolution) if grid.frame.kind == "metres" else ("pixels", _USUAL_RESOLUTION_M)
    free = grid.open_cells
    ample_clearance = float(np.percentile(clearance_of(free)[free], 90))
    pixels = min(_DEFAULT_RADIUS_M / pixel_m, ample_clearance / 2)  # a narrow maze is for a smaller robot
    radius = float(f"{pixels * resolution:.2g}")
    notes = [*grid.notes, f"robots are taken to have a radius of {radius:g} {unit}; --robot-radius sets it"]

    def move_clear(role: str, cells: tuple[int, ...]) -> tuple[int, ...]:
        moved = [_nearest_fit(grid, cell, radius / resolution) for cell in cells]
        for old, new in zip(map(grid.place, cells), map(grid.place, moved), strict=True):
            if old != new:
                notes.append(f"the {role} {old} is too near a wall for that, and is moved to {new}")
        return tuple(dict.fromkeys(moved))

    starts, goals = move_clear("start", grid.starts), move_clear("goal", grid.goals)
    return replace(grid, starts=starts, goals=goals, notes=tuple(notes)), radius


def _nearest_fit(grid: Grid, end: int, radius: float) -> int:
    """Return the cell nearest to `end`, within three radii, at which the disc fits. Failing that, return `end`."""
    steps, queue = {end: 0}, [end]
    for cell in queue:
        if fits_at(grid, cell, radius):
            return cell
        for beside in grid.neighbours(cell):
            if beside not in steps and steps[cell] < 3 * radius:
                steps[beside] = steps[cell] + 1
                queue.append(beside)
    return end
