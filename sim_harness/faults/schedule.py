"""What will go wrong in a run, and when. Each kind draws from a stream of its own."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

from sim_harness.mazes.layout import node_eui64, spare_passages
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.world.random_streams import stream_seed

_HORIZON_ROUTES = 2  # few swarms are in sooner than twice the shortest route, so nearly all faults strike
_Item = TypeVar("_Item")


class Closure(NamedTuple):
    """From `step` on, an exit leads into a dead end this deep. At depth 0 it is a wall."""

    step: float
    depth: float


class Faults:
    def __init__(self, plan: Plan, log: EventSink | None) -> None:
        """Only the maze and the seed decide where and when timed faults strike, so all policies meet the same."""
        options, nodes = plan.options, range(len(plan.layout))
        self.struck = Counter(dict.fromkeys(options.faults, 0))
        self.step: float = 0
        self.has_all_nodes = options.node_supply is None
        self._place = plan.place
        self._rates, self._log = options.faults, log
        self._horizon = _HORIZON_ROUTES * (plan.maze.shortest or plan.maze.total_length)
        self._is_whole = all(isinstance(length, int) for length in plan.layout.length)
        self._streams = {kind: Random(stream_seed(options.seed, kind)) for kind in options.faults}

        self.dead = set(self._timed("dead-nodes", nodes))
        self.untagged = set(self._timed("no-tag", nodes))
        self.restarts = self._timed("restart", nodes)
        self.wipes = self._timed("wipe", nodes)
        self.losses = self._timed("lost-robots", range(options.robots * options.waves))
        self.blind_to_goal = set(self._timed("unseen-goal", range(options.robots * options.waves)))
        self.closures: dict[int, Closure] = {}
        spare = spare_passages(plan.layout, self._streams["blocked"]) if "blocked" in options.faults else []
        cuts = self._timed("blocked", spare)
        for each, step in cuts.items():
            depth = self._below(plan.layout.length[each], "blocked")
            self.closures[each] = Closure(step, depth)
            self.closures[plan.layout.back[each]] = Closure(
                step, plan.layout.length[each] - self._is_whole - depth
            )
        self.coming = sorted(
            [(0, "dead-nodes", node) for node in self.dead]
            + [(0, "no-tag", node) for node in self.untagged]
            + [(step, "wipe", node) for node, step in self.wipes.items()]
            + [(step, "blocked", each) for each, step in cuts.items()],
            reverse=True,
        )
        """The faults that strike whether or not a robot is there: step, kind, and node or exit. Soonest last."""

    def has(self, *kinds: str) -> bool:
        return not self._rates.keys().isdisjoint(kinds)

    def chance(self, kind: str) -> bool:
        return kind in self._rates and self._streams[kind].random() < self._rates[kind]

    def pick(self, kind: str, choices: Sequence[_Item]) -> _Item:
        return self._streams[kind].choice(choices)

    def record(self, kind: str, node: int, step: float | None = None, **details: float) -> None:
        self.struck[kind] += 1
        if self._log:
            where = {"node": str(node_eui64(node)), "place": self._place(node)}
            self._log(
                {
                    "event": "fault",
                    "step": self.step if step is None else step,
                    "kind": kind,
                    **where,
                    **details,
                }
            )

    def _timed(self, kind: str, candidates: Sequence[int]) -> dict[int, float]:
        """The rate's share of the candidates, rounded up or down at random, each with its step."""
        if kind not in self._rates:
            return {}
        stream = self._streams[kind]
        victims = stream.sample(candidates, int(self._rates[kind] * len(candidates) + stream.random()))
        return {victim: self._below(self._horizon, kind) for victim in victims}

    def _below(self, limit: float, kind: str) -> float:
        """A step or a length at random: a whole one, if all passages are."""
        stream = self._streams[kind]
        return stream.randrange(max(1, int(limit))) if self._is_whole else stream.random() * limit
