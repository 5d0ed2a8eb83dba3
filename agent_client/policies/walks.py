"""The controls: random walks, which ignore what the nodes say."""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import State

STRAY = 0.04  # the chance of letting go of the wall


def any_exit(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return int(visit.random_1 * len(exits)), "at random"


def no_uturn(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry == NONE or len(exits) == 1:
        return int(visit.random_1 * len(exits)), "at random"
    row = int(visit.random_1 * (len(exits) - 1))
    return row if row < visit.entry else row + 1, "at random"


RANDOM = Policy(any_exit)
WALK = Policy(no_uturn)


def feel_the_way(visit: Visit, exits: Sequence[Exit]) -> Choice:
    """For a junction without a name: a hand on the wall. Now and then it lets go, since a wall may run in a circle."""
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry == NONE or visit.random_2 < STRAY:
        return int(visit.random_1 * len(exits)), "at random"
    return (visit.entry + 1) % len(exits), "along the wall"


def in_random_order(visit: Visit, exits: Sequence[Exit], turn: int) -> int:
    return (int(visit.random_1 * len(exits)) + turn) % len(exits)


def last_leg(visit: Visit) -> float:
    """Without an odometer, a robot counts passages."""
    return 1.0 if visit.entry != NONE and visit.distance <= 0 else visit.distance
