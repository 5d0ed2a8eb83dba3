"""A driver is the interface to a robot's body. Simulated and physical robots implement the same two methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from node_daemon.protocol.errors import InputError, WaycairnError
from node_daemon.protocol.messages import Routing


class DriverError(WaycairnError):
    """The robot's body is silent, gone or makes no sense."""


class SilenceError(DriverError):
    """The body has not answered in time, and may yet answer something else."""


class GoneError(DriverError):
    """The line to the body has closed for good."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A sighting is everything that a robot senses while it stands at a node."""

    tag: str | None
    """The tag names this node, as the text of a QR code may. It is None if there is none to read."""
    exits: Sequence[int]
    """These are the labels of the open exits, including the one that the robot came in by."""
    entry: int | None = None
    """The robot came in by this exit. It is None when the robot was put down here."""
    distance: float = 0
    """The robot has travelled this far since the previous node."""
    at_goal: bool = False
    blocked: bool = False
    """The exit just tried was blocked, and the robot is back where it started."""
    restarted: bool = False
    """The robot was picked up and put down here, so what it remembers of its route no longer holds."""
    battery: float | None = None
    """The battery's charge, in percent, is shown to the operator."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.distance):
            raise InputError(f"a sighting's distance must be a finite number, and not {self.distance}")


class Driver(Protocol):
    async def sense(self) -> Sighting:
        """Look round at the node where the robot stands."""

    async def follow(self, exit_label: int) -> None:
        """Leave by this exit and drive to the next node, through bends and back out of dead ends."""


class ExitNamingDriver(Protocol):
    def name_exits(self, routing: Routing) -> Sighting:
        """Return the last sighting again, with its exits labelled as the node's reply has them."""


@runtime_checkable
class HaltingDriver(Protocol):
    async def stand_still(self, ending: str) -> None:
        """Stop the wheels. `ending` is arrived, no-goal or stopped. A move under way is cancelled first."""


@runtime_checkable
class GlancingDriver(Protocol):
    async def glance(self) -> Sighting:
        """Read only the tag and the battery, without moving. This stands in for `sense` while the robot waits."""


class Manner(NamedTuple):
    """A manner says how to follow an exit among other robots. Times count in the time to drive one's own length."""

    at_node: int
    """The robot waits this long if the first place is taken, and then reports `blocked`."""
    on_the_way: int
    """The robot waits this long further on in the passage, and then turns round."""
    after_turning: int
    """This wait replaces `on_the_way` once it has turned round for any reason."""
    aside: int | None
    """If this is given, it goes only just clear of the node, waits this long and turns round."""


@runtime_checkable
class TrafficDriver(Driver, Protocol):
    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        """Drive as in `follow`. A robot that comes back without having reached the passage's end senses `blocked`."""
