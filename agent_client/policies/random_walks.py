"""Random walks ignore what the nodes say, and serve as baselines."""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import State


def any_exit(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return int(visit.random_1 * len(exits)), "at random"


def no_uturn(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: State) -> Choice:
    """Take any exit but the entry, unless that is the only one."""
    if visit.at_goal:
        return REST, "at the goal"
    if visit.entry == NONE or len(exits) == 1:
        return int(visit.random_1 * len(exits)), "at random"
    row = int(visit.random_1 * (len(exits) - 1))
    if row >= visit.entry:
        row += 1
    return row, "at random"


RANDOM = Policy(any_exit)
WALK = Policy(no_uturn)
