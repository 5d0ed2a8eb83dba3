import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from agent_client.catalog import BUILT_IN
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from tests.simulations import run
from tests.system_cases import system_except

POLICY_CASES = [{"policy": policy, "seed": seed} for seed, policy in enumerate(BUILT_IN)]
# A robot that cannot sense the goal cannot arrive if the goal is dead or has no tag.
MOST_FAULTS = {kind: 0.1 for kind in FAULT_KINDS if kind != "unseen-goal"}


def visits(result):
    return [event for event in result.folder.events() if event["event"] == "visit"]


def stored_counts(folder):
    departures, returns = Counter(), Counter()
    for path in folder.stores.iterdir():
        with closing(sqlite3.connect(path)) as db:
            (node,) = db.execute("SELECT eui64 FROM node").fetchone()
            for label, n, gamma in db.execute("SELECT exit, n, gamma FROM exits"):
                departures[node, label], returns[node, label] = n, -gamma
    return +departures, +returns


@pytest.mark.parametrize(
    "options",
    [
        *system_except(POLICY_CASES, *POLICY_CASES[:3]),
        {"nodes": "cells", "processes": 3},
        {"prestart": True, "processes": 1000},
        {"start": ("0,0", "5,0"), "goal": ("2,5", "3,3")},
    ],
    ids=str,
)
def test_both_engines_make_the_same_moves_and_the_stores_hold_them(options):
    options = {
        "maze": "kruskal:6x6",
        "loops": 0.15,
        "robots": 5,
        "max_steps": 150,
        "policy": "cairn",
        **options,
    }
    real, simulated = (run(RunOptions(engine=engine, **options)) for engine in ("daemons", "memory"))
    assert list(real.folder.events()) == list(simulated.folder.events())
    assert {**real.summary, "engine": "memory"} == simulated.summary
    assert list(real.folder.nodes()) == list(simulated.folder.nodes())

    log = visits(real)
    assert len(log) > 10
    assert stored_counts(real.folder) == tuple(
        Counter((visit["node"], visit[key]) for visit in log if visit[key] is not None)
        for key in ("left", "returned")
    )


@pytest.mark.parametrize(
    ("seed", "faults"),
    [
        (0, MOST_FAULTS),
        *(pytest.param(seed, MOST_FAULTS, marks=pytest.mark.system) for seed in (1, 2)),
        (0, {"unseen-goal": 0.5, "wipe": 0.3, "drop": 0.1}),
    ],
)
def test_both_engines_make_the_same_moves_under_every_fault(seed, faults):
    options = {"maze": "kruskal:7x7", "loops": 0.3, "seed": seed, "faults": faults}
    real, simulated = (run(RunOptions(engine=engine, **options)) for engine in ("daemons", "memory"))
    assert list(real.folder.events()) == list(simulated.folder.events())
    assert real.nodes == simulated.nodes
    assert real.summary["outcome"] == "arrived"


def test_the_summary_follows_from_the_event_log():
    result = run(RunOptions(maze="example:rooms", engine="memory", policy="walk"))
    log, summary = visits(result), result.summary
    order = [(visit["step"], visit["robot"]) for visit in log]
    assert order == sorted(order)
    rested = [visit["step"] for visit in log if visit["ending"] == "arrived"]
    assert (summary["arrived"], summary["mean_arrival"], summary["last_arrival"]) == (
        10,
        sum(rested) / 10,
        rested[-1],
    )
    assert summary["shortest"] <= summary["first_arrival"] == rested[0]
    assert summary["distance"] == sum(rested) == sum(visit["distance"] for visit in log)
    assert (summary["visits"], summary["node_count"]) == (len(log), len({visit["node"] for visit in log}))


def test_a_robot_returns_by_the_exit_that_it_last_left_by():
    last_left = {}
    for visit in visits(
        run(RunOptions(maze="example:rooms", engine="memory", policy="paper", max_steps=300))
    ):
        assert visit["returned"] == last_left.get((visit["robot"], visit["node"]))
        last_left[visit["robot"], visit["node"]] = visit["left"]


def test_a_daemon_starts_when_a_robot_reaches_its_junction_or_all_start_first():
    options = {"maze": "kruskal:9x9", "max_steps": 8}
    lazy, eager = run(RunOptions(**options)), run(RunOptions(**options, prestart=True))
    assert (
        len(list(lazy.folder.stores.iterdir())) == lazy.summary["node_count"] == eager.summary["node_count"]
    )
    assert len(list(eager.folder.stores.iterdir())) > 2 * lazy.summary["node_count"]


@pytest.mark.parametrize("seed", system_except(range(10), 0))
def test_the_papers_rule_solves_a_contest_maze_through_daemons(shared, cli, seed):
    maze = shared / "mazes/formats/micromouse/br2025-robochallenge-day1.txt"
    outcome = cli("run", maze, "--policy", "paper-no-uturn", "--seed", seed, "--json")
    assert (outcome.status, outcome.json["engine"], outcome.json["arrived"]) == (0, "daemons", 10)
