import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from node_daemon.protocol.errors import InputError
from sim_harness.learn.environment import ENVIRONMENT_ID, MazeEnv
from sim_harness.learn.grid_world import ENDINGS
from sim_harness.learn.settings import TrainingSettings
from sim_harness.learn.training import train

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

    training = train(env.world, TrainingSettings(method=method, episodes=60, max_steps=40, seed=7))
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


def test_it_takes_the_options_of_a_maze():
    Path("m.map").write_text("type octile\nheight 3\nwidth 5\nmap\n.....\n.....\n.....\n")
    Path("m.scen").write_text("version 1\n0\tm.map\t5\t3\t0\t1\t4\t1\t4\n")
    whole = MazeEnv(Path("m.map"), scenario="m.scen:1", format="movingai").world
    thin = MazeEnv("m.map", start=(0, 1), goal="4,1", nodes="skeleton").world
    assert (whole.shortest, whole.observations, thin.shortest, thin.observations) == (8, 37, 8, 9)
    assert MazeEnv("dfs:3x3", loops=1).world.observations == 21
    with pytest.raises(InputError, match="no option 'robots'"):
        MazeEnv(robots=3)
    with pytest.raises(InputError, match="one start"):
        MazeEnv(start=[(0, 0), (1, 1)])
    Path("walled.txt").write_text("#######\n#A # B#\n#######\n")
    with pytest.raises(InputError, match="cannot be reached"):
        MazeEnv("walled.txt")


def test_rendering(capsys):
    def after_a_step(mode):
        env = gymnasium.make(ENVIRONMENT_ID, maze="dfs:3x1", render_mode=mode)
        env.reset(seed=0)
        env.step(1)
        return env.render()

    text = "#######\n#SR  G#\n#######\n"
    assert after_a_step("ansi") == text
    pixels = after_a_step("rgb_array")[::68, ::68]
    assert (pixels.shape, pixels[1, 2].tolist()) == ((3, 7, 3), [0, 114, 178])
    assert after_a_step("human") is None
    assert text in capsys.readouterr().out
