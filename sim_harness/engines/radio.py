"""`radio`, the yardstick: all robots share one map at once. It breaks the product's premise, so it lives here.

Each robot heads for the nearest unexplored exit that no other will reach first, or else the least contested
one. Once the goal is on the map, all take the best known route.
"""

from collections import defaultdict
from heapq import heappop, heappush

from agent_client.policies.interface import AT_GOAL, NO_GOAL, REST, Array, Policy
from sim_harness.engines.body import Body
from sim_harness.mazes.site import Site


class SharedMap:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._walked: set[int] = set()
        self._claims: defaultdict[int, dict[Body, float]] = defaultdict(
            dict
        )  # who will be at an exit, and when
        self._claimed_by: dict[Body, int] = {}
        self._goals: set[int] = set()

    def policy_for(self, body: Body) -> Policy:
        return Policy(lambda visit, *_: self._decide(body, visit))

    def _decide(self, body: Body, visit: Array) -> int:
        site = self._site
        if body.entry is not None:
            self._walked |= {body.entry, site.back[body.entry]}
        if body in self._claimed_by:
            del self._claims[self._claimed_by.pop(body)][body]
        if visit[AT_GOAL]:
            self._goals.add(body.node)
            return REST
        first = self._plan(body)
        return NO_GOAL if first is None else first - site.first_exit[body.node]

    def _plan(self, body: Body) -> int | None:
        """The exit to take now. Claims the unexplored exit that it leads to."""
        site, seen = self._site, set()
        best: tuple[int, float, int, int] | None = None  # rivals, step, exit to claim, exit to take now
        frontier = [(body.step, body.node, -1)]
        while frontier and (self._goals or not best or best[0]):
            step, node, first = heappop(frontier)
            if node in seen:
                continue
            seen.add(node)
            if node in self._goals:
                return first
            for each in site.exits(node):
                leave_by = each if first < 0 else first
                if each in self._walked:
                    heappush(frontier, (step + site.length[each], site.target[each], leave_by))
                else:
                    choice = sum(due <= step for due in self._claims[each].values()), step, each, leave_by
                    best = min(best or choice, choice)
        if best is None:
            return None
        _, step, claimed, first = best
        self._claims[claimed][body], self._claimed_by[body] = step, claimed
        return first
