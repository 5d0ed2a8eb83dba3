"""`signpost` chooses an exit here. It writes nothing to the node, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import no_goal_check as check
from agent_client.policies.cairn import choosing as cairn
from agent_client.policies.cairn.fields import Errand, Laying
from agent_client.policies.interface import FAR, NO_GOAL, NONE, Choice, Task, Visit
from agent_client.policies.signpost import heralds, routes, sketch
from agent_client.policies.signpost.fields import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, kind_of, ticks

_JITTER = 0.03  # of an average passage, which breaks ties
_MOST_LAPSES = 20  # then the maze is too large for the robot's sketch, and it would go round in circles
_MOST_MOVES_TO_EDGE = 100  # then each edge of its sketch only leads to what it has forgotten
_MOST_UNTAGGED = 64  # then it may be going round loops of them, which a sketch takes for new ground


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """Follow the sketch while the robot has credit and the sketch has advice, and else let `cairn` choose."""
    carried.target = 0
    carried.laying = Laying.DONE  # the heralds lay the trail, in place of `cairn`'s finder
    if visit.task is Task.COVER and _shows_all_walked(carried):
        return NO_GOAL, "all walked"
    if _may_follow_sketch(visit, node, carried):
        row, reason = _choose_by_sketch(visit, exits, node, carried, params)
        if row != NONE:
            return row, reason
    return cairn.choose(visit, exits, node, carried, params)


def _shows_all_walked(carried: Carried) -> bool:
    """Tell whether the sketch has no open end, also beyond its edge, and the robot has no reason to distrust it."""
    is_trusted = not (carried.doubts_senses or carried.untagged) and carried.sees_all
    return is_trusted and carried.to_open_end > sketch.LONGEST // 2


def _may_follow_sketch(visit: Visit, node: Node, carried: Carried) -> bool:
    if visit.nameless:  # a robot earns no credit until it has come to a node
        has_credit = carried.credit > 1 or carried.visits == 0
        return has_credit and carried.untagged_in_a_row < _MOST_UNTAGGED
    return check.has_credit(node, carried) and carried.errand is not Errand.FETCH_RANK


def _choose_by_sketch(
    visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> Choice:
    """Carry the news, or head for the goal, or search. The row is NONE if the sketch has no advice."""
    if carried.is_herald:
        row = heralds.choose(exits, node, carried, params)
        if row != NONE:
            return row, "bringing the news"
        carried.is_herald = False
    if visit.at_goal:
        return NONE, ""
    by_sketch = routes.distance_by_sketch(carried)
    if by_sketch < FAR and by_sketch <= routes.distance_to_goal(exits, carried):
        return routes.row_toward(carried, carried.via[carried.waypoint]), "by the signpost"
    if cairn.trail_exit(exits) != NONE or _is_searching_in_circles(carried):
        return NONE, ""
    if carried.is_late and visit.last_exit == NONE and _most_followed_exit(exits) != NONE:
        return _most_followed_exit(exits), "where others stayed"
    return explore(visit, exits, carried, params)


def _is_searching_in_circles(carried: Carried) -> bool:
    """Tell whether the sketch has stopped leading anywhere new, for want of tags or of room."""
    if carried.untagged_in_vain >= _MOST_UNTAGGED:
        return True
    is_circling = carried.lapses >= _MOST_LAPSES or carried.moves_to_edge >= _MOST_MOVES_TO_EDGE
    # Going back to what it has only forgotten would also undo the order of its check.
    return carried.has_forgotten and (carried.is_checking or is_circling)


def explore(visit: Visit, exits: Sequence[Exit], carried: Carried, params: Params) -> Choice:
    """Head for the best end to explore. The row is NONE if there is none."""
    carried.target = best_end(visit, carried, params)
    if not carried.target:
        return NONE, ""
    row = routes.row_toward(carried, carried.target)
    if kind_of(carried, carried.target) == BEYOND:
        return row, "to the sketch's edge"
    if carried.owner[carried.target] != carried.here:
        return row, "toward an open exit"
    return row, "untried" if exits[row].n == 0 else "after others"


def best_end(visit: Visit, carried: Carried, params: Params) -> int:
    """Return the end that seems nearest, of those that are open or lead off the sketch, or 0 if there is none."""
    unit = routes.mean_passage_ticks(carried)
    outward = params.outward_later if carried.has_forgotten else params.outward
    best, lowest = 0, math.inf
    for index in range(carried.reached):
        place = carried.by_distance[index]
        distance = carried.distance[place]
        if distance * (1 - outward) - params.stick * unit > lowest:  # no end from here on can seem nearer
            break
        seeming = distance - outward * _depth_gained(carried, place)
        end = carried.first_end[place]
        while end:
            kind = kind_of(carried, end)
            if (kind == OPEN or (kind == BEYOND and not carried.is_checking)) and routes.is_usable(
                carried, end
            ):
                cost = seeming + unit * _handicap(end, visit, carried, params)
                if kind == BEYOND:
                    cost += carried.length[end]
                if cost < lowest:
                    best, lowest = end, cost
            end = carried.next_end[end]
    return best


def _depth_gained(carried: Carried, place: int) -> int:
    """Return how much farther from the entrance a place is than the robot, or 0 if that is unknown or no matter."""
    if not (carried.depth[place] and carried.searches_outward):
        return 0
    distance = carried.distance[place]
    return max(-distance, min(carried.depth[place] - carried.depth[carried.here], distance))


def _handicap(end: int, visit: Visit, carried: Carried, params: Params) -> float:
    """Return how much farther than it is an end should seem, in average passages."""
    own_plan = visit.robot % PLANS
    handicap = params.doubt * sketch.doubts_of(carried, end)
    if end == carried.plan_end[own_plan]:
        handicap -= params.stick
    handicap += _JITTER * ((visit.random_1 + visit.random_2 * end * end) % 1)  # a draw for each end
    if kind_of(carried, end) == BEYOND:
        return handicap + params.edge
    due = ticks(carried.time) + carried.distance[carried.owner[end]]
    robots_ahead = 0
    for plan in range(PLANS):
        if carried.plan_end[plan] == end and plan != own_plan and carried.plan_due[plan] <= due:
            robots_ahead += 1
    robots_ahead = max(robots_ahead, carried.length[end])  # an open end's length counts those who left by it
    if not robots_ahead:
        return handicap
    return handicap + params.taken + params.crowd * math.log(robots_ahead)


def _most_followed_exit(exits: Sequence[Exit]) -> int:
    """Return the row by which the most robots left for good, or NONE if none did."""
    best, most = NONE, 0.0
    for row, exit in enumerate(exits):
        if cairn.robots_beyond(exit) > most:
            best, most = row, cairn.robots_beyond(exit)
    return best
