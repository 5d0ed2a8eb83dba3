"""The kernel's main loop is here.

`advance` runs a batch, one *wave* after another. A wave is one release of a run's swarm. `_move_wave` jumps to the
next step at which a robot is *due*, that is, reaches a node, and lets those robots visit in the order of their numbers.
The kernel can stop between two steps and go on later, which lets Python write events and see Ctrl-C.
"""

from sim_harness.engines.compiled.kernel import visits
from sim_harness.engines.compiled.kernel.blocks import Rule, blank_block, span_of, swap_private
from sim_harness.engines.compiled.kernel.gates import apply_changes
from sim_harness.engines.compiled.kernel.log import Log, log_visit, new_log, remember_block
from sim_harness.engines.compiled.numba_extensions import borrowed
from sim_harness.engines.compiled.tables import (
    NEVER,
    OVER,
    UNDER_WAY,
    WAITING,
    Batch,
    KernelSettings,
    PolicyTables,
    SavedPrivate,
    Scratch,
    World,
)


def advance(
    rule: Rule,
    settings: KernelSettings,
    batch: Batch,
    policy: PolicyTables,
    scratch: Scratch,
    saved: SavedPrivate,
) -> tuple[bool, Log]:
    """Go on with a batch for about `settings.visits_per_call` visits. Return whether it is over, and the log."""
    batch, policy, scratch = borrowed(batch), borrowed(policy), borrowed(scratch)
    log = new_log()
    budget = settings.visits_per_call
    for index, wave in enumerate(batch.waves):
        nodes, exits = batch.nodes[wave.first_node : wave.end_node], batch.exits[wave.first_exit :]
        wipes, obstacles = batch.wipes[wave.first_node :], batch.obstacles[wave.first_exit :]
        world = World(
            settings,
            wave,
            nodes,
            exits,
            wipes,
            obstacles,
            batch.changes,
            batch.robots[index],
            policy,
            scratch,
        )
        if wave.stage == WAITING:
            if wave.first_robot == 0:  # a new run begins
                for here in range(len(world.nodes) - 1):
                    blank_block(world, span_of(world, here))
            else:
                wave.next_change = batch.waves[index - 1].next_change
                for robot in batch.robots[index - 1]:
                    wave.released = max(wave.released, robot.step)
            _release(world)
        if wave.stage == UNDER_WAY:
            budget = _move_wave(world, rule, saved, log, budget)
            if wave.stage != OVER:
                return False, log
            if index + 1 < len(batch.waves):
                _forget_robots(world, saved)
    return True, log


def _release(world: World) -> None:
    """Give each robot of a wave a blank state and the step of its first visit, unless that is past the limit."""
    wave, blank = world.wave, world.policy.blank_state
    last_step = wave.released + wave.max_steps
    for number, robot in enumerate(world.robots):
        step = wave.released + number * world.settings.release_interval
        robot.step = robot.leg_began = min(step, last_step)
        robot.lost_at += step
        world.scratch.due[number] = step if step <= last_step else NEVER
        state = world.scratch.states[number]
        for word in range(len(blank)):
            state[word] = blank[word]
    wave.stage = UNDER_WAY


def _move_wave(world: World, rule: Rule, saved: SavedPrivate, log: Log, budget: int) -> int:
    """Move the robots of one wave for about `budget` visits, and return what is left of that.

    A visit is no function of its own, since passing `saved` and `log` on would take a third of a simple rule's time.
    """
    due, is_logging = world.scratch.due, world.settings.is_logging
    step = due.min()
    while budget > 0 and step < NEVER:
        apply_changes(world, step)
        world.wave.last_visit = step
        next_step = NEVER
        for number in range(len(due)):
            if due[number] == step:
                budget -= 1
                span = span_of(world, world.robots[number].node)
                last_row, has_private = visits.recall(world, number)
                visits.arrive(world, number, span, step, last_row)
                if has_private:
                    swap_private(world, saved, number, span)
                if is_logging:
                    remember_block(world, span)
                leaves_at, (row, reason) = visits.decide(world, rule, number, span)
                has_private |= visits.check_edits(world, span)
                if has_private:
                    swap_private(world, saved, number, span)
                visits.depart(world, number, span, row, has_private)
                if is_logging:
                    log_visit(world, log, number, span, last_row, row, reason)
                due[number] = visits.move_on(world, number, span, row, leaves_at)
            next_step = min(next_step, due[number])
        step = next_step
    if step == NEVER:
        world.wave.stage = OVER
    return budget


def _forget_robots(world: World, saved: SavedPrivate) -> None:
    """Clear what the robots of a wave knew. The rows of unvisited nodes stay untouched, and so take no memory."""
    for here, node in enumerate(world.nodes):
        if node.visits:
            world.scratch.left_by[here] = 0
    if len(saved):
        saved.clear()
