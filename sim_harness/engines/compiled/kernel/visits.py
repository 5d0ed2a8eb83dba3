"""These are the parts of one visit, which `Robot.visit` and the node share between them on the other engines.

A robot is given by its number within the wave, and `span` is that of the node where it stands.
"""

from agent_client.policies.interface import NONE, Choice, Task
from sim_harness.engines.compiled.kernel import blocks, gates
from sim_harness.engines.compiled.kernel.blocks import Rule, Span, unsigned
from sim_harness.engines.compiled.kernel.driving import drive
from sim_harness.engines.compiled.kernel.senses import sense
from sim_harness.engines.compiled.memory_layout import HAS_PRIVATE, UNFIT_MARK
from sim_harness.engines.compiled.tables import NEVER, Node, World

_SEARCH, _COVER = Task.SEARCH.value, Task.COVER.value


def recall(world: World, number: int) -> tuple[int, bool]:
    """Return the row by which the robot last left its node, and whether it has private fields there."""
    memory = world.scratch.left_by[unsigned(world.robots[number].node), number]
    return (memory & ~HAS_PRIVATE) - 1, memory & HAS_PRIVATE != 0


def arrive(world: World, number: int, span: Span, step: float, last_row: int) -> None:
    """Count the visit and the robot's return. A wipe that has fallen due strikes now, as nobody could tell before."""
    node = _node_of(world, number)
    if world.settings.has_faults:
        wipe = world.wipes[world.robots[number].node]
        if wipe.step <= step:
            wipe.step, wipe.forgotten_visits = NEVER, node.visits
            blocks.wipe(world, span)
    world.robots[number].step = step
    node.visits += 1
    if node.is_goal and world.wave.first_arrival < 0:
        world.wave.first_arrival = step
    if last_row != NONE:
        blocks.count_visit(world, span, last_row, -1, 0)
    blocks.show_counts(world, span)
    sense(world, node, number, last_row)


def decide(world: World, rule: Rule, number: int, span: Span) -> tuple[float, Choice]:
    """Let the policy choose among the exits that the robot sees. Return when the robot can leave, and its choice."""
    node, step = _node_of(world, number), world.robots[number].step
    if not (node.closed_exits or world.settings.has_faults):
        return step, blocks.call_rule(world, rule, number, node, span, span.degree)
    leaves_at, seen = gates.find_way_out(world, span, step)
    gates.hide_other_exits(world, span, seen)
    row, reason = blocks.call_rule(world, rule, number, node, span, seen)
    return leaves_at, (gates.restore_exits(world, span, seen, row), reason)


def check_edits(world: World, span: Span) -> bool:
    """Refuse a mark that a node could not store. Tell whether the policy has set any private field."""
    alarms = blocks.alarms_of(world, span)
    if alarms & UNFIT_MARK:
        raise ValueError("it set a mark that is not a number within ±2^53")
    return alarms & HAS_PRIVATE != 0


def depart(world: World, number: int, span: Span, row: int, has_private: bool) -> None:
    """Count the departure, if the robot leaves, and have it remember its exit."""
    if row >= 0:
        blocks.count_visit(world, span, row, 0, 1)
        world.scratch.left_by[unsigned(world.robots[number].node), number] = (
            HAS_PRIVATE * has_private | row + 1
        )


def move_on(world: World, number: int, span: Span, row: int, leaves_at: float) -> float:
    """Let the robot drive off or stop. Return the step of its next visit, or NEVER."""
    robot, task = world.robots[number], world.settings.task
    if row >= 0:
        return drive(world, robot, span, row, leaves_at)
    has_arrived = task == _COVER or (task == _SEARCH and _node_of(world, number).is_goal)
    robot.ending = row
    robot.arrival = robot.step if has_arrived else -1
    return NEVER


def _node_of(world: World, number: int) -> Node:
    return world.nodes[unsigned(world.robots[number].node)]
