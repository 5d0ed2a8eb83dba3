"""The scan clock puts the lidar's stamps on the odometry's clock. The two may run on different computers.

A scan's *age* is the odometry's latest stamp less its own. An unusual age may mean that scans come late, or that the
clocks are skewed, and the stamps alone cannot tell which. So the robot then swings a little to one side and back, and
compares the time at which its wheels count that swing with the time at which its scans show it.
"""

import numpy as np

from agent_client.pilot.geometry import Floats
from agent_client.pilot.scans import Scan, view_of

_USUAL_AGE_S, _AGE_SPREAD_S = 0.14, 0.2  # a scan may be stamped with the start of its sweep, or with the end
_ODD_SCANS = 8  # in a row, so that one stall of the computer raises no doubt
_SHOWN_M = 0.025  # a swing must change the ranges by this much


class ScanClock:
    def __init__(self) -> None:
        self.age_s = 0.0
        self.skew_s = 0.0
        """The lidar's clock is this far ahead of the odometry's."""
        self._usual_age_s = _USUAL_AGE_S
        self._odd_scans = _ODD_SCANS
        self._swing: list[tuple[float, float, Floats]] | None = None  # each scan's stamp, age and view

    @property
    def is_in_doubt(self) -> bool:
        return self._odd_scans >= _ODD_SCANS

    @property
    def is_measuring(self) -> bool:
        return self._swing is not None

    def stamp_of(self, scan: Scan, present_s: float) -> float:
        """Return a scan's stamp on the odometry's clock. One that is missing or in doubt is taken for the present."""
        if not scan.stamp_s:
            self._odd_scans = 0
            return present_s
        self.age_s = present_s - scan.stamp_s
        is_odd = abs(self.age_s - self._usual_age_s) > _AGE_SPREAD_S
        self._odd_scans = self._odd_scans + 1 if is_odd else 0
        if self._swing is not None and len(scan.ranges_m):
            self._swing.append((scan.stamp_s, self.age_s, view_of(scan)))
        return present_s if self.is_in_doubt else scan.stamp_s - self.skew_s

    def begin_measuring(self) -> None:
        self._swing = []

    def end_measuring(self, furthest_s: float | None) -> bool:
        """Measure the skew, given when the odometry had swung furthest. Return whether the scans showed the swing."""
        swing, self._swing = self._swing, None
        if not swing or furthest_s is None:
            return False
        stamps_s, ages_s, views = map(np.array, zip(*swing, strict=True))
        changes_m = np.array([_change_m(view, views[0]) for view in views])
        weights = np.maximum(changes_m - changes_m.max() / 2, 0)
        if changes_m.max() < _SHOWN_M or weights[-1]:  # it has not turned, or not come back
            return False
        self.skew_s = float(np.average(stamps_s - furthest_s, weights=weights))
        self._usual_age_s, self._odd_scans = float(np.median(ages_s)), 0
        return True


def _change_m(view: Floats, first: Floats) -> float:
    """Return how much the ranges have changed. The median is blind to a robot that drives past."""
    changes_m = np.abs(view - first)[(view > 0) & (first > 0)]
    return float(np.median(changes_m)) if len(changes_m) else 0.0
