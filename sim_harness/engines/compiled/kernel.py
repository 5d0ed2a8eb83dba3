# mypy: allow-untyped-decorators
"""The loop of one wave, which does for arrays what the agent, the node and the ordered clock do together.

It can stop between two steps and go on later, which gives Python the chance to write events and see Ctrl-C.

`memory` has a block of words for each node: the policy's fields of the node, then those of each exit. The private
words there are blank, except while a robot that has edited them is visiting.
"""

from typing import Any

import numpy as np
from numba import from_dtype, njit, types
from numba.typed import Dict

from agent_client.policies.interface import NO_GOAL, NONE, REST, Visit
from node_daemon.protocol.trial import add_visit
from sim_harness.compiling import compile_now
from sim_harness.engines.compiled.rules import SIGNATURE
from sim_harness.engines.compiled.words import WORD, dtype_of


def _table(whole: str, real: str = "") -> np.dtype[Any]:
    return np.dtype(
        [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()], align=True
    )


NODE = _table("first_exit is_goal visits")  # with one more row, for the end of the last node's exits
EXIT = _table("target entry n gamma label", "length")
# `ending` is 0, or what the rule returned
ROBOT = _table("node entry ending draws", "last_leg step distance")
WAVE = _table(
    "first_robot swarm_size node_words exit_words note_words has_labels first_eui64 budget logging",
    "last_step first_arrival",
)
FIELD = _table("word is_real blank")  # by rising word, for a block of the most exits that a node can have
VISIT = dtype_of(Visit)

NEVER = np.inf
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


def _advance(
    rule: Any,
    nodes: Any,
    exits: Any,
    memory: Any,
    marks: Any,
    private: Any,
    watch: Any,
    waves: Any,
    visits: Any,
    robots: Any,
    due: Any,
    carried: Any,
    params: Any,
    left_by: Any,
    kept: Any,
) -> Any:
    """Whether the wave is over; and for the log the visits, the counts after each, and the marks and notes written."""
    wave, visit, before, is_watching = waves[0], visits[0], memory[:0], len(marks) + len(private) > 0
    log: Any
    log, counts, writes = [(0.0, 0, 0, 0, 0, 0.0, 0, 0, "", 0, False)][:0], [0][:0], [(0, 0.0)][:0]
    notes, has_labels = [0][:0], wave.has_labels
    memory_at, visit_at = np.int64(memory.ctypes.data), np.int64(visits.ctypes.data)
    carried_at, params_at = np.int64(carried.ctypes.data), np.int64(params.ctypes.data)
    budget, node_words, exit_words = wave.budget, wave.node_words, wave.exit_words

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
            visit.swarm_size, visit.robot = wave.swarm_size, wave.first_robot + number
            visit.node = wave.first_eui64 + here
            visit.random_1 = _draw(robot)
            visit.random_2 = _draw(robot)
            if memo & HAS_PRIVATE:
                _swap_private(kept, here * len(due) + number, memory[start : start + size], private)
            if wave.logging:
                before = memory[start : start + size].copy()

            # It decides.
            if degree:
                row, reason = rule(
                    visit_at,
                    memory_at + WORD * (start + node_words),
                    degree,
                    memory_at + WORD * start,
                    carried_at + carried.strides[0] * number,
                    params_at + params.strides[0] * number,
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
            if wave.logging:
                for each in range(first, first + degree):
                    counts.extend((exits[each].n, exits[each].gamma))
                _log_writes(writes, memory[start : start + size], before, marks)
                has_note = _log_note(notes, memory[start:], before, node_words - wave.note_words, node_words)
                arrival = step, number, here, node.visits, robot.entry, robot.last_leg
                log.append((*arrival, returned, row, reason, len(writes), has_note))
            due[number], robot.step = NEVER, step
            if row < 0:
                robot.ending = row
                continue
            left_by[_at(here), number] = memo & HAS_PRIVATE | row + 1
            exit = exits[_at(first + row)]
            covered = min(exit.length, wave.last_step - step)
            robot.distance += covered
            if covered < exit.length:
                robot.step = step + covered
                continue
            robot.node, robot.entry, robot.last_leg = exit.target, exit.entry, exit.length
            due[number] = step + exit.length
            soonest = min(soonest, due[number])
        step = soonest
    return step == NEVER, log, counts, writes, notes


def _blank_memory(first_exit: Any, node: Any, exit: Any) -> Any:
    memory, word = np.empty((len(first_exit) - 1) * len(node) + first_exit[-1] * len(exit), np.int64), 0
    for degree in np.diff(first_exit):
        for index in range(len(node) + degree * len(exit)):
            memory[word] = node[index] if index < len(node) else exit[(index - len(node)) % len(exit)]
            word += 1
    return memory


def _new_private() -> Any:
    return Dict.empty(types.int64, _WORDS)


def _rows(dtype: np.dtype[Any]) -> Any:
    return from_dtype(dtype)[::1]


blank_memory = compile_now(_blank_memory, (_WORDS,) * 3)
new_private = compile_now(_new_private, _PRIVATE())
advance = compile_now(
    _advance,
    (
        *(types.FunctionType(SIGNATURE), _rows(NODE), _rows(EXIT), _WORDS, _rows(FIELD), _rows(FIELD)),
        *(types.int64[:, ::1], _rows(WAVE), _rows(VISIT), _rows(ROBOT), types.float64[::1]),
        *(types.int64[:, ::1], types.int64[:, ::1], types.uint8[:, ::1], _PRIVATE),
    ),
)
