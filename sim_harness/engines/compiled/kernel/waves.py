"""The kernel's main loop is here.

`advance` runs a batch, one *wave* after another. A wave is one release of a run's swarm. `_move_wave` jumps to the
next step at which a robot is *due*, that is, reaches a node, and lets those robots visit in the order of their numbers.
The kernel can stop between two steps and go on later, which lets Python write events and see Ctrl-C.
"""

from collections.abc import Sequence

from agent_client.policies.interface import Task
from sim_harness.engines.compiled import tables
from sim_harness.engines.compiled.kernel.blocks import (
    Rule,
    alarms_of,
    blank_memory,
    call_rule,
    copy_block,
    fill_exits,
    jitted_add_visit,
    signed,
    span_of,
    swap_private,
    unsigned,
)
from sim_harness.engines.compiled.kernel.gates import (
    apply_change,
    hide_closed_exits,
    restore_closed_exits,
    way_out,
)
from sim_harness.engines.compiled.kernel.log import Log, log_changes
from sim_harness.engines.compiled.kernel.senses import fill_task, fill_visit
from sim_harness.engines.compiled.memory_layout import HAS_PRIVATE, UNFIT_MARK
from sim_harness.engines.compiled.tables import (
    NEVER,
    OVER,
    UNDER_WAY,
    WAITING,
    Exits,
    KernelSettings,
    Node,
    Nodes,
    PolicyTables,
    RobotState,
    Scratch,
    WaveState,
    Words,
)

_SEARCH, _COVER = Task.SEARCH.value, Task.COVER.value
WaveTables = tuple[WaveState, Nodes, Exits, Sequence[tables.Change], Sequence[RobotState], Scratch]


def advance(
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
                blank_memory(scratch.memory, nodes, policy.blank_node, policy.blank_exit)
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
    addresses = signed(visits.ctypes.data), signed(memory.ctypes.data), signed(states.ctypes.data)
    step, last_step = due.min(), wave.released + wave.max_steps
    while budget > 0 and step < NEVER:
        while changes[unsigned(wave.next_change)].step <= step:
            apply_change(changes[wave.next_change], nodes, exits)
            wave.next_change += 1
        next_step = NEVER
        for number in range(len(due)):
            if due[number] != step:
                next_step = min(next_step, due[number])
                continue
            budget -= 1
            robot, here = robots[number], robots[number].node
            node, span = nodes[unsigned(here)], span_of(nodes, here, settings)
            has_private = left_by[unsigned(here), number] & HAS_PRIVATE
            last_row = (left_by[unsigned(here), number] & ~HAS_PRIVATE) - 1
            _arrive(wave, node, robot, step)
            fill_exits(memory, exits, span, last_row, settings)
            fill_visit(visit, node, robot, wave.first_robot + number, last_row, settings.swarm_size)
            fill_task(visit, node, robot, settings.task)
            if has_private:
                swap_private(saved, here * len(due) + number, memory, span, private)
            if settings.is_logging:
                copy_block(before, memory, span)
            leaves_at = step
            if node.closed_exits:
                leaves_at, open_rows = way_out(exits, span, changes[wave.next_change :], step)
                seen = hide_closed_exits(memory, open_rows, span, visit, settings)
                row, reason = call_rule(rule, addresses, number, node, seen, settings)
                row = restore_closed_exits(memory, open_rows, span, row, settings)
            else:
                row, reason = call_rule(rule, addresses, number, node, span, settings)
            if len(marks) or len(private):
                alarms = alarms_of(memory, span, watch)
                if alarms & UNFIT_MARK:  # raising inside the helper would slow every visit
                    raise ValueError("it set a mark that is not a number within ±2^53")
                has_private |= alarms & HAS_PRIVATE
            if has_private:
                swap_private(saved, here * len(due) + number, memory, span, private)
            # The log needs the counts after the departure, but the robot as it arrived. So it drives off last.
            if row >= 0:
                exit = exits[unsigned(span.first_exit + row)]
                exit.n, exit.gamma = jitted_add_visit(exit.n, exit.gamma, 0, 1)
            if settings.is_logging:
                has_note = log_changes(log, exits, span, before, memory[span.start :], marks, settings)
                arrival = step, wave.first_robot + number, here, node.visits, robot.entry, robot.last_leg
                log.visits.append((*arrival, last_row, row, reason, len(log.writes), has_note))
            if row >= 0:
                left_by[unsigned(here), number] = has_private | (row + 1)
                due[number] = _drive(robot, exits[unsigned(span.first_exit + row)], leaves_at, last_step)
                next_step = min(next_step, due[number])
            else:
                robot.ending, due[number] = row, NEVER
                has_arrived = settings.task == _COVER or (settings.task == _SEARCH and node.is_goal)
                robot.arrival = step if has_arrived else -1
        step = next_step
    if step == NEVER:
        wave.stage = OVER
    return budget


def _arrive(wave: WaveState, node: Node, robot: RobotState, step: float) -> None:
    robot.step = step
    node.visits += 1
    if node.is_goal and wave.first_arrival < 0:
        wave.first_arrival = step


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
