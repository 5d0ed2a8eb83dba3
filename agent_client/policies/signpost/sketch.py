"""A sketch is a robot's map of part of the maze. It is kept in arrays of a fixed size, so that it compiles.

A *place* is a node, and an *end* is one of its exits. Both are numbered from 1, so 0 is none. The ends of a place form
a linked list. Lengths and times are whole numbers of *ticks*. An end's *status* has its kind in the low bits, and above
those how often it has been doubted. Of two accounts of an end, the one with the higher status holds.
"""

from typing import Annotated

from agent_client.policies.state import Numbers, Size, State

PLACES, ENDS, PLANS = 256, 1280, 16
TICKS = 2**14  # to a unit of distance
LONGEST, UNREACHED = 2**38, 2**52  # in ticks
NAME_MODULUS, KEY_MODULUS = 2**31 - 1, 509  # primes, so that no regular numbering falls on one value

OPEN = 0  # nobody knows where it leads. In place of a length, it has the count of robots that have left by it
BEYOND = 1  # it leads off the sketch. Its length is the least distance to an open end there
PASSAGE = 2  # it leads to its twin
SPENT = 3  # there is nothing behind it. With length 0, the exit itself is gone
KIND_MASK, DOUBTS_AT, MOST_DOUBTS = 0b11, 2, 31

SHUT = -1  # in place of an end's count of misses: no route may lead through it

_SLOTS = 2 * PLACES
ByPlace = Annotated[Numbers, Size(PLACES)]
ByEnd = Annotated[Numbers, Size(ENDS)]
ByPlan = Annotated[Numbers, Size(PLANS)]


class Sketch(State):
    places: int = 0
    slots: Annotated[Numbers, Size(_SLOTS)]  # a hash table from names to places
    name: ByPlace
    first_end: ByPlace
    depth: ByPlace  # its distance from an entrance, or 0 if that is unknown
    has_news: ByPlace  # its node is known to show a way to the goal

    ends: int = 0
    owner: ByEnd  # its place
    key: ByEnd  # its label, modulo KEY_MODULUS
    next_end: ByEnd  # of the same place
    status: ByEnd
    twin: ByEnd  # the other end of its passage
    length: ByEnd
    missed: ByEnd  # the visits in a row at which this robot did not see it, or SHUT
    strikes: ByEnd  # the times in a row that it did not take this robot where the sketch says

    # A plan is where a robot last said that it was heading. Robots whose numbers are 16 apart share one.
    plan_end: ByPlan
    plan_due: ByPlan  # when the robot will be there
    plan_version: ByPlan

    waypoint: int = 0  # the goal, or the farthest place that is known of the route there
    waypoint_to_goal: int = 0
    false_waypoint: int = -1  # the name of the last one that led to nothing


def ticks(distance: float) -> int:
    """Convert a distance or a time to ticks. It is capped, so that sums of ticks fit in 64 bits."""
    return int(min(distance, 2.0**46) * TICKS)


def name_of(eui64: int) -> int:
    """Shorten a node's EUI-64 to the name of its place."""
    return eui64 % NAME_MODULUS


def key_of(label: int) -> int:
    """Shorten an exit's label to the key of its end."""
    return label % KEY_MODULUS


def _slot_of(sketch: Sketch, name: int) -> int:
    """Return the slot that holds the place of this name, or else the empty one where it belongs."""
    slot = name * 40_503 // 128 % _SLOTS  # multiplicative hashing, with linear probing below
    slots = sketch.slots
    while slots[slot] and sketch.name[slots[slot]] != name:
        slot = (slot + 1) % _SLOTS
    return slot


def find_place(sketch: Sketch, name: int) -> int:
    """Return the place of this name, or 0 if the sketch lacks it."""
    return sketch.slots[_slot_of(sketch, name)]


def place_of(sketch: Sketch, name: int) -> int:
    """Return the place of this name, which is added if the sketch lacks it."""
    slot = _slot_of(sketch, name)
    if sketch.slots[slot]:
        return sketch.slots[slot]
    sketch.places += 1
    place = sketch.slots[slot] = sketch.places
    sketch.name[place] = name
    sketch.first_end[place] = sketch.depth[place] = sketch.has_news[place] = 0
    return place


def find_end(sketch: Sketch, place: int, key: int) -> int:
    """Return the place's end with this key, or 0 if it has none."""
    end = sketch.first_end[place]
    while end and sketch.key[end] != key:
        end = sketch.next_end[end]
    return end


def end_of(sketch: Sketch, place: int, key: int) -> int:
    """Return the place's end with this key, which is added as an open one if the sketch lacks it."""
    end = find_end(sketch, place, key)
    if not end:
        end = sketch.ends = sketch.ends + 1
        sketch.owner[end], sketch.key[end] = place, key
        sketch.next_end[end] = sketch.first_end[place]
        sketch.first_end[place] = end
        sketch.status[end] = OPEN
        sketch.twin[end] = sketch.length[end] = sketch.missed[end] = sketch.strikes[end] = 0
    return end


def kind_of(sketch: Sketch, end: int) -> int:
    return sketch.status[end] & KIND_MASK


def upgrade(sketch: Sketch, end: int, kind: int, length: int) -> None:
    """Raise an end to this kind, unless it has a higher one, and set its length. Its doubts stay."""
    sketch.status[end] = max(sketch.status[end], sketch.status[end] & ~KIND_MASK | kind)
    sketch.length[end] = length


def doubts_of(sketch: Sketch, end: int) -> int:
    return sketch.status[end] >> DOUBTS_AT


def doubt(sketch: Sketch, end: int, times: int = 1) -> None:
    """Make an end open again, with more doubts, so that this overrules every older account of it."""
    if end:
        doubts = min(doubts_of(sketch, end) + times, MOST_DOUBTS)
        sketch.status[end] = doubts << DOUBTS_AT | OPEN
        sketch.twin[end] = sketch.length[end] = 0


def overrule(sketch: Sketch, end: int, kind: int, length: int) -> None:
    """Give an end this kind and length, with one more doubt, so that no older account can undo that."""
    doubt(sketch, end)
    upgrade(sketch, end, kind, length)


def clear(sketch: Sketch) -> None:
    sketch.places = sketch.ends = sketch.waypoint = 0
    for slot in range(_SLOTS):
        sketch.slots[slot] = 0
    for plan in range(PLANS):
        sketch.plan_end[plan] = 0


class RoutedSketch(Sketch):
    """A routed sketch also holds what `find_routes` last found."""

    reached: int = 0
    by_distance: ByPlace  # the places reached, nearest first
    distance: ByPlace  # UNREACHED for the others
    via: ByPlace  # the end by which the route there leaves the place before
    to_open_end: int = 0  # a lower bound on the distance to an open end


def find_routes(sketch: RoutedSketch, here: int, min_places: int, planned_end: int) -> None:
    """Store in the sketch the shortest routes from `here` (Dijkstra), for choosing an exit and a note's places."""
    distance, status, next_end, missed = sketch.distance, sketch.status, sketch.next_end, sketch.missed
    for place in range(sketch.places + 1):
        distance[place] = UNREACHED
    distance[here] = sketch.via[here] = 0
    # The first `reached` places of `by_distance` have their final route. The others, up to `found`, are the queue.
    sketch.by_distance[0] = here
    reached, found = 0, 1
    to_open_end, has_open_end = UNREACHED, False
    waypoint = sketch.waypoint  # this and the next become 0 once they are reached
    planned_place = sketch.owner[planned_end] if status[planned_end] & KIND_MASK == OPEN else 0
    # Stop once `min_places` places, an open end, the waypoint and the planned end, if it is open, are all reached.
    while reached < found and (
        reached < min_places or not has_open_end or waypoint != 0 or planned_place != 0
    ):
        place = sketch.by_distance[reached]
        so_far = distance[place]
        reached += 1
        if place == waypoint:
            waypoint = 0
        if place == planned_place:
            planned_place = 0
        end = sketch.first_end[place]
        while end:
            kind = status[end] & KIND_MASK
            if missed[end] and (place == here or missed[end] == SHUT):
                pass  # the robot cannot leave by an exit that it does not see, nor pass one that is shut
            elif kind == PASSAGE:
                far, onward = sketch.owner[sketch.twin[end]], so_far + sketch.length[end]
                if onward < distance[far]:
                    found = _enqueue(sketch, far, onward, reached, found)
                    sketch.via[far] = end
            elif kind == OPEN:
                to_open_end, has_open_end = min(to_open_end, so_far), True
            elif kind == BEYOND:
                to_open_end = min(to_open_end, so_far + sketch.length[end])
            end = next_end[end]
    sketch.reached, sketch.to_open_end = reached, to_open_end


def _enqueue(sketch: RoutedSketch, place: int, new_distance: int, first: int, found: int) -> int:
    """Give a place a shorter distance, and move it to its rank in the queue. Return where the queue now ends.

    The queue is as short as the search's front, so keeping it sorted is twice as quick as a heap.
    """
    queue, distance = sketch.by_distance, sketch.distance
    if distance[place] == UNREACHED:
        index = found
        found += 1
    else:
        index = first
        while queue[index] != place:
            index += 1
    distance[place] = new_distance
    rank = new_distance * PLACES + place  # of two that are equally far, the lower number comes first
    while index > first and distance[queue[index - 1]] * PLACES + queue[index - 1] > rank:
        queue[index] = queue[index - 1]
        index -= 1
    queue[index] = place
    return found


def reaches_waypoint(sketch: RoutedSketch) -> bool:
    return sketch.distance[sketch.waypoint] < UNREACHED


def first_step(sketch: RoutedSketch, end: int) -> int:
    """Return the end by which to leave the robot's place, in order to get to the given one."""
    while sketch.via[sketch.owner[end]]:
        end = sketch.via[sketch.owner[end]]
    return end
