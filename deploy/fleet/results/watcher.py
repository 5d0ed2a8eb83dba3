"""The watcher follows a site, trial after trial. It sends the nodes nothing but requests to read.

The poller's replies queue up here, and a loop hands them to the current trial's `LiveTrial`. That writes to a scratch
folder until the first visit, and is then opened anew in a folder to keep. A trial is closed when it has been stopped
and its robots stand still, or when a node reports a later one.
"""

import asyncio
import logging
import math
import signal
import time
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import count
from pathlib import Path

from typing_extensions import Self

from deploy.fleet.control.waiting_robots import WaitingRobot, still_waiting, waiting_at
from deploy.fleet.results.listed_visits import ListedVisit
from deploy.fleet.results.polling import Health, Poller
from deploy.fleet.results.trial_log import LiveTrial
from deploy.fleet.results.trial_result import write_replay
from deploy.fleet.results.trial_setup import TrialSetup
from deploy.fleet.site.trial_records import TrialRecords
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import VisitsReply
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.viewer.recording import Recording

_log = logging.getLogger(__name__)
_LOOP_S = 0.05
# After the stop and the last visit, a trial stays open this long: if all robots stand still, and if some drive on.
_WAIT_IF_STILL_S = 1.0
_WAIT_IF_DRIVING_S = 30
_STOPPED_BEFORE_WATCHING = -math.inf
_MAX_QUEUED_VISITS = 100_000
ResultHandler = Callable[[RunFolder, Summary], object]


class Watcher:
    def __init__(
        self, site: Path, only: int | None, out: Path | None, scratch: Path, on_result: ResultHandler
    ) -> None:
        """With `only`, no other trial is watched. What is shown but not kept lies in `scratch`."""
        self._site, self._only_trial, self._out, self._on_result = site, only, out, on_result
        self._scratch_folders = (scratch / str(number) for number in count())
        self._poller = Poller(site, self._on_reply, self._on_health)
        self._replies: dict[EUI64, VisitsReply] = {}  # the latest of each node
        self._fresh: set[EUI64] = set()  # the nodes whose latest reply the live trial has yet to get
        self._queued = deque[ListedVisit](maxlen=_MAX_QUEUED_VISITS)
        self._waiting_at: dict[EUI64, list[WaitingRobot]] = {}
        self._last_waits: dict[int, WaitingRobot] = {}  # by robot
        self._last_visits_s = defaultdict[int, float](lambda: -math.inf)  # by robot
        self._halt_reasons: dict[tuple[int, int], str] = {}  # by robot and run
        self._ever_unwell: set[EUI64] = set()
        self._trial = only or TrialRecords(site).newest or 1
        self._live: LiveTrial | None = None
        self._is_kept = True  # a trial that was over before the watcher started is only shown
        self._stopped_s: float | None = None  # minus infinity for such a trial
        self._is_ending = False
        self.shown: list[Recording] = []  # the one recording that a viewer should show now

    async def __aenter__(self) -> Self:
        await self._poller.start()
        self._open_trial()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._close_trial(is_early=True)
        finally:
            await self._poller.stop()

    def end(self) -> None:
        """Make `run` return. Unlike cancelling, a second call cannot cut short the writing of the result."""
        self._is_ending = True

    def end_on_signals(self) -> None:
        """End on Ctrl-C, on `kill`, and when the terminal is closed, unless `nohup` has ruled that out."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self.end)

    async def run(self) -> None:
        """Watch until `end` is called, or the only trial is over."""
        while not self._poller.has_tried_all:  # so that the earliest visit is known
            if self._is_ending or self._poller.has_failed:
                return
            await asyncio.sleep(_LOOP_S)
        await self._move_to_newest_trial()
        if self._find_stopped_node():
            self._stopped_s = _STOPPED_BEFORE_WATCHING
            self._is_kept = bool(self._only_trial)
            if self._only_trial and not any(visit.trial == self._only_trial for visit in self._queued):
                reason = f"trial {self._only_trial} is over, and no node lists its visits"
                raise InputError(f"{reason}; use `fleet collect`")
        elif self._only_trial and not TrialRecords(self._site).read(self._only_trial):
            _log.warning("trial %d has not been started; waiting for it", self._only_trial)
        while not (self._is_ending or self._poller.has_failed) and (self._live or not self._only_trial):
            if self._poller.has_site_changed():
                await self._reload_site()
            await self._move_to_newest_trial()
            self._update_live_trial()
            await self._close_trial_if_over()
            self.shown[0].present = self._present_state()
            await asyncio.sleep(_LOOP_S)

    async def _reload_site(self) -> None:
        """Take in what `fleet init` has changed: the boards, the robots and the maze."""
        await self._poller.start()
        self._waiting_at.clear()
        if self._live and not self._live.has_visits:
            self._open_trial()

    def _find_stopped_node(self) -> EUI64 | None:
        """Find a node at which the current trial has been stopped, or has been followed by another."""
        for node, reply in self._replies.items():
            if reply["trial"] > self._trial or (reply["trial"] == self._trial and reply["stopped"]):
                return node
        return None

    async def _close_trial_if_over(self) -> None:
        """Once a node reports the stop, log it, and close the trial when no visit has come for a while.

        A trial without visits stays open, unless it is the only one to watch.
        """
        live, trial, node = self._live, self._trial, self._find_stopped_node()
        if not (live and node):
            return
        now_s = time.monotonic()
        if self._stopped_s is None:
            self._stopped_s = now_s
            if live.has_visits and (names := printable(", ".join(live.under_way))):
                _log.warning(
                    "trial %d is stopped; waiting up to %d s for %s", trial, _WAIT_IF_DRIVING_S, names
                )
        if not live.has_logged_stop:
            was_seen = self._stopped_s != _STOPPED_BEFORE_WATCHING
            live.log_stop(node, self._stopped_s if was_seen else live.last_visit_s)
        quiet_s = now_s - max(self._stopped_s, live.last_visit_s)
        wait_s = _WAIT_IF_DRIVING_S if live.under_way else _WAIT_IF_STILL_S
        if (live.has_visits or self._only_trial) and quiet_s > wait_s:
            await self._close_trial()

    async def _move_to_newest_trial(self) -> None:
        newest = max((reply["trial"] for reply in self._replies.values()), default=0)
        if newest > self._trial and not self._only_trial:
            if self._live and self._live.has_visits:
                self._live.next_trial = newest
                await self._close_trial()
            self._trial = newest
            self._stopped_s = None
            self._is_kept = True
            self._open_trial()

    def _on_reply(self, node: EUI64, reply: VisitsReply) -> None:
        now_s = time.monotonic()
        trial_before = self._replies.get(node, reply)["trial"]
        self._replies[node] = reply
        self._fresh.add(node)
        for listed in reply["visits"]:
            visit = ListedVisit(node, reply["instance"], listed, now_s - listed["age_s"])
            self._queued.append(visit)
            self._last_visits_s[visit.robot] = max(self._last_visits_s[visit.robot], visit.at_s)
        for each in reply.get("quits", ()):
            self._halt_reasons[each["robot"], each["run"]] = each["reason"]
        self._waiting_at.pop(node, None)
        if reply["waiting"]:
            self._waiting_at[node] = waiting_at(node, reply["waiting"], now_s)
        # A node whose trial goes back has been replaced by a spare, which has counted nothing.
        if self._live and reply["trial"] < trial_before == self._trial:
            self._live.track_revision(node, reply["instance"], 0, now_s)

    def _on_health(self, node: EUI64, health: Health) -> None:
        if health.state != "well" or node in self._ever_unwell:
            name = self._poller.operator.inventory.name_of(node)
            detail = f": {health.warning}" if health.warning else ""
            _log.warning("%s", printable(f"{name} is {health.state}{detail}"))
            self._ever_unwell.add(node)
        if health.state == "silent":
            self._waiting_at.pop(node, None)
        if self._live:
            self._live.log_health(node, health, time.monotonic())

    def _waiting(self) -> list[WaitingRobot]:
        """List the robots that have asked for a start since their last visit."""
        heard = (each for robots in self._waiting_at.values() for each in robots)
        return still_waiting(each for each in heard if each.last_s > self._last_visits_s[each.robot])

    def _update_live_trial(self) -> None:
        """Give the live trial what is new. Visits of a later trial wait, and those of an earlier one are dropped."""
        due = sorted((each for each in self._queued if each.trial == self._trial), key=lambda each: each.at_s)
        self._queued = deque((each for each in self._queued if each.trial > self._trial), _MAX_QUEUED_VISITS)
        if due and self._live and not self._live.has_visits:
            self._open_trial(first_visit=due[0])
        if self._live:
            now_s = time.monotonic()
            replies = ((node, self._replies[node]) for node in self._fresh)
            if any(
                each["trial"] == self._trial and each["goal"] != self._live.is_goal(node)
                for node, each in replies
            ):
                self._live.follow_goal(self._load_setup(), now_s)
            for visit in due:
                self._live.log_visit(visit)
            self._live.log_legs(now_s)
            for node in self._fresh:
                if (reply := self._replies[node])["trial"] == self._trial:
                    self._live.track_revision(node, reply["instance"], reply["revision"], now_s)
            self._live.log_waiting(self._waiting(), now_s)
            self._live.halt_reasons = self._halt_reasons
        self._fresh.clear()

    def _present_state(self) -> dict[str, object]:
        """Tell the viewer how the boards and robots stand now, since a trial's log stops when the trial ends."""
        health, name_of = self._poller.health, self._poller.operator.inventory.name_of
        troubled = [(name_of(node), *health[node]) for node in self._ever_unwell & health.keys()]
        waiting = self._waiting()
        self._last_waits.update((each.robot, each) for each in waiting)
        gone = []  # the robots that have stopped waiting, and have not set off
        for robot in sorted(self._last_waits.keys() - {each.robot for each in waiting}):
            if self._last_waits[robot].last_s > self._last_visits_s[robot]:
                gone.append([robot, name_of(self._last_waits[robot].node)])
        replies = self._replies.values()
        return {
            "boards": len(health),
            "troubles": sorted(
                [name, state, text or ""] for name, state, text in troubled if state != "well"
            ),
            "waiting": [[each.robot, name_of(each.node), each.battery] for each in waiting],
            "gone": gone,
            "has_visits": any(reply["revision"] and reply["trial"] == self._trial for reply in replies),
        }

    def _load_setup(self) -> TrialSetup:
        replies = self._replies.items()
        goals = [str(node) for node, reply in replies if reply["trial"] == self._trial and reply["goal"]]
        return TrialSetup(self._site, self._poller.operator.inventory, self._trial, goals)

    def _folder_to_keep(self) -> Path | None:
        """Return `out`, or once that is in use a folder beside it. None stands for a new folder under `runs/`."""
        path = self._out
        if path and path.exists() and any(path.iterdir()):
            path = path.with_name(f"{path.name}-trial-{self._trial}")
            return None if path.exists() else path
        return path

    def _open_trial(self, first_visit: ListedVisit | None = None) -> None:
        """Replace the live trial by a new one for the current trial's number, and show that."""
        if self._live:
            self._live.folder.close()
        path = self._folder_to_keep() if first_visit and self._is_kept else next(self._scratch_folders)
        self._live = LiveTrial(self._load_setup(), path, first_visit, time.monotonic())
        began_s = first_visit.at_s if first_visit else time.monotonic()
        for node, health in self._poller.health.items():
            self._live.log_health(node, health, began_s if health.state == "well" else time.monotonic())
        recording = Recording(self._live.folder)
        recording.present = self._present_state()
        self.shown[:] = [recording]

    async def _close_trial(self, is_early: bool = False) -> None:
        """End the live trial, and report its result if it had any visit."""
        if self._live:
            await self._poller.fetch_last_visits()
            self._update_live_trial()
        live, self._live = self._live, None
        if live and live.has_visits:
            nodes = await self._poller.read(self._trial)
            summary = live.finish(self._load_setup(), nodes, self._poller.health, is_early)
            if self._is_kept:
                write_replay(live.folder)
                self._on_result(live.folder, summary)
        elif live:
            live.folder.close()
