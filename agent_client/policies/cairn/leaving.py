"""`cairn` commits to the exit really taken: it pays for the move, and packs its news for the next node."""

from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.cairn.choosing import next_to_check, walked_back
from agent_client.policies.cairn.marks import (
    Carried,
    Errand,
    Exit,
    Laying,
    Node,
    Params,
    Way,
    is_open,
)
from agent_client.policies.interface import FAR, NONE, Visit


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    if visit.nameless or carried.errand is Errand.FETCH_RANK:
        return
    if visit.gives_way:
        carried.errand = Errand.PLAIN
    elif carried.errand is Errand.LAY_TRAIL:
        carried.walked_back, carried.laying = walked_back(visit, carried), Laying.UNDER_WAY
    elif carried.laying is Laying.UNDER_WAY:
        carried.laying = Laying.DONE
    check.pay(visit, exits, node, carried, carried.errand is Errand.CHECK)
    is_blocked = visit.gives_way and visit.entry == NONE and visit.last_exit != NONE
    if is_blocked and carried.gave_way > check.MOST_DETOURS:  # by something that never moves
        exits[visit.last_exit].goal = FAR
    if carried.is_checking:
        check.take(row, next_to_check(visit, exits, node) if visit.gives_way else row, visit, exits)
    _pack(row, visit, exits, node, carried)


def _pack(chosen: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Sum up this node's other exits for the next node."""
    home = 0.0 if node.rank == 0 else FAR
    goal = 0.0 if visit.at_goal else FAR
    lead = FAR
    exhausted = carried.sees_all and not visit.at_goal
    for row, exit in enumerate(exits):
        if row != chosen:
            home, goal = min(home, exit.home), min(goal, exit.goal)
            if is_open(exit, node):
                lead, exhausted = 0.0, False
            else:  # a way through a sealed region is a last resort
                lead = min(lead, exit.lead + carried.time if exit.sealed else exit.lead)
    taken, way = exits[chosen], Way.OTHER
    if is_open(taken, node):
        way = Way.UNKNOWN if taken.rank < 0 else Way.OPEN
    carried.rank, carried.home, carried.lead, carried.goal = node.rank, home, lead, goal
    carried.way, carried.promised = way, taken.goal
    carried.exhausted = exhausted and way is not Way.OPEN
    carried.shelving = carried.errand is Errand.SHELVE or (way is Way.OPEN and taken.shelved)
    if taken.n == 0:
        taken.since = carried.time
