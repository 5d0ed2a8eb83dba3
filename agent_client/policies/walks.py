"""The controls: random walks, which ignore what the nodes say."""

from agent_client.policies.interface import AT_GOAL, ENTRY, NONE, RANDOM_1, REST, Array, Policy


def any_exit(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    if visit[AT_GOAL]:
        return REST
    return int(visit[RANDOM_1] * len(exits))


def no_uturn(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    if visit[AT_GOAL]:
        return REST
    if visit[ENTRY] == NONE or len(exits) == 1:
        return int(visit[RANDOM_1] * len(exits))
    row = int(visit[RANDOM_1] * (len(exits) - 1))
    return row if row < visit[ENTRY] else row + 1


RANDOM = Policy(any_exit)
WALK = Policy(no_uturn)
