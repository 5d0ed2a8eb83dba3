"""The wall map holds points of the walls that the robot has seen in its last few metres.

Each point has a normal, so that the two faces of a thin wall are never taken for each other. The map forgets, so it
stays small, and never has to be bent to close a loop.
"""

import math

import numpy as np
from numpy.typing import NDArray

from agent_client.pilot.geometry import Floats, Indices, Points, dot
from agent_client.pilot.scans import SPACING_M

_NORMAL_M = 0.08  # in matching, opposite normals count as twice this distance
_OFF_WALL_M = 0.06  # a point that is further from a wall's line is part of another wall
_FORGOTTEN_M = 6.0  # of driving since a point was last seen
_SECTORS = 180
_SEEN_THROUGH_M, _CLEARED_RANGE_M = 0.1, 1.6


class WallMap:
    def __init__(self) -> None:
        self.points: Points = np.zeros(0, complex)
        self.normals: Points = np.zeros(0, complex)
        self._weights: Floats = np.zeros(0)  # of the sightings that each point is the average of
        self._seen_at_m: Floats = np.zeros(0)  # how far the robot had driven

    def within(self, reach_m: float, centre: complex) -> Points:
        return self.points[np.abs(self.points - centre) < reach_m]

    def distance_m(self, point: complex) -> float:
        return float(np.abs(self.points - point).min(initial=math.inf))

    def match(self, points: Points, normals: Points, lidar: complex) -> Indices:
        """Return for each wall point the map's nearest, in position and normal, of those that face the lidar."""
        offsets = self.points - lidar
        facing = (dot(offsets, self.normals) < 0.03).nonzero()[0]
        if not len(facing):
            return np.zeros(len(points), np.intp)
        known = _features(offsets[facing], self.normals[facing])
        known[:, 4] = -0.5 * np.einsum("ij,ij->i", known[:, :4], known[:, :4])
        # The nearest is the one with the largest product, since |a - b|² = |a|² - 2 (a·b - |b|²/2).
        matches: Indices = facing[(_features(points - lidar, normals) @ known.T).argmax(axis=1)]
        return matches

    def add(self, points: Points, normals: Points, matches: Indices, lidar: complex, driven_m: float) -> None:
        """Average each wall point into its match, or add it where that is another piece of wall."""
        weights = 1 / (0.5 + np.abs(points - lidar)) ** 2
        is_new = np.ones(len(points), bool)
        if len(self.points):
            known_normals = self.normals[matches]
            apart = (points - self.points[matches]) * known_normals.conj()  # across the wall, and along it
            is_new = (np.abs(apart.real) > _OFF_WALL_M) | (np.abs(apart.imag) > 0.8 * SPACING_M)
            is_new |= dot(normals, known_normals) < 0
            is_same = ~is_new
            same = matches[is_same]
            self._weights[same] += weights[is_same]
            shares = weights[is_same] / self._weights[same]
            self.points[same] += shares * (apart.real * known_normals)[is_same]
            turned = self.normals[same] + shares * (normals - known_normals)[is_same]
            self.normals[same] = turned / (np.abs(turned) + 1e-9)
            self._seen_at_m[same] = driven_m
        if count := np.count_nonzero(is_new):
            self.points = np.concatenate((self.points, points[is_new]))
            self.normals = np.concatenate((self.normals, normals[is_new]))
            self._weights = np.concatenate((self._weights, weights[is_new]))
            self._seen_at_m = np.concatenate((self._seen_at_m, np.full(count, driven_m)))

    def forget(self, returns: Points, lidar: complex, driven_m: float) -> None:
        """Drop the old points, and those that the beams to these returns have passed, as where a robot once stood."""
        nearest_m = np.full(_SECTORS, np.inf)
        np.minimum.at(nearest_m, _sector_of(returns), np.abs(returns))
        offsets = self.points - lidar
        sectors, ranges_m = _sector_of(offsets), np.abs(offsets)
        beside_m = np.minimum(nearest_m[sectors - 1], nearest_m[sectors + 1 - _SECTORS])
        free_m = np.minimum(nearest_m[sectors], beside_m) - _SEEN_THROUGH_M
        is_passed = (ranges_m < free_m) & (free_m < np.inf) & (ranges_m < _CLEARED_RANGE_M)
        is_kept = ~is_passed & (self._seen_at_m > driven_m - _FORGOTTEN_M)
        if not is_kept.all():
            self.points, self.normals = self.points[is_kept], self.normals[is_kept]
            self._weights, self._seen_at_m = self._weights[is_kept], self._seen_at_m[is_kept]


def _features(offsets: Points, normals: Points) -> NDArray[np.float32]:
    features = np.ones((len(offsets), 5), np.float32)
    features[:, 0], features[:, 1] = offsets.real, offsets.imag
    features[:, 2], features[:, 3] = _NORMAL_M * normals.real, _NORMAL_M * normals.imag
    return features


def _sector_of(offsets: Points) -> Indices:
    turns = np.arctan2(offsets.imag, offsets.real) / math.tau + 0.5
    sectors: Indices = (turns * (_SECTORS - 1e-6)).astype(np.intp)
    return sectors
