"""A maze as named points and two-way edges. Parallel edges and self-loops are allowed.

Edge `k` has the two halves `2k` and `2k + 1`, which run in opposite directions. A robot takes an edge's length,
rounded and at least 1, in steps.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from typing import Any, Self

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_EXITS
from sim_harness.mazes.grid import MAX_CELLS

Point = tuple[float, float]
Edge = tuple[int, int, float]
_MAX_LENGTH = 1e9


@dataclass(frozen=True)
class Graph:
    format: str
    names: tuple[str, ...]
    edges: tuple[Edge, ...]
    points: tuple[Point, ...] | None = None
    starts: tuple[int, ...] = ()
    goals: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    width = height = None

    @classmethod
    def build(
        cls,
        kind: str,
        points: Mapping[str, Point | None],
        edges: Iterable[tuple[str, str, float | None]],
        directed: bool = False,
    ) -> Self:
        """An edge without a length is 1 long. In a directed graph, an edge and its opposite are one passage."""
        if not points or len(points) > MAX_CELLS:
            raise InputError(
                "the graph is past the limit of 25 million nodes" if points else "the graph has no nodes"
            )
        number = {name: index for index, name in enumerate(points)}
        kept, unpaired = [], Counter[tuple[str, str]]()
        for one, other, length in edges:
            if one not in number or other not in number:
                raise InputError(
                    f"the edge from {one!r} to {other!r} names a node that the file does not declare"
                )
            if length is not None and not 0 <= length <= _MAX_LENGTH:
                raise InputError(
                    f"the edge from {one!r} to {other!r} has the length {length:g}; it must be 0 to 1e9"
                )
            if directed and unpaired[other, one]:
                unpaired[other, one] -= 1
            else:
                unpaired[one, other] += 1
                kept.append((number[one], number[other], 1.0 if length is None else length))
        one_way = unpaired.total() if directed else 0
        notes = (f"{one_way:,} one-way edges are taken as two-way, since robots must be able to walk back",)
        placed = tuple(point for point in points.values() if point and all(map(math.isfinite, point)))
        graph = cls(kind, tuple(points), tuple(kept), placed if len(placed) == len(points) else None)
        for name, halves in zip(graph.names, graph.leaving, strict=True):
            if len(halves) > MAX_EXITS:
                raise InputError(
                    f"node {name!r} has {len(halves)} edges, past the limit of {MAX_EXITS} exits"
                )
        return replace(graph, notes=notes) if one_way else graph

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """Nodes may have `x` and `y`, and edges a `length` or `weight`. A node's name is its `str`."""
        nodes = {
            str(node): (float(data["x"]), float(data["y"])) if {"x", "y"} <= data.keys() else None
            for node, data in graph.nodes(data=True)
        }
        if len(nodes) < len(graph):
            raise InputError("two nodes of the graph have the same name as text")
        edges = (
            (str(u), str(v), float(data.get("length", data.get("weight", 1))))
            for u, v, data in graph.edges(data=True)
        )
        return cls.build("networkx", nodes, edges, graph.is_directed())

    @cached_property
    def leaving(self) -> list[list[int]]:
        """The halves that leave each point. An exit's label is its place in that list."""
        halves: list[list[int]] = [[] for _ in self.names]
        for index, (one, other, _) in enumerate(self.edges):
            halves[one].append(2 * index)
            halves[other].append(2 * index + 1)
        return halves

    def end_of(self, half: int) -> int:
        one, other, _ = self.edges[half // 2]
        return one if half % 2 else other

    def steps(self, half: int) -> int:
        return max(1, round(self.edges[half // 2][2]))

    def corridor(self, half: int, stops: set[int] | None) -> Iterator[int]:
        """Each half followed, up to a junction, a dead end or one of `stops`. With None, every point is a stop."""
        while True:
            yield half
            onward = self.leaving[self.end_of(half)]
            if stops is None or len(onward) != 2 or self.end_of(half) in stops:
                return
            half = onward[onward[0] == half ^ 1]

    @property
    def cells(self) -> int:
        return len(self.names)

    @property
    def passages(self) -> int:
        return len(self.edges)

    @property
    def total_length(self) -> int:
        return sum(self.steps(2 * index) for index in range(len(self.edges)))

    @property
    def junctions(self) -> int:
        return sum(len(halves) >= 3 for halves in self.leaving)

    @property
    def reachable(self) -> int:
        return len(self._from_starts)

    @property
    def shortest(self) -> int | None:
        return min(
            (self._from_starts[goal] for goal in self.goals if goal in self._from_starts), default=None
        )

    @cached_property
    def _from_starts(self) -> dict[int, int]:
        return self.distances(self.starts)

    def distances(self, origins: Sequence[int]) -> dict[int, int]:
        found, frontier = dict[int, int](), sorted((0, origin) for origin in origins)
        while frontier:
            distance, point = heappop(frontier)
            if point not in found:
                found[point] = distance
                for half in self.leaving[point]:
                    heappush(frontier, (distance + self.steps(half), self.end_of(half)))
        return found

    def place(self, cell: int) -> str:
        return self.names[cell]

    @property
    def example_place(self) -> str:
        return self.names[0]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def cell_at(self, place: str, role: str) -> int:
        if place not in self._numbers:
            raise InputError(
                f"the {role} {place!r} is not a node of the graph, whose first is {self.names[0]!r}"
            )
        return self._numbers[place]
