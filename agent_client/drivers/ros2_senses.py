"""The senses subscribe to a robot's ROS 2 topics, and give the pilot what comes on them."""

import asyncio
import cmath
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, CompressedImage, Image, LaserScan
from std_msgs.msg import Bool, String

from agent_client.drivers.interface import DriverError
from agent_client.drivers.ros2_messages import BatteryGauge, pose_of, scan_of, stamp_of
from agent_client.drivers.ros2_topics import Camera
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.pilot import Pilot

_ANY = qos_profile_sensor_data  # best effort hears a reliable publisher too, and not the reverse
_RELIABLE = QoSProfile(depth=1)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

OnLoop = Callable[[Callable[..., None]], Callable[..., object]]
"""This makes a callback for rclpy's thread of a function that must run on the event loop."""


def now_of(node: Any) -> float:
    """Return the node's time in seconds, which is the simulation's with `use_sim_time`."""
    return float(node.get_clock().now().nanoseconds / 1e9)


class Senses:
    def __init__(self, node: Any, pilot: Pilot, name_of: Callable[[str], str], on_loop: OnLoop) -> None:
        """Subscribe to all but a camera. `name_of` turns any tag of a node into the one that the pilot knows."""
        self._node, self._pilot, self._name_of, self._on_loop = node, pilot, name_of, on_loop
        self.battery = BatteryGauge()
        self.heard: set[str] = set()
        """Something that makes sense has come on these topics."""
        self.odometry_count = 0
        self._reading: asyncio.Future[str | None] | None = None  # of the camera's last picture
        self._subscribe(LaserScan, "scan", self._take_scan)
        self._subscribe(Odometry, "odom", self._take_odometry)
        self._subscribe(String, "tag", lambda message: self._take_tag(message.data.strip()))
        self._subscribe(PoseStamped, "site_pose", lambda message: self._take_pose(message, message.pose))
        self._subscribe(PoseWithCovarianceStamped, "site_pose_estimate", self._take_estimate)
        self._subscribe(BatteryState, "battery_state", self.battery.take)
        # A stop must be heard however it is sent, and also if it was set before this program began.
        for quality in (_ANY, _RELIABLE, _LATCHED):
            self._subscribe(Bool, "emergency_stop", self._take_stop, quality)

    def _subscribe(self, kind: type, topic: str, take: Callable[[Any], None], quality: Any = _ANY) -> None:
        # By default, ROS would warn of each publisher that one of the qualities does not match.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._node.create_subscription(kind, topic, self._on_loop(take), quality, event_callbacks=quiet)

    def add_camera(self, camera: Camera) -> None:
        """Look for labels in another thread, so that steering never waits. Pictures meanwhile are dropped."""

        def take_picture(message: Any) -> None:
            if not self._reading or self._reading.done():
                self._reading = asyncio.get_running_loop().run_in_executor(None, camera.read, message)
                self._reading.add_done_callback(self._on_loop(take_reading))

        def take_reading(reading: "asyncio.Future[str | None]") -> None:
            if isinstance(reading.exception(), DriverError) and camera.topic in self.heard:
                return  # one broken picture from a camera that works
            self._take_tag(reading.result())
            self.heard.add(camera.topic)

        self._subscribe(CompressedImage if camera.is_compressed else Image, camera.topic, take_picture)

    def notice_publishers(self) -> None:
        """Tell the pilot of a reader of labels or of motion capture, which ROS may discover only after the lidar."""
        for topic, expect in (("tag", self._pilot.expect_labels), ("site_pose", self._pilot.expect_poses)):
            if self._node.count_publishers(self._node.resolve_topic_name(topic)):
                expect()

    def _take_scan(self, message: Any) -> None:
        self.heard.add("scan")
        self._pilot.take_scan(scan_of(message), now_of(self._node))

    def _take_odometry(self, message: Any) -> None:
        self.heard.add("odom")
        self.odometry_count += 1
        now_s, (position, heading) = now_of(self._node), pose_of(message.pose.pose)
        self._pilot.take_odometry(
            Reckoning(stamp_of(message) or now_s, position, cmath.phase(heading)), now_s
        )

    def _take_estimate(self, message: Any) -> None:
        self._take_pose(message, message.pose.pose)

    def _take_pose(self, message: Any, pose: Any) -> None:
        self._pilot.take_pose(pose_of(pose), stamp_of(message), now_of(self._node))

    def _take_tag(self, tag: str | None) -> None:
        if tag:
            self._pilot.take_tag(self._name_of(tag), now_of(self._node))

    def _take_stop(self, message: Any) -> None:
        self._pilot.is_held = message.data
