"""A robot's picture of the place where it stands allows for blocked passages. There is no I/O here."""

from dataclasses import dataclass, replace

from agent_client.drivers.interface import Sighting
from agent_client.policies.interface import NONE
from node_daemon.protocol.messages import Routing


@dataclass(slots=True)
class Junction:
    """A junction is all that the robot knows of its place at one visit. `node` is the EUI-64, if it knows that."""

    node: bytes | None
    sighting: Sighting
    labels: list[int]
    """These are the exits to choose from, in rising order. A policy's row is an index into this list."""
    routing: Routing | None
    at_goal: bool

    @property
    def is_stopped(self) -> bool:
        """The node says that the operator has stopped the trial."""
        return bool(self.routing and self.routing["stopped"])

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
