"""`cairn` writes its marks here: on arriving a robot delivers its news, and on leaving it gathers the next."""

from collections.abc import Sequence

from agent_client.policies import no_goal_check as check
from agent_client.policies.cairn.choosing import last_leg, next_to_check, trail_exit, walked_back
from agent_client.policies.cairn.fields import Carried, Errand, Exit, ExitKind, Laying, Node, Params, is_open
from agent_client.policies.interface import FAR, NONE, Visit

_LEAST_RANK_STEP = 2.0**-8


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    """Write down what the arrival has shown, on the node and on the exit that the robot came in by."""
    carried.errand = Errand.PLAIN
    if visit.nameless:
        _pass_nameless_junction(visit, carried)
        check.take_in(visit, exits, node, carried)
    elif carried.visits == 0 and visit.entry != NONE and node.rank < 0 and not visit.at_goal:
        # The robot's program started between two nodes, so it cannot rank this one, which is no entrance.
        carried.visits = 1
        carried.errand = Errand.FETCH_RANK
    else:
        _mark_node(visit, exits, node, carried)
        if visit.entry != NONE and carried.rank >= 0:
            _deliver_news(visit, exits, node, carried)
        if visit.entry == NONE and carried.laying is Laying.UNDER_WAY:
            carried.laying = Laying.DONE  # the passage was blocked, so the trail has met the others
        check.take_in(visit, exits, node, carried)


def _pass_nameless_junction(visit: Visit, carried: Carried) -> None:
    """Add the last leg to the robot's distances, since to the marks nameless junctions are one long passage."""
    leg = last_leg(visit)
    carried.time = min(carried.time + leg, FAR)
    carried.travelled = min(carried.travelled + leg, FAR)
    carried.home = min(carried.home + leg, FAR)
    carried.goal = min(carried.goal + leg, FAR)
    carried.lead = 0
    carried.left_by_kind = ExitKind.OTHER
    carried.promised = FAR
    carried.shelving = False


def _mark_node(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Bring the node's marks and the robot's own counts up to date, and rank the node if it is new."""
    leg = last_leg(visit)
    carried.time = node.clock = max(carried.time + leg, node.clock)
    carried.travelled += leg
    carried.visits += 1
    carried.sees_all = len(exits) >= node.degree
    if node.degree != len(exits):
        carried.doubts_senses |= node.degree != 0
        node.degree = len(exits)
    if node.rank < 0:
        node.found = carried.time
        # The rank is the distance from the entrance, if that is known, but always above that of the node before.
        from_home = carried.home + leg if carried.home < FAR else 0.0
        node.rank = 0.0 if carried.rank < 0 else max(from_home, carried.rank + _LEAST_RANK_STEP)
    if visit.last_exit == NONE:
        node.passed += 1
    carried.swarm_size = visit.swarm_size or max(carried.swarm_size, node.passed, 1)
    if carried.visits == 1 and node.rank == 0 and node.passed > carried.swarm_size:
        carried.is_late = True


def _deliver_news(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Write what lies behind the robot on the exit that it came in by, and erase a trail that proves wrong."""
    entry, leg = exits[visit.entry], last_leg(visit)
    if entry.rank != carried.rank:
        carried.doubts_senses |= entry.rank >= 0  # another node lay behind this exit before
        entry.rank = carried.rank
    trail = trail_exit(exits)
    if trail != NONE and (trail == visit.entry or exits[trail].goal >= carried.promised):
        exits[trail].goal = FAR  # the robot has just come from there, or this trail runs in a circle
        trail = NONE
    if carried.rank == node.rank:  # a dead end, a self-loop, or a passage that no search needs
        entry.sealed = True
        return
    if carried.rank > node.rank:
        entry.sealed |= carried.exhausted
        entry.shelved = carried.shelving
    elif carried.shelving:
        entry.shelved = True
    entry.home = min(entry.home, carried.home + leg)
    entry.lead = min(carried.lead + leg, FAR)
    by_old_trail = FAR if trail == NONE else exits[trail].goal
    if carried.goal + leg < by_old_trail and not visit.at_goal:
        if trail != NONE:
            exits[trail].goal = FAR
        entry.goal = carried.goal + leg


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    """Pay for leaving by `row`, the exit really taken, and gather the news for the next node."""
    if visit.nameless or carried.errand is Errand.FETCH_RANK:
        return
    if visit.gives_way:
        carried.errand = Errand.PLAIN
    elif carried.errand is Errand.LAY_TRAIL:
        carried.walked_back = walked_back(visit, carried)
        carried.laying = Laying.UNDER_WAY
    elif carried.laying is Laying.UNDER_WAY:
        carried.laying = Laying.DONE
    check.pay_for_departure(visit, exits, node, carried, carried.errand is Errand.CHECK)
    is_blocked = visit.gives_way and visit.entry == NONE and visit.last_exit != NONE
    if is_blocked and carried.detours > check.MOST_DETOURS:  # by something that never moves
        exits[visit.last_exit].goal = FAR
    if carried.is_checking:
        due_row = next_to_check(visit, exits, node) if visit.gives_way else row
        check.count_departure(row, due_row, visit, exits)
    _gather_news(row, visit, exits, node, carried)
    if exits[row].n == 0:
        exits[row].since = carried.time


def _gather_news(chosen: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Sum up this node's other exits in `carried`, for the next node."""
    home = 0.0 if node.rank == 0 else FAR
    goal = 0.0 if visit.at_goal else FAR
    lead = FAR
    exhausted = carried.sees_all and not visit.at_goal
    for row, exit in enumerate(exits):
        if row != chosen:
            home, goal = min(home, exit.home), min(goal, exit.goal)
            if is_open(exit, node):
                lead, exhausted = 0.0, False
            else:  # a route through a sealed region is a last resort
                lead = min(lead, exit.lead + carried.time if exit.sealed else exit.lead)
    taken = exits[chosen]
    kind = ExitKind.OTHER
    if is_open(taken, node):
        kind = ExitKind.OPEN_TO_UNKNOWN if taken.rank < 0 else ExitKind.OPEN_TO_KNOWN
    carried.rank, carried.home, carried.lead, carried.goal = node.rank, home, lead, goal
    carried.left_by_kind = kind
    carried.promised = taken.goal
    carried.exhausted = exhausted and kind is not ExitKind.OPEN_TO_KNOWN
    carried.shelving = carried.errand is Errand.SHELVE or (kind is ExitKind.OPEN_TO_KNOWN and taken.shelved)
