"""The kernel is a fast copy of the simulation: it does the work of the agent, the node and the clock, on arrays.

`advance` runs a batch, one *wave* after another. A wave is one release of a run's swarm. `_move_wave` jumps to the
next step at which a robot is *due*, that is, reaches a node, and lets those robots visit in the order of their numbers.
The kernel can stop between two steps and go on later, which lets Python write events and see Ctrl-C.

No message is sent. Each node has a block of machine words in `memory` (memory_layout.py), which the policy edits in
place through memory addresses. The block also has slots for *private* fields, which are one robot's own notes on that
node. Those slots are blank between visits: the visitor's values are swapped in before the policy runs, and out after.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numba import from_dtype, njit, typeof, types
from numba.typed import Dict

from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice, Task, Visit
from agent_client.round_trips import leaves_homeward
from node_daemon.protocol.trial import add_visit
from sim_harness.compiling.jit import compile_now
from sim_harness.engines.compiled import memory_layout, tables
from sim_harness.engines.compiled.memory_layout import ALARM, HAS_PRIVATE, LOW, MASK, SPAN, UNFIT_MARK, WORD
from sim_harness.engines.compiled.policy_compiler import SIGNATURE
from sim_harness.engines.compiled.tables import (
    KernelSettings,
    Node,
    PolicyTables,
    RobotState,
    Scratch,
    WaveState,
    Words,
)

NEVER = np.inf
WAITING, UNDER_WAY, OVER = range(3)  # the stages of a wave
_SEARCH, _FERRY, _COVER = (task.value for task in Task)
Nodes = Sequence[Node]
Exits = Sequence[tables.Exit]
Fields = Sequence[memory_layout.FieldRecord]
Rule = Callable[[int, int, int, int, int, int], Choice]
Addresses = tuple[int, int, int]  # of the visit, of `memory` and of the robots' states
WaveTables = tuple[WaveState, Nodes, Exits, Sequence[tables.Change], Sequence[RobotState], Scratch]

_signed = cast(Callable[[Any], int], np.int64)
_unsigned = cast(Callable[[int], int], np.uint64)  # Numba need not test such an index for being negative
_add_visit = njit(add_visit, inline="always")
_leaves_homeward = njit(leaves_homeward, inline="always")


class Log(NamedTuple):
    """A log holds what is needed to write the events of one call. recorded_run.py reads it."""

    visits: list[tuple[float, int, int, int, int, float, int, int, str, int, bool]]
    counts: list[int]  # N and γ of each of the node's exits, after each visit
    writes: list[tuple[int, float]]  # the word and the new value of each mark that changed
    notes: list[int]  # the words of each note that changed


class _Span(NamedTuple):
    """A span tells where a node's exits lie in their table, and where its block lies in `memory`."""

    first_exit: int
    degree: int
    start: int
    size: int


def _advance(
    rule: Rule, settings: KernelSettings, batch: tables.Batch, policy: PolicyTables, scratch: Scratch
) -> tuple[bool, Log]:
    """Go on with a batch for about `settings.visits_per_call` visits. Return whether it is over, and the log."""
    # Numba learns the type of each empty list from a sample.
    log = Log([(0.0, 0, 0, 0, 0, 0.0, 0, 0, "", 0, False)][:0], [0][:0], [(0, 0.0)][:0], [0][:0])
    budget = settings.visits_per_call
    for index, wave in enumerate(batch.waves):
        nodes, exits = batch.nodes[wave.first_node : wave.end_node], batch.exits[wave.first_exit :]
        robots = batch.robots[index]
        if wave.stage == WAITING:
            if wave.first_robot == 0:  # a new run begins
                _blank_memory(scratch.memory, nodes, policy.blank_node, policy.blank_exit)
            else:
                wave.next_change = batch.waves[index - 1].next_change
                for robot in batch.robots[index - 1]:
                    wave.released = max(wave.released, robot.step)
            _release(wave, settings.release_interval, robots, scratch, policy.blank_state)
        if wave.stage == UNDER_WAY:
            own = wave, nodes, exits, batch.changes, robots, scratch
            budget = _move_wave(rule, settings, budget, own, policy, log)
            if wave.stage != OVER:
                return False, log
            if index + 1 < len(batch.waves):
                _forget_robots(nodes, scratch)
    return True, log


def _blank_memory(memory: Words, nodes: Nodes, blank_node: Words, blank_exit: Words) -> None:
    word = 0
    for here in range(len(nodes) - 1):
        for value in blank_node:
            memory[_unsigned(word)] = value
            word += 1
        for _ in range(nodes[here + 1].first_exit - nodes[here].first_exit):
            for value in blank_exit:
                memory[_unsigned(word)] = value
                word += 1


def _release(
    wave: WaveState, interval: float, robots: Sequence[RobotState], scratch: Scratch, blank: Words
) -> None:
    """Give each robot of a wave a blank state and the step of its first visit, unless that is past the limit."""
    last_step = wave.released + wave.max_steps
    for number, robot in enumerate(robots):
        step = wave.released + number * interval
        robot.step = robot.leg_began = min(step, last_step)
        scratch.due[number] = step if step <= last_step else NEVER
        for word in range(len(blank)):
            scratch.states[number, word] = blank[word]
    wave.stage = UNDER_WAY


def _forget_robots(nodes: Nodes, scratch: Scratch) -> None:
    """Clear what the robots of a wave knew. The rows of unvisited nodes stay untouched, and so take no memory."""
    for here in range(len(nodes)):
        if nodes[here].visits:
            for number in range(len(scratch.due)):
                scratch.left_by[here, number] = 0
    if len(scratch.saved_private):
        scratch.saved_private.clear()


def _move_wave(
    rule: Rule, settings: KernelSettings, budget: int, own: WaveTables, policy: PolicyTables, log: Log
) -> int:
    """Move the robots of one wave for about `budget` visits, and return what is left of that."""
    # Arrays are taken out of their tuples here, since doing so in the loop would count references at each visit.
    wave, nodes, exits, changes, robots, scratch = own
    memory, before, visits, due, states, left_by, saved = scratch
    marks, private, watch = policy.marks, policy.private, policy.watch
    visit = visits[0]
    addresses = _signed(visits.ctypes.data), _signed(memory.ctypes.data), _signed(states.ctypes.data)
    step, last_step = due.min(), wave.released + wave.max_steps
    while budget > 0 and step < NEVER:
        while changes[_unsigned(wave.next_change)].step <= step:
            _apply(changes[wave.next_change], nodes, exits)
            wave.next_change += 1
        next_step = NEVER
        for number in range(len(due)):
            if due[number] != step:
                next_step = min(next_step, due[number])
                continue
            budget -= 1
            robot, here = robots[number], robots[number].node
            node, span = nodes[_unsigned(here)], _span_of(nodes, here, settings)
            has_private = left_by[_unsigned(here), number] & HAS_PRIVATE
            last_row = (left_by[_unsigned(here), number] & ~HAS_PRIVATE) - 1
            _arrive(wave, node, robot, step)
            _fill_exits(memory, exits, span, last_row, settings)
            _fill_visit(visit, node, robot, wave.first_robot + number, last_row, settings.swarm_size)
            _fill_task(visit, node, robot, settings.task)
            if has_private:
                _swap_private(saved, here * len(due) + number, memory, span, private)
            if settings.is_logging:
                _copy_block(before, memory, span)
            leaves_at = step
            if node.closed_exits:
                leaves_at, open_rows = _way_out(exits, span, changes[wave.next_change :], step)
                seen = _hide_closed_exits(memory, open_rows, span, visit, settings)
                row, reason = _call_rule(rule, addresses, number, node, seen, settings)
                row = _restore_closed_exits(memory, open_rows, span, row, settings)
            else:
                row, reason = _call_rule(rule, addresses, number, node, span, settings)
            if len(marks) or len(private):
                alarms = _alarms_of(memory, span, watch)
                if alarms & UNFIT_MARK:  # raising inside the helper would slow every visit
                    raise ValueError("it set a mark that is not a number within ±2^53")
                has_private |= alarms & HAS_PRIVATE
            if has_private:
                _swap_private(saved, here * len(due) + number, memory, span, private)
            # The log needs the counts after the departure, but the robot as it arrived. So it drives off last.
            if row >= 0:
                exit = exits[_unsigned(span.first_exit + row)]
                exit.n, exit.gamma = _add_visit(exit.n, exit.gamma, 0, 1)
            if settings.is_logging:
                has_note = _log_changes(log, exits, span, before, memory[span.start :], marks, settings)
                arrival = step, wave.first_robot + number, here, node.visits, robot.entry, robot.last_leg
                log.visits.append((*arrival, last_row, row, reason, len(log.writes), has_note))
            if row >= 0:
                left_by[_unsigned(here), number] = has_private | (row + 1)
                due[number] = _drive(robot, exits[_unsigned(span.first_exit + row)], leaves_at, last_step)
                next_step = min(next_step, due[number])
            else:
                robot.ending, due[number] = row, NEVER
                has_arrived = settings.task == _COVER or (settings.task == _SEARCH and node.is_goal)
                robot.arrival = step if has_arrived else -1
        step = next_step
    if step == NEVER:
        wave.stage = OVER
    return budget


def _apply(change: tables.Change, nodes: Nodes, exits: Exits) -> None:
    if change.exit == NONE:
        nodes[change.node].is_goal = change.is_set
    else:
        exits[change.exit].is_closed = change.is_set
        nodes[change.node].closed_exits += 1 if change.is_set else -1


def _span_of(nodes: Nodes, here: int, settings: KernelSettings) -> _Span:
    first_exit = nodes[_unsigned(here)].first_exit
    degree = nodes[_unsigned(here + 1)].first_exit - first_exit
    start = here * settings.node_words + first_exit * settings.exit_words
    return _Span(first_exit, degree, start, settings.node_words + degree * settings.exit_words)


def _arrive(wave: WaveState, node: Node, robot: RobotState, step: float) -> None:
    robot.step = step
    node.visits += 1
    if node.is_goal and wave.first_arrival < 0:
        wave.first_arrival = step


def _fill_exits(memory: Words, exits: Exits, span: _Span, last_row: int, settings: KernelSettings) -> None:
    """Count the robot's return, and copy N, γ and the labels into the block. The policy cannot change the originals."""
    if last_row != NONE:
        exit = exits[_unsigned(span.first_exit + last_row)]
        exit.n, exit.gamma = _add_visit(exit.n, exit.gamma, -1, 0)
    word = span.start + settings.node_words
    exit_words, has_labels = settings.exit_words, settings.has_labels
    for row in range(span.degree):
        exit = exits[_unsigned(span.first_exit + row)]
        memory[_unsigned(word)], memory[_unsigned(word + 1)] = exit.n, exit.gamma
        if has_labels:
            memory[_unsigned(word + 2)] = exit.label
        word += exit_words


def _fill_visit(
    visit: Visit, node: Node, robot: RobotState, number: int, last_row: int, swarm_size: int
) -> None:
    """Set all that the robot senses and draws, since the policy may have edited the last visit's."""
    visit.node, visit.at_goal = node.eui64, node.is_goal
    visit.entry, visit.last_exit, visit.distance = robot.entry, last_row, robot.last_leg
    visit.robot, visit.swarm_size = number, swarm_size
    visit.nameless = visit.gives_way = False
    visit.random_1 = _draw(robot)
    visit.random_2 = _draw(robot)


def _fill_task(visit: Visit, node: Node, robot: RobotState, task: int) -> None:
    """Tell the robot its task. If it is a ferry, count the leg that it may have ended, and tell it its direction."""
    visit.task, visit.at_home, visit.homeward = task, False, False  # type: ignore[assignment]
    if task == _FERRY:
        came_homeward = robot.legs % 2 == 1
        visit.at_home = robot.node == robot.home
        visit.homeward = _leaves_homeward(came_homeward, node.is_goal, visit.at_home)
        if visit.homeward != came_homeward:
            robot.legs += 1
            robot.latest_leg, robot.leg_began = robot.step - robot.leg_began, robot.step
            if robot.legs == 1:
                robot.arrival = robot.step


def _way_out(
    exits: Exits, span: _Span, later_changes: Sequence[tables.Change], step: float
) -> tuple[float, list[int]]:
    """Return when a robot can go on, and by which rows, as `Timetable.way_out` does."""
    rows = [row for row in range(span.degree) if not exits[span.first_exit + row].is_closed]
    for change in later_changes:
        if change.step == NEVER or (len(rows) and change.step > step):
            break
        if 0 <= change.exit - span.first_exit < span.degree:  # all are closed, so this one opens
            step = change.step
            rows.append(change.exit - span.first_exit)
    return step, rows


def _hide_closed_exits(
    memory: Words, rows: list[int], span: _Span, visit: Visit, sizes: KernelSettings
) -> _Span:
    """Move the open exits to the front of the block, number the visit's rows anew, and return the span of those."""
    entry, last_exit = visit.entry, visit.last_exit
    visit.entry = visit.last_exit = NONE
    for seen_row, row in enumerate(rows):
        _swap_exits(memory, span, seen_row, row, sizes)
        if row == entry:
            visit.entry = seen_row
        if row == last_exit:
            visit.last_exit = seen_row
    return _Span(span.first_exit, len(rows), span.start, span.size)


def _restore_closed_exits(
    memory: Words, rows: list[int], span: _Span, chosen: int, sizes: KernelSettings
) -> int:
    """Undo `_hide_closed_exits`, and return the true row of the policy's choice."""
    for seen_row in range(len(rows) - 1, -1, -1):
        _swap_exits(memory, span, seen_row, rows[seen_row], sizes)
    return rows[chosen] if chosen >= 0 else chosen


def _swap_exits(memory: Words, span: _Span, one_row: int, other_row: int, sizes: KernelSettings) -> None:
    for word in range(span.start + sizes.node_words, span.start + sizes.node_words + sizes.exit_words):
        one, other = word + one_row * sizes.exit_words, word + other_row * sizes.exit_words
        memory[one], memory[other] = memory[other], memory[one]


def _draw(robot: RobotState) -> float:
    """Return the robot's next random number. This is SplitMix64, as in world/random_streams.py."""
    mixed = np.uint64(robot.random_state) + np.uint64(0x9E3779B97F4A7C15)
    robot.random_state = _signed(mixed)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return _signed((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


def _swap_private(saved: dict[int, Words], key: int, memory: Words, span: _Span, private: Fields) -> None:
    """Exchange the block's private words with those saved under `key`, which are blank at first."""
    own = saved.get(key)
    if own is None:
        own = saved[key] = np.array([each.blank for each in private[: span.size] if each.word < span.size])
    for index in range(len(own)):
        word = _unsigned(span.start + private[index].word)
        own[index], memory[word] = memory[word], own[index]


def _copy_block(copy: Words, memory: Words, span: _Span) -> None:
    for word in range(span.size):
        copy[word] = memory[span.start + word]


def _call_rule(
    rule: Rule, bases: Addresses, number: int, node: Node, span: _Span, sizes: KernelSettings
) -> Choice:
    """Let the policy decide for the robot of this number, and return its row and its reason."""
    if span.degree == 0:
        return (REST, "at the goal") if node.is_goal else (NO_GOAL, "walled in")
    visit_at, memory_at, states_at = bases
    node_at = memory_at + WORD * span.start
    exits_at = node_at + WORD * sizes.node_words
    carried_at = states_at + WORD * number * sizes.state_words
    params_at = carried_at + WORD * sizes.carried_words
    return rule(visit_at, exits_at, span.degree, node_at, carried_at, params_at)


def _alarms_of(memory: Words, span: _Span, watch: Words) -> int:
    """Return the bits UNFIT_MARK, if a mark is out of range, and HAS_PRIVATE, if a private word is not blank."""
    alarms = 0
    for word in range(span.size):  # without branches, the processor takes many words at once
        excess = (memory[_unsigned(span.start + word)] & watch[MASK, word]) - watch[LOW, word]
        is_outside = _unsigned(excess) > _unsigned(watch[SPAN, word])
        alarms |= watch[ALARM, word] & -int(is_outside)  # -1 has all bits set
    return alarms


def _drive(robot: RobotState, exit: tables.Exit, step: float, last_step: float) -> float:
    """Send the robot down an exit. Return the step of its next visit, or NEVER if its time runs out before that."""
    covered = min(exit.length, max(0.0, last_step - step))
    robot.distance += covered
    if covered < exit.length:
        robot.step = min(step + covered, last_step)
        return NEVER
    robot.node, robot.entry, robot.last_leg = exit.target, exit.entry, exit.length
    exit.walked_at = min(exit.walked_at, step + exit.length)
    return step + exit.length


def _log_changes(
    log: Log, exits: Exits, span: _Span, before: Words, after: Words, marks: Fields, settings: KernelSettings
) -> bool:
    """Log a node's counts, and the marks and the note that a visit has changed. Tell whether the note is one."""
    for exit in exits[span.first_exit : span.first_exit + span.degree]:
        log.counts.extend((exit.n, exit.gamma))
    for mark in marks:
        if mark.word >= span.size:
            break
        old, new = float(before[mark.word]), float(after[mark.word])
        if mark.is_float:
            old, new = before.view(np.float64)[mark.word], after.view(np.float64)[mark.word]
        if old != new:
            log.writes.append((mark.word, new))
    note_start, note_end = settings.node_words - settings.note_words, settings.node_words
    for word in range(note_start, note_end):
        if after[word] != before[word]:
            log.notes.extend(after[note_start:note_end])
            return True
    return False


def _new_saved_private() -> dict[int, Words]:
    return Dict.empty(types.int64, _WORDS)  # type: ignore[no-any-return]


def _record(kind: type) -> Any:
    return from_dtype(memory_layout.dtype_of(kind))


_WORDS, _WORDS_2D, _FIELDS = types.int64[::1], types.int64[:, ::1], _record(memory_layout.FieldRecord)[::1]
_BATCH = [_record(kind)[::1] for kind in (WaveState, Node, tables.Exit, tables.Change)]
_SAVED = types.DictType(types.int64, _WORDS)
_SCRATCH = _WORDS, _WORDS, _record(Visit)[::1], types.float64[::1], _WORDS_2D, types.uint8[:, ::1], _SAVED
_SIGNATURE = (
    types.FunctionType(SIGNATURE),
    typeof(KernelSettings(*(kind() for kind in KernelSettings.__annotations__.values()))),
    types.NamedTuple([*_BATCH, _record(RobotState)[:, ::1]], tables.Batch),
    types.NamedTuple([_WORDS, _WORDS, _WORDS, _FIELDS, _FIELDS, _WORDS_2D], PolicyTables),
    types.NamedTuple(_SCRATCH, Scratch),
)
new_saved_private = compile_now(_new_saved_private, _SAVED())
advance = compile_now(_advance, _SIGNATURE)
