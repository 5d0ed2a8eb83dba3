"""The check: a robot's own traversal of the maze, by private fields. Only this may say that there is no goal.

It is over once the robot has come in by every exit that it has seen. A robot that has caught its senses in a
mistake also wants many looks at every node, since it may have overlooked an exit. docs/cairn.md has the proof.

Until then a robot may follow other advice, but only while it has credit, of which a finite maze gives a finite amount.

A rule that uses it extends these three classes, and calls `take_in`, `pay` and `take`.
"""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, Exit, Visit
from agent_client.policies.state import Private, State

FEWEST_LOOKS = 64  # in all, for poor senses to give themselves away
CONFIRMING_LOOKS = 12
CREDIT_PER_EXIT = 4  # a search passes each exit twice; the rest allows for following others
MOST_DETOURS = 32


class CheckedExit(Exit):
    seen: Private[bool] = False
    taken: Private[int] = 0
    entered: Private[bool] = False  # from a node of the check
    way_back: Private[bool] = False  # the robot first came to this node by it


class CheckedNode(State):
    looks: Private[int] = 0
    exits_seen: Private[int] = 0  # at the last look
    clean_looks: Private[int] = 0  # running, at which every exit had been entered


class Checker(State):
    credit: int = 0  # each departure costs one, and the last one starts the check
    gave_way: int = 0  # times since it last came to a node that was new to it
    is_checking: bool = False
    looks: int = 0
    from_checked: bool = False  # the node behind is part of the check
    doubts: bool = False  # its senses have contradicted themselves, or another robot's
    unfinished: int = 0  # nodes without a clean look
    unconfirmed: int = 0  # nodes with too few


def take_in(visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker) -> None:
    if visit.nameless:  # advice near here deserves less trust
        carried.from_checked, carried.credit = False, max(carried.credit - 2 * CREDIT_PER_EXIT, 0)
        return
    if visit.last_exit == NONE:
        carried.gave_way = 0
        carried.credit += 0 if carried.is_checking else CREDIT_PER_EXIT * len(exits)
    if carried.is_checking:
        _look(visit, exits, node, carried)


def has_credit(node: CheckedNode, carried: Checker) -> bool:
    """A node that is new to the check earns credit, and a robot that is yet to begin it stands at such a node."""
    return carried.credit > 1 or node.looks <= 1


def pay(
    visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker, begins: bool
) -> None:
    """For a departure. Giving way is no fault of the advice, unless it keeps leading to something that never moves."""
    if visit.gives_way:
        carried.gave_way += 1
        carried.credit = carried.credit + 2 * CREDIT_PER_EXIT if carried.gave_way <= MOST_DETOURS else 0
    carried.credit = max(carried.credit - 1, 0)
    if not carried.is_checking and (carried.credit == 0 or (begins and not visit.gives_way)):
        carried.is_checking = True
        _look(visit, exits, node, carried)
    if carried.is_checking and node.looks == 1:
        carried.credit += CREDIT_PER_EXIT * len(exits)


def take(row: int, due: int, visit: Visit, exits: Sequence[CheckedExit]) -> None:
    """Leave by `row`, where it was the turn of `due`."""
    if visit.gives_way:  # it loses its turn, or a way that never clears would keep the others from theirs
        exits[due].taken += 1
    exits[row].taken += 1


def _look(visit: Visit, exits: Sequence[CheckedExit], node: CheckedNode, carried: Checker) -> None:
    """Take one visit into the check."""
    if visit.entry != NONE and carried.looks > 0:
        exits[visit.entry].entered |= carried.from_checked
        exits[visit.entry].way_back |= node.looks == 0
    is_clean, is_as_before = not visit.at_goal, len(exits) == node.exits_seen
    for exit in exits:
        is_clean, is_as_before = is_clean and exit.entered, is_as_before and exit.seen
        exit.seen = True
    if node.looks > 0:
        _count(node, carried, -1)
        carried.doubts |= not is_as_before
    node.exits_seen, node.clean_looks = len(exits), node.clean_looks + 1 if is_clean else 0
    _count(node, carried, 1)
    node.looks += 1
    carried.looks += 1
    carried.from_checked = True


def _count(node: CheckedNode, carried: Checker, change: int) -> None:
    carried.unfinished += change if node.clean_looks == 0 else 0
    carried.unconfirmed += change if node.clean_looks < CONFIRMING_LOOKS else 0


def is_over(carried: Checker) -> bool:
    left = carried.unconfirmed if carried.doubts else carried.unfinished
    return carried.looks >= FEWEST_LOOKS and left == 0


def turns(exit: CheckedExit) -> float:
    """Tarry's order: the exit with the fewest goes next, so the way back goes last of all."""
    return exit.taken + (0.5 if exit.way_back else 0.0)
