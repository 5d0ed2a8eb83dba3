"""The exits of the node where the robot stands are found and labelled here, so that all robots agree on them.

A node of a site that was planned on a map tells its exits itself, each by a label and a point in it, its *mouth*.
Elsewhere the robot measures the arms of the middle line, and names each by its bearing. An arm that other robots have
named already keeps its label, or 88 and 91 degrees would be two exits.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agent_client.pilot.geometry import angle_between, compass_degrees
from agent_client.pilot.middle_line import Disc, Gate, MiddleLine
from agent_client.pilot.surroundings import Surroundings

_SAME_EXIT_DEGREES, _SITE_DIRECTION_DEGREES = 40, 25
_AT_MOUTH_M = 0.03
_STRAIGHT_RADII = 1.9  # a node that is no further off is driven to in a straight line
_SLACK_SHARE = 0.12  # of its distance, by which a mouth may seem to be in a wall
_SIDE_BY_SIDE_M, _FITTING_RAD = 0.3, 0.25
_TELLING_M = 0.7  # a nearer mouth says too little about the heading
_MOUTH_M = 0.04  # how far a mouth lies off the robot's own middle line as a rule
_MOUTH_MISS_M = 0.35  # and at most


class Exit(NamedTuple):
    gate: Gate
    """The passage begins at this gate, which faces away from the node."""
    point: complex
    """The robot passes near this point as it leaves or comes in."""
    mouth: complex
    """This point is well inside the exit."""
    next_tag: str | None = None
    """This node stands at the mouth, so the passage ends there."""
    is_straight: bool = False
    """That node is so near that the passage is a straight line, and has no gate of its own."""
    mouth_place: complex | None = None
    """The mouth's place in the site is given if that can correct the alignment."""


def measure_exits(around: Surroundings, position: complex, known: Sequence[int]) -> dict[int, Exit]:
    """Return the arms that leave a junction's disc, by label. `known` has the labels that others have given here."""
    assert around.alignment
    line = around.middle_line_round(position)
    radius_m = _junction_radius_m(line)
    arms, inside = [], [line.root]
    for disc in inside:
        for child in disc.children:
            if abs(child.centre - line.root.centre) < radius_m:
                inside.append(child)
            elif child.reach_m > 1.9 * radius_m:
                arms.append(child)
    bearings = [compass_degrees((arm.centre - position) / around.alignment.axis) for arm in arms]
    labels = name_bearings(bearings, known, around.site.directions)
    return {label: Exit(arm.gate, arm.centre, arm.centre) for label, arm in zip(labels, arms, strict=True)}


def _junction_radius_m(line: MiddleLine) -> float:
    return max(disc.radius_m for disc in line.discs if disc.along_m <= 0.3 * line.root.radius_m)


def name_bearings(bearings: Sequence[float], known: Sequence[int], directions: Sequence[int]) -> list[int]:
    """Give each bearing the nearest known label, else one of the site's directions, else its own whole degrees."""
    labels: dict[int, int] = {}
    for names, most_degrees in ((known, _SAME_EXIT_DEGREES), (directions, _SITE_DIRECTION_DEGREES)):
        pairs = [
            (abs(math.remainder(bearing - name, 360)), index, name)
            for index, bearing in enumerate(bearings)
            for name in names
        ]
        for degrees, index, name in sorted(pairs):
            if degrees <= most_degrees and index not in labels and name not in labels.values():
                labels[index] = name
    for index, bearing in enumerate(bearings):
        if index not in labels:
            unused = set(range(360)) - {*labels.values(), *known}
            labels[index] = min(unused, key=lambda name: abs(math.remainder(bearing - name, 360)))
    return [labels[index] for index in range(len(bearings))]


def count_walled_mouths(around: Surroundings, tag: str, mouths: Mapping[int, complex]) -> int:
    """Count a node's mouths that walls cut off from its place. Some are if the robot is not where it believes.

    A plan may have exits that are too tight for the pilot, so any gap that the robot's body would fit is open here.
    """
    assert around.alignment
    to_map, place = around.alignment.to_map, around.site.places[tag]
    line = around.middle_line_round(
        around.pose.position, max(map(abs, mouths.values())), 1.6 * around.spec.radius_m
    )
    return sum(
        line.depth_m(to_map(place + offset)) < -_SLACK_SHARE * abs(offset) for offset in mouths.values()
    )


def find_told_exits(
    around: Surroundings, tag: str, mouths: Mapping[int, complex]
) -> tuple[dict[int, Exit], bool]:
    """Return the branch of the middle line that leads to each mouth, and whether each gets there."""
    alignment, places = around.alignment, around.site.places
    assert alignment
    place = places[tag]
    line = around.middle_line_round(around.pose.position, max(map(abs, mouths.values())))
    radius_m = _junction_radius_m(line)
    exits, reaches_all = {}, True
    for label, offset in mouths.items():
        mouth = alignment.to_map(place + offset)
        nearest = line.toward(mouth)
        reaches_all &= line.depth_m(mouth) >= -_SLACK_SHARE * abs(offset)
        at_mouth = (other for other, each in places.items() if abs(each - place - offset) < _AT_MOUTH_M)
        next_tag = next((other for other in at_mouth if other != tag), None)
        first = next((disc for disc in nearest.path_from_root() if disc.along_m > radius_m), nearest)
        is_straight = bool(next_tag) and abs(mouth - line.root.centre) < _STRAIGHT_RADII * radius_m
        mouth_place = place + offset if abs(offset) > _TELLING_M and not next_tag else None
        exits[label] = Exit(first.gate, first.centre, mouth, next_tag, is_straight, mouth_place)
    return exits, reaches_all


def align_by_mouth(around: Surroundings, place: complex, disc: Disc) -> None:
    """Take a mouth that the robot is passing to lie on the middle line, if that is in a plain corridor and news."""
    assert around.alignment
    is_corridor = abs(disc.gate.left - disc.gate.right) > 1.9 * disc.radius_m
    # At a dead end, a plan's line may run into a corner.
    goes_on = disc.reach_m > disc.along_m + 2 * disc.radius_m
    is_near = abs(around.alignment.to_map(place) - disc.centre) < _MOUTH_MISS_M
    if is_corridor and goes_on and is_near and around.alignment.chance_within(place, 2 * _MOUTH_M) < 0.8:
        around.alignment.observe_line(place, disc.centre, 1j * disc.gate.forward, _MOUTH_M)


def entry_among(exits: Mapping[int, Exit], position: complex, track: Sequence[complex]) -> int | None:
    """Return the label of the exit that the robot has come in by, along this track of its positions.

    Of two nodes that stand side by side, it may have taken the wrong one for the first. It then fits none of this one's
    long exits, and has in effect come by way of the other.
    """

    def miss_rad(point: complex) -> float:
        distance_m = abs(point - position)
        passed = next((each for each in reversed(track) if abs(each - position) >= distance_m), track[0])
        return angle_between(passed - position, point - position)

    def rank(label: int) -> float:
        exit = exits[label]
        if exit.next_tag and abs(exit.mouth - position) < _SIDE_BY_SIDE_M:
            return _FITTING_RAD * (abs(exit.mouth - track[0]) > 0.1) + miss_rad(exit.mouth) / 10
        return (miss_rad(exit.point) + miss_rad(exit.mouth)) / 2

    return min(exits, key=rank, default=None)
