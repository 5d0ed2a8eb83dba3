"""These well-known rules for exploring a graph serve as baselines."""

from collections.abc import Sequence
from typing import Annotated

from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import Means, Private, State


class Counted(Exit):
    uses: Annotated[int, Means("How often robots have left or come in by it")] = 0


class OwnCount(Counted):
    uses: Private[int] = 0


class OwnNode(State):
    visited: Private[bool] = False


class RotorNode(State):
    first_row: Annotated[int, Means("The exit that it dealt out first, counted from 0")] = 0


def _least_used(exits: Sequence[Counted], draw: float) -> int:
    """Return a row with the fewest uses. The draw, in [0, 1), picks among equals."""
    best, fewest, ties = 0, exits[0].uses, 0
    for row, exit in enumerate(exits):
        if exit.uses < fewest:
            best, fewest, ties = row, exit.uses, 0
        if exit.uses == fewest:
            ties += 1
    skip = int(draw * ties)
    while skip > 0:
        best += 1
        if exits[best].uses == fewest:
            skip -= 1
    return best


def lrv(visit: Visit, exits: Sequence[Counted], node: State, carried: State, params: State) -> Choice:
    """Take the least-used exit, counting arrivals as well as departures. This is Batalin and Sukhatme's rule."""
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry != NONE:
        exits[visit.entry].uses += 1
    row = _least_used(exits, visit.random_1)
    exits[row].uses += 1
    return row, "least used"


def rotor(visit: Visit, exits: Sequence[Exit], node: RotorNode, carried: State, params: State) -> Choice:
    """Take the node's exits in turn. Each node begins at a random one, so as to favour no direction."""
    if visit.at_goal:
        return REST, "at the goal"
    departures = 0
    for exit in exits:
        departures += exit.n
    if departures == 0:
        node.first_row = int(visit.random_1 * len(exits))
    return (node.first_row + departures) % len(exits), "next in turn"


def tremaux(visit: Visit, exits: Sequence[OwnCount], node: OwnNode, carried: State, params: State) -> Choice:
    """Search by the robot's own memory alone, and walk no passage more than twice."""
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry != NONE:
        exits[visit.entry].uses += 1
    closed_a_loop = visit.entry != NONE and node.visited and exits[visit.entry].uses == 1
    node.visited = True
    row = visit.entry if closed_a_loop else _least_used(exits, visit.random_1)
    if exits[row].uses >= 2:
        return NO_GOAL, "all walked twice"
    exits[row].uses += 1
    return row, "closed a loop" if closed_a_loop else "least used"


LRV = Policy(lrv, exit=Counted)
ROTOR = Policy(rotor, node=RotorNode)
TREMAUX = Policy(tremaux, exit=OwnCount, node=OwnNode, can_give_way=False)
