"""`signpost` keeps up its sketches here: on arriving a robot reads the node's, and on leaving it renews that."""

from collections.abc import Sequence

from agent_client.policies.cairn import marking as cairn
from agent_client.policies.cairn.choosing import last_leg
from agent_client.policies.interface import NONE, Visit
from agent_client.policies.signpost import note, observations, sketch
from agent_client.policies.signpost.fields import KEPT_PLACES, NOTED_PLACES, Carried, Exit, Node, Params
from agent_client.policies.signpost.routes import find_routes
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PLANS, end_of, kind_of, place_of, ticks

_FEWEST_ROUTES = 40


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    """Add the node's sketch, the exits in sight and the passage just walked to the robot's sketch, and find routes."""
    written_at = ticks(max(node.clock, 0.0))  # before `cairn` moves the clock on
    cairn.take_in(visit, exits, node, carried, params)
    if not note.has_room(carried, NOTED_PLACES, len(node.sketch)):
        _forget_far_places(carried)
    left_by = 0
    if carried.left_name >= 0:
        left_by = end_of(carried, place_of(carried, carried.left_name), carried.left_key)
    carried.left_name = -1
    if visit.nameless:
        carried.untagged += 1
        observations.record_failure(carried, left_by, kind_of(carried, left_by) == OPEN)
        return

    note.read(carried, node.sketch, written_at)
    carried.here = place_of(carried, sketch.name_of(visit.node))
    for row, exit in enumerate(exits):
        carried.end_at[row] = end_of(carried, carried.here, exit.label % sketch.KEY_MODULUS)
    observations.record_exits(carried, carried.here, carried.end_at, len(exits))
    if left_by and visit.entry != NONE:
        length = max(1, min(ticks(last_leg(visit)), sketch.LONGEST))
        observations.record_passage(carried, left_by, carried.end_at[visit.entry], length, carried.left_goal)
    else:
        observations.record_failure(carried, left_by, False)
    may_lapse = carried.has_forgotten and visit.last_exit != NONE
    if may_lapse and carried.status[carried.end_at[visit.last_exit]] == OPEN:
        carried.lapses += 1
    _update_waypoint(visit, node, carried)
    fewest = sketch.PLACES if carried.is_herald else _FEWEST_ROUTES
    find_routes(carried, carried.here, fewest, carried.plan_end[visit.robot % PLANS])


def _forget_far_places(carried: Carried) -> None:
    """Make room in the robot's sketch: write a large note of the nearest places, clear it, and read that note."""
    find_routes(carried, carried.here, KEPT_PLACES, 0)
    name, now = carried.name[carried.here], ticks(carried.time)
    note.write(carried, carried.spare_note, KEPT_PLACES, 0, now)
    sketch.clear(carried)
    note.read(carried, carried.spare_note, now)
    carried.here = place_of(carried, name)
    carried.has_forgotten = True


def _update_waypoint(visit: Visit, node: Node, carried: Carried) -> None:
    """At the goal, make it the waypoint, and the first robot there the herald. Drop a waypoint that led to nothing."""
    if visit.at_goal:
        if node.passed == 1 and carried.waypoint == 0 and carried.search_length == 0:
            carried.is_herald = True
            carried.search_length = carried.travelled
        carried.waypoint, carried.waypoint_to_goal = carried.here, 0
    elif carried.waypoint == carried.here:
        carried.waypoint = 0
        carried.false_waypoint = carried.name[carried.here]


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    """Remember the exit really taken, renew the robot's plan, and write the node's sketch."""
    cairn.commit(row, visit, exits, node, carried, params)
    if visit.nameless:
        return
    end = carried.end_at[row]
    carried.left_name, carried.left_key = carried.name[carried.here], carried.key[end]
    carried.left_goal = visit.at_goal
    if kind_of(carried, end) == OPEN:
        carried.length[end] = exits[row].n + 1  # the count of robots that have left by it
    if carried.target:
        carried.moves_to_edge = carried.moves_to_edge + 1 if kind_of(carried, carried.target) == BEYOND else 0

    plan, now = visit.robot % PLANS, ticks(carried.time)
    planned_place = carried.owner[carried.target]
    carried.plan_end[plan] = carried.target
    carried.plan_due[plan] = now + carried.distance[planned_place]
    carried.plan_version[plan] += 1
    note.write(carried, node.sketch, NOTED_PLACES, planned_place, now)
