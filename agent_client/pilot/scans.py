"""A lidar's scan, whatever its length, direction and gaps, is split here into walls and small objects.

A *chain* is a run of returns with no gap between them. One that is longer than a robot is wide is a wall. A shorter one
that stands in front of its neighbours is a *blob*: another robot, or a post.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from agent_client.pilot.geometry import Floats, Indices, Points, dot

SPACING_M = 0.05
"""The points that stand for a wall are about this far apart."""
_MOST_BEAMS, _VIEW_DIRECTIONS = 500, 90
_CHAIN_GAP_M = 0.1
_SMOOTHING_M, _TANGENT_M = 0.03, 0.07  # to each side of a point
_BLOB_RANGE_M = 1.3


class Scan(NamedTuple):
    stamp_s: float
    """The stamp is on the odometry's clock."""
    first_rad: float
    step_rad: float
    ranges_m: Floats
    """Anything but a positive, finite number stands for no return."""


class Returns(NamedTuple):
    """These are the beams that came back, in the order of the sweep. The robot's front is the direction 1."""

    directions: Points
    ranges_m: Floats
    phases: Floats
    """A beam's phase says when in the sweep it came, from -0.5 to 0.5."""
    step_rad: float

    def sees_ahead(self) -> bool:
        """Tell whether anything came back from the front quarter. Its middle may be out of range, but not all of it."""
        return bool(self.directions.real.max() > 0.7)


class Blob(NamedTuple):
    middle: complex
    """This is the middle of the side that the lidar sees."""
    width_m: float


@dataclass(slots=True)
class Outline:
    """An outline is what one scan shows. Its points are offsets from the lidar."""

    walls: Points
    normals: Points
    """Each wall point's normal points into the free space."""
    phases: Floats
    obstacles: Points
    """These are the points of every chain, the walls' too."""
    blobs: list[Blob]


def view_of(scan: Scan) -> Floats:
    """Return the ranges in a fixed number of directions, or 0, so that scans of any length can be compared."""
    picks = np.arange(_VIEW_DIRECTIONS) * len(scan.ranges_m) // _VIEW_DIRECTIONS
    return np.nan_to_num(scan.ranges_m[picks], posinf=0, neginf=0)


def returns_of(scan: Scan, yaw_rad: float, radius_m: float) -> Returns:
    stride = 1 + len(scan.ranges_m) // _MOST_BEAMS
    ranges_m, step_rad = scan.ranges_m[::stride], scan.step_rad * stride
    directions, phases = _fan(scan.first_rad + yaw_rad, step_rad, len(ranges_m))
    is_back = (ranges_m > 0.7 * radius_m) & (ranges_m < 100)  # anything nearer is the robot's own frame
    ranges_m = ranges_m[is_back]
    if len(ranges_m) > 2:  # the median of three drops a stray beam, and keeps edges
        low, high = np.minimum(ranges_m[:-2], ranges_m[2:]), np.maximum(ranges_m[:-2], ranges_m[2:])
        ranges_m[1:-1] = np.minimum(np.maximum(ranges_m[1:-1], low), high)
    return Returns(directions[is_back], ranges_m, phases[is_back], abs(step_rad))


@lru_cache(maxsize=64)
def _fan(first_rad: float, step_rad: float, count: int) -> tuple[Points, Floats]:
    return np.exp(1j * (first_rad + step_rad * np.arange(count))), np.linspace(-0.5, 0.5, count)


def outline_of(points: Points, returns: Returns, radius_m: float) -> Outline:
    """Find the walls and the blobs among the returns, whose `points` have been corrected for the robot's motion."""
    index = np.arange(len(points))
    gaps_m = np.abs(points - points[index - 1])
    order = index + (gaps_m.argmax() - len(points))  # begin at a gap, so the sweep's seam parts no chain
    points, gaps_m, ranges_m = points[order], gaps_m[order], returns.ranges_m[order]
    beam_gaps_m = ranges_m * returns.step_rad
    is_first = gaps_m > np.maximum(_CHAIN_GAP_M, 2.2 * beam_gaps_m)
    is_first[0] = True
    firsts = is_first.nonzero()[0]
    lasts = np.concatenate((firsts[1:], [len(points)])) - 1
    chain = is_first.cumsum() - 1
    first, last = firsts[chain], lasts[chain]
    is_wall = np.maximum.reduceat(np.abs(points - points[first]), firsts) > 2 * radius_m + 0.04

    inside = np.minimum(index - first, last - index)
    points = _moving_average(points, index, np.minimum((_SMOOTHING_M / beam_gaps_m).astype(np.intp), inside))
    stretches = (np.abs(points - points[index - 1]).cumsum() / SPACING_M).astype(np.intp)
    is_kept = ((stretches != stretches[index - 1]) | (inside == 0)) & (last > first)
    kept = (is_kept & is_wall[chain]).nonzero()[0]

    reach = (_TANGENT_M / beam_gaps_m[kept]).astype(np.intp) + 1
    tangents = points[np.minimum(kept + reach, last[kept])] - points[np.maximum(kept - reach, first[kept])]
    normals = 1j * tangents
    normals /= np.copysign(np.abs(normals) + 1e-9, -dot(normals, points[kept]))

    is_short = ~is_wall & (lasts > firsts) & (ranges_m[firsts] < _BLOB_RANGE_M)
    ends = zip(firsts[is_short].tolist(), lasts[is_short].tolist(), strict=True)
    blobs = [blob for first, last in ends if (blob := _blob(points, ranges_m, first, last))]
    return Outline(points[kept], normals, returns.phases[order[kept]], points[is_kept], blobs)


def _moving_average(points: Points, index: Indices, reach: Indices) -> Points:
    sums = np.concatenate(([0], points.cumsum()))
    averages: Points = (sums[index + reach + 1] - sums[index - reach]) / (2 * reach + 1)
    return averages


def _blob(points: Points, ranges_m: Floats, first: int, last: int) -> Blob | None:
    """Return a short chain as a blob, unless it is partly hidden, as a wall is that peeps round a corner."""
    if ranges_m[first - 1] < ranges_m[first] or ranges_m[(last + 1) % len(points)] < ranges_m[last]:
        return None
    return Blob(complex(points[first : last + 1].mean()), float(abs(points[last] - points[first])))
