"""The kernel applies a maze's changes here, and hides closed exits from the policy."""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, Visit
from sim_harness.engines.compiled import tables
from sim_harness.engines.compiled.kernel.blocks import Span
from sim_harness.engines.compiled.tables import NEVER, Exits, KernelSettings, Nodes, Words


def apply_change(change: tables.Change, nodes: Nodes, exits: Exits) -> None:
    if change.exit == NONE:
        nodes[change.node].is_goal = change.is_set
    else:
        exits[change.exit].is_closed = change.is_set
        nodes[change.node].closed_exits += 1 if change.is_set else -1


def way_out(
    exits: Exits, span: Span, later_changes: Sequence[tables.Change], step: float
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


def hide_closed_exits(
    memory: Words, rows: list[int], span: Span, visit: Visit, sizes: KernelSettings
) -> Span:
    """Move the open exits to the front of the block, number the visit's rows anew, and return the span of those."""
    entry, last_exit = visit.entry, visit.last_exit
    visit.entry = visit.last_exit = NONE
    for seen_row, row in enumerate(rows):
        _swap_exits(memory, span, seen_row, row, sizes)
        if row == entry:
            visit.entry = seen_row
        if row == last_exit:
            visit.last_exit = seen_row
    return Span(span.first_exit, len(rows), span.start, span.size)


def restore_closed_exits(
    memory: Words, rows: list[int], span: Span, chosen: int, sizes: KernelSettings
) -> int:
    """Undo `hide_closed_exits`, and return the true row of the policy's choice."""
    for seen_row in range(len(rows) - 1, -1, -1):
        _swap_exits(memory, span, seen_row, rows[seen_row], sizes)
    return rows[chosen] if chosen >= 0 else chosen


def _swap_exits(memory: Words, span: Span, one_row: int, other_row: int, sizes: KernelSettings) -> None:
    for word in range(span.start + sizes.node_words, span.start + sizes.node_words + sizes.exit_words):
        one, other = word + one_row * sizes.exit_words, word + other_row * sizes.exit_words
        memory[one], memory[other] = memory[other], memory[one]
