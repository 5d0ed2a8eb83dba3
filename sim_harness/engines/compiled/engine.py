"""A plan laid out as the kernel's arrays, and those arrays read back as a tally, events and routing data."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from agent_client.agent import ending_of
from agent_client.policies.interface import NONE
from agent_client.policies.state import note_from
from agent_client.record import written_note
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MarkWrites, Receipt, Routing
from node_daemon.protocol.trial import WHOLE_NODE, Trial
from sim_harness.engines.compiled import kernel
from sim_harness.engines.compiled.block import block_of
from sim_harness.engines.compiled.words import words_of
from sim_harness.interrupts import held_back
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.events import EventSink, VisitEvent, node_event
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, Wave
from sim_harness.world.streams import stream_seed

_VISITS_PER_CALL, _LOGGED_PER_CALL = 2_000_000, 20_000


class CompiledSwarm(Mapping[int, Routing]):
    """After `run`, it maps each node that was reached to its routing data. A mark at its default reads as unset."""

    def __init__(self, plan: Plan, rule: Any, tally: Tally, log: EventSink | None) -> None:
        self._plan, self._rule, self._tally, self._log = plan, rule, tally, log
        layout, self._block = plan.layout, block_of(plan.policy)
        first_exit, target = np.asarray(layout.first_exit), np.asarray(layout.target)
        self._nodes, self._exits = np.zeros(len(first_exit), kernel.NODE), np.zeros(len(target), kernel.EXIT)
        self._nodes["first_exit"] = first_exit
        self._nodes["is_goal"][list(layout.goals)] = 1
        self._exits["target"], self._exits["length"] = target, layout.length
        self._exits["label"] = layout.label
        self._exits["entry"] = layout.back - first_exit[target]
        self._memory = self._block.blank_memory(first_exit)

    def run(self) -> None:
        for index in range(self._plan.options.waves):
            self._tally.waves.append(Wave(released=self._tally.step))
            self._run_wave(index * self._plan.options.robots, self._tally.waves[-1])
        self._tally.reached = set(self)

    def _run_wave(self, first_robot: int, wave: Wave) -> None:
        plan, options, tally, block = self._plan, self._plan.options, self._tally, self._block
        numbers, last_step = range(first_robot, first_robot + options.robots), wave.released + plan.max_steps
        due = wave.released + np.arange(options.robots, dtype=np.float64) * options.release_interval
        robots = np.zeros(options.robots, kernel.ROBOT)
        robots["node"] = [plan.layout.starts[number % len(plan.layout.starts)] for number in numbers]
        robots["entry"], robots["step"] = NONE, np.minimum(due, last_step)
        robots["draws"] = np.array([stream_seed(options.seed, "robot", n) for n in numbers], np.uint64)
        due[due > last_step] = kernel.NEVER
        budget = _LOGGED_PER_CALL if self._log else _VISITS_PER_CALL
        sizes = options.swarm_size, block.node_words, block.exit_words, block.note.stop - block.note.start
        names = plan.policy.has_labels, int.from_bytes(node_eui64(0))
        waves = np.array([(first_robot, *sizes, *names, budget, bool(self._log), last_step, -1)], kernel.WAVE)
        own = block.blank_carried, words_of(plan.policy.params(**options.params))
        carried, params = (words[None].repeat(options.robots, axis=0) for words in own)
        left_by = np.zeros((len(plan.layout), options.robots), np.uint8)
        with held_back():
            private = kernel.new_private()
        maze = self._nodes, self._exits, self._memory, block.marks, block.private, block.watch
        swarm = waves, np.zeros(1, kernel.VISIT), robots, due, carried, params, left_by, private

        over = False
        while not over:
            try:
                with held_back():
                    over, *logged = kernel.advance(self._rule, *maze, *swarm)
            except (ValueError, IndexError, ZeroDivisionError) as error:
                raise InputError(
                    f"the policy {options.policy} failed when compiled: {error}; --engine memory shows the line"
                ) from error
            if self._log:
                self._write_events(self._log, first_robot, *logged)
            stopped = robots["ending"] < 0
            home = stopped & (self._nodes["is_goal"][robots["node"]] > 0)
            wave.rested = (robots["step"][home] - wave.released).tolist()
            tally.visits = int(self._nodes["visits"].sum())
            tally.step = compact(float(robots["step"].max()))
        tally.gave_up += int(stopped.sum()) - len(wave.rested)
        tally.distance += math.fsum(robots["distance"])
        if (touched := float(waves["first_arrival"][0])) >= 0:
            wave.first_arrival = touched - wave.released

    def _write_events(
        self,
        write: EventSink,
        first_robot: int,
        visits: list[Any],
        all_counts: list[int],
        writes: list[Any],
        notes: list[int],
    ) -> None:
        layout, counts, written = self._plan.layout, iter(all_counts), 0
        note_words, note = iter(notes), self._block.note
        for step, robot, node, revision, entry, distance, *decided in visits:
            returned, row, reason, writes_end, has_note = decided
            if node not in self._tally.reached:
                self._tally.reached.add(node)
                write(node_event(compact(step), str(node_eui64(node)), self._plan.place(node)))
            labels, marks, node_marks = layout.labels(node), MarkWrites(), {}
            for word, value in writes[written:writes_end]:
                at, name = self._block.names[word]
                if at == WHOLE_NODE:
                    node_marks[name] = compact(value)
                else:
                    marks.setdefault(name, [None] * len(labels))[at] = compact(value)
            held, written = list(islice(counts, 2 * len(labels))), writes_end
            receipt: Receipt = {"revision": revision, "n": held[::2], "gamma": held[1::2], "rejected": []}
            event: VisitEvent = {
                "event": "visit",
                "step": compact(step),
                "robot": first_robot + robot,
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
                "at_goal": node in layout.goals,
                "ending": ending_of(row, node in layout.goals),
            }
            if has_note:
                words = np.fromiter(note_words, np.int64, note.stop - note.start)
                event["note"], receipt["note_kept"] = written_note(note_from(words.tobytes())), True
            write(event)

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(self._nodes["visits"]).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self._nodes["visits"]))

    def __getitem__(self, node: int) -> Routing:
        if not (visits := int(self._nodes["visits"][node])):
            raise KeyError(node)
        numbers, labels = self._plan.layout.exits(node), self._plan.layout.labels(node)
        exits = self._exits[numbers.start : numbers.stop]
        trial = Trial(1, revision=visits, exits=labels, n=exits["n"].tolist(), gamma=exits["gamma"].tolist())
        block = self._block.of_node(self._memory, node, numbers)
        trial.note = note_from(block[self._block.note].tobytes())
        for row, name, value in self._block.edited_marks(block):
            trial.set_mark(WHOLE_NODE if row == WHOLE_NODE else labels[row], name, value, visits)
        return trial.routing(node_eui64(node))
