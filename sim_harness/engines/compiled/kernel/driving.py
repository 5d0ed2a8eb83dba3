"""A robot drives from one node to the next here, as `FaultyBody.follow` has it do."""

from sim_harness.engines.compiled.kernel.blocks import Span, unsigned
from sim_harness.engines.compiled.tables import LOST, NEVER, RobotState, World


def drive(world: World, robot: RobotState, span: Span, row: int, leaves_at: float) -> float:
    """Send the robot down an exit. Return the step of its next visit, or NEVER if it is lost or its time runs out."""
    exit = world.exits[unsigned(span.first_exit + row)]
    last_step = world.wave.released + world.wave.max_steps
    step = min(leaves_at, last_step)
    is_blocked = world.settings.has_faults and world.obstacles[span.first_exit + row].step <= step
    length = exit.length
    if is_blocked:  # it drives up to the obstacle and back
        depth = world.obstacles[span.first_exit + row].depth
        length = 2 * depth if depth else min(1.0, length)

    if robot.lost_at < min(step + length, last_step):
        robot.distance += max(0.0, robot.lost_at - step)
        robot.ending, robot.arrival = LOST, -1
        return NEVER
    if last_step - step < length:
        robot.distance += last_step - step
        robot.step = step + (last_step - step)
        return NEVER

    robot.distance += length
    robot.last_leg = length
    if is_blocked:
        robot.entry = row
    else:
        robot.node, robot.entry = exit.target, exit.entry
        exit.walked_at = min(exit.walked_at, step + length)
    return step + length
