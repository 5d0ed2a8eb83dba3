"""A chassis is one robot's imperfect wheels and senses. This is all that passes between the arena and a pilot."""

import cmath
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from typing_extensions import Self

from agent_client.pilot.geometry import NORTH, Pose
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.robot_spec import Velocity
from agent_client.pilot.scans import Scan
from sim_harness.physics.arena import TICK_S, TRACK_M, WHEEL_M, Arena
from sim_harness.physics.lidar import BEAMS, NEAREST_M, Lidar

_TICKS_PER_SCAN = 2
_BEAM_TICKS = np.arange(BEAMS) * _TICKS_PER_SCAN / BEAMS  # when in the sweep each beam goes out
_FAN_RAD = np.arange(BEAMS) * math.tau / BEAMS
_SIDES = np.array([-1, 1])  # the left wheel goes back in a left turn
_TAG_REACH_M = 0.2
_MOTOR_LIMIT_M_S = 0.2097  # a Burger's motor ignores a higher goal, and keeps its last speed


@dataclass(frozen=True)
class Imperfections:
    range_noise_m: float = 0.01
    missing_beams: float = 0.05
    wheel_difference: float = 0.02
    slip: float = 0.03
    """On average this share of a wheel's turning moves nothing. It is drawn anew for each wheel and tick."""
    skid_s: float = 0.05
    """When a wheel changes its speed, it skids for about this long before the robot follows."""
    sense_delay_s: float = 0.1
    missed_tags: float = 0.1
    misplacement_m: float = 0.02
    """A robot is put down at most this far from the centre, along each axis."""
    misalignment_rad: float = math.radians(5)

    def scaled(self, factor: float) -> Self:
        return replace(self, **{each.name: getattr(self, each.name) * factor for each in fields(self)})

    def wheels_m(self, random: Generator) -> tuple[float, float]:
        half = self.wheel_difference / 2 * float(random.choice([-1, 1]))
        return WHEEL_M * (1 + half), WHEEL_M * (1 - half)


class SensorReadings(NamedTuple):
    odometry: Reckoning
    scan: Scan | None
    tag: str | None


class Chassis:
    def __init__(
        self, arena: Arena, slot: int, tags: Mapping[int, str], imperfection: float, random: Generator
    ) -> None:
        """Attach to the robot in one of the arena's slots. `tags` gives the tag of each cell that has a label."""
        self._arena, self._slot, self._random = arena, slot, random
        self._flaws = Imperfections().scaled(imperfection)
        self._tags = list(tags.values())
        self._labels = np.array([arena.centre(cell) for cell in tags], complex)
        self._tag_reach_m = _TAG_REACH_M / max(imperfection, 1)
        if not arena.maze.thinned:
            self._tag_reach_m = min(self._tag_reach_m, 0.4 * arena.cell_m)
        self._lidar = Lidar(arena.faces)
        self._sweep: deque[tuple[complex, complex]] = deque(maxlen=_TICKS_PER_SCAN + 1)  # lidar and heading
        self._delayed: deque[SensorReadings] = deque()
        self.fresh_scan: Scan | None = None
        """This is the scan that was finished in this tick, if any. It is for the viewer."""
        self._reckoning = Reckoning(0, 0j, 0)
        self._rims_m_s = np.zeros(2)  # how fast the left and the right wheel turn
        self._ground_m_s = np.zeros(2)  # how fast they would roll without slip

    def put_down(self, cell: int) -> None:
        east, north, turn = self._random.uniform(-1, 1, 3).tolist()
        position = self._arena.centre(cell) + complex(east, north) * self._flaws.misplacement_m
        heading = NORTH * cmath.rect(1, turn * self._flaws.misalignment_rad)
        self._arena.put_down(self._slot, Pose(position, heading))
        self._sweep.clear()

    def drive(self, velocity: Velocity) -> None:
        """Set the wheels' speeds. MuJoCo's own wheels hardly slip, so they turn only as fast as the robot rolls."""
        wanted_m_s = velocity.forward + velocity.turning * TRACK_M / 2 * _SIDES
        self._rims_m_s = np.where(np.abs(wanted_m_s) > _MOTOR_LIMIT_M_S, self._rims_m_s, wanted_m_s)
        self._ground_m_s += TICK_S / (TICK_S + self._flaws.skid_s) * (self._rims_m_s - self._ground_m_s)
        grips = 1 - 2 * self._flaws.slip * self._random.random(2)
        self._arena.drive(self._slot, *(grips * self._ground_m_s / WHEEL_M).tolist())

    def sense(self) -> SensorReadings | None:
        """Measure, and return what was measured one delay ago, if anything. Call this once a tick."""
        now_s = self._arena.ticks * TICK_S
        self._sweep.append((self._arena.lidar_of(self._slot), self._arena.pose(self._slot).heading))
        scan = tag = None
        if (self._arena.ticks - self._slot) % _TICKS_PER_SCAN == 0 and len(self._sweep) > _TICKS_PER_SCAN:
            scan, tag = self._scan(now_s), self._read_tag()
        self.fresh_scan = scan
        self._delayed.append(SensorReadings(self._reckon(now_s), scan, tag))
        delay_ticks = round(self._flaws.sense_delay_s / TICK_S)
        return self._delayed.popleft() if len(self._delayed) > delay_ticks else None

    def _reckon(self, now_s: float) -> Reckoning:
        """Advance the odometry by what the wheels' encoders have counted in the last tick, slip and skid included."""
        left_m, right_m = (self._rims_m_s * TICK_S).tolist()
        turn_rad = (right_m - left_m) / TRACK_M
        _, position, yaw_rad = self._reckoning
        position += cmath.rect((left_m + right_m) / 2, yaw_rad + turn_rad / 2)
        self._reckoning = Reckoning(now_s, position, yaw_rad + turn_rad)
        return self._reckoning

    def _scan(self, now_s: float) -> Scan:
        """Return the sweep that ends now, stamped with its start. Each beam left from where the robot was just then."""
        lidars, headings = zip(*self._sweep, strict=True)
        yaws_rad = [cmath.phase(headings[0]) + cmath.phase(each / headings[0]) for each in headings]
        ticks = range(len(self._sweep))
        origins = np.interp(_BEAM_TICKS, ticks, lidars)
        angles_rad = np.interp(_BEAM_TICKS, ticks, yaws_rad) + _FAN_RAD
        ranges_m = self._lidar.ranges(origins, angles_rad, self._arena.housings_near(self._slot))
        ranges_m += self._random.normal(0, self._flaws.range_noise_m, BEAMS)
        ranges_m[(self._random.random(BEAMS) < self._flaws.missing_beams) | (ranges_m < NEAREST_M)] = 0
        return Scan(now_s - _TICKS_PER_SCAN * TICK_S, 0, math.tau / BEAMS, ranges_m)

    def _read_tag(self) -> str | None:
        if not self._tags:
            return None
        distances_m = np.abs(self._labels - self._arena.pose(self._slot).position)
        is_read = distances_m.min() < self._tag_reach_m and self._random.random() >= self._flaws.missed_tags
        return self._tags[distances_m.argmin()] if is_read else None
