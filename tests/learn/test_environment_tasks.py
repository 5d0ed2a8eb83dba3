"""The environment trains for the other tasks too."""

import pytest
from pettingzoo.test import api_test

import waycairn

SMALL = {"maze": "kruskal:4x4", "loops": 0.2, "robots": 2}


def play(env, act):
    """Play an episode, and return the sum of all rewards."""
    env.reset(seed=0)
    total = 0
    for _ in env.agent_iter():
        observation, reward, is_terminated, is_truncated, _ = env.last()
        total += reward
        env.step(None if is_terminated or is_truncated else act(observation))
    return total


def test_a_ferry_earns_one_for_each_leg_and_its_rule_makes_the_moves_of_a_run():
    options = SMALL | {"task": "ferry", "legs": 8, "change_every": 3}
    env = waycairn.swarm_env(like="signpost", **options)
    result = waycairn.run(engine="memory", **options)
    assert play(env, env.rule) == env.summary["legs_driven"] == result.legs_driven > 0
    assert env.summary["distance"] == result.distance


def test_stopping_before_the_maze_is_covered_costs_all_the_steps():
    env = waycairn.swarm_env(task="cover", max_steps=300, **SMALL)
    assert play(env, lambda observation: env.fields.max_exits) == -2 * 300
    env = waycairn.swarm_env(task="cover", like="signpost", **SMALL)
    assert play(env, env.rule) >= -2 * env.summary["done_time"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("task", ["ferry", "cover"])
def test_pettingzoos_own_test(task):
    api_test(waycairn.swarm_env(task=task, max_steps=40, **SMALL), num_cycles=60)


def test_only_fields_for_another_task_observe_it():
    assert "homeward" not in waycairn.swarm_env(**SMALL).fields.observed["visit"]
    assert "homeward" in waycairn.swarm_env(task="ferry", **SMALL).fields.observed["visit"]
    with pytest.raises(waycairn.InputError, match="not for the task ferry"):
        waycairn.swarm_env(task="ferry", fields=waycairn.Fields(), **SMALL)
