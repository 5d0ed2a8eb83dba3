"""The wayfinder plans the next metre of a passage, again and again.

It keeps a gate near the robot, and traces the middle line on from there. To turn round is to reverse the gate. Until
the robot has reached the exit's first gate, its route is a straight *lead-in* from the node.
"""

import math
from typing import NamedTuple

import numpy as np

from agent_client.pilot.exits import Exit, align_by_mouth
from agent_client.pilot.geometry import Floats, Points, angle_between, direction_of
from agent_client.pilot.middle_line import Disc, MiddleLine
from agent_client.pilot.stops import Stop, StopFinder
from agent_client.pilot.surroundings import Surroundings

ROUTE_SPACING_M = 0.04
_AT_MOUTH_M, _MOUTH_SEEN_M = 0.12, 0.45
_LEFT_M, _LEFT_RADII = 0.4, 1.3  # further from its origin than both, the robot has left that
_WAY_ROUND_M, _NEARLY_THERE_M = 0.8, 0.35
_WALL_MARGIN_M = 0.05


class Route(NamedTuple):
    points: Points
    """The points are evenly spaced, from about where the robot is."""
    room_m: Floats
    """Each point is this far from the walls."""
    stop: Stop | None
    """The route ends at this node, if at any."""
    is_dead_end: bool


class Wayfinder:
    def __init__(self, around: Surroundings, origin: Stop, exit: Exit) -> None:
        self._around, self._exit, self._gate = around, exit, exit.gate
        self.stops = StopFinder(around, origin)
        self._lead_in = [around.pose.position]
        self._mouth: complex | None = exit.mouth  # until the robot has reached it
        self._mouth_place = exit.mouth_place  # until it has corrected the alignment
        self._way_round_m = 0.0  # by which the way to the mouth may be longer than a straight one
        self._track: list[complex] = []  # where each route was planned
        self._has_turned_back = False
        self._is_backing_off = False

    def turn_round(self, is_backing_off: bool) -> None:
        self._has_turned_back = not self._has_turned_back
        self._is_backing_off = is_backing_off
        self.stops.turn_round()
        if not self._lead_in:
            self._gate = self._gate.reversed()
            self._mouth = self._mouth_place = None
            self.stops.has_left = True

    def plan(self) -> Route:
        around, stops = self._around, self.stops
        position = around.pose.position
        self._track.append(position)
        if self._lead_in and self._has_turned_back:
            return self._route([position], stops.origin)
        next_tag = None if self._has_turned_back else self._exit.next_tag
        known_end = stops.stop_at(next_tag) if next_tag else None
        if self._exit.is_straight:
            self._look_for_junction(known_end)
            return self._route([position], known_end)
        clear_m = max(_LEFT_M, _LEFT_RADII * self._gate.radius_m)
        stops.has_left |= not self._lead_in and abs(position - stops.origin.position) > clear_m

        line = self._line_onward()
        at_mouth = self._disc_at_mouth(line)
        path = at_mouth.path_from_root()[:-1] + at_mouth.main_path(
            None if around.site.is_grid else self._appeal
        )
        stop = stops.find(line, path, at_mouth)  # which also aligns the places
        if known_end:
            stop, path = known_end, line.toward(known_end.position).path_from_root()
        elif stop and not self._passes_by_a_branch(stop, line, path):
            path = line.nearest(stop.position).path_from_root()
        else:
            stop = None

        points = [*self._lead_in, *(disc.centre for disc in path)]
        if around.site.is_grid and not around.site.places:  # a label may lie in the middle of any cell
            points = list(dict.fromkeys(map(around.cell_centre, points)))
        self._advance_gate(path)
        return self._route(points, stop, is_dead_end=not stop and path[-1].reach_m < math.inf)

    def _appeal(self, fork: Disc, child: Disc) -> float:
        """Rank a branch of a fork that has no node, as at a pillar or a niche that the plan leaves out.

        The straightest new branch is best, and then the one that the robot was in longest ago, which leads home. A
        robot that backs off wants that one.
        """
        branch = child.main_path()
        probe = next(
            (each for each in branch if each.along_m > fork.along_m + 1.2 * fork.radius_m), branch[-1]
        )
        visits = (np.abs(np.array(self._track) - probe.centre) < 0.8 * probe.radius_m).nonzero()[0]
        if len(visits):
            return (1 if self._is_backing_off else -math.pi) - int(visits[0]) / len(self._track)
        came_from = next(
            (each for each in self._track[::-1] if abs(each - fork.centre) > fork.radius_m), self._track[0]
        )
        return -angle_between(probe.centre - fork.centre, fork.centre - came_from)

    def _look_for_junction(self, stop: Stop | None) -> None:
        """Near the end of a straight passage, which follows no line, trace one all round to align the places."""
        position = self._around.pose.position
        if stop and abs(stop.position - position) < _NEARLY_THERE_M:
            line = self._around.middle_line_round(position, has_wall_ends=False)
            self.stops.meet_junction(
                sorted(line.discs[1:], key=lambda disc: abs(disc.centre - stop.position))
            )

    def _disc_at_mouth(self, line: MiddleLine) -> Disc:
        """Return the disc at the exit's mouth, which decides any fork before it. Past the mouth, return the root."""
        disc = line.root if self._mouth is None else line.toward(self._mouth)
        if self._mouth_place is not None and abs(disc.centre - self._around.pose.position) < _MOUTH_SEEN_M:
            align_by_mouth(self._around, self._mouth_place, line.nearest(disc.centre))
            self._mouth_place = None
        if disc.along_m < _AT_MOUTH_M:
            self._mouth = None
            return line.root
        return disc

    def _passes_by_a_branch(self, stop: Stop, line: MiddleLine, main_path: list[Disc]) -> bool:
        """Tell whether to go to this stop would be to give up the passage, with a branch of it still unseen."""
        if self._is_backing_off or self._around.site.is_grid or stop != self.stops.origin:
            return False
        parting = [disc for disc in line.nearest(stop.position).path_from_root() if disc in main_path][-1]
        return parting.is_fork and abs(parting.centre - stop.position) > max(parting.radius_m, 0.5)

    def _line_onward(self) -> MiddleLine:
        """Trace the line from the gate, or from a new one if a wall has come into view that makes it wrong.

        A wall that is seen end on is not mapped at first. It may then stand in the gate's disc, or cut off the mouth.
        """
        around, gate, mouth = self._around, self._gate, self._mouth
        position = around.pose.position
        if around.walls.distance_m(gate.centre) < 0.8 * gate.radius_m - 0.02:
            is_mouth_ahead = mouth is not None and ((mouth - position) / gate.forward).real > _AT_MOUTH_M
            aim = mouth if mouth is not None and is_mouth_ahead else position + gate.radius_m * gate.forward
            self._set_out_for(aim, around.middle_line_round(position, abs(aim - position)))
        if mouth is None:
            return around.middle_line(self._gate, 0)
        line = around.middle_line(self._gate, abs(mouth - position) + self._way_round_m)
        if line.depth_m(mouth) < 0:
            all_round = around.middle_line_round(position, abs(mouth - position) + _WAY_ROUND_M)
            if all_round.depth_m(mouth) > _AT_MOUTH_M:
                self._set_out_for(mouth, all_round)
                self._way_round_m = _WAY_ROUND_M
                line = around.middle_line(self._gate, abs(mouth - position) + _WAY_ROUND_M)
        return line

    def _set_out_for(self, aim: complex, line: MiddleLine) -> None:
        """Take the first gate on the way to a point, along a line that was traced round the robot."""
        onward = line.nearest(aim).path_from_root()[1:] or line.root.children
        if self._lead_in:
            self._lead_in = [self._around.pose.position]
            onward = [disc for disc in onward if disc.along_m > 0.5 * line.root.radius_m] or onward[-1:]
        self._gate = onward[0].gate

    def _advance_gate(self, path: list[Disc]) -> None:
        position, root = self._around.pose.position, path[0]
        nearby = [disc for disc in path if disc.along_m < 0.4 + root.radius_m]
        nearest = min(nearby, key=lambda disc: abs(disc.centre - position))
        # The gate stays short of a fork until the robot is clearly past it, since the choice there may yet change.
        for disc in nearby[: nearby.index(nearest)]:
            if len(disc.children) > 1 and nearest.along_m - disc.along_m < 0.1:
                nearest = disc
                break
        if nearest.along_m > 0.03:
            self._gate, self._lead_in = nearest.gate, []

    def _route(self, points: list[complex], stop: Stop | None, is_dead_end: bool = False) -> Route:
        """Return the route through these points, and on to the stop, or as near to that as the walls allow."""
        walls = self._around.walls.within(3.0, points[0])
        if stop:
            points = [*points, _clear_of(walls, stop.position, self._around.spec.radius_m + _WALL_MARGIN_M)]
        corners = np.array(points)
        along_m = np.concatenate(([0], np.abs(corners[1:] - corners[:-1]).cumsum()))
        count = 2 + int(along_m[-1] / ROUTE_SPACING_M)
        even = np.interp(along_m[-1] * np.arange(count) / (count - 1), along_m, corners)
        room_m = np.abs(even[::3, None] - walls).min(axis=1, initial=3.0).repeat(3)[:count]
        return Route(even, room_m, stop, is_dead_end)


def _clear_of(walls: Points, point: complex, clearance_m: float) -> complex:
    """Push a point away from the nearest wall, and then from the next, until it has this clearance."""
    for _ in range(3 if len(walls) else 0):
        wall = complex(walls[np.abs(walls - point).argmin()])
        if abs(point - wall) >= clearance_m:
            break
        point = wall + clearance_m * direction_of(point - wall)
    return point
