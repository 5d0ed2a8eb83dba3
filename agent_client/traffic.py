"""Sharing narrow passages with robots that cannot be asked anything. No I/O. docs/bodies.md explains the rule.

Robots are interchangeable, so nobody waits to get past. One that meets a robot with more patience turns round and
carries on the way that the other is going, and the node holds the next few back from that exit. Every patience is
finite, and times count in the time that the robot takes for its own length.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from agent_client.drivers.interface import Manner, Sighting
from agent_client.policies.interface import GAMMA, Array, N, Policy, Prospect
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARKS, Routing

HOLD = "traffic_hold"
"""The exit mark that says how many more robots are to be kept from entering."""

# Each is drawn from its range, both ends included. The gaps between the first three settle who gives way.
_AGAINST_TRAIL, _YIELDING, _INSISTING = 1, (2, 3), (6, 17)
_TURNED = (1, 3)
_HELD_BACK = (1, 3)
_QUEUEING = 4  # extra patience with a lane each way, where whoever is ahead is going the same way
_BOXED_IN = 4  # setbacks in a row, after which any other exit will do, and is followed to its end
_PREFERENCE = {Prospect.TRAIL: 0, Prospect.OPEN: 0, Prospect.OUT: 1, Prospect.SPENT: 3}
_HELD_PREFERENCE = 2


@dataclass(slots=True)
class Junction:
    """The node of one visit, as the traffic rule sees it. The lists run parallel to `labels`."""

    node: bytes | None
    sighting: Sighting
    labels: list[int]
    at_goal: bool
    holds: list[float]
    """As the node gave them."""
    changed: dict[int, float] = field(default_factory=dict)
    prospects: list[Prospect] = field(default_factory=list)

    @classmethod
    def read(
        cls, node: bytes | None, sighting: Sighting, labels: list[int], at_goal: bool, routing: Routing | None
    ) -> Self:
        stored = dict(zip(routing["exits"], routing["marks"].get(HOLD, ()), strict=False)) if routing else {}
        return cls(node, sighting, labels, at_goal, [stored.get(label) or 0 for label in labels])

    def row(self, label: int | None) -> int | None:
        return self.labels.index(label) if label in self.labels else None

    def hold(self, row: int) -> float:
        return min(self.changed.get(row, self.holds[row]), _HELD_BACK[1])

    def is_held(self, row: int) -> bool:
        return self.prospects[row] is Prospect.OPEN and self.hold(row) > 0

    def marks(self) -> dict[str, list[float | None]]:
        """The changed holds, in the form of a departure."""
        edits = {row: hold for row, hold in self.changed.items() if hold != self.holds[row]}
        return {HOLD: [edits.get(row) for row in range(len(self.labels))]} if edits else {}


class Traffic:
    def __init__(self, policy: Policy, lanes: int, random: Callable[[], float]) -> None:
        if len(policy.exit_marks) >= MAX_MARKS or HOLD in policy.exit_marks:
            raise InputError(
                f"traffic needs the exit mark {HOLD}, so the policy may have {MAX_MARKS - 1} others at most"
            )
        self._policy = policy
        self._lanes = lanes
        self._random = random
        self.forget()

    def forget(self) -> None:
        self._first_entries: dict[bytes | None, int | None] = {}
        self._left_by: int | None = None
        self._diverted: Prospect | None = None  # what it took instead of the policy's choice
        self._steps_aside = False
        self._setbacks = 0  # since the robot last got to the end of a passage

    def divert(self, junction: Junction, wanted: int, exits: Array, node_marks: Array) -> int | None:
        """The row to take instead of the policy's, or None. The arrays are as the policy has left them."""
        junction.prospects = self._prospects(junction, exits, node_marks)
        behind = self._take_in_news(junction)
        self._diverted = None
        if wanted < 0 or junction.at_goal:
            return None
        if junction.is_held(wanted):
            junction.changed[wanted] = junction.hold(wanted) - 1  # so a hold expires without a clock
        elif wanted != behind:
            return None

        def preference(row: int) -> tuple[int, float]:
            rank = _HELD_PREFERENCE if junction.is_held(row) else _PREFERENCE[junction.prospects[row]]
            return rank if self._setbacks < _BOXED_IN else 0, self._random()

        others = [row for row in range(len(exits)) if row not in (wanted, behind)]
        if not others:
            return None
        row = min(others, key=preference)
        self._diverted = junction.prospects[row]
        return row

    def manner(self, junction: Junction, row: int) -> Manner:
        self._left_by, prospect = junction.labels[row], junction.prospects[row]
        brings_news = prospect is Prospect.OUT or self._left_by == junction.sighting.entry
        if prospect is not Prospect.TRAIL and (junction.at_goal or Prospect.TRAIL in junction.prospects):
            at_node = on_the_way = _AGAINST_TRAIL  # whoever comes toward the goal must not be turned away
        elif prospect is Prospect.TRAIL or (brings_news and not self._diverted):
            at_node = on_the_way = self._draw(_INSISTING)
        else:
            at_node, on_the_way = 1, self._draw(_YIELDING)
        queueing = _QUEUEING if self._lanes > 1 else 0
        self._steps_aside = self._diverted is Prospect.SPENT and self._setbacks < _BOXED_IN
        aside = 1 if self._steps_aside else None
        return Manner(at_node, on_the_way + queueing, self._draw(_TURNED) + queueing, aside)

    def _take_in_news(self, junction: Junction) -> int | None:
        """Set or lift a hold. Returns the row out of which others are about to come, if the robot knows one."""
        if junction.sighting.blocked:
            self._setbacks += 1
            row = None if self._steps_aside else junction.row(self._left_by)
            if row is not None and junction.prospects[row] is Prospect.OPEN:
                junction.changed[row] = self._draw(_HELD_BACK)
            return row
        self._setbacks = 0
        row = junction.row(junction.sighting.entry)
        if row is not None:
            junction.changed[row] = 0  # somebody has got through
        return row if self._diverted is Prospect.OUT else None

    def _prospects(self, junction: Junction, exits: Array, node_marks: Array) -> list[Prospect]:
        rows = range(len(junction.labels))
        if self._policy.prospect:
            return [self._policy.prospect(exits, row, node_marks) for row in rows]
        way_out = junction.row(self._first_entries.setdefault(junction.node, junction.sighting.entry))
        return [Prospect.OUT if row == way_out else _by_counts(exits, row) for row in rows]

    def _draw(self, bounds: tuple[int, int]) -> int:
        return bounds[0] + int(self._random() * (bounds[1] - bounds[0] + 1))


def _by_counts(exits: Array, row: int) -> Prospect:
    return Prospect.SPENT if 0 < exits[row, N] <= -exits[row, GAMMA] else Prospect.OPEN
