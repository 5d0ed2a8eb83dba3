"""A maze as the robots meet it: nodes, and for each exit where it leads. This is all that an engine sees.

Exits are numbered through the whole site, node after node and by rising label. Following exit `k` brings a
robot to `target[k]`, which it enters by exit `back[k]`. For a dead end, `back[k]` is `k` itself and the length
counts both ways.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from node_daemon.protocol.eui64 import EUI64
from sim_harness.mazes.grid import DIRECTIONS, Grid

NodePlacement = Literal["junctions", "cells"]


@dataclass(frozen=True)
class Site:
    cell: Sequence[int]
    """Where in the maze each node stands."""
    first_exit: Sequence[int]
    label: Sequence[int]
    target: Sequence[int]
    back: Sequence[int]
    length: Sequence[int]
    starts: tuple[int, ...]
    goals: frozenset[int]

    def __len__(self) -> int:
        return len(self.cell)

    def exits(self, node: int) -> range:
        return range(self.first_exit[node], self.first_exit[node + 1])

    def labels(self, node: int) -> list[int]:
        return list(self.label[self.first_exit[node] : self.first_exit[node + 1]])

    def exit_labelled(self, node: int, label: int) -> int:
        return self.first_exit[node] + self.labels(node).index(label)


def node_eui64(node: int) -> EUI64:
    """A simulated node's identity, from the locally administered range."""
    return EUI64(b"\x02" + node.to_bytes(7))


def node_number(eui64: bytes) -> int:
    return int.from_bytes(eui64[1:])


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


def stops_of(grid: Grid, placement: NodePlacement) -> set[int] | None:
    return None if placement == "cells" else {*grid.starts, *grid.goals}


def place_nodes(grid: Grid, placement: NodePlacement = "junctions") -> Site:
    """Nodes at the starts, the goals and the junctions (or in every cell), as far as robots can get."""
    stops = stops_of(grid, placement)
    cells = list(grid.starts)
    node_at = {cell: node for node, cell in enumerate(cells)}
    first_exit, label, target, entry_rank, length = (array("q") for _ in range(5))
    for origin in cells:  # grows as nodes are found
        first_exit.append(len(label))
        for way in DIRECTIONS[grid.sides[origin]]:
            walk = list(corridor(grid, origin, way, stops))
            (end, heading), steps = walk[-1], len(walk)
            if stops is not None and end not in stops and len(DIRECTIONS[grid.sides[end]]) == 1:
                end, heading, steps = origin, way ^ 2, 2 * steps
            if end not in node_at:
                node_at[end] = len(cells)
                cells.append(end)
            label.append(90 * way)
            target.append(node_at[end])
            entry_rank.append(DIRECTIONS[grid.sides[end]].index(heading ^ 2))
            length.append(steps)
    first_exit.append(len(label))
    back = array("q", (first_exit[node] + rank for node, rank in zip(target, entry_rank, strict=True)))
    goals = frozenset(node_at[cell] for cell in grid.goals if cell in node_at)
    return Site(cells, first_exit, label, target, back, length, tuple(range(len(grid.starts))), goals)
