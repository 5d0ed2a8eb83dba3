"""What a robot's body must offer. Simulated and physical robots implement the same two methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from node_daemon.protocol.errors import WaycairnError


class DriverError(WaycairnError):
    """The robot's body is silent, gone or makes no sense."""


class SilenceError(DriverError):
    """It has not answered in time, and may yet answer something else."""


class GoneError(DriverError):
    """The line to it has closed for good."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """Everything that a robot senses while it stands at a node."""

    tag: str | None
    """What names this node, such as the text of a QR code. None if there is none to read."""
    exits: Sequence[int]
    """The labels of the open exits, including the one that the robot came in by."""
    entry: int | None = None
    """The exit that it came in by. None when it was put down here."""
    distance: float = 0
    """How far it has travelled since the previous node."""
    at_goal: bool = False
    blocked: bool = False
    """The exit just tried was blocked, and the robot is back where it started."""
    restarted: bool = False
    """The robot was picked up and put down here, so what it remembers of its way no longer holds."""
    battery: float | None = None
    """In percent. It is shown to the operator."""


class Driver(Protocol):
    async def sense(self) -> Sighting:
        """Look round at the node where the robot stands."""

    async def follow(self, exit_label: int) -> None:
        """Leave by this exit and drive to the next node, through bends and back out of dead ends."""


@runtime_checkable
class HaltingDriver(Protocol):
    async def stand_still(self, ending: str) -> None:
        """Stop the wheels. `ending` is arrived, no-goal or stopped."""


@runtime_checkable
class GlancingDriver(Protocol):
    async def glance(self) -> Sighting:
        """Only the tag and the battery, and without moving. It stands in for `sense` while the robot waits."""


class Manner(NamedTuple):
    """How to follow an exit among other robots. Times count in the time that the robot takes for its own length."""

    at_node: int
    """How long to wait if the first place is taken, before reporting `blocked`."""
    on_the_way: int
    """How long to wait further on, before turning round."""
    after_turning: int
    """The same, once it has turned round for any reason."""
    aside: int | None
    """If given, go only just clear of the node, wait this long and turn round."""


@runtime_checkable
class TrafficDriver(Driver, Protocol):
    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        """Like `follow`. Back at the node without having reached the passage's end, the robot senses `blocked`."""
