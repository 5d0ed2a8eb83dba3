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
    fewest, first, ties = math.inf, 0, 0
    for row in range(len(exits)):
        uses = exits[row, USES]
        first = row if uses < fewest else first
        ties = 1 if uses < fewest else ties + 1 if uses == fewest else ties
        fewest = uses if uses < fewest else fewest
    skip = int(draw * ties) if ties > 1 else 0
    while skip > 0:
        first += 1
        skip -= 1 if exits[first, USES] == fewest else 0
    return first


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
