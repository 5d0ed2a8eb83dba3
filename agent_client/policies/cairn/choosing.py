"""`cairn` chooses an exit. This writes nothing but the robot's errand, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.cairn.marks import (
    Carried,
    Errand,
    Exit,
    Laying,
    Node,
    Params,
    Way,
    is_open,
    is_untried,
    leads_up,
    mean_passage,
    way_home,
    way_to_goal,
)
from agent_client.policies.interface import FAR, NO_GOAL, NONE, REST, Choice, Visit
from agent_client.policies.walks import feel_the_way, in_random_order, last_leg


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    if visit.nameless:
        return feel_the_way(visit, exits)
    if carried.errand is Errand.FETCH_RANK:
        return visit.entry, "back for a rank"
    has_credit = check.has_credit(node, carried)
    if has_credit and _trail_is_worth_laying(visit, exits, node, carried, params):
        carried.errand = Errand.LAY_TRAIL
        return way_home(exits), "laying the trail"
    if visit.at_goal:
        return REST, "at the goal"
    if has_credit and way_to_goal(exits) != NONE:
        return way_to_goal(exits), "on the trail"
    if not carried.is_checking and carried.credit > 1:
        row, reason = _search(visit, exits, node, carried, params)
        if row != NONE:
            return row, reason
        if not carried.sees_all:
            return int(visit.random_1 * len(exits)), "to look again"
    if check.is_over(carried):
        return NO_GOAL, "checked every exit"
    carried.errand = Errand.CHECK
    return next_to_check(visit, exits, node), "checking"


def walked_back(visit: Visit, carried: Carried) -> float:
    return carried.walked_back + last_leg(visit) if carried.laying is Laying.UNDER_WAY else 0.0


def _trail_is_worth_laying(
    visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> bool:
    """The finder walks toward the entrance for as long as enough robots stand to gain."""
    has_found = visit.at_goal and node.passed == 1 and carried.laying is Laying.NOT_YET
    if not has_found and carried.laying is not Laying.UNDER_WAY:
        return False
    row, walked = way_home(exits), walked_back(visit, carried)
    if row == NONE or node.rank <= 0 or 1 - node.passed / carried.swarm <= params.trail_share:
        return False
    effort = walked + params.trail_gap * min(exits[row].lead, walked + exits[row].home)
    return effort < params.trail * (node.found + walked)


def _search(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """NONE if nothing is left here or above."""
    row = _best_open(visit, exits, node, carried, params)
    if _must_report_loop(row, visit, exits, node, carried):
        return visit.entry, "reporting a loop"
    if row == NONE:
        return _best_up(visit, exits, node, carried, params), "nothing open here"
    if carried.is_late:
        return row, "where others stayed"
    if visit.entry != NONE and carried.rank > node.rank and _should_shelve(row, exits, node, carried, params):
        carried.errand = Errand.SHELVE
        return way_home(exits), "shelving the rest"
    return row, "untried" if is_untried(exits[row]) else "most in need"


def _must_report_loop(best: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> bool:
    """If the robot has just closed a loop, the node behind still takes that passage for a way down."""
    if visit.entry == NONE or carried.way is not Way.UNKNOWN or carried.rank < node.rank:
        return False
    if carried.rank == node.rank and visit.entry == visit.last_exit:  # only a dead end
        return False
    entry, circling = exits[visit.entry], visit.last_exit != NONE
    if entry.n == 0:
        return best == NONE or circling or not (is_untried(exits[best]) or carried.is_late)
    return circling and entry.since + 2 * last_leg(visit) < carried.time


def _best_open(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> int:
    best, lowest = NONE, math.inf
    for turn in range(len(exits)):
        row = in_random_order(visit, exits, turn)
        if is_open(exits[row], node):
            cost = _cost(exits[row], row == visit.last_exit, carried, params)
            if cost < lowest:
                best, lowest = row, cost
    return best


def _cost(exit: Exit, was_last: bool, carried: Carried, params: Params) -> float:
    """How little an open exit needs one more robot."""
    if carried.is_late:
        return 1.0 if was_last else -stayed_beyond(exit)
    if is_untried(exit):
        return -FAR
    unit = mean_passage(carried)
    cost = math.log(exit.n + exit.gamma + 0.5) + params.wear * math.log(exit.n + 0.5)
    cost -= params.age * math.log(1 + max(carried.time - exit.since, 0.0) / unit)
    if exit.rank >= 0:
        cost += params.detour * min(exit.lead, carried.time) / unit
    return cost + FAR / 1024 if exit.shelved else cost


def stayed_beyond(exit: Exit) -> float:
    """Theorem 1: the way is where robots went and never came back. They count less if others have come in by it."""
    return (exit.n + exit.gamma) / (3 if exit.rank >= 0 else 1)


def _best_up(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> int:
    """From a node with no open exit: toward the nearest open one, but sooner to a node that has not heard."""
    best, lowest = NONE, math.inf
    for row, exit in enumerate(exits):
        if leads_up(exit, node):
            cost = exit.lead - (carried.time if exit.n == 0 else 0.0)
            if row == visit.entry and carried.way is not Way.OTHER:
                if visit.last_exit != NONE:
                    # Sent here again: unless that passage is sealed, the robot goes round in circles.
                    return row
                cost -= params.report * mean_passage(carried)
            if cost < lowest:
                best, lowest = row, cost
    return best


def _should_shelve(best: int, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> bool:
    """Leave a branch unfinished if nobody has come to help for long, since the others may be at the goal."""
    row = way_home(exits)
    if row == NONE or not leads_up(exits[row], node) or exits[row].shelved or node.passed >= carried.swarm:
        return False
    patience = params.shelve * carried.time * (1.0 if is_untried(exits[best]) else 2.5)
    overdue = carried.time - node.found > patience + params.shelve_detour * exits[row].lead
    return overdue or (exits[best].shelved and exits[row].lead < carried.time)


def next_to_check(visit: Visit, exits: Sequence[Exit], node: Node) -> int:
    """Tarry's traversal: the exit least taken, and the first one entered last of all. Marks only break ties."""
    best, lowest = NONE, (math.inf, math.inf)
    for turn in range(len(exits)):
        row = in_random_order(visit, exits, turn)
        advice = -FAR if is_open(exits[row], node) else min(exits[row].lead, FAR / 2)
        cost = (check.turns(exits[row]), advice + exits[row].n)
        if cost < lowest:
            best, lowest = row, cost
    return best
