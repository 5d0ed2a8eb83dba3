"""The traffic rule lets robots share narrow passages without talking. It does no I/O. See docs/reference/bodies.md.

Two robots that meet head-on never pass: each waits for a time, its *patience*, and the first to run out turns round.
Patience depends on what the policy expects of the exit (its `Prospect`): a robot that knows a route to the goal, or
returns from a finished branch, outlasts a searcher. Its unit is the time that a robot takes to drive its own length.

The robot that turned round comes back to its node `blocked`, with the other one behind it. It leaves a *hold* on that
exit, which turns the next few robots away, and takes another exit than its policy chose. If the new exit leads back
toward the maze's entrance, it keeps ahead of its pursuer at the next node too, so a whole queue drains from a branch.

Ferries meet all the time, and must get past each other. The one that is bound for the goal gives way, by a side exit.
"""

from collections.abc import Callable

from agent_client.drivers.interface import Manner
from agent_client.junction import Junction
from agent_client.policies.interface import NONE, Policy, Prospect, Task
from agent_client.policy_runner import View
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import MAX_MARKS, MarkWrites

HOLD = "traffic_hold"
"""This exit mark says how many more robots are to be kept from entering."""
_MAX_HOLD = 3

# A patience is drawn from its range, both ends included. The gaps between the first three decide who gives way.
_LEAST_PATIENCE = 1
_YIELDING = (2, 3)
_INSISTING = (6, 17)
_AFTER_TURNING = (1, 3)
# A ferry that has turned round outlasts those that queue behind it. One in a dead end has no way to give.
_HOMEWARD, _FERRY_AFTER_TURNING, _CORNERED = (2, 4), (3, 6), (14, 20)
_QUEUEING = 4  # extra patience with two lanes, where whoever is ahead is going in the same direction
_BOXED_IN = 4  # setbacks in a row, after which any other exit will do, and is followed to its end
# A diverted robot takes an exit of the lowest rank.
_RANKS = {Prospect.TRAIL: 0, Prospect.OPEN: 0, Prospect.OUT: 1, Prospect.SPENT: 3}
_HELD_RANK = 2


def check_can_give_way(policy: Policy) -> None:
    if not policy.can_give_way:
        raise InputError("the policy relies on going where it chose, so it cannot give way to other robots")
    if len(policy.exit_marks) >= MAX_MARKS or HOLD in policy.exit_marks:
        raise InputError(
            f"traffic needs the exit mark {HOLD}, so the policy may have {MAX_MARKS - 1} others at most"
        )


class Traffic:
    """This class applies the traffic rule for one robot. Its lists of prospects and holds have an entry per row."""

    def __init__(self, policy: Policy, lanes: int, random: Callable[[], float]) -> None:
        check_can_give_way(policy)
        self._policy = policy
        self._queueing = _QUEUEING if lanes > 1 else 0
        self._random = random
        self._first_entries: dict[bytes | None, int | None] = {}  # by node
        self._left_by: int | None = None
        self._came_by: int | None = None  # of a ferry, unless it was giving way
        self._diverted_to: Prospect | None = None  # what it last took, unless that was the policy's choice
        self._steps_aside = False
        self._setbacks = 0  # since the robot last got to the end of a passage

    def steer(self, junction: Junction, view: View, wanted: int) -> tuple[int, Manner | None, MarkWrites]:
        """Return the row that the robot really takes, how it is to follow that, and the holds that it sets or lifts."""
        is_ferry = view.visit.task is Task.FERRY
        prospects = self._ferry_prospects(junction, wanted) if is_ferry else self._prospects(junction, view)
        stored_holds = _read_holds(junction)
        holds = stored_holds.copy()
        pursuer_row = self._record_arrival(junction, prospects, holds)
        row = wanted
        if wanted >= 0 and (is_ferry or not junction.at_goal):
            row = self._free_row(wanted, pursuer_row, prospects, holds)
        self._diverted_to = None if row == wanted else prospects[row]
        manner = None
        if row >= 0:
            self._left_by = junction.labels[row]
            if is_ferry:
                manner = self._ferry_manner(junction, view.visit.homeward)
            else:
                manner = self._manner(junction, prospects, row)
        if holds == stored_holds:
            return row, manner, {}
        edits = [None if new == old else new for new, old in zip(holds, stored_holds, strict=True)]
        return row, manner, {HOLD: edits}

    def _record_arrival(self, junction: Junction, prospects: list[Prospect], holds: list[float]) -> int:
        """Set or lift the hold on the exit that the robot came out of. Return its row if others follow, else NONE."""
        if junction.sighting.blocked:
            self._setbacks += 1
            row = NONE if self._steps_aside else junction.row(self._left_by)
            if row != NONE and prospects[row] is Prospect.OPEN:
                holds[row] = self._draw(1, _MAX_HOLD)
            return row
        self._setbacks = 0
        row = junction.row(junction.sighting.entry)
        if row != NONE:
            holds[row] = 0  # somebody has got through
        return row if self._diverted_to is Prospect.OUT else NONE

    def _free_row(self, wanted: int, pursuer_row: int, prospects: list[Prospect], holds: list[float]) -> int:
        """Return the wanted row, unless it is held or a pursuer comes out of it. Then return the best other one."""

        def is_held(row: int) -> bool:
            return prospects[row] is Prospect.OPEN and holds[row] > 0

        def rank(row: int) -> int:
            if self._setbacks >= _BOXED_IN:
                return 0
            return _HELD_RANK if is_held(row) else _RANKS[prospects[row]]

        if is_held(wanted):
            holds[wanted] = min(holds[wanted], _MAX_HOLD) - 1  # so a hold expires without a clock
        elif wanted != pursuer_row:
            return wanted
        others = [row for row in range(len(prospects)) if row not in (wanted, pursuer_row)]
        return min(others, key=lambda row: (rank(row), self._random()), default=wanted)

    def _manner(self, junction: Junction, prospects: list[Prospect], row: int) -> Manner:
        """Draw the robot's patience for this row, and remember whether it only steps aside."""
        prospect = prospects[row]
        brings_news = prospect is Prospect.OUT or self._left_by == junction.sighting.entry
        if prospect is not Prospect.TRAIL and (junction.at_goal or Prospect.TRAIL in prospects):
            at_node = in_passage = _LEAST_PATIENCE  # whoever comes toward the goal must not be turned away
        elif prospect is Prospect.TRAIL or (brings_news and not self._diverted_to):
            at_node = in_passage = self._draw(*_INSISTING)
        else:
            at_node = _LEAST_PATIENCE
            in_passage = self._draw(*_YIELDING)
        self._steps_aside = self._diverted_to is Prospect.SPENT and self._setbacks < _BOXED_IN
        aside = _LEAST_PATIENCE if self._steps_aside else None
        after_turning = self._draw(*_AFTER_TURNING)
        return Manner(at_node, in_passage + self._queueing, after_turning + self._queueing, aside)

    def _prospects(self, junction: Junction, view: View) -> list[Prospect]:
        """Ask the policy what lies beyond each exit. If it cannot say, go by the counts and the robot's first entry."""
        if self._policy.prospect:
            prospects = [self._policy.prospect(exit, view.node) for exit in view.exits]
            if not all(isinstance(each, Prospect) for each in prospects):
                raise InputError(f"the policy's prospect must return a Prospect, and gave {prospects}")
            return prospects
        # An exit is spent once all who took it have come back.
        prospects = [Prospect.SPENT if 0 < exit.n <= -exit.gamma else Prospect.OPEN for exit in view.exits]
        first_entry = self._first_entries.setdefault(junction.node, junction.sighting.entry)
        if first_entry in junction.labels:
            prospects[junction.row(first_entry)] = Prospect.OUT
        return prospects

    def _ferry_prospects(self, junction: Junction, wanted: int) -> list[Prospect]:
        """A ferry that gives way turns aside if it can, since the other robot is bound for where it came from."""
        if not junction.sighting.blocked:
            self._came_by = None if self._diverted_to else junction.sighting.entry
        prospects = [Prospect.OUT if label == self._came_by else Prospect.OPEN for label in junction.labels]
        if wanted >= 0:
            prospects[wanted] = Prospect.TRAIL
        return prospects

    def _ferry_manner(self, junction: Junction, is_homeward: bool) -> Manner:
        """Draw a ferry's patience. It does not wait long on a node, since that keeps the others from turning aside."""
        at_node = _LEAST_PATIENCE
        if len(junction.labels) == 1:
            at_node = in_passage = self._draw(*_CORNERED)
        elif is_homeward or self._diverted_to:
            in_passage = self._draw(*_HOMEWARD)
        else:
            in_passage = _LEAST_PATIENCE
        after_turning = self._draw(*_FERRY_AFTER_TURNING)
        return Manner(at_node, in_passage + self._queueing, after_turning + self._queueing, None)

    def _draw(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))


def _read_holds(junction: Junction) -> list[float]:
    routing = junction.routing
    stored = dict(zip(routing["exits"], routing["marks"].get(HOLD, ()), strict=False)) if routing else {}
    return [float(stored.get(label) or 0) for label in junction.labels]
