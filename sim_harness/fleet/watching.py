"""Watching a site, trial after trial. It sends the nodes nothing but requests to read."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from agent_client.link import NodeError
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing, Visits
from sim_harness.fleet.listening import Health, Listener
from sim_harness.fleet.operator import Operator
from sim_harness.fleet.results import Setting
from sim_harness.fleet.witness import Seen, Witness
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording

_log = logging.getLogger(__name__)
_LOOK_S, _SETTLE_S, _READ_S = 0.05, 1.0, 1.5
_PATIENCE_S = 30  # after the stop and the last visit, for a robot to halt at its next node
_MOST_HELD = 100_000  # visits of other trials than the one in hand


class Watcher:
    def __init__(
        self,
        operator: Operator,
        site: Path,
        only: int | None,
        out: Path | None,
        scratch: Path,
        on_result: Callable[[RunFolder, Summary], object],
    ) -> None:
        """With `only`, no other trial is watched. Until a trial has a visit, what is shown of it lies in `scratch`."""
        self._operator, self._site, self._only, self._out, self._on_result = (
            operator,
            site,
            only,
            out,
            on_result,
        )
        self._scratch = (scratch / str(number) for number in count())
        self._listener = Listener(operator, self._take_reply, self._take_health)
        self._replies: dict[EUI64, Visits] = {}
        self._held = deque[Seen](maxlen=_MOST_HELD)
        self._trial, self._last_visit_s = only or operator.trials.newest or 1, -math.inf
        self._stopped_s: float | None = None
        self._troubled: set[EUI64] = set()
        self.shown: list[Recording] = []
        """The one recording that a viewer should show now."""
        self._witness: Witness | None = None
        self._open(None)

    async def run(self) -> None:
        """Until it is cancelled, or its only trial is over. The trial in hand then gets its result."""
        listening = asyncio.create_task(self._listener.run())
        try:
            while not listening.done() and self._operator.boards.keys() - self._listener.health.keys():
                await asyncio.sleep(_LOOK_S)  # so that the earliest visit is known
            await self._follow_newest_trial()
            if self._stopper():
                self._take_up_a_stopped_trial()
            elif self._only and not self._operator.trials.read(self._only):
                _log.warning("trial %d has not been started; waiting for it", self._only)
            while not listening.done() and (self._witness or not self._only):
                await self._follow_newest_trial()
                self._pass_on()
                await self._close_if_over()
                await asyncio.sleep(_LOOK_S)
        finally:
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening
            await self._close(is_early=True)

    def _stopper(self) -> EUI64 | None:
        """A node for which the trial has been stopped, or has given way to another."""
        is_over = (
            node
            for node, each in self._replies.items()
            if each["trial"] > self._trial or (each["trial"] == self._trial and each["stopped"])
        )
        return next(is_over, None)

    def _take_up_a_stopped_trial(self) -> None:
        self._stopped_s = -math.inf
        if not self._only:
            self._held = deque((seen for seen in self._held if seen.trial > self._trial), _MOST_HELD)
        elif not any(seen.trial == self._only for seen in self._held):
            raise InputError(f"trial {self._only} is over, and no node lists its visits; use `fleet collect`")

    async def _close_if_over(self) -> None:
        witness, stopper, now_s = self._witness, self._stopper(), time.monotonic()
        if not (witness and stopper and (witness.has_visits or self._only)):
            return
        if self._stopped_s is None:
            self._stopped_s = now_s
            witness.take_stop(stopper, now_s)
            if names := printable(", ".join(witness.under_way)):
                _log.warning(
                    "trial %d is stopped; waiting up to %d s for %s", self._trial, _PATIENCE_S, names
                )
        if now_s - max(self._stopped_s, self._last_visit_s) > (
            _PATIENCE_S if witness.under_way else _SETTLE_S
        ):
            await self._close()

    async def _follow_newest_trial(self) -> None:
        newest = max((reply["trial"] for reply in self._replies.values()), default=0)
        if newest > self._trial and not self._only:
            if self._witness and self._witness.has_visits:
                await self._close()
            self._trial, self._stopped_s = newest, None
            self._open(None)

    def _take_reply(self, node: EUI64, reply: Visits) -> None:
        before, self._replies[node], now_s = self._replies.get(node, reply), reply, time.monotonic()
        self._held += (Seen(node, reply["instance"], each, now_s - each["age_s"]) for each in reply["visits"])
        if self._witness:
            self._witness.take_waiting(node, reply["waiting"], now_s)
            if reply["trial"] < before["trial"] == self._trial:  # a spare, which has not heard of the trial
                self._witness.take_revision(node, reply["instance"], 0, now_s)

    def _take_health(self, node: EUI64, health: Health) -> None:
        if health.state != "well" or node in self._troubled:
            words = f"is {health.state}" + (f": {health.warning}" if health.warning else "")
            _log.warning("%s", printable(f"{self._operator.names([node])} {words}"))
            self._troubled.add(node)
        if self._witness:
            self._witness.take_health(node, health, time.monotonic())

    def _pass_on(self) -> None:
        """Visits of a later trial wait for it, and those of an earlier one are dropped."""
        due = [seen for seen in self._held if seen.trial == self._trial]
        self._held = deque((seen for seen in self._held if seen.trial > self._trial), _MOST_HELD)
        if due and self._witness and not self._witness.has_visits:
            self._open(min(due, key=lambda seen: seen.at_s))
        if self._witness:
            for seen in due:
                self._witness.take_visit(seen)
                self._last_visit_s = max(self._last_visit_s, seen.at_s)
            for node, reply in self._replies.items():
                if reply["trial"] == self._trial:
                    self._witness.take_revision(node, reply["instance"], reply["revision"], time.monotonic())

    def _open(self, first: Seen | None) -> None:
        if self._witness:
            self._witness.folder.close()
        goals = [
            str(node) for node, each in self._replies.items() if each["goal"] and each["trial"] == self._trial
        ]
        path = self._out if first else next(self._scratch)
        if first and path and path.exists() and any(path.iterdir()):
            path = path.with_name(f"{path.name}-trial-{self._trial}")
            path = None if path.exists() else path
        setting = Setting(self._operator, self._site, self._trial, goals)
        self._witness = Witness(setting, path, first, time.monotonic())
        for node, health in self._listener.health.items():
            self._witness.take_health(node, health, time.monotonic())
        self.shown[:] = [Recording(self._witness.folder)]

    async def _close(self, is_early: bool = False) -> None:
        if self._witness:
            await self._listener.ask_once_more()
            self._pass_on()
        witness, self._witness = self._witness, None
        if witness and witness.has_visits:
            summary = witness.finish(await self._read_nodes(), self._listener.health, is_early)
            export([Recording(witness.folder)], witness.folder.path / PAGE_NAME)
            self._on_result(witness.folder, summary)
        elif witness:
            witness.folder.close()

    async def _read_nodes(self) -> dict[EUI64, Routing]:
        nodes = {}

        async def read(node: EUI64, route: str) -> None:
            with suppress(NodeError):
                if routing := await self._operator.link.request(
                    route, {"op": "read", "node": node, "trial": self._trial}
                ):
                    nodes[node] = routing

        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_S):
                await asyncio.gather(*(read(node, route) for node, route in self._listener.routes.items()))
        return nodes
