"""A ferry knows the way to a terminus by a *pointer*: a place of its sketch, and the distance from there.

The terminus itself is a pointer with the distance 0. If a note does not reach that far, it points to the place at which
the writer's way leaves it, and the note there points on. So a route may be far longer than any sketch. A pointer from
before the latest closure is *stale*. It counts as farther than any other, so it is followed only for want of a better.
"""

from heapq import heappop, heappush

from agent_client.policies.signpost import note as notes
from agent_client.policies.signpost import sketch
from agent_client.policies.signpost.ferry.fields import Carried
from agent_client.policies.signpost.fields import KEPT_PLACES, KEPT_WORDS
from agent_client.policies.signpost.sketch import PLACES, UNREACHED, ticks
from agent_client.policies.state import Numbers

WORDS = 3  # of a note: the pointer to the goal, that to the writer's home, and the name of that home
TERMINUS = 1  # the entry of `to_goal` or `to_home` at the terminus itself
STALE = 2**48  # is added to a stale entry
ANY_LEG = -1
_HEARSAY = 64  # a pointer counts as longer by one part in so many, since a note rounds lengths down
_NEARNESS = 16  # so many times the distance from the robot weighs as much as a detour from the way


def best_pointer(carried: Carried, to_terminus: Numbers, passed_in: int) -> int:
    """Return the place by which the way to a terminus is shortest, or 0. None counts that was passed in that leg."""
    best, least = 0, UNREACHED
    for place in range(1, carried.places + 1):
        entry = to_terminus[place]
        if entry == TERMINUS or (entry and carried.passed_in[place] != passed_in):
            length = carried.distance[place] + entry + entry // _HEARSAY
            if length < least:
                best, least = place, length
    return best


def length_by(carried: Carried, to_terminus: Numbers, place: int) -> int:
    """Return the length of the way from the robot to a terminus, by the pointer at this place."""
    return carried.distance[place] + to_terminus[place] % STALE - TERMINUS


def mark_termini(carried: Carried) -> None:
    carried.to_goal[sketch.find_place(carried, carried.goal_name)] = TERMINUS
    carried.to_home[sketch.find_place(carried, carried.home_name)] = TERMINUS
    carried.to_goal[0] = carried.to_home[0] = 0  # that is no place


def make_stale(carried: Carried) -> None:
    carried.settled_legs = 0
    for place in range(1, carried.places + 1):
        if carried.to_goal[place] > TERMINUS:
            carried.to_goal[place] |= STALE
        if carried.to_home[place] > TERMINUS:
            carried.to_home[place] |= STALE


def read(carried: Carried, note: Numbers, start: int, is_stale: bool) -> None:
    """Take in the pointers that a note has from the word `start` on. The note's sketch must have been read just now."""
    place, entry = _unpack_pointer(carried, note, start, is_stale)
    if entry == TERMINUS and carried.name[place] != carried.false_goal:
        carried.goal_name = carried.name[place]
        carried.to_goal[place] = TERMINUS
    elif entry > TERMINUS and carried.to_goal[place] != TERMINUS:
        carried.to_goal[place] = entry
    place, entry = _unpack_pointer(carried, note, start + 1, is_stale)
    if entry > TERMINUS and note[start + 2] == carried.home_name:
        carried.to_home[place] = entry


def _unpack_pointer(carried: Carried, note: Numbers, index: int, is_stale: bool) -> tuple[int, int]:
    """Return the place of the pointer in this word, and its entry, which is 0 if there is none."""
    entry, number = divmod(note[index], PLACES)
    if not (0 < number <= notes.count_places(note) and 0 < entry < 2 * STALE):
        return 0, 0
    return carried.listed[number], entry | STALE if is_stale and entry > TERMINUS else entry


def write(carried: Carried, note: Numbers, start: int) -> None:
    """Add the robot's pointers to a note whose sketch has been written just now."""
    note[start] = _pointer_word(carried, carried.to_goal)
    note[start + 1] = _pointer_word(carried, carried.to_home)
    note[start + 2] = carried.home_name


def _pointer_word(carried: Carried, to_terminus: Numbers) -> int:
    """Pack the place at which the robot's way to a terminus first leaves the note, and the entry for that place."""
    place = best = best_pointer(carried, to_terminus, ANY_LEG)
    last, staleness = 0, to_terminus[best] & STALE
    while place:
        if not carried.number[place]:
            last = 0
        elif not last:
            last = place
        if not last and carried.state_of[carried.via[place]]:  # the robot only means to try that closure
            staleness = STALE
        place = carried.owner[carried.via[place]]
    if not last:
        return 0
    entry = length_by(carried, to_terminus, best) - carried.distance[last] + TERMINUS
    return (min(entry, STALE - 1) | staleness) * PLACES + carried.number[last]


def clear(carried: Carried) -> None:
    """Empty the sketch, with all that is kept for its places."""
    for place in range(carried.places + 1):
        carried.to_goal[place] = carried.to_home[place] = carried.passed_in[place] = 0
    sketch.clear(carried)


def forget_far_places(carried: Carried) -> None:
    """Make room in the sketch. Keep the places near the robot, and those near its way between the termini."""
    _order_by_use(carried)
    name, now = carried.name[carried.here], ticks(carried.time)
    size = notes.write(carried, carried.spare_note, KEPT_WORDS - WORDS, KEPT_PLACES, 0, now)
    write(carried, carried.spare_note, size)
    clear(carried)
    notes.read(carried, carried.spare_note, now)
    read(carried, carried.spare_note, size, False)
    carried.here = sketch.place_of(carried, name)
    mark_termini(carried)
    carried.has_forgotten = True


def _farthest_known(carried: Carried, to_terminus: Numbers, name: int) -> int:
    """Return the terminus of this name if the robot has a route there, or else the best pointer to it."""
    terminus = sketch.find_place(carried, name)
    return terminus if carried.distance[terminus] < UNREACHED else best_pointer(carried, to_terminus, ANY_LEG)


def _order_by_use(carried: Carried) -> None:
    """Sort `by_distance`, which has the routes from the last node, so that the places most worth keeping come first."""
    here, through = carried.here, carried.route  # for each place, the length of the way that passes it
    goal = _farthest_known(carried, carried.to_goal, carried.goal_name)
    home = _farthest_known(carried, carried.to_home, carried.home_name)
    if not (goal and home):
        return
    for place in range(carried.places + 1):
        through[place] = 0
    for terminus in (goal, home):
        sketch.find_routes(carried, terminus, PLACES, 0)
        for place in range(carried.places + 1):
            through[place] += carried.distance[place]
    sketch.find_routes(carried, here, PLACES, 0)
    heap = [here]  # each entry is a cost times PLACES, plus a place
    for index in range(1, carried.reached):
        place = carried.by_distance[index]
        distance = carried.distance[place]
        detour = max(min(through[place] - through[goal], 2 * distance), 0)
        heappush(heap, (detour + distance // _NEARNESS + 1) * PLACES + place)
    for index in range(carried.reached):
        carried.by_distance[index] = heappop(heap) % PLACES
