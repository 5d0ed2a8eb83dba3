"""Sharing narrow passages with robots that cannot be asked anything. No I/O.

A blocked robot waits for as long as its patience lasts, and then turns round. A robot that is on its way out of
somewhere has more patience than one on its way in, so the second gives way: it backs to its node, steps aside into
another exit, and visits the node again once the other has passed and left its marks. Every patience is finite and
drawn at random, so no standoff lasts. Times count in the time that the robot takes for its own length.
"""

from collections.abc import Callable, Sequence

from agent_client.drivers.interface import Manner
from agent_client.policies.interface import GAMMA, Array, N

_YIELDING, _INSISTING, _TURNED = (
    (1, 1),
    (3, 4),
    (4, 6),
)  # the least patience, and how many values it is drawn from
_ASIDE = 1
_ORDINARY_SETBACKS = 2  # more recent ones than this mean a jam
_CALMING = 0.95  # what is left of a robot's frustration after each whole passage
_STUBBORNNESS, _PARKING = 8, 5  # the most extra patience, and the most extra time aside, per setback in a jam
_MOST_STUBBORN_INWARD = 12
_TWO_LANES = 8  # with a lane each way, a robot in a corridor is merely queueing


class Traffic:
    def __init__(self, lanes: int, random: Callable[[], float]) -> None:
        self._lanes = lanes
        self._random = random
        self._came_in: int | None = None
        self._ways_out: dict[bytes | None, int | None] = {}  # the exit by which it first entered each node
        self._aside = self._parks = False
        self._frustration = 0.0  # setbacks too, but fading slowly
        self._setbacks = 0  # since the robot last got to the end of a passage

    def side_exit(
        self, blocked: int | None, entry: int | None, labels: Sequence[int], exits: Array
    ) -> int | None:
        """The row to step aside into, after the exit `blocked` was given up. None leaves the choice to the policy."""
        was_aside, self._aside = self._aside, False
        if blocked is None:
            self._came_in, self._setbacks = entry, 0
            self._frustration *= _CALMING
            return None
        self._setbacks += 1
        self._frustration += not was_aside
        rows = [row for row, label in enumerate(labels) if label != blocked]
        if not rows or (was_aside and self._setbacks < 3) or (was_aside and self._random() < 0.5):
            return None

        def demand(row: int) -> float:
            """Whoever comes out will hardly want an exit from which everybody has come back."""
            spent = exits[row, N] > 0 and exits[row, N] + exits[row, GAMMA] <= 0
            return (
                2 if labels[row] == self._came_in else 0 if spent else 1
            ) + self._random() * self._setbacks

        row = min(rows, key=demand)
        self._aside = bool(
            exits[row, N] > 0 or labels[row] == self._came_in
        )  # an untried exit is worth its whole length
        self._parks = bool(
            self._aside and exits[row, N] + exits[row, GAMMA] <= 0 and labels[row] != self._came_in
        )
        return row

    def manner(self, node: bytes | None, entry: int | None, chosen: int | None) -> Manner:
        """In a lasting jam a few must outwait the rest, and others keep out of it, or all turn round together."""
        on_way_out = chosen == self._ways_out.setdefault(node, entry)
        jam = max(self._frustration - _ORDINARY_SETBACKS, 0)
        insists = on_way_out or (self._setbacks > 3 and self._random() < 0.3)
        patience = self._draw(_INSISTING if insists and not self._aside else _YIELDING)
        stubborn = 0 if self._aside else int(_STUBBORNNESS * jam * self._random() ** 3)
        if (
            not on_way_out
        ):  # enough to win a passage that is entered from both ends, too little to shut others in
            stubborn = min(stubborn, _MOST_STUBBORN_INWARD)
        wait = _ASIDE + (int(_PARKING * jam * self._random()) if self._parks else 0)
        queueing = _TWO_LANES if self._lanes > 1 else 0
        on_the_way, after_turning = patience + stubborn + queueing, self._draw(_TURNED) + queueing
        return Manner(patience, on_the_way, after_turning, wait if self._aside else None)

    def _draw(self, choices: tuple[int, int]) -> int:
        return choices[0] + int(self._random() * choices[1])
