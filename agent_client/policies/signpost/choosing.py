"""`signpost` chooses an exit here. It writes nothing to the node, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import no_goal_check as check
from agent_client.policies.cairn import choosing as cairn
from agent_client.policies.cairn.fields import Errand, Laying
from agent_client.policies.interface import NONE, Choice, Visit
from agent_client.policies.signpost import sketch
from agent_client.policies.signpost.fields import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, TICKS, kind_of, ticks

_JITTER = 0.03  # of an average passage, which breaks ties
_MOST_LAPSES = 20  # then the maze is too large for the robot's sketch, and it would go round in circles
_MOST_MOVES_TO_EDGE = 100  # then each edge of its sketch only leads to what it has forgotten
_MOST_UNTAGGED = 0.5  # junctions without a tag for each with one, past which a sketch falls apart
_GRACE_VISITS = 10  # so that a few junctions without a tag at the start do not count as too many


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """Follow the sketch while the robot has credit and the sketch has advice, and else let `cairn` choose."""
    carried.target = 0
    carried.laying = Laying.DONE  # the herald lays the trail, in place of `cairn`'s finder
    if not visit.nameless and carried.errand is not Errand.FETCH_RANK and check.has_credit(node, carried):
        row, reason = _choose_by_sketch(visit, exits, carried, params)
        if row != NONE:
            return row, reason
    return cairn.choose(visit, exits, node, carried, params)


def _choose_by_sketch(visit: Visit, exits: Sequence[Exit], carried: Carried, params: Params) -> Choice:
    """Head for the goal, or else for the best end to explore. The row is NONE if the sketch has no advice."""
    if sketch.reaches_waypoint(carried):
        carried.target = _herald_target(visit, carried, params) if carried.is_herald else 0
        if carried.target:
            return _row_toward(carried, carried.target), "bringing the news"
        carried.is_herald = False
        if not visit.at_goal:
            return _row_toward(carried, carried.via[carried.waypoint]), "by the signpost"
    if visit.at_goal or cairn.trail_exit(exits) != NONE or _distrusts_sketch(carried):
        return NONE, ""
    if carried.is_late and visit.last_exit == NONE and _most_followed_exit(exits) != NONE:
        return _most_followed_exit(exits), "where others stayed"
    carried.target = _best_end(visit, carried, params)
    if not carried.target:
        return NONE, ""
    row = _row_toward(carried, carried.target)
    if kind_of(carried, carried.target) == BEYOND:
        return row, "to the sketch's edge"
    if carried.owner[carried.target] != carried.here:
        return row, "toward an open exit"
    return row, "untried" if exits[row].n == 0 else "after others"


def _distrusts_sketch(carried: Carried) -> bool:
    """Tell whether the robot has forgotten too much, or has read too few tags, to search by its sketch."""
    is_circling = carried.lapses >= _MOST_LAPSES or carried.moves_to_edge >= _MOST_MOVES_TO_EDGE
    # Going back to what it has only forgotten would also undo the order of its check.
    if carried.has_forgotten and (carried.is_checking or is_circling):
        return True
    return carried.untagged > _MOST_UNTAGGED * (carried.visits + _GRACE_VISITS)


def _best_end(visit: Visit, carried: Carried, params: Params) -> int:
    """Return the end that seems nearest, of those that are open or lead off the sketch, or 0 if there is none."""
    unit = _mean_passage_ticks(carried)
    best, lowest = 0, math.inf
    for index in range(carried.reached):
        place = carried.by_distance[index]
        distance = carried.distance[place]
        if distance - params.stick * unit > lowest:  # no end from here on can seem nearer
            break
        end = carried.first_end[place]
        while end:
            kind = kind_of(carried, end)
            if (kind == OPEN or (kind == BEYOND and not carried.is_checking)) and _is_usable(carried, end):
                cost = distance + unit * _handicap(end, visit, carried, params)
                if kind == BEYOND:
                    cost += carried.length[end]
                if cost < lowest:
                    best, lowest = end, cost
            end = carried.next_end[end]
    return best


def _mean_passage_ticks(carried: Carried) -> float:
    """Return the robot's own unit of length, by which no parameter depends on the maze's scale."""
    # The first visit, which follows no passage, counts as a short one.
    first = min(1.0, carried.travelled / max(carried.visits - 1, 1)) if carried.travelled else 1.0
    return max(1.0, min(TICKS * (carried.travelled + first) / carried.visits, float(sketch.LONGEST)))


def _handicap(end: int, visit: Visit, carried: Carried, params: Params) -> float:
    """Return how much farther than it is an end should seem, in average passages."""
    own_plan = visit.robot % PLANS
    handicap = params.doubt * (carried.status[end] >> sketch.DOUBTS_AT)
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


def _is_usable(carried: Carried, end: int) -> bool:
    """Tell whether an end can be headed for. One of the robot's own place must be in sight."""
    return carried.owner[end] != carried.here or not carried.missed[end]


def _herald_target(visit: Visit, carried: Carried, params: Params) -> int:
    """Return the nearest open end in another robot's plan, or 0 if the herald would be away from the goal too long."""
    since_goal = carried.travelled - carried.search_length
    ticks_left = TICKS * (params.herald * carried.search_length - since_goal)
    best, nearest = 0, ticks_left - carried.distance[carried.waypoint]
    for plan in range(PLANS):
        end = carried.plan_end[plan]
        place = carried.owner[end]
        is_open = end > 0 and kind_of(carried, end) == OPEN and _is_usable(carried, end)
        if is_open and plan != visit.robot % PLANS and carried.distance[place] < nearest:
            best, nearest = end, carried.distance[place]
    return best


def _most_followed_exit(exits: Sequence[Exit]) -> int:
    """Return the row by which the most robots left for good, or NONE if none did."""
    best, most = NONE, 0.0
    for row, exit in enumerate(exits):
        if cairn.robots_beyond(exit) > most:
            best, most = row, cairn.robots_beyond(exit)
    return best


def _row_toward(carried: Carried, end: int) -> int:
    """Return the row of `exits` with which the shortest route to an end begins."""
    row, first_end = 0, sketch.first_step(carried, end)
    while carried.end_at[row] != first_end:
        row += 1
    return row
