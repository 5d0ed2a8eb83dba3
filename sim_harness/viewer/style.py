"""What the page and the exports both draw by: the sizes of things, and the sign of each kind of happening."""

import math
from typing import NamedTuple

from sim_harness.drawing.shapes import Point

# Radii and widths, as shares of the floor's `mark`. Traffic grows by its `growth` each time that it doubles.
SIZES = {
    "node": 0.1,
    "end": 0.36,
    "robot": 0.22,
    "outline": 0.05,
    "core": 0.12,
    "apart": 0.1,
    "sign": 0.26,
    "sealed": 0.5,
    "trail": 0.24,
    "traffic": 0.12,
    "growth": 0.07,
    "doublings": 5,
}


class Kind(NamedTuple):
    name: str
    meaning: str
    sign: list[list[Point]]
    """Lines within the square from -1, -1 to 1, 1."""
    is_fault: bool = True


def _lines(text: str) -> list[list[Point]]:
    """Each point is two digits, from 00 at the top left to 44."""
    return [
        [(int(x) / 2 - 1, int(y) / 2 - 1) for x, y in map(list, line.split())] for line in text.split(",")
    ]


def _arc(first: int, last: int) -> list[Point]:
    angles = map(math.radians, range(first, last + 1, 20))
    return [(round(math.sin(angle), 2), round(-math.cos(angle), 2)) for angle in angles]


_RING = _arc(0, 360)
KINDS = {
    "touch": Kind(
        "first touch",
        "The first robot stands at the goal. It may leave again, to tell the others.",
        _lines("04 00 41 02"),
        False,
    ),
    "arrival": Kind("arrival", "A robot comes to rest at the goal.", _lines("02 24 40"), False),
    "gave-up": Kind("gave up", "A robot stops for good, away from the goal.", _lines("00 40, 20 24"), False),
    "stop": Kind("stop", "The operator has stopped the trial.", _lines("10 30 41 43 34 14 03 01 10"), False),
    "back-off": Kind(
        "back-off",
        "A robot finds its way taken, and turns round.",
        _lines("44 41 30 20 11 14, 03 14 23"),
        False,
    ),
    "drop": Kind(
        "dropped message", "A message was lost, and had to be sent again.", _lines("20 24, 02 24 42")
    ),
    "duplicate": Kind("repeated message", "A request came twice. It counts once.", _lines("10 14, 30 34")),
    "delay": Kind("late message", "A message came after its deadline.", _lines("00 40 04 44 00")),
    "restart": Kind(
        "restart", "The node crashed, and came back with its memory.", [_arc(40, 320), *_lines("20 22")]
    ),
    "wipe": Kind("wiped node", "The node has lost its memory.", _lines("00 40 44 04 00")),
    "dead-nodes": Kind("dead node", "The node never answers.", _lines("00 44, 04 40")),
    "lost-robots": Kind(
        "lost robot",
        "The robot has stopped for good, or was not heard of again.",
        _lines("20 24, 01 41, 14 34"),
    ),
    "misread": Kind("overlooked exit", "The robot did not see one of the exits.", _lines("02 20 42 24 02")),
    "wrong-turn": Kind(
        "wrong turn", "The robot took another exit than it meant to.", _lines("04 01 41, 30 41 32")
    ),
    "blocked": Kind("closed passage", "The passage is closed from now on.", [_RING, *_lines("02 42")]),
    "unread-tag": Kind("unread tag", "The robot could not read the tag this time.", _lines("20 44 04 20")),
    "wrong-tag": Kind(
        "wrong tag", "The robot read another node's tag, and visited that.", _lines("01 41, 03 43, 30 14")
    ),
    "no-tag": Kind("no tag", "No robot can read a tag here.", _lines("00 40 24 00")),
    "unseen-goal": Kind(
        "unseen goal",
        "The robot cannot sense the goal, so only the node can tell it.",
        _lines("04 00 41 02, 24 42"),
    ),
    "silent": Kind(
        "silent board", "The board does not answer the watcher.", [_RING, *_lines("11 33, 13 31")]
    ),
    "unwell": Kind("unwell board", "The board gives a warning.", [_RING, *_lines("21 22, 23 23")]),
}
UNKNOWN_KIND = Kind("fault", "A kind that this release does not know.", [_RING])
