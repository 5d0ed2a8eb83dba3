"""This module casts a lidar's beams at the walls and at the other robots."""

import math
from collections.abc import Sequence

import numpy as np

from agent_client.pilot.geometry import Floats, Points
from sim_harness.mazes.walls import Faces

BEAMS, NEAREST_M, FARTHEST_M = 360, 0.12, 3.5
_PICKED_M = 0.5  # the point moves this far before the faces near it are picked anew


class NearbyFaces:
    """This picks the faces near a point that moves, without going through all of a large maze's each time."""

    def __init__(self, faces: Faces, reach_m: float) -> None:
        self._faces = self._picked = faces
        self._reach_m, self._picked_at = reach_m, complex(math.inf)

    def toward(self, point: complex) -> tuple[Points, Points]:
        """Return the starts and ends of the faces that are in reach of a point and turned toward it, as offsets."""
        if abs(point - self._picked_at) > _PICKED_M:
            self._picked_at = point
            self._picked = self._faces[
                distances_to_faces(*(self._faces - point).T) < self._reach_m + _PICKED_M
            ]
        starts, ends = (self._picked - point).T
        is_toward = (starts.conj() * ends).imag > 0
        return starts[is_toward], ends[is_toward]


class Lidar:
    def __init__(self, faces: Faces) -> None:
        self._nearby = NearbyFaces(faces, FARTHEST_M)

    def ranges(self, origins: Points, angles_rad: Floats, discs: Sequence[tuple[complex, float]]) -> Floats:
        """Return how far each beam goes, or infinity. The beams start close together, and their angles rise."""
        middle, rays = complex(origins[len(origins) // 2]), np.exp(1j * angles_rad)
        starts, ends = self._nearby.toward(middle)
        # Each face is tried only against the beams that pass near it, as seen from the middle of the sweep.
        margins_rad = np.minimum(abs(origins[-1] - origins[0]) / distances_to_faces(starts, ends), 1)
        firsts_rad = angles_rad[0] + (np.angle(starts) - margins_rad - angles_rad[0]) % math.tau
        lasts_rad = firsts_rad + np.angle(ends / starts) + 2 * margins_rad
        bounds_rad = np.stack([firsts_rad, lasts_rad])
        first, stop = np.searchsorted(
            angles_rad, np.hstack([bounds_rad + turn * math.tau for turn in (-1, 0, 1)])
        )
        counts = stop - first
        face = np.repeat(np.arange(len(counts)) % len(starts), counts)
        beam = np.arange(len(face)) + np.repeat(first - counts.cumsum() + counts, counts)

        shift, along = (middle - origins)[beam], rays.conj()[beam]
        # Each beam becomes the real axis.
        start, end = (starts[face] + shift) * along, (ends[face] + shift) * along
        is_hit = (start.imag <= 0) & (end.imag > 0)
        start, end, beam = start[is_hit], end[is_hit], beam[is_hit]
        hits_m = start.real + (end.real - start.real) * start.imag / (start.imag - end.imag)
        ranges_m = np.full(len(rays), np.inf)
        np.minimum.at(ranges_m, beam[hits_m > 0], hits_m[hits_m > 0])

        for centre, radius_m in discs:
            seen = (centre - origins) * rays.conj()
            hit = ((np.abs(seen.imag) < radius_m) & (seen.real > 0)).nonzero()[0]
            surface_m = seen.real[hit] - np.sqrt(radius_m**2 - seen.imag[hit] ** 2)
            ranges_m[hit] = np.minimum(ranges_m[hit], surface_m)
        ranges_m[ranges_m > FARTHEST_M] = np.inf
        return ranges_m


def distances_to_faces(starts: Points, ends: Points) -> Floats:
    """Return how far each face is from 0."""
    spans = ends - starts
    shares = np.minimum(np.maximum((-starts / spans).real, 0), 1)
    return np.abs(starts + shares * spans)
