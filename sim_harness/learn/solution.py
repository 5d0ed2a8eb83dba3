"""A solution is what one method made of one maze. It is saved as a folder of plots and data."""

import codecs
import csv
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sim_harness.drawing.plots import COLOURS, new_figure, save_figure
from sim_harness.learn.grid_world import ENDINGS, GOAL, HIT, World
from sim_harness.learn.routes import Route, follow_wall, greedy_route
from sim_harness.learn.settings import TrainingSettings
from sim_harness.learn.training import Training, train
from sim_harness.system.atomic_write import atomic_file, write_atomically


@dataclass(frozen=True)
class Solution:
    world: World
    settings: TrainingSettings
    training: Training | None  # None for the wall follower
    routes: list[Route]  # one for each first phase of the projectile

    @property
    def route(self) -> Route:
        """Return the route to show: the longest that arrives, which has any dodge in it, or else the first."""
        return max(self.routes, key=lambda route: route.steps if route.arrived else -1)

    def summary(self) -> dict[str, Any]:
        endings = Counter(route.ending for route in self.routes)
        summary: dict[str, Any] = {
            "method": self.settings.method,
            "projectile": self.world.projectile,
            "ending": self.route.ending,
            "steps": self.route.steps,
            "shortest": self.world.shortest,
            "routes": {ending: endings[ending] for ending in ("goal", "hit", "circle")},
        }
        if self.training:
            summary["episodes"] = self.settings.episodes
            summary["goal_rate"] = self.training.share(GOAL)
            summary["hit_rate"] = self.training.share(HIT)
            summary["total_reward"] = round(float(self.training.rewards.sum(axis=0).mean()), 2)
        return summary

    def verdict(self) -> str:
        """Say in a sentence how the route ended."""
        route, shortest = self.route, self.world.shortest
        who = "The greedy route" if self.training else "The wall follower"
        if route.arrived:
            return f"{who} reaches the goal in {route.steps:,} steps; the shortest takes {shortest:,}."
        if route.ending == "hit":
            return f"{who} is hit after {route.steps:,} steps."
        if self.training:
            return f"{who} goes in a circle after {route.steps:,} steps; try more --episodes."
        why = "no route leads there" if shortest is None else "it does not lie along the wall"
        return f"{who} can never reach the goal: {why}. It stopped after {route.steps:,} steps."

    def save(self, folder: Path, source: dict[str, Any]) -> None:
        """Write the plots, the table, the episodes and the summary. `source` says where the maze came from."""
        squares = [self.world.place(state) for state in self.route.states]
        summary = {**source, **self.summary(), "settings": self.settings.model_dump(), "squares": squares}
        save_figure(_plot_route(self.world, self.route, self.verdict()), folder / "route.png")
        if training := self.training:
            save_figure(_plot_curve(self.world, training, self.settings.method), folder / "curve.png")
            with atomic_file(folder / "table.npy") as file:
                np.save(file, training.table)
            with atomic_file(folder / "episodes.csv") as file:
                rows = csv.writer(codecs.getwriter("utf-8")(file))
                rows.writerow(["episode", "learner", "steps", "reward", "ending"])
                for (episode, learner), steps in np.ndenumerate(training.steps):
                    reward, ending = training.rewards[episode, learner], training.endings[episode, learner]
                    rows.writerow([episode + 1, learner + 1, steps, f"{reward:.2f}", ENDINGS[ending]])
        write_atomically(folder / "summary.json", json.dumps(summary) + "\n")


def solve(world: World, settings: TrainingSettings, on_episode: Callable[[], object]) -> Solution:
    """Train or follow the wall, and find the route for each first phase of the projectile."""
    phases = range(world.period)
    if settings.method == "wall-follower":
        return Solution(world, settings, None, [follow_wall(world, phase) for phase in phases])
    training = train(world, settings, on_episode)
    routes = [greedy_route(world, training.table, phase) for phase in phases]
    return Solution(world, settings, training, routes)


def _plot_curve(world: World, training: Training, title: str) -> Figure:
    figure, (steps, totals) = new_figure(columns=2)
    episodes = np.arange(1, len(training.steps) + 1)
    marker = "o" if len(episodes) == 1 else ""
    steps.plot(episodes, training.steps, linewidth=1, marker=marker)
    if world.shortest:
        steps.axhline(world.shortest, color="black", linestyle=":", label=f"shortest route: {world.shortest}")
        steps.legend(frameon=False)
    steps.set(ylabel="steps in the episode", yscale="log")
    totals.plot(episodes, training.rewards.cumsum(axis=0), marker=marker)
    totals.set(ylabel="running total of reward")
    for panel in (steps, totals):
        panel.set(xlabel="episode")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.suptitle(title)
    return figure


def _plot_route(world: World, route: Route, title: str) -> Figure:
    side = min(max(6, max(world.open.shape) / 35), 24)  # large mazes keep two pixels or more to a square
    rows, columns = world.open.shape
    figure, (panel,) = new_figure(width=side, height=side * min(rows / columns, 1) + 1)
    panel.imshow(world.open, cmap="gray", vmin=-0.4, vmax=1, origin="lower", interpolation="nearest")
    xs, ys = np.array([world.place(state) for state in route.states]).T
    goal_ys, goal_xs = np.divmod(world.maze.goals, world.maze.width)
    panel.plot(xs, ys, color=COLOURS[0], linewidth=min(3, 45 * side / max(rows, columns)))
    panel.plot(xs[0], ys[0], "o", color=COLOURS[2], markersize=10, label="start")
    panel.plot(2 * goal_xs + 1, 2 * goal_ys + 1, "*", color=COLOURS[1], markersize=14, label="goal")
    u_turns = np.flatnonzero((xs[:-2] == xs[2:]) & (ys[:-2] == ys[2:])) + 1
    if u_turns.size:  # a dodge retraces the line, and would not show
        panel.plot(xs[u_turns], ys[u_turns], "o", color=COLOURS[0], markersize=6, label="turns back")
    if not route.arrived:
        label = "hit" if route.ending == "hit" else "repeats from here"
        panel.plot(xs[-1], ys[-1], "X", color=COLOURS[3], markersize=8, label=label)
    if world.projectile != "none":
        panel.axvline(world.middle_column, color=COLOURS[4], linestyle="--", label="projectile")
    panel.set_axis_off()
    figure.suptitle(fill(title, 72), fontsize="medium")
    figure.legend(loc="outside lower center", ncols=5, fontsize="small", frameon=False)
    return figure
