"""These searches find shortest routes and connected regions, among points that are numbered from 0."""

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
    """Run Dijkstra's search over `size` points, and yield (distance, point, via) for each point within reach.

    `via` is whatever the caller uses to say how a point was reached. `onward` gives (length, far point, via) for each
    passage out of a point. Distances count from `start`. Without `sort_ties`, equal ones come in the order found.
    """
    seen = bytearray(size)
    queued_at = {start: list(origins)}
    distances = [start]
    while distances:
        distance = heappop(distances)
        tied = queued_at.pop(distance)
        if sort_ties:
            tied.sort()
        for point, via in tied:
            if seen[point]:
                continue
            seen[point] = 1
            yield distance, point, via
            for length, beyond, via_beyond in onward(point, via):
                if not seen[beyond]:
                    if (further := distance + length) not in queued_at:
                        queued_at[further] = []
                        heappush(distances, further)
                    queued_at[further].append((beyond, via_beyond))


def shortest_route(
    size: int,
    origins: Iterable[int],
    is_target: Callable[[int], bool],
    passages: Callable[[int], Iterable[tuple[float, int]]],
) -> list[int]:
    """Return the points from an origin to the nearest target, or none. `passages` gives (length, far point) pairs."""

    def onward(point: int, before: Any) -> list[tuple[float, int, Any]]:
        """Pass on the route so far, as a linked list that runs backward."""
        return [(length, beyond, (point, before)) for length, beyond in passages(point)]

    for _, point, before in nearest_first(size, ((origin, None) for origin in origins), onward):
        if is_target(point):
            route = [point]
            while before:
                point, before = before
                route.append(point)
            return route[::-1]
    return []


class UnionFind:
    """This tracks which points have been joined into one region. At first each point is a region of its own."""

    def __init__(self, size: int) -> None:
        self._parents = list(range(size))

    def root(self, point: int) -> int:
        """Return the point that stands for this one's region."""
        parents = self._parents
        while parents[point] != point:
            parents[point] = parents[parents[point]]
            point = parents[point]
        return point

    def join(self, one: int, other: int) -> bool:
        """Join the regions of two points, and return whether they were apart."""
        one, other = self.root(one), self.root(other)
        self._parents[one] = other
        return one != other
