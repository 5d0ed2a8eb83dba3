"""A maze as the robots meet it: nodes, and for each exit where it leads. This is all that an engine sees.

Exits are numbered through the whole layout, node after node and by rising label. Following exit `k` brings a
robot to `target[k]`, which it enters by exit `back[k]`. For a dead end, `back[k]` is `k` itself and the length
counts both ways.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, Literal, NamedTuple

import numpy as np

from node_daemon.protocol.eui64 import EUI64
from sim_harness.mazes.graph import Graph, rounded
from sim_harness.mazes.grid import DIRECTIONS, Grid
from sim_harness.mazes.grid_tracing import UNNUMBERED, trace
from sim_harness.mazes.shortest_routes import Regions

NodePlacement = Literal["junctions", "cells", "skeleton"]
Maze = Grid | Graph
_NAMES, _SHUFFLE = 2**56 - 1, 0x9E3779B97F4A7D
_UNSHUFFLE = pow(_SHUFFLE, -1, 2**56)


@dataclass(frozen=True)
class Layout:
    cell: Sequence[int]
    """Where in the maze each node stands."""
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
        """The node that has this exit."""
        return self.target[self.back[exit_number]]

    def exit_labelled(self, node: int, label: int) -> int:
        return self.first_exit[node] + self.labels(node).index(label)


def eui64_number(node: Any) -> Any:
    """Of a node, or of each in an array of uint64. It is from the locally administered range.

    Nodes are numbered from the start outward, which no robot may learn from their names. So the number is shuffled.
    """
    mixed = (node + 1) * _SHUFFLE & _NAMES
    return 2 << 56 | (mixed ^ mixed >> 28) * _SHUFFLE & _NAMES


@lru_cache(maxsize=2**14)
def node_eui64(node: int) -> EUI64:
    return EUI64(eui64_number(node).to_bytes(8))


@lru_cache(maxsize=2**14)
def node_number(eui64: bytes) -> int:
    mixed = int.from_bytes(eui64) * _UNSHUFFLE & _NAMES
    return (mixed ^ mixed >> 28) * _UNSHUFFLE - 1 & _NAMES


def corridor(grid: Grid, cell: int, way: int, stops: set[int] | None) -> Iterator[tuple[int, int]]:
    """Each cell entered, with the direction of travel, up to a junction, a dead end or one of `stops`.

    With `stops` None, every cell is a stop.
    """
    offsets = grid.offsets
    while True:
        cell += offsets[way]
        yield cell, way
        onward = DIRECTIONS[grid.sides[cell] & ~(1 << (way ^ 2))]
        if stops is None or len(onward) != 1 or cell in stops:
            return
        way = onward[0]


def stops_of(maze: Maze, placement: NodePlacement) -> set[int] | None:
    return None if placement == "cells" else {*maze.starts, *maze.goals}


class Passage(NamedTuple):
    """One exit followed to where it first stops."""

    label: int
    cells: list[int]
    """Those entered, in order."""
    steps: float
    entry_rank: int
    """Which of the last cell's exits it comes in by, counted by rising label."""
    dead_end: bool


def passages_from(maze: Maze, origin: int, stops: set[int] | None) -> Iterator[Passage]:
    if isinstance(maze, Grid):
        for way in DIRECTIONS[maze.sides[origin]]:
            cells, headings = zip(*corridor(maze, origin, way, stops), strict=True)
            beyond = DIRECTIONS[maze.sides[cells[-1]]]
            dead_end = stops is not None and len(beyond) == 1 and cells[-1] not in stops
            steps = maze.length_along((origin, *cells))
            yield Passage(90 * way, list(cells), steps, beyond.index(headings[-1] ^ 2), dead_end)
    else:
        for label, first in enumerate(maze.leaving[origin]):
            halves = list(maze.corridor(first, stops))
            ends = list(map(maze.end_of, halves))
            onward = maze.leaving[ends[-1]]
            dead_end = stops is not None and len(onward) == 1 and ends[-1] not in stops
            yield Passage(
                label, ends, rounded(sum(map(maze.steps, halves))), onward.index(halves[-1] ^ 1), dead_end
            )


def place_nodes(maze: Maze, placement: NodePlacement = "junctions", most: int | None = None) -> Layout:
    """Nodes at the starts, the goals and the junctions (or in every cell), as far as robots can get.

    Past `most` nodes it stops, and of the result only the length means anything.
    """
    if isinstance(maze, Grid) and not maze.lengths:
        return _on_grid(maze, placement == "cells", most)
    stops, cells = stops_of(maze, placement), list(maze.starts)
    node_at = {cell: node for node, cell in enumerate(cells)}
    first_exit, label, target, entry_rank = (array("q") for _ in range(4))
    length = []
    for origin in cells:  # grows as nodes are found
        if most and len(cells) > most:
            return Layout(cells, (), (), (), (), (), (), frozenset())
        first_exit.append(len(label))
        for rank, way in enumerate(passages_from(maze, origin, stops)):
            end = origin if way.dead_end else way.cells[-1]
            if end not in node_at:
                node_at[end] = len(cells)
                cells.append(end)
            label.append(way.label)
            target.append(node_at[end])
            entry_rank.append(rank if way.dead_end else way.entry_rank)
            length.append(rounded(2 * way.steps) if way.dead_end else way.steps)
    first_exit.append(len(label))
    back = array("q", (first_exit[node] + rank for node, rank in zip(target, entry_rank, strict=True)))
    goals = frozenset(node_at[cell] for cell in maze.goals if cell in node_at)
    return Layout(cells, first_exit, label, target, back, length, tuple(range(len(maze.starts))), goals)


def _on_grid(maze: Grid, in_every_cell: bool, most: int | None) -> Layout:
    ends = len(maze.starts) + len(maze.goals)
    room = ends + (len(maze.sides) - maze.sides.count(0) if in_every_cell else maze.junctions)
    room = min(room, ends + most + 4) if most else room
    numbers = np.zeros(len(maze.sides), np.int32).data  # only the pages that are written take memory
    cells, first_exit = array("q", maze.starts) + array("q", [0]) * room, array("q", [0]) * (room + 1)
    for cell in maze.goals:
        numbers[cell] = UNNUMBERED
    for number, cell in enumerate(maze.starts, 1):
        numbers[cell] = number
    label, target, back, length = exits = [array("q", [0]) * (4 * room) for _ in range(4)]
    count = trace(
        *(maze.sides, maze.width, in_every_cell, most or room, len(maze.starts), numbers),
        *(cells, first_exit, label, target, back, length),
    )
    del cells[count:], first_exit[count + 1 :]
    for each in exits:
        del each[first_exit[-1] :]
    goals = frozenset(numbers[cell] - 1 for cell in maze.goals if numbers[cell] > 0)
    return Layout(cells, first_exit, label, target, back, length, tuple(range(len(maze.starts))), goals)


def spare_passages(layout: Layout, random: Random | None = None) -> list[int]:
    """Find one passage on each independent loop. They lie outside a spanning tree, so all can close at once."""
    regions = Regions(len(layout))
    passages = [each for each in range(len(layout.back)) if each < layout.back[each]]
    if random:
        random.shuffle(passages)
    return [each for each in passages if not regions.join(layout.target[each], layout.origin(each))]
