"""A robot's spec is all that the pilot is told about the robot that it drives."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from node_daemon.protocol.errors import InputError

BURGER_RADIUS_M = 0.105
BURGER_SPEED_M_S = 0.209
"""A Burger is sold as doing 0.22 m/s, but its motors ignore a goal above 0.2097, and keep their last speed."""
_WHEEL_RADII = 0.77  # a wheel is at most this many of the robot's radii from its centre


class Velocity(NamedTuple):
    forward: float
    """This is in metres a second."""
    turning: float
    """This is in radians a second, anticlockwise."""


STILL = Velocity(0.0, 0.0)


def narrowest_corridor_m(radius_m: float, lanes: int) -> float:
    return round(2 * radius_m + 0.15 if lanes < 2 else 4 * radius_m + 0.24, 3)


@dataclass(frozen=True)
class RobotSpec:
    radius_m: float = BURGER_RADIUS_M
    """The robot sweeps a circle of this radius when it turns on the spot. So do the other robots."""
    speed_m_s: float = BURGER_SPEED_M_S
    """No wheel is asked to go faster than this, not even the outer one in a bend."""
    lidar_yaw_rad: float | None = None
    """The lidar's zero is this far anticlockwise of the front. With None, the pilot finds the nearest quarter turn."""
    is_alone: bool = False
    """A robot that has the maze to itself need not wait to see whether a post will drive off."""

    def __post_init__(self) -> None:
        if not (0.03 <= self.radius_m <= 0.5 and 0.02 <= self.speed_m_s <= 0.5):
            raise InputError("the pilot takes a radius from 0.03 to 0.5 m, and a speed from 0.02 to 0.5 m/s")
        if not math.isfinite(self.lidar_yaw_rad or 0):
            raise InputError("the lidar's yaw must be a number")

    @property
    def fastest_turn_rad_s(self) -> float:
        return self.speed_m_s / (_WHEEL_RADII * self.radius_m)

    def top_speed_m_s(self, turning_rad_s: float) -> float:
        """Return the speed at which the outer wheel reaches its limit, while the robot turns at this rate."""
        return self.speed_m_s * max(1 - abs(turning_rad_s) / self.fastest_turn_rad_s, 0)

    @property
    def narrowest_gap_m(self) -> float:
        """The robot takes a narrower gap between two walls as closed."""
        return 2 * self.radius_m + 0.085

    @property
    def keep_off_m(self) -> float:
        """The robot stops when its lidar is this far from that of a robot in its way.

        Two that meet must both be able to turn round. Lidars may sit behind the axles, so the robots can be nearer than
        they seem, and a Burger's tail swings 2 cm beyond its radius.
        """
        return 2 * self.radius_m + 0.14

    @property
    def berth_m(self) -> float:
        """A robot takes up this much of a corridor. The traffic rule counts time in what it takes to drive that far."""
        return 2 * self.radius_m + 0.29
