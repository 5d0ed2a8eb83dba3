"""A passage ends at a *stop*: at one of the site's places, at a label or, where the site has no places, at a junction.

On the way, each junction that the robot comes into is matched to the site's places, which keeps those aligned.
"""

import math
from typing import NamedTuple

import numpy as np

from agent_client.drivers.interface import DriverError
from agent_client.pilot.geometry import Points
from agent_client.pilot.middle_line import Disc, MiddleLine
from agent_client.pilot.surroundings import Surroundings

_INSIDE_RADII = 0.85  # from inside a junction's disc, all the walls that make it are in sight
_CROSSING_RADII = 0.9  # without places, forks that are nearer to each other have one label
_CLEAR_ARM_RADII = 1.3  # a plan has no node at about half of the forks that have a shorter arm
_JUNCTION_M, _JUNCTION_RADII = 0.04, 0.05  # how far a junction seems to lie from its place
_BEHIND_M, _OFF_WAY_M, _SAME_STOP_M = 0.12, 0.3, 0.25
_BEYOND_WALL_M = 0.2  # the least that a node in the next corridor can be past this one's wall
_LOYAL_M = 0.5  # another place must be this much nearer to replace the one that the robot is making for
_SURE = 0.88
_LIKELY = 0.5  # will do for a place that the robot has passed in doubt before
_MOST_DOUBTS = 4
_MOST_STRAY_JUNCTIONS = 10


class LostError(DriverError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the robot is lost, and has halted: {reason}")


class Stop(NamedTuple):
    """A stop has no tag at a junction that the robot cannot name."""

    tag: str | None
    position: complex


class StopFinder:
    def __init__(self, around: Surroundings, origin: Stop) -> None:
        assert around.alignment
        self._around, self._alignment, self._origin = around, around.alignment, origin
        self._tags = list(around.site.places)
        self._places: Points = np.array(list(around.site.places.values()), complex)
        self._old_label = around.label
        self._passes_before = around.passes_in_doubt.copy()
        self._making_for: str | None = None
        self._last_fork: complex | None = None
        self._stray_junctions = 0
        self.has_left = False
        """Only once the robot has left its origin can that end the passage."""
        self.matched_fork: complex | None = None
        """This is the last fork that has fitted one of the site's places."""

    @property
    def origin(self) -> Stop:
        tag = self._origin.tag
        return self.stop_at(tag) if tag and tag in self._around.site.places else self._origin

    def stop_at(self, tag: str) -> Stop:
        return Stop(tag, self._alignment.to_map(self._around.site.places[tag]))

    def turn_round(self) -> None:
        self._old_label, self._making_for = self._around.label, None
        self._passes_before = self._around.passes_in_doubt.copy()

    def find(self, line: MiddleLine, path: list[Disc], by_way_of: Disc) -> Stop | None:
        """Return the first stop on the line. The robot means to follow `path`, and must pass one of its discs."""
        here = self.meet_junction(path) or self._label_here()
        ahead = self._place_ahead(line, by_way_of)
        if here and not (ahead and abs(ahead.position - here.position) < _SAME_STOP_M):
            return here
        self._making_for = ahead.tag if ahead else None
        return ahead

    def meet_junction(self, path: list[Disc]) -> Stop | None:
        """Return a junction that the robot has come into as a stop. On a map it only aligns the places."""
        around = self._around
        position = around.pose.position
        entered = (disc for disc in path if abs(disc.centre - position) < _INSIDE_RADII * disc.radius_m)
        fork = next((disc for disc in entered if disc.is_fork), None)
        if fork is None:
            return None
        if around.site.is_grid:
            return Stop(None, around.cell_centre(fork.centre))
        twin = fork.twin_centre()
        if self._tags:
            self._match_to_places(fork, twin)
            return None
        if twin is not None and abs(twin - fork.centre) < _CROSSING_RADII * fork.radius_m:
            return Stop(None, (fork.centre + twin) / 2)
        return Stop(None, fork.centre)

    def _match_to_places(self, fork: Disc, twin: complex | None) -> None:
        if self._last_fork is not None and abs(fork.centre - self._last_fork) < 0.3 * fork.radius_m:
            return
        if not all(fork.is_arm(child, _CLEAR_ARM_RADII) for child in fork.children):
            return
        self._last_fork = fork.centre
        deviation_m = _JUNCTION_M + _JUNCTION_RADII * fork.radius_m
        walls = self._around.walls.within(2 + fork.radius_m, fork.centre)
        if self._alignment.observe_junction(fork.centre, twin, deviation_m, self._places, walls):
            self.matched_fork = fork.centre
        self._stray_junctions += 1
        if self._stray_junctions > _MOST_STRAY_JUNCTIONS:
            raise LostError(f"it has passed {_MOST_STRAY_JUNCTIONS} junctions without finding a node")

    def _place_ahead(self, line: MiddleLine, by_way_of: Disc) -> Stop | None:
        """Return the first place that surely lies in the free space ahead. Without places, only the origin can."""
        if not self._tags:
            is_ahead = self.has_left and _way_m(self._origin.position, line, by_way_of) < math.inf
            return self._origin if is_ahead else None
        positions = self._alignment.all_to_map(self._places)
        best, least_m = None, math.inf
        for index in (np.abs(positions - line.root.centre) < line.extent_m).nonzero()[0].tolist():
            tag, place, position = self._tags[index], complex(self._places[index]), complex(positions[index])
            if tag == self._origin.tag and not self.has_left:
                continue
            way_m = _way_m(position, line, by_way_of) - _LOYAL_M * (tag == self._making_for)
            depth_m = line.depth_m(position)
            if depth_m < -_BEYOND_WALL_M or (best and way_m > least_m):
                continue
            chance = self._alignment.chance_within(place, max(depth_m, 0) + _BEYOND_WALL_M)
            if chance < (_LIKELY if self._passes_before[tag] else _SURE):
                self._pass_in_doubt(tag)
            elif way_m < least_m:
                best, least_m = Stop(tag, position), way_m
        return best

    def _pass_in_doubt(self, tag: str) -> None:
        if self._passes_before[tag] >= _MOST_DOUBTS:
            raise LostError(
                f"it keeps passing where the node {tag} may be, and cannot tell; was it put down askew?"
            )
        self._around.passes_in_doubt[tag] = self._passes_before[tag] + 1

    def _label_here(self) -> Stop | None:
        """Return a label that the robot has read in this passage, unless that is only the one that it is leaving."""
        around, label = self._around, self._around.label
        if label is None or label is self._old_label:
            return None
        if label.tag == self._origin.tag and not self.has_left:
            self._old_label = label
            return None
        if label.tag in around.site.places:
            return self.stop_at(label.tag)
        return Stop(label.tag, around.cell_centre(label.position) if around.site.is_grid else label.position)


def _way_m(point: complex, line: MiddleLine, by_way_of: Disc) -> float:
    """Return how far ahead a point lies, or infinity. Its distance from the line counts double."""
    disc = line.nearest(point)
    is_behind = ((point - line.root.centre) / line.root.gate.forward).real < -_BEHIND_M
    if line.depth_m(point) < 0.03 or (is_behind and disc.along_m < _BEHIND_M):
        return math.inf
    is_on_the_way = any(abs(each.centre - point) < _OFF_WAY_M for each in by_way_of.path_from_root())
    if not is_on_the_way and by_way_of not in disc.path_from_root():
        return math.inf
    return disc.along_m + 2 * abs(point - disc.centre)
