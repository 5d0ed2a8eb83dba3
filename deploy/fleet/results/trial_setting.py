"""The site as it was for one trial: its maze, its ends and the robots that were waiting."""

from collections.abc import Collection, Iterable
from pathlib import Path

from agent_client.trial.journal import Entry
from deploy.fleet.results.distances import Ruler
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.site.inventory import Inventory
from deploy.fleet.site.trial_records import Trials
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import saved_maze_in
from sim_harness.runs.events import Event, node_event


class Setting:
    def __init__(self, site: Path, inventory: Inventory, trial: int, flagged_goals: Collection[str]) -> None:
        """The goals that the nodes tell of count only for a trial of which the site has no record."""
        trials = Trials(site)
        started = trials.read(trial)
        self.trial, self.inventory = trial, inventory
        self.was_started = bool(started or flagged_goals)
        self.places = {board.eui64: board.place for board in inventory.in_use if board.place}
        self.maze_file = saved_maze_in(site)
        if started and started.places is not None:  # the maze has been rebuilt since
            self.places, self.maze_file = started.places, trials.maze_of(started)
            self.inventory = inventory.model_copy(update={"unit": started.unit, "scale": started.scale})

        if started:
            self.starts, self.goals = started.start, started.goal
        else:
            self.starts = [str(inventory.find(name)) for name in inventory.start]
            self.goals = list(flagged_goals) or [str(inventory.find(name)) for name in inventory.goal]
        self.maze = None
        if self.maze_file:
            starts, goals = self.places_of(self.starts), self.places_of(self.goals)
            self.maze = load_maze(str(self.maze_file), starts=starts, goals=goals)

        names = {robot.number: robot.name for robot in inventory.robot}
        waiting = started.robots if started else []
        self.expected = [(number, names[number]) for number in waiting if number in names]
        """These robots were waiting at the start. Two that share a bundle stand here twice."""

    def places_of(self, nodes: Iterable[str]) -> list[str]:
        return [self.places[node] for node in nodes if node in self.places]

    def names_of(self, nodes: Iterable[str]) -> str:
        return ", ".join(map(self.inventory.name_of, nodes))

    def ruler(self, runs: Iterable[RobotRun]) -> Ruler:
        return Ruler(self.maze, self.places, runs, self.inventory.scale)

    def node_event(self, step: float, node: str) -> Event:
        name = self.inventory.name_of(node)
        return {**node_event(step, node, self.places.get(node, name)), "name": name}

    def is_false_goal(self, entry: Entry) -> bool:
        """Tell whether the robot took a node for the goal that the operator did not make one."""
        return entry["at_goal"] and bool(self.goals) and entry["node"] not in (None, *self.goals)

    def corrected(self, entry: Entry) -> Entry:
        """Give a visit as it counts: a robot that rests at a false goal has halted, and not arrived."""
        return without_arrival(entry) if self.is_false_goal(entry) else entry


def without_arrival(entry: Entry) -> Entry:
    return {**entry, "at_goal": False, "ending": entry["ending"] and "halted"}
