"""The driver for any firmware that speaks the JSON-lines protocol of docs/firmware.md.

`sense` is repeated until it is answered. `follow` is never repeated, since the firmware may have carried it out.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import DriverError, Manner, Sighting, SilenceError
from agent_client.drivers.json_requests import Requests
from agent_client.drivers.senses import Senses
from node_daemon.protocol.errors import printable

_LOOKS = 4
_MAX_STALLS = 8
_SAID_ONCE = ("entry", "distance", "blocked", "restarted")  # a firmware may clear these when it has told them

_log = logging.getLogger(__name__)


class JsonDriver:
    def __init__(self, lines: Lines, directions: Sequence[int]) -> None:
        self._requests = Requests(lines)
        self._directions = directions
        self._last: Sighting | None = None
        self._is_unsure = False  # whether it has followed the last exit
        self._stalls = 0  # tries in a row that left it where it was
        self._unknown_keys: set[str] = set()

    async def sense(self) -> Sighting:
        before, self._last = self._last, await self._look()
        was_unsure, self._is_unsure = self._is_unsure, False
        is_unmoved = was_unsure and before and before.tag == self._last.tag
        self._stalls = self._stalls + 1 if is_unmoved else 0
        if self._stalls >= _MAX_STALLS:
            raise DriverError(
                f"the robot has got nowhere on {self._stalls} tries, and answered none; do its motors reset it?"
            )
        if is_unmoved and before and before.entry == self._last.entry:  # that is old news
            return replace(self._last, entry=None, distance=0, blocked=False)
        return self._last

    async def _look(self) -> Sighting:
        """Again, while the answer is wrong or unclear, or `follow` would queue. In the end an unclear one will do."""
        earlier: dict[str, Any] = {}
        usable: Sighting | None = None
        for _ in range(_LOOKS):
            reply = await self._requests.ask("sense", may_repeat=True)
            self._note_unknown_keys(reply)
            reply |= {key: value for key, value in earlier.items() if reply.get(key) in (None, False)}
            try:
                senses = Senses.read(reply)
                earlier = senses.model_dump(include=set(_SAID_ONCE), exclude_defaults=True)
                usable = senses.sighting(self._directions)
                if senses.exits and not senses.unclear(self._directions) and not self._requests.has_backlog:
                    break
            except DriverError as error:
                problem = error
        if usable is None:
            raise problem
        return usable

    def _note_unknown_keys(self, reply: dict[str, Any]) -> None:
        unknown = reply.keys() - Senses.model_fields.keys() - self._unknown_keys - {"busy", "op"}
        if unknown and len(self._unknown_keys) < 100:
            self._unknown_keys |= unknown
            _log.warning(
                "the robot sends keys that are not used: %s", printable(", ".join(sorted(unknown))[:200])
            )

    async def follow(self, exit_label: int) -> None:
        await self._follow(exit=exit_label)

    async def follow_in_traffic(self, exit_label: int, manner: Manner) -> None:
        await self._follow(exit=exit_label, manner=manner._asdict())

    async def _follow(self, **fields: object) -> None:
        try:
            await self._requests.ask("follow", may_repeat=False, **fields)
        except SilenceError as error:
            _log.warning("%s; looking where it is", error)
            self._is_unsure = True

    async def stand_still(self, ending: str) -> None:
        """Twice if that is urgent, since the first may be lost."""
        for _ in range(2 if ending == "stopped" else 1):
            self._requests.tell("finish", ending=ending)
