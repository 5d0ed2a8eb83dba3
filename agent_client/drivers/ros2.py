"""This driver runs the pilot on ROS 2 topics. rclpy spins in a thread, and hands everything to the event loop."""

import asyncio
import cmath
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import BatteryState, CompressedImage, Image, LaserScan
from std_msgs.msg import Bool, String

from agent_client.drivers.interface import DriverError, GoneError, Sighting
from agent_client.drivers.pilot_log import PilotLog
from agent_client.drivers.ros2_messages import BatteryGauge, pose_of, scan_of, stamp_of
from agent_client.drivers.ros2_topics import Camera, Topics
from agent_client.pilot.driver import PilotDriver
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import STILL, Velocity
from node_daemon.protocol.errors import InputError

_TICK_S = 0.05
_DISCOVERY_S, _WARN_S = 1.5, 5
_STOP_TICKS = 20  # of zero velocity after a task. Then `cmd_vel` is left to others, such as a remote control
_STALL_S, _CATCH_UP_S = 0.4, 0.1
_CLOCKLESS_READINGS, _CLOCKLESS_S = 10, 1.0
_PAUSED_S = 3
# A stop must be heard whether it is sent reliably or not, and also if it was latched before this program began.
_STOP_QUALITIES = (
    qos_profile_sensor_data,
    QoSProfile(depth=1),
    QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
)

_log = logging.getLogger(__name__)


class Ros2Driver(PilotDriver):
    def __init__(self, node: Any, pilot: Pilot, name_of: Callable[[str], str], camera: Camera | None) -> None:
        """Subscribe to the robot's senses. `name_of` turns any tag of a node into the one that the pilot knows."""
        super().__init__(pilot, self)
        self._node, self._name_of, self._camera = node, name_of, camera
        self._loop = asyncio.get_running_loop()
        self._topics = Topics(node, not pilot.site.places, camera)
        self._battery, self._pilot_log = BatteryGauge(), PilotLog(pilot)
        self._publisher: Any = None
        self._ticked = asyncio.Event()
        self._error: Exception | None = None
        self._ticks_to_send = 0
        self._stamps_since_tick: list[float] = []  # of the odometry
        self._tick_s = self._caught_up_s = 0.0
        self._reading: asyncio.Future[str | None] | None = None  # of the camera's last picture
        self._subscribe()
        node.create_timer(_TICK_S, self._on_loop(self._tick))

    def _subscribe(self) -> None:
        def subscribe(kind: type, topic: str, take: Callable[[Any], None], quality: Any) -> None:
            quiet = SubscriptionEventCallbacks(
                use_default_callbacks=False
            )  # of a quality that does not match
            self._node.create_subscription(kind, topic, self._on_loop(take), quality, event_callbacks=quiet)

        senses: list[tuple[type, str, Callable[[Any], None]]] = [
            (LaserScan, "scan", self._take_scan),
            (Odometry, "odom", self._take_odometry),
            (String, "tag", lambda message: self._take_tag(message.data.strip())),
            (PoseStamped, "site_pose", lambda message: self._take_pose(message, message.pose)),
            (
                PoseWithCovarianceStamped,
                "site_pose_estimate",
                lambda each: self._take_pose(each, each.pose.pose),
            ),
            (BatteryState, "battery_state", self._battery.take),
        ]
        if camera := self._camera:
            senses.append(
                (CompressedImage if camera.is_compressed else Image, camera.topic, self._take_picture)
            )
        for sense in senses:
            subscribe(*sense, qos_profile_sensor_data)  # best effort hears a reliable publisher too
        for quality in _STOP_QUALITIES:
            subscribe(Bool, "emergency_stop", self._take_stop, quality)

    async def connect(self, timeout_s: float) -> None:
        """Wait until all the topics are there, and then begin to publish the type that the base takes."""
        began_s = time.monotonic()
        has_warned = False
        await asyncio.sleep(_DISCOVERY_S)
        if not self._topics.command_kinds():  # a discovery server tells of subscribers only to a publisher
            self._publish_as(TwistStamped)
        while problems := "; ".join(self._topics.problems()):
            self._raise_error()
            if time.monotonic() - began_s > timeout_s:
                raise GoneError(problems)
            if time.monotonic() - began_s > _WARN_S and not has_warned:
                _log.warning("waiting, because %s", problems)
                has_warned = True
            await asyncio.sleep(0.1)
        self._publish_as(TwistStamped if self._topics.wants_stamps() else Twist)

    def _publish_as(self, kind: type) -> None:
        if self._publisher and self._publisher.msg_type is kind:
            return
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
        # With callbacks, the executor would hold on to an old publisher, and so to the topic's old type.
        no_callbacks = PublisherEventCallbacks(use_default_callbacks=False)
        self._publisher = self._node.create_publisher(kind, "cmd_vel", 1, event_callbacks=no_callbacks)

    async def glance(self) -> Sighting:
        self._raise_error()
        return Sighting(self._pilot.waiting_at(self._now_s()), [], battery=self._battery.percent)

    def _notice_publishers(self) -> None:
        """Tell the pilot of a reader of labels or of motion capture, which ROS may discover only after the lidar."""
        for topic, expect in (("tag", self._pilot.expect_labels), ("site_pose", self._pilot.expect_poses)):
            if self._node.count_publishers(self._node.resolve_topic_name(topic)):
                expect()

    async def finish_task(self) -> None:
        while self._pilot.is_busy:
            self._ticked.clear()
            try:
                await asyncio.wait_for(self._ticked.wait(), _PAUSED_S)
            except asyncio.TimeoutError:
                if self._now_s() - self._tick_s < _PAUSED_S / 2:
                    _log.warning("the robot stands still: simulated time does, on /clock")
                await self._ticked.wait()
        self._raise_error()

    def _raise_error(self) -> None:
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
        self._topics.heard.add("scan")
        self._pilot.take_scan(scan_of(message), self._now_s())

    def _take_odometry(self, message: Any) -> None:
        self._topics.heard.add("odom")
        position, heading = pose_of(message.pose.pose)
        reckoning = Reckoning(stamp_of(message) or self._now_s(), position, cmath.phase(heading))
        self._pilot.take_odometry(reckoning, self._now_s())
        self._stop_if_clockless(reckoning.stamp_s)

    def _stop_if_clockless(self, stamp_s: float) -> None:
        """Stop the base if its odometry goes on while /clock does not, since no tick will then come to steer it."""
        if self._ticks_to_send:
            stamps_s = self._stamps_since_tick
            stamps_s.append(stamp_s)
            if len(stamps_s) > _CLOCKLESS_READINGS and stamp_s - stamps_s[0] > _CLOCKLESS_S:
                stamps_s.clear()
                self._send(STILL)

    def _take_pose(self, message: Any, pose: Any) -> None:
        self._pilot.take_pose(pose_of(pose), stamp_of(message), self._now_s())

    def _take_tag(self, tag: str | None) -> None:
        if tag:
            self._pilot.take_tag(self._name_of(tag), self._now_s())

    def _take_picture(self, message: Any) -> None:
        """Look for a label in another thread, so that steering never waits. Pictures meanwhile are dropped."""
        assert self._camera
        if not self._reading or self._reading.done():
            self._reading = self._loop.run_in_executor(None, self._camera.read, message)
            self._reading.add_done_callback(self._on_loop(self._take_reading))

    def _take_reading(self, reading: "asyncio.Future[str | None]") -> None:
        """Take the label of a picture. One that makes no sense is an error only if the camera has given no other."""
        assert self._camera
        if not (isinstance(reading.exception(), DriverError) and self._camera.topic in self._topics.heard):
            self._take_tag(reading.result())
            self._topics.heard.add(self._camera.topic)

    def _take_stop(self, message: Any) -> None:
        self._pilot.is_held = message.data

    def _tick(self) -> None:
        """Step the pilot and send its velocity, or zero if it fails."""
        self._ticked.set()
        self._stamps_since_tick.clear()
        now_s = self._now_s()
        if self._is_catching_up(now_s):
            return
        if self._pilot.state == "waits":
            self._notice_publishers()
        self._ticks_to_send = _STOP_TICKS if self._pilot.is_busy else max(self._ticks_to_send - 1, 0)
        velocity = STILL
        try:
            velocity = self._pilot.step(now_s)
        finally:
            if self._ticks_to_send:
                self._send(velocity)
        self._pilot_log.update(now_s)

    def _is_catching_up(self, now_s: float) -> bool:
        """After this program has been held up, let the waiting senses in first, or the pilot would find them stale."""
        has_stalled = now_s - self._tick_s > _STALL_S
        if has_stalled and self._tick_s >= self._caught_up_s:
            self._caught_up_s = now_s + _CATCH_UP_S
        self._tick_s = now_s
        return 0 < self._caught_up_s - now_s < _STALL_S  # further off, the clock has been set back

    def _send(self, velocity: Velocity) -> None:
        message = twist = self._publisher.msg_type()
        if isinstance(message, TwistStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
            twist = message.twist
        twist.linear.x, twist.angular.z = map(float, velocity)
        self._publisher.publish(message)


@asynccontextmanager
async def open_ros2(
    pilot: Pilot,
    name_of: Callable[[str], str],
    camera: Camera | None,
    ros_args: Sequence[str],
    timeout_s: float,
) -> AsyncIterator[Ros2Driver]:
    """Start ROS 2 and yield a connected driver. However the block ends, the base is sent zero velocity."""
    try:
        # rclpy's own handlers would shut it down before that.
        rclpy.init(args=list(ros_args), signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("waycairn")
        driver = Ros2Driver(node, pilot, name_of, camera)
    except Exception as error:
        given = " ".join(ros_args) or "no arguments"
        raise InputError(f"ROS 2 cannot start with {given}: {error}") from error
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    is_over = threading.Event()

    def spin() -> None:
        while not is_over.is_set():
            executor.spin_once(timeout_sec=0.1)

    spinning = threading.Thread(target=spin, daemon=True)
    spinning.start()
    try:
        await driver.connect(timeout_s)
        yield driver
    finally:
        await driver.stand_still()
        is_over.set()
        spinning.join()
        await asyncio.sleep(0)  # lets the callbacks that are queued on the loop run
        node.destroy_node()
        rclpy.shutdown()
