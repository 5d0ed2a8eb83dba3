"""The kernel logs here what each visit has changed at its node."""

from typing import NamedTuple

import numpy as np

from sim_harness.engines.compiled.kernel.blocks import Fields, Span
from sim_harness.engines.compiled.tables import Exits, KernelSettings, Words


class Log(NamedTuple):
    """A log holds what is needed to write the events of one call. recorded_run.py reads it."""

    visits: list[tuple[float, int, int, int, int, float, int, int, str, int, bool]]
    counts: list[int]  # N and γ of each of the node's exits, after each visit
    writes: list[tuple[int, float]]  # the word and the new value of each mark that changed
    notes: list[int]


def log_changes(
    log: Log, exits: Exits, span: Span, before: Words, after: Words, marks: Fields, settings: KernelSettings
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
