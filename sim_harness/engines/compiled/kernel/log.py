"""The kernel logs here what each visit has changed at its node."""

from typing import NamedTuple

import numpy as np

from sim_harness.engines.compiled.kernel.blocks import Span
from sim_harness.engines.compiled.tables import World


class Log(NamedTuple):
    """A log holds what is needed to write the events of one call. recorded_run.py reads it."""

    visits: list[tuple[float, int, int, int, int, float, int, int, str, int, bool]]
    counts: list[int]  # N and γ of each of the node's exits, after each visit
    writes: list[tuple[int, float]]  # the word and the new value of each mark that changed
    notes: list[int]


def new_log() -> Log:
    """Return an empty log. Numba learns the type of each list from a sample."""
    return Log([(0.0, 0, 0, 0, 0, 0.0, 0, 0, "", 0, False)][:0], [0][:0], [(0, 0.0)][:0], [0][:0])


def remember_block(world: World, span: Span) -> None:
    for word in range(span.size):
        world.scratch.before[word] = world.scratch.memory[span.start + word]


def log_visit(world: World, log: Log, number: int, span: Span, last_row: int, row: int, reason: str) -> None:
    """Log a visit whose departure has been counted, of a robot that has not yet driven off."""
    robot = world.robots[number]
    revision = world.nodes[robot.node].visits
    if world.settings.has_faults:
        revision -= world.wipes[robot.node].forgotten_visits
    for exit in world.exits[span.first_exit : span.first_exit + span.degree]:
        log.counts.extend((exit.n, exit.gamma))
    _log_marks(world, log, span)
    has_note = _log_note(world, log, span)
    who_and_where = robot.step, world.wave.first_robot + number, robot.node, revision
    log.visits.append(
        (*who_and_where, robot.entry, robot.last_leg, last_row, row, reason, len(log.writes), has_note)
    )


def _log_marks(world: World, log: Log, span: Span) -> None:
    before, after = world.scratch.before, world.scratch.memory[span.start :]
    for mark in world.policy.marks:
        if mark.word >= span.size:
            break
        old, new = float(before[mark.word]), float(after[mark.word])
        if mark.is_float:
            old, new = before.view(np.float64)[mark.word], after.view(np.float64)[mark.word]
        if old != new:
            log.writes.append((mark.word, new))


def _log_note(world: World, log: Log, span: Span) -> bool:
    """Log the node's note if the visit has changed it, and tell whether it has."""
    before, after, sizes = world.scratch.before, world.scratch.memory[span.start :], world.settings
    note_start = sizes.node_words - sizes.note_words
    for word in range(note_start, sizes.node_words):
        if after[word] != before[word]:
            log.notes.extend(after[note_start : sizes.node_words])
            return True
    return False
