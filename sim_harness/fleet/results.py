"""What a real trial came to, from its robots' visits.

No clock is shared, so arrivals count in the distance that each robot had travelled since its release.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.fleet.journals import RobotRun
from sim_harness.fleet.measuring import Ruler
from sim_harness.fleet.operator import Operator
from sim_harness.mazes.graph import rounded
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import saved_maze_in
from sim_harness.runs.events import Event, node_event
from sim_harness.runs.summary import Summary, Tally, Wave, summary_of


class Setting:
    """The site as it was for one trial."""

    def __init__(self, operator: Operator, site: Path, trial: int, flagged_goals: Collection[str]) -> None:
        """The goals that the nodes tell of count only for a trial of which the site has no record."""
        self.trial, self.inventory, started = trial, operator.inventory, operator.trials.read(trial)
        self.places = {board.eui64: board.place for board in self.inventory.in_use if board.place}
        self._saved = saved_maze_in(site)
        if started and started.places is not None:
            self.places, self._saved = started.places, operator.trials.maze_of(started)
            self.inventory = self.inventory.model_copy(update={"unit": started.unit, "scale": started.scale})
        starts = (
            started.start if started else [str(self.inventory.find(name)) for name in self.inventory.start]
        )
        goals = started.goal if started else flagged_goals
        self._start, self._goal = (
            [self.places[node] for node in ends if node in self.places] for ends in (starts, goals)
        )
        self.maze = load_maze(str(self._saved), starts=self._start, goals=self._goal) if self._saved else None
        self.expected = {
            robot.number: robot.name
            for robot in self.inventory.robot
            if started and robot.number in started.robots
        }
        """The robots that were waiting at the start."""

    def ruler(self, runs: Sequence[RobotRun]) -> Ruler:
        return Ruler(self.maze, self.places, runs, self.inventory.scale)

    def node_event(self, step: float, node: str) -> Event:
        name = self.inventory.name_of(EUI64.parse(node))
        return {**node_event(step, node, self.places.get(node, name)), "name": name}

    def names(self, runs: Sequence[RobotRun]) -> dict[int, str]:
        return self.expected | {run.header["robot"]: run.header["name"] for run in runs}

    def options(self, runs: Sequence[RobotRun], ruler: Ruler) -> Summary:
        policies = {run.header["policy"]: run.header["params"] for run in runs}
        return {
            "maze": self._saved and self._saved.name,
            "start": self._start,
            "goal": self._goal,
            "policy": ",".join(policies),
            "params": next(iter(policies.values())) if len(policies) == 1 else {},
            "robots": len(self.names(runs)),
            "names": {str(number): name for number, name in self.names(runs).items()},
            "seed": None,
            "engine": "fleet",
            "trial": self.trial,
            "unit": self.inventory.unit,
            "scale": ruler.scale,
        }

    def summary(self, runs: Sequence[RobotRun], ruler: Ruler, nodes: Mapping[EUI64, Routing]) -> Summary:
        shortest = self.maze.shortest if self.maze else None
        return _summary(self.options(runs, ruler), shortest, self.names(runs), visits_of(runs, ruler), nodes)


def visits_of(runs: Sequence[RobotRun], ruler: Ruler) -> list[Event]:
    """A robot's runs follow one another, the one that came to an end last."""
    visits, odometers = list[Event](), dict[int, float]()
    for run in sorted(
        runs, key=lambda run: ({None: 0, "arrived": 2}.get(run.ending, 1), run.header["serial"] or 0)
    ):
        robot = run.header["robot"]
        for entry, steps in zip(run.entries, ruler.steps(run), strict=True):
            step = odometers[robot] = rounded(odometers.get(robot, 0) + steps)
            visits.append({"event": "visit", "step": step, "robot": robot, **entry, "distance": steps})
    return sorted(visits, key=lambda visit: (visit["step"], visit["robot"]))


def _summary(
    options: Summary,
    shortest: float | None,
    names: Mapping[int, str],
    visits: list[Event],
    nodes: Mapping[EUI64, Routing],
) -> Summary:
    last = {visit["robot"]: visit for visit in visits}
    endings = Counter(last[robot]["ending"] if robot in last else None for robot in names)
    rested = {robot: visit for robot, visit in last.items() if visit["ending"] == "arrived"}
    tally = Tally(
        [
            Wave(
                0,
                _first_arrival(visits),
                {robot: visit["step"] for robot, visit in rested.items()},
                lost=endings[None],
            )
        ],
        gave_up=endings["no-goal"] + endings["stopped"],
        distance=sum(visit["distance"] for visit in visits),
        visits=len(visits),
        node_count=len({visit["node"] for visit in visits} - {None}),
    )
    summary = summary_of(options, tally, shortest, unreachable=not rested and endings["no-goal"] > 0)
    if endings["stopped"] or (
        summary["outcome"] == "timeout" and any(node["stopped"] for node in nodes.values())
    ):
        summary["outcome"] = "stopped"
    return summary | {"arrival_times_s": {names[robot]: visit["time_s"] for robot, visit in rested.items()}}


def _first_arrival(visits: list[Event]) -> float | None:
    """That of the robot which a goal's node counted first. One that set off later may have come a shorter way."""

    def turn(visit: Event) -> tuple[bool, float]:
        return not visit.get("forgotten"), visit["receipt"]["revision"] if visit["receipt"] else 0

    touches = (visit for visit in visits if visit["at_goal"])
    first: dict[str | None, float] = {}
    for visit in sorted(touches, key=lambda visit: (*turn(visit), visit["step"])):
        first.setdefault(visit["node"], visit["step"])
    return min(first.values(), default=None)
