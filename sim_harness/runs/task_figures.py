"""A ferry's work is measured against that of an ideal robot, and covering by when the last passage was walked."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

from agent_client.round_trips import leaves_homeward
from sim_harness.mazes.graph import round_length
from sim_harness.runs.changes import Period, Timetable, ways_to
from sim_harness.runs.events import Event

_ROUNDING = 1e-9  # of sums of lengths


@dataclass(slots=True)
class Legs:
    """An observer counts the legs of one ferry with this."""

    began: float = 0  # the step at which the present leg began
    count: int = 0
    latest: float = 0  # the steps that the last whole leg took
    is_homeward: bool = False

    def arrive(self, step: float, at_goal: bool, at_home: bool) -> bool:
        """Take in a visit, and tell whether it ends a leg."""
        if leaves_homeward(self.is_homeward, at_goal, at_home) == self.is_homeward:
            return False
        self.is_homeward = not self.is_homeward
        self.count += 1
        self.latest, self.began = round_length(step - self.began), step
        return True


def leg_event(step: float, robot: int, legs: Legs) -> Event:
    return {"event": "leg", "step": step, "robot": robot, "leg": legs.count}


def ideal_legs(timetable: Timetable, releases: Iterable[tuple[int, float]], last_step: float) -> int:
    """Count the legs of robots that take the shortest route of the moment at each node. Each has a start and a step."""
    layout = timetable.layout
    ways = cache(partial(ways_to, layout))
    ends = {period.step: later.step for period, later in pairwise(timetable.periods)}

    def legs_from(home: int, step: float) -> int:
        node, legs = home, 0
        while step <= last_step * (1 + _ROUNDING):
            period = timetable.at(step)
            targets = frozenset([home]) if legs % 2 else period.goals
            if node in targets:
                legs += 1
            elif way := ways(targets, period.closed).get(node):
                step += layout.length[way[1]]
                node = layout.target[way[1]]
            else:  # it waits for the maze to change
                step = ends.get(period.step, math.inf)
        return legs

    return sum(count * legs_from(*release) for release, count in Counter(releases).items())


def cover_time(timetable: Timetable, walked_at: Mapping[int, float]) -> float | None:
    """Return the first step by which every passage that was then open and within reach had been walked.

    `walked_at` has, by its exit, the step at which a passage was first followed to its end from that side.
    """
    layout = timetable.layout

    def last_walk(period: Period) -> float:
        nodes = ways_to(layout, frozenset(layout.starts), period.closed)
        exits = (each for node in nodes for each in layout.exits(node) if each not in period.closed)
        steps = (min(walked_at.get(end, math.inf) for end in (each, layout.back[each])) for each in exits)
        is_last = period is timetable.periods[-1]  # before that, robots that are shut in wait
        return max(steps, default=0 if is_last else math.inf)

    for period, later in pairwise([*timetable.periods, timetable.periods[0]._replace(step=math.inf)]):
        if (step := last_walk(period)) < later.step:
            return max(step, period.step)
    return None
