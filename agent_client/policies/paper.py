"""The rule of Aurangzeb, Lewis and Huber is ε-greedy on Q = γ/N. It is here as printed, and without U-turns."""

from collections.abc import Sequence
from typing import Annotated

from agent_client.policies.interface import NONE, REST, Choice, Exit, Policy, Visit
from agent_client.policies.state import Between, State


class Params(State):
    epsilon: Annotated[float, Between(0, 1)] = 0.1


def _epsilon_greedy(visit: Visit, exits: Sequence[Exit], epsilon: float, barred: int) -> Choice:
    """Apply equation 20 to the d rows but `barred`: a best one has probability 1 - ε, and each other ε / (d - 1)."""
    rows = [row for row in range(len(exits)) if row != barred]
    # Equation 15. The paper leaves an untried exit open; here it gets the best value, 0.
    q = [exits[row].gamma / max(exits[row].n, 1) for row in rows]
    highest = max(q)
    ties = [index for index in range(len(rows)) if q[index] == highest]
    best = rows.pop(ties[int(visit.random_1 * len(ties))])
    if len(rows) > 0 and visit.random_2 < epsilon:
        return rows[int(visit.random_2 / epsilon * len(rows))], "exploring"
    return best, "highest Q"


def as_printed(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: Params) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    return _epsilon_greedy(visit, exits, params.epsilon, NONE)


def no_uturn(visit: Visit, exits: Sequence[Exit], node: State, carried: State, params: Params) -> Choice:
    if visit.at_goal:
        return REST, "at the goal"
    barred = visit.entry if len(exits) > 1 else NONE
    return _epsilon_greedy(visit, exits, params.epsilon, barred)


PAPER = Policy(as_printed, params=Params)
PAPER_NO_UTURN = Policy(no_uturn, params=Params)
