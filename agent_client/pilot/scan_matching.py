"""An extended Kalman filter follows the lidar's pose in the wall map: the wheels predict it, and each scan corrects it.

The filter also learns how the robot errs, since nobody tells the pilot. Its state is:

| Index | Meaning |
|---|---|
| X, Y, HEADING | The lidar's position and the robot's heading, at the last scan's stamp |
| STRIDE | Metres really driven for each that the wheels count |
| VEER | Radians really turned in a metre that the wheels count as straight |
| PIVOT | Radians really turned for each that the wheels count |
| AHEAD | How far the lidar sits ahead of the axle |
| LAG | How long after a scan's stamp the middle of its sweep comes |
| SWEEP | How long a sweep takes. It is negative if the beams are listed last first |
"""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agent_client.pilot.geometry import Floats, Indices, Points, Pose, dot
from agent_client.pilot.odometry import Odometer, Reckoning
from agent_client.pilot.scans import Outline, Returns
from agent_client.pilot.wall_map import WallMap

X, Y, HEADING, STRIDE, VEER, PIVOT, AHEAD, LAG, SWEEP = range(9)
_FIRST_STATE = np.array([0, 0, math.pi / 2, 1, 0, 1, 0, 0, 0])
_FIRST_DOUBT = np.array([0.001, 0.001, 0.001, 0.05, 0.2, 0.07, 0.05, 0.1, 0.15])
_LOWEST = np.array([-np.inf, -np.inf, -np.inf, 0.6, -2.5, 0.5, -0.15, -0.6, -0.3])
_HIGHEST = np.array([np.inf, np.inf, np.inf, 1.3, 2.5, 1.3, 0.15, 0.6, 0.3])
_CALIBRATION_DRIFT = np.array([0, 0, 0, 0.002, 0.003, 0.002, 0.0002, 0.0005, 0.0005])  # in one scan

_POINT_M, _POINT_SHARE = 0.025, 0.012  # above a beam's noise, since the points of one wall err together
_MOST_MATCHINGS = 4
_SETTLED_M = 0.02  # a smaller correction changes too few matches to be worth another matching
_SPINNING_RAD_S, _SKIDDING_RAD_S = 1.4, 0.35  # a rate of turning, and a change in it within 0.1 s
_FITS_M, _LEAST_FITTING = 0.07, 0.6
_SKID_RAD = 0.035  # the wheels have skidded if one scan corrects the heading by more
_TIMING_S = 0.15  # an error in timing explains this much more, times the change in the rate of turning
_SKID_GUESSES_RAD = 0.1 * np.arange(-5, 6)
_SKID_DOUBT = np.array([0.02, 0.02, 0.15, 0, 0, 0, 0, 0, 0])
_SKID_LASTS_S, _TURNED_RAD_S = 1.0, 0.3  # a skid goes on at most so long after a turn at least this fast
_CLOSE_M = 0.012  # a looser fit may have stopped short of a large skid


class Fit(NamedTuple):
    """A fit is a scan's wall points in the map's frame, with the point of the map that each matches."""

    points: Points
    normals: Points
    matches: Indices
    turn: complex
    """The scan was turned by this to fit."""
    is_sharp: bool = True
    """A scan is not sharp enough to add to the map if the robot was spinning, or its wheels may have skidded."""
    shows_skid: bool = False


class _Correction(NamedTuple):
    change: Floats
    covariance: Floats
    points: Points
    matches: Indices
    gap_m: float
    """Half of the points are left nearer than this to their walls."""


class PoseFilter:
    def __init__(self, odometer: Odometer, first: Reckoning) -> None:
        self._odometer = odometer
        self._reckoning = first  # at the last scan's stamp
        self._last_turn_rad = 0.0
        self._turned_s = self._skidded_s = -math.inf
        self._covariance = np.diag(_FIRST_DOUBT**2)
        self._set(_FIRST_STATE)

    def _set(self, state: Floats) -> None:
        self._state = state
        self._values: list[float] = state.tolist()  # plain floats are quicker for scalar sums
        self.lidar = complex(self._values[X], self._values[Y])
        self._heading = cmath.rect(1, self._values[HEADING])

    def pose_at(self, reckoning: Reckoning) -> Pose:
        """Return the pose of the axle's middle, by the wheels since the last scan."""
        _, moved, turn_rad = self._motion_to(reckoning)
        axle = self.lidar - self._values[AHEAD] * self._heading
        return Pose(axle + moved, self._heading * cmath.rect(1, turn_rad))

    def _motion_to(self, reckoning: Reckoning) -> tuple[complex, complex, float]:
        """Return the move since the last scan as counted in the robot's frame, the real move, and the real turn."""
        counted = (reckoning.position - self._reckoning.position) * cmath.rect(1, -self._reckoning.yaw_rad)
        turn_rad = self._values[PIVOT] * (reckoning.yaw_rad - self._reckoning.yaw_rad)
        turn_rad += self._values[VEER] * counted.real
        return counted, self._values[STRIDE] * counted * self._heading, turn_rad

    def predict(self, stamp_s: float) -> float:
        """Move on to a scan's stamp by the wheels, and return how far that is."""
        reckoning = self._odometer.at(stamp_s)
        counted, moved, turn_rad = self._motion_to(reckoning)
        swing = self._heading * (cmath.rect(1, turn_rad) - 1)  # of a point 1 m ahead of the axle
        step = moved + self._values[AHEAD] * swing

        jacobian = np.eye(len(self._state))
        for index, effect in ((HEADING, 1j * step), (STRIDE, counted * self._heading), (AHEAD, swing)):
            jacobian[X, index], jacobian[Y, index] = effect.real, effect.imag
        jacobian[HEADING, VEER] = counted.real
        jacobian[HEADING, PIVOT] = reckoning.yaw_rad - self._reckoning.yaw_rad
        noise = _CALIBRATION_DRIFT.copy()
        noise[X] = noise[Y] = 0.002 + 0.1 * abs(moved) + 0.01 * abs(turn_rad)
        skid_rad = 0.2 * abs(turn_rad - self._last_turn_rad)
        noise[HEADING] = 0.003 + 0.25 * abs(moved) + 0.08 * abs(turn_rad) + skid_rad
        self._covariance = jacobian @ self._covariance @ jacobian.T + np.diag(noise**2)

        state = self._state.copy()
        state[:STRIDE] += step.real, step.imag, turn_rad
        self._set(state)
        self._reckoning, self._last_turn_rad = reckoning, turn_rad
        return abs(moved)

    def deskew(self, returns: Returns) -> Points:
        """Return where the beams ended, as offsets from `lidar`. Each set out from where the robot was just then."""
        stamp_s, position, yaw_rad = self._reckoning
        values = self._values
        positions, yaws_rad = self._odometer.at_each(stamp_s + values[LAG] + values[SWEEP] * returns.phases)
        turns = np.exp(1j * values[PIVOT] * (yaws_rad - yaw_rad))
        moves = (positions - position) * cmath.rect(values[STRIDE], -yaw_rad) - values[AHEAD]
        ends: Points = moves + turns * (values[AHEAD] + returns.ranges_m * returns.directions)
        return ends * self._heading

    def correct(self, outline: Outline, walls: WallMap) -> Fit | None:
        """Fit the scan's walls to the map's, point to line, and correct the state. Return None if they do not fit."""
        if not len(walls.points):
            return Fit(self.lidar + outline.walls, outline.normals, np.zeros(0, np.intp), 1)
        stamp_s = self._reckoning.stamp_s
        _, turning_rad_s = self._odometer.rates(stamp_s + self._values[LAG] + 0.1, 0.2)
        change_rad_s = abs(turning_rad_s - self._odometer.rates(stamp_s + self._values[LAG], 0.2)[1])
        skid_rad = _SKID_RAD + _TIMING_S * change_rad_s
        if abs(turning_rad_s) > _TURNED_RAD_S:
            self._turned_s = stamp_s
        correction = self._match(outline, walls, self._covariance)
        is_skidding = 0 <= stamp_s - self._skidded_s < _SKID_LASTS_S
        is_plain = correction and abs(correction.change[HEADING]) < skid_rad and correction.gap_m < _CLOSE_M
        may_skid = is_skidding or (not is_plain and 0 <= stamp_s - self._turned_s < _SKID_LASTS_S)
        if may_skid:
            correction = self._match_after_skid(outline, walls)
        if correction is None:
            return None

        change, self._covariance, points, matches, _ = correction
        self._set(np.minimum(np.maximum(self._state + change, _LOWEST), _HIGHEST))
        turn = cmath.rect(1, change[HEADING])
        if shows_skid := may_skid and abs(change[HEADING]) > skid_rad:
            self._skidded_s = stamp_s
        is_steady = change_rad_s < _SKIDDING_RAD_S and not (is_skidding or shows_skid)
        is_sharp = is_steady and abs(turning_rad_s) < _SPINNING_RAD_S
        return Fit(points, outline.normals * turn, matches, turn, is_sharp, shows_skid)

    def _match_after_skid(self, outline: Outline, walls: WallMap) -> _Correction | None:
        """Match from the heading that fits best. The pose alone takes the blame, so the calibration is not spoilt."""

        def misfit_at(guess_rad: float) -> float:
            turn = cmath.rect(1, guess_rad)
            return misfit_m(self.lidar + turn * outline.walls, turn * outline.normals, walls, self.lidar)

        guess_rad = min(_SKID_GUESSES_RAD, key=misfit_at)
        turn = cmath.rect(1, guess_rad)
        turned = replace(outline, walls=turn * outline.walls, normals=turn * outline.normals)
        correction = self._match(turned, walls, self._covariance + np.diag(_SKID_DOUBT**2))
        if correction:
            correction.change[HEADING] += guess_rad
        return correction

    def _match(self, outline: Outline, walls: WallMap, covariance: Floats) -> _Correction | None:
        """Return the change of the state that lays the scan's walls on the map's, if there is one."""
        stamp_s, _, yaw_rad = self._reckoning
        velocity, turning_rad_s = self._odometer.rates(stamp_s + self._values[LAG] + 0.1, 0.2)
        velocity *= self._heading * cmath.rect(1, -yaw_rad)
        # Each column of `effects` says how the points move with one element of the state.
        effects = np.zeros((len(outline.walls), len(self._state)), complex)
        effects[:, X], effects[:, Y], effects[:, HEADING] = 1, 1j, 1j * outline.walls
        effects[:, LAG] = velocity + turning_rad_s * effects[:, HEADING]
        effects[:, SWEEP] = outline.phases * effects[:, LAG]

        ranges_m = np.abs(outline.walls)
        variances = (_POINT_M + _POINT_SHARE * ranges_m) ** 2
        prior = np.linalg.inv(covariance)
        change = np.zeros(len(self._state))
        points = seen = self.lidar + outline.walls
        for _ in range(_MOST_MATCHINGS):
            matches = walls.match(points, outline.normals, self.lidar)
            across = walls.normals[matches].conj()
            apart = (walls.points[matches] - points) * across  # across the wall, and along it
            rows = (effects * across[:, None]).real
            # A point counts for less if it is far off its wall, or past the end of what is known of that.
            tolerances = 0.5 * variances + 4 * np.einsum("ij,ij->i", rows @ covariance, rows)
            misfits = apart.real**2 / tolerances + (apart.imag / 0.1) ** 2
            is_alike = (outline.normals * across).real > 0.7
            weighted = rows.T * (is_alike / (variances * (1 + misfits) ** 2))
            covariance = np.linalg.inv(prior + weighted @ rows)
            change = covariance @ (weighted @ (apart.real + rows @ change))
            before, points = points, seen + effects @ change
            if np.abs(points - before).max() < _SETTLED_M + 0.01 * ranges_m.max():
                break

        is_near = ranges_m <= ranges_m.mean()  # what is far off may have just come into view
        fitting = np.count_nonzero(is_near & (np.abs(points - walls.points[matches]) < _FITS_M))
        if fitting < _LEAST_FITTING * np.count_nonzero(is_near):
            return None
        gaps_m = np.abs(((walls.points[matches] - points) * across).real)
        return _Correction(change, covariance, points, matches, np.sort(gaps_m)[len(gaps_m) // 2])


def misfit_m(points: Points, normals: Points, walls: WallMap, lidar: complex) -> float:
    """Return how far these wall points lie off the map's walls on average, with no credit for far strays."""
    matches = walls.match(points, normals, lidar)
    return float(np.minimum(np.abs(dot(points - walls.points[matches], walls.normals[matches])), 0.1).mean())
