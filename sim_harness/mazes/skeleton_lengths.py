"""This module measures a skeleton's passages along the corridors' middles, however the map is turned.

A skeleton differs from those middles in three ways, and each is undone here:

- It runs along rows and columns, so a slanting corridor becomes a staircase, which is up to 1.41 times as long. Each
  line is therefore smoothed.
- It keeps as far from the walls as it can, so at a T it swings toward the stem. Each junction is moved back.
- For the same reason it cuts every corner, and smoothing cuts it further. Each tight turn gets that length back.

Points are complex numbers, in cells.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from sim_harness.mazes.clearance import Clearance
from sim_harness.mazes.grid import DIRECTIONS, PARTS_OF_A_STEP, Grid

# These lengths are in clearances, which is to say in half widths of the corridor.
_SMOOTHING = 0.35
_SWING_AT_A_T = 0.25
_SWING_FADES_OVER = 1.5
_CUT_PER_RADIAN = 0.36  # measured on generated mazes; half of it is the skeleton's, and half the smoothing's
_WIDEST_CORNER = 3  # a turn with a larger radius is a curved corridor, whose middle the skeleton follows
# This is in cells. A narrower corridor is smoothed as much, to be rid of its stairs, and so loses as much.
_LEAST_CLEARANCE = 3

_Points = NDArray[np.complex128]


def true_lengths(skeleton: Grid, clearance: Clearance) -> bytes:
    """Measure the passages, in the form of `Grid.lengths`. `clearance` is each cell's distance to the walls."""
    ends = {*skeleton.starts, *skeleton.goals}
    lines = list(_lines(skeleton, ends))
    swings = _swings(lines, clearance, ends)
    padded = np.pad(clearance, 1)
    parts = dict.fromkeys(skeleton.passage_ends(), PARTS_OF_A_STEP)
    for line in lines:
        if np.median(clearance.flat[line]) <= 0.5:  # a corridor of single cells has no stairs but its own
            continue
        points = _ridge_points(line, padded)
        for index in (0, -1):
            if line[index] in ends:
                points[index] = _point(line[index], skeleton.width)
        length = _line_length(points, clearance.flat[line], swings[line[0]], swings[line[-1]])
        # Rounding the running sum, and not each stair, lets no error build up.
        steps = np.diff(np.linspace(0, PARTS_OF_A_STEP * length, len(line)).round()).clip(1, 255)
        for cells, step in zip(pairwise(line), steps.astype(int).tolist(), strict=True):
            parts[min(cells), max(cells)] = step
    return bytes(parts.values())


def _lines(skeleton: Grid, ends: set[int]) -> Iterator[list[int]]:
    """Yield the cells of each line once, from a junction, a tip, a start or a goal to the next."""
    done = set()
    for cell in np.flatnonzero(skeleton.side_array).tolist():
        directions = DIRECTIONS[skeleton.sides[cell]]
        if len(directions) == 2 and cell not in ends:
            continue
        for direction in directions:
            if (cell, cell + skeleton.offsets[direction]) not in done:
                line = [cell, *(each for each, _ in skeleton.corridor(cell, direction, ends))]
                done.add((line[-1], line[-2]))
                yield line


def _point(cell: int, width: int) -> complex:
    return complex(*divmod(cell, width))


def _swings(lines: list[list[int]], clearance: Clearance, ends: set[int]) -> dict[int, complex]:
    """Find each junction's offset from where the corridors' middles meet. It points toward most of its arms."""
    width = clearance.shape[1]
    headings = defaultdict[int, list[complex]](list)
    for line in lines:
        for arm in (line, line[::-1]):
            ahead = arm[min(round(2 * clearance.flat[arm[0]]), len(arm) - 1)]
            headings[arm[0]].append(np.exp(1j * np.angle(_point(ahead, width) - _point(arm[0], width))))
    swings = defaultdict[int, complex](complex)
    for cell, arms in headings.items():
        if len(arms) > 2 and cell not in ends:
            swings[cell] = _SWING_AT_A_T * float(clearance.flat[cell]) * sum(arms) / max(1, abs(sum(arms)))
    return swings


def _ridge_points(line: list[int], padded_clearance: Clearance) -> _Points:
    """Move each cell toward its roomiest neighbours, since the middle of a corridor often lies between two cells."""
    rows, columns = np.divmod(np.array(line)[:, None], padded_clearance.shape[1] - 2)
    up, right = np.indices((3, 3)).reshape(2, 9) - 1
    around = padded_clearance[rows + 1 + up, columns + 1 + right]
    weights = np.exp(3 * (around - around.max(axis=1, keepdims=True)))
    return np.asarray(np.average(rows + up + 1j * (columns + right), axis=1, weights=weights))


def _line_length(points: _Points, clearance: Clearance, first_swing: complex, last_swing: complex) -> float:
    """Measure one line: undo the swings at its ends, smooth it, and add what its tight turns have cut off."""
    along = np.append(0, np.abs(np.diff(_smoothed(points, 1.5))).cumsum())
    total = max(float(along[-1]), 0.01)
    for swing, distance, end in ((first_swing, along, 0), (last_swing, total - along, -1)):
        fading = 1 - distance / min(_SWING_FADES_OVER * clearance[end], total)
        points = points - swing * fading.clip(0, 1) ** 2

    clearance = clearance.clip(_LEAST_CLEARANCE)
    # With one point for each unit of length, the turn at a point is the curvature.
    even_distances = np.linspace(0, total, max(2, round(total) + 1))
    points = np.interp(even_distances, along, _smoothed(points, 1))
    steps = np.diff(_smoothed(points, max(1, _SMOOTHING * float(np.median(clearance)))))
    curvature = np.abs(np.angle(steps[1:] * steps[:-1].conj()))
    tightness = curvature * np.interp(even_distances[1:-1], along, clearance)
    return float(np.abs(steps).sum() + _CUT_PER_RADIAN * tightness[tightness > 1 / _WIDEST_CORNER].sum())


def _smoothed(points: _Points, sigma: float) -> _Points:
    """Smooth a line, and leave both its ends where they are."""
    margin = int(4 * sigma) + 1
    continued = np.pad(points, margin, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(continued, sigma)[margin:-margin])
