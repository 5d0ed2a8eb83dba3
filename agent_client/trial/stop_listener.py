"""A robot hears of the operator's stop between nodes, by asking the node that it has just left.

It asks by repeating the arrival of a visit that has counted. A node of any release answers such a late copy without
giving it a turn or storing anything. Only `stopped` is read from the reply, so the robot learns nothing of the maze.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from agent_client.link import NodeError, RobotLink
from node_daemon.protocol.messages import Arrive, Depart, Routing

_ASK_EVERY_S = 0.2
_OVERDUE_S = 0.35  # after so long without a reply from the last node, the one before it is asked too
_CANCEL_S = 0.1  # a driver may take this long to end its move, before it is told to stand still anyway
_Result = TypeVar("_Result")


class StoppedError(Exception):
    """The node at this address has said that the robot's trial is stopped."""

    def __init__(self, node: bytes, address: str) -> None:
        self.node = node
        self.address = address


class StopListener:
    """This link passes a robot's requests on, and remembers the last two nodes that have counted its visits."""

    def __init__(self, link: RobotLink, plain_link: RobotLink) -> None:
        """Visits go over `link`. The questions go over `plain_link`, which does not act on the replies."""
        self._link = link
        self._plain_link = plain_link
        self._visited: list[tuple[str, Arrive]] = []  # with each node's address, the latest first
        self._last_node_heard_s = 0.0

    async def request(self, address: str, request: Arrive | Depart) -> Routing | None:
        routing = await self._link.request(address, request)
        if routing and request["op"] == "depart":
            arrive = Arrive(
                op="arrive",
                node=request["node"],
                trial=request["trial"],
                robot=request["robot"],
                run=request["run"],
                seq=request["seq"],
            )
            others = [each for each in self._visited if each[0] != address]
            self._visited = [(address, arrive), *others[:1]]
            self._last_node_heard_s = time.monotonic()
        return routing

    async def unless_stopped(self, move: Coroutine[Any, Any, _Result]) -> _Result:
        """Await a move of the robot's. If the trial is stopped meanwhile, cancel it and raise StoppedError."""
        moving = asyncio.create_task(move)
        asking = [
            asyncio.create_task(self._ask_until_stopped(address, arrive, is_fallback=age > 0))
            for age, (address, arrive) in enumerate(self._visited)
        ]
        tasks = [moving, *asking]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=_CANCEL_S)
        if moving in done:
            return moving.result()
        raise next(task for task in asking if task in done).result()

    async def _ask_until_stopped(self, address: str, arrive: Arrive, is_fallback: bool) -> StoppedError:
        while True:
            await asyncio.sleep(_ASK_EVERY_S)
            if is_fallback and time.monotonic() - self._last_node_heard_s < _OVERDUE_S:
                continue
            with suppress(NodeError):  # as when a short-range link now leads to another board
                routing = await self._plain_link.request(address, arrive)
                if routing and routing["stopped"]:
                    return StoppedError(routing["node"], address)
                if routing and not is_fallback:
                    self._last_node_heard_s = time.monotonic()
