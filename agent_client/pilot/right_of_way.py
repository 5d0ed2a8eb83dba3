"""The right of way says how robots that cannot ask each other anything share a corridor and a node.

A robot keeps to the middle line, where labels lie, and moves to the right only for another robot and only where there
is room for two. A node takes one robot at a time. The others wait at a line before it. Of two that come together the
nearer goes first, or else the one whose side of the node comes first, clockwise from north-west.
"""

import math

from agent_client.pilot.geometry import angle_between, compass_degrees, direction_of
from agent_client.pilot.robot_spec import RobotSpec
from agent_client.pilot.surroundings import Surroundings

UNDER_WAY_M_S = 0.08
PARKED_S = 5.0
"""A robot that has stood for this long is waiting for something else, and has missed its turn."""
_STANDING_S = 1.0  # the same for one that has never moved, and so may be the end of a wall
_CLEARLY_NEARER_M = 0.11
_MEETING_M = 1.2


def waiting_line_m(spec: RobotSpec) -> float:
    return spec.keep_off_m + 0.06


def has_two_lanes(half_width_m: float, around: Surroundings) -> bool:
    """Tell whether there is room for two. An open area has none on a grid whose cells are too small for that."""
    assert around.alignment
    radius_m = around.spec.radius_m
    has_small_cells = around.site.is_grid and abs(around.alignment.axis) < 4 * radius_m + 0.2
    return half_width_m > 2 * radius_m + 0.10 and not has_small_cells


def lane_offset(course: complex, half_width_m: float, around: Surroundings) -> complex:
    """Return the step from the middle line to the right lane if another robot is ahead or beside, and else 0."""
    spec = around.spec
    offsets = ((robot.position - around.pose.position) / course for robot in around.others.robots)
    if not any(each.real > -spec.keep_off_m / 2 and abs(each) < _MEETING_M for each in offsets):
        return 0
    return -1j * course * min(spec.radius_m + 0.08, half_width_m - spec.radius_m - 0.06)


def gives_way(node: complex, own_m: float, around: Surroundings, now_s: float) -> bool:
    """Tell whether another robot is to have the node first. This one is `own_m` from it."""
    assert around.alignment
    own, east, line_m = around.pose.position - node, around.alignment.axis, waiting_line_m(around.spec)
    for robot in around.others.robots:
        offset = robot.position_at(now_s) - node
        is_leaving = (robot.velocity / direction_of(offset)).real > UNDER_WAY_M_S
        has_turn = not is_leaving and robot.rested_s < (PARKED_S if robot.has_moved else _STANDING_S)
        if abs(offset) > (line_m + 0.09 if has_turn else line_m / 2):
            continue
        lead_m = 0.0
        if angle_between(offset, own) > math.pi / 4:  # it comes from another side
            is_earlier = _side_degrees(offset / east) < _side_degrees(own / east)
            lead_m = _CLEARLY_NEARER_M if is_earlier else -_CLEARLY_NEARER_M
        if abs(offset) < own_m + lead_m:
            return True
    return False


def _side_degrees(direction: complex) -> float:
    return (compass_degrees(direction) + 45) % 360
