"""A robot's picture of the place where it stands allows for blocked passages and silent nodes. There is no I/O here."""

from dataclasses import dataclass, replace

from agent_client.drivers.interface import Sighting
from agent_client.policies.interface import NONE
from node_daemon.protocol.messages import Depart, Routing
from node_daemon.protocol.trial import Trial

_MAX_NAMED = 3  # so many EUI-64s fit into a report's reason


@dataclass(slots=True)
class Junction:
    """A junction is all that the robot knows of its place at one visit. `node` is the EUI-64, if it knows that."""

    node: bytes | None
    sighting: Sighting
    labels: list[int]
    """These are the exits to choose from, in rising order. A policy's row is an index into this list."""
    routing: Routing | None
    at_goal: bool

    def row(self, label: int | None) -> int:
        return self.labels.index(label) if label in self.labels else NONE


class Obstacles:
    """Where robots never meet, an exit that is blocked on two tries running counts as a dead end."""

    def __init__(self) -> None:
        # A try is a node and the exit by which the robot left it.
        self.last_try: tuple[bytes | None, int] | None = None
        self._blocked_tries: set[tuple[bytes | None, int]] = set()

    def interpret(self, sighting: Sighting) -> tuple[Sighting, list[int]]:
        """Return the sighting as the robot should take it, and the exits that are worth trying now."""
        labels = sorted(sighting.exits)
        if not self.last_try:
            return sighting, labels
        if not sighting.blocked:
            self._blocked_tries.discard(self.last_try)
            return sighting, labels
        node, tried = self.last_try
        if self.last_try in self._blocked_tries:  # act as if back from a dead end
            return replace(sighting, blocked=False, entry=tried), labels
        if node:
            self._blocked_tries.add(self.last_try)
        return sighting, [label for label in labels if label != tried] or labels


class SilentNodes:
    """A robot remembers which nodes have answered it.

    On a floor only the goal's node knows that it is the goal. So a node that has never answered may be the goal, and
    a search that has met such a node cannot tell that there is none.
    """

    def __init__(self) -> None:
        self.never_answered: dict[bytes, None] = {}  # in the order in which the robot met them
        self._is_goal: dict[bytes, bool] = {}  # what each of the others said last

    def record(self, node: bytes, routing: Routing | None) -> None:
        if routing:
            self._is_goal[node] = routing["goal"]
            self.never_answered.pop(node, None)
        elif node not in self._is_goal:
            self.never_answered[node] = None

    def is_goal(self, node: bytes | None) -> bool:
        """Tell whether the node said that it is the goal when it last answered."""
        return node is not None and self._is_goal.get(node, False)

    def reason_to_halt(self) -> str:
        names = [node.hex(":") for node in self.never_answered]
        reason = f"no answer from {', '.join(names[:_MAX_NAMED])}"
        if len(names) > _MAX_NAMED:
            reason += f" and {len(names) - _MAX_NAMED} more"
        return reason


class StandIns:
    """A stand-in answers in place of a silent node, as that would if it had heard only of this robot's visits."""

    def __init__(self) -> None:
        self._trials: dict[bytes, Trial] = {}

    def routing(self, node: bytes) -> Routing:
        return self._trials.setdefault(node, Trial(0)).routing(node)

    def absorb(self, depart: Depart) -> Depart:
        """Apply a departure to the stand-in, and return its counts alone for the real node.

        Marks that were made without knowing the real node's own are of no use to other robots.
        """
        trial = self._trials[depart["node"]]
        trial.apply(trial.plan(depart))
        depart.pop("note", None)
        return {**depart, "revision": 0, "marks": {}, "node_marks": {}}
