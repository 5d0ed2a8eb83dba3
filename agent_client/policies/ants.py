"""The swarm paper's rivals: local ant colony optimisation, alone and mixed with random walkers.

With the default parameters an exit's pheromone equals its N, and ants choose in proportion to 1 + N.
"""

from agent_client.policies.interface import AT_GOAL, FIRST_MARK, RANDOM_1, REST, ROBOT, Array, Param, Policy

PHEROMONE = FIRST_MARK
EXPONENT, DEPOSIT, EVAPORATION = range(3)


def _sniff_and_deposit(draw: float, exits: Array, exponent: float, params: Array) -> int:
    weights = [(1 + exits[row, PHEROMONE]) ** exponent for row in range(len(exits))]
    remaining = draw * sum(weights)
    choice = 0
    while choice < len(exits) - 1 and remaining >= weights[choice]:
        remaining -= weights[choice]
        choice += 1
    for row in range(len(exits)):
        exits[row, PHEROMONE] *= 1 - params[EVAPORATION]
    exits[choice, PHEROMONE] += params[DEPOSIT]
    return choice


def aco(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    if visit[AT_GOAL]:
        return REST
    return _sniff_and_deposit(visit[RANDOM_1], exits, params[EXPONENT], params)


def hybrid(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    """Odd-numbered robots walk at random, which is an exponent of 0. All deposit."""
    if visit[AT_GOAL]:
        return REST
    return _sniff_and_deposit(visit[RANDOM_1], exits, 0.0 if visit[ROBOT] % 2 else params[EXPONENT], params)


_PARAMS = {"exponent": Param(1, 0, 10), "deposit": Param(1, 0, 1000), "evaporation": Param(0, 0, 1)}
ACO = Policy(aco, _PARAMS, exit_marks={"pheromone": 0})
HYBRID = Policy(hybrid, _PARAMS, exit_marks={"pheromone": 0})
