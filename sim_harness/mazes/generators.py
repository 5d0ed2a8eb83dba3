"""These generators make random perfect mazes, which run from the bottom-left corner to the top-right one.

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


def _randrange(random: Any, limit: int) -> int:
    return int(random.randrange(limit))


def _randrange_compiled(twister: MutableSequence[int], limit: int) -> int:
    """Draw as `Random.randrange` does, by running MT19937 on its state, since compiled code can take no object."""
    spare_bits = 32 - math.frexp(limit)[1]  # compiled code lacks `bit_length`
    drawn = limit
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


def _random_neighbour(cell: int, width: int, sides: bytearray, only_uncarved: bool, random: Any) -> int:
    """Draw an adjacent cell, if asked only from those without an open side. If there is none, return `cell`."""
    column = cell % width
    offsets = width, 1, -width, -1
    is_inside = cell + width < len(sides), column < width - 1, cell >= width, column > 0
    choices = count = 0  # `choices` packs the directions into two bits each, since a list would be slow
    for direction in range(4):
        if is_inside[direction] and not (only_uncarved and sides[cell + offsets[direction]]):
            choices |= direction << (2 * count)
            count += 1
    if not count:
        return cell
    return cell + offsets[(choices >> (2 * _randrange(random, count))) & 0b11]


def _remove_wall(sides: bytearray, width: int, one: int, other: int) -> None:
    is_vertical = abs(one - other) == width
    sides[min(one, other)] |= NORTH if is_vertical else EAST
    sides[max(one, other)] |= SOUTH if is_vertical else WEST


def _depth_first(sides: bytearray, width: int, random: Any) -> None:
    """Carve by depth-first search, which gives long winding corridors and few junctions."""
    stack = [0]
    while stack:
        cell = _random_neighbour(stack[-1], width, sides, True, random)
        if cell == stack[-1]:
            stack.pop()
        else:
            _remove_wall(sides, width, stack[-1], cell)
            stack.append(cell)


def _find_root(parents: list[int], cell: int) -> int:
    """Do what `UnionFind.root` does. Compiled code can take no object, and its helpers must be in its own file."""
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


def _kruskal(sides: bytearray, width: int, random: Any) -> None:
    """Remove walls in random order wherever they part two regions, which gives many short dead ends."""
    parents = list(range(len(sides)))
    # A cell's east wall has the number 2 * cell, and its north wall 2 * cell + 1.
    walls = [2 * cell for cell in parents if cell % width < width - 1]
    walls += [2 * cell + 1 for cell in range(len(sides) - width)]
    for last in range(len(walls) - 1, 0, -1):  # as `Random.shuffle` does
        drawn = _randrange(random, last + 1)
        walls[last], walls[drawn] = walls[drawn], walls[last]
    for wall in walls:
        cell = wall // 2
        beyond = cell + (width if wall % 2 else 1)
        one, other = _find_root(parents, cell), _find_root(parents, beyond)
        if one != other:
            parents[one] = other
            _remove_wall(sides, width, cell, beyond)


def _wilson(sides: bytearray, width: int, random: Any) -> None:
    """Carve by loop-erased random walks, which makes every perfect maze equally likely."""
    in_tree = [False] * len(sides)
    onward = [0] * len(sides)
    height = len(sides) // width
    in_tree[height // 2 * width + width // 2] = True  # any root would do; the centre is quickest
    for origin in range(len(sides)):
        cell = origin
        while not in_tree[cell]:  # overwriting `onward` erases the walk's loops
            onward[cell] = _random_neighbour(cell, width, sides, False, random)
            cell = onward[cell]
        cell = origin
        while not in_tree[cell]:
            in_tree[cell] = True
            _remove_wall(sides, width, cell, onward[cell])
            cell = onward[cell]


GENERATORS = {
    kind: HotLoop(carve, {_randrange: _randrange_compiled})
    for kind, carve in (("dfs", _depth_first), ("kruskal", _kruskal), ("wilson", _wilson))
}


def generate(kind: str, width: int, height: int, seed: int, loops: float = 0) -> Grid:
    """Generate a perfect maze, and then remove the share `loops` of its inner walls."""
    check_size(width, height)
    random = Random(f"maze {seed}")
    sides = bytearray(width * height)
    if is_compiling():
        version, words, _ = random.getstate()
        GENERATORS[kind](sides, width, twister := array("I", words))
        if loops:
            random.setstate((version, tuple(twister), None))
    else:
        GENERATORS[kind](sides, width, random)
    if loops:
        closed = ~np.frombuffer(sides, np.uint8)
        east = np.flatnonzero(closed & EAST)
        walls = [(cell, cell + 1) for cell in east[east % width < width - 1].tolist()]
        walls += [(cell, cell + width) for cell in np.flatnonzero(closed[:-width] & NORTH).tolist()]
        for wall in random.sample(walls, round(loops * len(walls))):
            _remove_wall(sides, width, *wall)
    return Grid(kind, width, height, bytes(sides), (0,), (width * height - 1,))
