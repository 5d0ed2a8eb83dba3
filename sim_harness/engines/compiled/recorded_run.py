"""One compiled run is read back here as events and as routing data."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from heapq import heappop, heappush
from itertools import islice
from typing import Any

import numpy as np

from agent_client.agent import ending_of
from agent_client.policies.interface import NONE
from agent_client.policies.state import note_from
from agent_client.visit_record import encode_note
from node_daemon.protocol.codec import compact
from node_daemon.protocol.messages import MarkWrites, Receipt, Routing
from node_daemon.protocol.trial import WHOLE_NODE, Trial
from sim_harness.engines.compiled.engine import BatchRun, CompiledBatch
from sim_harness.engines.compiled.kernel.log import Log
from sim_harness.engines.compiled.memory_layout import block_layout_of
from sim_harness.engines.compiled.tables import LOST
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.changes import ChangeLog
from sim_harness.runs.events import EventSink, VisitEvent, node_event
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally
from sim_harness.runs.task_figures import Legs, leg_event


def _leave_out_closed(event: VisitEvent, receipt: Receipt, open_rows: list[int], returned: int) -> None:
    """Cut a visit down to the exits that the robot saw. As in its departure, a closed one that earns r comes last."""
    rows = open_rows if returned in (NONE, *open_rows) else [*open_rows, returned]
    per_exit: list[list[Any]] = [event["exits"], receipt["n"], receipt["gamma"], *event["marks"].values()]
    for values in per_exit:
        values[:] = [values[row] for row in rows]


class RecordedRun(Mapping[int, Routing]):
    """This makes a run, and maps each node reached to its final routing data. A mark at its default reads as unset."""

    def __init__(self, plan: Plan, tally: Tally, log: EventSink | None) -> None:
        self._plan = plan
        self._block = block_layout_of(plan.policy)
        self._reached: set[int] = set()
        run = BatchRun.of(plan, tally, log)
        swarms = CompiledBatch(plan, [run])
        self._faults, self._robots = run.faults, swarms.robots.reshape(-1)
        self._wave = 0
        self._losses: list[
            tuple[float, int]
        ] = []  # a heap of the step and the robot, of those not yet written
        interval = plan.options.release_interval
        self._legs = [Legs(robot * interval) for robot in range(plan.options.robots)]
        if log:
            change_log = ChangeLog(plan.timetable, plan.place, log)
            swarms.run(partial(self._write_events, log, change_log))
            self._write_losses_before(math.inf, 0)
            change_log.write_up_to(tally.step)
        else:
            swarms.run()
        self._wipes, self._last_visit = swarms.wipes, swarms.last_visits[0]
        self._nodes, self._exits, self._memory = swarms.nodes, swarms.exits, swarms.memory

    def _write_events(self, write: EventSink, change_log: ChangeLog, log: Log) -> None:
        """Write an event for each visit in the kernel's log, and one before it if the node is new."""
        layout, timetable, task = self._plan.layout, self._plan.timetable, self._plan.options.task
        counts, note_words = iter(log.counts), iter(log.notes)
        writes_start = 0
        for visit in log.visits:
            step, robot, node, revision, entry, distance, returned, row, reason, writes_end, has_note = visit
            if self._faults:
                self._write_losses_before(step, robot)
                self._faults.strike_due(step)
            change_log.write_up_to(step)
            at_goal, at_home = (
                node in timetable.at(step).goals,
                node == layout.starts[robot % len(layout.starts)],
            )
            if task == "ferry" and self._legs[robot].arrive(step, at_goal, at_home):
                write(leg_event(compact(step), robot, self._legs[robot]))
            if node not in self._reached:
                self._reached.add(node)
                write(node_event(compact(step), str(node_eui64(node)), self._plan.place(node)))
            labels = layout.labels(node)
            marks, node_marks = MarkWrites(), {}
            for word, value in log.writes[writes_start:writes_end]:
                mark_row, name = self._block.names[word]
                if mark_row == WHOLE_NODE:
                    node_marks[name] = compact(value)
                else:
                    marks.setdefault(name, [None] * len(labels))[mark_row] = compact(value)
            writes_start = writes_end
            held = list(islice(counts, 2 * len(labels)))  # N and γ by turns
            receipt: Receipt = {"revision": revision, "n": held[::2], "gamma": held[1::2], "rejected": []}
            event: VisitEvent = {
                "event": "visit",
                "step": compact(step),
                "robot": robot,
                "node": str(node_eui64(node)),
                "exits": labels,
                "entry": labels[entry] if entry != NONE else None,
                "distance": compact(distance),
                "blocked": False,
                "returned": labels[returned] if returned != NONE else None,
                "left": labels[row] if row >= 0 else None,
                "reason": reason,
                "marks": marks,
                "node_marks": node_marks,
                "answered": True,
                "acknowledged": True,
                "receipt": receipt,
                "at_goal": at_goal,
                "ending": ending_of(row, at_goal, task),
            }
            if has_note:
                words = np.fromiter(note_words, np.int64, self._block.note.stop - self._block.note.start)
                event["note"] = encode_note(note_from(words.tobytes()))
                receipt["note_kept"] = True
            if task == "ferry":
                event["homeward"] = self._legs[robot].is_homeward
            if timetable.changes or self._faults:
                leaves_at, seen = timetable.way_out(node, step)
                if self._faults:
                    seen = self._faults.without_walls(seen, step)
                _leave_out_closed(event, receipt, [each - layout.first_exit[node] for each in seen], returned)
                if leaves_at > step:
                    event["leaves_at"] = leaves_at
            write(event)
            state = self._robots[robot] if self._faults else None
            if (
                state is not None and state["ending"] == LOST and state["step"] == step
            ):  # this was its last visit
                heappush(self._losses, (float(state["lost_at"]), robot))

    def _write_losses_before(self, step: float, robot: int) -> None:
        """Write the losses that come before this robot's visit at this step, as all those of an earlier wave do."""
        wave = robot // self._plan.options.robots
        while self._faults and self._losses and (self._losses[0] < (step, robot) or wave > self._wave):
            lost_at, lost = heappop(self._losses)
            self._faults.record("lost-robots", int(self._robots[lost]["node"]), compact(lost_at), robot=lost)
        self._wave = wave

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(self._nodes["visits"]).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self._nodes["visits"]))

    def __getitem__(self, node: int) -> Routing:
        if not (visits := int(self._nodes["visits"][node])):
            raise KeyError(node)
        if self._faults:
            wiped_at, forgotten_visits = self._wipes[node].item()
            if wiped_at <= self._last_visit:  # which was after its own last visit
                return Trial(1).routing(node_eui64(node))
            visits -= forgotten_visits
        numbers, labels = self._plan.layout.exits(node), self._plan.layout.labels(node)
        exits = self._exits[numbers.start : numbers.stop]
        trial = Trial(1, revision=visits, exits=labels, n=exits["n"].tolist(), gamma=exits["gamma"].tolist())
        block = self._block.block_in(self._memory, node, numbers)
        trial.note = note_from(block[self._block.note].tobytes())
        for row, name, value in self._block.edited_marks(block):
            trial.set_mark(WHOLE_NODE if row == WHOLE_NODE else labels[row], name, value, visits)
        return trial.routing(node_eui64(node))
