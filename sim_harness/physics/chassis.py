"""A chassis is one robot's imperfect wheels and senses. This is all that passes between the arena and a pilot."""

import cmath
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from agent_client.pilot.build import BURGER_SPEED_M_S, WAYS, Velocity
from agent_client.pilot.lattice import Pose
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.scans import Scan
from sim_harness.physics.arena import BEAMS, TICK_S, TRACK_M, WHEEL_M, Arena

NEAREST_M = 0.12
_TICKS_PER_SCAN = 2
_MOST_TURNING_RAD_S = 2.84
_TAG_REACH_M = 0.2


@dataclass(frozen=True)
class Imperfections:
    range_noise_m: float = 0.01
    missing_beams: float = 0.05
    wheel_difference: float = 0.02
    slip: float = 0.03
    """On average this share of a wheel's turning moves nothing. It is drawn anew for each wheel and tick."""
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
        """Attach to the robot in one of the arena's slots. `tags` gives the tag of each cell that has one."""
        self._arena, self._slot, self._tags, self._random = arena, slot, tags, random
        self._flaws = Imperfections().scaled(imperfection)
        self._tag_reach_m = min(_TAG_REACH_M / max(imperfection, 1), 0.4 * arena.cell_m)
        self._delayed: deque[SensorReadings] = deque()
        self.fresh_scan: Scan | None = None
        """This is the scan that was measured in this tick, if any. It is for the viewer."""
        self._reckoning = Reckoning(0, 0j, 0)
        self._wheels_rad = arena.wheels_rad(slot)
        self._grip = np.ones(2)

    def put_down(self, cell: int) -> None:
        east, north, turn = self._random.uniform(-1, 1, 3).tolist()
        position = self._arena.centre(cell) + complex(east, north) * self._flaws.misplacement_m
        heading = WAYS[0] * cmath.rect(1, turn * self._flaws.misalignment_rad)
        self._arena.put_down(self._slot, Pose(position, heading))

    def drive(self, velocity: Velocity) -> None:
        """Set the wheels' speeds. MuJoCo's own wheels hardly slip, so the motor turns less than the encoder counts."""
        forward = min(max(velocity.forward, -BURGER_SPEED_M_S), BURGER_SPEED_M_S)
        aside = min(max(velocity.turning, -_MOST_TURNING_RAD_S), _MOST_TURNING_RAD_S) * TRACK_M / 2
        self._grip = 1 - 2 * self._flaws.slip * self._random.random(2)
        left, right = self._grip.tolist()
        self._arena.drive(self._slot, left * (forward - aside) / WHEEL_M, right * (forward + aside) / WHEEL_M)

    def sense(self) -> SensorReadings | None:
        """Measure, and return what was measured one delay ago, if anything. Call this once a tick."""
        now_s = self._arena.ticks * TICK_S
        is_scanning = self._arena.ticks % _TICKS_PER_SCAN == self._slot % _TICKS_PER_SCAN
        scan, tag = (self._scan(now_s), self._read_tag()) if is_scanning else (None, None)
        self.fresh_scan = scan
        self._delayed.append(SensorReadings(self._reckon(now_s), scan, tag))
        delay_ticks = round(self._flaws.sense_delay_s / TICK_S)
        return self._delayed.popleft() if len(self._delayed) > delay_ticks else None

    def _reckon(self, now_s: float) -> Reckoning:
        """Advance the odometry by what the wheels' encoders have counted since the last tick, slip included."""
        before, self._wheels_rad = self._wheels_rad, self._arena.wheels_rad(self._slot)
        left_m, right_m = ((self._wheels_rad - before) / self._grip * WHEEL_M).tolist()
        turn_rad = (right_m - left_m) / TRACK_M
        _, position, yaw_rad = self._reckoning
        position += cmath.rect((left_m + right_m) / 2, yaw_rad + turn_rad / 2)
        self._reckoning = Reckoning(now_s, position, yaw_rad + turn_rad)
        return self._reckoning

    def _scan(self, now_s: float) -> Scan:
        ranges = self._arena.ranges(self._slot) + self._random.normal(0, self._flaws.range_noise_m, BEAMS)
        ranges[(self._random.random(BEAMS) < self._flaws.missing_beams) | (ranges < NEAREST_M)] = 0
        return Scan(now_s, 0, math.tau / BEAMS, ranges)

    def _read_tag(self) -> str | None:
        position = self._arena.pose(self._slot).position
        cell = self._arena.cell_of(position)
        off_centre_m = abs(position - self._arena.centre(cell))
        is_near = self._slot in self._arena.present and off_centre_m < self._tag_reach_m
        return self._tags.get(cell) if is_near and self._random.random() >= self._flaws.missed_tags else None
