"""The rule of Aurangzeb, Lewis and Huber: ε-greedy on Q = γ/N, as printed and without U-turns."""

from agent_client.policies.interface import (
    AT_GOAL,
    ENTRY,
    GAMMA,
    NONE,
    RANDOM_1,
    RANDOM_2,
    REST,
    Array,
    N,
    Param,
    Policy,
)


def _epsilon_greedy(visit: Array, exits: Array, epsilon: float, barred: int) -> int:
    """Equation 20: a best exit with probability 1 - ε, each other with ε / (d - 1)."""
    rows = [row for row in range(len(exits)) if row != barred]
    # Equation 15. The paper leaves an untried exit open; here it gets the best value, 0.
    q = [float(exits[row, GAMMA]) / max(float(exits[row, N]), 1.0) for row in rows]
    highest = max(q)
    ties = [place for place in range(len(rows)) if q[place] == highest]
    best = rows.pop(ties[int(visit[RANDOM_1] * len(ties))])
    if len(rows) > 0 and visit[RANDOM_2] < epsilon:
        return rows[int(visit[RANDOM_2] / epsilon * len(rows))]
    return best


def as_printed(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    if visit[AT_GOAL]:
        return REST
    return _epsilon_greedy(visit, exits, params[0], NONE)


def no_uturn(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    if visit[AT_GOAL]:
        return REST
    return _epsilon_greedy(visit, exits, params[0], int(visit[ENTRY]) if len(exits) > 1 else NONE)


_PARAMS = {"epsilon": Param(0.1, 0, 1)}
PAPER = Policy(as_printed, _PARAMS)
PAPER_NO_UTURN = Policy(no_uturn, _PARAMS)
