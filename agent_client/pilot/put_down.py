"""A robot that waits for a trial has to notice that it has been put down, and that hands have let go of it."""

import math

import numpy as np

from agent_client.pilot.geometry import Floats
from agent_client.pilot.scans import Scan, view_of

_AT_REST_S, _LABEL_GAP_S = 2.0, 2.0
_MOVED_M, _MOVED_SHARE = 0.08, 0.5  # more of the ranges change by that than a passing robot would account for


class PutDownWatch:
    def __init__(self) -> None:
        self._tag: str | None = None
        self._first_read_s = self._last_read_s = -math.inf
        self._view: Floats | None = None  # the ranges when the robot was last moved
        self._moved_s: float | None = None
        self._must_be_lifted = False

    def take_tag(self, tag: str, now_s: float) -> None:
        if tag != self._tag or not 0 <= now_s - self._last_read_s < _LABEL_GAP_S:
            self._first_read_s = now_s
        self._tag, self._last_read_s = tag, now_s

    def label(self, now_s: float) -> str | None:
        """Return the tag of a label that has been in sight for a while."""
        has_stayed = self._last_read_s - self._first_read_s > _AT_REST_S
        return self._tag if has_stayed and now_s - self._last_read_s < _LABEL_GAP_S else None

    def take_scan(self, scan: Scan, now_s: float) -> None:
        if not len(scan.ranges_m):
            return
        view = view_of(scan)
        if self._view is None:
            self._view, self._moved_s = view, now_s
        elif np.mean(np.abs(view - self._view) > _MOVED_M) > _MOVED_SHARE or not view.any():
            self._view, self._moved_s = view, now_s
            self._must_be_lifted = False

    def await_lifting(self) -> None:
        """Note that the robot has driven, so that it is not at a start until it has been carried there."""
        self._view = self._moved_s = None
        self._must_be_lifted = True

    def has_come_to_rest(self, now_s: float) -> bool:
        return not self._must_be_lifted and self._moved_s is not None and now_s - self._moved_s > _AT_REST_S
