"""This module reads ROS 2's messages in the pilot's terms. It needs only their fields, and does not import ROS."""

import cmath
import math
from typing import Any

import numpy as np

from agent_client.pilot.geometry import Pose
from agent_client.pilot.scans import Scan

_TURTLEBOT3_AH, _TURTLEBOT3_EMPTY_V, _TURTLEBOT3_LOW_V = 1.8, 10.5, 10.8


def stamp_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def pose_of(pose: Any) -> Pose:
    q = pose.orientation  # a quaternion
    yaw_rad = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return Pose(complex(pose.position.x, pose.position.y), cmath.rect(1, yaw_rad))


def scan_of(message: Any) -> Scan:
    """Return the scan, with 0 for each range that lies outside the lidar's limits."""
    ranges = np.array(message.ranges, dtype=np.float64)
    if 0 <= message.range_min < message.range_max:
        ranges[(ranges < message.range_min) | (ranges >= message.range_max)] = 0
    return Scan(stamp_of(message), message.angle_min, message.angle_increment, ranges)


class BatteryGauge:
    """The message's definition asks for a share from 0 to 1, but some bases give percent. So 0.8 may mean either."""

    def __init__(self) -> None:
        self.percent: float | None = None
        self._gives_percent = False

    def take(self, message: Any) -> None:
        is_turtlebot3 = math.isclose(message.design_capacity, _TURTLEBOT3_AH, rel_tol=1e-6)
        is_low_turtlebot3 = is_turtlebot3 and 0 < message.voltage < _TURTLEBOT3_LOW_V
        self._gives_percent |= message.percentage > 1.05 or is_low_turtlebot3  # a full share may overshoot
        if is_low_turtlebot3 and message.voltage < _TURTLEBOT3_EMPTY_V:
            self.percent = 0  # its percentage has frozen at the last value
        elif not message.percentage >= 0:  # NaN stands for unknown
            self.percent = None
        elif self._gives_percent:
            self.percent = min(message.percentage, 100)
        else:
            self.percent = min(100 * message.percentage, 100)
