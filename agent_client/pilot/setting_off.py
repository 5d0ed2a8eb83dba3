"""A robot that has just been put down finds out how its lidar is mounted, where it is, and whether it may set off."""

import cmath
import math
from statistics import mean

import numpy as np

from agent_client.pilot.alignment import Alignment, grid_direction
from agent_client.pilot.geometry import Pose
from agent_client.pilot.scan_matching import misfit_m
from agent_client.pilot.site_places import WALL_M
from agent_client.pilot.surroundings import Surroundings

_CROOKED_RAD = math.radians(33)
_MAP_SCALE_DOUBT, _CELL_DOUBT = 0.012, 0.06
_AT_START_M = 0.4
_CLEAR_M = 0.001  # by which the best fit beats the next on average


class PutDownError(Exception):
    """The robot cannot set off from where it stands, for the reason given, until somebody moves it."""


def quarter_turns(before: Surroundings, after: Surroundings, crept: complex, turn: complex) -> int | None:
    """Return the quarter turns from the robot's front to its lidar's zero, if the walls show which way it has crept."""
    misfits_m = []
    for turns in range(4):
        shift = crept / 1j**turns
        points, normals = shift + turn * after.walls.points, turn * after.walls.normals
        misfits_m.append(misfit_m(points, normals, before.walls, shift))
    best_m, second_m = sorted(misfits_m)[:2]
    return misfits_m.index(best_m) if second_m - best_m > _CLEAR_M else None


def align(around: Surroundings, tag: str | None, pose: Pose | None, crept_m: float = 0) -> str | None:
    """Align the site's places, and return the tag of the node where the robot stands.

    `tag` is that of the label under the robot, and `pose` its pose in the site's frame, if it has either. The robot has
    driven `crept_m` since it was put down.
    """
    site = around.site
    position, heading = around.pose
    east = heading / (pose.heading if pose else site.facing)
    unit_m, doubt = 1.0, _MAP_SCALE_DOUBT
    if site.is_grid:
        east = _grid_east(around, east)
        sides_m = [_wall_distance_m(around, east * 1j**turns) for turns in range(4)]
        gap_m = min(sides_m[0] + sides_m[2], sides_m[1] + sides_m[3])
        unit_m, doubt = _cell_size_m(sides_m, gap_m, site.cell_m), _CELL_DOUBT
        around.corridor_m = gap_m if gap_m < 1.5 * unit_m else unit_m - WALL_M
    if tag is None and pose and site.places:
        tag = min(site.places, key=lambda each: abs(site.places[each] * unit_m - pose.position))
        if abs(site.places[tag] * unit_m - pose.position) > _AT_START_M:
            raise PutDownError("its pose is at no node; is it at the start?")
    tag = tag or site.start
    if tag is None:
        raise PutDownError("it does not know at which start it stands; give --start")
    if site.places and tag not in site.places:
        raise PutDownError(f"the site has no place for the label {tag!r}; is it on the start's?")
    around.alignment = Alignment(site.places.get(tag, 0j), position - crept_m * heading, unit_m * east, doubt)
    for _ in range(3 if site.is_grid else 0):  # each round brings the walls nearer to their lines
        around.alignment.observe_grid(around.walls.points, around.walls.normals, position, around.corridor_m)
    return tag


def _grid_east(around: Surroundings, expected: complex) -> complex:
    east = grid_direction(around.walls.normals, expected)
    if east is None:
        raise PutDownError("the walls here do not stand on a square grid")
    if abs(cmath.phase(east / expected)) > _CROOKED_RAD:
        raise PutDownError("it stands crooked; turn it to face north")
    return east


def _cell_size_m(sides_m: list[float], gap_m: float, told_m: float | None) -> float:
    """Return the size of a grid's cells, by the walls on each side and their least gap. A given size must fit those."""
    if told_m is None:
        if gap_m == math.inf:
            raise PutDownError("it sees no corridor by which to measure the cells; give --corridor")
        # The robot stands in the middle of a cell, so the nearest walls are about half a cell away.
        rough_m = 2 * mean(each for each in sides_m if each < 1.9 * min(sides_m)) + WALL_M
        return (gap_m + WALL_M) / max(1, round(gap_m / rough_m))
    if gap_m < 2.5 * told_m:
        cells = max(1, round(gap_m / told_m))
        if abs(gap_m + WALL_M - cells * told_m) > 0.09 * cells:
            raise PutDownError(
                f"the walls here are {gap_m:.2f} m apart, which does not fit cells of {told_m:g} m"
            )
    return told_m


def _wall_distance_m(around: Surroundings, side: complex) -> float:
    """Return how far the nearest wall on one side is from the robot, or infinity."""
    walls, normals = around.walls.points - around.pose.position, around.walls.normals
    distances_m = np.sort((walls / side).real[(normals / side).real < -0.95])
    # A wall is several points at one distance.
    firsts = np.flatnonzero(distances_m[3:] - distances_m[:-3] < 0.03)
    if not len(firsts):
        return math.inf
    return float(np.median(distances_m[np.abs(distances_m - distances_m[firsts[0]]) < 0.06]))
