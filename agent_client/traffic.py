"""Sharing narrow passages with robots that cannot be asked anything. No I/O. docs/bodies.md explains the rule.

Robots are interchangeable, so nobody waits to get past. One that meets a robot with more patience turns round and
carries on the way that the other is going, and the node holds the next few back from that exit. Every patience is
finite, and times count in the time that the robot takes for its own length.
"""

from collections.abc import Callable

from agent_client.drivers.interface import Manner
from agent_client.junction import Junction
from agent_client.policies.interface import NONE, Exit, Policy, Prospect
from agent_client.policy_runner import View
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARKS, MarkWrites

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


class _Holds:
    """Those of one visit, by row."""

    def __init__(self, junction: Junction) -> None:
        routing = junction.routing
        stored = dict(zip(routing["exits"], routing["marks"].get(HOLD, ()), strict=False)) if routing else {}
        self._given = [float(stored.get(label) or 0) for label in junction.labels]
        self.changed: dict[int, float] = {}

    def __getitem__(self, row: int) -> float:
        return min(self.changed.get(row, self._given[row]), _HELD_BACK[1])

    def marks(self) -> MarkWrites:
        edits = {row: hold for row, hold in self.changed.items() if hold != self._given[row]}
        return {HOLD: [edits.get(row) for row in range(len(self._given))]} if edits else {}


def check_can_give_way(policy: Policy) -> None:
    if not policy.can_give_way:
        raise InputError("the policy relies on going where it chose, so it cannot give way to other robots")
    if len(policy.exit_marks) >= MAX_MARKS or HOLD in policy.exit_marks:
        raise InputError(
            f"traffic needs the exit mark {HOLD}, so the policy may have {MAX_MARKS - 1} others at most"
        )


class Traffic:
    def __init__(self, policy: Policy, lanes: int, random: Callable[[], float]) -> None:
        check_can_give_way(policy)
        self._policy = policy
        self._lanes = lanes
        self._random = random
        self._first_entries: dict[bytes | None, int | None] = {}
        self._left_by: int | None = None
        self._diverted: Prospect | None = None  # what it took instead of the policy's choice
        self._steps_aside = False
        self._setbacks = 0  # since the robot last got to the end of a passage

    def steer(self, junction: Junction, view: View, wanted: int) -> tuple[int, Manner | None, MarkWrites]:
        """The row that the robot really takes, how it is to follow that, and the holds that it sets or lifts."""
        prospects, holds = self._prospects(junction, view), _Holds(junction)
        behind = self._take_in_news(junction, prospects, holds)
        row = wanted if wanted < 0 or junction.at_goal else self._divert(wanted, behind, prospects, holds)
        self._diverted = None if row == wanted else prospects[row]
        return row, self._manner(junction, prospects, row) if row >= 0 else None, holds.marks()

    def _take_in_news(self, junction: Junction, prospects: list[Prospect], holds: _Holds) -> int:
        """Set or lift a hold. Returns the row out of which others are about to come, or NONE."""
        if junction.sighting.blocked:
            self._setbacks += 1
            row = NONE if self._steps_aside else junction.row(self._left_by)
            if row != NONE and prospects[row] is Prospect.OPEN:
                holds.changed[row] = self._draw(_HELD_BACK)
            return row
        self._setbacks = 0
        row = junction.row(junction.sighting.entry)
        if row != NONE:
            holds.changed[row] = 0  # somebody has got through
        return row if self._diverted is Prospect.OUT else NONE

    def _divert(self, wanted: int, behind: int, prospects: list[Prospect], holds: _Holds) -> int:
        def is_held(row: int) -> bool:
            return prospects[row] is Prospect.OPEN and holds[row] > 0

        def preference(row: int) -> tuple[int, float]:
            rank = _HELD_PREFERENCE if is_held(row) else _PREFERENCE[prospects[row]]
            return rank if self._setbacks < _BOXED_IN else 0, self._random()

        if is_held(wanted):
            holds.changed[wanted] = holds[wanted] - 1  # so a hold expires without a clock
        elif wanted != behind:
            return wanted
        others = [row for row in range(len(prospects)) if row not in (wanted, behind)]
        return min(others, key=preference, default=wanted)

    def _manner(self, junction: Junction, prospects: list[Prospect], row: int) -> Manner:
        self._left_by, prospect = junction.labels[row], prospects[row]
        brings_news = prospect is Prospect.OUT or self._left_by == junction.sighting.entry
        if prospect is not Prospect.TRAIL and (junction.at_goal or Prospect.TRAIL in prospects):
            at_node = on_the_way = _AGAINST_TRAIL  # whoever comes toward the goal must not be turned away
        elif prospect is Prospect.TRAIL or (brings_news and not self._diverted):
            at_node = on_the_way = self._draw(_INSISTING)
        else:
            at_node, on_the_way = 1, self._draw(_YIELDING)
        queueing = _QUEUEING if self._lanes > 1 else 0
        self._steps_aside = self._diverted is Prospect.SPENT and self._setbacks < _BOXED_IN
        aside = 1 if self._steps_aside else None
        return Manner(at_node, on_the_way + queueing, self._draw(_TURNED) + queueing, aside)

    def _prospects(self, junction: Junction, view: View) -> list[Prospect]:
        if self._policy.prospect:
            prospects = [self._policy.prospect(exit, view.node) for exit in view.exits]
            if not all(isinstance(each, Prospect) for each in prospects):
                raise InputError(f"the policy's prospect must return a Prospect, and gave {prospects}")
            return prospects
        way_out = junction.row(self._first_entries.setdefault(junction.node, junction.sighting.entry))
        return [Prospect.OUT if row == way_out else _by_counts(exit) for row, exit in enumerate(view.exits)]

    def _draw(self, bounds: tuple[int, int]) -> int:
        return bounds[0] + int(self._random() * (bounds[1] - bounds[0] + 1))


def _by_counts(exit: Exit) -> Prospect:
    return Prospect.SPENT if 0 < exit.n <= -exit.gamma else Prospect.OPEN
