"""The poller asks every board, again and again, for its latest visits. No board's silence delays another.

One task searches for boards, and starts a task to follow each that answers. A node holds each request back until it has
news, so a quiet node costs one message in a second or more. Those messages also show that it is alive.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from agent_client.link import NodeError, UnknownRequestError
from deploy.fleet.control.operator import Operator, operate
from deploy.fleet.site.inventory import OPERATOR
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import MAX_HOLD_S, Routing, VisitsReply, Watch
from sim_harness.system.task_group import TaskGroup

_TRIES = 3  # of a second each, before a board counts as silent
_PAUSE_S = 0.2  # after each answer, so that a busy node is not asked at every visit
_MIN_PERIOD_S, _QUIET_REQUESTS_PER_S = 1.0, 150
_SEARCH_S, _SEARCH_AGAIN_S, _SEARCH_FOR_UNLISTED_S = 3.0, 0.5, 10.0
_LAST_ROUND_S, _LAST_ROUND_BOARDS_PER_S = 1.5, 300
_News = TypeVar("_News")
Handler = Callable[[EUI64, _News], None]


class Health(NamedTuple):
    state: Literal["well", "unwell", "silent"]
    warning: str | None = None


class Poller:
    operator: Operator

    def __init__(self, site: Path, on_reply: Handler[VisitsReply], on_health: Handler[Health]) -> None:
        self.health: dict[EUI64, Health] = {}
        self._site, self._on_reply, self._on_health = site, on_reply, on_health
        self._routes: dict[EUI64, str] = {}  # of the boards that answer
        self._cursors: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and its last visit so far
        self._can_hold: dict[EUI64, bool] = {}
        self._cleanup = AsyncExitStack()

    async def start(self) -> None:
        """Poll the boards that the site has now. This may be called again, and then misses no visit."""
        await self.stop()
        self._started_mtime_ns = self._site_mtime_ns()
        self.operator = await self._cleanup.enter_async_context(operate(self._site, deadline_s=_TRIES))
        self._idle = {EUI64.parse(board.eui64) for board in self.operator.inventory.node if board.idle}
        self.health = {node: each for node, each in self.health.items() if node in self.operator.boards}
        self._searching = asyncio.create_task(self._search_and_follow())
        self._cleanup.push_async_callback(self._cancel_search)

    async def stop(self) -> None:
        await self._cleanup.aclose()
        self._routes.clear()

    @property
    def has_failed(self) -> bool:
        """Tell whether the polling has ended with an error, which `stop` then raises."""
        return self._searching.done()

    @property
    def has_tried_all(self) -> bool:
        return self.operator.boards.keys() <= self.health.keys()

    def has_site_changed(self) -> bool:
        return self._site_mtime_ns() != self._started_mtime_ns

    async def fetch_last_visits(self) -> None:
        await self._last_round(self._poll)

    async def read(self, trial: int) -> dict[EUI64, Routing]:
        """Read a trial from every board that answers soon."""
        link, nodes = self.operator.link, {}

        async def read_one(node: EUI64, route: str) -> None:
            with suppress(NodeError):
                if routing := await link.request(route, {"op": "read", "node": node, "trial": trial}):
                    nodes[node] = routing

        await self._last_round(read_one)
        return nodes

    async def _last_round(self, ask: Callable[[EUI64, str], Awaitable[object]]) -> None:
        """Call `ask` for each board that has been answering, and give up soon on those that have fallen silent."""
        answers = asyncio.gather(*(ask(node, route) for node, route in self._routes.items()))
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(answers, _LAST_ROUND_S + len(self._routes) / _LAST_ROUND_BOARDS_PER_S)

    def _site_mtime_ns(self) -> int | None:
        """Return when `fleet init` wrote the operator's bundle, which it does after the inventory and the maze."""
        with suppress(FileNotFoundError):
            return (self._site / "bundles" / OPERATOR / "robot.json").stat().st_mtime_ns
        return None

    async def _cancel_search(self) -> None:
        self._searching.cancel()
        with suppress(asyncio.CancelledError):
            await self._searching

    async def _search_and_follow(self) -> None:
        tasks = TaskGroup()
        tasks.start(self._search(tasks))
        await tasks.wait()

    async def _search(self, tasks: TaskGroup) -> None:
        """Search for boards for ever, and follow each one that answers."""

        async def try_route(node: EUI64, route: str) -> None:
            if node in self._routes or node in self._idle:
                return
            if await self._poll(node, route) and node not in self._routes:
                self._routes[node] = route
                tasks.start(self._follow(node, route))

        while True:
            await self.operator.finder.search(None, try_route, lambda *_: False, _SEARCH_S)
            for node in self.operator.boards.keys() - self._routes.keys():
                self._set_health(node, Health("silent"))
            await self._wait_for_next_search()

    async def _wait_for_next_search(self) -> None:
        """Wait until a known board is missing, or until it is time to look for unlisted ones."""
        for _ in range(round(_SEARCH_FOR_UNLISTED_S / _SEARCH_AGAIN_S)):
            await asyncio.sleep(_SEARCH_AGAIN_S)
            if (self.operator.boards.keys() | self.health.keys()) - self._routes.keys():
                return

    async def _follow(self, node: EUI64, route: str) -> None:
        """Poll one board until it falls silent."""
        period_s = min(max(_MIN_PERIOD_S, len(self.operator.boards) / _QUIET_REQUESTS_PER_S), MAX_HOLD_S)
        is_alive = True
        while is_alive:
            if self._can_hold.get(node):
                await asyncio.sleep(_PAUSE_S)
                # The request that is held takes the place of the first of the tries.
                has_answered = await self._poll(node, route, tries=1, hold_s=period_s - _PAUSE_S)
                is_alive = has_answered or await self._poll(node, route, tries=_TRIES - 1)
            else:
                await asyncio.sleep(_PAUSE_S * period_s)
                is_alive = await self._poll(node, route)
        del self._routes[node]
        self._set_health(node, Health("silent"))

    async def _poll(self, node: EUI64, route: str, tries: int = _TRIES, hold_s: float = 0) -> bool:
        """Fetch all the visits that are new, and tell whether the board answered at all."""
        try:
            while reply := await self._fetch_page(node, route, tries, hold_s):
                self._set_health(node, Health("unwell" if reply["warning"] else "well", reply["warning"]))
                _, last_fetched = self._cursors[node]
                if not reply["visits"] or last_fetched >= reply["latest"]:
                    return True
            return False
        except UnknownRequestError:
            if not self._can_hold.pop(node, False):  # else a board of an earlier release has taken its place
                self._set_health(node, Health("unwell", "its release lists no visits; upgrade it"))
        except NodeError as error:
            self._set_health(node, Health("unwell", str(error)))
        return True

    async def _fetch_page(self, node: EUI64, route: str, tries: int, hold_s: float) -> VisitsReply | None:
        """Fetch one reply with the visits after the node's cursor, move the cursor, and pass the reply on."""
        instance, after = self._cursors.get(node, (None, 0))
        request: Watch = {"op": "watch", "node": node, "after": after}
        if hold_s:
            request["hold_s"] = hold_s
        reply = await self.operator.link.request(route, request, tries=tries, grace_s=hold_s)
        if reply and after and reply["instance"] != instance:  # a daemon that has started again counts from 1
            after = 0
            reply = await self.operator.link.request(route, {"op": "watch", "node": node, "after": after})
        if reply:
            numbers = [visit["number"] for visit in reply["visits"]]
            self._cursors[node] = reply["instance"], max([after, *numbers])
            self._can_hold[node] = reply.get("can_hold", False)
            self._on_reply(node, reply)
        return reply

    def _set_health(self, node: EUI64, health: Health) -> None:
        if self.health.get(node) != health:
            self.health[node] = health
            self._on_health(node, health)
