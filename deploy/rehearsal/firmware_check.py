"""Exercising a firmware that speaks JSON lines, and saying in plain words what is wrong with it."""

import json
import math
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import DriverError, GoneError, Sighting, SilenceError
from agent_client.drivers.json_requests import MAX_ID, objects_in
from agent_client.drivers.senses import Senses
from deploy.fleet.site.inventory_errors import perhaps

_GREETING, _GREETINGS = 7, 5  # its id, and how often it is sent
Reply = dict[str, Any]


class Finding(NamedTuple):
    grade: Literal["ok", "note", "WRONG"]
    text: str


class Checkup:
    def __init__(self, lines: Lines, directions: Sequence[int], knows: Callable[[str], bool] | None) -> None:
        """`knows` tells whether a tag is one of the site's."""
        self._lines, self._directions, self._knows = lines, directions, knows
        self._strays: list[str] = []  # the lines that came in place of the last reply
        self._owed = 0  # answers to repeats of the greeting

    async def findings(self, drive: bool) -> AsyncIterator[Finding]:
        try:
            async for finding in self._exercise(drive):
                yield finding
        except GoneError as error:
            last = f" Its last words: {self._strays[-1][:200]}" if self._strays else ""
            yield Finding("WRONG", f"It has crashed or ended: {error}.{last}")
        finally:
            with suppress(GoneError):
                self._lines.send(json.dumps({"id": 20, "op": "finish", "ending": "stopped"}))

    async def _exercise(self, drive: bool) -> AsyncIterator[Finding]:
        reply = None
        while reply is None and self._owed < _GREETINGS:  # it may be booting, or slow
            reply = await self._ask(_GREETING, "sense", 1 / _GREETINGS, keep_strays=True)
            self._owed += reply is None
        if reply is None:
            yield Finding("WRONG", f"It does not answer `sense`. {self._why_unanswered(_GREETING)}")
            return
        yield Finding("ok", "It answers `sense`.")
        for finding in self._judge(reply):
            yield finding
        trials: tuple[tuple[int, str | None, Reply, str], ...] = (
            (MAX_ID, None, {}, f"the request number {MAX_ID}"),
            (MAX_ID, None, {}, "a `sense` that is sent again with the same number"),
            (
                9,
                '{"id": 8, "op": "sen',
                {},
                "the request after a line that was cut short; skip lines that are not JSON",
            ),
            (10, None, {"later": 1}, "a request with a key that it does not know"),
            (
                12,
                '{"id": 11, "op": "finish", "ending": "stopped"}',
                {},
                "`sense` after `finish`, as --wait needs",
            ),
        )
        for number, before, extra, what in trials:
            if before:
                yield Finding("note", f"Sending {before}")
                self._lines.send(before)
            if (again := await self._ask(number, "sense", **extra)) and "error" not in again:
                yield Finding("ok", f"It answers {what.partition(';')[0]}.")
            else:
                yield Finding("WRONG", f"It does not answer {what}. {self._why_unanswered(number, again)}")
        if not drive:
            yield Finding("note", "`follow` was not tried. Put the robot at a node, and add --drive.")
        elif sighting := self._sighting(reply):
            async for finding in self._drive(sighting):
                yield finding

    def _judge(self, reply: Reply) -> Iterator[Finding]:
        if "error" in reply:
            yield Finding(
                "WRONG", f"It answers `sense` with an error, which ends a robot's program: {reply['error']}"
            )
            return
        for key in sorted(reply.keys() - Senses.model_fields.keys() - {"op", "busy"}):
            hint = perhaps(key, Senses.model_fields)
            yield Finding("WRONG" if hint else "note", f"The key {key!r} is not used{hint or '.'}")
        headings = reply.get("exits")
        is_numbers = isinstance(headings, list) and all(type(each) in (int, float) for each in headings)
        if (
            is_numbers
            and self._directions
            and headings
            and 0 < max(map(abs, headings)) <= 2 * math.pi
            and len(headings) > 1
        ):
            yield Finding(
                "WRONG",
                f"The exits {headings} look like radians or numbers. Give degrees clockwise from north.",
            )
            return
        try:
            senses = Senses.read(reply)
            sighting = senses.sighting(self._directions)
        except DriverError as error:
            yield Finding(
                "WRONG", f"{str(error)[0].upper()}{str(error)[1:]}. It sent {json.dumps(reply)[:200]}"
            )
            return
        yield Finding("ok" if sighting.exits else "WRONG", f"It sees the exits {sorted(sighting.exits)}.")
        for heading in senses.unclear(self._directions):
            yield Finding(
                "WRONG", f"The heading {heading:g} lies between two directions. Does its compass know north?"
            )
        if sighting.tag is None:
            yield Finding("WRONG", "It gives no `tag` and no `position`. Does it stand at a label?")
        elif self._knows and not self._knows(sighting.tag):
            yield Finding("WRONG", f"The tag {sighting.tag!r} names no node of the bundle.")
        else:
            yield Finding("ok", f"It reads the tag {sighting.tag!r}.")
        if senses.battery is not None and (sighting.battery is None or sighting.battery <= 1):
            yield Finding(
                "WRONG", f"`battery` is a percentage, from 0 to 100, and it gives {senses.battery!r}."
            )

    async def _drive(self, before: Sighting) -> AsyncIterator[Finding]:
        label = min(before.exits, default=0)
        reply = await self._ask(13, "follow", exit=label)
        if reply is None or "error" in reply:
            advice = "On a long passage, send `busy` now and then. " * (reply is None)
            yield Finding("WRONG", f"It does not answer `follow`. {advice}{self._why_unanswered(13, reply)}")
            return
        yield Finding("ok", f"It follows the exit {label}, and answers.")
        if (reply := await self._ask(14, "sense")) is None:
            yield Finding("WRONG", f"It does not answer `sense` after `follow`. {self._why_unanswered(14)}")
            return
        for finding in self._judge(reply):
            yield finding
        if (after := self._sighting(reply)) is None:
            return
        if after.blocked:
            yield Finding("note", "It says that the way was blocked. Clear it, and check again.")
        elif after.entry is None:
            yield Finding(
                "WRONG", "It gives no `entry`: the exit that it came in by. Did it answer before it arrived?"
            )
        elif after.tag == before.tag and after.entry != label and after.tag is not None:
            yield Finding(
                "note", f"It is back at its node. After a dead end, `entry` is the exit just taken: {label}."
            )
        elif after.entry not in after.exits:
            advice = "It points back along the passage, not ahead, and that way is an exit too."
            yield Finding("WRONG", f"Its `entry` is not among its `exits`. {advice}")
        else:
            yield Finding("ok", f"It came in by the exit {after.entry}.")
        if reply.get("distance") is None:
            yield Finding(
                "note", "It gives no `distance`, so passages are counted. The swarm is quicker with one."
            )
        elif not after.distance and not after.blocked:
            yield Finding("WRONG", f"Its `distance` is {reply['distance']}, although it has driven.")
        if after.restarted:
            yield Finding(
                "WRONG", "It says `restarted` after driving. Say that once, when it has been picked up."
            )
        if before.at_goal and after.at_goal and before.tag != after.tag:
            yield Finding(
                "WRONG", "It says `at_goal` at both ends of the passage. Check it away from the goal."
            )
        if after.distance and after.entry in after.exits and not after.blocked:
            async for finding in self._drive_back(after):
                yield finding

    async def _drive_back(self, there: Sighting) -> AsyncIterator[Finding]:
        reply = await self._ask(15, "follow", exit=there.entry) and await self._ask(16, "sense")
        if not reply or not (back := self._sighting(reply)):
            yield Finding("WRONG", f"It does not drive back. {self._why_unanswered(16, reply)}")
        elif not back.blocked and not 0.8 < back.distance / there.distance < 1.25:
            told = f"Its `distance` is {there.distance:g} one way and {back.distance:g} back"
            yield Finding("WRONG", f"{told}. Count from 0 at each `follow`.")
        else:
            yield Finding("ok", "It drives back.")

    def _sighting(self, reply: Reply) -> Sighting | None:
        with suppress(DriverError):
            return Senses.read(reply).sighting(self._directions)
        return None

    async def _ask(
        self, number: int, op: str, share: float = 1, keep_strays: bool = False, **fields: Any
    ) -> Reply | None:
        request, deadline_s = {"id": number, "op": op, **fields}, self._lines.deadline(share)
        self._strays = self._strays if keep_strays else []
        self._lines.send(json.dumps(request))
        with suppress(SilenceError):
            while True:
                line = await self._lines.receive(op, deadline_s)
                found = [each for each, _ in objects_in(line) if each.get("id") == number and each != request]
                if found and found[0].get("busy"):
                    deadline_s = self._lines.deadline()
                elif found:
                    return found[0]
                elif self._owed and any(
                    each.get("id") == _GREETING and "exits" in each for each, _ in objects_in(line)
                ):
                    self._owed, deadline_s = self._owed - 1, self._lines.deadline()
                else:
                    self._strays = [*self._strays[-20:], line]
        return None

    def _why_unanswered(self, number: int, reply: Reply | None = None) -> str:
        if reply:
            return f"It says: {reply.get('error')}"
        if not self._strays:
            return "Nothing came back. Is the port right, and does each reply end in a line break and get flushed?"
        objects = [each for line in self._strays for each, _ in objects_in(line) if each != {"ready": True}]
        if replies := [each for each in objects if "op" not in each]:
            got = f"has the `id` {replies[-1]['id']!r}" if "id" in replies[-1] else "has no `id`"
            return f"Its reply {got}, and must repeat the request's: the number {number}."
        last = self._strays[-1][:200]
        if "\ufffd" in last or not last.isprintable():
            return "What came back is not text. Is --baud that of the firmware?"
        if not objects and any("{" in line for line in self._strays):
            last = next(line for line in reversed(self._strays) if "{" in line)[:200]
            return f"This is not JSON on one line, which has double quotes, true, false and null: {last}"
        return f"Its last line was: {last}"
