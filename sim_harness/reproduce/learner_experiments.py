"""The second paper's experiments. Run number k of any experiment has maze seed k and learner seed k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim_harness.learn.grid_world import Projectile, World
from sim_harness.learn.routes import Route, follow_wall, greedy_route
from sim_harness.learn.settings import Settings
from sim_harness.learn.training import Training, train
from sim_harness.mazes.generators import generate

# SARSA can learn to stay away from the projectile for good, and would then spend the paper's million steps
# on every episode.
PROJECTILE_MAX_STEPS = 10_000


@dataclass(frozen=True)
class Run:
    world: World
    training: Training

    @property
    def route(self) -> Route:
        return greedy_route(self.world, self.training.table)


def experiment(sizes: Sequence[int], projectile: Projectile = "none", **changes: Any) -> list[Run]:
    """A fresh depth-first maze for each entry of `sizes`. `changes` are to the paper's settings."""
    if projectile != "none":
        changes = {"max_steps": PROJECTILE_MAX_STEPS, **changes}
    worlds = [World(generate("dfs", size, size, seed), projectile) for seed, size in enumerate(sizes)]
    return [Run(world, train(world, Settings(seed=seed, **changes))) for seed, world in enumerate(worlds)]


def running_totals(runs: Sequence[Run]) -> NDArray[np.float64]:
    """[run, episode]. Several learners count by their mean."""
    return np.array([run.training.rewards.mean(axis=1).cumsum() for run in runs])


def shares(runs: Sequence[Run], ending: int, last: int | None = None) -> NDArray[np.float64]:
    return np.array([run.training.share(ending, last) for run in runs])


def found_shortest(runs: Sequence[Run]) -> int:
    return sum(run.route.arrived and run.route.steps == run.world.shortest for run in runs)


def table_1_runs(mazes: int = 30) -> dict[str, list[Run]]:
    """By method. Half of the mazes are 3×3 and half 4×4."""
    sizes = [3] * (mazes // 2) + [4] * (mazes // 2)
    methods = ("q-learning", "sarsa", "multi-sarsa")
    return {method: experiment(sizes, method=method, merge_every=1) for method in methods}


def wall_routes(runs: Sequence[Run]) -> list[Route]:
    return [follow_wall(run.world) for run in runs]
