"""One episode of tabular Q-learning or SARSA, compiled. A move into a wall is never offered nor valued."""

import numpy as np
from numpy.typing import NDArray

from sim_harness.compiling.jit import compile_now
from sim_harness.learn.grid_world import REWARDS, UNDER_WAY, WALL

Table = NDArray[np.float64]  # [observation, action]


def _best_value(table: Table, seen: int, after: NDArray[np.int32], state: int) -> float:
    best = -np.inf
    for action in range(4):
        if after[state, action] != WALL:
            best = max(best, table[seen, action])
    return best


def _choose(table: Table, seen: int, after: NDArray[np.int32], state: int, explore: bool, draw: float) -> int:
    """The draw, in [0, 1), picks among all open moves when exploring, and among the best ones otherwise."""
    floor = -np.inf if explore else _best_value(table, seen, after, state)
    choices, count = 0, 0
    for action in range(4):
        if after[state, action] != WALL and table[seen, action] >= floor:
            choices |= action << 2 * count  # two bits each, to spare an allocation per step
            count += 1
    return choices >> 2 * int(draw * count) & 3


def _play(
    table: Table,
    after: NDArray[np.int32],
    ending: NDArray[np.int8],
    blur: int,
    state: int,
    sarsa: bool,
    alpha: float,
    discount: float,
    epsilon: float,
    max_steps: int,
    random: np.random.Generator,
) -> tuple[int, float, int]:
    """Updates the table in place, and returns the episode's steps, its summed reward and its ending."""
    seen, total = state // blur, 0.0
    action = _choose(table, seen, after, state, random.random() < epsilon, random.random())
    for step in range(1, max_steps + 1):
        state = after[state, action]
        reward = REWARDS[ending[state]]
        total += reward
        if ending[state] != UNDER_WAY:
            table[seen, action] += alpha * (reward - table[seen, action])
            return step, total, int(ending[state])
        # Every step changes the square, so this choice does not depend on the update that follows it.
        next_seen = state // blur
        next_action = _choose(table, next_seen, after, state, random.random() < epsilon, random.random())
        ahead = table[next_seen, next_action] if sarsa else _best_value(table, next_seen, after, state)
        table[seen, action] += alpha * (reward + discount * ahead - table[seen, action])
        seen, action = next_seen, next_action
    return max_steps, total, UNDER_WAY


play = compile_now(_play, None)
