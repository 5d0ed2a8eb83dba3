"""A graph is a maze of named points and two-way edges. Parallel edges and self-loops are allowed.

Edge `k` has the two halves `2k` and `2k + 1`, which run in opposite directions. Lengths keep the file's unit, and
a robot covers one unit in a step. `Graph` answers the same questions as `Grid`, with its points as the cells.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from typing_extensions import Self

from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_EXITS
from sim_harness.mazes.grid import MAX_CELLS
from sim_harness.mazes.shortest_routes import nearest_first, shortest_route

Point = tuple[float, float]
Edge = tuple[int, int, float]
NamedEdge = tuple[str, str, float | None]
_MAX_LENGTH = 1e9


def round_length(length: float) -> float:
    """Remove the floating-point error from a sum of lengths: give 0.3, and not 0.30000000000000004."""
    if isinstance(length, int) or (length.is_integer() and length < 1e12):
        return int(length)
    return compact(float(f"{length:.12g}"))


def reverse_half(half: int) -> int:
    return half ^ 1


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
    """The aliases are other names that a user may give for a point."""
    width = height = None

    @classmethod
    def build(
        cls,
        kind: str,
        points: Mapping[str, Point | None],
        edges: Iterable[NamedEdge],
        directed: bool = False,
        merge_opposites: bool = True,
    ) -> Self:
        """Check the points and edges of a file, and build their graph. An edge without a length is 1 long.

        With `merge_opposites`, an edge and its opposite are one passage if they are equally long.
        """
        if not points:
            raise InputError("the graph has no nodes")
        if len(points) > MAX_CELLS:
            raise InputError("the graph is past the limit of 25 million nodes")
        kept, merged = _number_edges(points, edges, merge_opposites)
        notes = []
        if directed and (one_way := len(kept) - merged):
            reason = "robots must be able to walk back"
            notes.append(f"{one_way:,} one-way edges are taken as two-way, since {reason}")
        placed = tuple(point for point in points.values() if point and all(map(math.isfinite, point)))
        graph = cls(kind, tuple(points), tuple(kept), placed if len(placed) == len(points) else None)
        for name, degree in zip(graph.names, map(len, graph.halves_from), strict=True):
            if degree > MAX_EXITS:
                raise InputError(f"node {name!r} has {degree} edges, past the limit of {MAX_EXITS} exits")
        return replace(graph, notes=tuple(notes))

    @cached_property
    def halves_from(self) -> list[list[int]]:
        """List the halves that leave each point. An exit's label is its index in that point's list."""
        halves: list[list[int]] = [[] for _ in self.names]
        for index, (one, other, _) in enumerate(self.edges):
            halves[one].append(2 * index)
            halves[other].append(2 * index + 1)
        return halves

    def end_of(self, half: int) -> int:
        """Return the point at which a half arrives."""
        one, other, _ = self.edges[half // 2]
        return one if half % 2 else other

    def steps(self, half: int) -> float:
        """Return how many steps a robot takes along a half. That is never 0."""
        _, _, length = self.edges[half // 2]
        return compact(length or self._steps_for_zero_length)

    @cached_property
    def _steps_for_zero_length(self) -> float:
        """Return a ten-thousandth of the shortest real length, since time must pass on an edge of length 0 too."""
        return min((length for _, _, length in self.edges if length), default=1e4) / 1e4

    def corridor(self, half: int, stops: set[int] | None) -> Iterator[int]:
        """Yield each half followed, up to a junction, a dead end or one of `stops`. With None, all points are stops."""
        while True:
            yield half
            onward = self.halves_from[self.end_of(half)]
            if stops is None or len(onward) != 2 or self.end_of(half) in stops:
                return
            half = onward[1] if onward[0] == reverse_half(half) else onward[0]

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
        return sum(len(halves) >= 3 for halves in self.halves_from)

    @property
    def reachable(self) -> int:
        """Count the points that are connected to a start."""
        return len(self.distances(self.starts))

    @cached_property
    def shortest(self) -> float | None:
        """Return the length of the shortest route from any start to any goal, or None if there is no route."""
        distances = self.distances(self.starts)
        return min((round_length(distances[goal]) for goal in self.goals if goal in distances), default=None)

    def route(self) -> list[int]:
        """Return the points of a shortest route from a start to a goal, or an empty list."""
        return shortest_route(self.cells, self.starts, set(self.goals).__contains__, self._passages_from)

    def connected_to(self, origins: Sequence[int]) -> list[int]:
        return sorted(self.distances(origins))

    def distances(self, origins: Sequence[int]) -> dict[int, float]:
        """Return the distance from the nearest origin to each point within reach."""

        def onward(point: int, _: None) -> list[tuple[float, int, None]]:
            return [(length, beyond, None) for length, beyond in self._passages_from(point)]

        found = nearest_first(self.cells, ((origin, None) for origin in origins), onward)
        return {point: distance for distance, point, _ in found}

    def _passages_from(self, point: int) -> list[tuple[float, int]]:
        return [(self.steps(half), self.end_of(half)) for half in self.halves_from[point]]

    def place(self, cell: int) -> str:
        return self.names[cell]

    @property
    def example_place(self) -> str:
        return self.names[0]

    @cached_property
    def _point_by_name(self) -> dict[str, int]:
        return dict(self.aliases) | {name: index for index, name in enumerate(self.names)}

    def cell_at(self, place: str, role: str) -> int:
        """Return the point with this name or alias. `role` is "start" or "goal", for the error message."""
        if place not in self._point_by_name:
            first = self.names[0]
            raise InputError(f"the {role} {place!r} is not a node of the graph, whose first is {first!r}")
        return self._point_by_name[place]


def _number_edges(names: Iterable[str], edges: Iterable[NamedEdge], merge: bool) -> tuple[list[Edge], int]:
    """Return the edges with numbers for names, and how many were left out as the opposites of earlier ones."""
    number = {name: index for index, name in enumerate(names)}
    unpaired = defaultdict[tuple[str, str], list[float]](list)
    kept = []
    merged = 0
    for one, other, length in edges:
        length = 1.0 if length is None else length
        if one not in number or other not in number:
            raise undeclared_node_error(one, other)
        if not 0 <= length <= _MAX_LENGTH:
            edge = f"the edge from {one!r} to {other!r}"
            raise InputError(f"{edge} has the length {length:g}; it must be 0 to 1e9")
        twins = [each for each in unpaired.get((other, one), ()) if math.isclose(each, length, rel_tol=1e-6)]
        if twins and merge:
            unpaired[other, one].remove(twins[0])
            merged += 1
        else:
            unpaired[one, other].append(length)
            kept.append((number[one], number[other], length))
            if len(unpaired[one, other]) > MAX_EXITS:
                break  # the caller refuses so many exits
    return kept, merged


def undeclared_node_error(one: str | None, other: str | None) -> InputError:
    return InputError(f"the edge from {one!r} to {other!r} names a node that the file does not declare")
