"""Where on a map a round robot can go. Each wall pixel is a whole square, and so is all that lies outside."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, distance_transform_edt, find_objects
from skimage.measure import label

from sim_harness.mazes.grid import Grid
from sim_harness.mazes.image_io import Mask
from sim_harness.mazes.shortest_routes import Regions

DEFAULT_RADIUS_M, _USUAL_RESOLUTION_M = 0.1, 0.05  # a TurtleBot3 Burger, and the maps that it makes
_ROWS_AT_ONCE = 256


def clearance_of(free: Mask) -> NDArray[np.float32]:
    """From each pixel's middle to the nearest wall, to within a fifth of a pixel."""
    clearance = np.full(free.shape, -0.5, dtype=np.float32)
    for box in find_objects(free.view(np.uint8)):  # most of a saved map is unknown
        clearance[box] += distance_transform_edt(np.pad(free[box], 1))[1:-1, 1:-1]
    return clearance


def within_reach(grid: Grid, radius: float) -> Mask:
    """The pixels that a disc with this radius, in pixels, can get to from a start."""
    free = grid.open_cells
    fits = _half_steps_that_fit(free, radius) if radius else None
    regions = label(free, connectivity=1) if fits is None else _regions(fits, free, radius)
    middles = regions if fits is None else regions[1::2, 1::2]
    is_reached = np.zeros(regions.max() + 1, dtype=bool)
    is_reached[[middles[divmod(cell, grid.width)] for cell in grid.starts]] = True
    is_reached[0] = False
    reached = is_reached[regions]
    if fits is None:
        return np.asarray(reached)
    # A passage of an even width has its middle between two pixels.
    room = reached[1::2, 1::2] | reached[2::2, 1::2] | reached[1::2, 2::2] | reached[2::2, 2::2]
    return np.asarray(room)


def largest_room(grid: Grid, radius: float) -> list[int]:
    """The most pixels at whose middles a disc with this radius fits, and between which it can move."""
    free = grid.open_cells
    regions = _regions(_half_steps_that_fit(free, radius), free, radius)[1::2, 1::2].ravel()
    return np.flatnonzero(regions == 1 + np.bincount(regions, minlength=2)[1:].argmax()).tolist()


def _regions(fits: Mask, free: Mask, radius: float) -> NDArray[np.int32]:
    """A straight half step is nearest to a wall at one of its ends, but a diagonal one may be so midway."""
    regions = label(fits, connectivity=1)
    joined, reach = Regions(regions.max() + 1), math.ceil(radius) + 1
    walls = np.pad(~free, reach, constant_values=True)
    for upper, lower in ((regions[:-1, :-1], regions[1:, 1:]), (regions[:-1, 1:], regions[1:, :-1])):
        for row, column in np.argwhere((upper != lower) & (upper > 0) & (lower > 0)).tolist():
            top, left = row // 2, column // 2
            near = np.argwhere(walls[top : top + 2 * reach + 1, left : left + 2 * reach + 1]) - reach + 0.5
            apart = np.abs(near - (row % 2 / 2 + 0.25, column % 2 / 2 + 0.25)) - 0.5
            if np.linalg.norm(apart.clip(0), axis=1).min(initial=radius) >= radius - 1e-6:
                joined.join(int(upper[row, column]), int(lower[row, column]))
    return np.asarray(
        np.array([joined.of(each) for each in range(regions.max() + 1)], dtype=np.int32)[regions]
    )


def fits_at(grid: Grid, cell: int, radius: float) -> bool:
    row, column = divmod(cell, grid.width)
    reach = math.ceil(radius) + 1
    top, left = max(row - reach, 0), max(column - reach, 0)
    window = grid.open_cells[top : row + reach + 1, left : column + reach + 1]
    return not radius or bool(
        _half_steps_that_fit(window, radius)[2 * (row - top) + 1, 2 * (column - left) + 1]
    )


def _half_steps_that_fit(free: Mask, radius: float) -> Mask:
    """At every pixel's middle, sides and corners, where the distance to the walls is exact."""
    fits = np.zeros((2 * len(free) + 1, 2 * free.shape[1] + 1), dtype=bool)
    if 2 * radius > min(free.shape):
        return fits
    fits[1::2, 1::2] = ~free
    walls = binary_dilation(fits, np.ones((3, 3)))
    walls[[0, -1]] = walls[:, [0, -1]] = True
    fits[:] = False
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
    """A radius in the map's unit, and the map with each end moved to where that robot fits, if that is close by."""
    if grid.unknown is None:  # a drawing, and no robot's map
        return grid, 0
    in_metres = grid.frame.kind == "metres"
    pixel_m = grid.frame.resolution if in_metres else _USUAL_RESOLUTION_M
    free = grid.open_cells
    room = float(np.percentile(clearance_of(free)[free], 90))
    pixels = min(DEFAULT_RADIUS_M / pixel_m, room / 2)  # a narrow maze is built for a smaller robot
    radius = float(f"{pixels * grid.frame.resolution:.2g}")
    notes = [
        f"robots are taken to have a radius of {radius:g} {'m' if in_metres else 'pixels'}; --robot-radius sets it"
    ]
    ends: dict[str, Any] = {}
    for role, cells in (("start", grid.starts), ("goal", grid.goals)):
        moved = [_nearest_fit(grid, cell, radius / grid.frame.resolution) for cell in cells]
        notes += [
            f"the {role} {grid.place(old)} is too near a wall for that, and is moved to {grid.place(new)}"
            for old, new in zip(cells, moved, strict=True)
            if old != new
        ]
        ends[f"{role}s"] = tuple(dict.fromkeys(moved))
    return replace(grid, notes=(*grid.notes, *notes), **ends), radius


def _nearest_fit(grid: Grid, end: int, radius: float) -> int:
    steps, found = {end: 0}, [end]
    for cell in found:
        if fits_at(grid, cell, radius):
            return cell
        for beside in grid.neighbours(cell):
            if beside not in steps and steps[cell] < 3 * radius:
                steps[beside] = steps[cell] + 1
                found.append(beside)
    return end
