"""Tabular Q-learning and SARSA train episode after episode, as one learner or as several that merge their tables.

The episodes are compiled. A move into a wall is never offered nor valued.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.compiling.jit import compile_now
from sim_harness.learn.grid_world import REWARDS, UNDER_WAY, WALL, World
from sim_harness.learn.settings import Merge, TrainingSettings
from sim_harness.system.interrupts import deferred_interrupts

Table = NDArray[np.float64]  # the Q-values, by [observation, action]
_Moves = NDArray[np.int32]  # World.next_state


def _best_value(table: Table, seen: int, next_state: _Moves, state: int) -> float:
    """Return the highest value among the open moves. `seen` is what the learner observes of `state`."""
    best = -np.inf
    for action in range(4):
        if next_state[state, action] != WALL:
            best = max(best, table[seen, action])
    return best


def _choose(table: Table, seen: int, next_state: _Moves, state: int, explore: bool, draw: float) -> int:
    """Pick an action by `draw`, in [0, 1): among all open moves when exploring, and else among the best ones."""
    least = -np.inf if explore else _best_value(table, seen, next_state, state)
    # The candidates are the digits of a number in base 4, since a list would cost an allocation at every step.
    candidates = count = 0
    for action in range(4):
        if next_state[state, action] != WALL and table[seen, action] >= least:
            candidates |= action << (2 * count)
            count += 1
    return (candidates >> (2 * int(draw * count))) % 4


def _run_episode(
    table: Table,
    next_state: _Moves,
    ending: NDArray[np.int8],
    states_per_observation: int,
    state: int,
    rule: tuple[bool, float, float, float],
    max_steps: int,
    random: np.random.Generator,
) -> tuple[int, float, int]:
    """Update the table in place, and return the episode's steps, its summed reward and its ending."""
    is_sarsa, alpha, discount, epsilon = rule
    total = 0.0
    seen = state // states_per_observation
    action = _choose(table, seen, next_state, state, random.random() < epsilon, random.random())
    for step in range(1, max_steps + 1):
        state = next_state[state, action]
        reward = REWARDS[ending[state]]
        total += reward
        if ending[state] != UNDER_WAY:
            table[seen, action] += alpha * (reward - table[seen, action])
            return step, total, int(ending[state])
        # Every step changes the square, so this choice does not depend on the update that follows it.
        next_seen = state // states_per_observation
        next_action = _choose(table, next_seen, next_state, state, random.random() < epsilon, random.random())
        ahead = (
            table[next_seen, next_action] if is_sarsa else _best_value(table, next_seen, next_state, state)
        )
        table[seen, action] += alpha * (reward + discount * ahead - table[seen, action])
        seen, action = next_seen, next_action
    return max_steps, total, UNDER_WAY


run_episode = compile_now(_run_episode, None)


@dataclass(frozen=True)
class Training:
    """A training has the table of the learner that did best in the last episode, and arrays by [episode, learner]."""

    table: Table
    steps: NDArray[np.int64]
    rewards: NDArray[np.float64]
    endings: NDArray[np.int8]

    def share(self, ending: int, last: int | None = None) -> float:
        """Return the share of the episodes that had this ending, among all or among the last so many."""
        endings = self.endings[-last:] if last else self.endings
        return float(np.mean(endings == ending))


def merge_tables(tables: NDArray[np.float64], returns: NDArray[np.float64], how: Merge) -> Table:
    """Merge the tables. Returns may be negative, so weights are the leads over the worst, or equal if none leads."""
    if how == "max":
        return np.asarray(tables.max(axis=0))
    leads = returns - returns.min()
    weights = leads if how == "weighted" and leads.any() else None
    return np.asarray(np.average(tables, axis=0, weights=weights))


def check_trainable(world: World) -> None:
    if world.shortest is None:
        raise InputError("no route leads from the start to a goal, so there is nothing to learn")


def train(
    world: World, settings: TrainingSettings, on_episode: Callable[[], object] = lambda: None
) -> Training:
    """Train the learners. They take turns, so the result depends on the seed alone."""
    check_trainable(world)
    random = np.random.default_rng(settings.seed)
    learners = settings.learners if settings.method == "multi-sarsa" else 1
    tables = np.zeros((learners, world.observations, 4))
    shape = settings.episodes, learners
    steps, rewards, endings = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.int8)
    dynamics = world.next_state, world.ending, world.states_per_observation
    rule = settings.method != "q-learning", settings.alpha, settings.discount, settings.epsilon
    with deferred_interrupts() as interrupted:
        for episode in range(settings.episodes):
            for learner, table in enumerate(tables):
                if interrupted:
                    raise KeyboardInterrupt
                result = run_episode(
                    table, *dynamics, world.first_state(random), rule, settings.max_steps, random
                )
                steps[episode, learner], rewards[episode, learner], endings[episode, learner] = result
            done = episode + 1
            if learners > 1 and done % settings.merge_every == 0:
                returns = rewards[done - settings.merge_every : done].sum(axis=0)
                tables[:] = merge_tables(tables, returns, settings.merge)
            on_episode()
    return Training(tables[rewards[-1].argmax()], steps, rewards, endings)
