"""Steering gives the velocity for one tick: toward a point a little way along the route, and never into anything."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_client.pilot import right_of_way
from agent_client.pilot.geometry import Points, direction_of, room_along
from agent_client.pilot.other_robots import Other
from agent_client.pilot.robot_spec import RobotSpec, Velocity
from agent_client.pilot.surroundings import Surroundings
from agent_client.pilot.wayfinder import ROUTE_SPACING_M, Route

_TURNING_RAD_S, _TURNING_GAIN = 2.0, 2.6
_ASKEW_RAD = 0.8  # further off its course than this, it turns on the spot
_BRAKING_S = 0.5  # it never drives faster than would cover the room ahead in this time
_PER_SCAN_M = 0.065  # any faster, and a scan is late
_LAG_S = 0.15
_FORESIGHT_S = 0.5
_CRAWL_M_S = 0.03
_LABEL_AIM_M, _LEAST_AIM_M, _MOST_AIM_M = 0.12, 0.16, 0.6
_DETOUR_M = 0.4  # it steers round a robot that it would have to stop for within this distance
_DETOURS = np.exp(1j * np.radians(np.outer(range(8, 90, 8), (-1, 1)).ravel()))  # the least, and right, first
_CLEAR_M, _GUARD_M = 0.045, 0.012  # beyond its rim: it steers to keep the first, and stops to keep the second


class Steer(NamedTuple):
    velocity: Velocity
    is_held: bool
    """Something is in the way, or another robot goes first."""


def steer(route: Route, around: Surroundings, now_s: float) -> Steer:
    position, last = around.pose.position, len(route.points) - 1
    here = int(np.abs(route.points - position).argmin())
    aimed = min(here + round(_aim_m(float(route.room_m[here]), around) / ROUTE_SPACING_M), last)
    aim, end = complex(route.points[aimed]), complex(route.points[last])
    to_end_m = max(abs(end - position), (last - here - 2) * ROUTE_SPACING_M)

    line_m = right_of_way.waiting_line_m(around.spec)
    gives_way = bool(route.stop) and right_of_way.gives_way(end, to_end_m, around, now_s)
    go_m = to_end_m - line_m if gives_way else to_end_m + 0.03
    half_width_m = float(route.room_m[here : aimed + 6].min())
    has_two_lanes = right_of_way.has_two_lanes(half_width_m, around)
    if has_two_lanes and (gives_way or to_end_m > line_m):
        along = direction_of(aim - complex(route.points[max(aimed - 3, 0)]))
        aim += right_of_way.lane_offset(along, half_width_m, around)

    course, is_hindered = _clear_course(aim - position, go_m, has_two_lanes, around, now_s)
    velocity, is_stopped = _drive(course, go_m, around, now_s)
    return Steer(velocity, is_stopped or is_hindered or (gives_way and go_m < 0.04))


def _aim_m(room_m: float, around: Surroundings) -> float:
    """Return how far ahead to aim. The further that is, the more the robot cuts corners, and may miss a label."""
    if not around.site.places:
        return _LABEL_AIM_M
    return min(max(0.9 * room_m, _LEAST_AIM_M), _MOST_AIM_M)


def _clear_course(
    wanted: complex, go_m: float, has_two_lanes: bool, around: Surroundings, now_s: float
) -> tuple[complex, bool]:
    """Return the direction nearest to the wanted one that is clear, and whether a robot is to blame for a detour."""
    course, spec = direction_of(wanted), around.spec
    walls = around.near - around.pose.position
    # From close by a wall, it may go along that but no nearer.
    rim_m = min(spec.radius_m + _CLEAR_M, float(np.abs(walls).min(initial=np.inf)) - 0.002)
    needed_m = min(abs(wanted), go_m, 0.25) - 0.03
    is_hindered = _room_among_others(course, around, now_s) < min(_DETOUR_M, go_m)
    robots = around.others.robots
    is_queueing = any((robot.velocity / course).real > right_of_way.UNDER_WAY_M_S for robot in robots)
    passes = is_hindered and not is_queueing and (has_two_lanes or not robots)
    if not passes and room_along(np.array([course]), walls, rim_m)[0] >= needed_m:
        return course, False
    detours = course * _DETOURS
    is_clear = room_along(detours, walls, rim_m) >= needed_m
    if passes:
        is_clear &= _passes_others(detours, course, around)
    if not is_clear.any():
        return course, False
    return complex(detours[is_clear.argmax()]), passes


def _passes_others(detours: Points, course: complex, around: Surroundings) -> NDArray[np.bool_]:
    """Tell which directions clear the others. A robot that is not off to the right is passed only on the right."""
    is_clear = np.ones(len(detours), bool)
    for other in around.others.in_sight:
        offset = other.position - around.pose.position
        rim_m = min(_passing_m(other, around.spec) + 0.02, abs(offset) - 0.005)
        is_clear &= room_along(detours, np.array([offset]), rim_m) > _DETOUR_M + 0.2
        seen = offset / course
        is_in_the_way = seen.real > 0 and 0 < seen.imag + 0.1 < rim_m
        if is_in_the_way and other.rested_s < right_of_way.PARKED_S and not other.is_post:
            is_clear &= (detours / course).imag < 0
    return is_clear


def _passing_m(other: Other, spec: RobotSpec) -> float:
    """Return the least distance between the centres as the robot passes another, or a post."""
    if other.is_post:
        return spec.radius_m + other.radius_m + 0.03
    return 2 * spec.radius_m + 0.06


def _room_among_others(course: complex, around: Surroundings, now_s: float) -> float:
    """Return how far the robot can go. Another counts both where it was seen and where it will soon be."""
    room_m = math.inf
    for other in around.others.in_sight:
        passing_m = _passing_m(other, around.spec)
        stopping_m = passing_m + 0.04 if other.is_post else around.spec.keep_off_m
        for position in (other.position, other.position_at(now_s + _FORESIGHT_S)):
            seen = (position - around.pose.position) / course
            if seen.real > 0.02 and abs(seen.imag) < passing_m:
                room_m = min(room_m, seen.real - math.sqrt(stopping_m**2 - seen.imag**2))
    return room_m


def _drive(course: complex, go_m: float, around: Surroundings, now_s: float) -> tuple[Velocity, bool]:
    """Return the velocity that takes the robot up to `go_m` along a course, and whether something bars the way."""
    spec, (position, heading) = around.spec, around.pose
    askew_rad = cmath.phase(course / heading)
    soon_rad = askew_rad - _LAG_S * around.turning_rad_s  # once a command has taken effect
    turning_rad_s = _turning_by(soon_rad, around)
    room_m = _room_among_others(course, around, now_s)
    worst_rad = max(abs(askew_rad), abs(soon_rad))
    if worst_rad >= _ASKEW_RAD:
        return Velocity(0, turning_rad_s), room_m / _BRAKING_S < _CRAWL_M_S
    # This last guard relies on no idea of walls or robots.
    to_wall_m = float(room_along(np.array([heading]), around.near - position, spec.radius_m + _GUARD_M)[0])
    room_m = min(room_m, to_wall_m - 0.02, _room_among_others(heading, around, now_s))
    speed_m_s = min(
        spec.speed_m_s * 2 * (1 - worst_rad / _ASKEW_RAD),  # the pilot holds it to what the wheels take
        _PER_SCAN_M / around.scan_period_s,
        min(room_m, go_m) / _BRAKING_S,
    )
    return Velocity(max(speed_m_s, 0), turning_rad_s), room_m / _BRAKING_S < _CRAWL_M_S


def _turning_by(angle_rad: float, around: Surroundings) -> float:
    """Return the rate at which to turn. An about-turn goes on as it began, or late senses would make it dither."""
    size_rad = abs(angle_rad)
    if size_rad > 0.8 * math.pi:
        angle_rad = around.commanded.turning or angle_rad
    stoppable_rad_s = math.sqrt(2 * around.grip.braking_rad_s2 * size_rad)
    return math.copysign(min(_TURNING_RAD_S, stoppable_rad_s, _TURNING_GAIN * size_rad), angle_rad)
