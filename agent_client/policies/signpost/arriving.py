"""`signpost` takes in an arrival: the node's sketch, the exits in sight, and the passage just walked."""

from collections.abc import Sequence

from agent_client.policies.cairn import arriving as cairn
from agent_client.policies.interface import NONE, Visit
from agent_client.policies.signpost import correcting, note
from agent_client.policies.signpost.marks import KEPT_PLACES, NOTED_PLACES, Carried, Exit, Node, Params
from agent_client.policies.signpost.sketch import (
    KEY_MODULUS,
    LONGEST,
    OPEN,
    PLACES,
    PLANS,
    end_of,
    kind_of,
    name_of,
    place_of,
    ticks,
    wipe,
)
from agent_client.policies.signpost.survey import survey
from agent_client.policies.walks import last_leg

_SURVEYED = 40


def take_in(visit: Visit, exits: Sequence[Exit], node: Node, carried: Carried, params: Params) -> None:
    written = ticks(max(node.clock, 0.0))
    cairn.take_in(visit, exits, node, carried, params)
    if not note.has_room(carried, NOTED_PLACES, len(node.sketch)):
        _forget(carried)
    left = end_of(carried, place_of(carried, carried.behind), carried.left_by) if carried.behind >= 0 else 0
    carried.behind = -1
    if visit.nameless:
        carried.untagged += 1
        correcting.set_back(carried, left, kind_of(carried, left) == OPEN)
        return

    note.read(carried, node.sketch, written)
    carried.here = place_of(carried, name_of(visit.node))
    for row, exit in enumerate(exits):
        carried.end_at[row] = end_of(carried, carried.here, exit.label % KEY_MODULUS)
    correcting.look_round(carried, carried.here, carried.end_at, len(exits))
    if left and visit.entry != NONE:
        length = max(1, min(ticks(last_leg(visit)), LONGEST))
        correcting.walk(carried, left, carried.end_at[visit.entry], length, carried.was_goal)
    else:
        correcting.set_back(carried, left, False)
    if carried.has_forgotten and visit.last_exit != NONE:
        carried.lapses += carried.status[carried.end_at[visit.last_exit]] == OPEN
    _heed_goal(visit, node, carried)
    survey(
        carried,
        carried.here,
        PLACES if carried.is_herald else _SURVEYED,
        carried.plan_end[visit.robot % PLANS],
    )


def _forget(carried: Carried) -> None:
    """Keep an excerpt, as a node does, only larger."""
    survey(carried, carried.here, KEPT_PLACES, 0)
    name, now = carried.name[carried.here], ticks(carried.time)
    note.write(carried, carried.spare, KEPT_PLACES, 0, now)
    wipe(carried)
    note.read(carried, carried.spare, now)
    carried.here, carried.has_forgotten = place_of(carried, name), True


def _heed_goal(visit: Visit, node: Node, carried: Carried) -> None:
    if visit.at_goal:
        if node.passed == 1 and carried.sign == 0 and carried.searched == 0:
            carried.is_herald, carried.searched = True, carried.travelled
        carried.sign, carried.sign_rest = carried.here, 0
    elif carried.sign == carried.here:
        carried.sign, carried.dismissed = 0, carried.name[carried.here]
