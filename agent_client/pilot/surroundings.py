"""The surroundings are what the pilot makes of its senses: its pose, the walls, the other robots and the places."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from agent_client.pilot.alignment import Alignment
from agent_client.pilot.geometry import Points, Pose, direction_of
from agent_client.pilot.grip import Grip
from agent_client.pilot.middle_line import Gate, MiddleLine, gate_near
from agent_client.pilot.odometry import Odometer, Reckoning
from agent_client.pilot.other_robots import OtherRobots
from agent_client.pilot.robot_spec import STILL, RobotSpec
from agent_client.pilot.scan_matching import Fit, PoseFilter
from agent_client.pilot.scans import Blob, Outline, Returns, Scan, outline_of, returns_of
from agent_client.pilot.site_places import SitePlaces
from agent_client.pilot.wall_map import WallMap

_FEWEST_RETURNS, _FEWEST_WALL_POINTS = 10, 12
_NEAR_M = 0.45  # beyond the robot's rim
_ON_WALL_M, _AT_POST_M = 0.07, 0.12  # a blob that is nearer to a wall, or to a cell's corner, is no robot
_CORNERS = (np.arange(-2.5, 3)[:, None] + 1j * np.arange(-2.5, 3)).ravel()  # of the cells round the cell 0
_OPEN_M, _STILL_S = 2.0, 0.5
_ALIGN_EVERY_M = 0.25
_LEAST_HORIZON_M, _LEAST_REACH_M = 1.1, 0.6
_LABEL_M, _POSE_M, _POSE_RAD = 0.15, 0.05, math.radians(3)  # how well a label and a pose place the robot


class Label(NamedTuple):
    tag: str
    position: complex
    """The robot was here when it last read the label."""


class Surroundings:
    def __init__(
        self, spec: RobotSpec, site: SitePlaces, odometer: Odometer, grip: Grip, lidar_yaw_rad: float
    ) -> None:
        """Begin with an empty map, where the robot now stands."""
        assert odometer.latest
        self.spec, self.site, self.grip = spec, site, grip
        self._odometer, self._lidar_yaw_rad = odometer, lidar_yaw_rad
        self._filter = PoseFilter(odometer, odometer.latest)
        self.pose = self._filter.pose_at(odometer.latest)
        self.walls = WallMap()
        self.others = OtherRobots(spec)
        self.alignment: Alignment | None = None
        """There is no alignment until the robot knows where it has been put down."""
        self.corridor_m = 0.0
        """A grid's corridors are this wide."""
        self.off_grid_m = 0.0
        """For so far, the walls have not been those of the grid."""
        self.passes_in_doubt = Counter[str]()
        """Since its last visit to each node, the robot has passed its place so often, and could not be sure of it."""
        self.label: Label | None = None
        self.near: Points = np.zeros(0, complex)
        """These points are close enough to be driven into."""
        self.fits = 0
        """So many scans have fitted the map."""
        self.front_seen_s = self.walls_seen_s = self.fitted_s = -math.inf
        self.commanded = STILL
        self.scan_period_s, self._scanned_s = 0.2, -math.inf
        self._driven_m = self._aligned_at_m = 0.0
        self._novel: tuple[Returns, Reckoning] | None = None  # the last scan that was no repeat

    def update_pose(self) -> None:
        assert self._odometer.latest
        self.pose = self._filter.pose_at(self._odometer.latest)

    @property
    def turning_rad_s(self) -> float:
        assert self._odometer.latest
        return self._odometer.rates(self._odometer.latest.stamp_s, 0.1)[1]

    def take_scan(self, scan: Scan, taken_s: float) -> None:
        """Take a scan, whose stamp is on the odometry's clock. `taken_s` is on the pilot's."""
        returns = returns_of(scan, self._lidar_yaw_rad, self.spec.radius_m)
        if len(returns.ranges_m) < _FEWEST_RETURNS or self._is_frozen(returns, scan.stamp_s):
            return
        self.scan_period_s += (min(taken_s - self._scanned_s, 0.4) - self.scan_period_s) / 10
        self._scanned_s = taken_s
        if returns.sees_ahead() or self._is_open_ahead():
            self.front_seen_s = taken_s
        self._driven_m += self._filter.predict(scan.stamp_s)
        ends = self._filter.deskew(returns)
        outline = outline_of(ends, returns, self.spec.radius_m)
        turn: complex = 1
        if len(outline.walls) >= _FEWEST_WALL_POINTS:
            self.walls_seen_s = taken_s
            if fit := self._filter.correct(outline, self.walls):
                self.fitted_s, turn = taken_s, fit.turn
                self._take_fit(fit, ends * turn)
        self.update_pose()
        self._look_out(outline, turn, taken_s)

    def _is_open_ahead(self) -> bool:
        """Tell whether a lidar that has seen things ahead before may now well have nothing there within its range."""
        position, heading = self.pose
        walls = (self.walls.within(_OPEN_M, position) - position) / heading
        return self.front_seen_s > -math.inf and not (walls.real > 1.3 * np.abs(walls.imag)).any()

    def _is_frozen(self, returns: Returns, stamp_s: float) -> bool:
        """Tell whether a driver repeats its last scan with a new stamp. In an endless corridor, true ones repeat."""
        if not self._novel or not np.array_equal(returns.ranges_m, self._novel[0].ranges_m):
            self._novel = returns, self._odometer.at(stamp_s)
            return False
        then, now = self._novel[1], self._odometer.at(stamp_s)
        has_end_in_sight = bool((np.abs(returns.directions.imag) < 0.03).any())
        has_turned = abs(now.yaw_rad - then.yaw_rad) > 0.05
        return has_turned or (has_end_in_sight and abs(now.position - then.position) > 0.01)

    def _take_fit(self, fit: Fit, ends: Points) -> None:
        """Bring the grip, the map and the alignment up to date with a scan that fits."""
        lidar = self._filter.lidar
        self.fits += 1
        if fit.shows_skid:
            self.grip.note_skid()
        else:
            self.grip.note_turn(self.turning_rad_s, self.scan_period_s)
        if not fit.is_sharp:
            return
        self.walls.add(fit.points, fit.normals, fit.matches, lidar, self._driven_m)
        if self.fits % 2:
            self.walls.forget(ends, lidar, self._driven_m)
        if self.alignment and self._driven_m > self._aligned_at_m + _ALIGN_EVERY_M:
            self.alignment.drift(lidar, self._driven_m - self._aligned_at_m)
            self._aligned_at_m = self._driven_m
            if self.site.is_grid:
                is_square = self.alignment.observe_grid(fit.points, fit.normals, lidar, self.corridor_m)
                self.off_grid_m = 0 if is_square else self.off_grid_m + _ALIGN_EVERY_M

    def _look_out(self, outline: Outline, turn: complex, taken_s: float) -> None:
        """Note what is in the way. The map adds the walls that are too near for the lidar, or where it is blind."""
        lidar, reach_m = self._filter.lidar, self.spec.radius_m + _NEAR_M
        seen = lidar + turn * outline.obstacles[np.abs(outline.obstacles) < reach_m]
        self.near = np.concatenate((seen, self.walls.within(reach_m, lidar)))
        blobs = [Blob(lidar + turn * middle, width_m) for middle, width_m in outline.blobs]
        self.others.update([blob for blob in blobs if self._may_be_robot(blob.middle)], lidar, taken_s)

    def _may_be_robot(self, point: complex) -> bool:
        if self.site.is_grid:
            if not self.alignment:  # it cannot tell the grid's posts yet
                return False
            half_diagonal = (0.5 + 0.5j) * self.alignment.axis
            if abs(self.cell_centre(point + half_diagonal) - half_diagonal - point) < _AT_POST_M:
                return False
        return self.walls.distance_m(point) > _ON_WALL_M

    def take_tag(self, tag: str) -> None:
        is_new = not self.label or self.label.tag != tag
        self.label = Label(tag, self.pose.position)
        if is_new and self.alignment and tag in self.site.places:
            seen, deviation_m = self.pose.position, _LABEL_M
            if self.site.is_grid:
                seen, deviation_m = self.cell_centre(seen), _POSE_M
            self.alignment.observe_place(self.site.places[tag], seen, deviation_m)

    def take_site_pose(self, pose: Pose, stamp_s: float) -> None:
        """Take the robot's pose, in metres of the site's frame, from outside localisation."""
        if not (self.alignment and self.site.places):
            return
        position, heading = self._filter.pose_at(self._odometer.at(stamp_s))
        self.alignment.observe_east(heading / pose.heading, _POSE_RAD)
        if unit_m := self.site.cell_m if self.site.is_grid else 1:
            self.alignment.observe_place(pose.position / unit_m, position, _POSE_M)
        else:  # without the size of a cell, metres cannot say which cell this is, but only where the cell 0 is
            origin = position - pose.position * direction_of(self.alignment.axis)
            self.alignment.observe_place(0, origin, _POSE_M + _POSE_RAD * abs(pose.position))

    def cell_of(self, point: complex) -> complex:
        """Return the grid's cell that holds a point, as a place."""
        assert self.alignment
        place = self.alignment.to_site(point)
        return complex(round(place.real), round(place.imag))

    def cell_centre(self, point: complex) -> complex:
        assert self.alignment
        return self.alignment.to_map(self.cell_of(point))

    def middle_line(self, start: Gate, reach_m: float) -> MiddleLine:
        """Trace the line onward from a gate, this far at least, and far enough to judge a junction at the gate."""
        return self._trace(start, reach_m, self.spec.narrowest_gap_m, [], both_ways=False)

    def middle_line_round(
        self, point: complex, reach_m: float = 0, narrowest_m: float = 0, has_wall_ends: bool = True
    ) -> MiddleLine:
        """Trace the line in all directions from the spot where it passes a point, and at least this far."""
        narrowest_m = narrowest_m or self.spec.narrowest_gap_m
        ends = self._wall_ends(point) if has_wall_ends and not self.site.is_grid else []
        start = gate_near(point, np.append(self._walls_and_posts(point, math.inf), ends), narrowest_m)
        return self._trace(start, reach_m + abs(start.centre - point), narrowest_m, ends, both_ways=True)

    def _trace(
        self, start: Gate, reach_m: float, narrowest_m: float, ends: list[complex], both_ways: bool
    ) -> MiddleLine:
        horizon_m = max(_LEAST_HORIZON_M, max(reach_m, _LEAST_REACH_M) + 1.5 * start.radius_m)
        walls = self._walls_and_posts(start.centre, horizon_m + _LEAST_REACH_M + 2 * start.radius_m)
        with np.errstate(divide="ignore", invalid="ignore"):  # for the points of the gate itself
            return MiddleLine(np.append(walls, ends), start, narrowest_m, horizon_m, both_ways)

    def _wall_ends(self, junction: complex) -> list[complex]:
        """Return the blobs that may be walls seen end on, between two exits of a junction.

        Such an end stands still, has room all round, and is about as far from the junction as its other walls are.
        """
        still = (each.position for each in self.others.in_sight if each.rested_s > _STILL_S)
        free = (each for each in still if self.walls.distance_m(each) > self.spec.narrowest_gap_m + 0.03)
        return [each for each in free if abs(each - junction) > 0.75 * self.walls.distance_m(junction)]

    def _walls_and_posts(self, centre: complex, reach_m: float) -> Points:
        """Return the wall points near a point. A grid gets a post at every corner, so open areas are cells too."""
        walls = self.walls.within(reach_m, centre)
        if not (self.site.is_grid and self.alignment):
            return walls if len(walls) else self.walls.points
        corners = self.alignment.all_to_map(self.cell_of(centre) + _CORNERS)
        is_bare = np.abs(corners[:, None] - walls).min(axis=1, initial=np.inf) > 0.1
        return np.concatenate((walls, corners[is_bare]))
