"""One policy chooses for all robots in the flat view, and its model then runs anywhere."""

import shutil
import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import waycairn
from tests.programs import HARNESS_COMMAND, finish
from tests.test_docs import DOCS


def play(env, seed, choose):
    """Return an episode's vectors, the sum of its rewards, and its summary."""
    vectors, total = [env.reset(seed=seed)[0]], 0
    while True:
        vector, reward, terminated, truncated, info = env.step(choose(vectors[-1]))
        assert vector in env.observation_space
        total += reward
        if terminated or truncated:
            assert truncated == (
                info["summary"]["outcome"] == "timeout" or info["summary"]["task"] == "ferry"
            )
            return vectors, total, info["summary"]
        vectors.append(vector)


def least_used(vector):
    is_exit, _, _, departures, *_ = vector[:-3].reshape(6, -1)
    return int(np.argmin(np.where(is_exit, departures, np.inf)))


def test_it_passes_gymnasiums_check():
    check_env(waycairn.flat_swarm_env("kruskal:4x4", 3, faults={"wipe": 0.1}), skip_render_check=True)


@pytest.mark.parametrize("task", ["search", "ferry"])
def test_any_action_takes_an_exit_and_the_rewards_add_up_to_the_summary(task):
    env = waycairn.flat_swarm_env("kruskal:4x4", 3, task=task, max_steps=3000 if task == "search" else 200)
    env.action_space.seed(0)
    _, total, summary = play(env, 1, lambda _: env.action_space.sample())
    assert summary["gave_up"] == 0
    assert total == pytest.approx(
        -summary["mean_arrival"] if task == "search" else summary["legs_driven"] / 3
    )


def test_a_model_meets_the_vectors_of_its_training_when_it_runs_as_a_policy():
    env, met = waycairn.flat_swarm_env("kruskal:5x5", 3, loops=0.2), []

    class Model:
        action_space, observation_space = env.action_space, env.observation_space

        def predict(self, vector, deterministic):
            met.append(vector)
            return least_used(vector), None

    Model.policy = Model()
    vectors, _, summary = play(env, 4, least_used)
    policy = waycairn.model_policy(Model)
    result = waycairn.run("kruskal:5x5", robots=3, loops=0.2, seed=4, policy=policy, engine="memory")
    assert result.last_arrival == summary["last_arrival"]
    assert np.array_equal(met[-len(vectors) :], vectors)


def test_environments_side_by_side_meet_other_mazes():
    envs = [waycairn.flat_swarm_env("kruskal:3x3", 1) for _ in range(2)]
    seeds = [
        play(env, seed, least_used)[2]["seed"]
        for first, env in enumerate(envs)
        for seed in (first, None, None)
    ]
    assert len(set(seeds)) == 6


def test_what_does_not_suit_it_is_refused():
    with pytest.raises(waycairn.InputError, match="use swarm_env"):
        waycairn.flat_swarm_env("dfs:3x3", like="cairn")
    with pytest.raises(waycairn.InputError, match="trained in flat_swarm_env"):
        waycairn.model_policy("ppo.zip")


@pytest.mark.system
def test_the_example_trains_a_model_that_beats_walk_on_unseen_mazes_and_runs_through_daemons():
    pytest.importorskip("sb3_contrib")
    assert len((DOCS / "examples/ppo.py").read_text().splitlines()) <= 25
    shutil.copy(DOCS / "examples/ppo.py", ".")
    assert finish(sys.executable, "ppo.py").status == 0
    unseen = "wilson:8x8 --loops 0.1 --seed 1000 --seeds 30 --policy walk,ppo:Trained --csv rows.csv"
    assert finish(*HARNESS_COMMAND, "study", *unseen.split()).status == 0
    (later_than_walk,) = waycairn.read_study("rows.csv").differences
    assert max(later_than_walk.mean_arrival.high, later_than_walk.last_arrival.high) < 0

    run = [*HARNESS_COMMAND, "run", "wilson:8x8", "--policy", "ppo:Trained", "--json", "--engine"]
    real, in_memory = (finish(*run, engine).json for engine in ("daemons", "memory"))
    assert (real["outcome"], real["distance"]) == ("arrived", in_memory["distance"])


@pytest.mark.system
@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
def test_an_algorithm_without_masks_trains_and_runs_too(algorithm):
    pytest.importorskip("stable_baselines3")
    program = f"""
import stable_baselines3, waycairn
model = stable_baselines3.{algorithm}("MlpPolicy", waycairn.flat_swarm_env("dfs:4x4", 2, max_steps=99), seed=0)
policy = waycairn.model_policy(model.learn(500))
print(waycairn.run("dfs:4x4", policy=policy, engine="memory", max_steps=99).gave_up)
"""
    assert finish(sys.executable, "-c", program).out == "0\n"
