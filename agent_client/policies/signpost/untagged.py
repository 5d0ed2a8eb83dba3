"""A junction without a tag has no name, so a robot invents one from the way by which it came.

All robots that come the same way invent the same name. A junction that is reached by two ways gets two places, which
are merged as soon as one passage is seen to lead to both.

A loop of such junctions looks like a corridor without an end. So the exits of each new place are doubted once more
than the exit that led there, and a robot tries the ways near a tag before it goes round again.
"""

from collections.abc import Sequence

from agent_client.policies.interface import NONE, Visit
from agent_client.policies.signpost import sketch
from agent_client.policies.signpost.fields import Carried, Exit
from agent_client.policies.signpost.sketch import PASSAGE, SPENT, key_of, kind_of

_INVENTED = 256  # every invented name is a multiple of this


def place_reached(visit: Visit, exits: Sequence[Exit], carried: Carried, left_by: int) -> int:
    """Return the place of the untagged junction that the robot has reached by the end `left_by`, which may be 0."""
    if not left_by:
        return _invent_place(carried, int(visit.random_1 * 2**30), exits, 0)
    left = carried.owner[left_by]
    if visit.entry == NONE:  # the passage was blocked
        return left
    entry_key, twin = key_of(exits[visit.entry].label), carried.twin[left_by]
    if twin and carried.key[twin] == entry_key:
        return carried.owner[twin]
    # A dead end brings a robot back in by the exit that it left by.
    if carried.untagged_in_a_row and entry_key == carried.key[left_by] and _has_exits(carried, left, exits):
        return left
    name = carried.name[left]
    seed = name * 31 + name // 2**13 + carried.key[left_by] * 7919 + entry_key * 104_729
    return _invent_place(carried, seed, exits, sketch.doubts_of(carried, left_by) + 1)


def _invent_place(carried: Carried, seed: int, exits: Sequence[Exit], doubts: int) -> int:
    """Return the place whose name is a hash of the seed. If it is new, its ends begin with so many doubts."""
    place = sketch.place_of(carried, seed * 48_271 % sketch.NAME_MODULUS // _INVENTED * _INVENTED)
    if not carried.first_end[place]:
        for exit in exits:
            sketch.doubt(carried, sketch.end_of(carried, place, key_of(exit.label)), doubts)
    return place


def _has_exits(carried: Carried, place: int, exits: Sequence[Exit]) -> bool:
    """Tell whether the place's ends are just these exits."""
    for exit in exits:
        if not sketch.find_end(carried, place, key_of(exit.label)):
            return False
    count, end = 0, carried.first_end[place]
    while end:
        count, end = count + 1, carried.next_end[end]
    return count == len(exits)


def merge_duplicates(carried: Carried, left_by: int, entry: int) -> None:
    """Merge two places if the sketch has the passage just walked ending at an invented double of its real end."""
    for near, far in ((left_by, entry), (entry, left_by)):
        double = carried.twin[far]
        if not double or double == near or carried.key[double] != carried.key[near]:
            continue
        kept, dropped = carried.owner[near], carried.owner[double]
        if carried.name[dropped] % _INVENTED:
            kept, dropped = dropped, kept
        if carried.name[dropped] % _INVENTED:
            continue
        if dropped in (carried.here, carried.owner[left_by]):
            carried.strikes[left_by] = 1  # so that the passage is believed at once
        else:
            _merge_places(carried, kept, dropped)


def _merge_places(carried: Carried, kept: int, dropped: int) -> None:
    """Move what is known of one place's ends to the other's, and close the former."""
    if carried.waypoint == dropped:
        carried.waypoint = kept
        carried.has_news[kept] = True
    old = carried.first_end[dropped]
    while old:
        new = sketch.end_of(carried, kept, carried.key[old])
        kind, twin, length = kind_of(carried, old), carried.twin[old], carried.length[old]
        if kind >= PASSAGE and kind_of(carried, new) < PASSAGE and carried.owner[twin] != kept:
            sketch.upgrade(carried, new, kind, length)
            if twin and carried.twin[twin] == old:
                sketch.overrule(carried, twin, kind_of(carried, twin), length)
                carried.twin[twin], carried.twin[new] = new, twin
        sketch.overrule(carried, old, SPENT, 1)
        old = carried.next_end[old]
