"""The floor puts the physics engine's robots on the ROS 2 topics of real ones. Each robot is known by its slot."""

import math
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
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

from agent_client.pilot.robot_spec import BURGER_SPEED_M_S, STILL, Velocity
from agent_client.pilot.scans import Scan
from node_daemon.protocol.errors import InputError
from sim_harness.physics.arena import TICK_S
from sim_harness.physics.body import PhysicsWorld, random_generator
from sim_harness.physics.chassis import Chassis, SensorReadings
from sim_harness.physics.lidar import FARTHEST_M, NEAREST_M
from sim_harness.runs.plan import Plan

ROBOT = "{robot}"
_MAX_DELAY_S = 1.0  # the longest that time waits for a moving robot's program, which shares this computer
_AT_REST_S, _STUCK_S = 8, 90  # how long a robot may stand still at the goal, and anywhere else


class Base:
    """A base has one robot's topics. Like some real ones, it keeps its last velocity when commands stop."""

    def __init__(self, node: Any, prefix: str, is_stamped: bool, reads_labels: bool) -> None:
        self.command = STILL
        self.ticks_since_command = 0
        self._scans = node.create_publisher(LaserScan, f"{prefix}scan", qos_profile_sensor_data)
        self._odometry = node.create_publisher(Odometry, f"{prefix}odom", 10)
        self._tags = node.create_publisher(String, f"{prefix}tag", 10) if reads_labels else None
        message_type = TwistStamped if is_stamped else Twist
        commands = node.create_subscription(message_type, f"{prefix}cmd_vel", self._on_command, 1)
        self.has_program: Callable[[], bool] = lambda: bool(node.count_publishers(commands.topic_name))

    def _on_command(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        velocity = Velocity(twist.linear.x, twist.angular.z)
        self.command = velocity if all(map(math.isfinite, velocity)) else STILL
        self.ticks_since_command = 0

    def publish(self, senses: SensorReadings, stamp: Any) -> None:
        _, position, yaw_rad = senses.odometry
        odometry = Odometry(child_frame_id="base_footprint")
        odometry.header.stamp, odometry.header.frame_id = stamp, "odom"
        pose = odometry.pose.pose
        pose.position.x, pose.position.y = position.real, position.imag
        pose.orientation.z, pose.orientation.w = math.sin(yaw_rad / 2), math.cos(yaw_rad / 2)
        self._odometry.publish(odometry)
        if senses.scan:
            self._scans.publish(scan_message(senses.scan, stamp))
        if senses.tag and self._tags:
            self._tags.publish(String(data=senses.tag))


def scan_message(scan: Scan, stamp: Any) -> Any:
    message = LaserScan(range_min=NEAREST_M, range_max=FARTHEST_M, ranges=scan.ranges_m.tolist())
    message.angle_min, message.angle_increment = float(scan.first_rad), scan.step_rad
    message.angle_max = scan.first_rad + scan.step_rad * (len(scan.ranges_m) - 1)
    message.header.stamp, message.header.frame_id = stamp, "base_scan"
    return message


class Ros2Floor:
    """The floor puts robots down at the start, one after another, and lifts each off when it has finished."""

    def __init__(self, plan: Plan, tags: Mapping[str, str] | None, say: Callable[[str], object]) -> None:
        """The `tags` are by place. Without them, a node's tag is its place."""
        self._world = PhysicsWorld(plan, None)
        self._options, self._arena, self._say = plan.options, self._world.arena, say
        labels = {cell: plan.maze.place(cell) for cell in self._world.labels}
        if tags is not None:
            labels = {cell: tags[place] for cell, place in labels.items() if place in tags}
        self._robots = [
            Chassis(
                self._arena, slot, labels, plan.options.imperfection, random_generator(plan, "senses", slot)
            )
            for slot in range(plan.options.robots)
        ]
        self._arrived: set[int] = set()
        self._had_a_turn: set[int] = set()
        self._moving_ticks: dict[int, tuple[int, int]] = {}  # the first and the last

    def run(self, command: Sequence[str], is_stamped: bool, step_s: float) -> bool:
        """Run until each robot's `command` has ended, or for ever. Return whether all ended well, at the goal."""
        slots, cell_m = range(len(self._robots)), self._options.cell_size or 0
        if len(slots) > 1 and command and not any(ROBOT in word for word in command):
            example = f"--ros-args -r __ns:=/{ROBOT}"
            raise InputError(f"with several robots, the command needs {ROBOT}, as in {example}")
        namespaces = f" in /r1 to /r{len(slots)}" if len(slots) > 1 else ""
        topics = "scan, odom, tag and cmd_vel" if self._options.labels else "scan, odom and cmd_vel"
        self._say(f"{topics} are up{namespaces}, for --lanes {self._options.bodies}")
        speed_up = cell_m / BURGER_SPEED_M_S / step_s if step_s else 1
        zero_s = time.time()
        with ExitStack() as stack:
            rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.shutdown)
            node, executor = rclpy.create_node("waycairn_floor"), SingleThreadedExecutor()
            executor.add_node(node)
            clock = node.create_publisher(Clock, "/clock", 1)
            bases = [
                Base(node, f"r{slot + 1}/" if namespaces else "", is_stamped, self._options.labels)
                for slot in slots
            ]
            programs = [_start_program(command, f"r{slot + 1}", stack) for slot in slots if command]
            due_s = time.monotonic()
            while self._arena.present or not programs or any(each.poll() is None for each in programs):
                ended = {slot for slot, program in enumerate(programs) if program.poll() is not None}
                running = {slot for slot in slots if bases[slot].has_program()} - ended
                self._lift_finished(running, bases)
                self._put_down_next(running)
                self._arena.tick()
                for robot, base in zip(self._robots, bases, strict=True):
                    if senses := robot.sense():
                        base.publish(senses, _ros_time(zero_s + senses.odometry.stamp_s))
                    base.ticks_since_command += 1
                clock.publish(Clock(clock=_ros_time(zero_s + self._arena.ticks * TICK_S)))
                due_s = max(due_s + TICK_S / speed_up, time.monotonic())
                while (left_s := due_s + _delay_s(bases) - time.monotonic()) > 0:
                    executor.spin_once(timeout_sec=left_s)
                executor.spin_once(timeout_sec=0)
                for slot, robot in enumerate(self._robots):
                    robot.drive(bases[slot].command if slot in self._arena.present else STILL)
        return self._arrived == set(slots) and not any(each.returncode for each in programs)

    def _lift_finished(self, running: Collection[int], bases: Sequence[Base]) -> None:
        """Lift each robot whose program is not running, or that has stood still for too long, and report it."""
        arena, now = self._arena, self._arena.ticks
        for slot in sorted(arena.present):
            first, last = self._moving_ticks.get(slot, (now, now))
            if bases[slot].command != STILL:
                last = now
                self._moving_ticks[slot] = first, last
            nodes = self._world.nodes_at(arena.pose(slot).position)
            at_goal = not self._world.plan.layout.goals.isdisjoint(nodes)
            if slot not in running or (now - last) * TICK_S > (_AT_REST_S if at_goal else _STUCK_S):
                self._arrived.discard(slot)
                if at_goal:
                    self._arrived.add(slot)
                self._moving_ticks.pop(slot, None)
                arena.lift(slot)
                where = f"{'at' if at_goal else 'not at'} the goal after {(last - first) * TICK_S:.1f} s"
                self._say(f"r{slot + 1} is {where}; {arena.contacts} contacts so far")

    def _put_down_next(self, running: set[int]) -> None:
        """Put down each robot that waits for a turn, if its start is clear. When all have had one, they get another."""
        arena = self._arena
        self._had_a_turn &= running
        if not arena.present and self._had_a_turn == running:
            self._had_a_turn.clear()
        for slot in sorted(running - self._had_a_turn):
            if arena.is_clear(start := arena.maze.starts[slot % len(arena.maze.starts)]):
                self._robots[slot].put_down(start)
                self._had_a_turn.add(slot)


def _ros_time(seconds: float) -> Any:
    return Time(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


def _delay_s(bases: Sequence[Base]) -> float:
    """Return how long to hold the next tick back. That is done once for a moving robot whose command is a tick late."""
    is_late = any(base.command != STILL and base.ticks_since_command == 2 for base in bases)
    return _MAX_DELAY_S if is_late else 0


def _start_program(command: Sequence[str], name: str, stack: ExitStack) -> "subprocess.Popen[bytes]":
    program = stack.enter_context(subprocess.Popen([word.replace(ROBOT, name) for word in command]))
    stack.callback(program.terminate)
    return program
