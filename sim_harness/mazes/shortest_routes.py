"""Shortest ways and connected regions, among points that are numbered from 0."""

from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import Any, TypeVar

_Via = TypeVar("_Via")


def nearest_first(
    size: int,
    origins: Iterable[tuple[int, _Via]],
    onward: Callable[[int, _Via], Iterable[tuple[float, int, _Via]]],
    start: float = 0,
    sort_ties: bool = False,
) -> Iterator[tuple[float, int, _Via]]:
    """Dijkstra's search: each point within reach, with its distance and whatever says how it was reached.

    `onward` gives the ways out of a point in that same form. Equally distant points come in the order found.
    """
    seen, due, distances = bytearray(size), {start: list(origins)}, [start]
    while distances:
        distance = heappop(distances)
        for point, via in sorted(due.pop(distance)) if sort_ties else due.pop(distance):
            if seen[point]:
                continue
            seen[point] = 1
            yield distance, point, via
            for length, beyond, by in onward(point, via):
                if not seen[beyond]:
                    if (further := distance + length) not in due:
                        due[further] = []
                        heappush(distances, further)
                    due[further].append((beyond, by))


def shortest_route(
    size: int,
    origins: Iterable[int],
    is_there: Callable[[int], bool],
    ways: Callable[[int], Iterable[tuple[float, int]]],
) -> list[int]:
    """Its points, both ends included, or none. `ways` gives the length and the far end of each way out of a point."""

    def onward(point: int, before: Any) -> list[tuple[float, int, Any]]:
        return [(length, beyond, (point, before)) for length, beyond in ways(point)]

    for _, point, before in nearest_first(size, ((origin, None) for origin in origins), onward):
        if is_there(point):
            way = [point]
            while before:
                point, before = before
                way.append(point)
            return way[::-1]
    return []


class Regions:
    """Union-find. At first each point is a region of its own."""

    def __init__(self, size: int) -> None:
        self._leaders = list(range(size))

    def of(self, point: int) -> int:
        leaders = self._leaders
        while leaders[point] != point:
            leaders[point] = leaders[leaders[point]]
            point = leaders[point]
        return point

    def join(self, one: int, other: int) -> bool:
        """Whether they were apart."""
        one, other = self.of(one), self.of(other)
        self._leaders[one] = other
        return one != other
