"""An account at one step, for the exports. static/run.js looks up the same for the page."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sim_harness.drawing.shapes import Point
from sim_harness.viewer.history import ARRIVED, BODY_STATES, ENDED, SEALED, TRAIL
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.timeline_events import Happening

_STATES = {"waits": "waiting", "backs": "backing off"}
SETTING_OFF = 0.4
"""How far along its exit a real robot is shown, in marks, until it is known to have got anywhere."""


class Robot(NamedTuple):
    number: int
    state: str
    """under way, waiting, backing off, at the goal, stopped or lost."""
    point: Point
    behind: Sequence[Point] = ()
    """The part of its passage that it has covered."""
    heading: float | None = None


class Moments:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._columns = recording, recording.columns
        self._visits, self._tracks = (_rows_by_robot(self._columns[name]) for name in ("robot", "body_robot"))
        self._astray = dict(zip(self._columns["astray_visit"], self._columns["astray_at"], strict=True))
        happenings = recording.tables["happenings"]
        self._lost = {each["robot"]: each["step"] for each in happenings if each["kind"] == "lost-robots"}

    def passages(self, step: float) -> dict[int, tuple[str, int]]:
        """Each that has been travelled or is painted: whether it is trail, sealed or plain traffic, and how often."""
        columns = self._columns
        traffic = Counter(
            leg // 2 for leg in columns["came_by"][: bisect_right(columns["step"], step)] if leg >= 0
        )
        coats = Counter[tuple[int, int]]()
        for row in range(bisect_right(columns["paint_step"], step)):
            coats[columns["paint_passage"][row], columns["paint_kind"][row]] += columns["paint_change"][row]
        return {
            each: (
                "trail" if coats[each, TRAIL] else "sealed" if coats[each, SEALED] else "traffic",
                traffic[each],
            )
            for each in traffic.keys() | {passage for passage, _ in +coats}
        }

    def signs(self, step: float) -> list[Happening]:
        in_sight = (
            each for each in self._recording.tables["happenings"] if each["point"] and each["step"] <= step
        )
        return [each for each in in_sight if each["until"] is None or step < each["until"]]

    def robots(self, step: float) -> list[Robot]:
        """Those that have been released."""
        return [robot for number in self._visits if (robot := self._robot(number, step))]

    def _robot(self, number: int, step: float) -> Robot | None:
        recording, columns, visits = self._recording, self._columns, self._visits[number]
        is_lost, step = self._lost.get(number, math.inf) <= step, min(step, self._lost.get(number, step))
        if not (made := bisect_right(visits, step, key=columns["step"].__getitem__)):
            return None
        last, following = visits[made - 1], visits[made] if made < len(visits) else None
        flags, since = columns["flags"][last], step - columns["step"][last]
        state = (
            "lost"
            if is_lost
            else "at the goal"
            if flags & ARRIVED
            else "stopped"
            if flags & ENDED
            else "under way"
        )
        leg = columns["went_by"][last] if following is None else columns["came_by"][following]
        if number in self._tracks and not flags & ENDED:
            body, way = self._body(number, step), recording.chart.points(leg) if leg >= 0 else ()
            nearest = min(range(len(way)), key=lambda at: math.dist(way[at], body.point), default=0)
            return body._replace(
                state=state if is_lost else body.state, behind=way[: nearest + 1] if nearest else ()
            )
        if leg < 0:
            return Robot(
                number,
                state,
                recording.tables["nodes"][self._astray.get(last, columns["node"][last])]["point"],
            )
        way = recording.chart.points(leg)
        if following is not None:
            pieces = (len(way) - 1) * since / (columns["step"][following] - columns["step"][last])
        else:
            pieces = SETTING_OFF * recording.floor.mark if recording.is_real else since / recording.tick
        index = min(int(pieces), len(way) - 2)
        point = _between(way[index], way[index + 1], min(pieces - index, 1))
        return Robot(number, state, point, [*way[: index + 1], point])

    def _body(self, number: int, step: float) -> Robot:
        """A body takes its next place as it starts to move, so it glides there. Wheels go from pose to pose."""
        columns, track = self._columns, self._tracks[number]
        steps, headings = columns["body_step"], columns["body_heading"]
        index = max(1, bisect_right(track, step, key=steps.__getitem__)) - 1
        before, now, following = track[max(index - 1, 0)], track[index], track[min(index + 1, len(track) - 1)]
        state = _STATES.get(BODY_STATES[columns["body_state"][now]], "under way")
        since, span = max(0, step - steps[now]), steps[following] - steps[now]
        points = [(columns["body_x"][row], columns["body_y"][row]) for row in (before, now, following)]
        if not headings:
            return Robot(number, state, _between(points[0], points[1], min(1, since / min(2, span or 1))))
        share = since / span if span else 0
        heading = headings[now] + ((headings[following] - headings[now] + 540) % 360 - 180) * share
        return Robot(number, state, _between(points[1], points[2], share), heading=heading)


def _rows_by_robot(robots: Sequence[int]) -> dict[int, list[int]]:
    rows = defaultdict(list)
    for row, robot in enumerate(robots):
        rows[robot].append(row)
    return dict(rows)


def _between(one: Point, other: Point, share: float) -> Point:
    return one[0] + (other[0] - one[0]) * share, one[1] + (other[1] - one[1]) * share
