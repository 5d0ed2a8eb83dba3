"""A second, plain simulator for the pilot, which shares nothing with the physics engine and differs where it can.

Its walls are thicker and have posts, commands come late, and a scan is smeared over the lidar's sweep. As on a Burger,
a motor ignores a goal above its limit.
"""

import cmath
import math
from collections import deque

import numpy as np

from agent_client.drivers.interface import Manner
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.pilot import Pilot
from agent_client.pilot.robot_spec import RobotSpec
from agent_client.pilot.scans import Scan
from agent_client.pilot.site_places import SitePlaces
from sim_harness.mazes.layout import place_nodes

TICK_S, RADIUS_M, HALF_TRACK_M = 0.05, 0.105, 0.08
PATIENT = Manner(1, 1, 1, None)


def crossings(origin, rays, low, high):
    """Return how far each ray goes until it enters, and leaves, each box's span on one axis, as [box, ray]."""
    slopes = 1 / (rays + 1e-12)
    to_low, to_high = np.outer(low - origin, slopes), np.outer(high - origin, slopes)
    return np.minimum(to_low, to_high), np.maximum(to_low, to_high, out=to_high)


class Plane:
    def __init__(self, maze, pitch=0.55, wall=0.04, site="grid", labels=None, told=None, spec=None, **lidar):
        """The `site` is "places" of cells, or has none and is a "grid" whose corridors are `told`, or is "unknown"."""
        self.maze, self.pitch, self.layout = maze, pitch, place_nodes(maze)
        self.has_labels = site != "places" if labels is None else labels
        self.label_reach = 0.15 if site == "unknown" else 0.1  # as the guide asks of a camera
        self.mount_lidar(**lidar)
        places = {str(cell): self.centre(cell) / pitch for cell in self.layout.cell}
        known = {
            "places": SitePlaces(
                {tag: np.round(each) for tag, each in places.items()}, str(maze.starts[0]), is_grid=True
            ),
            "grid": SitePlaces(is_grid=True, cell_m=(told or pitch - wall) + 0.02),
            "unknown": SitePlaces(),
        }
        self.pilot = Pilot(spec or RobotSpec(lidar_yaw_rad=self.told_yaw), known[site])
        self.motor_limit = (spec.speed_m_s if spec else 0.209) + 0.0007
        self.random, self.ticks, self.discs = np.random.default_rng(0), 0, []
        self.position, self.heading = self.centre(maze.starts[0]) + 0.03 - 0.02j, math.radians(98)
        self.wheels = Reckoning(0, 7 - 3j, 2.5)
        self.commands, self.headings = deque([(0, 0)] * 3), deque([self.heading] * 5, maxlen=5)
        self.rims, self.ignored = np.zeros(2), 0
        self.spin, self.grip, self.skidded = 0, math.inf, 0  # the grip is in rad/s², and the skid in radians
        self.mangle, self.closest = lambda scan: scan, math.inf
        boxes = set()
        for cell, sides in enumerate(maze.sides):
            for way, step in enumerate((1j, 1, -1j, -1)):
                middle = self.centre(cell) + step * pitch / 2
                size = complex(wall, pitch) if way % 2 else complex(pitch, wall)
                boxes.add((middle + step * 1j * pitch / 2, complex(wall, wall)))
                boxes |= set() if sides >> way & 1 else {(middle, size)}
        middles, sizes = np.array(sorted(boxes, key=str)).T
        self.low, self.high = (
            np.stack([each.real, each.imag], 1) for each in (middles - sizes / 2, middles + sizes / 2)
        )

    def mount_lidar(self, yaw=0, told_yaw=0, ahead=0, beams=(360,), span=360):
        """Angles are in degrees. A negative `span` sweeps clockwise."""
        self.yaw, self.ahead, self.beams, self.span = math.radians(yaw), ahead, beams, math.radians(span)
        self.told_yaw = told_yaw and math.radians(told_yaw)

    def centre(self, cell):
        return complex(cell % self.maze.width, cell // self.maze.width) * self.pitch

    @property
    def cell(self):
        return round(self.position.imag / self.pitch) * self.maze.width + round(
            self.position.real / self.pitch
        )

    def scan(self, now_s):
        count = self.random.choice(self.beams)
        angles = -self.span / 2 + self.span * np.arange(count) / count
        rays = np.exp(1j * (angles + self.yaw + np.linspace(self.headings[0], self.heading, count)))
        origin = self.position + cmath.rect(self.ahead, self.heading)
        enters_x, leaves_x = crossings(origin.real, rays.real, self.low[:, 0], self.high[:, 0])
        enters_y, leaves_y = crossings(origin.imag, rays.imag, self.low[:, 1], self.high[:, 1])
        enters = np.maximum(enters_x, enters_y, out=enters_x)
        hits = (enters > 0) & (enters < leaves_x) & (enters < leaves_y)
        ranges = enters.min(0, where=hits, initial=np.inf)
        for centre, radius in self.discs:
            offset = (centre - origin) / rays
            hit = offset.real - np.sqrt(np.maximum(radius**2 - offset.imag**2, 0))
            ranges = np.where((abs(offset.imag) < radius) & (hit > 0), np.minimum(ranges, hit), ranges)
        ranges = np.where((ranges > 0.12) & (ranges < 3.5), ranges + self.random.normal(0, 0.01, count), 0)
        return Scan(now_s, angles[0], self.span / count, ranges)

    def sees_label(self, offset):
        return abs(offset) < self.label_reach

    def drive_motors(self, forward, turning):
        goals = forward + turning * np.array([-HALF_TRACK_M, HALF_TRACK_M])
        is_too_fast = abs(goals) > self.motor_limit
        self.ignored += is_too_fast.sum()
        left, right = self.rims = np.where(is_too_fast, self.rims, goals)
        return (left + right) / 2, (right - left) / 2 / HALF_TRACK_M

    def tick(self):
        self.ticks += 1
        now_s, (forward, turning) = 100 + self.ticks * TICK_S, self.drive_motors(*self.commands.popleft())
        self.spin += np.clip(turning - self.spin, -self.grip * TICK_S, self.grip * TICK_S)
        self.skidded += abs(turning - self.spin) * TICK_S
        self.position += cmath.rect(0.96 * forward * TICK_S, self.heading)
        self.heading += (0.93 * self.spin + 0.1 * forward) * TICK_S
        self.headings.append(self.heading)
        _, place, yaw = self.wheels
        yaw = math.remainder(yaw + turning * TICK_S, math.tau)
        self.wheels = Reckoning(now_s, place + cmath.rect(forward * TICK_S, yaw), yaw)
        here = np.array([self.position.real, self.position.imag])
        gaps = [np.hypot(*np.maximum(np.maximum(self.low - here, here - self.high), 0).T).min()]
        self.closest = min(
            self.closest, *gaps, *(abs(centre - self.position) - size for centre, size in self.discs)
        )

        self.pilot.take_odometry(self.wheels, now_s)
        if self.ticks % 4 == 0 and (scan := self.mangle(self.scan(now_s))):
            self.pilot.take_scan(scan, now_s)
        label = (self.centre(self.cell) - self.position) / cmath.rect(1, self.heading)
        if self.has_labels and self.cell in self.layout.cell and self.sees_label(label):
            self.pilot.take_tag(str(self.cell), now_s)
        self.commands.append(self.pilot.step(now_s))

    def run(self, seconds=200):
        """The task's sighting, or None if it is not over by then."""
        for _ in range(round(seconds / TICK_S)):
            if self.pilot.is_busy:
                self.tick()
        assert self.closest > RADIUS_M, "it has touched something"
        assert not self.ignored, "it has asked too much of a motor"
        return self.pilot.sighting

    def look(self):
        self.pilot.look_round()
        return self.run()

    def follow(self, label, manner=PATIENT, seconds=200):
        self.pilot.follow(label, manner)
        return self.run(seconds)
