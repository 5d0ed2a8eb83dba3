"""This driver runs the pilot on ROS 2 topics. rclpy spins in a thread, and hands everything to the event loop."""

import asyncio
import cmath
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import String

from agent_client.drivers.interface import GoneError, Sighting
from agent_client.drivers.ros2_topics import Topics
from agent_client.pilot.driver import PilotDriver
from agent_client.pilot.geometry import Pose
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import STILL, Velocity
from agent_client.pilot.scans import Scan
from node_daemon.protocol.errors import InputError

_TICK_S = 0.05
_DISCOVERY_S, _WARN_S, _CONNECT_S = 1.5, 3, 8
_STOP_TICKS = 20  # of zero velocity after a task. Then `cmd_vel` is left to others, such as a remote control
_TROUBLE_S = 3  # before a lasting trouble of the pilot is logged

_log = logging.getLogger(__name__)


class Ros2Driver(PilotDriver):
    def __init__(self, node: Any, pilot: Pilot, name_of: Callable[[str], str]) -> None:
        """Subscribe to the robot's senses. `name_of` turns any tag of a node into the one that the pilot knows."""
        super().__init__(pilot, self)
        self._node = node
        self._loop = asyncio.get_running_loop()
        self._topics = Topics(node, needs_tags=not pilot.site.places)
        self._publisher: Any = None
        self._ticked = asyncio.Event()
        self._error: Exception | None = None
        self._ticks_to_send = 0
        self._battery: float | None = None
        self._trouble: str | None = None
        self._log_trouble_s = 0.0
        # Best effort hears a reliable publisher too, and not the reverse.
        for kind, topic, take in (
            (LaserScan, "scan", self._take_scan),
            (Odometry, "odom", self._take_odometry),
            (String, "tag", lambda message: pilot.take_tag(name_of(message.data.strip()), self._now_s())),
            (PoseStamped, "site_pose", lambda message: self._take_pose(message, message.pose)),
            (
                PoseWithCovarianceStamped,
                "site_pose_estimate",
                lambda message: self._take_pose(message, message.pose.pose),
            ),
            (BatteryState, "battery_state", self._take_battery),
        ):
            node.create_subscription(kind, topic, self._on_loop(take), qos_profile_sensor_data)
        node.create_timer(_TICK_S, self._on_loop(self._tick))

    async def connect(self) -> None:
        """Wait until all the topics are there, and then begin to publish."""
        began_s = time.monotonic()
        has_warned = False
        while problems := "; ".join(self._topics.problems()):
            if time.monotonic() - began_s > _CONNECT_S:
                raise GoneError(problems)
            if time.monotonic() - began_s > _WARN_S and not has_warned:
                _log.warning("waiting, because %s", problems)
                has_warned = True
            await asyncio.sleep(0.1)
        await asyncio.sleep(began_s + _DISCOVERY_S - time.monotonic())
        message_type = TwistStamped if self._topics.wants_stamps() else Twist
        self._publisher = self._node.create_publisher(message_type, "cmd_vel", 1)

    async def glance(self) -> Sighting:
        return Sighting(self._pilot.waiting_at(self._now_s()), [], battery=self._battery)

    def _notice_publishers(self) -> None:
        """Tell the pilot of a reader of labels or of motion capture, which ROS may discover only after the lidar."""
        for topic, expect in (("tag", self._pilot.expect_labels), ("site_pose", self._pilot.expect_poses)):
            if self._node.count_publishers(self._node.resolve_topic_name(topic)):
                expect()

    async def finish_task(self) -> None:
        while self._pilot.is_busy:
            self._ticked.clear()
            try:
                async with asyncio.timeout(1):
                    await self._ticked.wait()
            except TimeoutError:  # simulated time stands still
                self._send(STILL)
        if error := self._error:
            self._error = None
            raise error

    async def stand_still(self, ending: str = "stopped") -> None:
        """Send zero velocity a few times, since a base may keep its last velocity for ever."""
        self._pilot.halt()
        for _ in range(3 if self._publisher else 0):
            self._send(STILL)
            time.sleep(_TICK_S)  # no second Ctrl-C can cancel this

    def _on_loop(self, take: Callable[..., None]) -> Callable[..., object]:
        """Return a callback for rclpy's thread that runs `take` on the event loop. An error there halts the pilot."""

        def guarded(*message: Any) -> None:
            try:
                take(*message)
            except Exception as error:
                self._pilot.halt()
                self._error = error

        # rclpy passes a message's metadata too, unless the callback can be called with one argument.
        return lambda *message: self._loop.call_soon_threadsafe(guarded, *message)

    def _now_s(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def _take_scan(self, message: Any) -> None:
        """Give the pilot a scan, with 0 for each range that lies outside the lidar's limits."""
        self._topics.heard.add("scan")
        ranges = np.array(message.ranges, dtype=np.float64)
        if 0 <= message.range_min < message.range_max:
            ranges[(ranges < message.range_min) | (ranges >= message.range_max)] = 0
        scan = Scan(_stamp_s(message), message.angle_min, message.angle_increment, ranges)
        self._pilot.take_scan(scan, self._now_s())

    def _take_odometry(self, message: Any) -> None:
        self._topics.heard.add("odom")
        position, heading = _pose_of(message.pose.pose)
        reckoning = Reckoning(_stamp_s(message) or self._now_s(), position, cmath.phase(heading))
        self._pilot.take_odometry(reckoning, self._now_s())

    def _take_pose(self, message: Any, pose: Any) -> None:
        self._pilot.take_pose(_pose_of(pose), _stamp_s(message), self._now_s())

    def _take_battery(self, message: Any) -> None:
        """Keep the charge in percent. The message's definition asks for a share, and some bases give percent."""
        percent = message.percentage * (100 if message.percentage <= 1 else 1)
        self._battery = min(percent, 100) if percent >= 0 else None

    def _tick(self) -> None:
        """Step the pilot and send its velocity, or zero if it fails. Log a trouble once, if it lasts."""
        self._ticked.set()
        if self._pilot.state == "waits":
            self._notice_publishers()
        self._ticks_to_send = _STOP_TICKS if self._pilot.is_busy else max(self._ticks_to_send - 1, 0)
        now_s = self._now_s()
        velocity = STILL
        try:
            velocity = self._pilot.step(now_s)
        finally:
            if self._ticks_to_send and self._publisher:
                self._send(velocity)
        if self._pilot.trouble != self._trouble:
            self._trouble = self._pilot.trouble
            self._log_trouble_s = now_s + _TROUBLE_S
        elif self._trouble and now_s > self._log_trouble_s:
            _log.warning("the robot stands still: %s", self._trouble)
            self._log_trouble_s = math.inf

    def _send(self, velocity: Velocity) -> None:
        message = twist = self._publisher.msg_type()
        if isinstance(message, TwistStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
            twist = message.twist
        twist.linear.x, twist.angular.z = map(float, velocity)
        self._publisher.publish(message)


def _pose_of(pose: Any) -> Pose:
    q = pose.orientation  # a quaternion
    yaw_rad = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return Pose(complex(pose.position.x, pose.position.y), cmath.rect(1, yaw_rad))


def _stamp_s(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


@asynccontextmanager
async def open_ros2(
    pilot: Pilot, name_of: Callable[[str], str], ros_args: Sequence[str]
) -> AsyncIterator[Ros2Driver]:
    """Start ROS 2 and yield a connected driver. However the block ends, the base is sent zero velocity."""
    try:
        # rclpy's own handlers would shut it down before that.
        rclpy.init(args=list(ros_args), signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("waycairn")
    except Exception as error:
        given = " ".join(ros_args) or "no arguments"
        raise InputError(f"ROS 2 cannot start with {given}: {error}") from error
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    driver = Ros2Driver(node, pilot, name_of)
    is_over = threading.Event()

    def spin() -> None:
        while not is_over.is_set():
            executor.spin_once(timeout_sec=0.1)

    spinning = threading.Thread(target=spin, daemon=True)
    spinning.start()
    try:
        await driver.connect()
        yield driver
    finally:
        await driver.stand_still()
        is_over.set()
        spinning.join()
        await asyncio.sleep(0)  # lets the callbacks that are queued on the loop run
        node.destroy_node()
        rclpy.shutdown()
