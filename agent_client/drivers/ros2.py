"""This driver runs the pilot on ROS 2 topics. rclpy spins in a thread, and hands everything to the event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import PublisherEventCallbacks
from rclpy.signals import SignalHandlerOptions

from agent_client.drivers.interface import GoneError, Sighting
from agent_client.drivers.pilot_log import PilotLog
from agent_client.drivers.ros2_senses import Senses, now_of
from agent_client.drivers.ros2_topics import Camera, Topics
from agent_client.pilot.driver import PilotDriver
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import STILL, Velocity
from node_daemon.protocol.errors import InputError

_TICK_S = 0.05
_DISCOVERY_S, _WARN_S = 1.5, 5
_LEAST_WAIT_S = 8  # Fast DDS announces itself every 3 s, and a newcomer may miss an announcement
_STOP_TICKS = 20  # of zero velocity after a task. Then `cmd_vel` is left to others, such as a remote control
_STALL_S, _CATCH_UP_S = 0.4, 0.1
_PAUSED_S = 1.2  # of real time without a tick
_CLOCKLESS_READINGS = 10  # more odometry than can have been under way when the clock stopped

_log = logging.getLogger(__name__)


class Ros2Driver(PilotDriver):
    def __init__(self, node: Any, pilot: Pilot, name_of: Callable[[str], str], camera: Camera | None) -> None:
        super().__init__(pilot, self)
        self._node = node
        self._loop = asyncio.get_running_loop()
        self._senses = Senses(node, pilot, name_of, self._on_loop)
        if camera:
            self._senses.add_camera(camera)
        self._topics = Topics(node, not pilot.site.places, camera)
        self._pilot_log = PilotLog(pilot)
        self._publisher: Any = None
        self._ticked = asyncio.Event()
        self._error: Exception | None = None
        self._ticks_to_send = 0
        self._tick_s = self._caught_up_s = 0.0
        node.create_timer(_TICK_S, self._on_loop(self._tick))

    async def connect(self, timeout_s: float) -> None:
        """Wait until all the topics are there, and then begin to publish the type that the base takes."""
        began_s = time.monotonic()
        has_warned = False
        await asyncio.sleep(_DISCOVERY_S)
        if not self._topics.command_kinds():  # a discovery server tells of subscribers only to a publisher
            self._publish_as(TwistStamped)
        while problems := "; ".join(self._topics.problems(self._senses.heard)):
            self._raise_error()
            if time.monotonic() - began_s > max(timeout_s, _LEAST_WAIT_S):
                raise GoneError(problems)
            if time.monotonic() - began_s > _WARN_S and not has_warned:
                _log.warning("waiting, because %s", problems)
                has_warned = True
            await asyncio.sleep(0.1)
        self._publish_as(TwistStamped if self._topics.wants_stamps() else Twist)
        _log.warning("the robot's topics are up")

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
        return Sighting(self._pilot.waiting_at(now_of(self._node)), [], battery=self._senses.battery.percent)

    async def finish_task(self) -> None:
        while self._pilot.is_busy:
            self._ticked.clear()
            watchdog = asyncio.create_task(self._watch_clock(self._senses.odometry_count))
            try:
                await self._ticked.wait()
            finally:
                watchdog.cancel()
        self._raise_error()

    async def _watch_clock(self, odometry_count: int) -> None:
        """Say why no tick comes. If the odometry goes on without /clock, so does the base, and it is stopped."""
        await asyncio.sleep(_PAUSED_S)
        await asyncio.sleep(_STALL_S)  # for the tick, if it is only this program that was held up
        _log.warning("the robot stands still: simulated time does, on /clock")
        while True:
            if self._senses.odometry_count - odometry_count > _CLOCKLESS_READINGS:
                self._send(STILL)
            await asyncio.sleep(_STALL_S)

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

    def _tick(self) -> None:
        """Step the pilot and send its velocity, or zero if it fails."""
        self._ticked.set()
        now_s = now_of(self._node)
        if self._is_catching_up(now_s):
            return
        if self._pilot.state == "waits":
            self._senses.notice_publishers()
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
