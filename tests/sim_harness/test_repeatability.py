"""A policy is refused for what it does, and not for what it holds or names."""

import random
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import waycairn

POLICY = """
import numpy as np
from waycairn import *
{top}
class Params(State):
    epsilon: float = 0
def choose(visit, exits, node, carried, params):
    {more}
    if visit.at_goal:
        return REST, "resting"
    return int(({draw}) * len(exits)) % len(exits), "at random"
Mine = Policy(choose, params=Params)
"""


@pytest.fixture
def write_policy(monkeypatch, tmp_path):
    def write(top="", draw="visit.random_1", more=""):
        Path("mine.py").write_text(POLICY.format(top=top, draw=draw, more=more))

    monkeypatch.syspath_prepend(tmp_path)
    yield write
    sys.modules.pop("mine", None)


def complaints(cli, maze="dfs:3x3", *options):
    return [
        cli(command, maze, "--policy", "mine:Mine", "--engine", "memory", *options).complaint
        for command in ("run", "study")
    ]


@pytest.mark.parametrize("robots", [1, 10])
@pytest.mark.parametrize(
    ("top", "draw"),
    [
        ("", "np.random.rand()"),
        ("", "np.random.default_rng().random()"),
        ("from numpy.random import rand", "rand()"),
        ("import random", "random.random()"),
        ("from random import choice", "choice([0, 0.5])"),
        ("", "__import__('random').random()"),
        ("rng = np.random.default_rng(0)", "rng.random()"),
        ("import time", "time.time_ns() % 997 / 997"),
        ("import random", "0 if random.random() < 1e-9 else visit.random_1"),
    ],
)
def test_a_policy_with_its_own_random_numbers_is_refused(cli, write_policy, top, draw, robots):
    write_policy(top, draw)
    assert all("visit.random_1" in each for each in complaints(cli, "dfs:4x4", "--robots", robots))
    assert not Path("runs").exists()


def test_a_rare_draw_from_the_generator_of_pytorch_is_noticed(cli, write_policy, monkeypatch):
    draws = []
    torch = SimpleNamespace(draws=draws, get_rng_state=lambda: SimpleNamespace(numpy=lambda: len(draws)))
    monkeypatch.setitem(sys.modules, "torch", torch)
    write_policy("import sys", more="sys.modules['torch'].draws.append(1)")
    assert all("draws from torch" in each for each in complaints(cli))


def test_draws_that_only_one_value_of_a_parameter_brings_out_are_refused(cli, write_policy):
    write_policy(draw="np.random.default_rng().random() if params.epsilon else visit.random_1")
    assert (
        "does not repeat"
        in cli("study", "dfs:3x3", "--policy", "mine:Mine", "--param", "epsilon=0,1").complaint
    )


@pytest.mark.parametrize(
    ("top", "more", "draw"),
    [
        ("SEEN = {}", "SEEN[visit.node] = SEEN.get(visit.node, 0) + 1", "SEEN[visit.node] / len(exits)"),
        ("class All:\n    count = 0", "All.count += 1", "All.count * 0.618"),
        # Each run leaves this one as the next finds it.
        (
            "FIRST = [0]",
            "FIRST[0] = visit.random_2 if visit.robot == 0 else FIRST[0]",
            "visit.random_1 + FIRST[0]",
        ),
        # The beginning of a run in a large maze does not get as far as this.
        ("FOUND = [0]", "FOUND[0] += visit.at_goal", "visit.random_1 + FOUND[0] / 3"),
    ],
)
def test_a_policy_whose_robots_share_memory_is_refused(cli, write_policy, top, more, draw):
    write_policy(top, draw, more)
    assert all("Keep its state in `carried`" in each for each in complaints(cli, "dfs:30x30"))


@pytest.mark.parametrize(
    ("top", "more", "draw"),
    [
        ("", "", "np.random.default_rng(int(visit.random_2 * 2**53)).random()"),
        ("import random", "random.seed(visit.random_2)", "random.random()"),
        (
            "import gymnasium; SPACE = gymnasium.spaces.Discrete(4, seed=1)",
            "SPACE.contains(1)",
            "visit.random_1",
        ),
        ("CALLS = [0]", "CALLS[0] += 1", "visit.random_1"),
        ("ROOTS = {}", "", "ROOTS.setdefault(len(exits), len(exits) ** 0.5) + visit.random_1"),
    ],
    ids=["seeded by the visit", "reseeded", "a seeded space", "a counter", "a cache"],
)
def test_one_whose_moves_follow_from_the_seed_is_not(write_policy, top, more, draw):
    write_policy(top, draw, more)
    assert waycairn.study("dfs:3x3", policies="mine:Mine", engine="memory").lines[0].arrived_share == 1


def test_trying_a_policy_leaves_no_trace_in_it_or_in_the_users_generators(write_policy):
    write_policy("CALLS = [0]", more="CALLS[0] += 1")
    before = random.getstate(), np.random.get_state()[1].tolist()
    result = waycairn.run("dfs:3x3", policy="mine:Mine", engine="memory", events=False)
    assert [result.visits] == sys.modules["mine"].CALLS
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
