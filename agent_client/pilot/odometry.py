"""The odometer keeps the wheels' account of the last few seconds, in a frame that neither jumps nor wraps."""

import cmath
import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from agent_client.pilot.geometry import Floats, Points

_JUMP_M = 0.5  # between two messages: the base has set its odometry back to zero
_KEPT_S, _MOST_KEPT = 2.0, 500


class Reckoning(NamedTuple):
    """A reckoning is the pose that the wheels give at one time."""

    stamp_s: float
    position: complex
    yaw_rad: float


class Odometer:
    def __init__(self) -> None:
        self.latest: Reckoning | None = None
        self._last_given: Reckoning | None = None
        self._stamps_s: list[float] = []
        self._positions: list[complex] = []
        self._yaws_rad: list[float] = []

    def add(self, given: Reckoning) -> None:
        if not (cmath.isfinite(given.position) and math.isfinite(given.yaw_rad)):
            return
        last = self._last_given or given
        self._last_given = given
        _, position, yaw_rad = self.latest or Reckoning(0, 0, 0)
        moved = given.position - last.position
        if abs(moved) < _JUMP_M:
            position += moved * cmath.rect(1, yaw_rad - last.yaw_rad)
            yaw_rad += math.remainder(given.yaw_rad - last.yaw_rad, math.tau)
        self.latest = Reckoning(given.stamp_s, position, yaw_rad)

        stale = max(bisect_left(self._stamps_s, given.stamp_s - _KEPT_S), len(self._stamps_s) - _MOST_KEPT)
        if given.stamp_s < last.stamp_s:  # the clock has been set back
            stale = len(self._stamps_s)
        del self._stamps_s[:stale], self._positions[:stale], self._yaws_rad[:stale]
        self._stamps_s.append(given.stamp_s)
        self._positions.append(position)
        self._yaws_rad.append(yaw_rad)

    def at(self, stamp_s: float) -> Reckoning:
        """Interpolate the track. A time outside it counts as its nearer end."""
        after = min(bisect_left(self._stamps_s, stamp_s), len(self._stamps_s) - 1)
        before = max(after - 1, 0)
        span_s = self._stamps_s[after] - self._stamps_s[before]
        share = min((stamp_s - self._stamps_s[before]) / span_s, 1) if span_s else 1
        position = self._positions[before] + share * (self._positions[after] - self._positions[before])
        yaw_rad = self._yaws_rad[before] + share * (self._yaws_rad[after] - self._yaws_rad[before])
        return Reckoning(stamp_s, position, yaw_rad)

    def at_each(self, stamps_s: Floats) -> tuple[Points, Floats]:
        """Return the position and the yaw at each of many times."""
        known_s = np.array(self._stamps_s)
        return np.interp(stamps_s, known_s, self._positions), np.interp(stamps_s, known_s, self._yaws_rad)

    def rates(self, stamp_s: float, span_s: float) -> tuple[complex, float]:
        """Return the mean velocity and rate of turning, over a span that ends at this time."""
        before, after = self.at(stamp_s - span_s), self.at(stamp_s)
        return (after.position - before.position) / span_s, (after.yaw_rad - before.yaw_rad) / span_s
