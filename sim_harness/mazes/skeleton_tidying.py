"""Tidying edits a map's centre lines until each junction is one that deserves a board.

A *tip* is the last cell of a dead end, and a *spur* is the line from a tip to the next node. A *node* is a junction,
a start or a goal, and its *arms* are the lines that leave it. Distances are in cells.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from sim_harness.mazes.clearance import Clearance
from sim_harness.mazes.grid import DIRECTIONS, SIDE, Grid, Mask
from sim_harness.mazes.shortest_routes import shortest_route

_BOARDS_APART_RADII = 5
_LEAST_PROTRUSION = 1.5  # in a corridor of two cells, a spur into a corner protrudes by 1.4

_Route = list[int]
_CellTest = Callable[[int], bool]


def _is_on(islands: Any, island: int, cell: int) -> bool:
    return bool(islands.flat[cell] == island)


class SkeletonGraph:
    """This holds a skeleton as links between adjacent cells, so that lines can be erased and drawn."""

    def __init__(self, grid: Grid, sides: bytes, fits: Mask, clearance: Clearance, radius: float) -> None:
        """`fits` is where the robot can be, and `clearance` is the distance to the walls, clutter aside."""
        self._grid = grid
        self._fits, self._clearance = fits.ravel(), clearance.ravel()
        self._radius = radius
        self._links: dict[int, set[int]] = {
            cell: {cell + grid.offsets[direction] for direction in DIRECTIONS[sides[cell]]}
            for cell in np.flatnonzero(np.frombuffer(sides, dtype=np.uint8)).tolist()
        }
        self._ends: set[int] = set()

    def sides(self) -> bytes:
        """Return the links in the form of `Grid.sides`."""
        sides, offsets = bytearray(len(self._grid.sides)), self._grid.offsets
        for cell, linked in self._links.items():
            directions = DIRECTIONS[self._grid.sides[cell]]
            sides[cell] = sum(SIDE[each] for each in directions if cell + offsets[each] in linked)
        return bytes(sides)

    def prune_spurs(self) -> None:
        """Erase the spurs that lead nowhere new, the least first, and stop the others short of their corners."""
        has_erased = True
        while has_erased:
            has_erased = False
            for spur in sorted(map(self._follow, self._tips()), key=self._protrusion):
                # A spur into a corner adds 0.4 times the clearance, and a dead end of one cell at least 1.1 times.
                least = max(self._clearance[self._middle_at(spur[-1])], _LEAST_PROTRUSION)
                if self._is_node(spur[-1]) and self._protrusion(spur) <= least:
                    self._erase(spur[:-1])
                    has_erased = True
        for tip in self._tips():
            spur = self._follow(tip) if self._links.get(tip) else [tip]
            new_tip = 0  # the farthest cell whose own free space covers the tip
            for index, cell in enumerate(spur[:-1]):
                reach = 1.5 * (self._clearance[cell] - self._clearance[tip])
                # A cell that is near, but far along the line, lies behind a wall.
                if self._distance(tip, cell) <= reach and index <= 1.5 * reach:
                    new_tip = index
            self._erase(spur[:new_tip])

    def route_round(self, islands: Any) -> None:
        """Lead the lines round each island of clutter that they cross. `islands` labels each, with its free rim."""
        crossing = defaultdict[int, set[int]](set)
        for cell in self._links:
            if island := islands.flat[cell]:
                crossing[island].add(cell)
        for island, cells in crossing.items():
            loose_ends = sorted({beside for cell in cells for beside in self._links[cell]} - cells)
            self._erase(cells)
            self._connect(loose_ends, partial(_is_on, islands, island))

    def _connect(self, cells: list[int], is_allowed: _CellTest) -> None:
        """Join these cells to each other by the shortest routes through allowed ones."""
        joined = set(cells[:1])
        for cell in cells[1:]:
            route = self._route(cell, joined.__contains__, lambda each: each in joined or is_allowed(each))
            self._draw(route)
            joined.update(route)

    def attach_end(self, end: int, is_reachable: bool) -> None:
        """Draw the shortest route from a start or a goal to the lines. An unreachable one is cut out of them."""
        self._ends.add(end)
        if is_reachable:
            self._draw(self._route(end, self._links.__contains__, lambda _: True))
        else:
            loose_ends = sorted(self._links.get(end, ()))
            if loose_ends:
                self._erase([end])
            self._fits[end] = False
            self._connect(loose_ends, lambda _: True)
        self._links.setdefault(end, set())

    def merge_close_junctions(self) -> None:
        """Make one crossing of junctions that lie close to each other, or to a start or a goal."""
        junctions = [cell for cell, linked in self._links.items() if len(linked) > 2]
        for node in filter(self._is_node, (*sorted(self._ends), *sorted(junctions))):
            # Junctions of neighbouring cells lie at least 1.6 times their clearance apart.
            reach = 1.5 * self._clearance[node]
            if self._radius:
                reach = min(_BOARDS_APART_RADII * self._radius, reach)
            arms = [self._follow(node, first) for first in sorted(self._links[node])]
            for arm in sorted(arms, key=len):
                leads_to_junction = self._is_node(arm[-1]) and arm[-1] not in (node, *self._ends)
                if leads_to_junction and len(arm) <= reach and self._merge_nodes(arm):
                    break

    def _merge_nodes(self, bridge: _Route) -> bool:
        """Lead the other arms of the nodes at both ends of a line to one cell. Return whether that could be done."""
        centre = bridge[0] if bridge[0] in self._ends else bridge[len(bridge) // 2]
        arms = [self._follow(bridge[0], first) for first in sorted(self._links[bridge[0]] - {bridge[1]})]
        arms += [self._follow(bridge[-1], first) for first in sorted(self._links[bridge[-1]] - {bridge[-2]})]
        is_cramped = len(bridge) < 3 and self._clearance[centre] <= 1.5
        if len(arms) > 4 or is_cramped or any(arm[-1] in bridge for arm in arms):
            return False
        # The bridge and the first cells of each arm are drawn anew.
        cuts = [min(len(bridge) // 2 + 2, (len(arm) + 1) // 2, len(arm) - 1) for arm in arms]
        redrawn = {*bridge, *(cell for arm, cut in zip(arms, cuts, strict=True) for cell in arm[:cut])}
        loose_ends = [arm[cut] for arm, cut in zip(arms, cuts, strict=True)]
        best, least_detour = [], math.inf
        for order in permutations(loose_ends):  # in a bad order, one arm has to go right round another
            if routes := self._disjoint_routes(order, centre, redrawn, 2 * len(bridge) + 6):
                detour = sum(len(route) - 1 - self._manhattan(route[0], centre) for route in routes)
                if detour < least_detour:
                    best, least_detour = routes, detour
                if not detour:
                    break
        if best:
            self._erase(redrawn)
            self._links[centre] = set()
            for route in best:
                self._draw(route)
        return bool(best)

    def _disjoint_routes(
        self, cells: Iterable[int], centre: int, spare: set[int], reach: int
    ) -> list[_Route]:
        """Route each cell in turn to the centre, keeping within `reach` of it. Return no routes unless all succeed.

        A route may not touch an earlier one, nor any cell of the lines that is not `spare`.
        """
        routes = []
        used: set[int] = set()

        def is_allowed(cell: int) -> bool:
            is_vacant = cell in spare or cell not in self._links
            return is_vacant and cell not in used and self._distance(cell, centre) < reach

        for start in cells:
            if not (route := self._route(start, centre.__eq__, is_allowed)):
                return []
            routes.append(route)
            used.update(route[:-1])
        return routes if len({route[-2] for route in routes}) == len(routes) else []

    def _route(self, start: int, is_target: _CellTest, is_allowed: _CellTest) -> _Route:
        """Find the straightest of the shortest routes through allowed cells where the robot fits. It may be empty."""

        def search(cost_of: Callable[[int], float]) -> _Route:
            def passages(cell: int) -> list[tuple[float, int]]:
                beside = self._grid.neighbours(cell)
                return [(cost_of(each), each) for each in beside if self._fits[each] and is_allowed(each)]

            return shortest_route(len(self._grid.sides), [start], is_target, passages)

        if len(route := search(lambda _: 1)) < 3:
            return route
        # An L has as many cells as the staircase along its diagonal, but is longer to drive.
        end, scale = route[-1], len(route) ** 2
        return search(lambda cell: 1 + (self._distance(start, cell) + self._distance(cell, end)) / scale)

    def _tips(self) -> list[int]:
        """Return the last cell of each dead end, unless it is a start or a goal."""
        return [cell for cell, linked in self._links.items() if len(linked) == 1 and cell not in self._ends]

    def _is_node(self, cell: int) -> bool:
        return cell in self._ends or len(self._links.get(cell, ())) > 2

    def _follow(self, start: int, first: int | None = None) -> _Route:
        """Return the line from `start`, through `first` or else its only neighbour, to the next node or tip."""
        line = [start, next(iter(self._links[start])) if first is None else first]
        while len(self._links[line[-1]]) == 2 and line[-1] not in self._ends and line[-1] != start:
            one, other = self._links[line[-1]]
            line.append(other if one == line[-2] else one)
        return line

    def _protrusion(self, spur: _Route) -> float:
        """Measure how far the free space round a spur reaches beyond the free space round its root."""
        root = self._middle_at(spur[-1])
        reach = max(self._distance(cell, root) + self._clearance[cell] for cell in spur)
        return float(reach - self._clearance[root])

    def _middle_at(self, junction: int) -> int:
        """Return the junction, or a roomier neighbour: in a room of a few cells, lines may fork beside its middle."""
        for cell in sorted(self._links.get(junction, ())):
            if self._clearance[cell] - self._clearance[junction] >= 1:
                return cell
        return junction

    def _distance(self, one: int, other: int) -> float:
        return math.dist(divmod(one, self._grid.width), divmod(other, self._grid.width))

    def _manhattan(self, one: int, other: int) -> int:
        width = self._grid.width
        return abs(one // width - other // width) + abs(one % width - other % width)

    def _draw(self, route: _Route) -> None:
        for one, other in pairwise(route):
            self._links.setdefault(one, set()).add(other)
            self._links.setdefault(other, set()).add(one)

    def _erase(self, cells: Iterable[int]) -> None:
        for cell in cells:
            for beside in self._links.pop(cell, ()):
                self._links[beside].discard(cell)
