"""A ferry chooses an exit here."""

from collections.abc import Sequence

from agent_client.policies.interface import FAR, NONE, Choice, Visit
from agent_client.policies.signpost import routes
from agent_client.policies.signpost.choosing import best_end, explore
from agent_client.policies.signpost.ferry import ways
from agent_client.policies.signpost.ferry.fields import Carried, Node
from agent_client.policies.signpost.fields import Exit, Params
from agent_client.policies.signpost.sketch import BEYOND, TICKS, UNREACHED, doubts_of, kind_of, ticks
from agent_client.policies.state import Numbers

_LEAST_PATIENCE, _PATIENCE_SPREAD = 1, 10  # in legs
_SCOUTING_LEGS = 3  # after so many legs without a change, a robot scouts on every other one
_SCOUTING_SHARE = 0.5  # of a leg's length, which a scout may spend. A short leg gets more
_SCOUTING_PASSAGES = 3  # a scout takes only open exits that are this near
# With a weight above 1, a lost robot presses on toward home, and does not try every end that is as near.
_DEPTH_WEIGHT = 1.5


def begin_leg(visit: Visit, carried: Carried) -> None:
    """Draw how soon to try closures on this leg, so that the robots do not all go to look at once."""
    carried.leg += 1
    carried.is_homeward = visit.homeward
    carried.stalled, carried.nearest = 0, UNREACHED
    carried.due = -1
    carried.settled_legs += 1
    carried.patience = _LEAST_PATIENCE + _PATIENCE_SPREAD * visit.random_2


def _to_terminus(carried: Carried) -> Numbers:
    return carried.to_home if carried.is_homeward else carried.to_goal


def choose(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> Choice:
    """Take the first that applies: scout, follow the sketch, look for home, explore, or wander."""
    carried.target = 0
    carried.stalled += visit.entry != NONE
    pointer = ways.best_pointer(carried, _to_terminus(carried), carried.leg)
    if pointer and pointer != carried.here:
        length = ways.length_by(carried, _to_terminus(carried), pointer)
        _note_progress(visit, carried, length)
        carried.target = _end_to_scout(visit, carried, params, length)
        if carried.target:
            return routes.row_toward(carried, carried.target), "scouting"
        return routes.row_toward(carried, carried.via[pointer]), "by the signpost"
    # Marks may lead to another start, or round a loop without tags. So a robot that has stalled explores instead.
    if carried.is_homeward and carried.stalled <= carried.places:
        carried.target = _end_nearest_home(exits, carried)
    if carried.target:
        return routes.row_toward(carried, carried.target), "back to the start"
    row, reason = explore(visit, exits, carried, params)
    if row != NONE:
        return row, reason
    carried.retry_before = ticks(carried.time)
    return int(visit.random_1 * len(exits)), "no way known"


def _note_progress(visit: Visit, carried: Carried, length: int) -> None:
    """Note the length of the way that is left. When it is first known on a leg, set the time for the rest."""
    if length < carried.nearest:
        carried.nearest, carried.stalled = length, 0
    if carried.due < 0:
        carried.leg_length = max(length, carried.leg_length // 2)
        chance = _SCOUTING_LEGS / (_SCOUTING_LEGS + carried.settled_legs)
        there_and_back = 2 * _SCOUTING_PASSAGES * routes.mean_passage_ticks(carried)
        scouting = max(_SCOUTING_SHARE * carried.leg_length, there_and_back)
        carried.due = carried.travelled + (length + scouting * (visit.random_1 < chance)) / TICKS


def _end_to_scout(visit: Visit, carried: Carried, params: Params, length: int) -> int:
    """Return an open end that the robot has the time to try on its way, or 0."""
    unit = routes.mean_passage_ticks(carried)
    to_spare = (carried.due - carried.travelled) * TICKS - length
    if to_spare < 2 * unit:
        return 0
    end = best_end(visit, carried, params)
    distance = carried.distance[carried.owner[end]]
    if kind_of(carried, end) == BEYOND:
        distance += carried.length[end]
    return end if distance < _SCOUTING_PASSAGES * unit and 2 * (distance + unit) <= to_spare else 0


def _end_nearest_home(exits: Sequence[Exit], carried: Carried) -> int:
    """Return the end by which the way home is likely to be shortest, of those that the sketch does not know, or 0."""
    best, least = 0, FAR
    unit = routes.mean_passage_ticks(carried)
    for end in range(1, carried.ends + 1):
        place = carried.owner[end]
        if kind_of(carried, end) <= BEYOND and carried.depth[place] and routes.is_usable(carried, end):
            length = carried.distance[place] + _DEPTH_WEIGHT * (carried.depth[place] + unit)
            if place == carried.here:
                length = min(length, _DEPTH_WEIGHT * TICKS * exits[routes.row_toward(carried, end)].home)
            length += unit * doubts_of(carried, end)
            if length < least:
                best, least = end, length
    return best
