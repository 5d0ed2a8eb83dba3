"""What makes a study quick changes none of its results."""

import random
import sys

import pytest

import waycairn
from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.world.clocks import OrderedClock
from sim_harness.world.solid_body import SolidBody
from tests.programs import finish
from tests.simulations import cairn_study

DIGEST_OF_MAZES = """
import hashlib, sys
from sim_harness.mazes.generators import generate
from sim_harness.mazes.layout import place_nodes
digest = hashlib.sha256()
for kind in ("dfs", "kruskal", "wilson"):
    for seed, (width, height) in enumerate([(1, 1), (1, 7), (7, 1), (2, 2), (9, 5), (40, 33)]):
        for loops in (0, 0.3, 1):
            maze = generate(kind, width, height, seed, loops)
            digest.update(repr((maze.sides, maze.shortest, maze.reachable, maze.passages, maze.junctions)).encode())
            for placement in ("junctions", "cells"):
                *arrays, goals = vars(place_nodes(maze, placement)).values()
                digest.update(repr([*map(list, arrays), sorted(goals)]).encode())
print(digest.hexdigest()[:16], "numba" in sys.modules)
"""


def recorded(**options):
    plan, tally, events = Plan.of(RunOptions(**{"engine": "memory", **options})), Tally(), []
    run_engine(plan, tally, events.append, None)
    return summarise(plan, tally), events


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_seeds_maze_and_nodes_are_those_of_0_2_0(is_compiled):
    compiling = "from sim_harness.compiling.hot_loops import compile_hot_loops; compile_hot_loops()"
    outcome = finish(sys.executable, "-c", compiling * is_compiled + DIGEST_OF_MAZES)
    assert outcome.out == f"de325cc5891941d3 {is_compiled}\n", outcome.err


@pytest.mark.parametrize("policy", ["cairn", "tremaux", "walk"])
@pytest.mark.parametrize("maze", ["wilson:6x5", "example:rooms"])
def test_runs_in_one_batch_leave_nothing_to_each_other(maze, policy):
    options = {"robots": 3, "waves": 2, "release_interval": 2, "max_steps": 60, "start": ("0,1", "2,0")}
    rows = waycairn.study(maze, policies=policy, seeds=12, workers=1, **options).rows
    for row in rows:
        alone, _ = recorded(maze=maze, policy=policy, seed=row["seed"], **options)
        assert row == alone | {
            "set": maze,
            "given": ["start", "max_steps"],
            "engine": "compiled",
            "message_bytes": None,
            "stored_bytes": None,
        }


def test_a_batch_goes_on_where_the_kernel_paused(monkeypatch):
    whole = cairn_study("kruskal:7x7", seeds=9, waves=2, workers=1).rows
    monkeypatch.setattr("sim_harness.engines.compiled.engine._VISITS_PER_CALL", 7)
    assert cairn_study("kruskal:7x7", seeds=9, waves=2, workers=1).rows == whole


@pytest.mark.parametrize("kind", ["wipe", "blocked", "lost-robots", "restart", "wrong-tag", "no-tag"])
def test_a_study_with_faults_has_the_rows_of_recorded_runs(kind):
    options = {"policy": "cairn", "loops": 0.2, "faults": {kind: 0.2}, "robots": 4, "max_steps": 300}
    for row in waycairn.study("dfs:6x6", seeds=4, workers=1, engine="memory", **options).rows:
        assert row.items() >= recorded(maze="dfs:6x6", seed=row["seed"], **options)[0].items()


@pytest.mark.parametrize("seed", range(16))
def test_a_sleeping_queue_moves_like_one_that_keeps_looking(seed, monkeypatch):
    pick = random.Random(seed).choice
    options = {"maze": "kruskal:3x3", "loops": 0.3, "seed": seed, "robots": 25, "bodies": pick([1, 2])}
    options |= {"waves": pick([1, 2]), "release_interval": pick([0, 1]), "max_steps": pick([20, 200])}
    options |= {
        "speed_spread": pick([0, 0.3]),
        "visit_time": pick([0, 0.5]),
        "start": pick([(), ("0,0", "2,0")]),
    }
    options["faults"] = pick([{}, {"lost-robots": 0.4}])
    asleep = recorded(**options)

    async def keep_looking(*_):
        return False

    monkeypatch.setattr(SolidBody, "_queue_for", keep_looking)
    assert recorded(**options) == asleep


def test_ten_times_the_bodies_take_about_ten_times_the_turns(monkeypatch):
    def turns(robots):
        taken = []
        monkeypatch.setattr(OrderedClock, "wait_until", lambda *turn: taken.append(turn) or wait(*turn))
        assert recorded(maze="example:tiny", bodies=1, robots=robots)[0]["arrived"] == robots
        return len(taken)

    wait = OrderedClock.wait_until
    assert turns(400) <= 12 * turns(40)
