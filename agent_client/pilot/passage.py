"""A passage is one drive from a node to the next, in which the robot may wait and turn round any number of times."""

import math
from collections import deque

from agent_client.drivers.interface import DriverError, Manner
from agent_client.pilot.exits import Exit
from agent_client.pilot.robot_spec import STILL, Velocity
from agent_client.pilot.steering import steer
from agent_client.pilot.stops import Stop
from agent_client.pilot.surroundings import Surroundings
from agent_client.pilot.wayfinder import Wayfinder

_THERE_M, _ON_LABEL_M, _NEAR_ENOUGH_M = 0.07, 0.035, 0.2
_CREEP_M_S = 0.02
_SEEN_END_M = 0.16  # it turns this far short of a dead end, unless a label may lie there
_PROGRESS_M = 0.1
_REPLAN_M, _REPLAN_RADII, _REPLAN_S = 0.13, 0.45, 1.5
_LINGER_S, _POST_S = 1.7, 3.0
_WALLED_S, _TURNING_RAD_S = 8.0, 0.1  # a gap that it cannot get through in this time is a dead end
_HINDERED_S = 1.5
_TRACK_POINTS = 60


class Passage:
    def __init__(
        self, around: Surroundings, origin: Stop, exit: Exit, manner: Manner, timeout_s: float
    ) -> None:
        self._around, self._manner, self._timeout_s = around, manner, timeout_s
        self.wayfinder = Wayfinder(around, origin, exit)
        self.state = "moves"
        """The robot moves, waits or backs."""
        self.track = deque([origin.position, around.pose.position], maxlen=_TRACK_POINTS)
        """The robot has last been at these points."""
        self.distance = 0.0
        """The robot has got this far, in cells or pixels, or else in metres, without its driving to and fro."""
        self._cell = around.cell_of(origin.position)
        self.is_backing_off = False
        self.tip: complex | None = None
        """The robot has turned round here, at a dead end."""
        self._there_m = _THERE_M if around.site.places else _ON_LABEL_M
        self._at_tip_m = _SEEN_END_M if around.site.places else _ON_LABEL_M
        self._has_turned = False
        self._aside_s = self._lingered_s = 0.0
        # The robot has got no further for so long: for other robots, for walls, and for no reason that it can see.
        self._waited_s = self._walled_s = self._stuck_s = 0.0
        self._progress = around.pose.position
        self._replan()

    def step(self, now_s: float, tick_s: float) -> Velocity | Stop:
        """Return the velocity for one tick, or the stop at which the robot has arrived."""
        self._plan_age_s += tick_s
        if self._needs_new_plan():
            self._replan()
        route = self._route
        to_end = complex(route.points[-1]) - self._around.pose.position
        if route.stop and (abs(to_end) < self._there_m or self._is_near_enough(route.stop, abs(to_end))):
            return self._arrive(route.stop, to_end, tick_s)
        self._lingered_s = 0.0

        is_at_tip = (route.is_dead_end and abs(to_end) < self._at_tip_m) or self._walled_s > _WALLED_S
        if self._is_aside(is_at_tip):
            self.state = "waits"
            self._aside_s += tick_s
            if self._aside_s < (self._manner.aside or 0) * self._berth_s:
                return STILL
            self._turn_round(is_at_tip)
        elif is_at_tip or self._waited_s > self._patience * self._berth_s:
            self._turn_round(is_at_tip)

        velocity, is_held = steer(self._route, self._around, now_s)
        self._count_time(tick_s, is_held)
        self.state = "backs" if self.is_backing_off else "moves"
        if is_held:
            self.state = "waits"
        return velocity

    @property
    def hindrance(self) -> str | None:
        """The hindrance is the reason why the robot has got no further, once it has tried for a moment."""
        lost_s = {
            "it waits for a robot, or something as small, that is in its way": self._waited_s,
            "it has stepped aside for another robot": 0 if self._has_turned else self._aside_s,
            "it finds no way on between the walls": self._walled_s,
            "its wheels do not move it; are its motors on?": self._stuck_s - _HINDERED_S,
        }
        reason = max(lost_s, key=lost_s.__getitem__)
        return reason if lost_s[reason] > _HINDERED_S else None

    def _needs_new_plan(self) -> bool:
        moved_m = abs(self._around.pose.position - self.track[-1])
        has_moved_on = moved_m > max(_REPLAN_M, _REPLAN_RADII * float(self._route.room_m[0]))
        return has_moved_on or self._plan_age_s > _REPLAN_S or self._around.label is not self._planned_label

    def _arrive(self, stop: Stop, to_end: complex, tick_s: float) -> Velocity | Stop:
        """End the passage. At a junction without a name, first give a label time to be read, or a wall to be seen."""
        self._record_move()
        self._lingered_s += tick_s
        if stop.tag or self._lingered_s > _LINGER_S:
            return stop
        is_short = abs(to_end) < _ON_LABEL_M and (to_end / self._around.pose.heading).real > 0
        return Velocity(_CREEP_M_S, 0) if is_short else STILL

    @property
    def _berth_s(self) -> float:
        return self._around.spec.berth_m / self._around.spec.speed_m_s

    @property
    def _patience(self) -> float:
        position, berth_m = self._around.pose.position, self._around.spec.berth_m
        if self.tip is not None and not self.is_backing_off and abs(position - self.tip) < berth_m:
            return math.inf  # there is no other way to go
        if self._has_turned:
            return self._manner.after_turning
        return self._manner.on_the_way if self._has_cleared_node() else self._manner.at_node

    def _is_near_enough(self, stop: Stop, to_end_m: float) -> bool:
        """Tell whether the robot is held up just short of its stop, or kept off it by what may be a post."""
        around, keep_off_m = self._around, self._around.spec.keep_off_m
        doubtful = (each for each in around.others.in_sight if not (each.has_moved or each.is_post))
        is_kept_off = not around.site.is_grid and any(
            each.rested_s > _POST_S and abs(each.position - stop.position) < keep_off_m for each in doubtful
        )
        if (self.state == "waits" and self._waited_s > 1) or self._walled_s > _WALLED_S / 2:
            return to_end_m < _NEAR_ENOUGH_M + keep_off_m / 2 * is_kept_off
        return is_kept_off and self.state == "waits" and to_end_m < _NEAR_ENOUGH_M

    def _has_cleared_node(self) -> bool:
        return max(abs(each - self.track[0]) for each in self.track) > 0.9 * self._around.spec.berth_m

    def _is_aside(self, is_at_tip: bool) -> bool:
        """Tell whether the robot was only to get out of the way, and has. It goes on to a node that is just ahead."""
        if self._manner.aside is None or self._has_turned:
            return False
        stop, around = self._route.stop, self._around
        if stop and abs(stop.position - around.pose.position) < around.spec.keep_off_m:
            return False
        return is_at_tip or abs(around.pose.position - self.track[0]) > 0.95 * around.spec.berth_m

    def _count_time(self, tick_s: float, is_held: bool) -> None:
        """Count for how long the robot has got no further, by the cause. Give up if that is its own wheels."""
        around = self._around
        if abs(around.pose.position - self._progress) > _PROGRESS_M:
            self._progress = around.pose.position
            self._waited_s = self._walled_s = self._stuck_s = 0
        if is_held and around.others.in_sight:
            self._waited_s += tick_s
        elif is_held or abs(around.turning_rad_s) > _TURNING_RAD_S:  # it looks for a way on in vain
            self._walled_s += tick_s
        else:
            self._stuck_s += tick_s
        if self._stuck_s > self._timeout_s:
            raise DriverError(f"the robot has not moved on for {self._timeout_s:g} s; are its motors on?")

    def _turn_round(self, is_at_tip: bool) -> None:
        self._replan()  # which brings the gate up to the robot
        self._has_turned = True
        self._waited_s = self._walled_s = self._stuck_s = 0
        self.is_backing_off = not (self.is_backing_off or is_at_tip)
        if is_at_tip:
            self.tip = self._around.pose.position
        self.wayfinder.turn_round(self.is_backing_off)
        self._replan()

    def _replan(self) -> None:
        self._record_move()
        self._route = self.wayfinder.plan()
        self._plan_age_s = 0.0
        self._planned_label = self._around.label

    def _record_move(self) -> None:
        around, position = self._around, self._around.pose.position
        moved = abs(position - self.track[-1])
        if moved < 0.02:
            return
        if around.site.is_grid:
            cell, last = around.cell_of(position), self._cell
            moved, self._cell = abs((cell - last).real) + abs((cell - last).imag), cell
        else:
            moved /= around.site.cell_m or 1
        self.distance += -moved if self.is_backing_off else moved
        self.track.append(position)
