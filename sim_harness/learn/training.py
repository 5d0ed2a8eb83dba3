"""Training: episode after episode, for one learner or for several that merge their tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.learn.episode import Table, play
from sim_harness.learn.grid_world import World
from sim_harness.learn.settings import Merge, Settings
from sim_harness.system.interrupts import held_back


@dataclass(frozen=True)
class Training:
    """The arrays are [episode, learner]. The table is that of the learner that did best in the last episode."""

    table: Table
    steps: NDArray[np.int64]
    rewards: NDArray[np.float64]
    endings: NDArray[np.int8]

    def share(self, ending: int, last: int | None = None) -> float:
        """Of all episodes, or of the last so many."""
        return float(np.mean((self.endings[-last:] if last else self.endings) == ending))


def merged(tables: NDArray[np.float64], returns: NDArray[np.float64], how: Merge) -> Table:
    """Returns may be negative, so a learner's weight is its lead over the worst. Equals weigh the same."""
    if how == "max":
        return np.asarray(tables.max(axis=0))
    leads = returns - returns.min()
    return np.asarray(
        np.average(tables, axis=0, weights=leads if how == "weighted" and leads.any() else None)
    )


def check_trainable(world: World, settings: Settings) -> None:
    if settings.method == "wall-follower":
        raise InputError("the wall follower does not train")
    if world.shortest is None:
        raise InputError("no route leads from the start to a goal, so there is nothing to learn")


def train(world: World, settings: Settings, on_episode: Callable[[], object] = lambda: None) -> Training:
    """Learners take turns, so the result depends on the seed alone."""
    check_trainable(world, settings)
    random = np.random.default_rng(settings.seed)
    tables = np.zeros((settings.team, world.observations, 4))
    shape = settings.episodes, settings.team
    steps, rewards, endings = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.int8)
    rule = settings.method != "q-learning", settings.alpha, settings.discount, settings.epsilon
    with held_back() as interrupted:
        for episode in range(settings.episodes):
            for learner, table in enumerate(tables):
                if interrupted:
                    raise KeyboardInterrupt
                state = world.first_state(random)
                steps[episode, learner], rewards[episode, learner], endings[episode, learner] = play(
                    table, world.after, world.ending, world.blur, state, *rule, settings.max_steps, random
                )
            done = episode + 1
            if settings.team > 1 and done % settings.merge_every == 0:
                tables[:] = merged(
                    tables, rewards[done - settings.merge_every : done].sum(axis=0), settings.merge
                )
            on_episode()
    return Training(tables[rewards[-1].argmax()], steps, rewards, endings)
