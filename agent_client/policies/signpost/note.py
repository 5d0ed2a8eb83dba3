"""An excerpt of a sketch is written to a note, and read from one, as words of 63 bits. See docs/reference/signpost.md.

A note has a header, a word for each two names of places, a word for each passage or other end, and one for each plan.
Reading trusts nothing: a note that fails its checksum is passed over, and no number in it can point outside the sketch.
"""

from agent_client.policies.signpost import sketch as sketches
from agent_client.policies.signpost.sketch import BEYOND, KIND_MASK, LONGEST, PASSAGE, PLANS, ByPlace, end_of
from agent_client.policies.state import Numbers
from node_daemon.protocol.messages import MAX_EXITS

# A bit field is read as `word >> its _AT & its _MASK`. One without an _AT starts at bit 0.
# The header: the counts of places, of ends' words and of plans, the waypoint, its length to the goal, the checksum.
_END_COUNT_AT, _PLAN_COUNT_AT, _WAYPOINT_AT, _TO_GOAL_AT, _CHECKSUM_AT = 8, 18, 24, 32, 45
_PLACE_MASK, _END_COUNT_MASK, _PLAN_COUNT_MASK = 2**8 - 1, 2**10 - 1, 2**6 - 1
_NAME_BITS, _NAME_MASK = 31, 2**31 - 1
# An account of an end: its status, its key and its place. An end's word: its account, its twin's, a length.
# An end without a twin in the note has the depth of its place where the twin's account would be.
_KEY_AT, _PLACE_AT, _TWIN_AT, _LENGTH_AT = 7, 16, 24, 48
_STATUS_MASK, _KEY_MASK = 2**7 - 1, 2**9 - 1
# A plan's word: its number, the key and the place of its end, the time until the robot is there, the version.
_PLAN_KEY_AT, _PLAN_PLACE_AT, _WAIT_AT, _VERSION_AT = 4, 13, 21, 34
_PLAN_MASK, _VERSION_MASK = 2**4 - 1, 2**29 - 1
# A length is a small floating-point number: a mantissa and an exponent.
_EXPONENT_AT, _MANTISSA_MASK, _EXPONENT_MASK = 8, 2**8 - 1, 2**5 - 1

_WORDS_KEPT_FOR_PLANS = 12
_CHECKSUM_MODULUS = 262_139


class Excerpt(sketches.RoutedSketch):
    """An excerpt is the part of a sketch that goes into a note, where its places are numbered anew from 1."""

    picked: int = 0
    listed: ByPlace  # the places of the excerpt, by their number in it
    number: ByPlace  # the other way round; 0 for a place that is left out
    room: int = 0  # for more places, in half words
    route: ByPlace  # scratch space for `_pick_route`


def write(sketch: Excerpt, note: Numbers, words: int, most_places: int, planned_place: int, now: int) -> int:
    """Write the route to the waypoint, then that to `planned_place`, and then the nearest places.

    They may take this many of the note's words. Return how many they have taken.
    """
    for place in range(sketch.places + 1):
        sketch.number[place] = 0
    sketch.picked = 0
    sketch.room = 2 * (words - 1 - _WORDS_KEPT_FOR_PLANS) - 1  # the last word of names may be half empty
    waypoint = to_goal = 0
    if sketches.reaches_waypoint(sketch):
        waypoint = _pick_route(sketch, sketch.waypoint, most_places)
    if waypoint == sketch.by_distance[0] and waypoint != sketch.waypoint:
        waypoint = 0  # a node that named itself would send its readers nowhere
    if waypoint:
        to_goal = sketch.waypoint_to_goal + sketch.distance[sketch.waypoint] - sketch.distance[waypoint]
    if planned_place:
        _pick_route(sketch, planned_place, most_places)
    for index in range(sketch.reached):
        if not _pick_place(sketch, sketch.by_distance[index], most_places):
            break

    for index in range(len(note)):
        note[index] = 0
    for index in range(sketch.picked):
        note[1 + index // 2] |= sketch.name[sketch.listed[index + 1]] << (index % 2 * _NAME_BITS)
    ends_start = 1 + (sketch.picked + 1) // 2
    plans_start = _write_ends(sketch, note, ends_start)
    size = _write_plans(sketch, note, plans_start, words, now)
    header = sketch.picked | (plans_start - ends_start) << _END_COUNT_AT
    header |= (size - plans_start) << _PLAN_COUNT_AT
    note[0] = header | sketch.number[waypoint] << _WAYPOINT_AT | _pack_length(to_goal) << _TO_GOAL_AT
    note[0] |= _checksum(note, size) << _CHECKSUM_AT
    return size


def _pick_route(sketch: Excerpt, place: int, most_places: int) -> int:
    """Pick the places on the route to `place`, from the robot outward, and return the farthest that has the news."""
    steps = farthest = 0
    while place:
        sketch.route[steps] = place
        steps += 1
        place = sketch.owner[sketch.via[place]]
    while steps and _pick_place(sketch, sketch.route[steps - 1], most_places):
        steps -= 1
        if sketch.has_news[sketch.route[steps]]:
            farthest = sketch.route[steps]
    return farthest


def _pick_place(sketch: Excerpt, place: int, most_places: int) -> bool:
    """Add a place to the excerpt if there is room, and tell whether it is in it."""
    if sketch.number[place]:
        return True
    if sketch.picked == most_places:
        return False
    half_words = 1  # for its name
    end = sketch.first_end[place]
    while end:
        if not _is_inner(sketch, end):
            half_words += 2
        end = sketch.next_end[end]
    if half_words > sketch.room:
        return False
    sketch.picked += 1
    sketch.room -= half_words
    sketch.listed[sketch.picked], sketch.number[place] = place, sketch.picked
    return True


def _is_inner(sketch: Excerpt, end: int) -> bool:
    """Tell whether the end's passage leads to a place of the excerpt. One word then holds both of its ends."""
    twin = sketch.twin[end]
    return (sketch.number[sketch.owner[twin]] > 0) & (sketch.twin[twin] == end)  # `and` would be a branch


def _write_ends(sketch: Excerpt, note: Numbers, index: int) -> int:
    """Write the ends of the picked places from `index` on, and return the index of the next free word."""
    for number in range(1, sketch.picked + 1):
        place = sketch.listed[number]
        end = sketch.first_end[place]
        while end:
            account, length = _account_of(sketch, end), sketch.length[end]
            if not _is_inner(sketch, end):
                if BEYOND <= account & KIND_MASK <= PASSAGE:  # it leads off the excerpt
                    account = account & ~KIND_MASK | BEYOND
                    length = max(length, sketch.to_open_end - sketch.distance[place])
                depth = _pack_length(sketch.depth[place])
                note[index] = account | depth << _TWIN_AT | _pack_length(length) << _LENGTH_AT
                index += 1
            elif end < sketch.twin[end]:
                accounts = account | _account_of(sketch, sketch.twin[end]) << _TWIN_AT
                note[index] = accounts | _pack_length(length) << _LENGTH_AT
                index += 1
            end = sketch.next_end[end]
    return index


def _account_of(sketch: Excerpt, end: int) -> int:
    """Pack an end's status, its key and the number of its place."""
    return sketch.status[end] | sketch.key[end] << _KEY_AT | sketch.number[sketch.owner[end]] << _PLACE_AT


def _write_plans(sketch: Excerpt, note: Numbers, index: int, words: int, now: int) -> int:
    """Write the plans that aim at picked places from `index` on, and return the index of the next free word."""
    for plan in range(PLANS):
        end = sketch.plan_end[plan]
        number = sketch.number[sketch.owner[end]]
        if index < words and number:
            wait = _pack_length(max(sketch.plan_due[plan] - now, 0))
            word = plan | sketch.key[end] << _PLAN_KEY_AT | number << _PLAN_PLACE_AT | wait << _WAIT_AT
            note[index] = word | min(sketch.plan_version[plan], _VERSION_MASK) << _VERSION_AT
            index += 1
    return index


def read(sketch: Excerpt, note: Numbers, written_at: int) -> int:
    """Merge a note that was written at the given time, and return its size, or 0 if it is damaged or does not fit."""
    header = note[0]
    places = count_places(note)
    ends_start = 1 + (places + 1) // 2
    plans_start = ends_start + (header >> _END_COUNT_AT & _END_COUNT_MASK)
    size = plans_start + (header >> _PLAN_COUNT_AT & _PLAN_COUNT_MASK)
    fits = size <= len(note) and has_room(sketch, places, plans_start - ends_start)
    if not fits or header >> _CHECKSUM_AT != _checksum(note, size):
        return 0
    listed = sketch.listed
    for index in range(places):
        name = note[1 + index // 2] >> (index % 2 * _NAME_BITS) & _NAME_MASK
        listed[index + 1] = sketches.place_of(sketch, name)
    for index in range(ends_start, plans_start):
        account, twin_account = note[index], note[index] >> _TWIN_AT
        near, far = account >> _PLACE_AT & _PLACE_MASK, twin_account >> _PLACE_AT & _PLACE_MASK
        if 0 < near <= places and far <= places:
            end = end_of(sketch, listed[near], account >> _KEY_AT & _KEY_MASK)
            length = _unpack_length(note[index] >> _LENGTH_AT)
            twin = 0
            if not far and not sketch.depth[listed[near]]:
                sketch.depth[listed[near]] = _unpack_length(twin_account)
            if far and listed[far] != listed[near]:
                twin = end_of(sketch, listed[far], twin_account >> _KEY_AT & _KEY_MASK)
                _merge_end(sketch, twin, twin_account & _STATUS_MASK, end, length)
            _merge_end(sketch, end, account & _STATUS_MASK, twin, length)
    for index in range(plans_start, size):
        _merge_plan(sketch, note[index], places, written_at)
    waypoint, to_goal = header >> _WAYPOINT_AT & _PLACE_MASK, _unpack_length(header >> _TO_GOAL_AT)
    is_nearer = sketch.waypoint == 0 or to_goal <= sketch.waypoint_to_goal
    if 0 < waypoint <= places and is_nearer and sketch.name[listed[waypoint]] != sketch.false_waypoint:
        sketch.waypoint, sketch.waypoint_to_goal = listed[waypoint], to_goal
        sketch.has_news[sketch.waypoint] = True
    return size


def count_places(note: Numbers) -> int:
    return note[0] & _PLACE_MASK


def has_room(sketch: Excerpt, places: int, end_words: int) -> bool:
    """Tell whether the sketch can take a note of this size, and two nodes of the most exits as well."""
    has_places = sketch.places + places + 2 < sketches.PLACES
    return has_places and sketch.ends + 2 * end_words + 2 * MAX_EXITS < sketches.ENDS


def _merge_end(sketch: Excerpt, end: int, status: int, twin: int, length: int) -> None:
    """Adopt a note's account of an end if its status is higher. So a note cannot change a length once measured."""
    known = sketch.status[end]
    if status < known or (status & KIND_MASK == PASSAGE and not twin):
        return
    if status > known or (twin and not sketch.twin[end]):
        sketch.status[end], sketch.twin[end], sketch.length[end] = status, twin, length
    elif status & KIND_MASK <= BEYOND:  # a count of robots and a lower bound can only grow
        sketch.length[end] = max(sketch.length[end], length)


def _merge_plan(sketch: Excerpt, word: int, places: int, written_at: int) -> None:
    """Adopt a note's word for a plan, unless the sketch has a later version of that plan."""
    plan, version = word & _PLAN_MASK, word >> _VERSION_AT & _VERSION_MASK
    key, number = word >> _PLAN_KEY_AT & _KEY_MASK, word >> _PLAN_PLACE_AT & _PLACE_MASK
    if 0 < number <= places and version >= sketch.plan_version[plan]:
        end = sketches.find_end(sketch, sketch.listed[number], key)
        sketch.plan_end[plan], sketch.plan_version[plan] = end, version
        sketch.plan_due[plan] = written_at + _unpack_length(word >> _WAIT_AT)


def _pack_length(length: int) -> int:
    """Round a length down to its 8 leading bits, and pack those with the count of the bits dropped."""
    length = min(length, LONGEST)
    exponent = (length >> _EXPONENT_AT).bit_length()
    return length >> exponent | exponent << _EXPONENT_AT


def _unpack_length(bits: int) -> int:
    return (bits & _MANTISSA_MASK) << (bits >> _EXPONENT_AT & _EXPONENT_MASK)


def _checksum(note: Numbers, size: int) -> int:
    """Hash the first `size` words of a note, without the header's own field for the checksum."""
    total: int = (1 + (note[0] & (2**_CHECKSUM_AT - 1))) % _CHECKSUM_MODULUS
    for index in range(1, size):
        total = total * 33 + note[index] % _CHECKSUM_MODULUS
        if index % 8 == 0:  # which is often enough to stay within 64 bits
            total %= _CHECKSUM_MODULUS
    return total % _CHECKSUM_MODULUS
