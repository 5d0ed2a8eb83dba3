"""A run folder, read into an account as far as it has been written.

An ordered run's account only grows, so a live page can be sent what is new. Any other is made afresh when events come,
as a new edition.
"""

import json
import math
import time
from array import array
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from agent_client.catalog import BUILT_IN, DEFAULT_POLICY
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import load_maze
from sim_harness.runs.events import Event
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.event_order import in_order
from sim_harness.viewer.floor import Floor, floor_of
from sim_harness.viewer.history import Account
from sim_harness.viewer.node_graph import Chart

MAX_VISITS = 2_000_000
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError, AttributeError)


def robots_named(summary: Mapping[str, Any], names: Collection[str]) -> set[int]:
    return {int(robot) for robot, name in summary.get("names", {}).items() if name in names}


class Recording:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.options = folder, folder.options()
        self.maze = None
        self.floor = Floor()
        if maze_file := folder.maze_file():
            self.maze = load_maze(str(maze_file), starts=self.options["start"], goals=self.options["goal"])
            self.floor = floor_of(self.maze, self.options.get("nodes", "junctions"))
        self.is_real, self.is_watched = self.options["engine"] == "fleet", bool(self.options.get("watched"))
        self.summary: dict[str, Any] | None = None
        self.is_growing, self.cut_short, self.edition = True, False, 0
        self.chart, paints = Chart(self.floor), folder.paints()
        self._paints = BUILT_IN[DEFAULT_POLICY].paints if paints is None else paints
        self._account = Account(self.chart, self._paints, self.tick)
        self._unordered = list[Event]() if self.is_real or self.options.get("free_running") else None
        self._offset = 0
        self._now: float = 0  # of a trial that is being watched
        self.present: dict[str, Any] | None = None
        """A watcher keeps here how the boards and the waiting robots stand now."""

    @property
    def columns(self) -> "dict[str, array[Any]]":
        return self._account.columns

    @property
    def tables(self) -> dict[str, list[Any]]:
        return self._account.tables

    @property
    def names_nodes(self) -> bool:
        """Whether a node's name says more than its place in the picture does."""
        return self.is_real or not self.floor.has_compass

    @cached_property
    def tick(self) -> float:
        """The least time worth showing: a step, or less with wheels or in seconds. On a graph, by its mean edge."""
        if self.options.get("cell_size") or self.is_watched:
            return 0.25
        usual = self.maze.total_length / self.maze.passages if self.maze and self.maze.passages else 1
        return 10.0 ** math.floor(math.log10(usual))

    @property
    def last_step(self) -> float:
        """Where time ran out, the robots went on after their last visits."""
        summary, last = self.summary or {}, max(self._account.last_step, self._now)
        is_cut = summary.get("outcome") == "timeout" and summary.get("waves") == 1 and not self.cut_short
        if is_cut and summary["arrived"] + summary["gave_up"] + summary.get("lost", 0) < summary["robots"]:
            return max(last, float(summary["max_steps"]))
        return last

    @property
    def size(self) -> int:
        """The robots of all waves. A watcher may meet more than it expected."""
        if self.is_watched and not self.summary:
            return max(int(self.options["robots"]), len({*self.columns["robot"]}))
        return int(
            (self.summary if self.is_watched and self.summary else self.options)["robots"]
            * self.options.get("waves", 1)
        )

    def catch_up(self) -> None:
        """Read the whole lines that have been added to the event log."""
        is_growing, summary = self.folder.is_being_written(), self.folder.summary()
        path, offset = self.folder.path / "events.jsonl", self._offset
        try:
            for event in self._new_events(has_ended=summary is not None):
                (self._account.add if self._unordered is None else self._unordered.append)(event)
        except _DAMAGE as error:
            raise InputError(f"{path}: the event at byte {self._offset} is damaged") from error
        if summary and summary.get("visits") and not self._offset:
            raise InputError(f"{self.folder.path} has no events to show; run it again without --no-events")
        if self._unordered is not None and (offset, self.summary) != (self._offset, summary):
            try:
                self._make_afresh(in_order(self._unordered), summary)
            except _DAMAGE as error:
                raise InputError(f"{path}: an event is damaged") from error
        self.summary, self.is_growing = summary, is_growing and not summary and not self.cut_short
        if self.is_watched and self.is_growing and self.columns["step"]:
            quiet_s = time.time() - path.stat().st_mtime
            self._now = max(self._now, round(self._account.last_step + quiet_s, 1))
        else:
            self._now = 0

    def _new_events(self, has_ended: bool) -> Iterator[Event]:
        columns = self.columns
        with (self.folder.path / "events.jsonl").open("rb") as file:
            file.seek(self._offset)
            for line in file:
                visits = max(len(columns["step"]), len(self._unordered or ()))
                self.cut_short = (
                    max(visits, len(columns["body_step"]) // 4, len(columns["body_scan"]) // 24) >= MAX_VISITS
                )
                if self.cut_short or not (has_ended or line.endswith(b"\n")):
                    break
                if line.strip():
                    yield json.loads(line)
                self._offset += len(line)

    def _make_afresh(self, events: list[Event], summary: dict[str, Any] | None) -> None:
        self._account, self.edition = Account(self.chart, self._paints, self.tick), self.edition + 1
        for event in events:
            self._account.add(event)
        if self.is_real and summary and summary["outcome"] != "interrupted":
            halted = robots_named(summary, summary.get("halted", ()))
            for visit in {each["robot"]: each for each in events if each["event"] == "visit"}.values():
                if not visit["ending"] and visit["robot"] not in halted:
                    self._account.add({**visit, "event": "fault", "kind": "lost-robots"})
