"""A maze changes at given steps, and so passes through *periods*. Only the maze, options and seed decide them.

A closed passage has a gate at each end, so robots do not see its exits. One that is inside still gets out.
One that is *shut in* at a node, with all its exits closed, waits there for the first to open.
"""

import math
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from random import Random
from typing import NamedTuple

from node_daemon.protocol.errors import InputError, printable
from sim_harness.mazes.graph import round_length
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Layout, Maze, passages_from
from sim_harness.mazes.shortest_routes import UnionFind, nearest_first
from sim_harness.runs.changes_file import MAX_CHANGES, WrittenChange, parse
from sim_harness.runs.events import EventSink, change_event


class Change(NamedTuple):
    step: float
    verb: str  # close, open or goal
    subjects: tuple[int, ...]  # an exit of each passage, or the new goals' nodes


class Period(NamedTuple):
    """From `step` on, the passages of these exits are closed, and these nodes are the goals."""

    step: float
    closed: frozenset[int]
    goals: frozenset[int]


class WayOut(NamedTuple):
    step: float
    exits: Sequence[int]


@dataclass(frozen=True)
class Timetable:
    """A timetable has a layout's changes, in the order of their steps. Most runs have none."""

    layout: Layout
    changes: Sequence[Change] = ()

    @cached_property
    def periods(self) -> list[Period]:
        periods = [Period(0, frozenset(), self.layout.goals)]
        for change in self.changes:
            period = _after(change, periods[-1], self.layout)
            if period.step == periods[-1].step:
                periods.pop()
            periods.append(period)
        return periods

    @cached_property
    def closes_passages(self) -> bool:
        return any(change.verb == "close" for change in self.changes)

    def at(self, step: float) -> Period:
        return self.periods[self._index_at(step) if self.changes else 0]

    def way_out(self, node: int, step: float) -> WayOut:
        """Return when a robot that stands at the node can go on, and by which exits. None may ever open."""
        exits = self.layout.exits(node)
        if not self.changes:
            return WayOut(step, exits)
        for index in range(self._index_at(step), len(self.periods)):
            period = self.periods[index]
            if open_exits := [each for each in exits if each not in period.closed]:
                return WayOut(max(step, period.step), open_exits)
        return WayOut(step, [])

    def _index_at(self, step: float) -> int:
        return bisect_right(self.periods, step, key=lambda period: period.step) - 1


class ChangeLog:
    """This writes a timetable's changes into the event log, each before the first visit that it bears on."""

    def __init__(self, timetable: Timetable, place_of: Callable[[int], str], log: EventSink) -> None:
        self._layout, self._place_of, self._log = timetable.layout, place_of, log
        self._pending = deque(timetable.changes)

    def write_up_to(self, step: float) -> None:
        while self._pending and self._pending[0].step <= step:
            at, verb, subjects = self._pending.popleft()
            for each in subjects:
                if verb == "goal":
                    self._log(change_event(at, verb, self._place_of(each)))
                else:
                    place = self._place_of(self._layout.origin(each))
                    self._log(change_event(at, verb, place, exit=self._layout.label[each]))


def _after(change: Change, period: Period, layout: Layout) -> Period:
    if change.verb == "goal":
        return Period(change.step, period.closed, frozenset(change.subjects))
    exits = {*change.subjects, *(layout.back[each] for each in change.subjects)}
    closed = period.closed | exits if change.verb == "close" else period.closed - exits
    return Period(change.step, closed, period.goals)


def ways_to(layout: Layout, targets: frozenset[int], closed: frozenset[int]) -> dict[int, tuple[float, int]]:
    """Return for each node within reach its distance to the nearest target, and the exit to take, which is -1 there."""

    def onward(node: int, _: int) -> list[tuple[float, int, int]]:
        exits = (each for each in layout.exits(node) if each not in closed)
        return [(layout.length[each], layout.target[each], layout.back[each]) for each in exits]

    found = nearest_first(len(layout), ((node, -1) for node in sorted(targets)), onward)
    return {node: (distance, exit) for distance, node, exit in found}


def later_goal_cells(text: str, maze: Maze) -> list[int]:
    """Return the cells to which the listed changes move the goal. Each needs a node."""
    return [cell for change in parse(text) if change.verb == "goal" for cell in _cells_of(change, maze)]


def listed_changes(text: str, maze: Maze, layout: Layout) -> list[Change]:
    """Find the nodes and passages that the listed changes name."""
    node_at = {cell: node for node, cell in enumerate(layout.cell)}
    exits_through = _exits_through_cells(maze, layout)
    changes = []
    closed: set[int] = set()
    for written in sorted(parse(text), key=lambda change: change.step):
        cells = _cells_of(written, maze)
        if written.verb == "goal":
            if not cells or not node_at.keys() >= set(cells):
                raise _error(written, "name a place for the goal that robots can reach from a start")
            changes.append(Change(written.step, "goal", tuple(node_at[cell] for cell in cells)))
            continue
        if len(set(cells)) != 2:
            raise _error(written, f"name two places of the passage, each like {maze.example_place}")
        one, other = (exits_through.get(cell, {}) for cell in cells)
        apart = {each: abs(one[each] - other[each]) for each in one.keys() & other.keys()}
        if not apart:
            advice = ". To open a wall, draw the maze without it, and close that passage at step 0"
            raise _error(written, f"no one passage leads through both{advice * (written.verb == 'open')}")
        exits = tuple(sorted(each for each in apart if apart[each] == min(apart.values())))
        if written.verb == "open" and closed.isdisjoint(exits):
            raise _error(written, "that passage has not been closed before")
        closed.update(exits)
        changes.append(Change(written.step, written.verb, exits))
    return changes


def _error(change: WrittenChange, problem: object) -> InputError:
    return InputError(f"--changes: `{printable(change.text[:80])}`: {problem}")


def _cells_of(change: WrittenChange, maze: Maze) -> list[int]:
    places = change.words
    if isinstance(maze, Grid):
        numbers = [number for word in places for number in re.findall(r"[^\s,;()]+", word)]
        places = [",".join(numbers[index : index + 2]) for index in range(0, len(numbers), 2)]
    try:
        return [maze.cell_at(place, "place") for place in places]
    except InputError as error:
        raise _error(change, error) from None


def _exits_through_cells(maze: Maze, layout: Layout) -> dict[int, dict[int, int]]:
    """Return for each cell the passages that it lies on, by their lower exits, and how far along each it is."""
    stops = set(layout.cell)
    exits_through: dict[int, dict[int, int]] = {}
    for node, origin in enumerate(layout.cell):
        for exit, passage in zip(layout.exits(node), passages_from(maze, origin, stops), strict=True):
            if exit <= layout.back[exit]:
                for along, cell in enumerate([origin, *passage.cells]):
                    exits_through.setdefault(cell, {}).setdefault(exit, along)
    return exits_through


def with_regular_closures(listed: Timetable, interval: float, last_step: float, random: Random) -> Timetable:
    """Add a change at each interval: the last closure opens, and a passage of the shortest route closes."""
    if not interval or last_step / interval > MAX_CHANGES:
        raise InputError(f"--change-every: the run would be past the limit of {MAX_CHANGES:,} changes")
    choices: dict[Period, list[int]] = {}
    regular = []
    closure: tuple[int, ...] = ()
    for count in range(1, math.ceil(last_step / interval)):
        step = round_length(count * interval)
        period = listed.at(step)
        if period not in choices:
            choices[period] = list(_spare_passages(listed.layout, period))
        if closure and period.closed.isdisjoint(closure):
            regular.append(Change(step, "open", closure))
        closure = (random.choice(choices[period]),) if choices[period] else ()
        if closure:
            regular.append(Change(step, "close", closure))
    return Timetable(listed.layout, list(merge(listed.changes, regular, key=lambda change: change.step)))


def _spare_passages(layout: Layout, period: Period) -> Iterator[int]:
    """Yield the exits along the shortest route whose passage can close, since another way leads round it."""
    ways = ways_to(layout, period.goals, period.closed)
    route = []
    node = min(layout.starts, key=lambda start: ways.get(start, (math.inf,))[0])
    while node in ways and (exit := ways[node][1]) >= 0:
        route.append(exit)
        node = layout.target[exit]
    # Without the route, the maze falls into regions. One that touches the route twice is a way round.
    regions = UnionFind(len(layout))
    unusable = period.closed.union(route, (layout.back[each] for each in route))
    for each in set(range(len(layout.target))) - unusable:
        regions.join(layout.origin(each), layout.target[each])
    for goal in period.goals:
        regions.join(goal, node)
    last_touch = {regions.root(layout.target[exit]): index for index, exit in enumerate(route)}
    bypassed_to = -1
    for index, exit in enumerate(route):
        bypassed_to = max(bypassed_to, last_touch.get(regions.root(layout.origin(exit)), -1))
        if index <= bypassed_to:
            yield exit
