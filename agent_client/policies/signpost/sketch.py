"""A robot's sketch of the maze, in rows of numbers of a fixed size.

A *place* is a node, and an *end* is one of its exits. Both are numbered from 1, so 0 is none. Lengths and times are in
ticks. Of two accounts of an end, the one with the higher *status* holds: that is 4 times the number of times that the
end has been doubted, plus its kind.
"""

from typing import Annotated

from agent_client.policies.state import Numbers, Size, State

PLACES, ENDS, PLANS = 256, 1280, 16
TICKS = 2**14  # to a unit of distance
LONGEST = 2**38
NAME_MODULUS, KEY_MODULUS = 2**31 - 1, 509  # primes, so that no regular numbering falls on one value

OPEN = 0  # nobody knows where it leads. In place of a length, it has the robots that have left by it
BEYOND = 1  # it leads off the sketch. Its length is the least way to an open end there
PASSAGE = 2  # it leads to its twin
SPENT = 3  # there is nothing behind it. With length 0, the exit itself is gone
MOST_DOUBTS = 31

_SLOTS = 2 * PLACES
ByPlace = Annotated[Numbers, Size(PLACES)]
ByEnd = Annotated[Numbers, Size(ENDS)]
ByPlan = Annotated[Numbers, Size(PLANS)]


class Sketch(State):
    places: int = 0
    slots: Annotated[Numbers, Size(_SLOTS)]  # a hash table of the places
    name: ByPlace
    first_end: ByPlace

    ends: int = 0
    owner: ByEnd
    key: ByEnd  # from its label
    next_end: ByEnd  # of the same place
    status: ByEnd
    twin: ByEnd
    length: ByEnd
    missed: ByEnd  # visits running at which this robot did not see it
    strikes: ByEnd  # times running that it did not take this robot where the sketch says

    # Where each robot last said that it was heading. Robots 16 apart share a row
    plan_end: ByPlan
    plan_due: ByPlan
    plan_count: ByPlan

    sign: int = 0  # the goal, or the farthest place that is known of the way there
    sign_rest: int = 0  # from that place to the goal
    dismissed: int = -1  # the name of the last sign that led to nothing


def ticks(distance: float) -> int:
    return int(min(distance, 2.0**46) * TICKS)


def name_of(eui64: int) -> int:
    return eui64 % NAME_MODULUS


def place_of(sketch: Sketch, name: int) -> int:
    """It is added if need be."""
    slots, slot = sketch.slots, name * 40_503 // 128 % _SLOTS
    while slots[slot]:
        if sketch.name[slots[slot]] == name:
            return slots[slot]
        slot = (slot + 1) % _SLOTS
    sketch.places += 1
    place = slots[slot] = sketch.places
    sketch.name[place], sketch.first_end[place] = name, 0
    return place


def end_of(sketch: Sketch, place: int, key: int) -> int:
    """It is added, as an open one, if need be."""
    end = sketch.first_end[place]
    while end and sketch.key[end] != key:
        end = sketch.next_end[end]
    if not end:
        end = sketch.ends = sketch.ends + 1
        sketch.owner[end], sketch.key[end], sketch.next_end[end] = place, key, sketch.first_end[place]
        sketch.first_end[place] = end
        sketch.status[end] = sketch.twin[end] = sketch.length[end] = sketch.missed[end] = sketch.strikes[
            end
        ] = 0
    return end


def kind_of(sketch: Sketch, end: int) -> int:
    return sketch.status[end] & 3


def settle(sketch: Sketch, end: int, kind: int, length: int) -> None:
    """More is now known of an end."""
    sketch.status[end], sketch.length[end] = max(sketch.status[end], sketch.status[end] & ~3 | kind), length


def doubt(sketch: Sketch, end: int) -> None:
    """Make an end open again, in a way that overrules every older account of it."""
    if end:
        sketch.status[end], sketch.twin[end] = 4 * min(sketch.status[end] // 4 + 1, MOST_DOUBTS), 0
        sketch.length[end] = 0


def wipe(sketch: Sketch) -> None:
    sketch.places = sketch.ends = sketch.sign = 0
    for slot in range(_SLOTS):
        sketch.slots[slot] = 0
    for plan in range(PLANS):
        sketch.plan_end[plan] = 0
