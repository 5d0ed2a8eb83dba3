"""The true lengths of a skeleton's passages, however the map is turned. They are those of the corridors' middles.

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

from sim_harness.mazes.grid import DIRECTIONS, PARTS_OF_A_STEP, Grid
from sim_harness.mazes.layout import corridor

# These lengths are in clearances, which is to say in half widths of the corridor.
_SMOOTHING = 0.35
_SWING_AT_A_T = 0.25
_SWING_FADES_OVER = 1.5
_LEAST_ROOM = (
    3  # in cells. A narrower corridor is smoothed as much, to be rid of its stairs, and so loses as much
)
_CUT_PER_RADIAN = 0.36  # measured on generated mazes; half of it is the skeleton's, and half the smoothing's
_WIDEST_CORNER = 3  # a turn with a larger radius is a curved corridor, whose middle the skeleton follows

_Points = NDArray[np.complex128]
_Clearance = NDArray[np.float32]


def true_lengths(skeleton: Grid, clearance: _Clearance) -> bytes:
    """Measure the passages, in the form of `Grid.lengths`. `clearance` is each cell's distance to the walls."""
    lines = list(_lines(skeleton))
    ends = {*skeleton.starts, *skeleton.goals}
    swings = _swings(lines, clearance, ends)
    padded = np.pad(clearance, 1)
    parts = dict.fromkeys(skeleton.passage_ends(), PARTS_OF_A_STEP)
    for line in lines:
        room = clearance.flat[line]
        if np.median(room) <= 0.5:  # a corridor of single cells has no stairs but its own
            continue
        points = _on_ridge(line, padded)
        for index in (0, -1):
            if line[index] in ends:
                points[index] = _point(line[index], skeleton.width)
        length = _length(points, room, swings[line[0]], swings[line[-1]])
        # Rounding the running sum, and not each stair, lets no error build up.
        steps = np.diff(np.linspace(0, PARTS_OF_A_STEP * length, len(line)).round()).clip(1, 255)
        for cells, step in zip(pairwise(line), steps.astype(int).tolist(), strict=True):
            parts[min(cells), max(cells)] = step
    return bytes(parts.values())


def _lines(skeleton: Grid) -> Iterator[list[int]]:
    """Give the cells of each line, from a junction, a tip, a start or a goal to the next."""
    stops, measured = {*skeleton.starts, *skeleton.goals}, set()
    for cell in np.flatnonzero(np.frombuffer(skeleton.sides, np.uint8)).tolist():
        ways = DIRECTIONS[skeleton.sides[cell]]
        if len(ways) == 2 and cell not in stops:
            continue
        for way in ways:
            if (cell, cell + skeleton.offsets[way]) not in measured:
                line = [cell, *(each for each, _ in corridor(skeleton, cell, way, stops))]
                measured.add((line[-1], line[-2]))
                yield line


def _point(cell: int, width: int) -> complex:
    return complex(*divmod(cell, width))


def _swings(lines: list[list[int]], clearance: _Clearance, ends: set[int]) -> dict[int, complex]:
    """Find how far each junction lies from where the corridors' middles meet. That is toward most of its arms."""
    headings, width = defaultdict[int, list[complex]](list), clearance.shape[1]
    for line in lines:
        for arm in (line, line[::-1]):
            ahead = arm[: 1 + round(2 * clearance.flat[arm[0]])][-1]
            headings[arm[0]].append(np.exp(1j * np.angle(_point(ahead, width) - _point(arm[0], width))))
    swings = defaultdict[int, complex](complex)
    for cell, own in headings.items():
        if len(own) > 2 and cell not in ends:
            swings[cell] = _SWING_AT_A_T * float(clearance.flat[cell]) * sum(own) / max(1, abs(sum(own)))
    return swings


def _on_ridge(line: list[int], padded_clearance: _Clearance) -> _Points:
    """Move each cell toward its roomiest neighbours. The middle of a corridor often lies between two cells."""
    rows, columns = np.divmod(np.array(line)[:, None], padded_clearance.shape[1] - 2)
    up, right = np.indices((3, 3)).reshape(2, 9) - 1
    room = padded_clearance[rows + 1 + up, columns + 1 + right]
    weights = np.exp(3 * (room - room.max(axis=1, keepdims=True)))
    return np.asarray(np.average(rows + up + 1j * (columns + right), axis=1, weights=weights))


def _length(points: _Points, room: _Clearance, first_swing: complex, last_swing: complex) -> float:
    along = np.append(0, np.abs(np.diff(_smoothed(points, 1.5))).cumsum())
    whole = max(float(along[-1]), 0.01)
    for swing, distance, end in ((first_swing, along, 0), (last_swing, whole - along, -1)):
        fading = 1 - distance / min(_SWING_FADES_OVER * room[end], whole)
        points = points - swing * fading.clip(0, 1) ** 2

    room = room.clip(_LEAST_ROOM)
    # With one point for each unit of length, the turn at a point is the curvature.
    evenly = np.linspace(0, whole, max(2, round(whole) + 1))
    points = np.interp(evenly, along, _smoothed(points, 1))
    steps = np.diff(_smoothed(points, max(1, _SMOOTHING * float(np.median(room)))))
    turns = np.abs(np.angle(steps[1:] * steps[:-1].conj())) * np.interp(evenly[1:-1], along, room)
    return float(np.abs(steps).sum() + _CUT_PER_RADIAN * turns[turns > 1 / _WIDEST_CORNER].sum())


def _smoothed(points: _Points, sigma: float) -> _Points:
    """Smooth a line, and leave both its ends where they are."""
    margin = int(4 * sigma) + 1
    continued = np.pad(points, margin, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(continued, sigma)[margin:-margin])
