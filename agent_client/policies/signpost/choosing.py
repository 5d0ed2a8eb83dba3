"""`signpost` chooses an exit. It writes nothing to the node, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.cairn import choosing as cairn
from agent_client.policies.cairn.marks import Errand, Laying, way_to_goal
from agent_client.policies.interface import NONE, Choice, Visit
from agent_client.policies.signpost.marks import Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import BEYOND, LONGEST, OPEN, PLANS, TICKS, kind_of, ticks
from agent_client.policies.signpost.survey import first_step, knows_way_to_sign

_JITTER = 0.03  # of an average passage, which breaks ties
_MOST_LAPSES = 20  # then the maze is too large for its sketch, and it would go round in circles
_MOST_STALE = 100  # then each edge of its sketch only leads to what it has forgotten
_MOST_UNTAGGED = 0.5  # junctions without a tag for each with one, past which a sketch falls apart
_FEW_VISITS = 10


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    carried.target, carried.laying = 0, Laying.DONE  # the herald lays the trail
    if not visit.nameless and carried.errand is not Errand.FETCH_RANK and check.has_credit(node, carried):
        row, reason = _by_sketch(visit, exits, carried, params)
        if row != NONE:
            return row, reason
    return cairn.choose(visit, exits, node, carried, params)


def _by_sketch(visit: Visit, exits: Sequence[Exit], carried: Carried, params: Params) -> Choice:
    """NONE where the sketch has no advice."""
    if knows_way_to_sign(carried):
        carried.target = _where_others_went(visit, carried, params) if carried.is_herald else 0
        if carried.target:
            return _row_toward(carried, carried.target), "bringing the news"
        carried.is_herald = False
        if not visit.at_goal:
            return _row_toward(carried, carried.via[carried.sign]), "by the signpost"
    if visit.at_goal or way_to_goal(exits) != NONE or _is_at_a_loss(carried):
        return NONE, ""
    if carried.is_late and visit.last_exit == NONE and _most_left_by(exits) != NONE:
        return _most_left_by(exits), "where others stayed"
    carried.target = _best_end(visit, carried, params)
    if not carried.target:
        return NONE, ""
    row = _row_toward(carried, carried.target)
    if kind_of(carried, carried.target) == BEYOND:
        return row, "to the sketch's edge"
    if carried.owner[carried.target] != carried.here:
        return row, "toward an open exit"
    return row, "untried" if exits[row].n == 0 else "after others"


def _is_at_a_loss(carried: Carried) -> bool:
    """Going back to what it has only forgotten would also undo the order of its check."""
    is_circling = carried.lapses >= _MOST_LAPSES or carried.stale >= _MOST_STALE
    if carried.has_forgotten and (carried.is_checking or is_circling):
        return True
    return carried.untagged > _MOST_UNTAGGED * (carried.visits + _FEW_VISITS)


def _best_end(visit: Visit, carried: Carried, params: Params) -> int:
    """The nearest end that is open, or leads off the sketch."""
    unit = _average_passage(carried)
    best, lowest = 0, math.inf
    for index in range(carried.reached):
        place = carried.by_distance[index]
        way, end = carried.distance[place], carried.first_end[place]
        if way - params.stick * unit > lowest:
            break
        while end:
            kind = kind_of(carried, end)
            if (kind == OPEN or (kind == BEYOND and not carried.is_checking)) and _is_there(carried, end):
                cost = way + unit * _handicap(end, visit, carried, params)
                cost += carried.length[end] if kind == BEYOND else 0
                if cost < lowest:
                    best, lowest = end, cost
            end = carried.next_end[end]
    return best


def _average_passage(carried: Carried) -> float:
    """In ticks, so that no parameter depends on the maze's scale. The first visit counts as a short passage."""
    first = min(1.0, carried.travelled / max(carried.visits - 1, 1)) if carried.travelled else 1.0
    return max(1.0, min(TICKS * (carried.travelled + first) / carried.visits, float(LONGEST)))


def _handicap(end: int, visit: Visit, carried: Carried, params: Params) -> float:
    """How much farther than it is the end should seem, in average passages."""
    own = visit.robot % PLANS
    handicap = params.doubt * (carried.status[end] // 4) - params.stick * (end == carried.plan_end[own])
    handicap += _JITTER * ((visit.random_1 + visit.random_2 * end * end) % 1)
    if kind_of(carried, end) == BEYOND:
        return handicap + params.edge
    due, ahead = ticks(carried.time) + carried.distance[carried.owner[end]], 0
    for plan in range(PLANS):
        if carried.plan_end[plan] == end and plan != own and carried.plan_due[plan] <= due:
            ahead += 1
    ahead = max(ahead, carried.length[end])
    return handicap + params.taken + params.crowd * math.log(ahead) if ahead else handicap


def _is_there(carried: Carried, end: int) -> bool:
    return carried.owner[end] != carried.here or not carried.missed[end]


def _where_others_went(visit: Visit, carried: Carried, params: Params) -> int:
    """The nearest open end in another robot's plan, unless the herald would then be away from the goal too long."""
    spare = TICKS * (params.herald * carried.searched - (carried.travelled - carried.searched))
    best, nearest = 0, spare - carried.distance[carried.sign]
    for plan in range(PLANS):
        end = carried.plan_end[plan]
        place = carried.owner[end]
        is_open = end > 0 and kind_of(carried, end) == OPEN and _is_there(carried, end)
        if is_open and plan != visit.robot % PLANS and carried.distance[place] < nearest:
            best, nearest = end, carried.distance[place]
    return best


def _most_left_by(exits: Sequence[Exit]) -> int:
    best, most = NONE, 0.0
    for row, exit in enumerate(exits):
        if cairn.stayed_beyond(exit) > most:
            best, most = row, cairn.stayed_beyond(exit)
    return best


def _row_toward(carried: Carried, end: int) -> int:
    row, step = 0, first_step(carried, end)
    while carried.end_at[row] != step:
        row += 1
    return row
