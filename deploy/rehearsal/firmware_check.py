"""This module exercises a firmware that speaks JSON lines, and says in plain words what is wrong with it."""

import asyncio
import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from agent_client.drivers.firmware_lines import RECONNECTED, Lines
from agent_client.drivers.interface import DriverError, GoneError, Sighting, SilenceError
from agent_client.drivers.json_lines import Senses
from agent_client.drivers.json_requests import MAX_ID, objects_in
from agent_client.network.site import SiteDirectory
from deploy.fleet.site.inventory_errors import spelling_hint
from node_daemon.protocol.site import DEFAULT_DIRECTIONS

_GREETING_ID = 7  # of the first `sense`, which is repeated while the firmware may be booting
_GREETING_TRIES = 5
_STOP_WITHIN_S = 1
_MAX_QUOTED = 200  # characters
Reply = dict[str, Any]


@contextmanager
def lines_of_program(command: Sequence[str], timeout_s: float) -> Iterator[Lines]:
    """Start a program that stands in for a firmware, connect to its standard streams, and kill it at the end."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as program:
        assert program.stdin
        assert program.stdout
        # The reading thread may outlive the program, so it has its own descriptor, which only it closes.
        replies = os.dup(program.stdout.fileno())

        def read() -> bytes:
            if not (chunk := os.read(replies, 4096)):
                os.close(replies)
            return chunk

        try:
            yield Lines(read, program.stdin.write, timeout_s)
        finally:
            program.kill()


class FirmwareCheck:
    def __init__(self, lines: Lines, site: SiteDirectory | None, report: Callable[[str, str], None]) -> None:
        """Each finding goes to `report` with its grade: "ok", "note" or "WRONG". Tags are checked against `site`."""
        self._lines, self._site = lines, site
        self._directions = site.bundle.directions if site else DEFAULT_DIRECTIONS
        self._ok, self._note, self._wrong = (partial(report, grade) for grade in ("ok", "note", "WRONG"))
        self._stray_lines: list[str] = []  # those that came in place of the last reply
        self._unanswered_greetings = 0

    async def run(self, drive: bool) -> None:
        """Make every check, and tell the firmware to stop. Only with `drive` does the robot move."""
        try:
            if (reply := await self._greet()) is None:
                return
            self._check_senses(reply)
            await self._check_odd_requests()
            if not drive:
                self._note("`follow` was not tried. Put the robot at a node, and add --drive.")
            elif sighting := self._sighting(reply):
                await self._check_driving(sighting)
        except GoneError as error:
            last = f" Its last words: {self._stray_lines[-1][:_MAX_QUOTED]}" if self._stray_lines else ""
            self._wrong(f"It has crashed or ended: {error}.{last}")
        finally:
            await self._lines.wait_for_link()
            with suppress(GoneError):
                self._lines.send(json.dumps({"id": 20, "op": "finish", "ending": "stopped"}))

    async def _greet(self) -> Reply | None:
        """Send `sense` until it is answered, since the firmware may be booting, or slow."""
        for _ in range(_GREETING_TRIES):
            if reply := await self._exchange({"id": _GREETING_ID, "op": "sense"}, 1 / _GREETING_TRIES):
                self._ok("It answers `sense`.")
                return reply
            self._unanswered_greetings += 1
        self._wrong(f"It does not answer `sense`. {self._diagnose(_GREETING_ID)}")
        return None

    async def _check_odd_requests(self) -> None:
        await self._expect_answer(MAX_ID, f"the request number {MAX_ID}")
        await self._expect_answer(MAX_ID, "a `sense` that is sent again with the same number")
        self._note("Sending half a request")
        self._lines.send('{"id": 8, "op": "sen')
        advice = "; skip lines that are not JSON"
        await self._expect_answer(9, "the request after a line that was cut short", advice)
        await self._expect_answer(10, "a request with a key that it does not know", later=1)
        self._send_and_note('{"id": 11, "op": "finish", "ending": "stopped"}')
        await self._expect_answer(12, "`sense` after `finish`, as --wait needs")

    def _send_and_note(self, line: str) -> None:
        self._note(f"Sending {line}")
        self._lines.send(line)

    async def _expect_answer(self, number: int, what: str, advice: str = "", **fields: object) -> None:
        reply = await self._ask(number, "sense", **fields)
        if reply and "error" not in reply:
            self._ok(f"It answers {what}.")
        else:
            self._wrong(f"It does not answer {what}{advice}. {self._diagnose(number, reply)}")

    def _check_senses(self, reply: Reply) -> None:
        if "error" in reply:
            self._wrong(f"It answers `sense` with an error, which ends a robot's program: {reply['error']}")
            return
        for key in sorted(reply.keys() - Senses.model_fields.keys() - {"op", "busy"}):
            if hint := spelling_hint(key, Senses.model_fields):
                self._wrong(f"The key {key!r} is not used{hint}")
            else:
                self._note(f"The key {key!r} is not used.")
        if self._directions and _look_like_radians(exits := reply.get("exits")):
            self._wrong(f"The exits {exits} look like radians or numbers. Give degrees clockwise from north.")
            return
        try:
            senses = Senses.read(reply)
            sighting = senses.sighting(self._directions)
        except DriverError as error:
            self._wrong(f"{str(error)[0].upper()}{str(error)[1:]}. It sent {json.dumps(reply)[:_MAX_QUOTED]}")
            return
        report = self._ok if sighting.exits else self._wrong
        report(f"It sees the exits {sorted(sighting.exits)}.")
        for heading in senses.unclear_headings(self._directions):
            self._wrong(f"The heading {heading:g} lies between two directions. Does its compass know north?")
        if sighting.tag is None:
            self._wrong("It gives no `tag` and no `position`. Does it stand at a label?")
        elif self._site and not self._site.knows(sighting.tag):
            self._wrong(f"The tag {sighting.tag!r} names no node of the bundle.")
        else:
            self._ok(f"It reads the tag {sighting.tag!r}.")
        if senses.battery is not None and (sighting.battery is None or sighting.battery <= 1):
            self._wrong(f"`battery` is a percentage, from 0 to 100, and it gives {senses.battery!r}.")

    async def _check_driving(self, before: Sighting) -> None:
        """Drive along one passage, and check what the robot senses at the other end."""
        label = min(before.exits, default=0)
        reply = await self._ask(13, "follow", exit=label)
        if reply is None or "error" in reply:
            advice = "" if reply else "On a long passage, send `busy` now and then. "
            self._wrong(f"It does not answer `follow`. {advice}{self._diagnose(13, reply)}")
            return
        self._ok(f"It follows the exit {label}, and answers.")
        if (reply := await self._ask(14, "sense")) is None:
            self._wrong(f"It does not answer `sense` after `follow`. {self._diagnose(14)}")
            return
        self._check_senses(reply)
        if (after := self._sighting(reply)) is None:
            return
        if after.blocked:
            self._note("It says that the way was blocked. Clear it, and check again.")
        elif after.entry is None:
            self._wrong("It gives no `entry`: the exit that it came in by. Did it answer before it arrived?")
        elif after.tag == before.tag and after.entry != label and after.tag is not None:
            self._note(f"It is back at its node. After a dead end, `entry` is the exit just taken: {label}.")
        elif after.entry not in after.exits:
            advice = "It points back along the passage, not ahead, and that way is an exit too."
            self._wrong(f"Its `entry` is not among its `exits`. {advice}")
        else:
            self._ok(f"It came in by the exit {after.entry}.")
        if reply.get("distance") is None:
            self._note("It gives no `distance`, so passages are counted. The swarm is quicker with one.")
        elif not after.distance and not after.blocked:
            self._wrong(f"Its `distance` is {reply['distance']}, although it has driven.")
        if reply.get("followed") not in (None, 13):
            self._wrong(
                f"Its `followed` is {reply['followed']}, and must be the `id` of the last `follow`: 13."
            )
        elif reply.get("followed") is None and self._lines.port and self._lines.port.is_on_network:
            self._note("It gives no `followed`, so a line that is lost with the link costs a whole timeout.")
        if after.restarted:
            self._wrong("It says `restarted` after driving. Say that once, when it has been picked up.")
        if before.at_goal and after.at_goal and before.tag != after.tag:
            self._wrong("It says `at_goal` at both ends of the passage. Check it away from the goal.")
        if after.distance and after.entry in after.exits and not after.blocked:
            await self._check_driving_back(after, label)

    async def _check_driving_back(self, there: Sighting, way_there: int) -> None:
        began_s = time.monotonic()
        reply = await self._ask(15, "follow", exit=there.entry)
        passage_s = time.monotonic() - began_s
        if reply:
            reply = await self._ask(16, "sense")
        if not reply or not (back := self._sighting(reply)):
            self._wrong(f"It does not drive back. {self._diagnose(16, reply)}")
        elif not back.blocked and not 0.8 < back.distance / there.distance < 1.25:
            distances = f"{there.distance:g} one way and {back.distance:g} back"
            self._wrong(f"Its `distance` is {distances}. Count from 0 at each `follow`.")
        else:
            self._ok("It drives back.")
            await self._check_stopping(way_there, passage_s)

    async def _check_stopping(self, label: int, passage_s: float) -> None:
        """Set off once more along a passage that takes `passage_s`, and tell the robot to stop soon after."""
        self._lines.send(json.dumps({"id": 17, "op": "follow", "exit": label}))
        await asyncio.sleep(min(passage_s / 4, _STOP_WITHIN_S))
        self._send_and_note('{"id": 18, "op": "finish", "ending": "stopped"}')
        stop_s = self._lines.deadline(share=0)
        drove_on_s = None
        with suppress(SilenceError):
            while True:
                line = await self._lines.receive("follow", stop_s + 1.5 * passage_s)
                if any(each.get("id") == 17 and "exit" not in each for each, _ in objects_in(line)):
                    drove_on_s = self._lines.deadline(share=0) - stop_s
        if drove_on_s is not None and drove_on_s > _STOP_WITHIN_S:
            self._wrong(
                f"It drove on for {drove_on_s:.1f} s after `finish`. Read requests while driving, and brake."
            )
        elif drove_on_s is not None and passage_s < 2 * _STOP_WITHIN_S:
            self._note("The passage is too short to show whether `finish` stops it on the way.")
        else:
            self._ok("It stops on the way when it is told to.")
        await self._expect_answer(19, "`sense` after a stop on the way")

    def _sighting(self, reply: Reply) -> Sighting | None:
        with suppress(DriverError):
            return Senses.read(reply).sighting(self._directions)
        return None

    async def _ask(self, number: int, op: str, **fields: object) -> Reply | None:
        self._stray_lines = []
        return await self._exchange({"id": number, "op": op, **fields})

    async def _exchange(self, request: dict[str, Any], share_of_timeout: float = 1) -> Reply | None:
        """Send a request and return its reply, or None after the timeout. Lines that are no reply are kept."""
        deadline_s = self._lines.deadline(share_of_timeout)
        await self._lines.wait_for_link()
        self._lines.send(json.dumps(request))
        with suppress(SilenceError):
            while True:
                line = await self._lines.receive(request["op"], deadline_s)
                objects = [each for each, _ in objects_in(line)]
                replies = [each for each in objects if each.get("id") == request["id"] and each != request]
                answers_greeting = any(each.get("id") == _GREETING_ID and "exits" in each for each in objects)
                if line == RECONNECTED:
                    self._note(f"The link dropped during `{request['op']}`, and is back.")
                    if request["op"] == "sense":
                        self._lines.send(json.dumps(request))
                elif replies and replies[0].get("busy"):
                    deadline_s = self._lines.deadline()
                elif replies:
                    return replies[0]
                elif answers_greeting and self._unanswered_greetings:  # a slow firmware catches up
                    self._unanswered_greetings -= 1
                    deadline_s = self._lines.deadline()
                else:
                    self._stray_lines = [*self._stray_lines[-20:], line]
        return None

    def _diagnose(self, number: int, reply: Reply | None = None) -> str:
        """Say why the request with this number had no good reply, judging by what came instead."""
        lines = self._stray_lines
        if reply:
            return f"It says: {reply.get('error')}"
        if self._lines.port and (cause := self._lines.port.explain_silence()):
            return f"The firmware may not be to blame: {cause}"
        if not lines:
            return "Nothing came back. Is the port right, and does each reply end in a line break and get flushed?"
        objects = [each for line in lines for each, _ in objects_in(line) if each != {"ready": True}]
        if replies := [each for each in objects if "op" not in each]:
            got = f"has the `id` {replies[-1]['id']!r}" if "id" in replies[-1] else "has no `id`"
            return f"Its reply {got}, and must repeat the request's: the number {number}."
        last = lines[-1][:_MAX_QUOTED]
        if "\ufffd" in last or not last.isprintable():
            return "What came back is not text. Is --baud that of the firmware?"
        if not objects and (braced := [line[:_MAX_QUOTED] for line in lines if "{" in line]):
            return (
                f"This is not JSON on one line, which has double quotes, true, false and null: {braced[-1]}"
            )
        return f"Its last line was: {last}"


def _look_like_radians(headings: object) -> bool:
    if not (isinstance(headings, list) and all(type(each) in (int, float) for each in headings)):
        return False
    return len(headings) > 1 and 0 < max(map(abs, headings)) <= math.tau
