"""The referee judges a trial in Gazebo by the robots' true poses, and by the walls and marks of the world's file."""

import cmath
import math
from xml.etree import ElementTree

import numpy as np

TOUCH_M, APART_S = 0.002, 0.5
# The collision shapes of the makers' Burger, from above, as a middle and a half size: its base, and its wheels.
BURGER = [(-0.032, 0.07 + 0.07j), (0, 0.033 + 0.089j)]


def corners_and_edges(middle, half):
    shares = np.linspace(-1, 1, 15)
    level, upright = shares * half.real + 1j * half.imag, half.real + 1j * shares * half.imag
    return middle + np.concatenate([level, -level, upright, -upright])


OUTLINE = np.concatenate([corners_and_edges(*box) for box in BURGER])


def gap_m(points, middles, headings, halves):
    """Return the least distance from some points to some boxes."""
    seen = (points[:, None] - middles) / headings
    outside = np.maximum(abs(seen.real) - halves.real, 0), np.maximum(abs(seen.imag) - halves.imag, 0)
    return float(np.hypot(*outside).min(initial=math.inf))


def numbers(element, path):
    return [float(each) for each in element.find(path).text.split()]


class Referee:
    def __init__(self, world_file):
        world = ElementTree.parse(world_file)
        walls = world.findall(".//model[@name='walls']//collision")
        poses, sizes = (np.array([numbers(each, path) for each in walls]) for path in ("pose", ".//size"))
        self.walls = (
            poses[:, 0] + 1j * poses[:, 1],
            np.exp(1j * poses[:, 5]),
            (sizes[:, 0] + 1j * sizes[:, 1]) / 2,
        )
        goals = [each for each in world.iter("visual") if each.get("name").startswith("goal")]
        self.goals = [complex(*numbers(each, "pose")[:2]) for each in goals]
        self.contacts, self.least_gap_m = 0, math.inf
        self.tracks = {}  # by robot: the time, its position and its heading
        self._touched_s = {}

    def watch(self, now_s, poses):
        poses = {robot: (complex(x, y), cmath.rect(1, yaw)) for robot, (x, y, yaw) in poses.items()}
        for robot, (position, heading) in poses.items():
            self.tracks.setdefault(robot, []).append((now_s, position, heading))
            points = position + heading * OUTLINE
            is_near = abs(self.walls[0] - position) < abs(self.walls[2]) + 0.3
            gaps_m = {"walls": gap_m(points, *(each[is_near] for each in self.walls))}
            for other, (centre, facing) in poses.items():
                if other < robot:
                    middles, halves = np.array(BURGER).T
                    gaps_m[other] = gap_m(points, centre + facing * middles, facing, halves)
            self.least_gap_m = min(self.least_gap_m, *gaps_m.values())
            for touched in (each for each, gap in gaps_m.items() if gap < TOUCH_M):
                self.contacts += now_s - self._touched_s.get((robot, touched), -math.inf) > APART_S
                self._touched_s[robot, touched] = now_s

    def at_goal(self):
        """Return the robots that were last seen within 25 cm of a goal."""
        ends = {robot: track[-1][1] for robot, track in self.tracks.items()}
        return [robot for robot, end in ends.items() if min(abs(end - goal) for goal in self.goals) < 0.25]
