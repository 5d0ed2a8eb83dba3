"""Robots' distances in the maze's own steps. A lab's robots count metres, or ticks of a wheel, or nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from agent_client.trial.journal import Entry
from deploy.fleet.results.journals import RobotRun
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import rounded
from sim_harness.mazes.layout import Maze, Passage, passages_from


class Destination(NamedTuple):
    """Where one exit of a node leads, by the maze. A dead end leads back to the same exit."""

    length: float
    to: str | None
    """This is None for a junction without a board."""
    entry: int | None


class Ruler:
    def __init__(
        self, maze: Maze | None, places: Mapping[str, str], runs: Iterable[RobotRun], scale: float | None
    ):
        """`places` are by EUI-64. `scale` is the inventory's: the robots' distance for one step of the maze."""
        self._passages = _passages_of(maze, places) if maze else {}
        ratios = defaultdict[int, list[float]](list)
        for run in runs:
            for index, entry in enumerate([] if run.header["counts_cells"] else run.entries):
                # After a gap, a distance is that of several passages.
                if index not in run.gaps and entry["distance"] and (length := self._length(entry)):
                    ratios[run.header["robot"]].append(entry["distance"] / length)
        self.measured = _typical([each for own in ratios.values() for each in own]) if ratios else None
        """The scale at which the robots' distances fit the passages that they came in by."""
        self.by_robot = {robot: _typical(own) for robot, own in ratios.items()}
        self.scale = (scale or self.measured) if maze else None

    def steps(self, run: RobotRun) -> Iterator[float]:
        """Before each visit. Without an odometer, or after a reboot, the passage's length stands in."""
        scale = 1 if run.header["counts_cells"] else self.scale or 1
        for before, entry in zip([None, *run.entries], run.entries, strict=False):
            if entry["distance"]:
                yield rounded(entry["distance"] / scale)
            else:
                yield self._length(entry) or self._length_between(before, entry)

    def in_steps(self, entry: Entry, counts_cells: bool) -> float:
        """One visit's distance, before the robot's other visits are known."""
        scale = 1 if counts_cells else self.scale
        return (
            rounded(entry["distance"] / scale)
            if scale and entry["distance"]
            else self._length(entry) or entry["distance"]
        )

    def exits_at(self, node: str | None) -> set[int]:
        return set(self._passages.get(node, ()))

    def passage(self, node: str | None, label: int | None) -> Destination | None:
        return None if label is None else self._passages.get(node, {}).get(label)

    def _length_between(self, before: Entry | None, entry: Entry) -> float:
        if before is None or entry["restarted"] or entry["node"] in (None, before["node"]):
            return 0
        passage = self.passage(before["node"], before["left"])
        return passage.length if passage else 0

    def _length(self, entry: Entry) -> float:
        passage = self.passage(entry["node"], entry["entry"])
        return passage.length if passage and not entry["blocked"] else 0


def _typical(ratios: list[float]) -> float:
    return float(f"{median(ratios):.4g}")


def _passages_of(maze: Maze, places: Mapping[str, str]) -> dict[str | None, dict[int, Destination]]:
    """Follow every exit of every board. The result is by EUI-64, and then by the exit's label."""
    node_at = {}
    for node, place in places.items():
        with suppress(InputError):  # a place that somebody has added to the inventory
            node_at[maze.cell_at(place, "board")] = node
    stops = set(node_at)
    ways = {cell: list(passages_from(maze, cell, stops)) for cell in stops}

    def passage(origin: int, way: Passage) -> Destination:
        end = way.cells[-1]
        if way.dead_end:
            return Destination(2 * way.steps, node_at[origin], way.label)
        if end not in node_at:
            return Destination(way.steps, None, None)
        return Destination(way.steps, node_at[end], ways[end][way.entry_rank].label)

    return {node: {way.label: passage(cell, way) for way in ways[cell]} for cell, node in node_at.items()}
