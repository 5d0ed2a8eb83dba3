"""An excerpt of a sketch as numbers of 63 bits. docs/signpost.md has the format.

Reading trusts nothing: a note that fails its checksum is passed over, and no number in it can point outside the sketch.
"""

from agent_client.policies.signpost.sketch import (
    BEYOND,
    ENDS,
    LONGEST,
    PASSAGE,
    PLACES,
    PLANS,
    ByPlace,
    end_of,
    kind_of,
    place_of,
)
from agent_client.policies.signpost.survey import Survey, knows_way_to_sign
from agent_client.policies.state import Numbers

_KEPT_FOR_PLANS = 12
_CHECKSUM_MODULUS, _HEADER_BITS = 262_139, 45
_MOST_PLAN_COUNT = 2**29 - 1


class Excerpt(Survey):
    picked: int = 0
    listed: ByPlace  # the places of the excerpt, by their number in it
    number: ByPlace  # the other way round; 0 for a place that is left out
    room: int = 0  # for more places, in half numbers
    route: ByPlace


def write(sketch: Excerpt, note: Numbers, most_places: int, aim: int, now: int) -> None:
    """The way to the sign comes first, then that to the place `aim`, and then the nearest places of the last survey."""
    for place in range(sketch.places + 1):
        sketch.number[place] = 0
    sketch.picked, sketch.room = 0, 2 * (len(note) - 1 - _KEPT_FOR_PLANS) - 1
    sign = _pick_way(sketch, sketch.sign, most_places) if knows_way_to_sign(sketch) else 0
    if aim:
        _pick_way(sketch, aim, most_places)
    for index in range(sketch.reached):
        if not _pick(sketch, sketch.by_distance[index], most_places):
            break

    for index in range(len(note)):
        note[index] = 0
    for index in range(sketch.picked):
        note[1 + index // 2] |= sketch.name[sketch.listed[index + 1]] << index % 2 * 31
    first_end = 1 + (sketch.picked + 1) // 2
    first_plan = _write_ends(sketch, note, first_end)
    size = _write_plans(sketch, note, first_plan, now)
    rest = sketch.sign_rest + sketch.distance[sketch.sign] - sketch.distance[sign] if sign else 0
    counts = sketch.picked | (first_plan - first_end) << 8 | (size - first_plan) << 18
    note[0] = counts | sketch.number[sign] << 24 | _short(rest) << 32
    note[0] |= _checksum(note, size) << _HEADER_BITS


def _pick_way(sketch: Excerpt, place: int, most_places: int) -> int:
    """Returns the farthest place of the way that fits."""
    steps, farthest = 0, 0
    while place:
        sketch.route[steps] = place
        steps, place = steps + 1, sketch.owner[sketch.via[place]]
    while steps and _pick(sketch, sketch.route[steps - 1], most_places):
        steps, farthest = steps - 1, sketch.route[steps - 1]
    return farthest


def _pick(sketch: Excerpt, place: int, most_places: int) -> bool:
    if sketch.number[place]:
        return True
    needed, end = 1, sketch.first_end[place]
    while end:
        needed, end = needed + (0 if _is_inner(sketch, end) else 2), sketch.next_end[end]
    if sketch.picked == most_places or needed > sketch.room:
        return False
    sketch.picked, sketch.room = sketch.picked + 1, sketch.room - needed
    sketch.listed[sketch.picked], sketch.number[place] = place, sketch.picked
    return True


def _is_inner(sketch: Excerpt, end: int) -> bool:
    """Whether it is the end of a passage to a place of the excerpt. One number then tells of both ends."""
    twin = sketch.twin[end]
    return sketch.number[sketch.owner[twin]] > 0 and sketch.twin[twin] == end


def _write_ends(sketch: Excerpt, note: Numbers, at: int) -> int:
    for number in range(1, sketch.picked + 1):
        place = sketch.listed[number]
        end = sketch.first_end[place]
        while end:
            account, length = _account(sketch, end), sketch.length[end]
            if not _is_inner(sketch, end):
                if BEYOND <= kind_of(sketch, end) <= PASSAGE:
                    account, length = (
                        account & ~3 | BEYOND,
                        max(length, sketch.to_work - sketch.distance[place]),
                    )
                note[at], at = account | _short(length) << 48, at + 1
            elif end < sketch.twin[end]:
                note[at], at = (
                    account | _account(sketch, sketch.twin[end]) << 24 | _short(length) << 48,
                    at + 1,
                )
            end = sketch.next_end[end]
    return at


def _account(sketch: Excerpt, end: int) -> int:
    return sketch.status[end] | sketch.key[end] << 7 | sketch.number[sketch.owner[end]] << 16


def _write_plans(sketch: Excerpt, note: Numbers, at: int, now: int) -> int:
    for plan in range(PLANS):
        end = sketch.plan_end[plan]
        if at < len(note) and sketch.number[sketch.owner[end]]:
            count, wait = min(sketch.plan_count[plan], _MOST_PLAN_COUNT), max(sketch.plan_due[plan] - now, 0)
            note[at], at = plan | _account(sketch, end) >> 7 << 4 | _short(wait) << 21 | count << 34, at + 1
    return at


def read(sketch: Excerpt, note: Numbers, written: int) -> None:
    """Add an excerpt that was written at the given time."""
    places, records, plans = note[0] & 255, note[0] >> 8 & 1023, note[0] >> 18 & 63
    first_end = 1 + (places + 1) // 2
    size = first_end + records + plans
    if (
        size > len(note)
        or not has_room(sketch, places, records)
        or note[0] >> _HEADER_BITS != _checksum(note, size)
    ):
        return
    listed = sketch.listed
    for index in range(places):
        listed[index + 1] = place_of(sketch, note[1 + index // 2] >> index % 2 * 31 & 2**31 - 1)
    for at in range(first_end, first_end + records):
        word = note[at]
        near, far, length = word >> 16 & 255, word >> 40 & 255, _long(word >> 48)
        if 0 < near <= places and far <= places:
            end = end_of(sketch, listed[near], word >> 7 & 511)
            twin = end_of(sketch, listed[far], word >> 31 & 511) if far and listed[far] != listed[near] else 0
            _hear(sketch, end, word & 127, twin, length)
            if twin:
                _hear(sketch, twin, word >> 24 & 127, end, length)
    for at in range(size - plans, size):
        _hear_plan(sketch, note[at], places, written)
    sign, rest = note[0] >> 24 & 255, _long(note[0] >> 32)
    is_nearer = sketch.sign == 0 or rest <= sketch.sign_rest
    if 0 < sign <= places and is_nearer and sketch.name[listed[sign]] != sketch.dismissed:
        sketch.sign, sketch.sign_rest = listed[sign], rest


def has_room(sketch: Excerpt, places: int, records: int) -> bool:
    """For such an excerpt, and for a node of the most exits as well."""
    return sketch.places + places + 2 < PLACES and sketch.ends + 2 * records + 2 * 64 < ENDS


def _hear(sketch: Excerpt, end: int, status: int, twin: int, length: int) -> None:
    known = sketch.status[end]
    if status < known or (status & 3 == PASSAGE and not twin):
        return
    if status > known or twin:
        sketch.status[end], sketch.twin[end], sketch.length[end] = status, twin, length
    elif status & 3 <= BEYOND:
        sketch.length[end] = max(sketch.length[end], length)


def _hear_plan(sketch: Excerpt, word: int, places: int, written: int) -> None:
    plan, key, number, count = word & 15, word >> 4 & 511, word >> 13 & 255, word >> 34 & _MOST_PLAN_COUNT
    if 0 < number <= places and count >= sketch.plan_count[plan]:
        end = sketch.first_end[sketch.listed[number]]
        while end and sketch.key[end] != key:
            end = sketch.next_end[end]
        sketch.plan_end[plan], sketch.plan_count[plan] = end, count
        sketch.plan_due[plan] = written + _long(word >> 21)


def _short(length: int) -> int:
    """Its first 8 bits, and how many follow."""
    length, shift = min(length, LONGEST), 0
    while length > 255:
        length, shift = length >> 1, shift + 1
    return length | shift << 8


def _long(bits: int) -> int:
    return (bits & 255) << (bits >> 8 & 31)


def _checksum(note: Numbers, size: int) -> int:
    total: int = (1 + (note[0] & 2**_HEADER_BITS - 1)) % _CHECKSUM_MODULUS
    for at in range(1, size):
        total = (total * 33 + note[at] % _CHECKSUM_MODULUS) % _CHECKSUM_MODULUS
    return total
