"""A recording reads a run folder into a history, as far as the folder has been written.

An ordered run's history only grows. Any other is rebuilt when events come, and its `generation` then rises.
"""

import json
import math
import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from agent_client.policies.cairn import CAIRN
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import round_length
from sim_harness.mazes.load import load_maze
from sim_harness.runs.changes import later_goal_cells
from sim_harness.runs.events import Event
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.event_order import in_order
from sim_harness.viewer.floor import Floor, floor_of
from sim_harness.viewer.history import History
from sim_harness.viewer.node_graph import NodeGraph

MAX_VISITS = 2_000_000
_DAMAGE_ERRORS = (ValueError, LookupError, TypeError, OverflowError, AttributeError)


def robots_named(summary: Mapping[str, Any], names: Collection[str]) -> set[int]:
    """Return the numbers of the real robots that have these names."""
    return {int(robot) for robot, name in summary.get("names", {}).items() if name in names}


class Recording:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.options = folder, folder.options()
        self.maze = None
        self.floor = Floor()
        if maze_file := folder.maze_file():
            self.maze = load_maze(str(maze_file), starts=self.options["start"], goals=self.options["goal"])
            self.floor = floor = floor_of(self.maze, self.options.get("nodes", "junctions"))
            floor.add_stops(later_goal_cells(self.options.get("changes") or "", self.maze))
        self.task: str = self.options.get("task", "search")
        if self.task == "cover":
            self.floor.goals = []
        self.is_real = self.options["engine"] == "fleet"
        self.is_watched = bool(self.options.get("watched"))
        # A node's name is shown if it says more than its place in the picture does.
        self.shows_node_names = self.is_real or not self.floor.has_compass
        self.summary: dict[str, Any] | None = None
        self.present: dict[str, Any] | None = None
        """A watcher keeps here how the boards and the waiting robots stand now."""
        self.is_growing = True
        self.is_cut_short = False
        self.generation = 0
        self.graph = NodeGraph(self.floor)
        paints = folder.paints()  # a folder that names none means those of `cairn`, whatever the default is
        self._paints = CAIRN.paints if paints is None else paints
        self._start_history()
        self._unordered = list[Event]() if self.is_real or self.options.get("free_running") else None
        self._offset = 0
        self._trial_time_s: float = 0  # it runs on between the events of a trial that is being watched

    def _start_history(self) -> None:
        self.history = History(self.graph, self._paints, self.tick, self.is_real)
        self.columns, self.tables = self.history.columns, self.history.tables

    @cached_property
    def tick(self) -> float:
        """The tick is the least time worth showing: a step, or less with wheels, in seconds or with short edges."""
        if self.options.get("cell_size") or self.is_watched:
            return 0.25
        mean_edge = self.maze.total_length / self.maze.passages if self.maze and self.maze.passages else 1
        return 10.0 ** math.floor(math.log10(mean_edge))

    @property
    def last_step(self) -> float:
        """The run ends at its last event, or at its time limit if robots were still moving then."""
        summary, last = self.summary or {}, max(self.history.last_step, self._trial_time_s)
        if self.is_cut_short or summary.get("outcome") == "unreachable" or summary.get("waves") != 1:
            return last
        at_rest = 0 if self.task == "ferry" else summary["arrived"]
        if at_rest + summary["gave_up"] + summary.get("lost", 0) < summary["robots"]:
            return max(last, float(summary["max_steps"]))
        return last

    @property
    def robot_count(self) -> int:
        """The count covers all waves. A watcher may meet more robots than it expected."""
        robots = self.options["robots"]
        if self.is_watched:
            robots = self.summary["robots"] if self.summary else max(robots, len({*self.columns["robot"]}))
        return int(robots * self.options.get("waves", 1))

    def catch_up(self) -> None:
        """Read the whole lines that have been added to the event log."""
        is_being_written, summary = self.folder.is_being_written(), self.folder.summary()
        path, old_offset = self.folder.path / "events.jsonl", self._offset
        add = self.history.add if self._unordered is None else self._unordered.append
        revisions = self.history.timeline.revisions
        try:
            for event in self._new_events(has_ended=summary is not None):
                add(event)
            self.history.add_spans()
        except _DAMAGE_ERRORS as error:
            raise InputError(f"{path}: the event at byte {self._offset} is damaged") from error
        if self.history.timeline.revisions > revisions:  # a page must fetch those events again
            self.generation += 1
        if summary and summary.get("visits") and not self._offset:
            raise InputError(f"{self.folder.path} has no events to show; run it again without --no-events")
        if self._unordered is not None and (self._offset != old_offset or summary != self.summary):
            try:
                self._rebuild(in_order(self._unordered), summary)
            except _DAMAGE_ERRORS as error:
                raise InputError(f"{path}: an event is damaged") from error
        self.summary = summary
        self.is_growing = is_being_written and not summary and not self.is_cut_short
        if self.is_watched and self.is_growing and self.columns["step"]:
            quiet_s = time.time() - path.stat().st_mtime
            self._trial_time_s = max(self._trial_time_s, round(self.history.last_step + quiet_s, 1))
        else:
            self._trial_time_s = 0

    def _new_events(self, has_ended: bool) -> Iterator[Event]:
        """Yield the unread events, up to the limit of what a page can hold."""
        visits = self.columns["step"] if self._unordered is None else self._unordered
        moves, scans = self.columns["body_step"], self.columns["body_scan"]
        max_moves, max_scan_bytes = 4 * MAX_VISITS, 24 * MAX_VISITS
        with (self.folder.path / "events.jsonl").open("rb") as file:
            file.seek(self._offset)
            for line in file:
                has_too_many_moves = len(moves) >= max_moves or len(scans) >= max_scan_bytes
                self.is_cut_short = len(visits) >= MAX_VISITS or has_too_many_moves
                if self.is_cut_short or not (has_ended or line.endswith(b"\n")):
                    break
                if line.strip():
                    event = json.loads(line)
                    event["step"] = round_length(event["step"])  # the page shows it, for a user to type
                    yield event
                self._offset += len(line)

    def _rebuild(self, events: list[Event], summary: dict[str, Any] | None) -> None:
        """Make the history again. Once a real trial has ended, a robot that neither rested nor was halted is lost."""
        self._start_history()
        self.generation += 1
        for event in events:
            self.history.add(event)
        if self.is_real and summary and summary["outcome"] != "interrupted":
            halted = robots_named(summary, [*summary.get("halted", ()), *summary.get("stopped", ())])
            last_visits = {each["robot"]: each for each in events if each["event"] == "visit"}
            for robot, visit in last_visits.items():
                if not visit["ending"] and robot not in halted:
                    self.history.add({**visit, "event": "fault", "kind": "lost-robots"})
        self.history.add_spans()
