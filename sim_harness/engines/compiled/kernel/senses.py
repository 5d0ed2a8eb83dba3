"""The kernel tells a robot here what it senses and draws at a node."""

import numpy as np
from numba import njit

from agent_client.policies.interface import Task, Visit
from agent_client.round_trips import leaves_homeward
from sim_harness.engines.compiled.kernel.blocks import signed
from sim_harness.engines.compiled.tables import Node, RobotState, World

_leaves_homeward = njit(leaves_homeward, inline="always")
_FERRY = Task.FERRY.value


def sense(world: World, node: Node, number: int, last_row: int) -> None:
    """Set all that the robot senses and draws, since the policy may have edited the last visit's."""
    visit, robot = world.scratch.visit[0], world.robots[number]
    visit.node, visit.at_goal = node.eui64, node.is_goal
    visit.entry, visit.last_exit, visit.distance = robot.entry, last_row, robot.last_leg
    visit.robot, visit.swarm_size = world.wave.first_robot + number, world.settings.swarm_size
    visit.nameless = visit.gives_way = False
    visit.random_1 = _draw(robot)
    visit.random_2 = _draw(robot)
    _fill_task(visit, node, robot, world.settings.task)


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


def _draw(robot: RobotState) -> float:
    """Return the robot's next random number. This is SplitMix64, as in world/random_streams.py."""
    mixed = np.uint64(robot.random_state) + np.uint64(0x9E3779B97F4A7C15)
    robot.random_state = signed(mixed)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return signed((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53
