"""These rules are baselines: classic ones for exploring graphs, the swarm paper's ant colonies, and random walks."""

from collections.abc import Sequence
from typing import Annotated

from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Exit, Policy, Task, Visit
from agent_client.policies.state import Between, Means, Private, State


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
        ties += int(exit.uses == fewest)  # compiled, an `if` here would be mispredicted half of the time
    skip = int(draw * ties)
    while skip > 0:
        best += 1
        skip -= int(exits[best].uses == fewest)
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


_EXPLORING = ("search", "cover")  # to cover a maze is to search one that has no goal
LRV = Policy(lrv, exit=Counted, tasks=_EXPLORING)
ROTOR = Policy(rotor, node=RotorNode, tasks=_EXPLORING)
TREMAUX = Policy(tremaux, exit=OwnCount, node=OwnNode, can_give_way=False, tasks=_EXPLORING)


class AntExit(Exit):
    """With the default parameters an exit's pheromone equals its N, and ants choose in proportion to 1 + N."""

    pheromone: Annotated[float, Means("Left by each robot that takes it, and attracts the next")] = 0


class AntParams(State):
    exponent: Annotated[float, Between(0, 10)] = 1
    deposit: Annotated[float, Between(0, 1000)] = 1
    evaporation: Annotated[float, Between(0, 1)] = 0


def _weight(exit: AntExit, exponent: float) -> float:
    return float((1 + max(exit.pheromone, 0.0)) ** exponent)


def _draw_and_deposit(draw: float, exits: Sequence[AntExit], exponent: float, params: AntParams) -> int:
    """Draw a row in proportion to its weight. Then let all pheromone evaporate, and deposit some on that row."""
    total = 0.0
    for exit in exits:
        total += _weight(exit, exponent)
    row, remaining = 0, draw * total
    while row < len(exits) - 1 and remaining >= _weight(exits[row], exponent):
        remaining -= _weight(exits[row], exponent)
        row += 1
    for exit in exits:
        exit.pheromone *= 1 - params.evaporation
    exits[row].pheromone += params.deposit
    return row


def aco(visit: Visit, exits: Sequence[AntExit], node: State, carried: State, params: AntParams) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return _draw_and_deposit(visit.random_1, exits, params.exponent, params), "by pheromone"


def hybrid(visit: Visit, exits: Sequence[AntExit], node: State, carried: State, params: AntParams) -> Choice:
    """Choose as `aco` does, but let odd-numbered robots walk at random, which is an exponent of 0. All deposit."""
    if visit.at_goal or visit.robot % 2 == 0:
        return aco(visit, exits, node, carried, params)
    return _draw_and_deposit(visit.random_1, exits, 0.0, params), "at random"


ACO = Policy(aco, exit=AntExit, params=AntParams)
HYBRID = Policy(hybrid, exit=AntExit, params=AntParams)


def any_exit(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return int(visit.random_1 * len(exits)), "at random"


def no_uturn(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    """Take any exit but the entry, unless that is the only one."""
    if visit.at_goal and visit.task is Task.SEARCH:
        return REST, "at the goal"
    if visit.entry == NONE or len(exits) == 1:
        return int(visit.random_1 * len(exits)), "at random"
    row = int(visit.random_1 * (len(exits) - 1))
    if row >= visit.entry:
        row += 1
    return row, "at random"


RANDOM = Policy(any_exit, tasks=_EXPLORING)
WALK = Policy(no_uturn, tasks=(*_EXPLORING, "ferry"))
