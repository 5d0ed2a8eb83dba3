"""The middle line of the free space is where a disc can roll while it touches the walls on both sides.

That is the Voronoi diagram of the wall points, and it is traced here outward from the robot, only as far as needed. The
disc touches two wall points, its *gate*, and rolls on until it touches a third. That point makes a new gate with each
of the two. A gate that is too narrow for the robot is wall. So one open gate is a corridor, two are a fork, and none is
an end. Space that the robot has not seen yet has no wall points, and so counts as open.

The line also forks into every corner. A branch is an *arm* only if it reaches well beyond the disc at its fork.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from agent_client.pilot.geometry import Points, direction_of, dot

_LONGEST_STEP_M = 0.08
_LARGEST_RADIUS_M = 2.5
_ARM_RADII = 0.9  # a branch into a square corner reaches 0.4 radii beyond its fork's disc, and a dead end 1.1
_CORNER_RADII, _TIP_RADII = 0.6, 0.1
_JUDGING_RADII = 2.6
_MERGED_M, _MERGED_RADII = 0.5, 1.5


class Gate(NamedTuple):
    """A gate is a spot on the middle line, with the wall points that it lies between, as seen going through."""

    left: complex
    right: complex
    centre: complex

    @property
    def forward(self) -> complex:
        return 1j * direction_of(self.right - self.left)

    @property
    def radius_m(self) -> float:
        return abs(self.centre - self.left)

    def reversed(self) -> "Gate":
        return Gate(self.right, self.left, self.centre)


@dataclass(slots=True, eq=False)
class Disc:
    """A disc is a vertex of the traced line, which is a tree that grows away from its root."""

    gate: Gate
    """The disc was reached through this gate, and has its centre."""
    radius_m: float
    along_m: float
    """The disc is this far from the root, along the line."""
    parent: "Disc | None" = None
    children: "list[Disc]" = field(default_factory=list)
    reach_m: float = 0
    """The free space goes on this far from the root, by way of this disc. It is infinite if no end was found."""

    @property
    def centre(self) -> complex:
        return self.gate.centre

    def is_arm(self, child: "Disc", radii: float = _ARM_RADII) -> bool:
        return child.reach_m - self.along_m > (1 + radii) * self.radius_m

    @property
    def is_fork(self) -> bool:
        return len(self.children) > 1 and all(map(self.is_arm, self.children))

    @property
    def is_tip(self) -> bool:
        beyond_radii = (self.reach_m - self.along_m) / self.radius_m - 1
        return not self.children or beyond_radii < (_CORNER_RADII if len(self.children) > 1 else _TIP_RADII)

    def path_from_root(self) -> "list[Disc]":
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path[::-1]

    def main_path(self, appeal: "Callable[[Disc, Disc], float] | None" = None) -> "list[Disc]":
        """Follow the branches that reach furthest, up to a tip or the horizon.

        Of two open ones it takes that with more `appeal`, which is given a fork and its child, or else the right one.
        """
        path = [self]
        while not (here := path[-1]).is_tip:
            right_first = sorted(here.children, key=lambda child: child.gate.right != here.gate.right)
            if appeal and len(right_first) > 1 and all(child.reach_m == math.inf for child in right_first):
                path.append(max(right_first, key=lambda child: appeal(here, child)))
            else:
                path.append(max(right_first, key=lambda child: child.reach_m))
        return path

    def twin_centre(self) -> complex | None:
        """Return the centre of a second fork so close behind this one that a plan may give both one node."""
        limit_m = self.along_m + min(_MERGED_M, _MERGED_RADII * self.radius_m)
        pending = list(self.children)
        for disc in pending:
            if disc.along_m < limit_m:
                if disc.is_fork:
                    return disc.centre
                pending += disc.children
        return None


def gate_near(point: complex, walls: Points, narrowest_m: float) -> Gate:
    """Find the middle line, by blowing up a disc from the nearest wall through the point until it meets another."""
    nearest = complex(walls[np.abs(walls - point).argmin()])
    outward, offsets = direction_of(point - nearest), walls - nearest
    distances_m, ahead_m = np.abs(offsets), dot(offsets, outward)
    is_opposite = (distances_m > narrowest_m) & (ahead_m > 0.55 * distances_m)  # not a bump of the same wall
    radii_m = np.where(is_opposite, distances_m**2 / (2 * np.maximum(ahead_m, 1e-6)), np.inf)
    if radii_m.min() > _LARGEST_RADIUS_M:  # no other wall is near, so make one up
        return Gate(nearest, 2 * point - nearest + narrowest_m * outward, point)
    return Gate(nearest, complex(walls[radii_m.argmin()]), nearest + outward * float(radii_m.min()))


class MiddleLine:
    def __init__(
        self, walls: Points, start: Gate, narrowest_m: float, horizon_m: float, both_ways: bool
    ) -> None:
        """Trace the line through a gate, or on both sides of it, until the discs reach the horizon."""
        self._walls, self._narrowest_m = walls, narrowest_m
        self.root = Disc(start, start.radius_m, 0)
        self.discs = [self.root]
        """Each disc comes after its parent."""
        passed = {frozenset(start[:2])}
        order = count()
        # The nearest gate comes first, so that two branches round an island meet behind it.
        pending = [(0.0, next(order), self.root, gate) for gate in (start, start.reversed())[: 1 + both_ways]]
        while pending:
            _, _, parent, gate = heapq.heappop(pending)
            disc, third = self._roll(parent, gate)
            if (
                disc.along_m < disc.radius_m
            ):  # the robot may be inside this disc, and must then judge its arms
                horizon_m = max(horizon_m, disc.along_m + _JUDGING_RADII * disc.radius_m)
            if third is None or disc.along_m + disc.radius_m > horizon_m:
                disc.reach_m = math.inf
                continue
            for onward in self._open_gates(disc.gate, third):
                if (ends := frozenset(onward[:2])) in passed:
                    disc.reach_m = math.inf
                else:
                    passed.add(ends)
                    heapq.heappush(pending, (disc.along_m, next(order), disc, onward))
        for disc in reversed(self.discs):
            disc.reach_m = max(disc.reach_m, disc.along_m + disc.radius_m)
            if disc.parent:
                disc.parent.reach_m = max(disc.parent.reach_m, disc.reach_m)
        self._centres = np.array([disc.gate.centre for disc in self.discs])
        self._radii_m = np.array([disc.radius_m for disc in self.discs])
        self.extent_m = float((np.abs(self._centres - start.centre) + self._radii_m).max())
        """No disc reaches further than this from the root."""

    def _roll(self, parent: Disc, gate: Gate) -> tuple[Disc, complex | None]:
        """Roll a disc through a gate, and return it with the third wall point that it meets, if there is one."""
        middle, forward = (gate.left + gate.right) / 2, gate.forward
        half_m = abs(gate.left - middle)
        seen = (self._walls - middle) * forward.conjugate()
        # A circle through the gate's ends and a point has its centre half this far ahead of the gate.
        twice_m = (np.abs(seen) ** 2 - half_m**2) / seen.real
        twice_m[seen.real < 1e-6] = np.inf
        first = twice_m.argmin()
        ahead_m, third = float(twice_m[first]) / 2, complex(self._walls[first])
        from_m = ((parent.centre - middle) / forward).real
        is_met = ahead_m < _LARGEST_RADIUS_M
        to_m = max(ahead_m, from_m) if is_met else max(from_m, 0) + 0.5

        steps = math.ceil((to_m - from_m) / _LONGEST_STEP_M) or 1
        for step in range(1, steps + 1):
            centre = middle + forward * (from_m + (to_m - from_m) * step / steps)
            along_m = parent.along_m + abs(centre - parent.centre)
            disc = Disc(Gate(gate.left, gate.right, centre), abs(centre - gate.left), along_m, parent)
            parent.children.append(disc)
            self.discs.append(disc)
            parent = disc
        return parent, third if is_met else None

    def _open_gates(self, gate: Gate, third: complex) -> Iterator[Gate]:
        for left, right in ((gate.left, third), (third, gate.right)):
            if abs(left - right) > self._narrowest_m:
                yield Gate(left, right, gate.centre)

    def depth_m(self, point: complex) -> float:
        """Return how far inside the discs a point lies. That is negative for one outside."""
        return float((self._radii_m - np.abs(self._centres - point)).max())

    def toward(self, point: complex) -> Disc:
        """Return the disc at a point of the line that is in plain sight, or as far along the way there as is open.

        A point just inside a branch into a corner means the fork of that branch.
        """
        beside_m = np.abs(((self._centres - point) / direction_of(point - self.root.centre)).imag)
        path = self.discs[int((np.abs(self._centres - point) + beside_m).argmin())].path_from_root()
        for disc, taken in pairwise(path):
            is_corner = len(disc.children) > 1 and not disc.is_arm(taken)
            if is_corner and abs(point - disc.centre) < 0.1 + 0.5 * disc.radius_m:
                return disc
        return path[-1]

    def nearest(self, point: complex) -> Disc:
        return self.discs[int(np.abs(self._centres - point).argmin())]
