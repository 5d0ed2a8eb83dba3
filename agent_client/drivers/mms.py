"""The driver for the mms micromouse simulator, and for firmware that relays its commands.

mms tells a robot neither its position nor that it is at the goal. The driver counts its own moves from 0,0,
facing north, and gives its position as the tag. Directions are numbered clockwise from north.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import DriverError, Sighting, SilenceError
from node_daemon.protocol.errors import printable

_log = logging.getLogger(__name__)
_GREETINGS = 15  # within the timeout
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
_SIDES = (("wallFront", 0), ("wallRight", 1), ("wallLeft", 3))  # older versions never answer wallBack


class MmsDriver:
    counts_cells = True

    def __init__(self, lines: Lines, has_node: Callable[[str], bool]) -> None:
        """The robot stops at junctions, and wherever `has_node` says that a node stands."""
        self._lines = lines
        self._has_node = has_node
        self._x = self._y = self._heading = self._came_from = 0
        self._sighting: Sighting | None = None
        self._repeats = 0  # of the greeting, which may yet be answered

    async def size(self) -> tuple[int, int]:
        return int(await self._ask("mazeWidth")), int(await self._ask("mazeHeight"))

    async def sense(self) -> Sighting:
        self._sighting = self._sighting or await self._start(restarted=False)
        return self._sighting

    async def follow(self, exit_label: int) -> None:
        here, way, distance = await self.sense(), exit_label // 90, 0
        while await self._ask("wasReset", "true", "false") == "false":
            await self._face(way)
            if await self._ask("moveForward", "ack", "crash") == "crash":
                if not distance:
                    self._sighting = replace(here, entry=None, distance=0, blocked=True, restarted=False)
                    return
                if way == (came := self._came_from):
                    raise DriverError(f"the robot is shut in at {self._place}")
                way = came  # something now closes the corridor, which makes it a dead end
                continue
            self._x, self._y = self._x + _STEPS[way][0], self._y + _STEPS[way][1]
            self._came_from, distance = way ^ 2, distance + 1
            onward = await self._open_ahead()
            if len(onward) > 1 or self._place == "0,0" or self._has_node(self._place):
                exits = [90 * each for each in (*onward, way ^ 2)]
                self._sighting = Sighting(self._place, exits, 90 * (way ^ 2), distance)
                return
            way = onward[0] if onward else way ^ 2
        self._sighting = await self._start(restarted=True)

    @property
    def _place(self) -> str:
        return f"{self._x},{self._y}"

    async def _start(self, restarted: bool) -> Sighting:
        """Also when the program starts, since the robot may be anywhere after a crash of the last one."""
        await self._greet("ackReset", "ack")
        self._x = self._y = self._heading = 0
        return Sighting(self._place, [90 * way for way in await self._open_ahead()], restarted=restarted)

    async def _open_ahead(self) -> list[int]:
        walls = [(turn, await self._ask(command, "true", "false")) for command, turn in _SIDES]
        return [(self._heading + turn) % 4 for turn, wall in walls if wall == "false"]

    async def _face(self, way: int) -> None:
        for command in ((), ("turnRight",), ("turnRight",) * 2, ("turnLeft",))[(way - self._heading) % 4]:
            await self._ask(command, "ack")
        self._heading = way

    async def stand_still(self, ending: str) -> None:
        """It moves a cell at a time, and so stands already. The next trial begins with a reset."""
        self._sighting = None

    async def _ask(self, command: str, *allowed: str) -> str:
        self._lines.send(command)
        return await self._reply(command, allowed, self._lines.deadline())

    async def _greet(self, command: str, *allowed: str) -> str:
        """A board that is booting hears nothing. Replies have no numbers, so no other command can be repeated."""
        self._repeats = 0
        for _ in range(_GREETINGS - 1):
            self._lines.send(command)
            with suppress(SilenceError):
                return await self._reply(command, allowed, self._lines.deadline(1 / _GREETINGS))
            self._repeats += 1
        self._lines.send(command)
        return await self._reply(command, allowed, self._lines.deadline(1 / _GREETINGS))

    async def _reply(self, command: str, allowed: tuple[str, ...], deadline_s: float) -> str:
        while True:
            line = await self._lines.receive(command, deadline_s)
            if line in allowed if allowed else line.isdecimal() and len(line) < 9:
                return line
            if line == "ack" and self._repeats:  # a slow firmware works through the greetings
                self._repeats, deadline_s = self._repeats - 1, self._lines.deadline()
            else:
                _log.warning("robot: %s", printable(line[:200]))  # a boot message or a debugging print
