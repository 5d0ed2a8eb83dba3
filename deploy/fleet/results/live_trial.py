"""One trial as its nodes tell of it, in a run folder whose steps are the watcher's seconds."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agent_client.catalog import BUILT_IN
from deploy.fleet.control.waiting_robots import Waiting
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.listed_visits import Seen, entry_of, run_of
from deploy.fleet.results.polling import Health
from deploy.fleet.results.roster import TrialRobot
from deploy.fleet.results.trial_setting import Setting
from deploy.fleet.results.verdict import Verdict
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary


class LiveTrial:
    def __init__(self, setting: Setting, out: Path | None, first: Seen | None, now_s: float) -> None:
        """Without a `first` visit, it only shows the boards and who is waiting."""
        self._setting, self._zero_s = setting, first.at_s if first else now_s
        self._names = {robot.number: robot.name for robot in setting.inventory.robot}
        self._seen: dict[tuple[int, int], dict[int, Seen]] = {}  # by robot and run, and then by seq
        self._memories: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and the revision so far
        self._counted = Counter[EUI64]()
        self._swapped: set[EUI64] = set()
        self._ruler, policy = setting.ruler([]), first.report.policy if first else ""
        options = Verdict(setting, [], {}).options | {"policy": policy, "names": self._names, "watched": True}
        paints = BUILT_IN[policy].paints if policy in BUILT_IN else None
        self.folder = RunFolder.create(options, paints, setting.maze, out)
        self.has_stop = False
        self.halt_reasons: Mapping[tuple[int, int], str] = {}
        """These are what robots that halted between visits have told a node, by robot and run."""
        self.next_trial: int | None = None
        """This is set if the start of that trial cuts the watching of this one short."""
        self.last_visit_s = -math.inf
        self._met: set[str] = set()
        self._waiting: dict[int, tuple[EUI64, int | None]] = {}  # by robot: the node, and its battery

    @property
    def has_visits(self) -> bool:
        return bool(self._seen)

    @property
    def under_way(self) -> list[str]:
        """Name the robots, expected or seen, that are not known to stand still."""
        lasts = sorted((run[max(run)] for run in self._seen.values()), key=lambda seen: seen.at_s)
        is_driving = {number: True for number, _ in self._setting.expected}
        is_driving |= {seen.robot: self._drives_on(seen) for seen in lasts}
        return [self._name(robot) for robot in is_driving if is_driving[robot] and robot not in self._waiting]

    def _drives_on(self, last: Seen) -> bool:
        depart = last.listed["depart"]
        return any(depart["e"]) and (last.robot, depart["run"]) not in self.halt_reasons

    def _log(self, event: str, node: EUI64, at_s: float, **facts: object) -> None:
        if str(node) not in self._met:
            self._met.add(str(node))
            self.folder.log(self._setting.node_event(0, str(node)))
        step = round(max(0, at_s - self._zero_s), 3)
        self.folder.log_at_once({"event": event, "step": step, "node": str(node), **facts})

    def take_health(self, node: EUI64, health: Health, now_s: float) -> None:
        self._log("board", node, now_s, state=health.state, warning=health.warning)

    def take_stop(self, node: EUI64, at_s: float) -> None:
        self.has_stop = True
        self._log("stop", node, at_s)

    def take_waiting(self, waiting: Sequence[Waiting], now_s: float) -> None:
        """Log how the robots that are waiting now differ from those that were."""
        latest = {each.robot: each for each in sorted(waiting, key=lambda each: each.first_s)}
        for robot in self._waiting.keys() - latest.keys():
            node, _ = self._waiting.pop(robot)
            self._log("gone", node, now_s, robot=robot)
        for robot, each in latest.items():
            battery = None if each.battery is None else round(each.battery)
            if self._waiting.get(robot) != (each.node, battery):
                self._waiting[robot] = each.node, battery
                self._log("waiting", each.node, each.last_s, robot=robot, battery=battery)

    def take_revision(self, node: EUI64, instance: int, revision: int, at_s: float) -> None:
        """The node has counted this many visits. Fewer than before, from another daemon, means that it lost them."""
        known, so_far = self._memories.get(node, (instance, 0))
        if known != instance and revision < so_far:
            self._log("fault", node, at_s, kind="wipe")
            self._swapped.add(node)
            self._counted[node] = so_far = 0
        self._memories[node] = instance, max(so_far, revision)

    def take_visit(self, seen: Seen) -> None:
        depart, revision = seen.listed["depart"], seen.listed["receipt"]["revision"]
        run = self._seen.setdefault((seen.robot, depart["run"]), {})
        if seen.seq in run:  # a spare has counted it again
            return
        self.take_revision(seen.node, seen.instance, revision - 1, seen.at_s - 0.001)
        self.take_revision(seen.node, seen.instance, revision, seen.at_s)
        run[seen.seq] = seen
        self.last_visit_s = max(self.last_visit_s, seen.at_s)
        self._counted[seen.node] += 1
        self._waiting.pop(seen.robot, None)
        entry = self._setting.corrected(entry_of(seen, run.get(seen.seq - 1), self._ruler))
        facts = {key: value for key, value in entry.items() if key not in ("node", "time_s", "tag")}
        facts["distance"] = self._ruler.in_steps(entry, seen.report.counts_cells)
        identity = {"robot": seen.robot, "run": depart["run"], "seq": seen.seq}
        self._log("visit", seen.node, seen.at_s, **identity, **facts, battery=seen.report.battery)

    def finish(
        self, setting: Setting, nodes: Mapping[EUI64, Routing], health: Mapping[EUI64, Health], is_early: bool
    ) -> Summary:
        """Judge the trial in the `setting` that the site has for it by now.

        If it `is_early`, nobody is lost for being still under way.
        """
        self._setting, self._ruler = setting, setting.ruler([])
        runs = self._runs()
        verdict = Verdict(setting, runs, nodes)
        problems = [*self._board_problems(nodes, health), *self._gaps(runs), *self._lost(verdict.robots)]
        summary = verdict.summary(self._swapped, problems) | {"watched": True}
        if is_early and self.under_way:
            summary |= {"outcome": "interrupted", "lost": 0, "mean_arrival": None, "last_arrival": None}
        with self.folder:
            self.folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
        return summary

    def _runs(self) -> list[RobotRun]:
        in_order = [[run[seq] for seq in sorted(run)] for run in self._seen.values()]
        in_order.sort(key=lambda visits: visits[0].at_s)
        runs = [run_of(self._name(visits[0].robot), visits, self._ruler) for visits in in_order]
        for run in runs:
            if reason := self.halt_reasons.get((run.header["robot"], run.header["run"])):
                run.entries[-1]["halted"] = reason
        last_runs = {run.header["robot"]: run for run in runs}
        for robot, (node, _) in self._waiting.items():
            if robot in last_runs and not (last_runs[robot].ending or last_runs[robot].halt_reason):
                last = last_runs[robot].entries[-1]
                last["halted"] = f"it was last heard of leaving {last['node']}, and is now waiting at {node}"
        return runs

    def _board_problems(
        self, nodes: Mapping[EUI64, Routing], health: Mapping[EUI64, Health]
    ) -> Iterator[str]:
        name_of = self._setting.inventory.name_of
        for node, (state, warning) in health.items():
            if state != "well":
                yield f"{name_of(node)}: {warning or 'it was silent at the end'}"
            elif node not in nodes:
                yield f"{name_of(node)} was not read"
        for node, routing in nodes.items():
            if (unseen := routing["revision"] - self._counted[node]) > 0:
                yield f"{name_of(node)} counted visits that the watcher did not see: {unseen}"

    def _gaps(self, runs: Sequence[RobotRun]) -> Iterator[str]:
        for run in runs:
            name, seen = run.header["name"], self._seen[run.header["robot"], run.header["run"]]
            if unseen := max(seen) - len(seen):
                yield f"{name} made visits that no node told of: {unseen}"
            if any("distance" in each.report.model_fields_set for each in seen.values()):
                continue
            if unmeasured := sum(entry["entry"] is None and not entry["blocked"] for _, entry in run.legs()):
                yield (
                    f"{name} reports no distances, and no maze of the site has {unmeasured} of the passages that it "
                    "drove, so its distance is not known"
                )

    def _lost(self, robots: Sequence[TrialRobot]) -> Iterator[str]:
        for robot in robots:
            if not robot.runs:
                yield f"{robot.name} was never heard of"
            elif robot.is_lost:
                node = self._setting.inventory.name_of(str(robot.runs[-1].entries[-1]["node"]))
                words = f"{robot.name} was last heard of leaving {node}"
                if self.next_trial:
                    words += (
                        f" when trial {self.next_trial} began; if it drove on, `fleet collect` has its result"
                    )
                yield words

    def _name(self, robot: int) -> str:
        return self._names.get(robot, f"robot {robot}")
