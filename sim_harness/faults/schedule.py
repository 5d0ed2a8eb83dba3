"""The schedule says what will go wrong in a run, and when. Each kind of fault draws from a stream of its own."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

from sim_harness.mazes.layout import Layout, loop_passages, node_eui64
from sim_harness.runs.changes import Change, Timetable
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.world.random_streams import stream_seed

_HORIZON_ROUTES = 2  # few swarms are in sooner than twice the shortest route, so nearly all faults strike
_Item = TypeVar("_Item")


class PassageClosure(NamedTuple):
    """From `step` on, an exit leads into a dead end this deep. At depth 0 it is a wall."""

    step: float
    depth: float


class TimedFault(NamedTuple):
    step: float
    kind: str
    node_or_exit: int


class FaultSchedule:
    def __init__(self, plan: Plan, log: EventSink | None) -> None:
        """Draw the timed faults. Only the maze and the seed decide them, so all policies meet the same."""
        options, layout = plan.options, plan.layout
        self.struck = Counter(dict.fromkeys(options.faults, 0))
        self.step: float = 0
        self.has_all_nodes = options.node_supply is None
        self._place, self._layout = plan.place, layout
        self._rates = options.faults
        self._log = log
        self._horizon = _HORIZON_ROUTES * (plan.maze.shortest or plan.maze.total_length)
        self._has_whole_lengths = all(isinstance(length, int) for length in layout.length)
        self._streams = {kind: Random(stream_seed(options.seed, kind)) for kind in options.faults}

        nodes, robots = range(len(layout)), range(options.robots * options.waves)
        self.dead = set(self._draw_victims("dead-nodes", nodes))
        self.untagged = set(self._draw_victims("no-tag", nodes))
        self.restarts = self._draw_victims("restart", nodes)
        self.wipes = self._draw_victims("wipe", nodes)
        self.losses = self._draw_victims("lost-robots", robots)
        self.blind_to_goal = set(self._draw_victims("unseen-goal", robots))
        self.told_goals: set[int] = set()  # the nodes that have been told so, for the sake of those robots
        self.odometer_scales = self._draw_errors("wrong-odometer", robots, (100, 0.1))
        self.turns = self._draw_errors("turned", robots, (90, 270))
        self.closures: dict[int, PassageClosure] = {}  # by exit
        self.pending = [TimedFault(0, "dead-nodes", node) for node in self.dead]
        """These faults strike whether or not a robot is there. The soonest comes last."""
        self.pending += [TimedFault(0, "no-tag", node) for node in self.untagged]
        self.pending += [TimedFault(step, "wipe", node) for node, step in self.wipes.items()]
        if self.has("blocked"):
            self._close_passages(layout)
        self.pending.sort(reverse=True)

    def _close_passages(self, layout: Layout) -> None:
        """Put an obstacle at a random depth into some of the passages that the maze can do without."""
        obstacle_length = 1 if self._has_whole_lengths else 0
        spare = loop_passages(layout, self._streams["blocked"])
        for each, step in self._draw_victims("blocked", spare).items():
            depth = self._draw_below(layout.length[each], "blocked")
            depth_from_far_end = layout.length[each] - obstacle_length - depth
            self.closures[each] = PassageClosure(step, depth)
            self.closures[layout.back[each]] = PassageClosure(step, depth_from_far_end)
            self.pending.append(TimedFault(step, "blocked", each))

    def strike_due(self, step: float) -> list[int]:
        """Record the pending faults that are due by this step, and return the nodes that they wipe."""
        wiped = []
        while self.pending and self.pending[-1].step <= step:
            due_at, kind, subject = self.pending.pop()
            if kind == "blocked":
                where = {"exit": self._layout.label[subject], "depth": self.closures[subject].depth}
                self.record(kind, self._layout.origin(subject), due_at, **where)
            else:
                self.record(kind, subject, due_at)
            if kind == "wipe":
                wiped.append(subject)
        return wiped

    def without_walls(self, exits: Sequence[int], step: float) -> Sequence[int]:
        """Leave out the exits that a closure has turned into walls, unless that would wall a robot in."""
        closures = ((each, self.closure_of(each, step)) for each in exits)
        return [each for each, closure in closures if closure is None or closure.depth > 0] or exits

    def closure_of(self, exit_number: int, step: float) -> PassageClosure | None:
        """Return the closure of an exit's passage, if it has happened by this step."""
        closure = self.closures.get(exit_number)
        return closure if closure and closure.step <= step else None

    def with_closures(self, timetable: Timetable) -> Timetable:
        """Return the timetable with these closures too, for measuring what robots could have done."""
        closures = [Change(closure.step, "close", (each,)) for each, closure in self.closures.items()]
        return Timetable(
            timetable.layout, sorted([*timetable.changes, *closures], key=lambda each: each.step)
        )

    def has(self, *kinds: str) -> bool:
        return not self._rates.keys().isdisjoint(kinds)

    def chance(self, kind: str) -> bool:
        """Draw whether a fault of this kind strikes at this opportunity."""
        return kind in self._rates and self._streams[kind].random() < self._rates[kind]

    def pick(self, kind: str, choices: Sequence[_Item]) -> _Item:
        return self._streams[kind].choice(choices)

    def record(self, kind: str, node: int, step: float | None = None, **details: float) -> None:
        """Count a fault that has struck, and log it. By default it is logged at the run's present step."""
        self.struck[kind] += 1
        if self._log:
            when = self.step if step is None else step
            where = {"node": str(node_eui64(node)), "place": self._place(node)}
            self._log({"event": "fault", "step": when, "kind": kind, **where, **details})

    def _draw_victims(self, kind: str, candidates: Sequence[int]) -> dict[int, float]:
        """Draw the rate's share of the candidates, rounded up or down at random, and for each the step of its fault."""
        if kind not in self._rates:
            return {}
        stream = self._streams[kind]
        victims = stream.sample(candidates, int(self._rates[kind] * len(candidates) + stream.random()))
        return {victim: self._draw_below(self._horizon, kind) for victim in victims}

    def _draw_errors(self, kind: str, robots: Sequence[int], errors: Sequence[_Item]) -> dict[int, _Item]:
        """Draw the rate's share of the robots, and for each one of the errors, which it has from the start."""
        return {robot: self.pick(kind, errors) for robot in self._draw_victims(kind, robots)}

    def _draw_below(self, limit: float, kind: str) -> float:
        """Draw a step or a length below the limit. It is a whole number if the lengths of all passages are."""
        stream = self._streams[kind]
        return stream.randrange(max(1, int(limit))) if self._has_whole_lengths else stream.random() * limit
