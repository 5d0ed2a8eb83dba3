"""Asking every board, again and again, for its latest visits. No board's silence delays another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from agent_client.link import NodeError, UnknownRequestError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Visits
from sim_harness.fleet.operator import Operator

SILENT_S = 3.0
_ASK_EVERY_S, _MOST_ASKED_PER_S = 0.2, 1000
_SEARCH_S, _SEARCH_AGAIN_S, _SEARCH_FOR_UNLISTED_S = 3.0, 0.5, 10.0


class Health(NamedTuple):
    state: str
    """well, unwell or silent."""
    warning: str | None = None


class Listener:
    def __init__(
        self,
        operator: Operator,
        on_reply: Callable[[EUI64, Visits], None],
        on_health: Callable[[EUI64, Health], None],
    ) -> None:
        self.health: dict[EUI64, Health] = {}
        self.routes: dict[EUI64, str] = {}
        """Of the boards that answer."""
        self._operator, self._on_reply, self._on_health = operator, on_reply, on_health
        self._heard: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and its last visit so far
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Until it is cancelled."""
        try:
            async with self._tasks:
                while True:
                    await self._operator.find(self._try, _SEARCH_S)
                    for node in self._operator.boards.keys() - self.routes.keys():
                        self._tell(node, Health("silent"))
                    await self._rest()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _rest(self) -> None:
        for _ in range(round(_SEARCH_FOR_UNLISTED_S / _SEARCH_AGAIN_S)):
            await asyncio.sleep(_SEARCH_AGAIN_S)
            if (self._operator.boards.keys() | self.health.keys()) - self.routes.keys():
                return

    async def _try(self, node: EUI64, route: str) -> None:
        if node not in self.routes and await self._ask(node, route) and node not in self.routes:
            self.routes[node] = route
            self._tasks.create_task(self._follow(node, route))

    async def _follow(self, node: EUI64, route: str) -> None:
        while await self._ask(node, route):
            await asyncio.sleep(max(_ASK_EVERY_S, len(self.routes) / _MOST_ASKED_PER_S))
        del self.routes[node]
        self._tell(node, Health("silent"))

    async def ask_once_more(self) -> None:
        """For the visits of the last moment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await asyncio.gather(*(self._ask(node, route) for node, route in self.routes.items()))

    async def _ask(self, node: EUI64, route: str) -> bool:
        """Whether the board answered at all."""
        try:
            while reply := await self._next_visits(node, route):
                self._tell(node, Health("unwell" if reply["warning"] else "well", reply["warning"]))
                if not reply["visits"] or self._heard[node][1] >= reply["latest"]:
                    return True
        except UnknownRequestError:
            self._tell(node, Health("unwell", "its release lists no visits; upgrade it"))
            return True
        except NodeError as error:
            self._tell(node, Health("unwell", str(error)))
            return True
        return False

    async def _next_visits(self, node: EUI64, route: str) -> Visits | None:
        """A daemon that has started again counts from 1."""
        instance, after = self._heard.get(node, (None, 0))
        reply = await self._operator.link.request(route, {"op": "watch", "node": node, "after": after})
        if reply and after and reply["instance"] != instance:
            reply = await self._operator.link.request(route, {"op": "watch", "node": node, "after": 0})
        if reply:
            after = after if reply["instance"] == instance else 0
            self._heard[node] = reply["instance"], max([after, *(each["number"] for each in reply["visits"])])
            self._on_reply(node, reply)
        return reply

    def _tell(self, node: EUI64, health: Health) -> None:
        if self.health.get(node) != health:
            self.health[node] = health
            self._on_health(node, health)
