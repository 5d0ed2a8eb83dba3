"""The physics engine's robots on the ROS 2 topics of real ones."""

import math
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String

from agent_client.pilot.build import STILL, Velocity
from agent_client.pilot.scans import Scan
from deploy.rehearsal.steward import Steward
from sim_harness.physics.arena import FARTHEST_M, TICK_S
from sim_harness.physics.body import arena_of, random_for
from sim_harness.physics.chassis import NEAREST_M, Chassis, Senses
from sim_harness.runs.plan import Plan

ROBOT = "{robot}"
_HELD_UP_S = 1.0  # the longest that time waits for a moving robot's program, which shares this computer


class Base:
    """Like some real ones, it keeps its last velocity when commands stop."""

    def __init__(self, node: Any, prefix: str, is_stamped: bool) -> None:
        self.command, self.unanswered = STILL, 0
        self._scans = node.create_publisher(LaserScan, f"{prefix}scan", qos_profile_sensor_data)
        self._odometry = node.create_publisher(Odometry, f"{prefix}odom", 10)
        self._tags = node.create_publisher(String, f"{prefix}tag", 10)
        commands = node.create_subscription(
            TwistStamped if is_stamped else Twist, f"{prefix}cmd_vel", self._obey, 1
        )
        self.has_program: Callable[[], bool] = lambda: bool(node.count_publishers(commands.topic_name))

    def _obey(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        velocity, self.unanswered = Velocity(twist.linear.x, twist.angular.z), 0
        self.command = velocity if all(map(math.isfinite, velocity)) else STILL

    def publish(self, senses: Senses, stamp: Any) -> None:
        odometry, (_, position, yaw_rad) = Odometry(child_frame_id="base_footprint"), senses.odometry
        odometry.header.stamp, odometry.header.frame_id, pose = stamp, "odom", odometry.pose.pose
        pose.position.x, pose.position.y = position.real, position.imag
        pose.orientation.z, pose.orientation.w = math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)
        self._odometry.publish(odometry)
        if senses.scan:
            self._scans.publish(scan_message(senses.scan, stamp))
        if senses.tag:
            self._tags.publish(String(data=senses.tag))


def scan_message(scan: Scan, stamp: Any) -> Any:
    message = LaserScan(range_min=NEAREST_M, range_max=FARTHEST_M, ranges=scan.ranges_m.tolist())
    message.angle_min, message.angle_increment = float(scan.first_rad), scan.step_rad
    message.angle_max = scan.first_rad + scan.step_rad * (len(scan.ranges_m) - 1)
    message.header.stamp, message.header.frame_id = stamp, "base_scan"
    return message


def offer(
    plan: Plan,
    tags: Mapping[int, str],
    command: Sequence[str],
    is_stamped: bool,
    speed_up: float,
    say: Callable[[str], object],
) -> bool:
    """Until every robot's `command` has ended, or without one for ever. Returns whether all ended well, at the goal."""
    arena, slots = arena_of(plan), range(plan.options.robots)
    robots = [
        Chassis(arena, slot, tags, plan.options.imperfection, random_for(plan, "senses", slot))
        for slot in slots
    ]
    steward, zero_s = Steward(arena, robots, say), time.time()

    def stamp(seconds: float) -> Any:
        return Time(sec=int(zero_s + seconds), nanosec=int((zero_s + seconds) % 1 * 1e9))

    with ExitStack() as stack:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        node, executor = rclpy.create_node("waycairn_floor"), SingleThreadedExecutor()
        executor.add_node(node)
        clock = node.create_publisher(Clock, "/clock", 1)
        bases = [Base(node, f"r{slot + 1}/" * (len(slots) > 1), is_stamped) for slot in slots]
        programs = [_started(command, f"r{slot + 1}", stack) for slot in slots if command]
        due_s = time.monotonic()
        while arena.present or not programs or any(each.poll() is None for each in programs):
            running = [
                slot
                for slot in slots
                if bases[slot].has_program() and not (programs and programs[slot].poll() is not None)
            ]
            steward.watch(running, [base.command for base in bases])
            arena.tick()
            for robot, base in zip(robots, bases, strict=True):
                if senses := robot.sense():
                    base.publish(senses, stamp(senses.odometry.stamp_s))
                base.unanswered += 1
            clock.publish(Clock(clock=stamp(arena.ticks * TICK_S)))
            due_s = max(due_s + TICK_S / speed_up, time.monotonic())
            while (left_s := due_s + _HELD_UP_S * _is_awaited(bases) - time.monotonic()) > 0:
                executor.spin_once(timeout_sec=left_s)
            executor.spin_once(timeout_sec=0)
            for slot in slots:
                robots[slot].drive(bases[slot].command if slot in arena.present else STILL)
    return steward.arrived == set(slots) and not any(each.returncode for each in programs)


def _is_awaited(bases: Sequence[Base]) -> bool:
    return any(base.command != STILL and base.unanswered == 2 for base in bases)


def _started(command: Sequence[str], name: str, stack: ExitStack) -> "subprocess.Popen[bytes]":
    program = stack.enter_context(subprocess.Popen([word.replace(ROBOT, name) for word in command]))
    stack.callback(program.terminate)
    return program
