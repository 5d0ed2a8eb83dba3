# mypy: allow-untyped-decorators
"""The loop of many runs, which does for arrays what the agent, the node and the ordered clock do together.

It can stop between two steps and go on later, which gives Python the chance to write events and see Ctrl-C.

Each run has its own rows of the tables of nodes, exits, waves and robots. All else is used by one wave after another.

`memory` has a block of words for each node: the policy's fields of the node, then those of each exit. The private
words there are blank, except while a robot that has edited them is visiting.
"""

from typing import Any

import numpy as np
from numba import from_dtype, njit, types
from numba.typed import Dict

from agent_client.policies.interface import NO_GOAL, NONE, REST, Visit
from node_daemon.protocol.trial import add_visit
from sim_harness.compiling.jit import compile_now
from sim_harness.engines.compiled.field_words import WORD, dtype_of
from sim_harness.engines.compiled.policy_compiler import SIGNATURE


def _table(whole: str, real: str = "") -> np.dtype[Any]:
    return np.dtype(
        [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()], align=True
    )


NODE = _table("first_exit is_goal visits eui64")  # with one more row, for the end of the last node's exits
EXIT = _table("target entry n gamma label walked", "length")
# `ending` is 0, or what the rule returned
ROBOT = _table("node entry ending draws", "last_leg step distance")
WAVE = _table("first_node end_node first_exit first_robot stage", "max_steps released first_arrival")
SETTINGS = _table("swarm_size carried_words note_words has_labels budget logging", "release_interval")
FIELD = _table("word is_real blank")  # by rising word, for a block of the most exits that a node can have
VISIT = dtype_of(Visit)

NEVER = np.inf
WAITING, UNDER_WAY, OVER = range(3)  # a wave's stages
HAS_PRIVATE = 128  # in `left_by`, whose other bits hold the row by which the robot last left, plus 1
UNFIT_MARK = 1
# The rows of `watch`. A word raises its alarm unless its masked bits lie from LOW to LOW + SPAN.
MASK, LOW, SPAN, ALARM = range(4)
_WORDS = types.int64[::1]
_PRIVATE = types.DictType(types.int64, _WORDS)
_at = np.uint64  # an index that cannot be negative, which spares Numba a test
_add_visit = njit(inline="always")(add_visit)


@njit(inline="always")
def _draw(robot: Any) -> Any:
    """world/streams.py in machine words."""
    mixed = np.uint64(robot.draws) + np.uint64(0x9E3779B97F4A7C15)
    robot.draws = np.int64(mixed)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@njit
def _swap_private(kept: Any, key: int, block: Any, private: Any) -> None:
    own = kept.get(key)
    if own is None:
        own = kept[key] = private["blank"][: np.searchsorted(private["word"], len(block))].copy()
    for index in range(len(own)):
        word = private[index].word
        own[index], block[word] = block[word], own[index]


@njit
def _log_writes(writes: Any, block: Any, before: Any, marks: Any) -> None:
    for mark in marks[: np.searchsorted(marks["word"], len(block))]:
        old, new = float(before[mark.word]), float(block[mark.word])
        if mark.is_real:
            old, new = before.view(np.float64)[mark.word], block.view(np.float64)[mark.word]
        if old != new:
            writes.append((mark.word, new))


@njit
def _log_note(notes: Any, block: Any, before: Any, first: int, end: int) -> bool:
    if (block[first:end] == before[first:end]).all():
        return False
    notes.extend(block[first:end])
    return True


@njit
def _blank_memory(memory: Any, nodes: Any, node: Any, exit: Any) -> None:
    word = 0
    for here in range(len(nodes) - 1):
        for value in node:
            memory[_at(word)], word = value, word + 1
        for _ in range(nodes[here + 1].first_exit - nodes[here].first_exit):
            for value in exit:
                memory[_at(word)], word = value, word + 1


@njit
def _release(wave: Any, interval: float, robots: Any, due: Any, states: Any, blank_state: Any) -> None:
    for number in range(len(robots)):
        step, last_step = wave.released + number * interval, wave.released + wave.max_steps
        robots[number].step, due[number] = min(step, last_step), step if step <= last_step else NEVER
        for word in range(len(blank_state)):
            states[number, word] = blank_state[word]
    wave.stage = UNDER_WAY


@njit
def _forget(nodes: Any, left_by: Any, kept: Any) -> None:
    """What the robots of a wave knew. Rows that nobody has written to stay untouched, and so take no memory."""
    for here in range(len(nodes)):
        for number in range(left_by.shape[1] if nodes[here].visits else 0):
            left_by[here, number] = 0
    if len(kept):
        kept.clear()


def _advance(
    rule: Any, given: Any, tables: Any, blanks: Any, checks: Any, scratch: Any, kept: Any
) -> tuple[bool, Any]:
    """Whether all is over; and for the log the visits, the counts after each, and the marks and notes written."""
    (waves, all_nodes, all_exits, robots), (blank_node, blank_exit, blank_state) = tables, blanks
    memory, _, due, states, left_by = scratch
    logs = [(0.0, 0, 0, 0, 0, 0.0, 0, 0, "", 0, False)][:0], [0][:0], [(0, 0.0)][:0], [0][:0]
    settings = given[0]
    budget = settings.budget
    for index in range(len(waves)):
        wave = waves[index]
        nodes, exits = all_nodes[wave.first_node : wave.end_node], all_exits[wave.first_exit :]
        if wave.stage == WAITING:
            if wave.first_robot:
                for robot in robots[index - 1]:
                    wave.released = max(wave.released, robot.step)
            else:
                _blank_memory(memory, nodes, blank_node, blank_exit)
            _release(wave, settings.release_interval, robots[index], due, states, blank_state)
        if wave.stage == UNDER_WAY:
            own = wave, nodes, exits, robots[index]
            budget = _move(rule, settings, budget, own, blanks, checks, scratch, kept, logs)
            if wave.stage != OVER:
                return False, logs
            if index + 1 < len(waves):
                _forget(nodes, left_by, kept)
    return True, logs


@njit
def _move(
    rule: Any,
    settings: Any,
    budget: int,
    own: Any,
    blanks: Any,
    checks: Any,
    scratch: Any,
    kept: Any,
    logs: Any,
) -> int:
    """The robots of one wave, for about `budget` visits. Returns what is left of that."""
    (wave, nodes, exits, robots), (marks, private, watch) = own, checks
    (memory, visits, due, states, left_by), (log, counts, writes, notes) = scratch, logs
    visit, before, is_watching = visits[0], memory[:0], len(marks) + len(private) > 0
    memory_at, visit_at = np.int64(memory.ctypes.data), np.int64(visits.ctypes.data)
    carried_at = np.int64(states.ctypes.data)
    params_at = carried_at + WORD * settings.carried_words
    node_words, exit_words, has_labels = len(blanks[0]), len(blanks[1]), settings.has_labels
    last_step, is_logging = wave.released + wave.max_steps, settings.logging

    step = due.min()
    while step < NEVER and budget > 0:
        soonest = NEVER
        for number in range(len(due)):
            if due[number] != step:
                soonest = min(soonest, due[number])
                continue
            budget -= 1
            robot = robots[number]
            here = robot.node
            node, first = nodes[_at(here)], nodes[_at(here)].first_exit
            degree = nodes[_at(here + 1)].first_exit - first
            start, size = here * node_words + first * exit_words, node_words + degree * exit_words
            memo = left_by[_at(here), number]
            returned = np.int64(memo & (HAS_PRIVATE - 1)) - 1

            # The robot arrives. The rule gets copies of N and γ, since only a node may change those.
            node.visits += 1
            if node.is_goal and wave.first_arrival < 0:
                wave.first_arrival = step
            if returned != NONE:
                exit = exits[_at(first + returned)]
                exit.n, exit.gamma = _add_visit(exit.n, exit.gamma, -1, 0)
            for row in range(degree):
                exit, word = exits[_at(first + row)], start + node_words + row * exit_words
                memory[_at(word)], memory[_at(word + 1)] = exit.n, exit.gamma
                if has_labels:
                    memory[_at(word + 2)] = exit.label
            visit.entry, visit.last_exit, visit.distance = robot.entry, returned, robot.last_leg
            visit.at_goal, visit.nameless, visit.gives_way = node.is_goal > 0, False, False
            visit.swarm_size, visit.robot = settings.swarm_size, wave.first_robot + number
            visit.node = node.eui64
            visit.random_1 = _draw(robot)
            visit.random_2 = _draw(robot)
            if memo & HAS_PRIVATE:
                _swap_private(kept, here * len(due) + number, memory[start : start + size], private)
            if is_logging:
                before = memory[start : start + size].copy()

            # It decides.
            if degree:
                row, reason = rule(
                    visit_at,
                    memory_at + WORD * (start + node_words),
                    degree,
                    memory_at + WORD * start,
                    carried_at + states.strides[0] * number,
                    params_at + states.strides[0] * number,
                )
            else:
                row, reason = (REST, "at the goal") if node.is_goal else (NO_GOAL, "walled in")
            alarms = 0
            for word in range(size if is_watching else 0):  # without branches, so that it takes many at once
                excess = (memory[_at(start + word)] & watch[MASK, word]) - watch[LOW, word]
                alarms |= watch[ALARM, word] & -np.int64(np.uint64(excess) > np.uint64(watch[SPAN, word]))
            if alarms & UNFIT_MARK:
                raise ValueError("it set a mark that is not a number within ±2^53")
            memo |= alarms & HAS_PRIVATE
            if memo & HAS_PRIVATE:
                _swap_private(kept, here * len(due) + number, memory[start : start + size], private)

            # It departs.
            if row >= 0:
                exit = exits[_at(first + row)]
                exit.n, exit.gamma = _add_visit(exit.n, exit.gamma, 0, 1)
            if is_logging:
                for each in range(first, first + degree):
                    counts.extend((exits[each].n, exits[each].gamma))
                _log_writes(writes, memory[start : start + size], before, marks)
                has_note = _log_note(
                    notes, memory[start:], before, node_words - settings.note_words, node_words
                )
                arrival = step, wave.first_robot + number, here, node.visits, robot.entry, robot.last_leg
                log.append((*arrival, returned, row, reason, len(writes), has_note))
            due[number], robot.step = NEVER, step
            if row < 0:
                robot.ending = row
                continue
            left_by[_at(here), number] = memo & HAS_PRIVATE | row + 1
            exit = exits[_at(first + row)]
            covered = min(exit.length, last_step - step)
            robot.distance += covered
            if covered < exit.length:
                robot.step = step + covered
                continue
            robot.node, robot.entry, robot.last_leg = exit.target, exit.entry, exit.length
            due[number], exit.walked = step + exit.length, 1
            soonest = min(soonest, due[number])
        step = soonest
    if step == NEVER:
        wave.stage = OVER
    return budget


def _new_private() -> Any:
    return Dict.empty(types.int64, _WORDS)


def _rows(dtype: np.dtype[Any]) -> Any:
    return from_dtype(dtype)[::1]


_TABLE = types.int64[:, ::1]
new_private = compile_now(_new_private, _PRIVATE())
advance = compile_now(
    _advance,
    (
        types.FunctionType(SIGNATURE),
        _rows(SETTINGS),
        types.Tuple((_rows(WAVE), _rows(NODE), _rows(EXIT), from_dtype(ROBOT)[:, ::1])),
        types.UniTuple(_WORDS, 3),
        types.Tuple((_rows(FIELD), _rows(FIELD), _TABLE)),
        types.Tuple((_WORDS, _rows(VISIT), types.float64[::1], _TABLE, types.uint8[:, ::1])),
        _PRIVATE,
    ),
)
