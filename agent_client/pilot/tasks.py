"""A task is what the pilot does from one visit to the next: it looks round where it was put down, or follows an exit.

A task is a generator. It yields a velocity for each tick, and returns the sighting at the node where it ends.
"""

import cmath
import math
from collections.abc import Generator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.pilot import exits as naming
from agent_client.pilot.geometry import Pose
from agent_client.pilot.grip import Grip
from agent_client.pilot.odometry import Odometer
from agent_client.pilot.passage import Passage
from agent_client.pilot.robot_spec import STILL, RobotSpec, Velocity
from agent_client.pilot.scan_clock import ScanClock
from agent_client.pilot.setting_off import PutDownError, align, quarter_turns
from agent_client.pilot.site_places import SitePlaces
from agent_client.pilot.stops import LostError, Stop
from agent_client.pilot.surroundings import Surroundings

_Result = TypeVar("_Result")
Task = Generator[Velocity, None, _Result]

FRESH_S = 0.8
"""The robot moves only on senses that are younger than this."""
_SETTLING_SCANS = 4
_LABEL_WAIT_S, _LABEL_M = 1.5, 0.3
_NO_WALLS = "it sees no walls of a maze"
_MISFIT_S, _OFF_GRID_M = 3.0, 0.6
_CREEPS, _CREEP_M, _CREEP_M_S = 4, 0.02, 0.04
_LOOKING_RAD_S = 0.7
_SWING_S, _SWING_RAD_S = 3.0, 0.35
_LATEST_S = 3.0  # the longest that it waits for late scans to show a swing


class Tasks:
    def __init__(self, spec: RobotSpec, site: SitePlaces, odometer: Odometer, timeout_s: float) -> None:
        self._spec, self._site, self._odometer, self._timeout_s = spec, site, odometer, timeout_s
        self._lidar_yaw_rad = spec.lidar_yaw_rad
        self.grip, self.scan_clock = Grip(), ScanClock()
        self.around: Surroundings | None = None
        self.now_s = self.tick_s = 0.0
        self.state = "waits"
        self.trouble: str | None = None
        self.needs_label = not site.places
        """With this, the robot sets off only from a label."""
        self.needs_pose = False
        self.sees_all_round = True
        self.site_pose: Pose | None = None
        """This is the latest pose from outside localisation."""
        self.exits: dict[int, naming.Exit] = {}
        """These are the exits of the node where the robot stands."""
        self._stop = self._origin = Stop(None, 0j)
        self._left_by = 0
        self._visited: set[str] = set()
        self._passage: Passage | None = None
        self._blind_s = self._crept_m = 0.0

    @property
    def hindrance(self) -> str | None:
        return self._passage.hindrance if self._passage else "it is measuring its lidar, before it sets off"

    def look_round(self) -> Task[Sighting]:
        """Wait until the robot stands properly at a start, since it may still be in somebody's hands."""
        self.state, self._passage = "waits", None
        self._visited.clear()
        self._crept_m = 0
        while True:
            first_look = yield from self._settle()
            if self.needs_label:
                yield from self._await_label(first_look)
            around = yield from self._settle()  # the first scans may be smeared by the hand that put it down
            label = around.label or first_look.label
            tag = label.tag if label else None
            try:
                if self.needs_label and not tag:
                    raise PutDownError("it reads no label; can its camera see the start's?")
                if self.needs_pose and not self.site_pose:
                    raise PutDownError("it has no fresh pose")
                start = align(around, tag, self.site_pose)  # only to check, before the robot moves at all
                yield from self._compare_clocks()
                if self._lidar_yaw_rad is None or self._has_blind_side(around):
                    around = yield from self._survey(around)
                    align(around, start, self.site_pose, self._crept_m)
            except PutDownError as error:
                self.trouble = str(error)
                continue
            self.trouble = None
            assert around.alignment
            self._stop = Stop(start, around.alignment.to_map(self._site.places.get(start or "", 0j)))
            return self.sight_exits((), None)

    def follow(self, label: int, manner: Manner) -> Task[Sighting]:
        around = self.around
        assert around
        self._origin, self._left_by = self._stop, label
        self._passage = passage = Passage(around, self._stop, self.exits[label], manner, self._timeout_s)
        while True:
            yield from self._compare_clocks()
            if around.off_grid_m > _OFF_GRID_M:
                raise LostError("the walls here do not stand on the site's grid; is this another maze?")
            outcome = passage.step(self.now_s, self.tick_s) if self._can_see(around) else STILL
            if isinstance(outcome, Stop):
                break
            self.state = passage.state
            yield outcome
        is_on_label = around.label and abs(around.label.position - around.pose.position) < _LABEL_M
        if around.label and is_on_label and (outcome.tag is None or around.label.tag != self._origin.tag):
            outcome = outcome._replace(tag=around.label.tag)
        if outcome.tag is None and self._site.places and not around.label:
            raise LostError("it has come to a junction where the site has no node")
        self._stop = outcome
        del around.passes_in_doubt[outcome.tag or ""]
        return self.sight_exits((), None)

    def sight_exits(self, known: Sequence[int], mouths: Mapping[int, complex] | None) -> Sighting:
        """Return what the robot senses at its node, given the labels that others saw there, or the node's mouths."""
        around, passage, (tag, position) = self.around, self._passage, self._stop
        assert around
        if mouths and tag and tag in self._site.places:
            self._take_told_exits(around, tag, mouths)
        else:
            self.exits = naming.measure_exits(around, position, known)
        labels = sorted(self.exits)
        if passage is None:
            return Sighting(tag, labels)
        entry = naming.entry_among(self.exits, position, passage.track)
        is_back = tag == self._origin.tag and abs(position - self._origin.position) < _LABEL_M
        if is_back and passage.is_backing_off and passage.tip is None:
            return Sighting(tag, labels, blocked=True)
        if is_back and passage.tip is not None and self._left_by in labels:
            entry = self._left_by
        return Sighting(tag, labels, entry, round(max(abs(passage.distance), 0.01), 2))

    def _take_told_exits(self, around: Surroundings, tag: str, mouths: Mapping[int, complex]) -> None:
        """Find the exits that a node tells. If the walls do not fit them, this is not that node."""
        self.exits, reaches_all = naming.find_told_exits(around, tag, mouths)
        fork = self._passage.wayfinder.stops.matched_fork if self._passage else None
        fits_fork = fork is not None and abs(fork - self._stop.position) < _LABEL_M
        # A robot that has kept its bearings for a while takes one exit to have been closed since the plan was made.
        is_trusted = tag in self._visited or (fits_fork and len(self._visited) > 2)
        if not reaches_all and naming.count_walled_mouths(around, tag, mouths) > is_trusted:
            raise LostError(f"the walls here do not fit the exits of the node {tag}")
        self._visited.add(tag)

    def _can_see(self, around: Surroundings) -> bool:
        """Tell whether the scans are good enough to drive on. They are not if the robot has been picked up."""
        self.trouble = None
        if self.now_s - around.front_seen_s > FRESH_S:
            self.trouble = "its lidar shows nothing new ahead"
        elif self.now_s - around.walls_seen_s > FRESH_S:
            self.trouble = _NO_WALLS
        elif self.now_s - around.fitted_s > FRESH_S:
            self.trouble = "the walls do not fit those that it has just seen"
            if self._blind_s > _MISFIT_S:
                raise LostError(f"{self.trouble}; has it been moved?")
        self._blind_s = self._blind_s + self.tick_s if self.trouble else 0
        if self._blind_s > self._timeout_s:
            raise DriverError(f"the robot has halted: for {self._timeout_s:g} s, {self.trouble}")
        return not self.trouble

    def _await_label(self, around: Surroundings) -> Task[None]:
        waited_s = 0.0
        while waited_s < _LABEL_WAIT_S:
            if around.label and abs(around.label.position - around.pose.position) < _LABEL_M:
                return
            yield STILL
            waited_s += self.tick_s

    def _settle(self) -> Task[Surroundings]:
        """Forget everything, and map the walls afresh, until several scans in a row agree."""
        spent_s = 0.0
        while True:
            around = Surroundings(self._spec, self._site, self._odometer, self.grip, self._lidar_yaw_rad or 0)
            self.around = around
            while around.fitted_s == around.walls_seen_s and abs(around.pose.position) < 0.03:
                if around.fits >= _SETTLING_SCANS:
                    return around
                spent_s += self.tick_s
                if spent_s > 2:
                    self.trouble = _NO_WALLS
                yield STILL

    def _has_blind_side(self, around: Surroundings) -> bool:
        """Tell whether the lidar does not see all round, or has yet to show that it sees ahead."""
        return not self.sees_all_round or around.front_seen_s == -math.inf

    def _survey(self, around: Surroundings) -> Task[Surroundings]:
        """Find how the lidar is mounted, if need be, and then turn to see the walls where that is blind."""
        if self._lidar_yaw_rad is None:
            self._lidar_yaw_rad = yield from self._find_lidar_yaw(around)
            around = yield from self._settle()
        turned_rad = spent_s = 0.0
        must_turn = self._has_blind_side(around)
        while must_turn and turned_rad < math.tau:
            heading = around.pose.heading
            yield Velocity(0, min(_LOOKING_RAD_S, 0.1 + 2 * (math.tau - turned_rad)))
            turned_rad += cmath.phase(around.pose.heading / heading)
            spent_s += self.tick_s
            self._check_motors(spent_s - math.tau / _LOOKING_RAD_S)
        return around

    def _find_lidar_yaw(self, before: Surroundings) -> Task[float]:
        """Creep forward, too little to touch anything, until the walls show which way that is."""
        spent_s = 0.0
        for creeps in range(1, _CREEPS + 1):
            self.around = None  # so `before` goes by the wheels alone
            while abs(before.pose.position) < creeps * _CREEP_M:
                yield Velocity(_CREEP_M_S, 0)
                before.update_pose()
                spent_s += self.tick_s
                self._check_motors(spent_s)
            yield from self._stand(0.5)
            after = yield from self._settle()
            before.update_pose()
            turn = before.pose.heading / after.pose.heading
            if (turns := quarter_turns(before, after, before.pose.position, turn)) is not None:
                self._crept_m = abs(before.pose.position)
                return turns * math.pi / 2
        raise DriverError("the walls do not show how the lidar is mounted; give --lidar-yaw")

    def _compare_clocks(self) -> Task[None]:
        """Measure the skew of the lidar's clock, if that is in doubt, and go on trying until the scans show it."""
        spent_s = 0.0
        while self.scan_clock.is_in_doubt:
            self.trouble = "it is comparing the clocks of its lidar and its odometry"
            wait_s = 0.6 + min(max(self.scan_clock.age_s, 0), _LATEST_S)
            yield from self._stand(wait_s)
            self.scan_clock.begin_measuring()
            yield from self._stand(0.4)
            furthest_s = yield from self._swing()
            yield from self._stand(wait_s)
            is_shown = self.scan_clock.end_measuring(furthest_s)
            spent_s += _SWING_S + 2 * wait_s
            if not is_shown and spent_s > self._timeout_s:
                raise DriverError("the robot has halted: its scans do not show its turns; are its motors on?")

    def _swing(self) -> Task[float | None]:
        """Turn a little and back. Return when the wheels had turned furthest, by their own clock, if they did turn."""
        track, spent_s = [], 0.0
        while spent_s < _SWING_S:
            yield Velocity(0, _SWING_RAD_S * math.sin(math.tau * spent_s / _SWING_S))
            spent_s += self.tick_s
            track.append(self._odometer.latest)
        stamps_s, _, yaws_rad = np.array(track).real.T
        weights = np.maximum(yaws_rad - (yaws_rad[0] + yaws_rad.max()) / 2, 0)
        return float(np.average(stamps_s, weights=weights)) if weights.any() else None

    def _stand(self, seconds: float) -> Task[None]:
        while seconds > 0:
            yield STILL
            seconds -= self.tick_s

    def _check_motors(self, spent_s: float) -> None:
        if spent_s > self._timeout_s:
            raise DriverError(f"the robot has not moved on for {self._timeout_s:g} s; are its motors on?")
