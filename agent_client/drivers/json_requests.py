"""Numbered JSON requests go to a firmware over a line that may lose, cut and add anything.

An unanswered request is repeated under its id, if it is safe to repeat. A firmware that is merely slow then answers
every copy. Those answers show its pace, which lengthens the pause before a repeat, and they restart the timeout.
A request that is not safe to repeat is given up instead. Its reply is still heeded while the next request waits.
"""

import asyncio
import json
import logging
import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any

from agent_client.drivers.firmware_lines import RECONNECTED, Lines, with_true_cause
from agent_client.drivers.interface import DriverError, SilenceError
from node_daemon.protocol.errors import printable

MAX_ID = 2**15 - 1  # an Arduino's `int`
# The pauses before repeats are shares of the timeout. By default the first is 2 s, in which an Arduino has booted.
_PAUSES = (1 / 15, 1 / 10, 1 / 6)
_MAX_OBJECTS = 32  # that are looked for in one line
_BOOTED = {"ready": True}
_DROPPED = {"reconnected": True}

_log = logging.getLogger(__name__)


class Requests:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        # Random, so that a reply meant for an earlier run of this program does not match.
        self._id = secrets.randbelow(MAX_ID)
        self._usual_s = 0.0  # the time that the firmware takes over one `sense`
        self._grace_s = 0.0  # the time that it may be taking, for all that the last repeats have shown
        self._repeats: Counter[int] = Counter()  # by id: those that may yet be answered
        self._is_echoing = False
        self.given_up: int | None = None
        """This is the id of the request that was last given up, for as long as it stays unanswered."""

    @property
    def has_backlog(self) -> bool:
        """Tell whether a slow firmware may still have repeats to answer, and so would read the next request late."""
        return self._repeats.total() > 0

    def send(self, op: str, **fields: object) -> dict[str, Any]:
        self._id = self._id % MAX_ID + 1
        request = {"id": self._id, "op": op, **fields}
        self._lines.send(json.dumps(request))
        return request

    async def ask(
        self, op: str, *, may_repeat: bool, outlasts_drop: bool = True, **fields: object
    ) -> dict[str, Any]:
        """Send a request and return its reply.

        Raise SilenceError after the timeout, if a reboot has lost the request, or if the link drops and the request
        is not to outlast that.
        """
        await self._lines.wait_for_link()
        request = self.send(op, **fields)
        if may_repeat:
            return await self._await_reply(request, may_repeat, outlasts_drop)
        self.given_up = request["id"]
        reply = await self._await_reply(request, may_repeat, outlasts_drop)
        self.given_up = None
        return reply

    async def _await_reply(
        self, request: dict[str, Any], may_repeat: bool, outlasts_drop: bool
    ) -> dict[str, Any]:
        op = request["op"]
        clock = asyncio.get_running_loop().time
        timeout_s = self._lines.timeout_s
        repeats = 0
        began_s = clock()  # when the firmware could begin on this request
        repeat_s, deadline_s = began_s + self._pause_s(0), began_s + timeout_s
        while True:
            try:
                until_s = min(repeat_s, deadline_s) if may_repeat else deadline_s
                reply = await self._next_reply(request, until_s)
            except SilenceError as error:
                if repeat_s >= deadline_s or not may_repeat:
                    raise with_true_cause(error, self._lines.port) from None
                reply = {}
            if reply is _DROPPED and not may_repeat:
                if not outlasts_drop:
                    raise SilenceError(f"the link dropped during `{op}`")
            elif "id" not in reply:  # it has not heard, or has rebooted and forgotten
                if not may_repeat:
                    raise SilenceError(f"the robot restarted during `{op}`")
                self._lines.send(json.dumps(request))
                repeats += 1
                repeat_s = clock() + self._pause_s(repeats)
            elif reply["id"] == self.given_up != request["id"]:  # it has heard that request after all
                if "error" in reply:
                    raise DriverError(f"the robot could not follow: {reply['error']}")
                began_s = clock()
                repeat_s, deadline_s = began_s + self._pause_s(0), began_s + timeout_s
                if not reply.get("busy"):
                    self.given_up = None
                    repeat_s = began_s
            elif reply["id"] != request["id"]:  # it works through its backlog, which shows its pace
                if not reply.get("busy"):
                    self._repeats[reply["id"]] -= 1
                self._usual_s = clock() - began_s
                began_s = clock()
                repeat_s, deadline_s = began_s + self._pause_s(0), began_s + timeout_s
            elif "error" in reply:
                raise DriverError(f"the robot could not {op}: {reply['error']}")
            elif reply.get("busy"):
                repeat_s = deadline_s = clock() + timeout_s
            else:
                taken_s = clock() - began_s
                self._repeats = Counter({request["id"]: repeats})
                if may_repeat and not repeats:
                    self._usual_s = taken_s
                self._grace_s = min(1.5 * taken_s, timeout_s / 3) if repeats else 0
                return reply

    def _pause_s(self, repeats: int) -> float:
        """Return how long to wait before the next repeat, when so many have been sent."""
        share = _PAUSES[min(repeats, len(_PAUSES) - 1)]
        return max(share * self._lines.timeout_s, 2 * self._usual_s, 0 if repeats else self._grace_s)

    def _answers_earlier(self, found: dict[str, Any]) -> bool:
        """Tell whether this answers a repeat of the last request, or the request that was given up."""
        if type(found.get("id")) is not int:
            return False
        if found["id"] == self.given_up:
            return "exit" not in found  # or it may be an echo
        is_echo = found.keys() == {"id", "op"}
        return self._repeats[found["id"]] > 0 and not is_echo

    async def _next_reply(self, request: dict[str, Any], deadline_s: float) -> dict[str, Any]:
        """Wait for a reply to this request or to one that is still open, or for word of a reboot or a dropped link."""
        while True:
            line = await self._lines.receive(request["op"], deadline_s)
            if line == RECONNECTED:
                return _DROPPED
            for found, is_whole_line in objects_in(line):
                # A firmware may answer `follow` with the request itself, but then it does not do so for `sense`.
                if found == request and (self._is_echoing or not is_whole_line or request["op"] == "sense"):
                    self._is_echoing = self._is_echoing or is_whole_line
                elif found.get("id") == request["id"] or found == _BOOTED or self._answers_earlier(found):
                    return found
                elif is_whole_line and "id" in found:
                    break  # a late answer to an earlier request
            else:
                _log.warning("robot: %s", printable(line[:200]))  # a boot message or a debugging print


def objects_in(line: str) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yield each JSON object in the line, whatever is glued to it, and whether it is the whole line."""
    start = line.find("{")
    for _ in range(_MAX_OBJECTS):
        if start < 0:
            return
        try:
            found, end = json.JSONDecoder().raw_decode(line, start)
            yield found, (start, end) == (0, len(line))
        except (ValueError, RecursionError):
            end = start + 1
        start = line.find("{", end)
