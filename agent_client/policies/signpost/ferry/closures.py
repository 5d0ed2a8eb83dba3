"""A ferry keeps a list of the latest changes to passages, each with a date, and passes the newest on by the nodes.

The *state* of a change is 0 if the passage is open again. Otherwise it counts the *looks* that found it closed, and
has the bit _OBSTRUCTED if the exit can still be seen, so that only driving through shows it to be open. One look may
be a mistake of the senses. The more looks there are, the longer robots avoid the passage before they try it again.
"""

from agent_client.policies.signpost import routes, sketch
from agent_client.policies.signpost.ferry.fields import KEPT_CHANGES, NOTED_CHANGES, Carried
from agent_client.policies.signpost.sketch import KEY_MODULUS, SHUT, SPENT, kind_of, ticks
from agent_client.policies.state import Numbers

WORDS = 2 * NOTED_CHANGES  # of a note
_LOOKS_MASK, _OBSTRUCTED, _STATE_BITS = 0b111, 0b1000, 4
_SURE_LOOKS, _MOST_LOOKS = 2, 4
_BLOCKED_TRIES = 3  # in a row, before it is taken for more than traffic
_FIRST_LEG_PASSAGES = 20  # stands for a leg's length until the robot knows one


def read(carried: Carried, note: Numbers, start: int) -> None:
    """Take in the changes that a note has from the word `start` on."""
    for index in range(start, start + WORDS, 2):
        if note[index + 1] > 0:
            _record(carried, note[index] >> _STATE_BITS, note[index] & 2**_STATE_BITS - 1, note[index + 1])


def write(carried: Carried, note: Numbers, start: int) -> None:
    for index in range(min(carried.changes, NOTED_CHANGES)):
        note[start + 2 * index] = carried.changed_exit[index] << _STATE_BITS | carried.changed_to[index]
        note[start + 2 * index + 1] = carried.changed_at[index]


def _record(carried: Carried, exit: int, state: int, date: int) -> None:
    """Put a change into the list by its date, in place of an earlier one of that exit, or else of the oldest."""
    index = 0
    while index < carried.changes and carried.changed_exit[index] != exit:
        index += 1
    if index == carried.changes and index < KEPT_CHANGES:
        carried.changes += 1
    else:
        index = min(index, KEPT_CHANGES - 1)
        if carried.changed_at[index] >= date:
            return
    while index > 0 and carried.changed_at[index - 1] < date:
        carried.changed_exit[index] = carried.changed_exit[index - 1]
        carried.changed_to[index] = carried.changed_to[index - 1]
        carried.changed_at[index] = carried.changed_at[index - 1]
        index -= 1
    carried.changed_exit[index], carried.changed_to[index], carried.changed_at[index] = exit, state, date


def shut_closed_passages(carried: Carried) -> None:
    """Give both ends of each changed passage its latest state, and shut those that are not yet worth another try."""
    if not carried.changes:
        return
    for end in range(carried.ends + 1):
        carried.state_of[end] = carried.missed[end] = 0
    leg_length = carried.leg_length or _FIRST_LEG_PASSAGES * routes.mean_passage_ticks(carried)
    for index in range(carried.changes - 1, -1, -1):
        name, key = divmod(carried.changed_exit[index], KEY_MODULUS)
        end = sketch.find_end(carried, sketch.find_place(carried, name), key)
        state, date = carried.changed_to[index], carried.changed_at[index]
        wait = carried.patience * leg_length * ((state & _LOOKS_MASK) - 1) / (_MOST_LOOKS - 1)
        is_shut = wait > 0 and date > carried.retry_before and date + wait > ticks(carried.time)
        for each in (end, carried.twin[end]):
            if each:
                carried.state_of[each] = state
                carried.missed[each] = SHUT if is_shut else 0


def look_round(carried: Carried, count: int) -> None:
    """Record which ends of this place are missing from the first `count` of `end_at`, and which are back."""
    end = carried.first_end[carried.here]
    while end:
        state = carried.state_of[end]
        if not _is_in_sight(carried, end, count):
            if kind_of(carried, end) != SPENT:
                _see_closed(carried, end, 0)
            carried.missed[end] = carried.missed[end] or 1
        elif state and not state & _OBSTRUCTED:
            _see(carried, end, 0)
        elif not state:
            carried.missed[end] = 0
        end = carried.next_end[end]


def _is_in_sight(carried: Carried, end: int, count: int) -> bool:
    row = 0
    while row < count and carried.end_at[row] != end:
        row += 1
    return row < count


def see_passable(carried: Carried, end: int) -> None:
    """Record that the robot has driven through the passage of this end."""
    if carried.state_of[end]:
        _see(carried, end, 0)


def see_obstructed(carried: Carried, end: int, was_blocked: bool) -> None:
    """Record that a passage has sent the robot back. If it `was_blocked`, the obstacle may be another robot."""
    if was_blocked:
        carried.strikes[end] += 1
    if not was_blocked or carried.strikes[end] >= _BLOCKED_TRIES:
        _see_closed(carried, end, _OBSTRUCTED)


def _see_closed(carried: Carried, end: int, kind: int) -> None:
    looks = min((carried.state_of[end] & _LOOKS_MASK) + 1, _MOST_LOOKS)
    _see(carried, end, kind | looks)
    if looks == _SURE_LOOKS:
        carried.closed_at = carried.time


def _see(carried: Carried, end: int, state: int) -> None:
    """Record an end's state as the newest change of all, and shut or free its passage accordingly."""
    date = max(ticks(carried.time), carried.changed_at[0] + 1)
    _record(carried, carried.name[carried.owner[end]] * KEY_MODULUS + carried.key[end], state, date)
    for each in (end, carried.twin[end]):
        if each:
            carried.state_of[each] = state
            carried.missed[each] = SHUT if state & _LOOKS_MASK >= _SURE_LOOKS else 0
