"""The page and the exports both draw by these sizes, and by these icons for the kinds of event on the timeline."""

import math
from typing import NamedTuple

from sim_harness.drawing.shapes import Point

# Sizes are shares of the floor's `marker`. Traffic widens by `growth` each time that it doubles.
_RADII = {"node": 0.1, "end": 0.36, "robot": 0.22, "core": 0.15, "scatter": 0.1, "icon": 0.26}
_WIDTHS = {"outline": 0.05, "sealed": 0.5, "trail": 0.24, "traffic": 0.12, "growth": 0.07}
SIZES = {**_RADII, **_WIDTHS, "doublings": 5}
_ARC_DEGREES = {"ring": range(0, 361, 20), "open-ring": range(40, 321, 20)}


class EventKind(NamedTuple):
    name: str
    meaning: str
    strokes: str
    """Commas part the icon's lines. A line is an arc's name, or points of two digits from 00 at the top left to 44."""
    is_fault: bool = True

    def icon(self) -> list[list[Point]]:
        """Return the icon's lines, within the square from -1, -1 to 1, 1."""
        return [_line(text) for text in self.strokes.split(", ")]


def _line(text: str) -> list[Point]:
    if text in _ARC_DEGREES:
        angles = map(math.radians, _ARC_DEGREES[text])
        return [(round(math.sin(angle), 2), round(-math.cos(angle), 2)) for angle in angles]
    return [(int(digits[0]) / 2 - 1, int(digits[1]) / 2 - 1) for digits in text.split()]


_NOT_FAULTS = {
    "touch": (
        "first arrival",
        "The first robot stands at the goal. It may leave again, to tell the others.",
        "04 00 41 02",
    ),
    "arrival": ("arrival", "A robot comes to rest at the goal.", "02 24 40"),
    "done": ("done", "A robot takes the maze for covered, and stops.", "02 13 40, 04 44"),
    "close": (
        "passage closes",
        "Robots cannot enter this passage until it opens.",
        "01 41 43 03 01, 11 33, 13 31",
    ),
    "open": ("passage opens", "The passage is open again.", "ring"),
    "goal": ("goal moves", "The goal is here from now on.", "02 42, 31 42 33"),
    "gave-up": ("gave up", "A robot stops for good, away from the goal.", "00 40, 20 24"),
    "stop": ("stop", "The operator has stopped the trial.", "10 30 41 43 34 14 03 01 10"),
    "wait": ("wait", "A robot stands still, because its way is not free.", "00 10 14 04 00, 30 40 44 34 30"),
    "held-up": ("blocked at a node", "A robot cannot get off its node, and chooses again.", "02 32, 40 44"),
    "back-off": ("back-off", "A robot finds its way taken, and turns round.", "44 41 30 20 11 14, 03 14 23"),
}
_FAULTS = {
    "drop": ("dropped message", "A message was lost, and had to be sent again.", "20 24, 02 24 42"),
    "duplicate": ("repeated message", "A request came twice. It counts once.", "10 14, 30 34"),
    "delay": ("late message", "A message came after its deadline.", "00 40 04 44 00"),
    "restart": ("restart", "The node crashed, and came back with its memory.", "open-ring, 20 22"),
    "wipe": ("wiped node", "The node has lost its memory.", "00 40 44 04 00"),
    "dead-nodes": ("dead node", "The node never answers.", "00 44, 04 40"),
    "lost-robots": (
        "lost robot",
        "The robot has stopped for good, or was not heard of again.",
        "20 24, 01 41, 14 34",
    ),
    "misread": ("overlooked exit", "The robot did not see one of the exits.", "02 20 42 24 02"),
    "wrong-turn": ("wrong turn", "The robot took another exit than it meant to.", "04 01 41, 30 41 32"),
    "blocked": ("closed passage", "The passage is closed from now on.", "ring, 02 42"),
    "wrong-odometer": (
        "wrong odometer",
        "The robot's distances are far too long or short.",
        "01 03, 02 42, 41 43",
    ),
    "turned": ("turned robot", "The robot was put down a quarter turn off.", "ring, 21 22 32"),
    "unread-tag": ("unread tag", "The robot could not read the tag this time.", "20 44 04 20"),
    "wrong-tag": ("wrong tag", "The robot read another node's tag, and visited that.", "01 41, 03 43, 30 14"),
    "no-tag": ("no tag", "No robot can read a tag here.", "00 40 24 00"),
    "unseen-goal": (
        "unseen goal",
        "The robot cannot sense the goal, so only the node can tell it.",
        "04 00 41 02, 24 42",
    ),
    "silent": ("silent board", "The board does not answer the watcher.", "ring, 11 33, 13 31"),
    "unwell": ("unwell board", "The board gives a warning.", "ring, 21 22, 23 23"),
}
EVENT_KINDS = {
    kind: EventKind(*row, is_fault=kind in _FAULTS) for kind, row in (_NOT_FAULTS | _FAULTS).items()
}
UNKNOWN_KIND = EventKind("fault", "A kind that this release does not know.", "ring")
