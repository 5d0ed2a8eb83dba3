import copy
import pickle
import shutil
import sys
from collections import Counter
from enum import Enum
from types import SimpleNamespace
from typing import Annotated

import networkx
import numpy as np
import pytest
import tomlkit
from gymnasium.error import ResetNeeded
from gymnasium.spaces import flatten
from gymnasium.utils.env_checker import data_equivalence
from packaging.requirements import Requirement
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import AssertOutOfBoundsWrapper

import waycairn
from agent_client.catalog import BUILT_IN
from sim_harness.engines.swarm import Swarm
from tests.programs import HARNESS_COMMAND, finish
from tests.test_docs import ROOT

FAULTS = dict.fromkeys(
    ["wipe", "lost-robots", "drop", "dead-nodes", "unread-tag", "misread", "blocked"], 0.15
)


class Mood(Enum):
    CALM = 1
    CROSS = 7


class Exit(waycairn.LabelledExit):
    worth: float = 0.5
    dead: bool = False
    tries: waycairn.Private[int] = 0


class Node(waycairn.State):
    mood: Mood = Mood.CALM
    note: waycairn.Note


class Carried(waycairn.State):
    visits: int = 0
    recent: Annotated[waycairn.Numbers, waycairn.Size(3)]


FIELDS = waycairn.Fields(exit=Exit, node=Node, carried=Carried, sees_names=True)


def wander(observation):
    visit, exits, node, carried = (
        observation["observation"][each] for each in ("visit", "exits", "node", "carried")
    )
    row = 4 if visit["at_goal"] else int(visit["random_1"] * observation["action_mask"][:-1].sum())
    return {
        "exit": row,
        "exits": {"worth": exits["worth"] / 2, "dead": 1 - exits["dead"], "tries": exits["tries"] + 1},
        "node": {"mood": 8 - node["mood"], "note": node["note"] + np.arange(128)},
        "carried": {"visits": carried["visits"] + 1, "recent": [visit["node"], *carried["recent"][:2]]},
    }


def play(env, act, seed=0):
    """Each agent's summed reward, and its ending."""
    env.reset(seed=seed)
    rewards, endings = Counter(), {}
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        rewards[agent] += reward
        endings[agent] = info.get("ending"), truncated
        env.step(None if terminated or truncated else act(observation))
    return [rewards[agent] for agent in env.possible_agents], [
        endings[agent] for agent in env.possible_agents
    ]


@pytest.mark.filterwarnings("ignore:Action space for each agent probably")
@pytest.mark.parametrize(
    ("cycles", "seeded_cycles"), [(40, 40), pytest.param(300, 500, marks=pytest.mark.system)]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fields": FIELDS, "faults": FAULTS, "loops": 0.2},
        {"like": "cairn", "bodies": 1, "waves": 2},
        {"release_interval": 30, "max_steps": 40},
        {"maze": networkx.wheel_graph(8), "start": 1, "goal": 4},
    ],
)
def test_pettingzoos_own_tests(options, cycles, seeded_cycles):
    def make():
        return waycairn.swarm_env(**{"maze": "kruskal:4x4", "robots": 3, "max_steps": 150, **options})

    api_test(make(), num_cycles=cycles)
    seed_test(make, num_cycles=seeded_cycles)


@pytest.mark.parametrize("faults", [{}, FAULTS])
@pytest.mark.parametrize(
    "policy",
    [pytest.param(name, marks=() if name in ("cairn", "paper") else pytest.mark.system) for name in BUILT_IN],
)
def test_a_built_in_rule_makes_its_own_moves(policy, faults, monkeypatch):
    visits, observe = [], Swarm._observe

    def noting(swarm, robot, body, wave, visit):
        visits.append((robot, body.step, visit.record() | {"reason": "", "receipt": None}))
        observe(swarm, robot, body, wave, visit)

    monkeypatch.setattr(Swarm, "_observe", noting)
    options = {
        "maze": "wilson:6x6",
        "loops": 0.2,
        "robots": 4,
        "waves": 2,
        "max_steps": 120,
        "faults": faults,
    }
    summary = waycairn.run(policy=policy, seed=5, engine="memory", events=False, **options).summary
    of_the_run, env = visits.copy(), waycairn.swarm_env(like=policy, **options)
    visits.clear()
    play(env, env.rule, seed=5)
    assert visits == of_the_run != []
    assert {key for key in summary if summary[key] != env.summary[key]} <= {
        "policy",
        "params",
        "message_bytes",
        "stored_bytes",
    }


def test_a_function_sees_and_does_the_same_on_real_daemons():
    def noting(observation):
        seen.append(observation)
        return wander(observation)

    options, seen = {"maze": "kruskal:3x3", "robots": 2, "faults": {"unread-tag": 0.1}}, []
    env = waycairn.swarm_env(fields=FIELDS, **options)
    play(env, noting, seed=1)
    in_training = seen.copy()
    seen.clear()
    result = waycairn.run(policy=FIELDS.policy(noting), seed=1, **options)
    assert (result.engine, result.last_arrival) == ("daemons", env.summary["last_arrival"])
    assert data_equivalence(seen, in_training, exact=True)
    assert max(each["observation"]["node"]["note"][1] for each in seen) > 1


def test_rewards_add_up_to_minus_the_arrivals():
    options = {"robots": 3, "waves": 2, "release_interval": 4, "visit_time": 0.5}
    env = waycairn.swarm_env("dfs:5x5", like="cairn", **options)
    (row,) = waycairn.study("dfs:5x5", policy="cairn", arrivals=True, **options).rows
    assert play(env, env.rule) == ([-each for each in row["arrivals"]], [("arrived", False)] * 6)


def test_giving_up_costs_as_much_as_running_out_of_steps():
    env = waycairn.swarm_env("dfs:9x9", robots=2, max_steps=9)
    assert play(env, lambda _: 4) == ([-9, -9], [("gave up", False)] * 2)
    assert play(env, lambda _: 0) == ([-9, -9], [("limit", True)] * 2)


def test_each_episode_has_the_next_maze_also_in_a_copy():
    env = pickle.loads(
        pickle.dumps(waycairn.swarm_env("dfs:5x5", robots=1, like="cairn", render_mode="ansi"))
    )
    pictures = [play(env, env.rule, seed) and env.render() for seed in (7, None, 8, 7)]
    assert pictures[0] == pictures[3] != pictures[1] == pictures[2]


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (3, "a row below"),
        (-1, "a row below"),
        (0.0, "a row below"),
        (None, "a row below"),
        ({"exit": 0, "exits": {"n": [0] * 4}}, "cannot set exits.n"),
        ({"exit": 0, "exits": {"worth": [0] * 3}}, "shape"),
        ({"exit": 0, "exits": {"worth": [np.nan] * 4}}, "within"),
        ({"exit": 0, "node": {"note": np.zeros(128)}}, "int64"),
        ({"exit": 0, "node": {"mood": 2}}, "not a valid Mood"),
        ({"exit": 0, "exits": {"tries": [[1], [1, 2], 1, 1]}}, "shape"),
        ({"exit": 0, "marks": [1]}, "dictionary"),
    ],
)
def test_a_wrong_action_changes_nothing(action, words):
    def fumble(observation):
        with pytest.raises(waycairn.InputError, match=words):
            env.step(action)
        return wander(observation)

    env = waycairn.swarm_env("dfs:4x1", robots=2, fields=FIELDS)
    assert play(env, fumble) == play(env, wander)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"like": "radio"}, "sees more"),
        ({"like": "cairn", "fields": FIELDS}, "or else"),
        ({"engine": "daemons"}, "no option"),
        ({"like": FIELDS}, "give a name or a Policy"),
        ({"params": {"age": 1}}, "given as `like`"),
        ({"robots": 0}, "robots"),
        ({"render_mode": "3d"}, "render_mode"),
        ({"maze": networkx.star_graph(6), "start": 1, "goal": 2, "fields": FIELDS}, "max_exits=6"),
        ({"maze": networkx.Graph([(0, 1), (2, 3)]), "start": 0, "goal": 3}, "cannot be reached"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(waycairn.InputError, match=words):
        waycairn.swarm_env(**options)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.system)])
def test_new_weights_are_not_taken_for_the_old(workers):
    stop = np.array([True])
    policy = waycairn.Fields().policy(lambda seen: 4 if stop[0] or seen["action_mask"][-1] else 0)
    options = {"policies": policy, "engine": "memory", "csv": "rows.csv", "seeds": 10, "workers": workers}
    assert [waycairn.study("dfs:2x1", **options).reused for _ in "ab"] == [0, 10]
    stop[0] = False
    assert waycairn.study("dfs:2x1", **options).lines[0].arrived_share == 1


@pytest.mark.system
def test_the_examples_policy_beats_walk_on_unseen_mazes_and_runs_on_daemons():
    shutil.copy(ROOT / "docs/examples/train.py", ".")
    assert finish(sys.executable, "train.py").status == 0
    unseen = ["kruskal:10x10", "dfs:10x10", "--seed", 1000, "--seeds", 30]
    assert (
        finish(
            *HARNESS_COMMAND, "study", *unseen, "--policy", "walk,train:Trained", "--csv", "rows.csv"
        ).status
        == 0
    )
    assert [each.last_arrival.high < 0 for each in waycairn.read_study("rows.csv").differences] == [
        True,
        True,
    ]
    run = finish(*HARNESS_COMMAND, "run", "wilson:8x8", "--policy", "train:Trained", "--json").json
    assert (run["engine"], run["outcome"]) == ("daemons", "arrived")


def test_a_nodes_name_tells_nothing_of_its_place():
    def onward(observation):
        names.append(int(observation["observation"]["visit"]["node"]))
        return 4 if observation["action_mask"][-1] else 0

    names = []
    play(
        waycairn.swarm_env("dfs:400x1", robots=1, nodes="cells", fields=waycairn.Fields(sees_names=True)),
        onward,
    )
    assert len(set(names)) == len(set(np.diff(names))) + 1 == 400
    assert abs(np.corrcoef(names, range(400))[0, 1]) < 0.15


def test_by_default_an_observation_is_of_small_numbers():
    env = waycairn.swarm_env("dfs:4x4")
    env.reset()
    assert abs(flatten(env.observation_space("robot_0"), env.last()[0])).max() == 10


def test_a_rule_that_edits_its_parameters_or_errs():
    class Params(waycairn.State):
        turn: int = 0

    def choose(visit, exits, node, carried, params):
        params.turn += 1
        return waycairn.REST if visit.at_goal else params.turn**2 // 3 % len(exits), "in turn"

    policy, options = waycairn.Policy(choose, params=Params), {"maze": "kruskal:5x5", "robots": 2}
    play(env := waycairn.swarm_env(like=policy, **options), env.rule)
    assert env.summary["distance"] == waycairn.run(policy=policy, engine="memory", **options).distance
    with pytest.raises(waycairn.InputError, match="the policy returned"):
        play(env := waycairn.swarm_env(like=waycairn.Policy(lambda *_: (4, "no row"))), env.rule)


def test_a_copy_is_true_or_refused():
    env = waycairn.swarm_env("dfs:5x5", fields=FIELDS, render_mode="ansi")
    with pytest.raises(ResetNeeded):
        env.last()
    env.reset(seed=7)
    assert data_equivalence(copy.deepcopy(env).last(), env.last())
    AssertOutOfBoundsWrapper(env).step({"exit": 0, "carried": {"visits": 3}})
    AssertOutOfBoundsWrapper(env).step(0)
    env.step({"exit": 0, "node": {"mood": Mood.CROSS}})
    assert env.last()[0]["observation"]["node"]["mood"] == 7
    with pytest.raises(waycairn.InputError, match="within an episode"):
        copy.deepcopy(env)
    env.close()
    twins = env, copy.deepcopy(env)
    assert len({each.reset() or each.render() for each in twins}) == 1


@pytest.mark.filterwarnings("ignore:.*Casting input x")  # Gymnasium's own samples of one float are no arrays
@pytest.mark.parametrize("like", [None, "cairn", "signpost"])
def test_the_observation_space_holds_its_own_samples(like):
    space = waycairn.swarm_env("dfs:3x3", like=like).observation_space("robot_0")
    space.seed(0)
    assert all(space.sample() in space for _ in range(5))


def test_the_sim_extra_leaves_pettingzoo_out_where_it_cannot_be_installed(monkeypatch):
    extra = tomlkit.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["sim"]
    (marker,) = (Requirement(each).marker for each in extra if each.startswith("pettingzoo"))
    assert [marker.evaluate({"python_version": each}) for each in ("3.14", "3.15")] == [True, False]
    monkeypatch.setattr("waycairn.api.sys", SimpleNamespace(version_info=(3, 15)))
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(waycairn.InputError, match=r"only up to Python 3\.14"):
        waycairn.swarm_env()
