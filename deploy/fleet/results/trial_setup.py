"""A trial's setup is the site as it was then: its maze, its start and goal, and the robots that were waiting."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_client.trial.journal import JournalEntry
from deploy.fleet.site.inventory import Inventory
from deploy.fleet.site.trial_records import TrialRecords
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.layout import Maze, Passage, passages_from
from sim_harness.mazes.load import load_maze, with_ends
from sim_harness.mazes.saving import saved_maze_in
from sim_harness.runs.events import Event, change_event, node_event


class Destination(NamedTuple):
    """An exit leads to this node, and enters it by this exit. A dead end leads back to the exit that was taken."""

    length: float
    node: str | None  # None for a junction without a board
    entry: int | None


class TrialSetup:
    """The setup knows each node by its written EUI-64. A site need not have a maze."""

    def __init__(self, site: Path, inventory: Inventory, trial: int, flagged_goals: Collection[str]) -> None:
        """The `flagged_goals` are the nodes' own word, which counts only if the site has no record of the trial."""
        records = TrialRecords(site)
        record = records.read(trial)
        self.trial, self.inventory = trial, inventory
        self.was_started = bool(record or flagged_goals)
        self.places = {board.eui64: board.place for board in inventory.in_use if board.place}
        self.maze_file = saved_maze_in(site)
        if record and record.places is not None:  # the maze has been rebuilt since
            self.places, self.maze_file = record.places, records.archived_maze(record)
            self.inventory = inventory.model_copy(update={"unit": record.unit, "scale": record.scale})

        if record:
            self.starts, self.goals = record.start, record.goal
        else:
            self.starts = [str(inventory.find(name)) for name in inventory.start]
            self.goals = list(flagged_goals) or [str(inventory.find(name)) for name in inventory.goal]
        self.goal_history = [*(record.earlier_goals if record else ()), self.goals]
        """These are the trial's goals from first to last, if the operator has moved them. The maze has the first."""
        self.maze = None
        if self.maze_file:
            starts, goals = self.places_of(self.starts), self.places_of(self.goal_history[0])
            self.maze = load_maze(str(self.maze_file), starts=starts, goals=goals)
        self._destinations = _follow_exits(self.maze, self.places) if self.maze else {}

        self._shortest: dict[tuple[str | None, ...], float | None] = {}  # by start and goals

        names = inventory.robot_names
        waiting = record.robots if record else []
        self.expected = [(number, names[number]) for number in waiting if number in names]
        """These robots were waiting at the start. Two that share a bundle are listed twice."""

    def places_of(self, nodes: Iterable[str]) -> list[str]:
        return [self.places[node] for node in nodes if node in self.places]

    def exits_at(self, node: str | None) -> set[int]:
        """Return the labels of a node's exits in the maze. There are none if the node has no place there."""
        return set(self._destinations.get(node, ()))

    def destination(self, node: str | None, label: int | None) -> Destination | None:
        return None if label is None else self._destinations.get(node, {}).get(label)

    def shortest_between(self, start: str | None, goal: str | None) -> float | None:
        """Return the length of the shortest route to the goals of the time when this node was one, or to the last."""
        goals = next((goals for goals in reversed(self.goal_history) if goal in goals), self.goals)
        if not (self.maze and start in self.places and self.places_of(goals)):
            return None
        key = start, *goals
        if key not in self._shortest:
            self._shortest[key] = with_ends(self.maze, [self.places[start]], self.places_of(goals)).shortest
        return self._shortest[key]

    def goal_events(self, step: float, goals: Iterable[str]) -> list[Event]:
        """Return the events which say that the goal has moved to these nodes."""
        return [
            change_event(step, "goal", self.places.get(node, self.inventory.name_of(node))) | {"node": node}
            for node in goals
        ]

    def node_event(self, step: float, node: str) -> Event:
        name = self.inventory.name_of(node)
        return {**node_event(step, node, self.places.get(node, name)), "name": name}

    def is_false_goal(self, entry: JournalEntry) -> bool:
        """Tell whether the robot sensed the goal at a node that the operator did not make a goal."""
        was_ever_goal = entry["node"] is None or any(entry["node"] in goals for goals in self.goal_history)
        return entry["at_goal"] and bool(self.goals) and not was_ever_goal

    def without_false_goal(self, entry: JournalEntry) -> JournalEntry:
        return without_arrival(entry) if self.is_false_goal(entry) else entry


def without_arrival(entry: JournalEntry) -> JournalEntry:
    """Return the visit as one that was not at the goal. If the robot rested there, it counts as halted."""
    return {**entry, "at_goal": False, "ending": "halted" if entry["ending"] else None}


def _follow_exits(maze: Maze, places: Mapping[str, str]) -> dict[str | None, dict[int, Destination]]:
    """Return where every exit of every board leads, by EUI-64 and then by the exit's label."""
    node_at = {}
    for node, place in places.items():
        with suppress(InputError):  # a place that somebody has added to the inventory
            node_at[maze.cell_at(place, "board")] = node
    stops = set(node_at)
    passages = {cell: list(passages_from(maze, cell, stops)) for cell in stops}

    def follow(origin: int, passage: Passage) -> Destination:
        end = passage.cells[-1]
        if passage.dead_end:
            return Destination(2 * passage.steps, node_at[origin], passage.label)
        if end not in node_at:
            return Destination(passage.steps, None, None)
        return Destination(passage.steps, node_at[end], passages[end][passage.entry_rank].label)

    return {node_at[cell]: {each.label: follow(cell, each) for each in passages[cell]} for cell in stops}
