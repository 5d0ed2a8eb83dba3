"""`cairn` takes in an arrival: the robot signs in at the node, and writes down what lies behind it."""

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
    way_to_goal,
)
from agent_client.policies.interface import FAR, NONE, Visit
from agent_client.policies.walks import last_leg


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    carried.errand = Errand.PLAIN
    if visit.nameless:
        _pass_through(visit, carried)
        check.take_in(visit, exits, node, carried)
    elif carried.visits == 0 and visit.entry != NONE and node.rank < 0 and not visit.at_goal:
        # Its program started on the way here, and this is no entrance.
        carried.visits, carried.errand = 1, Errand.FETCH_RANK
    else:
        _sign_in(visit, exits, node, carried)
        if visit.entry != NONE and carried.rank >= 0:
            _report(visit, exits, node, carried)
        if visit.entry == NONE and carried.laying is Laying.UNDER_WAY:
            carried.laying = Laying.DONE  # the way was blocked, so the trail has met the others
        check.take_in(visit, exits, node, carried)


def _pass_through(visit: Visit, carried: Carried) -> None:
    """To the marks, junctions without a name are one long passage."""
    leg = last_leg(visit)
    carried.time, carried.travelled = min(carried.time + leg, FAR), min(carried.travelled + leg, FAR)
    carried.home, carried.goal = min(carried.home + leg, FAR), min(carried.goal + leg, FAR)
    carried.lead, carried.way, carried.promised = 0, Way.OTHER, FAR
    carried.shelving = False


def _sign_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    leg = last_leg(visit)
    carried.time = node.clock = max(carried.time + leg, node.clock)
    carried.travelled += leg
    carried.visits += 1
    carried.sees_all = len(exits) >= node.degree
    if node.degree != len(exits):
        carried.doubts |= node.degree != 0
        node.degree = len(exits)
    if node.rank < 0:
        node.found = carried.time
        # The distance from the entrance if it can be, but always above the node before
        from_home = carried.home + leg if carried.home < FAR else 0.0
        node.rank = 0.0 if carried.rank < 0 else max(from_home, carried.rank + 2.0**-8)
    if visit.last_exit == NONE:
        node.passed += 1
    carried.swarm = visit.swarm_size if visit.swarm_size else max(carried.swarm, node.passed, 1)
    if carried.visits == 1 and node.rank == 0 and node.passed > carried.swarm:
        carried.is_late = True


def _report(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Write what lies behind the robot on the exit that it came in by."""
    entry, leg = exits[visit.entry], last_leg(visit)
    if entry.rank != carried.rank:
        carried.doubts |= entry.rank >= 0  # another node lay behind this exit before
        entry.rank = carried.rank
    trail = way_to_goal(exits)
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
    if carried.goal + leg < (FAR if trail == NONE else exits[trail].goal) and not visit.at_goal:
        if trail != NONE:
            exits[trail].goal = FAR
        entry.goal = carried.goal + leg
