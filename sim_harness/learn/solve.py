"""One method on one maze, and the folder that records it."""

import codecs
import csv
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim_harness.drawing.plots import save_figure
from sim_harness.learn.grid_world import ENDINGS, GOAL, HIT, World
from sim_harness.learn.plots import curve_figure, route_figure
from sim_harness.learn.routes import Route, follow_wall, greedy_route
from sim_harness.learn.settings import Settings
from sim_harness.learn.training import Training, train
from sim_harness.system.atomic_write import atomic_file, write_atomically


@dataclass(frozen=True)
class Solution:
    world: World
    settings: Settings
    training: Training | None
    routes: list[Route]  # one for each first phase of the projectile

    @property
    def route(self) -> Route:
        """The one to show: the longest that arrives, which has any dodge in it, or else the first."""
        return max(self.routes, key=lambda route: route.steps if route.arrived else -1)

    def facts(self) -> dict[str, Any]:
        endings = Counter(route.ending for route in self.routes)
        facts: dict[str, Any] = {
            "method": self.settings.method,
            "projectile": self.world.projectile,
            "ending": self.route.ending,
            "steps": self.route.steps,
            "shortest": self.world.shortest,
            "routes": {ending: endings[ending] for ending in ("goal", "hit", "circle")},
        }
        if self.training:
            facts["episodes"] = self.settings.episodes
            facts["goal_rate"] = self.training.share(GOAL)
            facts["hit_rate"] = self.training.share(HIT)
            facts["total_reward"] = round(float(self.training.rewards.sum(axis=0).mean()), 2)
        return facts

    def verdict(self) -> str:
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
        """`source` says where the maze came from."""
        squares = [self.world.place(state) for state in self.route.states]
        summary = {**source, **self.facts(), "settings": self.settings.model_dump(), "squares": squares}
        save_figure(route_figure(self.world, self.route, self.verdict()), folder / "route.png")
        if training := self.training:
            save_figure(curve_figure(self.world, training, self.settings.method), folder / "curve.png")
            with atomic_file(folder / "table.npy") as file:
                np.save(file, training.table)
            with atomic_file(folder / "episodes.csv") as file:
                rows = csv.writer(codecs.getwriter("utf-8")(file))
                rows.writerow(["episode", "learner", "steps", "reward", "ending"])
                for at, steps in np.ndenumerate(training.steps):
                    reward, ending = f"{training.rewards[at]:.2f}", ENDINGS[training.endings[at]]
                    rows.writerow([at[0] + 1, at[1] + 1, steps, reward, ending])
        write_atomically(folder / "summary.json", json.dumps(summary) + "\n")


def solve(world: World, settings: Settings, on_episode: Callable[[], object] = lambda: None) -> Solution:
    phases = range(world.period)
    if settings.method == "wall-follower":
        return Solution(world, settings, None, [follow_wall(world, phase) for phase in phases])
    training = train(world, settings, on_episode)
    return Solution(
        world, settings, training, [greedy_route(world, training.table, phase) for phase in phases]
    )
