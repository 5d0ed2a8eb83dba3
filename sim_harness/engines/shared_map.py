"""Under `radio`, the baseline, all robots share one map at once. That breaks the product's premise, so it lives here.

Each robot heads for the nearest unexplored exit that no other will reach first, or else the least contested
one. Once the goal is on the map, all take the best known route.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from agent_client.policies.interface import NO_GOAL, REST, Choice, Policy, Visit
from sim_harness.mazes.layout import Layout
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.world.body import Body


class _Target(NamedTuple):
    """A target is an unexplored exit that a robot could head for."""

    rivals: int  # how many other robots will be there no later
    step: float  # when this robot would be there
    exit: int
    first_exit: int  # the route there begins with it


class SharedMap:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._walked: set[int] = set()
        self._claims = defaultdict[int, dict[Body, float]](dict)  # who will be at an exit, and when
        self._claimed_by: dict[Body, int] = {}
        self._goals: set[int] = set()

    def policy_for(self, body: Body) -> Policy:
        return Policy(lambda visit, *_: self._decide(body, visit))

    def _decide(self, body: Body, visit: Visit) -> Choice:
        """Add the passage just walked to the map, give up the robot's claim, and plan afresh."""
        layout = self._layout
        if body.entry is not None:
            self._walked |= {body.entry, layout.back[body.entry]}
        if body in self._claimed_by:
            del self._claims[self._claimed_by.pop(body)][body]
        if visit.at_goal:
            self._goals.add(body.node)
            return REST, "at the goal"
        first = self._plan(body, visit)
        if first is None:
            return NO_GOAL, "all explored"
        return first - layout.first_exit[body.node], "by the shared map"

    def _plan(self, body: Body, visit: Visit) -> int | None:
        """Return the exit to take now, and claim the unexplored exit that it leads to.

        Ties are broken at random. Any fixed order would favour the side of the maze on which the goal happens to lie.
        """
        layout = self._layout

        def walked(node: int, first: int) -> Iterator[tuple[float, int, int]]:
            """Yield each mapped passage's length, far node and route's first exit. `first` is -1 at the robot."""
            onward = [each for each in layout.exits(node) if each in self._walked]
            turn = int(visit.random_2 * len(onward))
            for each in onward[turn:] + onward[:turn]:
                yield layout.length[each], layout.target[each], each if first < 0 else first

        targets = []
        uncontested_at = math.inf
        for step, node, first in nearest_first(len(layout), [(body.node, -1)], walked, body.step):
            if node in self._goals:
                return first
            if step > uncontested_at and not self._goals:
                break
            for each in layout.exits(node):
                if each not in self._walked:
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
