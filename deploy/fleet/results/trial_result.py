"""A real trial's result follows from the robots' runs, whether `fleet collect` or `fleet watch` has learnt of them.

No clock is shared, so arrivals count in the distance that each robot had travelled since its release.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from deploy.fleet.results import maze_mismatches
from deploy.fleet.results.distances import DistanceConverter
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.roster import TrialRobot, bundle_problems, robots_of
from deploy.fleet.results.task_results import RealFerry, goal_moves, real_cover_time
from deploy.fleet.results.trial_setup import TrialSetup, without_arrival
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.mazes.graph import round_length
from sim_harness.runs.events import Event
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary, Tally, Wave, summary_of
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording

_EUI64 = re.compile(r"(?:[0-9a-f]{2}:){7}[0-9a-f]{2}")


class TrialResult:
    def __init__(self, setup: TrialSetup, runs: Sequence[RobotRun], nodes: Mapping[EUI64, Routing]) -> None:
        self._setup, self._runs, self._nodes = setup, runs, nodes
        self._converter = DistanceConverter(setup, runs)
        self._shortest = setup.maze.shortest if setup.maze else None
        self.robots = robots_of(runs, setup.expected)
        self._names = {robot.number: robot.name for robot in self.robots}
        visits = [visit for robot in self.robots for visit in self._visits_of(robot)]
        self.visits = sorted(visits, key=lambda visit: (visit["step"], visit["robot"]))
        self._last_visits = {visit["robot"]: visit for visit in visits}
        self._tasks = Counter(run.header["task"] for run in runs if run.entries)
        self._task = max(self._tasks, key=self._tasks.__getitem__, default="search")
        self._ferries = {robot: RealFerry(setup) for robot in self._last_visits if self._task == "ferry"}
        legs = (self._ferries[visit["robot"]].take_in(visit) for visit in visits if self._ferries)
        self.task_events = [*filter(None, legs), *(goal_moves(self.visits, setup) if visits else ())]

    @property
    def options(self) -> Summary:
        """Describe the trial by the keys that a simulated run's options have."""
        setup = self._setup
        policies = {run.header["policy"]: run.header["params"] for run in self._runs if run.header["policy"]}
        return {
            "maze": setup.maze_file.name if setup.maze_file else None,
            "start": setup.places_of(setup.starts),
            "goal": setup.places_of(setup.goal_history[0]),
            "policy": ",".join(policies),
            "params": next(iter(policies.values())) if len(policies) == 1 else {},
            "robots": len(self.robots),
            "names": {str(number): name for number, name in self._names.items()},
            "task": self._task,
            "seed": None,
            "engine": "fleet",
            "trial": setup.trial,
            "unit": setup.inventory.unit,
            "scale": self._converter.scale,
        }

    def summary(self, swapped: Iterable[EUI64], problems: Iterable[str]) -> Summary:
        """Make the summary. The caller gives the nodes whose board was swapped, and the problems of its own source."""
        endings = Counter(map(self._ending_of, self.robots))
        arrived = self._arrivals()
        if self._task == "ferry":  # being stopped is how its work ends
            endings["stopped"] -= len(arrived)
        arrivals = {robot: visit["step"] for robot, visit in arrived.items()}
        tally = Tally(
            [Wave(0, _first_arrival(self.visits), arrivals, lost=endings["lost"])],
            gave_up=endings["no-goal"] + endings["stopped"] + endings["halted"],
            distance=sum(visit["distance"] for visit in self.visits),
            visits=len(self.visits),
            node_count=len({visit["node"] for visit in self.visits} - {None}),
        )
        self._measure_task(tally)
        summary = summary_of(self.options, tally, self._shortest, unreachable=False)
        return summary | {
            "outcome": self._outcome(endings, summary["outcome"]),
            "arrival_times_s": {self._names[robot]: visit["time_s"] for robot, visit in arrived.items()},
            "halted": [robot.name for robot in self.robots if self._ending_of(robot) == "halted"],
            "stopped": [robot.name for robot in self.robots if self._ending_of(robot) == "stopped"],
            "put_back": [robot.name for robot in self.robots if robot.departures > 1],
            "after_stop": [robot.name for robot in self.robots if robot.came_after_stop],
            "swapped": sorted(map(self._setup.inventory.name_of, swapped)),
            "problems": [*problems, *self._problems()],
        }

    def _arrivals(self) -> dict[int, Event]:
        """Return by robot the visit at which it came to rest, or, of a ferry that has not failed, first delivered."""
        if self._task != "ferry":
            return {
                robot: visit
                for robot, visit in self._last_visits.items()
                if visit["ending"] in ("arrived", "done")
            }
        deliveries = (visit for visit in reversed(self.visits) if visit["at_goal"])
        return {
            each["robot"]: each
            for each in deliveries
            if self._last_visits[each["robot"]]["ending"] == "stopped"
        }

    def _measure_task(self, tally: Tally) -> None:
        if self._task == "cover":
            tally.cover_time = real_cover_time(self.visits, self._setup)
            if tally.cover_time is None:
                tally.gave_up += tally.arrived
                tally.waves[0].rested.clear()
        for robot, ferry in self._ferries.items():
            tally.legs += ferry.legs.count
            tally.ideal_legs += ferry.ideal_legs
            if ferry.legs.count:
                tally.last_legs[robot] = ferry.legs.latest

    def _visits_of(self, robot: TrialRobot) -> list[Event]:
        """Return a robot's visits as events. The step of each is the distance that it has driven in all its runs."""
        visits: list[Event] = []
        step = 0.0
        for run in robot.runs:
            for index, steps in enumerate(self._converter.steps_of_run(run)):
                step = round_length(step + steps)
                entry = self._setup.without_false_goal(run.entries[index])
                if self._is_unconfirmed_goal(run, index):
                    entry = without_arrival(entry)
                event = {"event": "visit", "step": step, "robot": robot.number}
                visits.append({**event, **entry, "distance": steps})
        if visits and robot.halt_reason:
            visits[-1] = {**visits[-1], "ending": "halted"}
        elif visits and robot.runs[-1].ending == "stopped":  # perhaps in the passage after its last visit
            visits[-1] = {**visits[-1], "ending": "stopped"}
        return visits

    def _is_unconfirmed_goal(self, run: RobotRun, index: int) -> bool:
        """Tell whether a robot sensed the goal where it read no label, and the maze does not put the goal there."""
        entry, setup = run.entries[index], self._setup
        if not (entry["at_goal"] and entry["node"] is None and setup.goals and setup.maze):
            return False
        before = run.entries[index - 1]
        destination = setup.destination(before["node"], before["left"]) if index else None
        return not (destination and destination.node in setup.goals)

    def _ending_of(self, robot: TrialRobot) -> str:
        if robot.halt_reason:
            return "halted"
        return "lost" if robot.is_lost else str(self._last_visits[robot.number]["ending"])

    def _outcome(self, endings: Counter[str], by_arrivals: str) -> str:
        """Return the outcome. `by_arrivals` is "arrived" if all did that are not lost, and otherwise "timeout"."""
        if by_arrivals == "covered":
            return by_arrivals
        if endings["stopped"]:
            return "stopped"
        # Robots that find no goal are believed, unless the maze has a route or some node never answered them.
        is_credible = self._shortest is None and not any(map(_never_answered, self.robots))
        if endings["no-goal"] and not endings["arrived"] and is_credible:
            return "unreachable"
        if endings["no-goal"] or endings["halted"] or endings["done"]:
            return "halted"
        if by_arrivals == "timeout" and any(node["stopped"] for node in self._nodes.values()):
            return "stopped"
        return by_arrivals

    def _problems(self) -> Iterator[str]:
        setup = self._setup
        yield from bundle_problems(self.robots)
        has_unread = any(run.gaps for run in self._runs) or any(not visit["node"] for visit in self.visits)
        is_goal_visited = any(visit["node"] in setup.goals or visit["at_goal"] for visit in self.visits)
        if len(self._tasks) > 1:
            yield f"the robots had different tasks, {' and '.join(self._tasks)}; the figures are those of {self._task}"
        if setup.goals and self._task != "cover" and has_unread and not is_goal_visited:
            goals = setup.inventory.names_of(setup.goals)
            yield f"no robot visited the goal, {goals}, and some labels were not read; can its label be read?"
        for robot in self.robots:
            yield from self._problems_of(robot)
        yield from maze_mismatches.wrong_scales(self._converter, setup, self._names)
        yield from maze_mismatches.misplaced_labels(self.visits, setup)
        yield from maze_mismatches.unknown_tags(self._runs, setup)
        yield from maze_mismatches.missing_passages(self._runs, setup)
        if len(setup.goal_history) == 1:
            yield from maze_mismatches.early_arrivals(self.visits, self._shortest, setup, self._names)

    def _problems_of(self, robot: TrialRobot) -> Iterator[str]:
        """Report a robot that sensed a wrong goal, halted, found no goal, or set off from a wrong start."""
        setup = self._setup
        name_of, names_of = setup.inventory.name_of, setup.inventory.names_of
        goals = names_of(setup.goals)
        ending = self._ending_of(robot)
        result = "" if robot.number in self._arrivals() else "; it has not arrived"
        if false_goals := {str(entry["node"]) for entry in robot.entries if setup.is_false_goal(entry)}:
            yield f"{robot.name} sensed the goal at {names_of(sorted(false_goals))}, but the goal is {goals}{result}"
        if goals and any(entry["at_goal"] and entry["node"] is None for entry in robot.entries):
            yield f"{robot.name} sensed the goal where it read no label, so no node confirms that it was there{result}"
        if robot.halt_reason:
            yield f"{robot.name} halted: {_EUI64.sub(lambda match: name_of(match[0]), robot.halt_reason)}"
        if ending == "no-goal":
            if silent := _never_answered(robot):
                yield f"{robot.name} found no goal, but had no answer from {names_of(silent)}"
            elif goals and not setup.was_started:
                yield f"{robot.name} found no goal, since `fleet start` has not begun trial {setup.trial}"
            elif goals and (self._shortest is not None or not setup.maze):
                yield f"{robot.name} found no goal, though that is {goals}; is the way open, and does that node know?"
        # Only one run need begin at a start, since a robot's program may be started again where it stands.
        firsts = [None if 0 in run.gaps else run.entries[0]["node"] for run in robot.runs if run.entries]
        if setup.starts and firsts and {None, *setup.starts}.isdisjoint(firsts):
            yield f"{robot.name} set off at {name_of(str(firsts[0]))}, but the start is {names_of(setup.starts)}"


def write_replay(folder: RunFolder) -> None:
    export([Recording(folder)], folder.path / PAGE_NAME)


def _never_answered(robot: TrialRobot) -> list[str]:
    """List the nodes that the robot visited, and that did not answer it even once."""
    answered = {entry["node"] for entry in robot.entries if entry["answered"]}
    return sorted({entry["node"] for entry in robot.entries if entry["node"]} - answered)


def _first_arrival(visits: list[Event]) -> float | None:
    """Return the step of the visit that a goal's node counted first. A later robot may have had a shorter route."""

    def order_counted(visit: Event) -> tuple[bool, float, float]:
        revision = visit["receipt"]["revision"] if visit["receipt"] else 0
        return not visit.get("forgotten"), revision, visit["step"]  # a store that is gone counted earlier

    first_by_node: dict[str | None, float] = {}
    for visit in sorted((visit for visit in visits if visit["at_goal"]), key=order_counted):
        first_by_node.setdefault(visit["node"], visit["step"])
    return min(first_by_node.values(), default=None)
