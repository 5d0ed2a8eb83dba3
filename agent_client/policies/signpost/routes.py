"""These functions read the routes that a robot has found in its sketch, for the exits that it sees."""

from collections.abc import Sequence

from agent_client.policies.cairn import choosing as cairn
from agent_client.policies.interface import FAR, NONE
from agent_client.policies.signpost import sketch
from agent_client.policies.signpost.fields import Carried, Exit
from agent_client.policies.signpost.sketch import TICKS

_LONG_SEARCH_VISITS = 150


def row_toward(carried: Carried, end: int) -> int:
    """Return the row of `exits` with which the shortest route to an end begins."""
    row, first_end = 0, sketch.first_step(carried, end)
    while carried.end_at[row] != first_end:
        row += 1
    return row


def is_usable(carried: Carried, end: int) -> bool:
    """Tell whether an end can be headed for. One of the robot's own place must be in sight."""
    if carried.owner[end] == carried.here:
        return not carried.missed[end]
    return carried.missed[end] != sketch.SHUT


def distance_by_sketch(carried: Carried) -> float:
    """Return the distance to the goal by way of the waypoint, or FAR if the robot has no route there."""
    if not sketch.reaches_waypoint(carried):
        return FAR
    return (carried.distance[carried.waypoint] + carried.waypoint_to_goal) / TICKS


def distance_to_goal(exits: Sequence[Exit], carried: Carried) -> float:
    """Return the distance to the goal by the sketch or by `cairn`'s trail, whichever is less."""
    trail = cairn.trail_exit(exits)
    return min(distance_by_sketch(carried), FAR if trail == NONE else exits[trail].goal)


def is_maze_huge(carried: Carried) -> bool:
    """Tell whether the maze is far larger than a sketch: that has overflowed, and the search is a long one."""
    return carried.has_forgotten and carried.visits > _LONG_SEARCH_VISITS


def mean_passage(carried: Carried) -> float:
    """Return the robot's own unit of length, by which no parameter depends on the maze's scale."""
    if not carried.travelled:
        return 1.0 / max(carried.visits + carried.untagged, 1)
    # The first visit, which follows no passage, counts as a short one.
    first = min(1.0, carried.travelled / max(carried.visits - 1, 1))
    return (carried.travelled + first) / max(carried.visits + carried.untagged, 1)


def mean_passage_ticks(carried: Carried) -> float:
    """Return that unit within the limits of a sketch's lengths."""
    return max(1.0, min(TICKS * mean_passage(carried), float(sketch.LONGEST)))
