"""Asking every board, again and again, for its latest visits. No board's silence delays another.

A node keeps each request back until it has news, so a quiet node costs one message in a second or more. Those messages
also show that it is alive.
"""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from agent_client.link import NodeError, UnknownRequestError
from deploy.fleet.control.operator import Operator, operate
from deploy.fleet.site.inventory import OPERATOR
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import MAX_HOLD_S, Routing, Visits, Watch

SILENT_S = 3
_PAUSE_S = 0.2  # after each answer, so that a busy node is not asked at every visit
_SHORTEST_ROUND_S, _QUIET_ASKS_PER_S = 1.0, 150
_SEARCH_S, _SEARCH_AGAIN_S, _SEARCH_FOR_UNLISTED_S = 3.0, 0.5, 10.0
_LAST_WORD_S, _LAST_WORDS_PER_S = 1.5, 300


class Health(NamedTuple):
    state: str
    """This is well, unwell or silent."""
    warning: str | None = None


class Poller:
    operator: Operator

    def __init__(
        self,
        site: Path,
        on_reply: Callable[[EUI64, Visits], None],
        on_health: Callable[[EUI64, Health], None],
    ) -> None:
        self.health: dict[EUI64, Health] = {}
        self._site, self._on_reply, self._on_health = site, on_reply, on_health
        self._routes: dict[EUI64, str] = {}  # of the boards that answer
        self._heard: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and its last visit so far
        self._can_hold: dict[EUI64, bool] = {}
        self._open = AsyncExitStack()

    async def start(self) -> None:
        """Listen to the boards that the site has now. This may be called again, and then misses no visit."""
        await self.stop()
        self._made_ns = self._site_made_ns()
        self.operator = await self._open.enter_async_context(operate(self._site, SILENT_S))
        self._idle = {EUI64.parse(board.eui64) for board in self.operator.inventory.node if board.idle}
        self.health = {node: each for node, each in self.health.items() if node in self.operator.boards}
        self._searching = asyncio.create_task(self._search())
        self._open.push_async_callback(self._cancel_search)

    async def stop(self) -> None:
        await self._open.aclose()
        self._routes.clear()

    @property
    def has_failed(self) -> bool:
        """If it has, `stop` raises the error."""
        return self._searching.done()

    @property
    def has_tried_all(self) -> bool:
        return self.operator.boards.keys() <= self.health.keys()

    def has_site_changed(self) -> bool:
        return self._site_made_ns() != self._made_ns

    def _site_made_ns(self) -> int | None:
        """`fleet init` writes this bundle after the inventory and the maze, so those are whole by then."""
        with suppress(FileNotFoundError):
            return (self._site / "bundles" / OPERATOR / "robot.json").stat().st_mtime_ns
        return None

    async def _cancel_search(self) -> None:
        self._searching.cancel()
        with suppress(asyncio.CancelledError):
            await self._searching

    async def _search(self) -> None:
        async def try_route(node: EUI64, route: str) -> None:
            if node in self._routes or node in self._idle:
                return
            if await self._ask(node, route) and node not in self._routes:
                self._routes[node] = route
                followers.create_task(self._follow(node, route))

        try:
            async with asyncio.TaskGroup() as followers:
                while True:
                    await self.operator.find(try_route, _SEARCH_S)
                    for node in self.operator.boards.keys() - self._routes.keys():
                        self._tell(node, Health("silent"))
                    await self._rest()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _rest(self) -> None:
        for _ in range(round(_SEARCH_FOR_UNLISTED_S / _SEARCH_AGAIN_S)):
            await asyncio.sleep(_SEARCH_AGAIN_S)
            if (self.operator.boards.keys() | self.health.keys()) - self._routes.keys():
                return

    async def _follow(self, node: EUI64, route: str) -> None:
        round_s = min(max(_SHORTEST_ROUND_S, len(self.operator.boards) / _QUIET_ASKS_PER_S), MAX_HOLD_S)
        is_alive = True
        while is_alive:
            if self._can_hold.get(node):
                await asyncio.sleep(_PAUSE_S)
                # The request that is held takes the place of the first of the tries.
                has_answered = await self._ask(node, route, tries=1, hold_s=round_s - _PAUSE_S)
                is_alive = has_answered or await self._ask(node, route, tries=SILENT_S - 1)
            else:
                await asyncio.sleep(_PAUSE_S * round_s)
                is_alive = await self._ask(node, route)
        del self._routes[node]
        self._tell(node, Health("silent"))

    async def ask_once_more(self) -> None:
        """Fetch the visits of the last moment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._last_word_s):
                await asyncio.gather(*(self._ask(node, route) for node, route in self._routes.items()))

    async def read(self, trial: int) -> dict[EUI64, Routing]:
        """Read a trial from every board that answers soon."""
        nodes = {}

        async def read_one(node: EUI64, route: str) -> None:
            with suppress(NodeError):
                if routing := await self.operator.link.request(
                    route, {"op": "read", "node": node, "trial": trial}
                ):
                    nodes[node] = routing

        with suppress(TimeoutError):
            async with asyncio.timeout(self._last_word_s):
                await asyncio.gather(*(read_one(node, route) for node, route in self._routes.items()))
        return nodes

    @property
    def _last_word_s(self) -> float:
        return _LAST_WORD_S + len(self._routes) / _LAST_WORDS_PER_S

    async def _ask(self, node: EUI64, route: str, tries: int = SILENT_S, hold_s: float = 0) -> bool:
        """Fetch all the visits that are new, and tell whether the board answered at all."""
        try:
            while reply := await self._next_visits(node, route, tries, hold_s):
                self._tell(node, Health("unwell" if reply["warning"] else "well", reply["warning"]))
                if not reply["visits"] or self._heard[node][1] >= reply["latest"]:
                    return True
        except UnknownRequestError:
            if not self._can_hold.pop(node, False):  # else a board of an earlier release has taken its place
                self._tell(node, Health("unwell", "its release lists no visits; upgrade it"))
            return True
        except NodeError as error:
            self._tell(node, Health("unwell", str(error)))
            return True
        return False

    async def _next_visits(self, node: EUI64, route: str, tries: int, hold_s: float) -> Visits | None:
        instance, after = self._heard.get(node, (None, 0))
        link = self.operator.link
        request: Watch = {"op": "watch", "node": node, "after": after}
        if hold_s:
            request["hold_s"] = hold_s
        reply = await link.request(route, request, tries=tries, grace_s=hold_s)
        if reply and after and reply["instance"] != instance:  # a daemon that has started again counts from 1
            after = 0
            reply = await link.request(route, {"op": "watch", "node": node, "after": after})
        if reply:
            self._heard[node] = reply["instance"], max([after, *(each["number"] for each in reply["visits"])])
            self._can_hold[node] = reply.get("can_hold", False)
            self._on_reply(node, reply)
        return reply

    def _tell(self, node: EUI64, health: Health) -> None:
        if self.health.get(node) != health:
            self.health[node] = health
            self._on_health(node, health)
