"""This driver serves any firmware that speaks the JSON-lines protocol of docs/reference/firmware.md.

`sense` is repeated until it is answered. `follow` is never repeated, since the firmware may have carried it out.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agent_client.drivers.compass import is_between, snap, snap_all
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import DriverError, Manner, Sighting, SilenceError
from agent_client.drivers.json_requests import Requests
from node_daemon.protocol.errors import first_problem, printable
from node_daemon.protocol.messages import MAX_EXITS

_MAX_LOOKS = 4
_MAX_STALLS = 8
_SAID_ONCE = {"entry", "distance", "blocked", "restarted"}  # a firmware may clear these when it has told them

_log = logging.getLogger(__name__)


class Senses(BaseModel):
    """This model checks a firmware's answer to `sense`. Its exits and entry are raw compass readings."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    id: int
    exits: Annotated[list[float], Field(max_length=MAX_EXITS)]
    tag: str | int | None = None
    position: tuple[int, int] | None = None
    entry: float | None = None
    distance: Annotated[float, Field(le=1e9)] = 0
    at_goal: bool = False
    blocked: bool = False
    restarted: bool = False
    battery: Any = None

    @classmethod
    def read(cls, reply: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate({key: value for key, value in reply.items() if value is not None})
        except ValidationError as error:
            raise DriverError(f"the robot's answer to `sense` is wrong: {first_problem(error)}") from None

    def unclear_headings(self, directions: Sequence[int]) -> list[float]:
        """Return the headings that lie between two directions."""
        headings = self.exits if self.entry is None else [*self.exits, self.entry]
        return [heading for heading in headings if is_between(heading, directions)]

    def sighting(self, directions: Sequence[int]) -> Sighting:
        tag = None if self.tag is None else str(self.tag)
        if tag is None and self.position:
            tag = "{},{}".format(*self.position)
        exits = snap_all(self.exits, directions)
        entry = None if self.entry is None else snap(self.entry, directions)
        distance = max(self.distance, 0)
        battery = self.battery if type(self.battery) in (int, float) and 0 <= self.battery <= 100 else None
        return Sighting(tag, exits, entry, distance, self.at_goal, self.blocked, self.restarted, battery)


class JsonDriver:
    def __init__(self, lines: Lines, directions: Sequence[int]) -> None:
        self._requests = Requests(lines)
        self._directions = directions
        self._last: Sighting | None = None
        self._follow_unanswered = False
        self._stalls = 0  # tries in a row that left it where it was
        self._unknown_keys: set[str] = set()

    async def sense(self) -> Sighting:
        """Return what the robot senses. After an unanswered `follow`, allow for its not having moved at all."""
        before = self._last
        self._last = await self._look()
        is_unmoved = self._follow_unanswered and before and before.tag == self._last.tag
        self._follow_unanswered = False
        self._stalls = self._stalls + 1 if is_unmoved else 0
        if self._stalls >= _MAX_STALLS:
            trouble = f"the robot has got nowhere on {self._stalls} tries, and answered none"
            raise DriverError(f"{trouble}; do its motors reset it?")
        if is_unmoved and before and before.entry == self._last.entry:  # it repeats how it came here before
            return replace(self._last, entry=None, distance=0, blocked=False)
        return self._last

    async def _look(self) -> Sighting:
        """Ask `sense` again while the answer is wrong or unclear, or `follow` would queue. At last, unclear will do."""
        earlier: dict[str, Any] = {}
        usable: Sighting | None = None
        for _ in range(_MAX_LOOKS):
            reply = await self._requests.ask("sense", may_repeat=True)
            self._warn_of_unknown_keys(reply)
            reply |= {key: value for key, value in earlier.items() if reply.get(key) in (None, False)}
            try:
                senses = Senses.read(reply)
                earlier = senses.model_dump(include=_SAID_ONCE, exclude_defaults=True)
                usable = senses.sighting(self._directions)
                if (
                    senses.exits
                    and not senses.unclear_headings(self._directions)
                    and not self._requests.has_backlog
                ):
                    break
            except DriverError as error:
                problem = error
        if usable is None:
            raise problem
        return usable

    def _warn_of_unknown_keys(self, reply: dict[str, Any]) -> None:
        unknown = reply.keys() - Senses.model_fields.keys() - self._unknown_keys - {"busy", "op"}
        if unknown and len(self._unknown_keys) < 100:
            self._unknown_keys |= unknown
            names = printable(", ".join(sorted(unknown))[:200])
            _log.warning("the robot sends keys that are not used: %s", names)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        await self.follow(exit_label, manner=manner._asdict())

    async def follow(self, exit_label: int, **fields: object) -> None:
        try:
            await self._requests.ask("follow", may_repeat=False, exit=exit_label, **fields)
        except SilenceError as error:
            _log.warning("%s; looking where it is", error)
            self._follow_unanswered = True

    async def stand_still(self, ending: str) -> None:
        """Send `finish`, and twice if the robot may be driving, since the first may be lost."""
        for _ in range(2 if ending == "stopped" else 1):
            self._requests.send("finish", ending=ending)
