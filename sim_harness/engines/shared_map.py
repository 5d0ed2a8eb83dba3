"""Under `radio`, the baseline, all robots share one map at once. That breaks the product's premise, so it lives here.

Each robot heads for the nearest unexplored exit that no other will reach first, or else the least contested
one. Once the goal is on the map, all take the best known route. Of ferries, a few first explore all that is left.

The map has only what robots have seen. So a closure is tried again after a while, and when the goal has moved, every
passage counts as unexplored again.
"""

import math
from bisect import insort
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from agent_client.policies.interface import NO_GOAL, REST, TASKS, Choice, Policy, Task, Visit
from sim_harness.mazes.layout import Layout
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.runs.changes import ways_to
from sim_harness.world.body import Body

_RETRY_LEGS = 3
_ROBOTS_PER_SCOUT = 3
_Passage = tuple[int, float, int]  # its exit, its length and its far node


class _Target(NamedTuple):
    """A target is an unexplored exit that a robot could head for."""

    rivals: int  # how many other robots will be there no later
    step: float  # when this robot would be there
    exit: int
    first_exit: int  # the route there begins with it


class SharedMap:
    def __init__(self, layout: Layout, leg_steps: float) -> None:
        self._layout = layout
        self._retry_steps = _RETRY_LEGS * leg_steps
        self._walked: set[int] = set()
        self._mapped = defaultdict[int, list[_Passage]](list)  # the same, by node
        self._searched: set[int] = set()  # walked since the goal last moved
        self._closed: dict[int, float] = {}  # by exit, the step from which it is worth another try
        self._claims = defaultdict[int, dict[Body, float]](dict)  # who will be at an exit, and when
        self._claimed_by: dict[Body, int] = {}
        self._goals: set[int] = set()
        # These are the ferries' routes, by all that decides them.
        self._ways: dict[object, dict[int, tuple[float, int]]] = {}

    def policy_for(self, body: Body) -> Policy:
        return Policy(lambda visit, *_: self._decide(body, visit), tasks=tuple(TASKS))

    def _decide(self, body: Body, visit: Visit) -> Choice:
        """Add what the robot sees to the map, give up its claim, and plan afresh."""
        self._look_round(body, visit)
        if body in self._claimed_by:
            del self._claims[self._claimed_by.pop(body)][body]
        if visit.at_goal and visit.task is Task.SEARCH:
            return REST, "at the goal"
        shut = {each for each, retry_at in self._closed.items() if retry_at > body.step}
        first = self._plan(body, visit, shut)
        if first is not None and first in body.open_exits:
            return body.open_exits.index(first), "by the shared map"
        if visit.task is Task.COVER or (visit.task is Task.SEARCH and not self._closed):
            return NO_GOAL, "all explored"
        return int(visit.random_1 * len(body.open_exits)), "no way known"

    def _look_round(self, body: Body, visit: Visit) -> None:
        layout = self._layout
        if not visit.at_goal and body.node in self._goals:
            self._goals.clear()
            self._searched.clear()
        if visit.at_goal:
            self._goals.add(body.node)
        for end in () if body.entry is None else (body.entry, layout.back[body.entry]):
            self._searched.add(end)
            if end not in self._walked:
                self._walked.add(end)
                insort(self._mapped[layout.origin(end)], (end, layout.length[end], layout.target[end]))
        open_exits = body.open_exits
        for each in layout.exits(body.node):
            for end in (each, layout.back[each]):
                if each not in open_exits:
                    self._closed[end] = body.step + self._retry_steps
                elif self._closed:
                    self._closed.pop(end, None)

    def _plan(self, body: Body, visit: Visit, shut: set[int]) -> int | None:
        """Return the exit to take now, or None if the map shows nothing to head for."""
        if visit.task is not Task.FERRY:
            return self._explore(body, visit, shut, self._goals)
        is_all_walked = len(self._walked) == len(self._layout.target)
        is_scout = visit.robot % _ROBOTS_PER_SCOUT == 1 and not is_all_walked
        first = self._explore(body, visit, shut, set()) if is_scout else None
        if first is None:
            first = self._toward(body, frozenset([body.start] if visit.homeward else self._goals), shut)
        return self._explore(body, visit, shut, set()) if first is None else first

    def _toward(self, body: Body, targets: frozenset[int], shut: set[int]) -> int | None:
        """Return the first exit of the shortest known route to one of the targets."""
        key = targets, len(self._walked), frozenset(shut)
        if key not in self._ways:
            if len(self._ways) > len(self._layout.starts) + 8:
                self._ways.clear()
            unusable = frozenset(range(len(self._layout.target))) - self._walked | shut
            self._ways[key] = ways_to(self._layout, targets, unusable)
        way = self._ways[key].get(body.node)
        return way[1] if way else None

    def _explore(self, body: Body, visit: Visit, shut: set[int], goals: set[int]) -> int | None:
        """Return the first exit toward one of the goals, or else toward an unexplored exit, and claim that.

        Ties are broken at random. Any fixed order would favour the side of the maze on which the goal happens to lie.
        """
        layout = self._layout
        explored = self._walked if self._goals else self._searched

        def walked(node: int, first: int) -> list[tuple[float, int, int]]:
            """List each mapped passage's length, far node and route's first exit. `first` is -1 at the robot."""
            onward = self._mapped[node]
            if shut:
                onward = [each for each in onward if each[0] not in shut]
            turn = int(random_turn * len(onward))
            return [
                (length, far, exit if first < 0 else first)
                for exit, length, far in onward[turn:] + onward[:turn]
            ]

        random_turn = visit.random_2
        routes = partial(nearest_first, len(layout), [(body.node, -1)], walked, body.step)
        for _, node, first in routes() if goals else ():
            if node in goals:
                return first
        targets = []
        uncontested_at = math.inf
        for step, node, first in routes():
            if step > uncontested_at and not goals:
                break
            for each in layout.exits(node):
                if each in explored or each in shut:
                    continue
                is_known_dead_end = each in self._walked and layout.back[each] == each
                if not is_known_dead_end:
                    rivals = sum(due <= step for due in self._claims[each].values())
                    targets.append(_Target(rivals, step, each, each if first < 0 else first))
                    if not rivals:
                        uncontested_at = min(uncontested_at, step)
        if not targets:
            return None
        best = min(targets)
        equals = [each for each in targets if (each.rivals, each.step) == (best.rivals, best.step)]
        chosen = sorted(equals)[int(visit.random_1 * len(equals))]
        self._claims[chosen.exit][body] = chosen.step
        self._claimed_by[body] = chosen.exit
        return chosen.first_exit
