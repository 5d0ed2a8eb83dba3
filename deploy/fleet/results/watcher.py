"""Watching a site, trial after trial. It sends the nodes nothing but requests to read."""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Self

from deploy.fleet.control.waiting_robots import Waiting, heard_at, still_waiting
from deploy.fleet.results.listed_visits import Seen
from deploy.fleet.results.live_trial import LiveTrial
from deploy.fleet.results.polling import Health, Poller
from deploy.fleet.results.trial_setting import Setting
from deploy.fleet.site.trial_records import Trials
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Visits
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording

_log = logging.getLogger(__name__)
_LOOK_S, _SETTLE_S = 0.05, 1.0
_PATIENCE_S = 30  # after the stop and the last visit, for a robot to halt at its next node
_MOST_HELD = 100_000  # visits of other trials than the one in hand


class Watcher:
    def __init__(
        self,
        site: Path,
        only: int | None,
        out: Path | None,
        scratch: Path,
        on_result: Callable[[RunFolder, Summary], object],
    ) -> None:
        """With `only`, no other trial is watched. What is shown but not kept lies in `scratch`."""
        self._site, self._only, self._out = site, only, out
        self._on_result = on_result
        self._scratch = (scratch / str(number) for number in count())
        self._listener = Poller(site, self._take_reply, self._take_health)
        self._replies: dict[EUI64, Visits] = {}  # the latest of each node
        self._fresh: set[EUI64] = set()  # the nodes whose latest reply is yet to be passed on
        self._waiters: dict[EUI64, list[Waiting]] = {}
        self._last_visits_s = defaultdict[int, float](lambda: -math.inf)  # by robot
        self._held = deque[Seen](maxlen=_MOST_HELD)
        self._trial = only or Trials(site).newest or 1
        self._is_kept = True  # a trial that was over before the watcher started is only shown
        self._halt_reasons: dict[tuple[int, int], str] = {}  # by robot and run
        self._last_waits: dict[int, Waiting] = {}  # by robot
        self._stopped_s: float | None = None
        self._troubled: set[EUI64] = set()
        self._witness: LiveTrial | None = None
        self._is_ending = False
        self.shown: list[Recording] = []
        """This holds the one recording that a viewer should show now."""

    async def __aenter__(self) -> Self:
        await self._listener.start()
        self._open(None)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._close(is_early=True)
        finally:
            await self._listener.stop()

    def end(self) -> None:
        """Make `run` return. Unlike cancelling, a second call cannot cut short the writing of the result."""
        self._is_ending = True

    async def run(self) -> None:
        """Watch until `end` is called, or the only trial is over."""
        while not self._listener.has_tried_all:  # so that the earliest visit is known
            if self._is_ending or self._listener.has_failed:
                return
            await asyncio.sleep(_LOOK_S)
        await self._follow_newest_trial()
        if self._stopper():
            self._take_up_a_stopped_trial()
        elif self._only and not Trials(self._site).read(self._only):
            _log.warning("trial %d has not been started; waiting for it", self._only)
        while not (self._is_ending or self._listener.has_failed) and (self._witness or not self._only):
            if self._listener.has_site_changed():
                await self._follow_site()
            await self._follow_newest_trial()
            self._pass_on()
            await self._close_if_over()
            self.shown[0].present = self._present()
            await asyncio.sleep(_LOOK_S)

    async def _follow_site(self) -> None:
        """Take in what `fleet init` has changed: the boards, the robots and the maze."""
        await self._listener.start()
        self._waiters.clear()
        if self._witness and not self._witness.has_visits:
            self._open(None)

    def _stopper(self) -> EUI64 | None:
        """Find a node for which the trial has been stopped, or has given way to another."""
        for node, reply in self._replies.items():
            if reply["trial"] > self._trial or (reply["trial"] == self._trial and reply["stopped"]):
                return node
        return None

    def _take_up_a_stopped_trial(self) -> None:
        self._stopped_s, self._is_kept = -math.inf, bool(self._only)
        if self._only and not any(seen.trial == self._only for seen in self._held):
            raise InputError(f"trial {self._only} is over, and no node lists its visits; use `fleet collect`")

    async def _close_if_over(self) -> None:
        witness, now_s = self._witness, time.monotonic()
        if not (witness and (stopper := self._stopper())):
            return
        if self._stopped_s is None:
            self._stopped_s = now_s
            if witness.has_visits and (names := printable(", ".join(witness.under_way))):
                _log.warning(
                    "trial %d is stopped; waiting up to %d s for %s", self._trial, _PATIENCE_S, names
                )
        quiet_since_s = max(self._stopped_s, witness.last_visit_s)
        if not witness.has_stop:
            witness.take_stop(stopper, quiet_since_s if self._stopped_s == -math.inf else self._stopped_s)
        patience_s = _PATIENCE_S if witness.under_way else _SETTLE_S
        if (witness.has_visits or self._only) and now_s - quiet_since_s > patience_s:
            await self._close()

    async def _follow_newest_trial(self) -> None:
        newest = max((reply["trial"] for reply in self._replies.values()), default=0)
        if newest > self._trial and not self._only:
            if self._witness and self._witness.has_visits:
                self._witness.next_trial = newest
                await self._close()
            self._trial, self._stopped_s, self._is_kept = newest, None, True
            self._open(None)

    def _take_reply(self, node: EUI64, reply: Visits) -> None:
        before, now_s = self._replies.get(node, reply), time.monotonic()
        self._replies[node] = reply
        self._fresh.add(node)
        for listed in reply["visits"]:
            seen = Seen(node, reply["instance"], listed, now_s - listed["age_s"])
            self._held.append(seen)
            self._last_visits_s[seen.robot] = max(self._last_visits_s[seen.robot], seen.at_s)
        for each in reply.get("quits", ()):
            self._halt_reasons[each["robot"], each["run"]] = each["reason"]
        self._waiters.pop(node, None)
        if reply["waiting"]:
            self._waiters[node] = heard_at(node, reply["waiting"], now_s)
        if (
            self._witness and reply["trial"] < before["trial"] == self._trial
        ):  # a spare, which is in no trial yet
            self._witness.take_revision(node, reply["instance"], 0, now_s)

    def _take_health(self, node: EUI64, health: Health) -> None:
        if health.state != "well" or node in self._troubled:
            words = f"is {health.state}" + (f": {health.warning}" if health.warning else "")
            _log.warning("%s", printable(f"{self._listener.operator.names([node])} {words}"))
            self._troubled.add(node)
        if health.state == "silent":
            self._waiters.pop(node, None)
        if self._witness:
            self._witness.take_health(node, health, time.monotonic())

    def _waiting(self) -> list[Waiting]:
        heard = (each for waiters in self._waiters.values() for each in waiters)
        return still_waiting(each for each in heard if each.last_s > self._last_visits_s[each.robot])

    def _pass_on(self) -> None:
        """Give the witness what is new. Visits of a later trial wait, and those of an earlier one are dropped."""
        due = sorted((seen for seen in self._held if seen.trial == self._trial), key=lambda seen: seen.at_s)
        self._held = deque((seen for seen in self._held if seen.trial > self._trial), _MOST_HELD)
        if due and self._witness and not self._witness.has_visits:
            self._open(due[0])
        if self._witness:
            now_s = time.monotonic()
            for seen in due:
                self._witness.take_visit(seen)
            for node in self._fresh:
                if (reply := self._replies[node])["trial"] == self._trial:
                    self._witness.take_revision(node, reply["instance"], reply["revision"], now_s)
            self._witness.take_waiting(self._waiting(), now_s)
            self._witness.halt_reasons = self._halt_reasons
        self._fresh.clear()

    def _present(self) -> dict[str, object]:
        """Tell how the boards and robots stand, which a trial's log no longer does once it has ended."""
        health, name_of = self._listener.health, self._listener.operator.inventory.name_of
        troubles = {
            node: health[node] for node in self._troubled & health.keys() if health[node].state != "well"
        }
        waiting = self._waiting()
        self._last_waits.update((each.robot, each) for each in waiting)
        gone = self._last_waits.keys() - {each.robot for each in waiting}
        return {
            "boards": len(health),
            "troubles": sorted(
                [name_of(node), each.state, each.warning or ""] for node, each in troubles.items()
            ),
            "waiting": [[each.robot, name_of(each.node), each.battery] for each in waiting],
            "gone": [
                [robot, name_of(self._last_waits[robot].node)]
                for robot in sorted(gone)
                if self._last_waits[robot].last_s > self._last_visits_s[robot]
            ],
            "has_visits": any(
                each["revision"] and each["trial"] == self._trial for each in self._replies.values()
            ),
        }

    def _setting(self) -> Setting:
        in_trial = {node: reply for node, reply in self._replies.items() if reply["trial"] == self._trial}
        flagged = [str(node) for node, reply in in_trial.items() if reply["goal"]]
        return Setting(self._site, self._listener.operator.inventory, self._trial, flagged)

    def _folder_to_keep(self) -> Path | None:
        path = self._out
        if path and path.exists() and any(path.iterdir()):
            path = path.with_name(f"{path.name}-trial-{self._trial}")
            return None if path.exists() else path
        return path

    def _open(self, first: Seen | None) -> None:
        if self._witness:
            self._witness.folder.close()
        path = self._folder_to_keep() if first and self._is_kept else next(self._scratch)
        self._witness = LiveTrial(self._setting(), path, first, time.monotonic())
        known_s = first.at_s if first else time.monotonic()
        for node, health in self._listener.health.items():
            self._witness.take_health(node, health, known_s if health.state == "well" else time.monotonic())
        recording = Recording(self._witness.folder)
        recording.present = self._present()
        self.shown[:] = [recording]

    async def _close(self, is_early: bool = False) -> None:
        if self._witness:
            await self._listener.ask_once_more()
            self._pass_on()
        witness, self._witness = self._witness, None
        if witness and witness.has_visits:
            nodes = await self._listener.read(self._trial)
            summary = witness.finish(self._setting(), nodes, self._listener.health, is_early)
            if self._is_kept:
                export([Recording(witness.folder)], witness.folder.path / PAGE_NAME)
                self._on_result(witness.folder, summary)
        elif witness:
            witness.folder.close()
