"""Scans, odometry, tags and poses go into the pilot, and velocities come out. Whoever calls it supplies the time."""

import cmath
import math

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.pilot.geometry import Pose, angle_between
from agent_client.pilot.odometry import Odometer, Reckoning
from agent_client.pilot.put_down import PutDownWatch
from agent_client.pilot.robot_spec import STILL, RobotSpec, Velocity
from agent_client.pilot.scans import Scan
from agent_client.pilot.site_places import SitePlaces
from agent_client.pilot.tasks import FRESH_S, Task, Tasks
from node_daemon.protocol.messages import Routing

_SPEEDING_M_S2 = 1.0  # more would make the wheels slip
_STILL_S, _STILL_M, _STILL_RAD = 5.0, 0.1, 1.0  # a robot that moves less in this time stands still
_ALL_ROUND_RAD = math.radians(340)
_POSE_EVERY_S, _POSE_KEPT_S, _POSE_AGE_S = 0.2, 2.0, 1.0


class Pilot:
    def __init__(self, spec: RobotSpec, site: SitePlaces, timeout_s: float = 30) -> None:
        """Make a pilot that gives up when a sense has been stale, or the wheels have not obeyed, for `timeout_s`."""
        self.site = site
        self.is_held = False
        """While this is set, as by an emergency stop, the robot stands still. Then it carries on."""
        self.sighting: Sighting | None = None
        """The last task has ended with this sighting."""
        self.trouble: str | None = None
        """The trouble says why the robot does not drive, if that is not for other robots."""
        self._spec, self._odometer = spec, Odometer()
        self._tasks = Tasks(spec, site, self._odometer, timeout_s)
        self._task: Task[Sighting] | None = None
        self._put_down = PutDownWatch()
        self._timeout_s = timeout_s
        self._heard_s = {"scan": -math.inf, "odometry": -math.inf}
        self._scan_stamp_s: float | None = None
        self._pose_taken_s = -math.inf
        self._stale_for_s = 0.0
        self._last_step_s: float | None = None
        self._last_velocity = STILL
        self._last_pose, self._still_for_s = Pose(0j, 1j), 0.0

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    @property
    def state(self) -> str:
        """The robot moves, waits or backs."""
        return self._tasks.state

    @property
    def why_still(self) -> str | None:
        """This says why the robot stands still, once it has for a few seconds in a task, or is held."""
        if self._still_for_s < _STILL_S and not self.is_held:
            return None
        return self.trouble or self._tasks.hindrance

    @property
    def skew_s(self) -> float:
        """The lidar's clock has been measured to be this far ahead of the odometry's."""
        return self._tasks.scan_clock.skew_s

    @property
    def skids(self) -> bool:
        return self._tasks.grip.is_poor

    def expect_labels(self) -> None:
        """Note that the robot has a reader of labels, so that it sets off only from one."""
        self._tasks.needs_label = True

    def expect_poses(self) -> None:
        """Note that the lab tells the robot its pose, so that it sets off only once it has one."""
        self._tasks.needs_pose = bool(self.site.places)

    def waiting_at(self, now_s: float) -> str | None:
        """Return the tag of the node where the robot has been put down, once hands will have let go of it."""
        if self._tasks.needs_label:
            return self._put_down.label(now_s)
        return self.site.start if self._put_down.has_come_to_rest(now_s) else None

    def take_odometry(self, reckoning: Reckoning, now_s: float) -> None:
        before = self._odometer.latest
        self._odometer.add(reckoning)
        if self._odometer.latest is not before:
            self._heard_s["odometry"] = now_s

    def take_scan(self, scan: Scan, now_s: float) -> None:
        latest = self._odometer.latest
        is_repeat = scan.stamp_s == self._scan_stamp_s != 0
        is_sound = 1e-5 < abs(scan.step_rad) < 0.5 and math.isfinite(scan.first_rad)
        if latest is None or is_repeat or not is_sound:
            return
        self._scan_stamp_s = scan.stamp_s
        scan = scan._replace(stamp_s=self._tasks.scan_clock.stamp_of(scan, latest.stamp_s))
        self._heard_s["scan"] = taken_s = now_s - max(latest.stamp_s - scan.stamp_s, 0)
        self._tasks.sees_all_round = abs(scan.step_rad) * len(scan.ranges_m) > _ALL_ROUND_RAD
        if self._tasks.scan_clock.is_measuring:
            return
        if self._tasks.around and now_s - taken_s < FRESH_S:
            self._tasks.around.take_scan(scan, taken_s)
        elif not self._task:
            self._put_down.take_scan(scan, now_s)

    def take_tag(self, text: str, now_s: float) -> None:
        if text := text.strip():
            self._put_down.take_tag(text, now_s)
            if self._tasks.around:
                self._tasks.around.take_tag(text)

    def take_pose(self, pose: Pose, stamp_s: float, now_s: float) -> None:
        """Take the robot's pose from the lab's own localisation, in metres of the site's frame."""
        is_sound = all(map(cmath.isfinite, pose))
        if is_sound and self._odometer.latest and not 0 <= now_s - self._pose_taken_s < _POSE_EVERY_S:
            self._tasks.site_pose, self._pose_taken_s = pose, now_s
            age_s = now_s - stamp_s
            if not 0 < age_s < _POSE_AGE_S:  # its sender has a clock of its own
                age_s = 0
            if self._tasks.around:
                self._tasks.around.take_site_pose(pose, self._odometer.latest.stamp_s - age_s)

    def look_round(self) -> None:
        """Begin a trial. The robot has just been put down at a node, facing north."""
        self._begin(self._tasks.look_round())

    def name_exits(self, routing: Routing) -> Sighting:
        """Sense again, with the exits labelled as the node where the robot stands has them."""
        mouths = {label: complex(x_mm, y_mm) / 1000 for label, x_mm, y_mm in routing.get("mouths", ())}
        self.sighting = self._tasks.sight_exits(routing["exits"], mouths)
        return self.sighting

    def follow(self, exit_label: int, manner: Manner) -> None:
        if exit_label not in self._tasks.exits or not self._tasks.around:
            raise DriverError(f"the pilot cannot follow the exit {exit_label} from here")
        self._begin(self._tasks.follow(exit_label, manner))

    def halt(self) -> None:
        """Forget the trial. The robot must be put down anew before the next."""
        if self._tasks.around:
            self._put_down.await_lifting()
        self._task = self._tasks.around = self.sighting = self.trouble = None
        self._tasks.scan_clock.end_measuring(None)
        self._last_velocity = STILL

    def _begin(self, task: Task[Sighting]) -> None:
        self._task, self.sighting = task, None
        self._stale_for_s = 0

    def step(self, now_s: float) -> Velocity:
        """Return the velocity to drive at. Call this 10 to 20 times a second. A DriverError ends the task."""
        tick_s = 0 if self._last_step_s is None else min(max(now_s - self._last_step_s, 0), 0.25)
        try:
            wanted = self._wanted(now_s, tick_s)
        except DriverError:
            self.halt()
            raise
        velocity = STILL if wanted is None else self._within_limits(wanted, tick_s)
        self._last_step_s, self._last_velocity = now_s, velocity
        self._still_for_s = self._still_for_s + tick_s if self._task else 0
        if around := self._tasks.around:
            around.commanded = velocity
            self._notice_motion(around.pose)
        return velocity

    def _within_limits(self, wanted: Velocity, tick_s: float) -> Velocity:
        """Return the nearest velocity that the wheels' grip and motors allow. Braking is never held back."""
        last, fastest_rad_s = self._last_velocity, self._spec.fastest_turn_rad_s
        change_rad_s = self._tasks.grip.turning_rad_s2 * tick_s
        turning = min(wanted.turning, last.turning + change_rad_s, fastest_rad_s)
        turning = max(turning, last.turning - change_rad_s, -fastest_rad_s)
        forward = min(wanted.forward, last.forward + _SPEEDING_M_S2 * tick_s)
        return Velocity(min(forward, self._spec.top_speed_m_s(turning)), turning)

    def _notice_motion(self, pose: Pose) -> None:
        position, heading = self._last_pose
        if abs(pose.position - position) > _STILL_M or angle_between(pose.heading, heading) > _STILL_RAD:
            self._last_pose, self._still_for_s = pose, 0

    def _wanted(self, now_s: float, tick_s: float) -> Velocity | None:
        """Advance the task by one tick. Return None if the wheels must stop at once."""
        if self.is_held:
            self.trouble = "its emergency stop is set"
            return None
        if self._task is None:
            return STILL
        stale = [sense for sense, heard_s in self._heard_s.items() if not 0 <= now_s - heard_s < FRESH_S]
        self._stale_for_s = self._stale_for_s + tick_s if stale else 0
        if self._stale_for_s > self._timeout_s:
            raise DriverError(f"the robot has halted: no fresh {stale[-1]} for {self._timeout_s:g} s")
        if stale:
            self.trouble = f"it has no fresh {stale[-1]}"
            return None
        self.trouble = self._tasks.trouble
        self._tasks.now_s, self._tasks.tick_s = now_s, tick_s
        if now_s - self._pose_taken_s > _POSE_KEPT_S:
            self._tasks.site_pose = None
        if self._tasks.around:
            self._tasks.around.update_pose()
        try:
            return next(self._task)
        except StopIteration as end:
            self._task, self.sighting, self.trouble = None, end.value, None
            return STILL
