import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sim_harness.learn.environment import ENVIRONMENT_ID, MazeEnv
from sim_harness.learn.settings import Settings
from sim_harness.learn.training import train
from sim_harness.learn.world import ENDINGS

PROJECTILES = ["none", "unseen", "seen"]


@pytest.mark.parametrize("projectile", PROJECTILES)
def test_check_env(projectile):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(ENVIRONMENT_ID, maze="dfs:4x4", projectile=projectile).unwrapped)


@pytest.mark.parametrize("method", ["q-learning", "sarsa"])
@pytest.mark.parametrize("projectile", PROJECTILES)
def test_a_textbook_learner_in_the_environment_learns_the_same_table(projectile, method):
    env = MazeEnv("dfs:3x3", maze_seed=1, projectile=projectile, max_steps=40)
    env.np_random = random = np.random.default_rng(7)
    table = np.zeros((env.observation_space.n, 4))

    def choose(seen, info):
        moves = np.flatnonzero(info["action_mask"])
        if random.random() >= 0.2:
            moves = moves[table[seen, moves] == table[seen, moves].max()]
        return moves[int(random.random() * len(moves))]

    endings = []
    for _ in range(60):
        seen, info = env.reset()
        action = choose(seen, info)
        while "ending" not in info:
            then, reward, terminated, _, info = env.step(action)
            following = None if terminated else choose(then, info)
            if not terminated:
                best = table[then, info["action_mask"] == 1].max()
                reward += 0.95 * (table[then, following] if method == "sarsa" else best)
            table[seen, action] += 0.2 * (reward - table[seen, action])
            seen, action = then, following
        endings.append(info["ending"])

    training = train(env.world, Settings(method=method, episodes=60, max_steps=40, seed=7))
    assert training.table == pytest.approx(table)
    assert [ENDINGS[ending] for ending in training.endings[:, 0]] == endings
    assert ("hit" in endings) == (projectile != "none")


def test_a_wall_costs_a_step_and_moves_nothing():
    env = MazeEnv("dfs:3x3", projectile="seen", max_steps=2)
    seen, _ = env.reset(seed=1)
    assert env.step(3)[:4] == (seen, -0.01, False, False)
    assert env.step(2)[:4] == (seen, -0.01, False, True)
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(-1)
