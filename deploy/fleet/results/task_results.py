"""The legs of real ferries, and the time to cover a real maze, are worked out here from the robots' visits.

No clock is shared, so each robot's steps are the distance that it has driven.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from deploy.fleet.results.trial_setup import TrialSetup
from sim_harness.runs.events import Event
from sim_harness.runs.task_figures import Legs, leg_event

_ROUNDING = 1e-6
_WAIT_FOR_MISSING_VISIT_S = 5


@dataclass
class RealFerry:
    """This follows one ferry from visit to visit."""

    setup: TrialSetup
    legs: Legs = field(default_factory=Legs)
    _home: str | None = None
    _goal: str | None = None  # of the latest delivery
    _step: float = 0
    _ideal_legs: float = 0  # up to the end of the last whole leg

    def take_in(self, visit: Event) -> Event | None:
        """Return the event of the leg that this visit ends, if it ends one."""
        self._step, node = visit["step"], visit["node"]
        self._home = self._home or node
        at_home = node in (self.setup.starts or [self._home]) and not visit.get("homeward")
        if at_home and visit["entry"] is None:  # it was put back, and has not driven there
            self.legs.is_homeward = False
        if not self.legs.arrive(self._step, visit["at_goal"], at_home):
            return None
        if self.legs.is_homeward:
            self._goal = node
        # No leg is shorter than the shortest route, whatever an odometer says.
        self._ideal_legs += max(1, self._in_legs(self.legs.latest, self._goal))
        return leg_event(self._step, visit["robot"], self.legs)

    @property
    def ideal_legs(self) -> int:
        """Count the legs for which its distance would have served on the shortest routes, or 0 without a maze."""
        if not self.setup.maze:
            return 0
        rest = self._in_legs(self._step - self.legs.began, self._goal if self.legs.is_homeward else None)
        return math.floor(self._ideal_legs + rest + _ROUNDING)

    def _in_legs(self, steps: float, goal: str | None) -> float:
        return steps / (self.setup.shortest_between(self._home, goal) or math.inf)


class WatchedLegs:
    """A watcher hears of visits node by node, so this puts each robot's in order before it counts the legs."""

    def __init__(self, setup: TrialSetup) -> None:
        self._ferries = defaultdict[int, RealFerry](lambda: RealFerry(setup))
        self._held = defaultdict[tuple[int, int], dict[int, Event]](dict)  # by robot and run, and then by seq
        self._last_seq = Counter[tuple[int, int]]()

    def add(self, visit: Event) -> None:
        """Hold a visit, whose step is in the watcher's seconds."""
        key = visit["robot"], visit["run"]
        if visit["seq"] > self._last_seq[key]:
            self._held[key][visit["seq"]] = visit

    def new_legs(self, now_s: float) -> Iterator[Event]:
        """Yield the legs that the held visits end, as far as no earlier visit is still expected."""
        for key, held in self._held.items():
            for seq in sorted(held):
                is_next = seq == self._last_seq[key] + 1
                if not is_next and now_s < held[seq]["step"] + _WAIT_FOR_MISSING_VISIT_S:
                    break
                visit, self._last_seq[key] = held.pop(seq), seq
                if leg := self._ferries[visit["robot"]].take_in(visit):
                    yield leg


def real_cover_time(visits: Sequence[Event], setup: TrialSetup) -> float | None:
    """Return the step by which every exit that the maze has, or that a robot saw, had been driven to its end."""
    walked_at = {(node, label): math.inf for node in setup.places for label in setup.exits_at(node)}
    last_exits = defaultdict[int, tuple[str, int] | None](lambda: None)  # by robot
    for visit in visits:
        node, robot = visit["node"], visit["robot"]
        if node and not setup.exits_at(node):
            walked_at |= {
                (node, label): math.inf for label in visit["exits"] if (node, label) not in walked_at
            }
        for end in (last_exits[robot], (node, visit["entry"])):
            if visit["entry"] is not None and end in walked_at:
                walked_at[end] = min(walked_at[end], visit["step"])
        last_exits[robot] = node, visit["left"]
    latest = max(walked_at.values(), default=math.inf)
    return latest if latest < math.inf else None


def goal_moves(visits: Sequence[Event], setup: TrialSetup) -> Iterator[Event]:
    """Yield an event for each move of the goal. Its step is that of the first visit to show it, or else the last."""
    step = 0
    for old, new in zip(setup.goal_history, setup.goal_history[1:], strict=False):
        signs = {(node, False) for node in old if node not in new} | {
            (node, True) for node in new if node not in old
        }
        later = [visit for visit in visits if visit["step"] >= step]
        step = next(
            (each["step"] for each in later if (each["node"], each["at_goal"]) in signs), later[-1]["step"]
        )
        yield from setup.goal_events(step, new)
