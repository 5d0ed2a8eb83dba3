"""The grip is how sharply a robot may change its rate of turning. Beyond that its wheels skid, and it turns late.

Nobody tells the pilot. So it begins gently, grows bolder with each turn that goes as the wheels count it, and becomes
gentler with each scan that shows a skid.
"""

import math

_LEAST_RAD_S2, _FIRST_RAD_S2, _MOST_RAD_S2 = 0.5, 1.0, 8.0
# These shares are left after a skid's first scan, and after each further one. A slight skid does not show, so the limit
# was well above the grip by the time that one did.
_AFTER_SKID, _WHILE_SKIDDING = 0.6, 0.93
_GROWTH, _WARY_GROWTH = 0.3, 0.005  # for each radian turned, before the first skid and after it
_TELLING_RAD_S = 0.6  # a slower turn does not show what the wheels can take
_BRAKING_SHARE, _MOST_BRAKING_RAD_S2 = 0.65, 2.5


class Grip:
    def __init__(self) -> None:
        self.turning_rad_s2 = _FIRST_RAD_S2
        self._has_skidded = self._is_skidding = False

    @property
    def is_poor(self) -> bool:
        """The grip is poor if skids have made the turns slower than they would be."""
        return self._has_skidded and self.braking_rad_s2 < _MOST_BRAKING_RAD_S2

    @property
    def braking_rad_s2(self) -> float:
        """A turn is planned to end at this rate, which leaves some grip for correcting it."""
        return min(_BRAKING_SHARE * self.turning_rad_s2, _MOST_BRAKING_RAD_S2)

    def note_skid(self) -> None:
        share = _WHILE_SKIDDING if self._is_skidding else _AFTER_SKID
        self.turning_rad_s2 = max(share * self.turning_rad_s2, _LEAST_RAD_S2)
        self._has_skidded = self._is_skidding = True

    def note_turn(self, rate_rad_s: float, span_s: float) -> None:
        """Take a scan which shows that the robot has turned as its wheels counted."""
        self._is_skidding = False
        if abs(rate_rad_s) > _TELLING_RAD_S:
            growth = _WARY_GROWTH if self._has_skidded else _GROWTH
            gain = math.exp(growth * abs(rate_rad_s) * span_s)
            self.turning_rad_s2 = min(gain * self.turning_rad_s2, _MOST_RAD_S2)
