"""Well-known rules for exploring a graph, to measure others against."""

import math

from agent_client.policies.interface import (
    AT_GOAL,
    ENTRY,
    FIRST_MARK,
    NO_GOAL,
    NONE,
    RANDOM_1,
    REST,
    Array,
    N,
    Policy,
)

USES = FIRST_MARK  # a mark for `lrv`, a private note for `tremaux`


def _least_used(exits: Array, draw: float) -> int:
    fewest, ties = math.inf, 0
    for row in range(len(exits)):
        if exits[row, USES] < fewest:
            fewest, ties = exits[row, USES], 0
        ties += 1 if exits[row, USES] == fewest else 0
    skip = int(draw * ties)
    for row in range(len(exits)):
        if exits[row, USES] == fewest:
            if skip == 0:
                break
            skip -= 1
    return row


def lrv(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    """Batalin and Sukhatme's rule: the least-used exit, counting arrivals as well as departures."""
    if visit[AT_GOAL]:
        return REST
    if visit[ENTRY] != NONE:
        exits[int(visit[ENTRY]), USES] += 1
    row = _least_used(exits, visit[RANDOM_1])
    exits[row, USES] += 1
    return row


def rotor(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    """Each node deals out its exits in turn."""
    if visit[AT_GOAL]:
        return REST
    departures = 0
    for row in range(len(exits)):
        departures += int(exits[row, N])
    return departures % len(exits)


def tremaux(visit: Array, exits: Array, node: Array, notes: Array, carried: Array, params: Array) -> int:
    """Each robot alone, by its own notes: no passage is walked more than twice."""
    if visit[AT_GOAL]:
        return REST
    entry = int(visit[ENTRY])
    if entry != NONE:
        exits[entry, USES] += 1
    closed_a_loop = entry != NONE and notes[0] > 0 and exits[entry, USES] == 1
    notes[0] = 1
    row = entry if closed_a_loop else _least_used(exits, visit[RANDOM_1])
    if exits[row, USES] >= 2:
        return NO_GOAL
    exits[row, USES] += 1
    return row


LRV = Policy(lrv, exit_marks={"uses": 0})
ROTOR = Policy(rotor)
TREMAUX = Policy(tremaux, exit_notes={"uses": 0}, notes={"visited": 0})
