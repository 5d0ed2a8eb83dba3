"""The kernel applies a maze's changes here, and hides from the policy the exits that gates or obstacles have closed."""

from agent_client.policies.interface import NONE
from sim_harness.engines.compiled.kernel.blocks import Span, first_word_of, unsigned
from sim_harness.engines.compiled.tables import NEVER, World


def apply_changes(world: World, step: float) -> None:
    """Apply the changes that are due by this step."""
    wave = world.wave
    while world.changes[unsigned(wave.next_change)].step <= step:
        change = world.changes[wave.next_change]
        wave.next_change += 1
        if change.exit == NONE:
            world.nodes[change.node].is_goal = change.is_set
        else:
            world.exits[change.exit].is_closed = change.is_set
            world.nodes[change.node].closed_exits += 1 if change.is_set else -1


def find_way_out(world: World, span: Span, step: float) -> tuple[float, int]:
    """List in `seen_rows` the exits that a robot sees. Return when it can go on, and how many they are."""
    rows, count = world.scratch.seen_rows, 0
    for row in range(span.degree):
        if not world.exits[span.first_exit + row].is_closed:
            rows[count] = row
            count += 1
    leaves_at = step
    for change in world.changes[world.wave.next_change :]:
        if change.step == NEVER or (count and change.step > leaves_at):
            break
        if 0 <= change.exit - span.first_exit < span.degree:  # the robot is shut in until this one opens
            leaves_at = change.step
            rows[count] = change.exit - span.first_exit
            count += 1
    if world.settings.has_faults:
        count = _drop_walls(world, span, count, step) or count  # no fault walls a robot in
    return leaves_at, count


def _drop_walls(world: World, span: Span, count: int, step: float) -> int:
    """Move the rows that no obstacle has made a wall to the front of `seen_rows`, and return how many they are."""
    rows, kept = world.scratch.seen_rows, 0
    for row in rows[:count]:
        obstacle = world.obstacles[span.first_exit + row]
        if step < obstacle.step or obstacle.depth > 0:
            rows[kept] = row
            kept += 1
    return kept


def hide_other_exits(world: World, span: Span, seen: int) -> None:
    """Move the exits that are seen to the front of the block, and number the visit's rows anew."""
    visit = world.scratch.visit[0]
    entry, last_exit = visit.entry, visit.last_exit
    visit.entry = visit.last_exit = NONE
    for seen_row, row in enumerate(world.scratch.seen_rows[:seen]):
        _swap_exits(world, span, seen_row, row)
        if row == entry:
            visit.entry = seen_row
        if row == last_exit:
            visit.last_exit = seen_row


def restore_exits(world: World, span: Span, seen: int, chosen: int) -> int:
    """Undo `hide_other_exits`, and return the true row of the policy's choice."""
    rows = world.scratch.seen_rows
    for seen_row in range(seen - 1, -1, -1):
        _swap_exits(world, span, seen_row, rows[seen_row])
    return rows[chosen] if chosen >= 0 else chosen


def _swap_exits(world: World, span: Span, one_row: int, other_row: int) -> None:
    memory = world.scratch.memory
    one, other = first_word_of(world, span, one_row), first_word_of(world, span, other_row)
    for word in range(world.settings.exit_words):
        memory[one + word], memory[other + word] = memory[other + word], memory[one + word]
