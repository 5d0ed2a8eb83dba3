"""What a real trial came to. `fleet collect` and `fleet watch` differ only in how they learn of the robots' runs.

No clock is shared, so arrivals count in the distance that each robot had travelled since its release.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from deploy.fleet.results import maze_mismatches
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.roster import TrialRobot, robots_of, shared_bundles
from deploy.fleet.results.trial_setting import Setting, without_arrival
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.mazes.graph import rounded
from sim_harness.runs.events import Event
from sim_harness.runs.summary import Summary, Tally, Wave, summary_of

_EUI64 = re.compile(r"(?:[0-9a-f]{2}:){7}[0-9a-f]{2}")


class Verdict:
    def __init__(self, setting: Setting, runs: Sequence[RobotRun], nodes: Mapping[EUI64, Routing]) -> None:
        self._setting, self._runs, self._nodes = setting, runs, nodes
        self._ruler = setting.ruler(runs)
        self._shortest = setting.maze.shortest if setting.maze else None
        self.robots = robots_of(runs, setting.expected)
        self._names = {robot.number: robot.name for robot in self.robots}
        visits = [visit for robot in self.robots for visit in self._visits_of(robot)]
        self.visits = sorted(visits, key=lambda visit: (visit["step"], visit["robot"]))
        self._last_visits = {visit["robot"]: visit for visit in visits}

    @property
    def options(self) -> Summary:
        setting = self._setting
        policies = {run.header["policy"]: run.header["params"] for run in self._runs if run.header["policy"]}
        return {
            "maze": setting.maze_file and setting.maze_file.name,
            "start": setting.places_of(setting.starts),
            "goal": setting.places_of(setting.goals),
            "policy": ",".join(policies),
            "params": next(iter(policies.values())) if len(policies) == 1 else {},
            "robots": len(self.robots),
            "names": {str(number): name for number, name in self._names.items()},
            "seed": None,
            "engine": "fleet",
            "trial": setting.trial,
            "unit": setting.inventory.unit,
            "scale": self._ruler.scale,
        }

    def summary(self, swapped: Iterable[EUI64], problems: Iterable[str]) -> Summary:
        """The caller knows the `swapped` nodes, and the `problems` of its own source."""
        endings = Counter(map(self._ending_of, self.robots))
        rested = {robot: visit for robot, visit in self._last_visits.items() if visit["ending"] == "arrived"}
        arrivals = {robot: visit["step"] for robot, visit in rested.items()}
        tally = Tally(
            [Wave(0, _first_arrival(self.visits), arrivals, lost=endings[None])],
            gave_up=endings["no-goal"] + endings["stopped"] + endings["halted"],
            distance=sum(visit["distance"] for visit in self.visits),
            visits=len(self.visits),
            node_count=len({visit["node"] for visit in self.visits} - {None}),
        )
        summary = summary_of(self.options, tally, self._shortest, unreachable=False)
        halted = [robot.name for robot in self.robots if self._ending_of(robot) == "halted"]
        return summary | {
            "outcome": self._outcome(endings, summary["outcome"]),
            "arrival_times_s": {self._names[robot]: visit["time_s"] for robot, visit in rested.items()},
            "halted": halted,
            "put_back": [robot.name for robot in self.robots if robot.departures > 1],
            "after_stop": [robot.name for robot in self.robots if robot.came_after_stop],
            "swapped": sorted(map(self._setting.inventory.name_of, swapped)),
            "problems": [*problems, *self._problems()],
        }

    def _visits_of(self, robot: TrialRobot) -> list[Event]:
        visits, step = list[Event](), 0.0
        for run in robot.runs:
            for index, steps in enumerate(self._ruler.steps(run)):
                step = rounded(step + steps)
                counted = self._setting.corrected(run.entries[index])
                if self._is_unconfirmed_goal(run, index):
                    counted = without_arrival(counted)
                visits.append(
                    {"event": "visit", "step": step, "robot": robot.number, **counted, "distance": steps}
                )
        if visits and robot.halt_reason:
            visits[-1] = {**visits[-1], "ending": "halted"}
        return visits

    def _is_unconfirmed_goal(self, run: RobotRun, index: int) -> bool:
        """Tell whether a robot sensed the goal where it read no label, and the maze does not put the goal there."""
        entry, setting = run.entries[index], self._setting
        if not (entry["at_goal"] and entry["node"] is None and setting.goals and setting.maze):
            return False
        before = run.entries[index - 1]
        passage = self._ruler.passage(before["node"], before["left"]) if index else None
        return not (passage and passage.to in setting.goals)

    def _ending_of(self, robot: TrialRobot) -> str | None:
        if robot.halt_reason:
            return "halted"
        if robot.is_lost:
            return None
        return str(self._last_visits[robot.number]["ending"])

    def _outcome(self, endings: Counter[str | None], by_arrivals: str) -> str:
        """`by_arrivals` is `arrived` if all did that are not lost, and otherwise `timeout`."""
        if endings["stopped"]:
            return "stopped"
        if endings["no-goal"] and not endings["arrived"] and self._may_have_no_goal():
            return "unreachable"
        if endings["no-goal"] or endings["halted"]:
            return "halted"
        if by_arrivals == "timeout" and any(node["stopped"] for node in self._nodes.values()):
            return "stopped"
        return by_arrivals

    def _may_have_no_goal(self) -> bool:
        """A robot's word for that is taken unless the maze has a route, or a node never answered it."""
        return self._shortest is None and not any(map(_never_answered, self.robots))

    def _problems(self) -> Iterator[str]:
        yield from shared_bundles(self.robots)
        yield from self._unread_goal()
        for robot in self.robots:
            yield from self._problems_of(robot)
            yield from self._wrong_start(robot)
        yield from maze_mismatches.wrong_scales(self._ruler, self._setting.inventory, self._names)
        yield from maze_mismatches.misplaced_labels(self.visits, self._ruler, self._setting.inventory)
        yield from maze_mismatches.missing_passages(self.robots, self._ruler, self._setting.inventory)
        yield from maze_mismatches.early_arrivals(self.visits, self._shortest, self._names)

    def _unread_goal(self) -> Iterator[str]:
        goals = self._setting.goals
        has_unread = any(run.gaps for run in self._runs) or any(not visit["node"] for visit in self.visits)
        if (
            goals
            and has_unread
            and not any(visit["node"] in goals or visit["at_goal"] for visit in self.visits)
        ):
            names = self._setting.names_of(goals)
            yield f"no robot visited the goal, {names}, and some labels were not read; can its label be read?"

    def _wrong_start(self, robot: TrialRobot) -> Iterator[str]:
        """Only one run need begin at a start, since a robot's program may be started again where it stands."""
        setting = self._setting
        firsts = [None if 0 in run.gaps else run.entries[0]["node"] for run in robot.runs if run.entries]
        if setting.starts and firsts and {None, *setting.starts}.isdisjoint(firsts):
            place = setting.inventory.name_of(str(firsts[0]))
            yield f"{robot.name} set off at {place}, but the start is {setting.names_of(setting.starts)}"

    def _problems_of(self, robot: TrialRobot) -> Iterator[str]:
        setting = self._setting
        entries = [entry for run in robot.runs for entry in run.entries]
        goals, ending = setting.names_of(setting.goals), self._ending_of(robot)
        fate = "" if ending == "arrived" else "; it has not arrived"
        if false_goals := {str(entry["node"]) for entry in entries if setting.is_false_goal(entry)}:
            places = setting.names_of(sorted(false_goals))
            yield f"{robot.name} sensed the goal at {places}, but the goal is {goals}{fate}"
        if goals and any(entry["at_goal"] and entry["node"] is None for entry in entries):
            yield f"{robot.name} sensed the goal where it read no label, so no node confirms that it was there{fate}"
        if robot.halt_reason:
            reason = _EUI64.sub(lambda match: setting.inventory.name_of(match[0]), robot.halt_reason)
            yield f"{robot.name} halted: {reason}"
        if ending == "no-goal":
            if silent := _never_answered(robot):
                yield f"{robot.name} found no goal, but had no answer from {setting.names_of(silent)}"
            elif goals and not setting.was_started:
                yield f"{robot.name} found no goal, since `fleet start` has not begun trial {setting.trial}"
            elif goals and (self._shortest is not None or not setting.maze):
                yield f"{robot.name} found no goal, though that is {goals}; is the way open, and does that node know?"


def _never_answered(robot: TrialRobot) -> list[str]:
    entries = [entry for run in robot.runs for entry in run.entries]
    answered = {entry["node"] for entry in entries if entry["answered"]}
    return sorted({entry["node"] for entry in entries if entry["node"] and entry["node"] not in answered})


def _first_arrival(visits: list[Event]) -> float | None:
    """That of the robot which a goal's node counted first. One that set off later may have come a shorter way."""

    def turn(visit: Event) -> tuple[bool, float]:
        return not visit.get("forgotten"), visit["receipt"]["revision"] if visit["receipt"] else 0

    touches = (visit for visit in visits if visit["at_goal"])
    first: dict[str | None, float] = {}
    for visit in sorted(touches, key=lambda visit: (*turn(visit), visit["step"])):
        first.setdefault(visit["node"], visit["step"])
    return min(first.values(), default=None)
