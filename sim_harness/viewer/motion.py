"""The one rule for where a robot is, and in what state, at any step.

A robot's run is cut into spans, in each of which it keeps one state and moves evenly or not at all. The page and the
exports only find the last span that has started, and interpolate in it.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sim_harness.drawing.shapes import Point, interpolate
from sim_harness.viewer.node_graph import NodeGraph

STATES = ("under way", "waiting", "backing off", "at the goal", "stopped", "lost")
UNDER_WAY, WAITING, BACKING_OFF, AT_THE_GOAL, STOPPED, LOST = range(len(STATES))
_SETTING_OFF_MARKERS = 0.4
_MAX_GLIDE_STEPS = 2


class Span(NamedTuple):
    """A span moves a robot between two rows of the body columns, or else along a leg, or else keeps it at a node."""

    start: float
    state: int
    leg: int
    duration: float = math.inf
    """The whole move takes this many steps, after which the robot stands still."""
    progress: float = 0
    """This share of the move has been made at the start."""
    from_body: int = -1
    to_body: int = -1
    node: int = -1

    def progress_at(self, step: float) -> float:
        return min(1, self.progress + (step - self.start) / self.duration)


class Pose(NamedTuple):
    point: Point
    covered: Sequence[Point] = ()
    """The robot has covered this part of its passage."""
    heading: float | None = None


class Track:
    """A track lists one robot's rows in the history's columns, and makes its spans from them."""

    def __init__(self, columns: Mapping[str, Sequence[Any]], graph: NodeGraph, is_real: bool):
        self._columns, self._graph, self._is_real = columns, graph, is_real
        self.visits: list[int] = []
        self.body_rows: list[int] = []
        self.leaves_at: dict[int, float] = {}  # by visit, if the robot was shut in there
        self.lost_at = math.inf
        self.exit_taken: int | None = None  # at the latest visit
        self.leg_taken = -1

    def true_node_of(self, visit: int) -> int:
        """Return the node at which the robot stood, which is not the one that it visited if it read a wrong tag."""
        true_node = self._columns["true_node"][visit]
        return int(true_node if true_node >= 0 else self._columns["node"][visit])

    def settled_visits(self) -> int:
        """Count the visits whose spans are final. A later event may change those of the latest visit or body move."""
        count = len(self.visits)
        if self.body_rows:
            moved_at = self._columns["body_step"][self.body_rows[-1]]
            count = bisect_right(self.visits, moved_at, key=self._columns["step"].__getitem__)
        return max(0, count - 1)

    def spans(self, skipped_visits: int = 0) -> list[Span]:
        """Return the spans in order. A lost robot stays where it was when it was lost."""
        spans: list[Span] = []
        visits = self.visits[skipped_visits:]
        for visit, next_visit in zip(visits, [*visits[1:], None], strict=False):
            spans += self._spans_between(visit, next_visit)
        del spans[bisect_right(spans, self.lost_at, key=lambda span: span.start) :]
        if spans and self.lost_at < math.inf:
            progress = spans[-1].progress_at(self.lost_at)
            lost = spans[-1]._replace(start=self.lost_at, state=LOST, duration=math.inf, progress=progress)
            spans.append(lost)
        return spans

    def pose_in(self, span: Span, step: float) -> Pose:
        """Interpolate in one of the spans."""
        progress = span.progress_at(step)
        path = self._graph.points(span.leg) if span.leg >= 0 else ()
        if span.from_body >= 0:
            xs, ys, headings = (self._columns[name] for name in ("body_x", "body_y", "body_heading"))
            old, new = span.from_body, span.to_body
            point = interpolate((xs[old], ys[old]), (xs[new], ys[new]), progress)
            heading = None
            if headings:
                heading = headings[old] + math.remainder(headings[new] - headings[old], 360) * progress
            nearest = min(range(len(path)), key=lambda index: math.dist(path[index], point), default=0)
            return Pose(point, path[: nearest + 1] if nearest else (), heading)
        if not path:
            return Pose(self._graph.nodes[span.node]["point"])
        segments = progress * (len(path) - 1)
        index = min(int(segments), len(path) - 2)
        point = interpolate(path[index], path[index + 1], segments - index)
        return Pose(point, [*path[: index + 1], point])

    def _spans_between(self, visit: int, next_visit: int | None) -> Iterator[Span]:
        columns = self._columns
        start, state = columns["step"][visit], columns["state"][visit]
        leg, end = self.leg_taken, math.inf
        if next_visit is not None:
            leg, end = columns["came_by"][next_visit], columns["step"][next_visit]
        if visit in self.leaves_at and state == UNDER_WAY and not self.body_rows:
            yield Span(start, WAITING, -1, node=self.true_node_of(visit))
            start = self.leaves_at[visit]

        if self.body_rows and state == UNDER_WAY:
            yield from self._body_spans(start, end, leg)
        elif leg < 0:
            yield Span(start, state, leg, node=self.true_node_of(visit))
        elif next_visit is not None:
            yield Span(start, state, leg, end - start or math.inf)
        elif self._is_real:  # it is shown just off its node, until it is known to have got anywhere
            segments = _SETTING_OFF_MARKERS * self._graph.floor.marker
            yield Span(start, state, leg, progress=segments / (len(self._graph.points(leg)) - 1))
        else:
            yield Span(start, state, leg, duration=self._graph.steps(leg))

    def _body_spans(self, start: float, end: float, leg: int) -> Iterator[Span]:
        """Wheels go from pose to pose. Any other body takes its next place as it starts to move, so it glides there."""
        rows, steps = self.body_rows, self._columns["body_step"]
        first = max(0, bisect_right(rows, start, key=steps.__getitem__) - 1)
        stop = max(first + 1, bisect_left(rows, end, key=steps.__getitem__))
        for index in range(first, stop):
            previous, row = rows[max(index - 1, 0)], rows[index]
            following = rows[min(index + 1, len(rows) - 1)]
            gap = steps[following] - steps[row]
            if self._columns["body_heading"]:
                duration, ends = gap or math.inf, (row, following)
            else:
                duration, ends = min(gap or 1, _MAX_GLIDE_STEPS), (previous, row)
            begin = start if index == first else steps[row]
            progress = max(0, begin - steps[row]) / duration
            yield Span(begin, self._columns["body_state"][row], leg, duration, progress, *ends)
