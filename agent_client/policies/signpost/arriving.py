"""`signpost` takes in an arrival: the node's sketch, the exits in sight, and the passage just walked."""

from collections.abc import Sequence

from agent_client.policies import check
from agent_client.policies.interface import FAR, NONE, Visit
from agent_client.policies.signpost import note
from agent_client.policies.signpost.marks import KEPT_PLACES, NOTED_PLACES, Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import (
    KEY_MODULUS,
    LONGEST,
    NAME_MODULUS,
    OPEN,
    PASSAGE,
    PLACES,
    SPENT,
    doubt,
    end_of,
    kind_of,
    place_of,
    settle,
    ticks,
    wipe,
)
from agent_client.policies.signpost.survey import first_step, knows_way_to_sign, survey
from agent_client.policies.walks import last_leg

_SURVEYED = 40
_MISSES, _SETBACKS = 2, 3  # running, before the sketch is changed


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    carried.time, carried.travelled = (
        min(carried.time + last_leg(visit), FAR),
        carried.travelled + last_leg(visit),
    )
    carried.visits += 1
    check.take_in(visit, exits, node, carried)
    if not note.has_room(carried, NOTED_PLACES, len(node.sketch)):
        _forget(carried)
    left = end_of(carried, place_of(carried, carried.behind), carried.left_by) if carried.behind >= 0 else 0
    carried.behind = -1
    if visit.nameless:
        _set_back(carried, left, kind_of(carried, left) == OPEN)
        return

    note.read(carried, node.sketch, ticks(max(node.clock, 0.0)))
    carried.here = place_of(carried, visit.node % NAME_MODULUS)
    _sign_in(visit, exits, node, carried)
    _look_round(exits, carried)
    if left and visit.entry != NONE:
        _walk(
            carried, left, carried.end_at[visit.entry], max(1, min(ticks(last_leg(visit)), LONGEST)), params
        )
    else:
        _set_back(carried, left, False)
    _heed_goal(visit, node, carried)

    survey(carried, carried.here, PLACES if carried.is_herald else _SURVEYED)
    is_away = knows_way_to_sign(carried) and not visit.at_goal
    to_sign = first_step(carried, carried.via[carried.sign]) if is_away else 0
    for row, exit in enumerate(exits):
        exit.sealed, exit.trail = (
            kind_of(carried, carried.end_at[row]) == SPENT,
            carried.end_at[row] == to_sign,
        )


def _forget(carried: Carried) -> None:
    """Keep an excerpt, as a node does, only larger."""
    survey(carried, carried.here, KEPT_PLACES)
    name, now = carried.name[carried.here], ticks(carried.time)
    note.write(carried, carried.spare, KEPT_PLACES, 0, now)
    wipe(carried)
    note.read(carried, carried.spare, now)
    carried.here = place_of(carried, name)


def _sign_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried) -> None:
    carried.time = node.clock = max(carried.time, node.clock)
    if visit.last_exit == NONE:
        if node.passed == 0 and visit.entry != NONE:
            exits[visit.entry].way_out = True
        node.passed = min(node.passed, 2**50) + 1
    carried.is_late |= carried.visits == 1 and node.passed > visit.swarm_size > 0


def _look_round(exits: Sequence[Exit], carried: Carried) -> None:
    """An exit that is out of sight once may only have been overlooked."""
    end = carried.first_end[carried.here]
    while end:
        carried.missed[end] += 1
        end = carried.next_end[end]
    for row, exit in enumerate(exits):
        end = carried.end_at[row] = end_of(carried, carried.here, exit.label % KEY_MODULUS)
        carried.missed[end] = 0
        if kind_of(carried, end) == SPENT and carried.length[end] == 0:
            doubt(carried, end)
    end = carried.first_end[carried.here]
    while end:
        if carried.missed[end] >= _MISSES and kind_of(carried, end) != SPENT:
            _close(carried, end, 0)
        end = carried.next_end[end]


def _walk(carried: Carried, left: int, entry: int, length: int, params: Params) -> None:
    """A walk that surprises may have been a wrong turn, or have had a wrong tag. It is believed the second time."""
    is_ring = carried.owner[left] == carried.owner[entry]
    if is_ring:  # whichever exit the robot really took, this one leads nowhere else
        _close(carried, entry, length)
        if left == entry:
            return
    fits = carried.twin[left] in (0, entry) and carried.twin[entry] in (0, left)
    if (is_ring or not fits) and not carried.strikes[left] and not carried.strikes[entry]:
        carried.strikes[left] = carried.strikes[entry] = 1
        if is_ring and params.x > 0 and kind_of(carried, left) == OPEN:
            doubt(carried, left)
        return
    carried.strikes[left] = carried.strikes[entry] = 0
    if is_ring:
        _close(carried, left, length)
        return
    if not fits:
        for end in (carried.twin[left], carried.twin[entry], left, entry):
            doubt(carried, end)
    is_exhausted = _is_exhausted(carried, left)
    if kind_of(carried, entry) == SPENT and not is_exhausted:
        doubt(carried, entry)
    settle(carried, left, PASSAGE, length)
    settle(carried, entry, SPENT if is_exhausted else PASSAGE, length)
    carried.twin[left], carried.twin[entry] = entry, left


def _is_exhausted(carried: Carried, left: int) -> bool:
    """Whether the place just left has nothing to offer but this end."""
    end = carried.first_end[carried.owner[left]]
    while end and (end == left or kind_of(carried, end) == SPENT):
        end = carried.next_end[end]
    return not end and not carried.was_goal


def _close(carried: Carried, end: int, length: int) -> None:
    """If it was taken for a passage, its other end is worth another look."""
    if carried.twin[carried.twin[end]] == end:
        doubt(carried, carried.twin[end])
    carried.twin[end] = 0
    settle(carried, end, SPENT, length)


def _set_back(carried: Carried, left: int, at_once: bool) -> None:
    """The robot was blocked, or cannot tell where it has come to. Each doubt makes the end less inviting."""
    if left and kind_of(carried, left) != SPENT:
        carried.strikes[left] += 1
        if at_once or carried.strikes[left] >= _SETBACKS:
            doubt(carried, left)


def _heed_goal(visit: Visit, node: Node, carried: Carried) -> None:
    if visit.at_goal:
        if node.passed == 1 and carried.sign == 0 and carried.found == 0:
            carried.is_herald, carried.found = True, carried.travelled
        carried.sign, carried.sign_rest = carried.here, 0
    elif carried.sign == carried.here:
        carried.sign, carried.dismissed = 0, carried.name[carried.here]
