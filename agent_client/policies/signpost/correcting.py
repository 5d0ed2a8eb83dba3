"""What a robot's own senses add to its sketch. Senses fail too, so whatever surprises has to happen twice."""

from agent_client.policies.signpost.sketch import PASSAGE, SPENT, Sketch, doubt, kind_of, settle
from agent_client.policies.state import Numbers

_MISSES, _SETBACKS = 2, 3  # running, before the sketch is changed


def look_round(sketch: Sketch, here: int, seen: Numbers, count: int) -> None:
    """Of the place's ends, the robot sees the first `count` of `seen`. Another may be gone, or only overlooked."""
    end = sketch.first_end[here]
    while end:
        sketch.missed[end] += 1
        end = sketch.next_end[end]
    for row in range(count):
        sketch.missed[seen[row]] = 0
        if kind_of(sketch, seen[row]) == SPENT and sketch.length[seen[row]] == 0:
            doubt(sketch, seen[row])
    end = sketch.first_end[here]
    while end:
        if sketch.missed[end] >= _MISSES and kind_of(sketch, end) != SPENT:
            _close(sketch, end, 0)
        end = sketch.next_end[end]


def walk(sketch: Sketch, left: int, entry: int, length: int, from_goal: bool) -> None:
    """One that does not fit may have been a wrong turn, or have had a wrong tag at one end."""
    is_ring = sketch.owner[left] == sketch.owner[entry]
    if is_ring:  # whichever exit the robot really took, this one leads nowhere else
        _close(sketch, entry, length)
        if left == entry:
            return
    fits = sketch.twin[left] in (0, entry) and sketch.twin[entry] in (0, left)
    if (is_ring or not fits) and not sketch.strikes[left] and not sketch.strikes[entry]:
        sketch.strikes[left] = sketch.strikes[entry] = 1
        return
    sketch.strikes[left] = sketch.strikes[entry] = 0
    if is_ring:
        _close(sketch, left, length)
        return
    if not fits:
        for end in (sketch.twin[left], sketch.twin[entry], left, entry):
            doubt(sketch, end)
    is_exhausted = not from_goal and _is_exhausted(sketch, left)
    if kind_of(sketch, entry) == SPENT and not is_exhausted:
        doubt(sketch, entry)
    settle(sketch, left, PASSAGE, length)
    settle(sketch, entry, SPENT if is_exhausted else PASSAGE, length)
    sketch.twin[left], sketch.twin[entry] = entry, left


def _is_exhausted(sketch: Sketch, left: int) -> bool:
    """Whether the place just left has nothing to offer but this end."""
    end = sketch.first_end[sketch.owner[left]]
    while end and (end == left or kind_of(sketch, end) == SPENT):
        end = sketch.next_end[end]
    return not end


def _close(sketch: Sketch, end: int, length: int) -> None:
    """If it was taken for a passage, its other end is worth another look."""
    if sketch.twin[sketch.twin[end]] == end:
        doubt(sketch, sketch.twin[end])
    sketch.twin[end] = 0
    settle(sketch, end, SPENT, length)


def set_back(sketch: Sketch, left: int, at_once: bool) -> None:
    """The robot was blocked, or cannot tell where it has come to. Each doubt makes the end less inviting."""
    if left and kind_of(sketch, left) != SPENT:
        sketch.strikes[left] += 1
        if at_once or sketch.strikes[left] >= _SETBACKS:
            doubt(sketch, left)
