"""Random perfect mazes, which run from the bottom-left corner to the top-right one.

A seed's maze must stay the same in every release, so the draws are exactly those of `random.Random`.
"""

import math
from array import array
from collections.abc import MutableSequence
from random import Random
from typing import Any

import numpy as np

from sim_harness.compiling.hot_loops import HotLoop, is_compiling
from sim_harness.mazes.grid import EAST, NORTH, SOUTH, WEST, Grid, check_size

_WORDS = 624  # of the Mersenne Twister's state. After them comes how many have been used


def _below(random: Any, limit: int) -> int:
    return int(random.randrange(limit))


def _below_compiled(twister: MutableSequence[int], limit: int) -> int:
    """The same from the state of a `Random`, since compiled code can take no object."""
    spare_bits, drawn = 32 - math.frexp(limit)[1], limit  # compiled code lacks `bit_length`
    while drawn >= limit:
        if twister[_WORDS] == _WORDS:
            for at in range(_WORDS):
                mixed = twister[at] & 0x80000000 | twister[(at + 1) % _WORDS] & 0x7FFFFFFF
                twister[at] = twister[(at + 397) % _WORDS] ^ mixed >> 1 ^ (mixed & 1) * 0x9908B0DF
            twister[_WORDS] = 0
        word = twister[twister[_WORDS]] | 0  # the `|` widens a compiled word
        twister[_WORDS] += 1
        word ^= word >> 11
        word ^= word << 7 & 0x9D2C5680
        word ^= word << 15 & 0xEFC60000
        drawn = (word ^ word >> 18) >> spare_bits
    return drawn


def _any_neighbour(cell: int, width: int, taken: bytearray, untaken: bool, random: Any) -> int:
    """At random, and with `untaken` only among those. If there is none, the cell itself."""
    column, steps, choices, count = cell % width, (width, 1, -width, -1), 0, 0
    inside = cell + width < len(taken), column < width - 1, cell >= width, column > 0
    for way in range(4):
        if inside[way] and not (untaken and taken[cell + steps[way]]):
            choices |= way << 2 * count
            count += 1
    return cell + steps[choices >> 2 * _below(random, count) & 3] if count else cell


def _join(sides: bytearray, width: int, one: int, other: int) -> None:
    is_upright = abs(one - other) == width
    sides[min(one, other)] |= NORTH if is_upright else EAST
    sides[max(one, other)] |= SOUTH if is_upright else WEST


def _depth_first(sides: bytearray, width: int, random: Any) -> None:
    """Long winding corridors and few junctions."""
    trail = [0]
    while trail:
        cell = _any_neighbour(trail[-1], width, sides, True, random)
        if cell == trail[-1]:
            trail.pop()
        else:
            _join(sides, width, trail[-1], cell)
            trail.append(cell)


def _leader(leaders: list[int], cell: int) -> int:
    while leaders[cell] != cell:
        leaders[cell] = leaders[leaders[cell]]
        cell = leaders[cell]
    return cell


def _kruskal(sides: bytearray, width: int, random: Any) -> None:
    """Many short dead ends. A wall is twice the cell below or left of it, plus 1 if it is to the north."""
    leaders = list(range(len(sides)))
    walls = [2 * cell for cell in leaders if cell % width < width - 1]
    walls += [2 * cell + 1 for cell in range(len(sides) - width)]
    for last in range(len(walls) - 1, 0, -1):
        drawn = _below(random, last + 1)
        walls[last], walls[drawn] = walls[drawn], walls[last]
    for wall in walls:
        cell, beyond = wall // 2, wall // 2 + (width if wall % 2 else 1)
        one, other = _leader(leaders, cell), _leader(leaders, beyond)
        if one != other:
            leaders[one] = other
            _join(sides, width, cell, beyond)


def _wilson(sides: bytearray, width: int, random: Any) -> None:
    """Every perfect maze equally likely. Any root gives that distribution; the centre is quickest."""
    joined, onward = [False] * len(sides), [0] * len(sides)
    joined[len(sides) // width // 2 * width + width // 2] = True
    for origin in range(len(sides)):
        cell = origin
        while not joined[cell]:  # overwriting `onward` erases the walk's loops
            onward[cell] = _any_neighbour(cell, width, sides, False, random)
            cell = onward[cell]
        cell = origin
        while not joined[cell]:
            joined[cell] = True
            _join(sides, width, cell, onward[cell])
            cell = onward[cell]


GENERATORS = {
    kind: HotLoop(carve, {_below: _below_compiled})
    for kind, carve in (("dfs", _depth_first), ("kruskal", _kruskal), ("wilson", _wilson))
}


def generate(kind: str, width: int, height: int, seed: int, loops: float = 0) -> Grid:
    """`loops` is the share of the perfect maze's inner walls to remove."""
    check_size(width, height)
    random, sides = Random(f"maze {seed}"), bytearray(width * height)
    if is_compiling():
        version, words, _ = random.getstate()
        GENERATORS[kind](sides, width, twister := array("I", words))
        if loops:
            random.setstate((version, tuple(twister), None))
    else:
        GENERATORS[kind](sides, width, random)
    if loops:
        is_closed = ~np.frombuffer(sides, np.uint8)
        east = np.flatnonzero(is_closed & EAST)
        walls = [(cell, cell + 1) for cell in east[east % width < width - 1].tolist()]
        walls += [(cell, cell + width) for cell in np.flatnonzero(is_closed[:-width] & NORTH).tolist()]
        for wall in random.sample(walls, round(loops * len(walls))):
            _join(sides, width, *wall)
    return Grid(kind, width, height, bytes(sides), (0,), (width * height - 1,))
