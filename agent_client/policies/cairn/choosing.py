"""`cairn` chooses an exit here. It writes nothing but the robot's errand, since traffic may yet overrule it."""

import math
from collections.abc import Sequence

from agent_client.policies import no_goal_check as check
from agent_client.policies.cairn import fields
from agent_client.policies.cairn.fields import Carried, Errand, Exit, ExitKind, Laying, Node, Params
from agent_client.policies.interface import FAR, NO_GOAL, NONE, REST, Choice, Visit

_STRAY_CHANCE = 0.04
_SHELVED_COST = FAR / 1024  # more than any other cost, yet small enough that rounding does not hide those
_PATIENCE_ONCE_TRIED = 2.5  # so many times as long is waited before shelving an exit that is not untried


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """Take the first that applies: lay the trail, rest at the goal, follow the trail, search, or check the maze."""
    if visit.nameless:
        return _follow_wall(visit, exits)
    if carried.errand is Errand.FETCH_RANK:
        return visit.entry, "back for a rank"
    has_credit = check.has_credit(node, carried)
    if has_credit and _trail_is_worth_laying(visit, exits, node, carried, params):
        carried.errand = Errand.LAY_TRAIL
        return exit_toward_entrance(exits), "laying the trail"
    if visit.at_goal:
        return REST, "at the goal"
    if has_credit and trail_exit(exits) != NONE:
        return trail_exit(exits), "on the trail"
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


def _follow_wall(visit: Visit, exits: Sequence[Exit]) -> Choice:
    """Keep a hand on the wall, but stray now and then, since a wall may run in a circle."""
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry == NONE or visit.random_2 < _STRAY_CHANCE:
        return int(visit.random_1 * len(exits)), "at random"
    return (visit.entry + 1) % len(exits), "along the wall"


def trail_exit(exits: Sequence[Exit]) -> int:
    """Return the row with the least distance to the goal, or NONE if no trail passes here."""
    best, nearest = NONE, FAR
    for row, exit in enumerate(exits):
        if exit.goal < nearest:
            best, nearest = row, exit.goal
    return best


def exit_toward_entrance(exits: Sequence[Exit]) -> int:
    """Return the row with the least distance to an entrance, or NONE if no such distance is known."""
    best, nearest = NONE, FAR
    for row, exit in enumerate(exits):
        if exit.home < nearest:
            best, nearest = row, exit.home
    return best


def last_leg(visit: Visit) -> float:
    """Return the distance from the previous node. A robot without an odometer counts each passage as 1."""
    return 1.0 if visit.entry != NONE and visit.distance <= 0 else visit.distance


def _mean_passage(carried: Carried) -> float:
    """Return the robot's own unit of length, by which no parameter depends on the maze's scale."""
    return (carried.travelled + 1) / carried.visits


def walked_back(visit: Visit, carried: Carried) -> float:
    """Return how far from the goal the robot has laid the trail, up to this node."""
    return carried.walked_back + last_leg(visit) if carried.laying is Laying.UNDER_WAY else 0.0


def _trail_is_worth_laying(
    visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> bool:
    """Tell whether the robot is the finder, and enough robots stand to gain if it walks on toward the entrance."""
    has_found = visit.at_goal and node.passed == 1 and carried.laying is Laying.NOT_YET
    if not has_found and carried.laying is not Laying.UNDER_WAY:
        return False
    row, walked = exit_toward_entrance(exits), walked_back(visit, carried)
    if row == NONE or node.rank <= 0 or 1 - node.passed / carried.swarm_size <= params.trail_share:
        return False
    effort = walked + params.trail_gap * min(exits[row].lead, walked + exits[row].home)
    return effort < params.trail * (node.found + walked)


def _search(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """Choose an open exit, or else one that leads up. The row is NONE if there is neither."""
    row = _best_open(visit, exits, node, carried, params)
    if _must_report_loop(row, visit, exits, node, carried):
        return visit.entry, "reporting a loop"
    if row == NONE:
        return _best_up(visit, exits, node, carried, params), "nothing open here"
    if carried.is_late:
        return row, "where others stayed"
    if visit.entry != NONE and carried.rank > node.rank and _should_shelve(row, exits, node, carried, params):
        carried.errand = Errand.SHELVE
        return exit_toward_entrance(exits), "shelving the rest"
    if fields.is_untried(exits[row]):
        return row, "untried"
    return row, "only open" if _count_open(exits, node) == 1 else "most in need"


def _count_open(exits: Sequence[Exit], node: Node) -> int:
    count = 0
    for exit in exits:
        if fields.is_open(exit, node):
            count += 1
    return count


def _must_report_loop(best: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> bool:
    """Tell whether to turn back after closing a loop, since the node behind still takes that passage for open."""
    if visit.entry == NONE or carried.left_by_kind is not ExitKind.OPEN_TO_UNKNOWN:
        return False
    was_dead_end = carried.rank == node.rank and visit.entry == visit.last_exit
    if was_dead_end or carried.rank < node.rank:
        return False
    entry, was_here_before = exits[visit.entry], visit.last_exit != NONE
    if entry.n == 0:  # nobody has gone to tell that node, but an untried exit comes first
        return best == NONE or was_here_before or not (fields.is_untried(exits[best]) or carried.is_late)
    return was_here_before and entry.since + 2 * last_leg(visit) < carried.time  # the news is overdue


def _best_open(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> int:
    """Return the open exit of the lowest cost, or NONE. Starting at a random row breaks ties."""
    best, lowest = NONE, math.inf
    first = int(visit.random_1 * len(exits))
    for turn in range(len(exits)):
        row = (first + turn) % len(exits)
        if fields.is_open(exits[row], node):
            cost = _cost(exits[row], row == visit.last_exit, carried, params)
            if cost < lowest:
                best, lowest = row, cost
    return best


def _cost(exit: Exit, was_last_taken: bool, carried: Carried, params: Params) -> float:
    """Rate an open exit. The more it needs another robot, the lower is its cost."""
    if carried.is_late:
        return 1.0 if was_last_taken else -robots_beyond(exit)
    if fields.is_untried(exit):
        return -FAR
    unit = _mean_passage(carried)
    cost = math.log(exit.n + exit.gamma + 0.5) + params.wear * math.log(exit.n + 0.5)
    cost -= params.age * math.log(1 + max(carried.time - exit.since, 0.0) / unit)
    if exit.rank >= 0:
        cost += params.detour * min(exit.lead, carried.time) / unit
    return cost + _SHELVED_COST if exit.shelved else cost


def robots_beyond(exit: Exit) -> float:
    """Count the robots that left by an exit for good, which by Theorem 1 of the swarm paper point to the goal.

    They count for a third if others have come in by that exit.
    """
    return (exit.n + exit.gamma) / (3 if exit.rank >= 0 else 1)


def _best_up(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> int:
    """Return the row that leads up to the nearest open exit, or NONE. Prefer a node that has had no news from here."""
    best, lowest = NONE, math.inf
    for row, exit in enumerate(exits):
        if fields.leads_up(exit, node):
            cost = exit.lead - (carried.time if exit.n == 0 else 0.0)
            if row == visit.entry and carried.left_by_kind is not ExitKind.OTHER:
                if visit.last_exit != NONE:
                    # The robot was sent here again. Unless it seals that passage, it goes round in circles.
                    return row
                cost -= params.report * _mean_passage(carried)
            if cost < lowest:
                best, lowest = row, cost
    return best


def _should_shelve(best: int, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> bool:
    """Tell whether to leave a branch unfinished. If nobody has come to help for long, they may be at the goal."""
    row = exit_toward_entrance(exits)
    if row == NONE or node.passed >= carried.swarm_size:
        return False
    up = exits[row]
    if not fields.leads_up(up, node) or up.shelved:
        return False
    patience = params.shelve * carried.time
    if not fields.is_untried(exits[best]):
        patience *= _PATIENCE_ONCE_TRIED
    is_overdue = carried.time - node.found > patience + params.shelve_detour * up.lead
    return is_overdue or (exits[best].shelved and up.lead < carried.time)


def next_to_check(visit: Visit, exits: Sequence[Exit], node: Node) -> int:
    """Return the row whose turn it is in Tarry's traversal. Marks, and then chance, only break ties."""
    best, lowest = NONE, (math.inf, math.inf)
    first = int(visit.random_1 * len(exits))
    for turn in range(len(exits)):
        row = (first + turn) % len(exits)
        advice = -FAR if fields.is_open(exits[row], node) else min(exits[row].lead, FAR / 2)
        cost = (check.tarry_order(exits[row]), advice + exits[row].n)
        if cost < lowest:
            best, lowest = row, cost
    return best
