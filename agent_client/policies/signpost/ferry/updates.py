"""A ferry keeps up its sketch here: on arriving it reads the node's, and on leaving it renews that."""

from collections.abc import Sequence

from agent_client.policies.cairn.choosing import last_leg
from agent_client.policies.interface import FAR, NONE, Visit
from agent_client.policies.signpost import note, odometer, sketch, sketch_updates, untagged
from agent_client.policies.signpost.ferry import closures, ways
from agent_client.policies.signpost.ferry.choosing import begin_leg
from agent_client.policies.signpost.ferry.fields import Carried, Node
from agent_client.policies.signpost.ferry.ways import TERMINUS
from agent_client.policies.signpost.fields import NOTED_PLACES, Exit, Params
from agent_client.policies.signpost.sketch import BEYOND, OPEN, PASSAGE, PLACES, kind_of, ticks

_APPENDIX_WORDS = ways.WORDS + closures.WORDS  # which follow the sketch in a note
_SURE_DELIVERIES = 2  # one may have been that of a robot that misread a tag
_LEAST_STALLED_VISITS, _STALLED_VISITS_PER_PLACE = 60, 3


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    """Add the node's note and what the robot has seen to its sketch, and find the routes from here."""
    if visit.homeward != carried.is_homeward or not carried.leg:
        begin_leg(visit, carried)
    if visit.at_home:
        carried.home_name = sketch.name_of(visit.node)
    _join_latest_search(visit, node, carried)
    if not note.has_room(carried, NOTED_PLACES, len(node.sketch)):
        ways.forget_far_places(carried)
    _read_note(node, carried)

    left_by, entry = sketch_updates.locate(visit, exits, carried)
    odometer.calibrate(visit, carried, left_by, entry)
    _keep_time_and_depth(visit, exits, node, carried)
    closures.shut_closed_passages(carried)
    closed_at = carried.closed_at
    _record_passage(visit, carried, left_by, entry)
    closures.look_round(carried, len(exits))
    if carried.closed_at > closed_at:
        ways.make_stale(carried)
    _record_place(visit, exits, node, carried)
    sketch.find_routes(carried, carried.here, PLACES, 0)


def _join_latest_search(visit: Visit, node: Node, carried: Carried) -> None:
    """Begin a new search if the goal has left this node or the robot has stalled, or join one that others began."""
    search = max(carried.search, node.search)
    if node.search == search and node.deliveries >= _SURE_DELIVERIES and not visit.at_goal:
        search += 1
    most_stalled = max(_LEAST_STALLED_VISITS, _STALLED_VISITS_PER_PLACE * carried.places)
    if carried.stalled >> carried.restarts > most_stalled:
        carried.restarts += 1
        search = max(search, carried.search + 1)
    if search > carried.search:
        ways.clear(carried)
        carried.search, carried.stalled, carried.nearest = search, 0, sketch.UNREACHED
        carried.left_name = carried.goal_name = carried.false_goal = -1
        carried.settled_legs = 0
        carried.searches_outward = False  # a goal that has moved is as likely to be near the start
    if search > node.search:
        node.search, node.deliveries = search, 0
        node.sketch[0] = 0  # which voids the note


def _read_note(node: Node, carried: Carried) -> None:
    if node.closed_at > carried.closed_at:
        carried.closed_at = node.closed_at
        ways.make_stale(carried)
    size = note.read(carried, node.sketch, ticks(max(node.clock, 0.0)))
    carried.waypoint = 0  # only a searching robot's note has one
    if 0 < size <= len(node.sketch) - _APPENDIX_WORDS:
        ways.read(carried, node.sketch, size, node.closed_at < carried.closed_at)
        closures.read(carried, node.sketch, size + ways.WORDS)


def _keep_time_and_depth(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Keep up `cairn`'s clock, and its marks of the distance to a start, which outlast a search."""
    leg = last_leg(visit)
    carried.time = node.clock = min(max(carried.time + leg, node.clock), FAR)
    carried.travelled += leg
    carried.visits += not visit.nameless
    if visit.entry != NONE:
        exits[visit.entry].home = min(exits[visit.entry].home, carried.home + leg)
    carried.home = 0 if visit.at_home else FAR
    for exit in exits:
        carried.home = min(carried.home, exit.home)
    carried.depth[carried.here] = ticks(carried.home) if carried.home < FAR else 0


def _record_passage(visit: Visit, carried: Carried, left_by: int, entry: int) -> None:
    """Record where the end `left_by` has led. A known passage that sends the robot back has closed, for now."""
    has_come_back = carried.owner[left_by] == carried.here and entry in (0, left_by)
    if has_come_back and kind_of(carried, left_by) == PASSAGE:
        closures.see_obstructed(carried, left_by, not entry)
    elif left_by and entry:
        if carried.status[left_by] == OPEN and not visit.nameless:
            carried.stalled = 0
        untagged.merge_duplicates(carried, left_by, entry)
        length = max(1, min(ticks(last_leg(visit)), sketch.LONGEST))
        sketch_updates.record_passage(carried, left_by, entry, length, False)
        closures.see_passable(carried, left_by)
    elif kind_of(carried, left_by) != PASSAGE:
        sketch_updates.record_failure(carried, left_by)


def _record_place(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    """Record whether this is a terminus. A pointer to any other place has done its job, as the note here points on."""
    here = carried.here
    if visit.at_goal:
        carried.goal_name = carried.name[here]
    elif carried.to_goal[here] == TERMINUS or carried.goal_name == carried.name[here]:
        carried.goal_name, carried.false_goal = -1, carried.name[here]
    carried.to_goal[here] = carried.to_home[here] = 0
    ways.mark_termini(carried)
    carried.passed_in[here] = carried.leg
    node.deliveries += visit.at_goal
    for row in range(len(exits)):
        if kind_of(carried, carried.end_at[row]) == BEYOND:  # even this node does not know where it leads
            sketch.doubt(carried, carried.end_at[row])


def commit(
    row: int, visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params
) -> None:
    """Remember the exit really taken, and write the node's note."""
    end = carried.end_at[row]
    planned_place = sketch_updates.record_departure(row, visit, carried.length[end], carried)
    if visit.nameless:
        return
    words = len(node.sketch) - _APPENDIX_WORDS
    size = note.write(carried, node.sketch, words, NOTED_PLACES, planned_place, ticks(carried.time))
    ways.write(carried, node.sketch, size)
    closures.write(carried, node.sketch, size + ways.WORDS)
    node.closed_at = carried.closed_at
