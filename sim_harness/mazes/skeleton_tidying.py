"""Tidying a map's centre lines until each junction is one that deserves a board."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from sim_harness.mazes.grid import DIRECTIONS, Grid
from sim_harness.mazes.shortest_routes import shortest_route

_BOARDS_APART_RADII = 5
_LEAST_NOVELTY = 1.5  # in cells. In a corridor of two, a stub into a corner adds 1.4


def _is_on(islands: Any, island: int, cell: int) -> bool:
    return bool(islands.flat[cell] == island)


class Lines:
    def __init__(self, grid: Grid, sides: bytes, room: Any, clearance: Any, radius: float) -> None:
        """`room` is where the robot fits, and `clearance` the distance to the walls, clutter aside."""
        self._grid, self._room, self._clearance, self._radius = grid, room.ravel(), clearance.ravel(), radius
        self._links: dict[int, set[int]] = {
            cell: {cell + grid.offsets[way] for way in DIRECTIONS[sides[cell]]}
            for cell in np.flatnonzero(np.frombuffer(sides, dtype=np.uint8)).tolist()
        }
        self._ends: set[int] = set()

    def sides(self) -> bytes:
        sides, offsets = bytearray(len(self._grid.sides)), self._grid.offsets
        for cell, beside in self._links.items():
            sides[cell] = sum(
                1 << way for way in DIRECTIONS[self._grid.sides[cell]] if cell + offsets[way] in beside
            )
        return bytes(sides)

    def prune(self) -> None:
        """Drop the dead ends that lead nowhere new, the least first, and stop the others short of their corners."""
        while True:
            stubs = [self._walk(tip) for tip in self._tips()]
            dropped = 0
            for stub in sorted(stubs, key=self._novelty):
                # A stub into a corner adds 0.4 times the clearance, and a dead end of one cell at least 1.1 times.
                least = max(self._clearance[self._middle_at(stub[-1])], _LEAST_NOVELTY)
                if self._is_node(stub[-1]) and self._novelty(stub) <= least:
                    self._erase(stub[:-1])
                    dropped += 1
            if not dropped:
                break
        for tip in self._tips():
            stub = self._walk(tip) if self._links.get(tip) else [tip]
            covering = []
            for index, cell in enumerate(stub[:-1]):
                reach = 1.5 * (self._clearance[cell] - self._clearance[tip])
                # A cell that is near, but far along the line, lies behind a wall.
                if self._apart(tip, cell) <= reach and index <= 1.5 * reach:
                    covering.append(index)
            self._erase(stub[: max(covering, default=0)])

    def lead_round(self, islands: Any) -> None:
        """Take the lines, which were drawn as if there were no clutter, round each island of it that they cross.

        `islands` numbers each, together with the rim of free cells round it.
        """
        crossing = defaultdict[int, set[int]](set)
        for cell in self._links:
            if island := islands.flat[cell]:
                crossing[island].add(cell)
        for island, cells in crossing.items():
            shores = sorted({beside for cell in cells for beside in self._links[cell]} - cells)
            self._erase(cells)
            self._connect(shores, partial(_is_on, islands, island))

    def _connect(self, cells: list[int], is_free: Callable[[int], bool]) -> None:
        """Join these cells to each other by the shortest ways through free ones."""
        joined = set(cells[:1])
        for cell in cells[1:]:
            way = self._way(cell, joined.__contains__, lambda each: each in joined or is_free(each))
            self._lay(way)
            joined.update(way)

    def join(self, end: int, is_reached: bool) -> None:
        """Lay the shortest way from a start or a goal to the lines. One that the robot cannot get to stands alone."""
        self._ends.add(end)
        if not is_reached:
            self._step_round(end)
        elif way := self._way(end, self._links.__contains__, lambda _: True):
            self._lay(way)
        self._links.setdefault(end, set())

    def gather(self) -> None:
        """Make one crossing of junctions that lie close to each other, or to a start or a goal."""
        junctions = [cell for cell, beside in self._links.items() if len(beside) > 2]
        for centre in (*sorted(self._ends), *sorted(junctions)):
            if self._is_node(centre):
                # Junctions of neighbouring cells lie at least 1.6 times their clearance apart.
                reach = min(_BOARDS_APART_RADII * self._radius or math.inf, 1.5 * self._clearance[centre])
                walks = [self._walk(centre, first) for first in sorted(self._links[centre])]
                for walk in sorted(walks, key=len):
                    is_junction = self._is_node(walk[-1]) and walk[-1] not in (centre, *self._ends)
                    if is_junction and len(walk) <= reach and self._merge(walk):
                        break

    def _merge(self, walk: list[int]) -> bool:
        """Lead the arms of both ends of the walk to one cell, if there are four at most and room for them."""
        centre = walk[0] if walk[0] in self._ends else walk[len(walk) // 2]
        arms = [
            self._walk(node, first)
            for node, inner in ((walk[0], walk[1]), (walk[-1], walk[-2]))
            for first in sorted(self._links[node] - {inner})
        ]
        if (
            len(arms) > 4
            or len(walk) < 3 - 2 * bool(self._clearance[centre] > 1.5)
            or any(arm[-1] in walk for arm in arms)
        ):
            return False
        cuts = [min(len(walk) // 2 + 2, (len(arm) + 1) // 2, len(arm) - 1) for arm in arms]
        inner = {*walk, *(cell for arm, cut in zip(arms, cuts, strict=True) for cell in arm[:cut])}
        limit = 2 * len(walk) + 6

        def ways_in(order: Iterable[int]) -> list[list[int]] | None:
            """Lead each arm to the centre in turn, round the ways of those before it."""
            ways, used = [], set[int]()

            def is_free(cell: int) -> bool:
                is_spare = cell in inner or cell not in self._links
                return is_spare and cell not in used and self._apart(cell, centre) < limit

            for start in order:
                if not (way := self._way(start, centre.__eq__, is_free)):
                    return None
                ways.append(way)
                used.update(way[:-1])
            return ways if len({way[-2] for way in ways}) == len(ways) else None

        # In a bad order, one arm has to go the whole way round another.
        best, shortest = None, math.inf
        tips = [arm[cut] for arm, cut in zip(arms, cuts, strict=True)]
        for ways in filter(None, map(ways_in, permutations(tips))):
            detours = sum(len(way) - 1 - self._hops_apart(way[0], centre) for way in ways)
            if detours < shortest:
                best, shortest = ways, detours
            if not detours:
                break
        if not best:
            return False
        self._erase(inner)
        self._links[centre] = set()
        for way in best:
            self._lay(way)
        return True

    def _step_round(self, cell: int) -> None:
        """Take a cell out of the lines, and join its neighbours another way if there is one."""
        beside = sorted(self._links.get(cell, ()))
        self._erase([cell] if beside else [])
        self._room[cell] = False
        self._connect(beside, lambda _: True)

    def _way(self, start: int, is_there: Callable[[int], bool], is_free: Callable[[int], bool]) -> list[int]:
        """Find the straightest of the shortest ways through the robot's room. It is empty if there is none."""

        def search(length_into: Callable[[int], float]) -> list[int]:
            def ways(cell: int) -> list[tuple[float, int]]:
                beside = self._grid.neighbours(cell)
                return [(length_into(each), each) for each in beside if self._room[each] and is_free(each)]

            return shortest_route(len(self._grid.sides), [start], is_there, ways)

        if len(way := search(lambda _: 1)) < 3:
            return way
        # An L has as many cells as the staircase along its diagonal, but is longer to drive.
        return search(
            lambda cell: 1 + (self._apart(start, cell) + self._apart(cell, way[-1])) / len(way) ** 2
        )

    def _tips(self) -> list[int]:
        return [cell for cell, beside in self._links.items() if len(beside) == 1 and cell not in self._ends]

    def _is_node(self, cell: int) -> bool:
        return cell in self._ends or len(self._links.get(cell, ())) > 2

    def _walk(self, start: int, first: int | None = None) -> list[int]:
        """Along a line to the next node or tip."""
        walk = [start, next(iter(self._links[start])) if first is None else first]
        while len(self._links[walk[-1]]) == 2 and walk[-1] not in self._ends and walk[-1] != start:
            one, other = self._links[walk[-1]]
            walk.append(other if one == walk[-2] else one)
        return walk

    def _novelty(self, stub: list[int]) -> float:
        """How far the space round a stub reaches beyond that round its root."""
        root = self._middle_at(stub[-1])
        reach = max(self._apart(cell, root) + self._clearance[cell] for cell in stub)
        return float(reach - self._clearance[root])

    def _middle_at(self, junction: int) -> int:
        """In a room of a few cells, the lines may fork just beside its middle."""
        cells = (junction, *sorted(self._links.get(junction, ())))
        return max(cells, key=lambda cell: int(self._clearance[cell] - self._clearance[junction] >= 1))

    def _apart(self, one: int, other: int) -> float:
        return math.dist(divmod(one, self._grid.width), divmod(other, self._grid.width))

    def _hops_apart(self, one: int, other: int) -> int:
        width = self._grid.width
        return abs(one // width - other // width) + abs(one % width - other % width)

    def _lay(self, way: list[int]) -> None:
        for one, other in pairwise(way):
            self._links.setdefault(one, set()).add(other)
            self._links.setdefault(other, set()).add(one)

    def _erase(self, cells: Iterable[int]) -> None:
        for cell in cells:
            for beside in self._links.pop(cell, ()):
                self._links[beside].discard(cell)
