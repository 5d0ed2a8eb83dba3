"""The alignment says where the site's places lie in the pilot's own map, and how sure that is.

A place p lies at `origin + axis * p`, where the complex `axis` turns and scales. That is linear in the four unknowns,
so a Kalman filter holds them. It starts from where the robot was put down, loosens as the robot drives, and tightens
at each junction that the robot matches to a place.

A robot that was put down 5 degrees askew is half a metre out after six, so its first junction may fit two places. The
alignment therefore keeps a filter for each way of matching the junctions so far, a *hypothesis*, until one wins.
"""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from agent_client.pilot.geometry import Floats, Points, angle_between, direction_of, dot

_PUT_DOWN_M, _PUT_DOWN_RAD = 0.04, math.radians(4.5)
_DRIFT_M, _DRIFT_RAD, _DRIFT_SHARE = 0.01, math.radians(0.2), 0.0005  # in one metre; they grow by the root
_STRAY_JUNCTIONS = 0.04  # in a square metre: those that the robot sees where the site has no node
_MISPLACED_SHARE, _MISPLACED_FACTOR = 0.08, 3  # so many nodes stand so much further from their junctions
_NEARBY_PLACES, _IN_WALL_M, _WALLED_IN = 6, 0.08, 0.1
_MOST_HYPOTHESES, _LEAST_WEIGHT = 8, 0.002
_GRID_REACH_CELLS, _GRID_WALL_M, _GRID_RAD = 2, 0.04, math.radians(1.5)
_TELLING_POINTS, _OFF_GRID_RAD = 20, math.radians(12)


@dataclass(frozen=True)
class _Hypothesis:
    weight: float
    state: Floats
    """The state is the real and imaginary parts of `origin`, and then those of `axis`."""
    covariance: Floats

    @property
    def axis(self) -> complex:
        return complex(self.state[2], self.state[3])

    def to_map(self, place: complex) -> complex:
        return complex(self.state[0], self.state[1]) + self.axis * place

    def weighted(self, factor: float) -> "_Hypothesis":
        return replace(self, weight=self.weight * factor)

    def variance_at(self, place: complex) -> Floats:
        rows = _rows_of(place)
        return rows @ self.covariance @ rows.T

    def observe(self, rows: Floats, errors: Floats, deviation: float) -> "_Hypothesis":
        """Return the hypothesis after a Kalman update, with its weight times the observation's likelihood."""
        spread = rows @ self.covariance @ rows.T + deviation**2 * np.eye(len(rows))
        inverse = np.linalg.inv(spread)
        gain = self.covariance @ rows.T @ inverse
        likelihood = math.exp(-errors @ inverse @ errors / 2) / math.sqrt(np.linalg.det(math.tau * spread))
        covariance = self.covariance - gain @ rows @ self.covariance
        return _Hypothesis(self.weight * likelihood, self.state + gain @ errors, covariance)

    def refined(self, row: Floats, error: float, deviation: float) -> "_Hypothesis":
        """Return the hypothesis after an observation of one number that does not bear on its weight."""
        return replace(self.observe(row, np.array([error]), deviation), weight=self.weight)

    def observe_place(self, place: complex, seen: complex, deviation_m: float) -> "_Hypothesis":
        error = seen - self.to_map(place)
        return self.observe(_rows_of(place), np.array([error.real, error.imag]), deviation_m)


def _rows_of(place: complex) -> Floats:
    """Return the matrix that takes a state to the place's x and y in the map."""
    return np.array([[1, 0, place.real, -place.imag], [0, 1, place.imag, place.real]])


def _motion_about(centre: complex, state: Floats, factor: complex) -> Floats:
    """Return how a state changes as the places turn about a point of the map (with 1j), or spread from it (with 1)."""
    origin, axis = factor * (complex(state[0], state[1]) - centre), factor * complex(state[2], state[3])
    return np.array([origin.real, origin.imag, axis.real, axis.imag])


class Alignment:
    def __init__(self, place: complex, position: complex, axis: complex, scale_doubt: float) -> None:
        """Begin with a place at the robot's position. `scale_doubt` is the share by which `axis` may be too long."""
        origin = position - axis * place
        state = np.array([origin.real, origin.imag, axis.real, axis.imag])
        self._hypotheses = [_Hypothesis(1, state, np.zeros((4, 4)))]
        self._loosen(position, _PUT_DOWN_M, _PUT_DOWN_RAD, scale_doubt)

    @property
    def axis(self) -> complex:
        return self._hypotheses[0].axis

    def to_map(self, place: complex) -> complex:
        return self._hypotheses[0].to_map(place)

    def to_site(self, point: complex) -> complex:
        return (point - self.to_map(0)) / self.axis

    def all_to_map(self, places: Points) -> Points:
        return self.to_map(0) + self.axis * places

    def chance_within(self, place: complex, tolerance_m: float) -> float:
        """Return the chance that the place lies within the tolerance of where `to_map` puts it."""
        best, chance = self.to_map(place), 0.0
        for each in self._hypotheses:
            spare_m = max(tolerance_m - abs(each.to_map(place) - best), 0)
            chance += each.weight * math.erf(spare_m / math.sqrt(2 * each.variance_at(place).trace()))
        return chance

    def drift(self, position: complex, driven_m: float) -> None:
        root = math.sqrt(driven_m)
        self._loosen(position, root * _DRIFT_M, root * _DRIFT_RAD, root * _DRIFT_SHARE)

    def _loosen(self, position: complex, shift_m: float, turn_rad: float, spread: float) -> None:
        for index, each in enumerate(self._hypotheses):
            turn = _motion_about(position, each.state, 1j * turn_rad)
            scale = _motion_about(position, each.state, spread)
            motions = np.array([[shift_m, 0, 0, 0], [0, shift_m, 0, 0], turn, scale])
            self._hypotheses[index] = replace(each, covariance=each.covariance + motions.T @ motions)

    def observe_junction(
        self, fork: complex, twin: complex | None, deviation_m: float, places: Points, walls: Points
    ) -> bool:
        """Match a fork that the robot sees to each place that it may be, or to none. Tell whether one fits.

        A fork with a `twin` close by shares one node with that, in the middle, unless the site has a place for each.
        A match is unlikely if it puts other places into these walls.
        """
        matched, unmatched = [], []
        for each in self._hypotheses:
            unmatched.append(each.weighted(_STRAY_JUNCTIONS))
            nearby = places[np.abs(each.to_map(0) + each.axis * places - fork).argsort()[:_NEARBY_PLACES]]
            for place in nearby[:4].tolist():
                seen, spread_m = fork, deviation_m
                twin_misses_m = np.abs(fork + each.axis * (nearby - place) - (twin or fork))
                if twin is not None and twin_misses_m.min() > abs(twin - fork) / 2:
                    seen, spread_m = (fork + twin) / 2, deviation_m + abs(twin - fork) / 4
                usual = each.observe_place(place, seen, spread_m)
                misplaced = each.observe_place(place, seen, _MISPLACED_FACTOR * spread_m)
                match = max(usual, misplaced.weighted(_MISPLACED_SHARE), key=lambda one: one.weight)
                clearances_m = np.abs((match.to_map(0) + match.axis * nearby)[:, None] - walls).min(axis=1)
                matched.append(match.weighted(_WALLED_IN ** np.count_nonzero(clearances_m < _IN_WALL_M)))
        self._keep_likely(matched + unmatched, self.to_site(fork))
        return sum(each.weight for each in matched) > sum(each.weight for each in unmatched)

    def _keep_likely(self, hypotheses: list[_Hypothesis], here: complex) -> None:
        """Keep the likeliest hypotheses, best first. Those that have come to agree are merged."""
        kept: list[_Hypothesis] = []
        for each in sorted(hypotheses, key=lambda each: -each.weight):
            for index, other in enumerate(kept):
                is_parallel = abs(each.axis / other.axis - 1) < 0.02
                if is_parallel and abs(each.to_map(here) - other.to_map(here)) < 0.08:
                    kept[index] = replace(other, weight=other.weight + each.weight)
                    break
            else:
                kept.append(each)
        kept.sort(key=lambda each: -each.weight)
        kept = [each for each in kept[:_MOST_HYPOTHESES] if each.weight >= _LEAST_WEIGHT * kept[0].weight]
        total = sum(each.weight for each in kept)
        self._hypotheses = [each.weighted(1 / total) for each in kept]

    def observe_place(self, place: complex, seen: complex, deviation_m: float) -> None:
        """Take a place whose name is certain, as from a label. If it was expected far away, move everything to fit."""
        best = min(self._hypotheses, key=lambda each: abs(each.to_map(place) - seen))
        error = seen - best.to_map(place)
        self._hypotheses = [best]
        if abs(error) > 0.1 + 2 * deviation_m + 3 * math.sqrt(best.variance_at(place).trace()):
            self._hypotheses = [replace(best, state=best.state + np.array([error.real, error.imag, 0, 0]))]
            self._loosen(seen, deviation_m, _PUT_DOWN_RAD, 0)
        self._hypotheses = [replace(self._hypotheses[0].observe_place(place, seen, deviation_m), weight=1)]

    def observe_line(self, place: complex, seen: complex, normal: complex, deviation_m: float) -> None:
        """Take it that a place lies on the line through `seen` that has this normal."""
        row = np.array([[normal.real, normal.imag]]) @ _rows_of(place)
        for index, each in enumerate(self._hypotheses):
            error_m = ((seen - each.to_map(place)) / normal).real
            # An error that the filter cannot explain is more likely the observation's own.
            spread_m = max(deviation_m, abs(error_m) - 2 * math.sqrt((row @ each.covariance @ row.T).item()))
            self._hypotheses[index] = each.refined(row, error_m, spread_m)

    def observe_east(self, east: complex, deviation_rad: float) -> None:
        """Take it that the site's east is this direction of the map."""
        for index, each in enumerate(self._hypotheses):
            across = 1j / each.axis.conjugate()
            row, error_rad = np.array([[0, 0, across.real, across.imag]]), cmath.phase(east / each.axis)
            self._hypotheses[index] = each.refined(row, error_rad, deviation_rad)

    def observe_grid(self, walls: Points, normals: Points, position: complex, corridor_m: float) -> bool:
        """Take it that these walls run north or east, half a corridor from the cells' middles. Tell whether they do."""
        is_near = np.abs(walls - position) < _GRID_REACH_CELLS * abs(self.axis)
        walls, normals = walls[is_near], normals[is_near]
        if (east := grid_direction(normals, self.axis)) is None:
            return len(walls) < _TELLING_POINTS
        is_square = angle_between(east, self.axis) < _OFF_GRID_RAD
        self.observe_east(east, _GRID_RAD)
        for side in (1, 1j):
            normal = side * direction_of(self.axis)
            facing = dot(normals, normal)
            middles = (walls + np.sign(facing) * normal * corridor_m / 2)[np.abs(facing) > 0.95]
            rows = np.rint(dot((middles - self.to_map(0)) / self.axis, side))
            for row in set(rows.tolist()):
                if len(points := middles[rows == row]) >= 4:
                    seen = complex(points.mean())
                    place = self.to_site(seen)
                    self.observe_line(place + side * (row - (place / side).real), seen, normal, _GRID_WALL_M)
        return is_square


def grid_direction(normals: Points, expected: complex) -> complex | None:
    """Return the direction of a grid's walls that is nearest to the expected one, or None if they have no direction."""
    expected = direction_of(expected)
    fourths = np.square(np.square(normals / expected))  # a quarter turn makes no difference to these
    agreeing = fourths[dot(fourths, direction_of(fourths.sum())) > 0.6]
    if len(agreeing) < max(6, 0.4 * len(normals)):
        return None
    return expected * cmath.rect(1, cmath.phase(agreeing.sum()) / 4)
