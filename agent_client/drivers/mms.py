"""This driver serves the mms micromouse simulator, and firmware that relays its commands.

mms tells a robot neither its position nor that it is at the goal. The driver counts its own moves from 0,0,
facing north, and gives its position as the tag. Directions are numbered clockwise from north.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from agent_client.drivers.firmware_lines import RECONNECTED, Lines, with_true_cause
from agent_client.drivers.interface import DriverError, Sighting, SilenceError
from node_daemon.protocol.errors import printable

_log = logging.getLogger(__name__)
_RESET_TRIES = 15  # within the timeout
_SPEAK_UP_S = 3
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
# These two go by quarter turns to the right. Older versions of mms never answer wallBack.
_WALL_QUERIES = {0: "wallFront", 1: "wallRight", 3: "wallLeft"}
_TURN_COMMANDS = {0: [], 1: ["turnRight"], 2: ["turnRight", "turnRight"], 3: ["turnLeft"]}


class MmsDriver:
    counts_cells = True

    def __init__(self, lines: Lines, has_node: Callable[[str], bool]) -> None:
        """Make a driver that stops at junctions, and wherever `has_node` says that a node stands."""
        self._lines = lines
        self._has_node = has_node
        self._x = self._y = self._heading = self._came_from = 0
        self._sighting: Sighting | None = None
        self._repeats = 0  # of ackReset, which may yet be answered
        self._interrupted: tuple[str, tuple[str, ...]] | None = (
            None  # a command, and the replies that it allows
        )

    async def size(self) -> tuple[int, int]:
        return int(await self._ask("mazeWidth")), int(await self._ask("mazeHeight"))

    async def sense(self) -> Sighting:
        self._sighting = self._sighting or await self._start(restarted=False)
        return self._sighting

    async def follow(self, exit_label: int) -> None:
        """Drive a cell at a time to the next node, round bends and out of dead ends. After a reset, start over."""
        here = await self.sense()
        direction = exit_label // 90
        distance = 0
        while await self._ask("wasReset", "true", "false") == "false":
            await self._face(direction)
            if await self._ask("moveForward", "ack", "crash") == "crash":
                if not distance:
                    self._sighting = replace(here, entry=None, distance=0, blocked=True, restarted=False)
                    return
                if direction == self._came_from:
                    raise DriverError(f"the robot is shut in at {self._place}")
                direction = self._came_from  # something now closes the corridor, which makes it a dead end
                continue
            step_x, step_y = _STEPS[direction]
            self._x, self._y = self._x + step_x, self._y + step_y
            self._came_from = (direction + 2) % 4
            distance += 1
            onward = await self._open_directions()
            if len(onward) > 1 or self._place == "0,0" or self._has_node(self._place):
                exits = [90 * each for each in (*onward, self._came_from)]
                self._sighting = Sighting(self._place, exits, 90 * self._came_from, distance)
                return
            direction = onward[0] if onward else self._came_from
        self._sighting = await self._start(restarted=True)

    @property
    def _place(self) -> str:
        return f"{self._x},{self._y}"

    async def _start(self, restarted: bool) -> Sighting:
        """Have the robot put at 0,0, and look round. A new program must too, since the last one may have crashed."""
        if self._interrupted:  # its reply must not be taken for that to ackReset
            with suppress(SilenceError):
                await self._await_reply(*self._interrupted)
            self._interrupted = None
        await self._acknowledge_reset()
        self._x = self._y = self._heading = 0
        exits = [90 * direction for direction in await self._open_directions()]
        return Sighting(self._place, exits, restarted=restarted)

    async def _open_directions(self) -> list[int]:
        """Return the directions without a wall, of those ahead, to the right and to the left."""
        walls = {turns: await self._ask(query, "true", "false") for turns, query in _WALL_QUERIES.items()}
        return [(self._heading + turns) % 4 for turns, wall in walls.items() if wall == "false"]

    async def _face(self, direction: int) -> None:
        for command in _TURN_COMMANDS[(direction - self._heading) % 4]:
            await self._ask(command, "ack")
        self._heading = direction

    async def stand_still(self, ending: str) -> None:
        """Have the next trial begin with a reset. The robot moves a cell at a time, and so halts in the next."""
        self._sighting = None

    async def _acknowledge_reset(self) -> None:
        """Repeat ackReset, since a booting board hears nothing. Replies have no ids, so nothing else is repeated."""
        for repeats in range(_RESET_TRIES):
            self._repeats = repeats
            try:
                await self._ask("ackReset", "ack", timeout_share=1 / _RESET_TRIES)
                return
            except SilenceError:
                if repeats == _RESET_TRIES - 1:
                    raise

    async def _ask(self, command: str, *allowed: str, timeout_share: float = 1) -> str:
        """Send a command, and return the first line that is an allowed reply, or a number if none are listed."""
        await self._lines.wait_for_link()
        self._lines.send(command)
        notice = "no reply to `%s` yet; waiting for up to %g s. Is the simulator paused, or the mouse busy?"
        loop = asyncio.get_running_loop()
        speaking_up = loop.call_later(_SPEAK_UP_S, _log.warning, notice, command, self._lines.timeout_s)
        try:
            return await self._await_reply(command, allowed, timeout_share)
        except SilenceError as error:
            raise with_true_cause(error, self._lines.port) from None
        except asyncio.CancelledError:
            self._interrupted = command, allowed
            raise
        finally:
            speaking_up.cancel()

    async def _await_reply(self, command: str, allowed: tuple[str, ...], timeout_share: float = 1) -> str:
        deadline_s = self._lines.deadline(timeout_share)
        while True:
            line = await self._lines.receive(command, deadline_s)
            if line in allowed or (not allowed and line.isdecimal() and len(line) < 9):
                return line
            if line == "ack" and self._repeats:  # a slow firmware works through the repeats
                self._repeats -= 1
                deadline_s = self._lines.deadline()
            elif line != RECONNECTED:
                _log.warning("robot: %s", printable(line[:200]))  # a boot message or a debugging print
