"""A layout is a maze as the robots meet it: nodes, and for each exit where it leads."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, Literal, NamedTuple

import numpy as np

from node_daemon.protocol.eui64 import EUI64
from sim_harness.compiling.hot_loops import HotLoop
from sim_harness.mazes.graph import Graph, reverse_half, round_length
from sim_harness.mazes.grid import DEGREES, DIRECTIONS, OPPOSITE, SIDE, Grid
from sim_harness.mazes.shortest_routes import UnionFind

NodePlacement = Literal["junctions", "cells", "skeleton"]
Maze = Grid | Graph

_LOCALLY_ADMINISTERED = 2 << 56
_LOW_56_BITS = 2**56 - 1
_SHUFFLE = 0x9E3779B97F4A7D
_UNSHUFFLE = pow(_SHUFFLE, -1, 2**56)
_ONLY_DIRECTION = tuple(sides.bit_length() - 1 for sides in range(16))  # of a cell with one open side
_UNNUMBERED = -1


@dataclass(frozen=True)
class Layout:
    """Exits are numbered through the whole layout, node after node and by rising `label`.

    Node `n` stands in the maze's `cell[n]`, and its exits begin at `first_exit[n]`. Following exit `k` for `length[k]`
    steps brings a robot to node `target[k]`, which it enters by exit `back[k]`. For a dead end, `back[k]` is `k`
    itself and the length counts there and back.
    """

    cell: Sequence[int]
    first_exit: Sequence[int]
    label: Sequence[int]
    target: Sequence[int]
    back: Sequence[int]
    length: Sequence[float]
    starts: tuple[int, ...]
    goals: frozenset[int]

    def __len__(self) -> int:
        return len(self.cell)

    def exits(self, node: int) -> range:
        return range(self.first_exit[node], self.first_exit[node + 1])

    def labels(self, node: int) -> list[int]:
        return list(self.label[self.first_exit[node] : self.first_exit[node + 1]])

    def origin(self, exit_number: int) -> int:
        """Return the node that has this exit."""
        return self.target[self.back[exit_number]]

    def exit_labelled(self, node: int, label: int) -> int:
        return self.first_exit[node] + self.labels(node).index(label)


def eui64_number(node: Any) -> Any:
    """Return the EUI-64 of a node as an integer, or of each node in an array of uint64.

    Nodes are numbered from the start outward, which no robot may learn from their names. So the number is shuffled.
    """
    mixed = (node + 1) * _SHUFFLE & _LOW_56_BITS
    return _LOCALLY_ADMINISTERED | ((mixed ^ (mixed >> 28)) * _SHUFFLE & _LOW_56_BITS)


@lru_cache(maxsize=2**14)
def node_eui64(node: int) -> EUI64:
    return EUI64(eui64_number(node).to_bytes(8, "big"))


@lru_cache(maxsize=2**14)
def node_tag(node: int) -> str:
    return str(node_eui64(node))


@lru_cache(maxsize=2**14)
def node_number(eui64: bytes) -> int:
    """Return the node that has this EUI-64, by undoing `eui64_number`."""
    mixed = int.from_bytes(eui64, "big") * _UNSHUFFLE & _LOW_56_BITS
    return ((mixed ^ (mixed >> 28)) * _UNSHUFFLE - 1) & _LOW_56_BITS


def stops_of(maze: Maze, placement: NodePlacement) -> set[int] | None:
    """Return the cells that get a node even if they are no junction. None stands for every cell."""
    return None if placement == "cells" else {*maze.starts, *maze.goals}


class Passage(NamedTuple):
    """A passage leads from the exit with this label through `cells`, to a junction, a stop or a dead end."""

    label: int
    cells: list[int]
    steps: float
    entry_rank: int
    """The rank says by which of the last cell's exits the passage comes in, counted by rising label."""
    dead_end: bool


def passages_from(maze: Maze, origin: int, stops: set[int] | None) -> Iterator[Passage]:
    """Follow each exit of a cell, by rising label. A label is a compass bearing on a grid, and an index on a graph."""
    if isinstance(maze, Grid):
        for direction in DIRECTIONS[maze.sides[origin]]:
            cells, headings = zip(*maze.corridor(origin, direction, stops), strict=True)
            exits = DIRECTIONS[maze.sides[cells[-1]]]
            dead_end = stops is not None and len(exits) == 1 and cells[-1] not in stops
            steps = maze.length_along((origin, *cells))
            yield Passage(90 * direction, list(cells), steps, exits.index(OPPOSITE[headings[-1]]), dead_end)
    else:
        for label, first in enumerate(maze.halves_from[origin]):
            halves = list(maze.corridor(first, stops))
            points = list(map(maze.end_of, halves))
            onward = maze.halves_from[points[-1]]
            dead_end = stops is not None and len(onward) == 1 and points[-1] not in stops
            steps = round_length(sum(map(maze.steps, halves)))
            yield Passage(label, points, steps, onward.index(reverse_half(halves[-1])), dead_end)


def place_nodes(maze: Maze, placement: NodePlacement = "junctions", most: int | None = None) -> Layout:
    """Put nodes at the starts, the goals and the junctions (or in every cell), as far as robots can get.

    The search gives up past `most` nodes, and then only the `len` of the result means anything.
    """
    if isinstance(maze, Grid) and not maze.lengths:
        return _place_on_grid(maze, placement == "cells", most)
    stops = stops_of(maze, placement)
    cells = list(maze.starts)
    node_at = {cell: node for node, cell in enumerate(cells)}
    first_exit, label, target, entry_rank = (array("q") for _ in range(4))
    length = []
    for origin in cells:  # grows as nodes are found
        if most and len(cells) > most:
            return Layout(cells, (), (), (), (), (), (), frozenset())
        first_exit.append(len(label))
        for rank, passage in enumerate(passages_from(maze, origin, stops)):
            if passage.dead_end:  # it leads back to the same exit
                passage = Passage(passage.label, [origin], round_length(2 * passage.steps), rank, True)
            if (end := passage.cells[-1]) not in node_at:
                node_at[end] = len(cells)
                cells.append(end)
            label.append(passage.label)
            target.append(node_at[end])
            entry_rank.append(passage.entry_rank)
            length.append(passage.steps)
    first_exit.append(len(label))
    back = array("q", (first_exit[node] + rank for node, rank in zip(target, entry_rank, strict=True)))
    goals = frozenset(node_at[cell] for cell in maze.goals if cell in node_at)
    return Layout(cells, first_exit, label, target, back, length, tuple(range(len(maze.starts))), goals)


def _place_on_grid(maze: Grid, in_every_cell: bool, most: int | None) -> Layout:
    """Do the work of `place_nodes` by a loop that can be compiled, for a grid whose passages are all 1 long."""
    ends = len(maze.starts) + len(maze.goals)
    capacity = ends + (len(maze.sides) - maze.sides.count(0) if in_every_cell else maze.junctions)
    if most:
        capacity = min(capacity, ends + most + 4)
    numbers = np.zeros(len(maze.sides), np.int32).data  # only the pages that are written take memory
    for cell in maze.goals:
        numbers[cell] = _UNNUMBERED
    for number, cell in enumerate(maze.starts, 1):
        numbers[cell] = number
    cells = array("q", maze.starts) + array("q", [0]) * capacity
    first_exit = array("q", [0]) * (capacity + 1)
    label, target, back, length = (array("q", [0]) * (4 * capacity) for _ in range(4))
    arrays = cells, first_exit, label, target, back, length
    count = _trace(maze.sides, maze.width, in_every_cell, most or capacity, len(maze.starts), numbers, arrays)
    del cells[count:], first_exit[count + 1 :]
    for per_exit in (label, target, back, length):
        del per_exit[first_exit[-1] :]
    goals = frozenset(numbers[cell] - 1 for cell in maze.goals if numbers[cell] > 0)
    return Layout(*arrays, tuple(range(len(maze.starts))), goals)


@HotLoop
def _trace(sides: bytes, width: int, every_cell: bool, most: int, count: int, numbers: Any, out: Any) -> int:
    """Fill in the arrays of a `Layout`, outward from its first `count` nodes, and return how many nodes it has.

    `numbers` has for each cell its node plus 1, or _UNNUMBERED where a node must stand, or else 0.
    """
    cells, first_exit, label, target, back, length = out
    offsets = width, 1, -width, -1
    node = exit = 0
    while node < count <= most:
        first_exit[node] = exit
        for direction in range(4):
            if not sides[cells[node]] & SIDE[direction]:
                continue
            cell = cells[node] + offsets[direction]
            entry = OPPOSITE[direction]
            moves = 1
            while DEGREES[sides[cell]] == 2 and not (every_cell or numbers[cell]):
                heading = _ONLY_DIRECTION[sides[cell] & ~SIDE[entry]]
                cell += offsets[heading]
                entry = OPPOSITE[heading]
                moves += 1
            if DEGREES[sides[cell]] == 1 and not (every_cell or numbers[cell]):  # a dead end leads back
                cell, entry = cells[node], direction
                moves *= 2
            if numbers[cell] <= 0:
                cells[count] = cell
                count += 1
                numbers[cell] = count
            label[exit], target[exit], length[exit] = 90 * direction, numbers[cell] - 1, moves
            sides_before_entry = sides[cell] & (SIDE[entry] - 1)
            back[exit] = DEGREES[sides_before_entry]  # so far, only its rank among the target's exits
            exit += 1
        node += 1
    first_exit[node] = exit
    if node == count:  # every node has its first exit, so the ranks can become exit numbers
        for each in range(exit):
            back[each] += first_exit[target[each]]
    return count


def loop_passages(layout: Layout, random: Random | None = None) -> list[int]:
    """Find one passage on each independent loop. They lie outside a spanning tree, so all can close at once."""
    regions = UnionFind(len(layout))
    passages = [each for each in range(len(layout.back)) if each < layout.back[each]]  # by their lower exits
    if random:
        random.shuffle(passages)
    return [each for each in passages if not regions.join(layout.target[each], layout.origin(each))]
