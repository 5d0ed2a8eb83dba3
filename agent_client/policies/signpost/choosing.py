"""`signpost` chooses an exit. It writes nothing to the node, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Visit
from agent_client.policies.signpost.marks import Carried, Errand, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, TICKS, kind_of, ticks
from agent_client.policies.signpost.survey import first_step, knows_way_to_sign
from agent_client.policies.walks import feel_the_way, in_random_order

_JITTER = 0.03  # of an average passage, which breaks ties


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    if visit.nameless:
        return feel_the_way(visit, exits)
    carried.errand, carried.target = Errand.SEARCH, 0
    has_credit = check.has_credit(node, carried)
    if carried.is_herald and has_credit and knows_way_to_sign(carried):
        carried.target = _where_others_went(visit, carried, params)
        if carried.target:
            return _row_toward(carried, carried.target), "bringing the news"
    carried.is_herald = False
    if visit.at_goal:
        return REST, "at the goal"
    if has_credit:
        row, reason = _by_advice(visit, exits, carried, params)
        if row != NONE:
            return row, reason
    if check.is_over(carried):
        return NO_GOAL, "checked every exit"
    carried.errand = Errand.CHECK
    return next_to_check(visit, exits), "checking"


def _by_advice(visit: Visit, exits: Sequence[Exit], carried: Carried, params: Params) -> Choice:
    if knows_way_to_sign(carried):
        return _row_toward(carried, carried.via[carried.sign]), "on the trail"
    if carried.is_late and visit.last_exit == NONE:
        row = _most_left_by(exits)
        if row != NONE:
            return row, "where others stayed"
    carried.target = _best_end(visit, exits, carried, params)
    if not carried.target:
        return NONE, ""
    row = _row_toward(carried, carried.target)
    if kind_of(carried, carried.target) == BEYOND:
        return row, "to the sketch's edge"
    if carried.owner[carried.target] != carried.here:
        return row, "toward an open exit"
    return row, "untried" if exits[row].n == 0 else "after others"


def _best_end(visit: Visit, exits: Sequence[Exit], carried: Carried, params: Params) -> int:
    """The nearest end that is open, or leads off the sketch. Other robots on their way there make it seem farther."""
    unit = (
        TICKS * (carried.travelled + 1) / carried.visits
    )  # so that no parameter depends on the maze's scale
    planned, best, lowest = carried.plan_end[visit.robot % PLANS], 0, math.inf
    for index in range(carried.reached):
        place = carried.by_distance[index]
        way, end = carried.distance[place], carried.first_end[place]
        if way - params.stick * unit > lowest:
            break
        while end:
            kind = kind_of(carried, end)
            is_worth_it = kind == OPEN or (kind == BEYOND and not carried.is_checking)
            if is_worth_it and not (place == carried.here and carried.missed[end]):
                extra = params.doubt * (carried.status[end] // 4) - params.stick * (end == planned)
                extra += _JITTER * ((visit.random_1 + visit.random_2 * end * end) % 1)
                if kind == BEYOND:
                    extra += params.edge + carried.length[end] / unit
                else:
                    ahead = _robots_ahead(visit, carried, end, params.y * unit)
                    if place == carried.here and params.z > 0:
                        exit = exits[_row_toward(carried, end)]
                        ahead = max(ahead, exit.n + exit.gamma)
                    extra += params.taken + params.crowd * math.log(ahead) if ahead > 0 else 0.0
                if way + extra * unit < lowest:
                    best, lowest = end, way + extra * unit
            end = carried.next_end[end]
    return best


def _robots_ahead(visit: Visit, carried: Carried, end: int, margin: float) -> int:
    due, ahead = ticks(carried.time) + carried.distance[carried.owner[end]] + margin, 0
    for plan in range(PLANS):
        if carried.plan_end[plan] == end and plan != visit.robot % PLANS and carried.plan_due[plan] <= due:
            ahead += 1
    return ahead


def _where_others_went(visit: Visit, carried: Carried, params: Params) -> int:
    """The nearest open end in another robot's plan, unless the herald would then be away from the goal too long."""
    spare = TICKS * (params.herald * carried.found - (carried.travelled - carried.found))
    best, nearest = 0, spare - carried.distance[carried.sign]
    for plan in range(PLANS):
        end = carried.plan_end[plan]
        place = carried.owner[end]
        is_in_sight = place != carried.here or not carried.missed[end]
        is_open = end > 0 and kind_of(carried, end) == OPEN and is_in_sight
        if is_open and plan != visit.robot % PLANS and carried.distance[place] < nearest:
            best, nearest = end, carried.distance[place]
    return best


def _most_left_by(exits: Sequence[Exit]) -> int:
    """The swarm paper's Theorem 1: the way is where robots went and never came back."""
    best, most = NONE, 0
    for row, exit in enumerate(exits):
        if exit.n + exit.gamma > most and not exit.sealed:
            best, most = row, exit.n + exit.gamma
    return best


def next_to_check(visit: Visit, exits: Sequence[Exit]) -> int:
    best, lowest = NONE, (math.inf, 0)
    for turn in range(len(exits)):
        row = in_random_order(visit, exits, turn)
        if (check.turns(exits[row]), exits[row].n) < lowest:
            best, lowest = row, (check.turns(exits[row]), exits[row].n)
    return best


def _row_toward(carried: Carried, end: int) -> int:
    row, step = 0, first_step(carried, end)
    while carried.end_at[row] != step:
        row += 1
    return row
