"""A live trial is logged as its nodes report it, in a run folder whose steps are the watcher's seconds."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agent_client.catalog import BUILT_IN
from deploy.fleet.control.waiting_robots import WaitingRobot
from deploy.fleet.results.distances import DistanceConverter
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.listed_visits import ListedVisit, entry_of, run_of
from deploy.fleet.results.polling import Health
from deploy.fleet.results.roster import TrialRobot
from deploy.fleet.results.task_results import WatchedLegs
from deploy.fleet.results.trial_result import TrialResult
from deploy.fleet.results.trial_setup import TrialSetup
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary


class LiveTrial:
    def __init__(self, setup: TrialSetup, out: Path | None, first: ListedVisit | None, now_s: float) -> None:
        """Open the run folder. Without a `first` visit, it only shows the boards and who is waiting."""
        self._setup = setup
        self._zero_s = first.at_s if first else now_s
        self._visits: dict[tuple[int, int], dict[int, ListedVisit]] = {}  # by robot and run, and then by seq
        self._revisions: dict[EUI64, tuple[int, int]] = {}  # the daemon's instance, and its revision so far
        self._visit_counts = Counter[EUI64]()
        self._swapped: set[EUI64] = set()
        self._logged_nodes: set[EUI64] = set()
        self._waiting: dict[int, tuple[EUI64, int | None]] = {}  # by robot: the node, and its battery
        self.halt_reasons: Mapping[tuple[int, int], str] = {}  # by robot and run, for a halt between visits
        self.next_trial: int | None = None  # set if the start of that trial cuts this one's watching short
        self.has_logged_stop = False
        self.last_visit_s = -math.inf
        policy = first.report.policy if first else ""
        options = TrialResult(setup, [], {}).options
        options |= {"policy": policy, "names": setup.inventory.robot_names, "watched": True}
        options["task"] = first.report.task if first else "search"
        self._legs = WatchedLegs(setup)
        paints = BUILT_IN[policy].paints if policy in BUILT_IN else None
        self.folder = RunFolder.create(options, paints, setup.maze, out)

    @property
    def has_visits(self) -> bool:
        return bool(self._visits)

    @property
    def under_way(self) -> list[str]:
        """Name the robots, expected or seen, that are not known to stand still."""
        is_driving = {number: True for number, _ in self._setup.expected}
        for last in sorted((run[max(run)] for run in self._visits.values()), key=lambda visit: visit.at_s):
            is_driving[last.robot] = any(last.depart["e"]) and (last.robot, last.run) not in self.halt_reasons
        driving = [robot for robot in is_driving if is_driving[robot] and robot not in self._waiting]
        return list(map(self._setup.inventory.robot_name, driving))

    def log_health(self, node: EUI64, health: Health, now_s: float) -> None:
        self._log("board", node, now_s, state=health.state, warning=health.warning)

    def log_stop(self, node: EUI64, at_s: float) -> None:
        self.has_logged_stop = True
        self._log("stop", node, at_s)

    def is_goal(self, node: EUI64) -> bool:
        return str(node) in self._setup.goals

    def follow_goal(self, setup: TrialSetup, now_s: float) -> None:
        """Take the site's latest setup, and log the moves of the goal that are new in it."""
        for goals in setup.goal_history[len(self._setup.goal_history) :]:
            for event in setup.goal_events(self._step_of(now_s), goals):
                self.folder.log_and_flush(event)
        self._setup = setup

    def log_waiting(self, waiting: Sequence[WaitingRobot], now_s: float) -> None:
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

    def track_revision(self, node: EUI64, instance: int, revision: int, at_s: float) -> None:
        """Note how many visits a node has counted. Log a wipe if another daemon reports fewer than before."""
        known_instance, so_far = self._revisions.get(node, (instance, 0))
        if known_instance != instance and revision < so_far:
            self._log("fault", node, at_s, kind="wipe")
            self._swapped.add(node)
            self._visit_counts[node] = so_far = 0
        self._revisions[node] = instance, max(so_far, revision)

    def log_visit(self, visit: ListedVisit) -> None:
        run = self._visits.setdefault((visit.robot, visit.run), {})
        if visit.seq in run:  # a spare has counted it again
            return
        revision = visit.listed["receipt"]["revision"]
        # If the visit shows that the node was wiped, the wipe must come before it in the log.
        self.track_revision(visit.node, visit.instance, revision - 1, visit.at_s - 0.001)
        self.track_revision(visit.node, visit.instance, revision, visit.at_s)
        run[visit.seq] = visit
        self.last_visit_s = max(self.last_visit_s, visit.at_s)
        self._visit_counts[visit.node] += 1
        self._waiting.pop(visit.robot, None)
        entry = self._setup.without_false_goal(entry_of(visit, run.get(visit.seq - 1), self._setup))
        facts = {key: value for key, value in entry.items() if key not in ("node", "time_s", "tag")}
        facts["distance"] = DistanceConverter(self._setup).steps_of_visit(entry, visit.report.counts_cells)
        identity = {"robot": visit.robot, "run": visit.run, "seq": visit.seq}
        self._log("visit", visit.node, visit.at_s, **identity, **facts, battery=visit.report.battery)
        if "homeward" in entry:
            self._legs.add({**entry, **identity, "step": self._step_of(visit.at_s)})

    def log_legs(self, now_s: float) -> None:
        for leg in self._legs.new_legs(self._step_of(now_s)):
            self.folder.log_and_flush(leg)

    def finish(
        self, setup: TrialSetup, nodes: dict[EUI64, Routing], health: dict[EUI64, Health], is_early: bool
    ) -> Summary:
        """Write and return the summary, by the site's latest `setup`. If `is_early`, no robot under way is lost."""
        self._setup = setup
        self.log_legs(math.inf)
        runs = self._runs()
        result = TrialResult(setup, runs, nodes)
        problems = [*self._board_problems(nodes, health), *self._run_problems(runs)]
        problems += [self._describe_lost(robot) for robot in result.robots if robot.is_lost]
        summary = result.summary(self._swapped, problems) | {"watched": True}
        if is_early and self.under_way:
            summary |= {"outcome": "interrupted", "lost": 0, "mean_arrival": None, "last_arrival": None}
        with self.folder:
            self.folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
        return summary

    def _log(self, event: str, node: EUI64, at_s: float, **facts: object) -> None:
        if node not in self._logged_nodes:
            self._logged_nodes.add(node)
            self.folder.log(self._setup.node_event(0, str(node)))
        self.folder.log_and_flush({"event": event, "step": self._step_of(at_s), "node": str(node), **facts})

    def _step_of(self, at_s: float) -> float:
        return round(max(0, at_s - self._zero_s), 3)

    def _runs(self) -> list[RobotRun]:
        """Return the runs in the order of their first visits. A robot that is waiting again has halted its last."""
        in_order = [[run[seq] for seq in sorted(run)] for run in self._visits.values()]
        in_order.sort(key=lambda visits: visits[0].at_s)
        runs = [run_of(visits, self._setup) for visits in in_order]
        for run in runs:
            if reason := self.halt_reasons.get((run.header["robot"], run.header["run"])):
                run.entries[-1]["halted"] = reason
        last_runs = {run.header["robot"]: run for run in runs}
        for robot, (node, _) in self._waiting.items():
            if robot in last_runs and not (last_runs[robot].ending or last_runs[robot].halt_reason):
                last = last_runs[robot].entries[-1]
                last["halted"] = f"it was last heard of leaving {last['node']}, and is now waiting at {node}"
        return runs

    def _board_problems(self, nodes: dict[EUI64, Routing], health: dict[EUI64, Health]) -> Iterator[str]:
        name_of = self._setup.inventory.name_of
        for node, (state, warning) in health.items():
            if state != "well":
                yield f"{name_of(node)}: {warning or 'it was silent at the end'}"
            elif node not in nodes:
                yield f"{name_of(node)} was not read"
        for node, routing in nodes.items():
            if (unseen := routing["revision"] - self._visit_counts[node]) > 0:
                yield f"{name_of(node)} counted visits that the watcher did not see: {unseen}"

    def _run_problems(self, runs: Sequence[RobotRun]) -> Iterator[str]:
        """Name the robots of which some visits or distances are not known."""
        for run in runs:
            name = run.header["name"]
            by_seq = self._visits[run.header["robot"], run.header["run"]]
            if unseen := max(by_seq) - len(by_seq):
                yield f"{name} made visits that no node told of: {unseen}"
            if any("distance" in visit.report.model_fields_set for visit in by_seq.values()):
                continue
            if unmeasured := sum(entry["entry"] is None and not entry["blocked"] for _, entry in run.legs()):
                yield (
                    f"{name} reports no distances, and no maze of the site has {unmeasured} of the passages that it "
                    "drove, so its distance is not known"
                )

    def _describe_lost(self, robot: TrialRobot) -> str:
        if not robot.runs:
            return f"{robot.name} was never heard of"
        node = self._setup.inventory.name_of(str(robot.runs[-1].entries[-1]["node"]))
        text = f"{robot.name} was last heard of leaving {node}"
        if self.next_trial:
            text += f" when trial {self.next_trial} began; if it drove on, `fleet collect` has its result"
        return text
