"""`signpost` keeps up its sketches here: on arriving a robot reads the node's, and on leaving it renews that."""

from collections.abc import Sequence

from agent_client.policies.cairn import marking as cairn
from agent_client.policies.cairn.choosing import last_leg
from agent_client.policies.cairn.fields import is_untried
from agent_client.policies.interface import FAR, NONE, Visit
from agent_client.policies.signpost import heralds, note, odometer, sketch, untagged
from agent_client.policies.signpost.fields import (
    KEPT_PLACES,
    KEPT_WORDS,
    NOTED_PLACES,
    Carried,
    Exit,
    Node,
    Params,
)
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PASSAGE, SPENT, end_of, key_of, kind_of, ticks

_MIN_PLACES_ROUTED = 40
_MISSES, _FAILURES = 2, 3  # in a row, before the sketch is changed, since senses fail too


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    """Add the node's sketch, the exits in sight and the passage just walked to the robot's sketch, and find routes."""
    if not note.has_room(carried, NOTED_PLACES, len(node.sketch)):
        _forget_far_places(carried)
    note.read(carried, node.sketch, ticks(max(node.clock, 0.0)))
    left_by, entry = locate(visit, exits, carried)
    odometer.calibrate(visit, carried, left_by, entry)

    credit = carried.credit
    cairn.take_in(visit, exits, node, carried, params)
    if visit.nameless:
        carried.credit = credit  # `cairn` loses its way at such a junction, but a sketch does not

    _record_arrival(visit, exits, carried, left_by, entry)
    _record_depth(visit, exits, node, carried)
    _update_waypoint(visit, carried)
    heralds.take_in(visit, exits, node, carried)
    fewest = _MIN_PLACES_ROUTED
    if carried.is_herald:  # it looks for the plans of others, which for the finder may be anywhere
        fewest = sketch.PLACES if carried.is_finder else 2 * _MIN_PLACES_ROUTED
    sketch.find_routes(carried, carried.here, fewest, carried.plan_end[visit.robot % sketch.PLANS])


def locate(visit: Visit, exits: Sequence[Exit], carried: Carried) -> tuple[int, int]:
    """Find the robot's place and exits in its sketch. Return the ends that it left by and came in by, or 0."""
    left_by = 0
    if carried.left_name >= 0:
        left_by = end_of(carried, sketch.place_of(carried, carried.left_name), carried.left_key)
    carried.left_name = -1
    if visit.nameless:
        carried.here = untagged.place_reached(visit, exits, carried, left_by)
        carried.untagged += 1
        carried.untagged_in_a_row += 1
        carried.untagged_in_vain += 1
    else:
        carried.here = sketch.place_of(carried, sketch.name_of(visit.node))
        carried.untagged_in_a_row = 0
        if visit.last_exit == NONE:
            carried.untagged_in_vain = 0
    for row, exit in enumerate(exits):
        carried.end_at[row] = end_of(carried, carried.here, key_of(exit.label))
    return left_by, 0 if visit.entry == NONE else carried.end_at[visit.entry]


def _record_arrival(visit: Visit, exits: Sequence[Exit], carried: Carried, left_by: int, entry: int) -> None:
    """Record the exits in sight, and where the end `left_by` has led."""
    if left_by and entry:
        untagged.merge_duplicates(carried, left_by, entry)
    record_exits(carried, len(exits))
    if left_by and entry:
        length = max(1, min(ticks(last_leg(visit)), sketch.LONGEST))
        record_passage(carried, left_by, entry, length, not carried.left_goal)
    else:
        record_failure(carried, left_by)
    if not visit.nameless:
        _doubt_false_seals(visit, exits, carried)
    may_lapse = carried.has_forgotten and visit.last_exit != NONE
    if may_lapse and carried.status[carried.end_at[visit.last_exit]] == OPEN:
        carried.lapses += 1


def _doubt_false_seals(visit: Visit, exits: Sequence[Exit], carried: Carried) -> None:
    """Doubt a spent end if the node itself has counted nobody on that exit. Once is enough, as a node may be wiped."""
    for row, exit in enumerate(exits):
        if carried.status[carried.end_at[row]] == SPENT and is_untried(exit) and row != visit.entry:
            sketch.doubt(carried, carried.end_at[row])


def _record_depth(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Record the least distance from here to an entrance that `cairn`'s marks show."""
    depth = carried.home if visit.nameless else node.rank
    for exit in exits:
        depth = min(depth, exit.home)
    carried.depth[carried.here] = ticks(depth) if 0 < depth < FAR else 0


def _forget_far_places(carried: Carried) -> None:
    """Make room in the robot's sketch: write a large note of the nearest places, clear it, and read that note."""
    sketch.find_routes(carried, carried.here, KEPT_PLACES, 0)
    name, now = carried.name[carried.here], ticks(carried.time)
    note.write(carried, carried.spare_note, KEPT_WORDS, KEPT_PLACES, 0, now)
    sketch.clear(carried)
    note.read(carried, carried.spare_note, now)
    carried.here = sketch.place_of(carried, name)
    carried.has_forgotten = True


def _update_waypoint(visit: Visit, carried: Carried) -> None:
    """At the goal, make it the waypoint. Drop a waypoint that led to nothing."""
    if visit.at_goal:
        carried.waypoint, carried.waypoint_to_goal = carried.here, 0
    elif carried.waypoint == carried.here:
        carried.waypoint = 0
        carried.false_waypoint = carried.name[carried.here]


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    """Remember the exit really taken, renew the robot's plan, and write the node's sketch."""
    cairn.commit(row, visit, exits, node, carried, params)
    heralds.commit(node, carried)
    planned_place = record_departure(row, visit, exits[row].n, carried)
    if not visit.nameless:
        note.write(carried, node.sketch, len(node.sketch), NOTED_PLACES, planned_place, ticks(carried.time))


def record_departure(row: int, visit: Visit, earlier_departures: int, carried: Carried) -> int:
    """Remember the exit taken, and renew the robot's plan. Return the place that it is heading for, or 0."""
    end = carried.end_at[row]
    carried.left_name, carried.left_key = carried.name[carried.here], carried.key[end]
    carried.left_goal = visit.at_goal
    if kind_of(carried, end) == OPEN:  # its length counts the robots that have left by it
        carried.length[end] = 1 + (carried.length[end] if visit.nameless else earlier_departures)
    if carried.target:
        carried.moves_to_edge = carried.moves_to_edge + 1 if kind_of(carried, carried.target) == BEYOND else 0

    plan, now = visit.robot % sketch.PLANS, ticks(carried.time)
    planned_place = carried.owner[carried.target]
    carried.plan_end[plan] = carried.target
    carried.plan_due[plan] = now + carried.distance[planned_place]
    carried.plan_version[plan] += 1
    return planned_place


def record_exits(carried: Carried, count: int) -> None:
    """Record that the robot sees the first `count` ends of `end_at`. Close an end here that it keeps missing."""
    end = carried.first_end[carried.here]
    while end:
        carried.missed[end] += 1
        end = carried.next_end[end]
    for row in range(count):
        end = carried.end_at[row]
        carried.missed[end] = 0
        if kind_of(carried, end) == SPENT and carried.length[end] == 0:  # it was taken for gone
            sketch.doubt(carried, end)
    end = carried.first_end[carried.here]
    while end:
        if carried.missed[end] >= _MISSES and kind_of(carried, end) != SPENT:
            _close(carried, end, 0)
        end = carried.next_end[end]


def record_passage(carried: Carried, left_by: int, entry: int, length: int, may_seal: bool) -> None:
    """Join the end that the robot left by to the one that it came in by, and, if it `may_seal`, close an exhausted one.

    A passage that contradicts the sketch may be a wrong turn or a wrong tag, so it counts only the second time.
    """
    is_self_loop = carried.owner[left_by] == carried.owner[entry]
    if is_self_loop:  # whichever exit the robot really took, this one leads nowhere else
        _close(carried, entry, length)
        if left_by == entry:
            return
    fits = carried.twin[left_by] in (0, entry) and carried.twin[entry] in (0, left_by)
    if (is_self_loop or not fits) and not carried.strikes[left_by] and not carried.strikes[entry]:
        carried.strikes[left_by] = carried.strikes[entry] = 1
        return
    carried.strikes[left_by] = carried.strikes[entry] = 0
    if is_self_loop:
        _close(carried, left_by, length)
        return
    if not fits:
        for end in (carried.twin[left_by], carried.twin[entry], left_by, entry):
            sketch.doubt(carried, end)
    is_exhausted = may_seal and _other_ends_are_spent(carried, left_by)
    if kind_of(carried, entry) == SPENT and not is_exhausted:
        sketch.doubt(carried, entry)
    sketch.upgrade(carried, left_by, PASSAGE, length)
    sketch.upgrade(carried, entry, SPENT if is_exhausted else PASSAGE, length)
    carried.twin[left_by], carried.twin[entry] = entry, left_by


def _other_ends_are_spent(carried: Carried, left_by: int) -> bool:
    """Tell whether the place just left has nothing to offer but this end."""
    end = carried.first_end[carried.owner[left_by]]
    while end and (end == left_by or kind_of(carried, end) == SPENT):
        end = carried.next_end[end]
    return not end


def _close(carried: Carried, end: int, length: int) -> None:
    """Make an end spent. If it was taken for a passage, doubt the other end, which is worth another look."""
    if carried.twin[carried.twin[end]] == end:
        sketch.doubt(carried, carried.twin[end])
    carried.twin[end] = 0
    sketch.upgrade(carried, end, SPENT, length)


def record_failure(carried: Carried, left_by: int) -> None:
    """Record that an end was blocked, or led to where the robot cannot tell. Each failure in a row weighs more."""
    if not left_by or kind_of(carried, left_by) == SPENT:
        return
    carried.strikes[left_by] += 1
    if kind_of(carried, left_by) == OPEN or carried.strikes[left_by] >= _FAILURES:
        sketch.doubt(carried, left_by, carried.strikes[left_by])
