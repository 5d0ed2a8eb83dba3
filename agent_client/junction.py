"""What a robot makes of the place where it stands, when its senses, its way or the node may fail it. No I/O."""

from dataclasses import dataclass, replace

from agent_client.drivers.interface import Sighting
from agent_client.policies.interface import NONE
from node_daemon.protocol.messages import Depart, Routing
from node_daemon.protocol.trial import Trial


@dataclass(slots=True)
class Junction:
    node: bytes | None
    """Its EUI-64, if the robot knows it."""
    sighting: Sighting
    labels: list[int]
    """The exits to choose from, rising. A policy's rows run parallel to these."""
    routing: Routing | None
    at_goal: bool

    def row(self, label: int | None) -> int:
        return self.labels.index(label) if label in self.labels else NONE


class Obstacles:
    """Where robots never meet, a way that is blocked on two tries running is as good as a dead end."""

    def __init__(self) -> None:
        self.tried: tuple[bytes | None, int] | None = None
        """The node just left, and the exit."""
        self._blocked: set[tuple[bytes | None, int]] = set()  # where the last try was

    def judge(self, sighting: Sighting) -> tuple[Sighting, list[int]]:
        """The sighting as the robot takes it, and the exits that are worth trying now."""
        labels = sorted(sighting.exits)
        if not self.tried:
            return sighting, labels
        node, label = self.tried
        if not sighting.blocked:
            self._blocked.discard(self.tried)
            return sighting, labels
        if self.tried in self._blocked:
            return replace(sighting, blocked=False, entry=label), labels
        if node:
            self._blocked.add(self.tried)
        return sighting, [each for each in labels if each != label] or labels


class StandIns:
    """What each silent node would now say, had it heard of this robot's visits alone."""

    def __init__(self) -> None:
        self._trials: dict[bytes, Trial] = {}

    def routing(self, node: bytes) -> Routing:
        return self._trials.setdefault(node, Trial(0)).routing(node)

    def take(self, depart: Depart) -> Depart:
        """Returns what is left for the real node. Marks made without knowing its own are of no use to others."""
        trial = self._trials[depart["node"]]
        trial.apply(trial.plan(depart))
        depart.pop("note", None)
        return {**depart, "revision": 0, "marks": {}, "node_marks": {}}
