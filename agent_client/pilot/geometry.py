"""These few pieces of plane geometry serve the whole pilot. Points and directions are complex numbers."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
Indices = NDArray[np.intp]
NORTH = 1j


class Pose(NamedTuple):
    position: complex
    heading: complex


def direction_of(vector: complex) -> complex:
    """Return the vector scaled to the length 1. One that has no length points east."""
    return cmath.rect(1, cmath.phase(vector))


def dot(one: Points, other: Points | complex) -> Floats:
    products: Floats = (one * other.conjugate()).real
    return products


def angle_between(one: complex, other: complex) -> float:
    return abs(cmath.phase(one * other.conjugate()))


def compass_degrees(direction: complex) -> float:
    """Return a direction's bearing, clockwise from north."""
    return (90 - math.degrees(cmath.phase(direction))) % 360


def room_along(directions: Points, obstacles: Points, rims_m: Floats | float) -> Floats:
    """Return how far one can go from 0 in each direction, before coming within its rim of any obstacle."""
    seen = directions.conj()[:, None] * obstacles
    inside_squared = rims_m**2 - seen.imag**2
    is_hit = (inside_squared > 0) & (seen.real > 0)
    room_m: Floats = (seen.real - np.sqrt(np.abs(inside_squared))).min(axis=1, where=is_hit, initial=np.inf)
    return room_m
