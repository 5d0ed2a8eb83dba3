"""These are the swarm paper's rivals: local ant colony optimisation, alone and mixed with random walkers.

With the default parameters an exit's pheromone equals its N, and ants choose in proportion to 1 + N.
"""

from collections.abc import Sequence
from typing import Annotated

from agent_client.policies.interface import REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import Between, Means, State


class AntExit(Exit):
    pheromone: Annotated[float, Means("Left by each robot that takes it, and attracts the next")] = 0


class Params(State):
    exponent: Annotated[float, Between(0, 10)] = 1
    deposit: Annotated[float, Between(0, 1000)] = 1
    evaporation: Annotated[float, Between(0, 1)] = 0


def _weight(exit: AntExit, exponent: float) -> float:
    return float((1 + max(exit.pheromone, 0.0)) ** exponent)


def _draw_and_deposit(draw: float, exits: Sequence[AntExit], exponent: float, params: Params) -> int:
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


def aco(visit: Visit, exits: Sequence[AntExit], node: State, carried: State, params: Params) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return _draw_and_deposit(visit.random_1, exits, params.exponent, params), "by pheromone"


def hybrid(visit: Visit, exits: Sequence[AntExit], node: State, carried: State, params: Params) -> Choice:
    """Choose as `aco` does, but let odd-numbered robots walk at random, which is an exponent of 0. All deposit."""
    if visit.at_goal or visit.robot % 2 == 0:
        return aco(visit, exits, node, carried, params)
    return _draw_and_deposit(visit.random_1, exits, 0.0, params), "at random"


ACO = Policy(aco, exit=AntExit, params=Params)
HYBRID = Policy(hybrid, exit=AntExit, params=Params)
