"""The check is a robot's own traversal of the maze, by private fields. Only it may say that there is no goal.

A node is *done* once the robot has come in by each of its exits, and the check is over when every node seen is done.
A robot that has caught its senses in a mistake may have overlooked an exit, so it also *confirms* each node by finding
it done on many visits in a row. docs/reference/cairn.md has the proof.

Until then a robot may follow other advice, but only while it has credit, of which a finite maze gives a finite amount.

A rule that uses the check extends these three classes, and calls `take_in`, `pay_for_departure` and `count_departure`.
"""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, Exit, Visit
from agent_client.policies.state import Private, State

FEWEST_VISITS = 64  # in the whole check, so that poor senses have time to give themselves away
CONFIRMING_VISITS = 12
CREDIT_PER_EXIT = 4  # a search passes each exit twice; the rest allows for following others
MOST_DETOURS = 32


class CheckedExit(Exit):
    seen: Private[bool] = False
    taken: Private[int] = 0
    entered: Private[bool] = False  # the robot has come in by it from a node of the check
    is_first_entry: Private[bool] = False  # the check first came to this node by it


class CheckedNode(State):
    check_visits: Private[int] = 0
    exits_seen: Private[int] = 0  # at the last visit
    done_visits: Private[int] = 0  # the visits in a row at which the node was done


class Checker(State):
    credit: int = 0  # each departure costs one, and the last one starts the check
    detours: int = 0  # how often the robot has given way since it last came to a node that was new to it
    is_checking: bool = False
    check_visits: int = 0
    from_checked: bool = False  # the node behind is part of the check
    doubts_senses: bool = False  # its senses have contradicted themselves, or another robot's
    nodes_not_done: int = 0
    nodes_not_confirmed: int = 0


def take_in(visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker) -> None:
    """Earn credit at a node that is new to the robot, and record the visit if the check has begun."""
    if visit.nameless:  # advice near here deserves less trust
        carried.from_checked = False
        carried.credit = max(carried.credit - 2 * CREDIT_PER_EXIT, 0)
        return
    if visit.last_exit == NONE:
        carried.detours = 0
        if not carried.is_checking:
            carried.credit += CREDIT_PER_EXIT * len(exits)
    if carried.is_checking:
        _record_visit(visit, exits, node, carried)


def has_credit(node: CheckedNode, carried: Checker) -> bool:
    """Tell whether the robot may follow advice. It always may at a node that is new to the check, which earns some."""
    return carried.credit > 1 or node.check_visits <= 1


def pay_for_departure(
    visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker, wants_check: bool
) -> None:
    """Spend one credit, and begin the check if that was the last, or if the rule wants it.

    Giving way is no fault of the advice, so it is refunded, unless it keeps leading to something that never moves.
    """
    if visit.gives_way:
        carried.detours += 1
        carried.credit += 2 * CREDIT_PER_EXIT
        if carried.detours > MOST_DETOURS:
            carried.credit = 0
    carried.credit = max(carried.credit - 1, 0)
    if not carried.is_checking and (carried.credit == 0 or (wants_check and not visit.gives_way)):
        carried.is_checking = True
        _record_visit(visit, exits, node, carried)
    if carried.is_checking and node.check_visits == 1:
        carried.credit += CREDIT_PER_EXIT * len(exits)


def count_departure(row: int, due_row: int, visit: Visit, exits: Sequence[CheckedExit]) -> None:
    """Count `row` as taken. If the robot gives way, also count `due_row`, whose turn it was."""
    if visit.gives_way:  # or else a passage that never clears would keep the other exits from their turn
        exits[due_row].taken += 1
    exits[row].taken += 1


def _record_visit(visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker) -> None:
    """Mark the entry as entered, see whether the node is done, and doubt the senses if its exits have changed."""
    if visit.entry != NONE and carried.check_visits > 0:
        exits[visit.entry].entered |= carried.from_checked
        exits[visit.entry].is_first_entry |= node.check_visits == 0
    is_done = not visit.at_goal
    has_same_exits = len(exits) == node.exits_seen
    for exit in exits:
        is_done = is_done and exit.entered
        has_same_exits = has_same_exits and exit.seen
        exit.seen = True
    if node.check_visits > 0:
        _count_if_pending(node, carried, -1)
        carried.doubts_senses |= not has_same_exits
    node.exits_seen = len(exits)
    node.done_visits = node.done_visits + 1 if is_done else 0
    _count_if_pending(node, carried, 1)
    node.check_visits += 1
    carried.check_visits += 1
    carried.from_checked = True


def _count_if_pending(node: CheckedNode, carried: Checker, change: int) -> None:
    """Add the node to the robot's counts of pending nodes, or with a `change` of -1 take it out of them."""
    if node.done_visits == 0:
        carried.nodes_not_done += change
    if node.done_visits < CONFIRMING_VISITS:
        carried.nodes_not_confirmed += change


def is_over(carried: Checker) -> bool:
    """Tell whether the check has covered the whole maze, and so has shown that there is no goal."""
    pending = carried.nodes_not_confirmed if carried.doubts_senses else carried.nodes_not_done
    return carried.check_visits >= FEWEST_VISITS and pending == 0


def tarry_order(exit: CheckedExit) -> float:
    """Rank an exit for Tarry's traversal: the least taken comes first, and of equals the first entry comes last."""
    return exit.taken + (0.5 if exit.is_first_entry else 0.0)
