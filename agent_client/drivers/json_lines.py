"""This driver serves any firmware that speaks the JSON-lines protocol of docs/reference/firmware.md.

`sense` is repeated until it is answered. After an unanswered `follow`, the driver asks `sense` where the robot is. It
sends the `follow` again only if the answer shows that the robot has yet to drive that passage.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from typing_extensions import Self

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
    tag: str | int | list[int] | None = None
    position: tuple[int, int] | None = None
    entry: float | None = None
    distance: Annotated[float, Field(le=1e9)] = 0
    at_goal: bool = False
    blocked: bool = False
    restarted: bool = False
    battery: Any = None
    followed: int | None = None
    """This is the id of the last `follow` that the firmware has begun, or 0 if it has begun none since it booted."""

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

    @property
    def place(self) -> str | None:
        """Return what names the node, which is the tag, or else the position."""
        if self.tag not in (None, "", []):
            return str(self.tag)
        if self.position:
            return "{},{}".format(*self.position)
        return None

    def sighting(self, directions: Sequence[int]) -> Sighting:
        exits = snap_all(self.exits, directions)
        entry = None if self.entry is None else snap(self.entry, directions)
        distance = max(self.distance, 0)
        battery = self.battery if type(self.battery) in (int, float) and 0 <= self.battery <= 100 else None
        return Sighting(
            self.place, exits, entry, distance, self.at_goal, self.blocked, self.restarted, battery
        )


class JsonDriver:
    def __init__(self, lines: Lines, directions: Sequence[int]) -> None:
        self._lines = lines
        self._requests = Requests(lines)
        self._directions = directions
        self._unknown_keys: set[str] = set()
        self._last = Senses(id=0, exits=[])
        self._is_last_fresh = False  # `follow` has looked already, and `sense` has yet to report it
        self._start: str | None = None  # where it set off in this trial
        self._last_move: tuple[str | None, int] | None = None  # a place, and the exit taken there
        self._stalls = 0  # tries in a row that left it where it was

    async def sense(self) -> Sighting:
        if not self._is_last_fresh:
            senses = await self._look()
            if senses.followed == 0 and self._last_move:
                senses = self._after_reboot(senses)
            self._last = senses
        self._is_last_fresh = False
        return self._last.sighting(self._directions)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        await self.follow(exit_label, manner=manner._asdict())

    async def follow(self, exit_label: int, **fields: object) -> None:
        move = self._last.place, exit_label
        is_same_move = move == self._last_move
        self._last_move = move
        self._start = self._start or self._last.place
        # Only a firmware that gives `followed` is known not to answer `sense` in the middle of a drive.
        must_wait = self._last.followed is None
        while True:
            try:
                await self._requests.ask(
                    "follow", may_repeat=False, outlasts_drop=must_wait, exit=exit_label, **fields
                )
                self._stalls = 0
                return
            except SilenceError as error:
                _log.warning("%s; looking where it is", error)
            now = await self._look()
            if not self._has_yet_to_drive(now, is_same_move):
                self._last = self._after_unanswered_follow(now)
                self._is_last_fresh = True
                return
            self._count_stall()

    async def stand_still(self, ending: str) -> None:
        """Send `finish`, and twice if the robot may be driving, since the first may be lost."""
        self._start = self._last_move = self._requests.given_up = None
        self._is_last_fresh = False
        self._stalls = 0
        await self._lines.wait_for_link()
        for _ in range(2 if ending == "stopped" else 1):
            self._requests.send("finish", ending=ending)

    def _was_carried_out(self, now: Senses) -> bool:
        """Tell whether the firmware says that it had the `follow`, by a late reply or by `followed`."""
        return self._requests.given_up in (None, now.followed)

    def _has_yet_to_drive(self, now: Senses, is_same_move: bool) -> bool:
        """Tell whether the robot is sure to stand where it stood, with the unanswered `follow` still to be driven."""
        before = self._last
        if self._was_carried_out(now) or now.restarted or now.place != before.place:
            return False
        if now.followed is not None:
            return now.followed > 0 or now.place is not None
        # Without `followed`, an unchanged entry shows it. But a dead end that is driven twice gives the same entry.
        if now.place is None or now.entry is None or now.blocked or is_same_move:
            return False
        return now.sighting(self._directions).entry == before.sighting(self._directions).entry

    def _after_unanswered_follow(self, now: Senses) -> Senses:
        """Return what is to be believed of the robot's answer, given that it may have rebooted, or not moved at all."""
        before = self._last
        if self._was_carried_out(now):
            self._stalls = 0
            return now
        if now.place != before.place:
            self._stalls = 0
            return self._after_reboot(now)
        self._count_stall()
        if now.place is not None and now.entry is None and not (now.distance or now.blocked):
            return now.model_copy(update={"restarted": True})  # or the exit would be taken for a dead end
        if now.sighting(self._directions).entry == before.sighting(self._directions).entry:
            return now.model_copy(update={"entry": None, "distance": 0, "blocked": False})  # these may be old
        return now

    def _after_reboot(self, now: Senses) -> Senses:
        """Allow for a robot that turns up at its start without having driven there, as after a reboot."""
        is_back = self._last.place != now.place == self._start and now.place is not None
        if not is_back or now.entry is not None or now.distance or now.restarted:
            return now
        if now.tag is None:
            trouble = f"the robot has rebooted, and counts its `position` from {now.place} again"
            raise DriverError(f"{trouble}; put it back at the start")
        return now.model_copy(update={"restarted": True})

    def _count_stall(self) -> None:
        self._stalls += 1
        if self._stalls >= _MAX_STALLS:
            trouble = f"the robot has got nowhere on {self._stalls} tries, and answered none"
            raise DriverError(f"{trouble}; do its motors reset it?")

    async def _look(self) -> Senses:
        """Ask `sense` again while the answer is wrong or unclear, or `follow` would queue. At last, unclear will do."""
        earlier: dict[str, Any] = {}
        usable: Senses | None = None
        for _ in range(_MAX_LOOKS):
            reply = await self._requests.ask("sense", may_repeat=True)
            self._warn_of_unknown_keys(reply)
            reply |= {key: value for key, value in earlier.items() if reply.get(key) in (None, False)}
            try:
                senses = Senses.read(reply)
                earlier = senses.model_dump(include=_SAID_ONCE, exclude_defaults=True)
                senses.sighting(self._directions)  # it raises if an exit has no label
                usable = senses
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
