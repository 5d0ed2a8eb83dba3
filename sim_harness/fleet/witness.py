"""One trial as its nodes tell of it, in a run folder whose steps are the watcher's seconds."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgpack

from agent_client.catalog import BUILT_IN
from agent_client.journal import Entry, Header
from agent_client.record import written_note
from agent_client.report import Report
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Listed, Routing, Waiter
from node_daemon.protocol.release import VERSION
from sim_harness.fleet.journals import RobotRun
from sim_harness.fleet.listening import Health
from sim_harness.fleet.results import Setting
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary

_STILL_THERE_S = 0.5


class Seen(NamedTuple):
    node: EUI64
    instance: int
    listed: Listed
    at_s: float
    """By the watcher's clock."""

    @property
    def trial(self) -> int:
        return self.listed["depart"]["trial"]

    @property
    def report(self) -> Report:
        try:
            return Report.model_validate(msgpack.unpackb(self.listed["depart"].get("report", b"")))
        except ValueError:
            return Report()


class Witness:
    def __init__(self, setting: Setting, out: Path | None, first: Seen | None, now_s: float) -> None:
        """Without a `first` visit, it only shows the boards and who is waiting."""
        self.setting, self._zero_s = setting, first.at_s if first else now_s
        self._names = {robot.number: robot.name for robot in setting.inventory.robot}
        self._seen: dict[tuple[int, int], dict[int, Seen]] = {}  # by robot and run, and then by seq
        self._memories: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and the revision so far
        self._counted: dict[EUI64, int] = {}
        self._swapped: set[EUI64] = set()
        self._ruler, name = setting.ruler([]), first.report.policy if first else ""
        options = setting.options([], self._ruler) | {"policy": name, "names": self._names, "watched": True}
        paints = BUILT_IN[name].paints if name in BUILT_IN else None
        self.folder = RunFolder.create(options, paints, setting.maze, out)
        self._met: set[str] = set()
        self._waiting: dict[int, tuple[EUI64, int | None]] = {}

    @property
    def has_visits(self) -> bool:
        return bool(self._seen)

    @property
    def under_way(self) -> list[str]:
        """The robots, expected or seen, that are not known to stand still."""
        return [self._name(robot) for robot in self._unfinished() if robot not in self._waiting]

    def _unfinished(self) -> dict[int, Seen | None]:
        """With the last visit of each."""
        lasts = sorted((run[max(run)] for run in self._seen.values()), key=lambda seen: seen.at_s)
        latest = dict.fromkeys(self.setting.expected) | {
            seen.listed["depart"]["robot"]: seen for seen in lasts
        }
        return {robot: seen for robot, seen in latest.items() if not seen or seen.listed["depart"]["e"]}

    def _log(self, event: str, node: EUI64, at_s: float, **facts: object) -> None:
        if str(node) not in self._met:
            self._met.add(str(node))
            self.folder.log(self.setting.node_event(0, str(node)))
        step = round(max(0, at_s - self._zero_s), 3)
        self.folder.log_at_once({"event": event, "step": step, "node": str(node), **facts})

    def take_health(self, node: EUI64, health: Health, now_s: float) -> None:
        self._log("board", node, now_s, state=health.state, warning=health.warning)

    def take_stop(self, node: EUI64, now_s: float) -> None:
        self._log("stop", node, now_s)

    def take_waiting(self, node: EUI64, waiting: Iterable[Waiter], now_s: float) -> None:
        """A node goes on listing a robot for some seconds after it has been carried off."""
        for each in waiting:
            battery = None if each["battery"] is None else round(each["battery"])
            if each["age_s"] < _STILL_THERE_S and self._waiting.get(each["robot"]) != (node, battery):
                self._waiting[each["robot"]] = node, battery
                self._log("waiting", node, now_s - each["age_s"], robot=each["robot"], battery=battery)

    def take_revision(self, node: EUI64, instance: int, revision: int, at_s: float) -> None:
        """The node has counted this many visits. Fewer than before, from another daemon, means that it lost them."""
        known, so_far = self._memories.get(node, (instance, 0))
        if known != instance and revision < so_far:
            self._log("fault", node, at_s, kind="wipe")
            self._swapped.add(node)
            self._counted[node] = so_far = 0
        self._memories[node] = instance, max(so_far, revision)

    def take_visit(self, seen: Seen) -> None:
        node, instance, listed, _ = seen
        depart, revision = listed["depart"], listed["receipt"]["revision"]
        run = self._seen.setdefault((depart["robot"], depart["run"]), {})
        if depart["seq"] in run:  # a spare has counted it again
            return
        self.take_revision(node, instance, revision - 1, seen.at_s - 0.001)
        self.take_revision(node, instance, revision, seen.at_s)
        run[depart["seq"]], self._counted[node] = seen, self._counted.get(node, 0) + 1
        self._waiting.pop(depart["robot"], None)
        entry, report = _entry(seen), seen.report
        facts = {key: value for key, value in entry.items() if key not in ("node", "time_s", "tag")}
        facts["distance"] = self._ruler.in_steps(entry, report.counts_cells)
        identity = {"robot": depart["robot"], "run": depart["run"], "seq": depart["seq"]}
        self._log("visit", node, seen.at_s, **identity, **facts, battery=report.battery)

    def finish(
        self, nodes: Mapping[EUI64, Routing], health: Mapping[EUI64, Health], is_early: bool
    ) -> Summary:
        """If it `is_early`, nobody is lost for being still under way."""
        runs, name_of = self._runs(), self.setting.inventory.name_of
        summary = self.setting.summary(runs, self.setting.ruler(runs), nodes) | {"watched": True}
        summary |= {
            "swapped": sorted(map(name_of, self._swapped)),
            "problems": [*self._problems(nodes, health)],
        }
        if is_early and self.under_way:
            summary |= {"outcome": "interrupted", "lost": 0, "mean_arrival": None, "last_arrival": None}
        with self.folder:
            self.folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
        return summary

    def _problems(self, nodes: Mapping[EUI64, Routing], health: Mapping[EUI64, Health]) -> Iterator[str]:
        name_of = self.setting.inventory.name_of
        for node, (state, warning) in health.items():
            if state != "well":
                yield f"{name_of(node)}: {warning or 'it was silent at the end'}"
        for node, routing in nodes.items():
            if (unseen := routing["revision"] - self._counted.get(node, 0)) > 0:
                yield f"{name_of(node)} counted visits that the watcher did not see: {unseen}"
        for (robot, _), run in self._seen.items():
            if unseen := max(run) - len(run):
                yield f"{self._name(robot)} made visits that no node told of: {unseen}"
        for robot, seen in self._unfinished().items():
            fate = f"was last heard of leaving {name_of(seen.node)}" if seen else "was never heard of"
            yield f"{self._name(robot)} {fate}"

    def _name(self, robot: int) -> str:
        return self._names.get(robot, f"robot {robot}")

    def _runs(self) -> list[RobotRun]:
        runs = []
        in_order = sorted(self._seen.items(), key=lambda each: each[1][min(each[1])].at_s)
        for serial, ((robot, number), by_seq) in enumerate(in_order):
            seen = [by_seq[seq] for seq in sorted(by_seq)]
            report = next((each.report for each in seen if each.report.policy), Report())
            header: Header = {
                "journal": 1,
                "version": VERSION,
                "name": self._name(robot),
                "robot": robot,
                "run": number,
                "policy": report.policy,
                "params": {},
                "paints": None,
                "trial": self.setting.trial,
                "serial": serial,
                "counts_cells": report.counts_cells,
            }
            runs.append(RobotRun(header, list(_journal(seen))))
        return runs


def _journal(visits: list[Seen]) -> Iterator[Entry]:
    """After visits that no node told of, the distance covers those too."""
    seq, travelled, began_s = 0, 0.0, visits[0].at_s
    for seen in visits:
        entry, report = _entry(seen), seen.report
        if seen.listed["depart"]["seq"] > seq + 1 and report.travelled:
            entry["distance"] = max(report.distance, report.travelled - travelled)
        began_s = seen.at_s if report.restarted else began_s
        entry["time_s"] = round(max(0, seen.at_s - began_s), 3)
        seq, travelled = seen.listed["depart"]["seq"], report.travelled or 0
        yield entry


def _entry(seen: Seen) -> Entry:
    """As the robot's journal has it."""
    listed, depart, report = seen.listed, seen.listed["depart"], seen.report
    labels = depart["exits"]
    left = labels[depart["e"].index(1)] if 1 in depart["e"] else None
    at_goal = listed["goal"] if report.at_goal is None else report.at_goal
    entry: Entry = {
        "node": depart["node"].hex(":"),
        "exits": labels,
        "entry": report.entry,
        "distance": report.distance,
        "blocked": report.blocked,
        "returned": labels[depart["r"].index(-1)] if -1 in depart["r"] else None,
        "left": left,
        "reason": report.reason,
        "marks": depart["marks"],
        "node_marks": depart["node_marks"],
        "answered": "report" in depart or depart["revision"] > 0 or listed["receipt"]["revision"] == 1,
        "acknowledged": True,
        "receipt": listed["receipt"],
        "at_goal": at_goal,
        "ending": None if left is not None else report.ending or ("arrived" if at_goal else "stopped"),
        "trial": depart["trial"],
        "time_s": 0,
        "restarted": report.restarted,
        "tag": None,
    }
    if "note" in depart:
        entry["note"] = written_note(depart["note"])
    return entry
