"""The pilot's log tells whoever stands by why the robot does not move, and what the pilot has found out about it."""

import logging

from agent_client.pilot.pilot import Pilot

_NEW_REASON_S, _SAME_REASON_S = 5.0, 30.0  # the least time between two lines on standing still
_TOLD_SKEW_S = 0.3

_log = logging.getLogger(__name__)


class PilotLog:
    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._reason: str | None = None
        self._said_s = self._skew_s = 0.0
        self._has_skidded = False

    def update(self, now_s: float) -> None:
        pilot = self._pilot
        self._say_why_still(pilot.why_still, now_s)
        if pilot.skids and not self._has_skidded:
            self._has_skidded = True
            _log.warning("the robot's wheels have skidded, so it turns more gently")
        if abs(pilot.skew_s - self._skew_s) > _TOLD_SKEW_S:
            self._skew_s = pilot.skew_s
            _log.warning(
                "the lidar's stamps are about %+.1f s off the odometry's; allowing for that", self._skew_s
            )

    def _say_why_still(self, reason: str | None, now_s: float) -> None:
        quiet_s = _SAME_REASON_S if reason == self._reason else _NEW_REASON_S
        if reason is None:
            self._reason = None
        elif self._reason is None or now_s - self._said_s > quiet_s:
            _log.warning("the robot stands still: %s", reason)
            self._reason, self._said_s = reason, now_s
