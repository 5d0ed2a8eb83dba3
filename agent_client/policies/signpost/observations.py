"""A robot's own observations go into its sketch here. Senses fail too, so whatever surprises has to happen twice."""

from agent_client.policies.signpost.sketch import PASSAGE, SPENT, Sketch, doubt, kind_of, upgrade
from agent_client.policies.state import Numbers

_MISSES, _FAILURES = 2, 3  # in a row, before the sketch is changed


def record_exits(sketch: Sketch, here: int, seen: Numbers, count: int) -> None:
    """Record that the robot sees the first `count` ends of `seen`. Close an end of `here` that it keeps missing."""
    end = sketch.first_end[here]
    while end:
        sketch.missed[end] += 1
        end = sketch.next_end[end]
    for row in range(count):
        sketch.missed[seen[row]] = 0
        if kind_of(sketch, seen[row]) == SPENT and sketch.length[seen[row]] == 0:  # it was taken for gone
            doubt(sketch, seen[row])
    end = sketch.first_end[here]
    while end:
        if sketch.missed[end] >= _MISSES and kind_of(sketch, end) != SPENT:
            _close(sketch, end, 0)
        end = sketch.next_end[end]


def record_passage(sketch: Sketch, left_by: int, entry: int, length: int, from_goal: bool) -> None:
    """Join the end that the robot left by to the one that it came in by, and close that if nothing lies behind it.

    A passage that contradicts the sketch may be a wrong turn or a wrong tag, so it counts only the second time.
    """
    is_self_loop = sketch.owner[left_by] == sketch.owner[entry]
    if is_self_loop:  # whichever exit the robot really took, this one leads nowhere else
        _close(sketch, entry, length)
        if left_by == entry:
            return
    fits = sketch.twin[left_by] in (0, entry) and sketch.twin[entry] in (0, left_by)
    if (is_self_loop or not fits) and not sketch.strikes[left_by] and not sketch.strikes[entry]:
        sketch.strikes[left_by] = sketch.strikes[entry] = 1
        return
    sketch.strikes[left_by] = sketch.strikes[entry] = 0
    if is_self_loop:
        _close(sketch, left_by, length)
        return
    if not fits:
        for end in (sketch.twin[left_by], sketch.twin[entry], left_by, entry):
            doubt(sketch, end)
    is_exhausted = not from_goal and _other_ends_are_spent(sketch, left_by)
    if kind_of(sketch, entry) == SPENT and not is_exhausted:
        doubt(sketch, entry)
    upgrade(sketch, left_by, PASSAGE, length)
    upgrade(sketch, entry, SPENT if is_exhausted else PASSAGE, length)
    sketch.twin[left_by], sketch.twin[entry] = entry, left_by


def _other_ends_are_spent(sketch: Sketch, left_by: int) -> bool:
    """Tell whether the place just left has nothing to offer but this end."""
    end = sketch.first_end[sketch.owner[left_by]]
    while end and (end == left_by or kind_of(sketch, end) == SPENT):
        end = sketch.next_end[end]
    return not end


def _close(sketch: Sketch, end: int, length: int) -> None:
    """Make an end spent. If it was taken for a passage, doubt the other end, which is worth another look."""
    if sketch.twin[sketch.twin[end]] == end:
        doubt(sketch, sketch.twin[end])
    sketch.twin[end] = 0
    upgrade(sketch, end, SPENT, length)


def record_failure(sketch: Sketch, left_by: int, doubt_at_once: bool) -> None:
    """Record that an end was blocked, or led to where the robot cannot tell. Each doubt makes it less inviting."""
    if left_by and kind_of(sketch, left_by) != SPENT:
        sketch.strikes[left_by] += 1
        if doubt_at_once or sketch.strikes[left_by] >= _FAILURES:
            doubt(sketch, left_by)
