"""A maze as named points and two-way edges. Parallel edges and self-loops are allowed.

Edge `k` has the two halves `2k` and `2k + 1`, which run in opposite directions. Lengths keep the file's unit, and
a robot covers one unit in a step.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_EXITS
from sim_harness.mazes.grid import MAX_CELLS
from sim_harness.mazes.shortest_routes import nearest_first, shortest_route

Point = tuple[float, float]
Edge = tuple[int, int, float]
NamedEdge = tuple[str, str, float | None]
_MAX_LENGTH = 1e9


def rounded(length: float) -> float:
    """A sum of lengths without the dust of floating point: 0.3, and not 0.30000000000000004."""
    if isinstance(length, int) or (length.is_integer() and length < 1e12):
        return int(length)
    return compact(float(f"{length:.12g}"))


@dataclass(frozen=True)
class Graph:
    format: str
    names: tuple[str, ...]
    edges: tuple[Edge, ...]
    points: tuple[Point, ...] | None = None
    starts: tuple[int, ...] = ()
    goals: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    aliases: tuple[tuple[str, int], ...] = field(default=(), compare=False)
    """Other names that a user may give for a point."""
    width = height = None

    @classmethod
    def build(
        cls,
        kind: str,
        points: Mapping[str, Point | None],
        edges: Iterable[NamedEdge],
        directed: bool = False,
        is_settled: bool = False,
    ) -> Self:
        """An edge without a length is 1 long. An edge and its opposite are one passage if equally long.

        With `is_settled`, each edge is a passage already.
        """
        if not points or len(points) > MAX_CELLS:
            raise InputError(
                "the graph is past the limit of 25 million nodes" if points else "the graph has no nodes"
            )
        number = {name: index for index, name in enumerate(points)}
        kept, unpaired = [], defaultdict[tuple[str, str], list[float]](list)
        merged = 0
        for one, other, length in edges:
            if one not in number or other not in number:
                raise InputError(
                    f"the edge from {one!r} to {other!r} names a node that the file does not declare"
                )
            if length is not None and not 0 <= length <= _MAX_LENGTH:
                raise InputError(
                    f"the edge from {one!r} to {other!r} has the length {length:g}; it must be 0 to 1e9"
                )
            length = 1.0 if length is None else length
            opposite = [
                each for each in unpaired.get((other, one), ()) if math.isclose(each, length, rel_tol=1e-6)
            ]
            if opposite and not is_settled:
                unpaired[other, one].remove(opposite[0])
                merged += 1
            else:
                unpaired[one, other].append(length)
                kept.append((number[one], number[other], length))
                if len(unpaired[one, other]) > MAX_EXITS:
                    break  # refused below
        notes = []
        if directed and (one_way := len(kept) - merged):
            notes.append(
                f"{one_way:,} one-way edges are taken as two-way, since robots must be able to walk back"
            )
        placed = tuple(point for point in points.values() if point and all(map(math.isfinite, point)))
        graph = cls(kind, tuple(points), tuple(kept), placed if len(placed) == len(points) else None)
        for name, halves in zip(graph.names, graph.leaving, strict=True):
            if len(halves) > MAX_EXITS:
                raise InputError(
                    f"node {name!r} has {len(halves)} edges, past the limit of {MAX_EXITS} exits"
                )
        return replace(graph, notes=tuple(notes))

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

    def steps(self, half: int) -> float:
        return compact(self.edges[half // 2][2] or self._no_length)

    @cached_property
    def _no_length(self) -> float:
        """What an edge of length 0 takes, since time must pass."""
        return min((length for _, _, length in self.edges if length), default=1e4) / 1e4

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
    def total_length(self) -> float:
        return sum(self.steps(2 * index) for index in range(len(self.edges)))

    @property
    def junctions(self) -> int:
        return sum(len(halves) >= 3 for halves in self.leaving)

    @property
    def reachable(self) -> int:
        return len(self.distances(self.starts))

    @cached_property
    def shortest(self) -> float | None:
        distances = self.distances(self.starts)
        return min((rounded(distances[goal]) for goal in self.goals if goal in distances), default=None)

    def route(self) -> list[int]:
        """The points of a shortest route. Empty if there is none."""
        return shortest_route(self.cells, self.starts, set(self.goals).__contains__, self._ways)

    def connected_to(self, origins: Sequence[int]) -> list[int]:
        return sorted(self.distances(origins))

    def distances(self, origins: Sequence[int]) -> dict[int, float]:
        """Of each point within reach."""
        found = nearest_first(
            self.cells,
            ((origin, None) for origin in origins),
            lambda point, _: [(*way, None) for way in self._ways(point)],
        )
        return {point: distance for distance, point, _ in found}

    def _ways(self, point: int) -> list[tuple[float, int]]:
        return [(self.steps(half), self.end_of(half)) for half in self.leaving[point]]

    def place(self, cell: int) -> str:
        return self.names[cell]

    @property
    def example_place(self) -> str:
        return self.names[0]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(self.aliases) | {name: index for index, name in enumerate(self.names)}

    def cell_at(self, place: str, role: str) -> int:
        if place not in self._numbers:
            raise InputError(
                f"the {role} {place!r} is not a node of the graph, whose first is {self.names[0]!r}"
            )
        return self._numbers[place]
