import json
import shutil
from itertools import pairwise, product
from math import dist
from pathlib import Path

import pytest

from agent_client.policies.cairn import CAIRN
from node_daemon.protocol.errors import InputError
from sim_harness.faults.schedule import FaultSchedule
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.soak import soak_once
from sim_harness.viewer.recording import Recording
from tests.graphs import Graph
from tests.paths import SAMPLES
from tests.simulations import measure, run


def simulate(**options):
    return run(RunOptions(**{"engine": "memory", **options}))


def summary_of(**options):
    return measure(Plan.of(RunOptions(engine="memory", **options)))


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """Give the default run, without faults."""
    return run(RunOptions(engine="memory"), tmp_path_factory.mktemp("calm") / "run")


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_each_kind_strikes_is_counted_and_is_survived(calm, kind):
    result = simulate(faults={kind: 0.05 if kind in ("misread", "wrong-turn", "wrong-tag") else 0.3})
    strikes = [event for event in result.folder.events() if event["event"] == "fault"]
    assert result.summary["faults_struck"] == {kind: len(strikes)}
    assert strikes
    assert (result.summary["outcome"], result.summary["arrived"] + result.summary["lost"]) == ("arrived", 10)
    if kind in ("wipe", "lost-robots", "blocked"):
        assert max(event["step"] for event in strikes) < 2 * calm.summary["shortest"]
    if kind in ("duplicate", "restart"):
        assert result.summary["distance"] == calm.summary["distance"]


def test_a_rate_of_zero_changes_no_move(calm):
    assert list(simulate(faults=dict.fromkeys(FAULT_KINDS, 0)).folder.events()) == list(calm.folder.events())


def test_robots_arrive_with_every_node_dead():
    assert simulate(faults={"dead-nodes": 1}).summary["arrived"] == 10


def test_a_run_with_no_survivor_has_not_arrived():
    """The robots are so slow that all are still under way when their time comes."""
    summary = simulate(maze="dfs:30x1", nodes="cells", policy="random", faults={"lost-robots": 1}).summary
    assert (summary["lost"], summary["outcome"], summary["mean_arrival"]) == (10, "timeout", None)


@pytest.mark.parametrize("seed", range(10))
def test_blocking_every_loop_leaves_a_spanning_tree(seed):
    plan = Plan.of(RunOptions(maze="wilson:6x6", loops=0.5, nodes="cells", seed=seed, faults={"blocked": 1}))
    layout, closed, reached = plan.layout, FaultSchedule(plan, None).closures, [0]
    for node in reached:
        reached += {layout.target[each] for each in layout.exits(node) if each not in closed} - set(reached)
    assert (len(reached), len(layout.back) - len(closed)) == (36, 2 * 35)


@pytest.mark.parametrize("supply", [0, 1, 2, 5])
def test_a_short_supply_of_nodes(supply):
    summary = summary_of(node_supply=supply)
    assert (summary["arrived"], min(10 * supply, 20) <= summary["node_count"] <= 10 * supply) == (10, True)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 1])
@pytest.mark.parametrize("seeds", [1, pytest.param(4, marks=pytest.mark.system)])
def test_robots_arrive_however_many_junctions_have_no_tag(share, seeds):
    arrived = [summary_of(faults={"no-tag": share}, seed=seed)["arrived"] for seed in range(seeds)]
    assert arrived == [10] * seeds


def test_one_junction_without_a_tag_costs_few_visits():
    for seed in range(40):
        options = {"maze": "kruskal:5x5", "loops": 0.1 * (seed % 2), "robots": 1, "seed": seed}
        share = 1 / len(Plan.of(RunOptions(**options)).layout)
        summary = summary_of(**options, faults={"no-tag": share})
        assert (summary["faults_struck"], summary["arrived"]) == ({"no-tag": 1}, 1)
        assert summary["visits"] < 300


@pytest.mark.parametrize("seeds", [6, pytest.param(100, marks=pytest.mark.system)])
def test_overlooked_exits_bring_no_false_no_goal(seeds):
    for seed, nodes in product(range(seeds), ("junctions", "cells")):
        options = {"maze": "kruskal:6x6", "loops": 0.1, "robots": 1, "seed": seed, "nodes": nodes}
        assert summary_of(**options, faults={"misread": 0.5})["outcome"] == "arrived", options


@pytest.mark.parametrize(
    "faults", [{"misread": 0.5}, {"unread-tag": 0.1}, {"wrong-tag": 0.02}, {"wrong-turn": 0.1}]
)
def test_poor_senses_still_find_out_that_there_is_no_goal(faults):
    Path("maze.txt").write_text(
        "+---+---+---+---+\n|           | G |\n+   +   +   +---+\n| S             |\n+---+---+---+---+\n"
    )
    assert summary_of(maze="maze.txt", search_anyway=True, max_steps=20_000, faults=faults)["gave_up"] == 10


def test_a_wrong_tag_with_the_same_exits_brings_no_false_no_goal(shared):
    maze = str(shared / "mazes/bench/classic/87us1.txt")
    assert summary_of(maze=maze, policy="cairn", seed=2, faults={"wrong-tag": 0.02})["arrived"] == 10


def test_a_wrong_tag_draws_no_passage_through_a_wall():
    recording = Recording(simulate(faults={"wrong-tag": 0.1, "unread-tag": 0.1}).folder)
    recording.catch_up()
    passages = recording.tables["passages"]
    assert max(dist(*step) for passage in passages for step in pairwise(passage)) == 1


def test_trail_marks_that_point_at_each_other_trap_nobody():
    graph = Graph(4, [(0, 1, 1), (1, 2, 1), (2, 3, 1)])
    for node, goal in ((1, [None, 5]), (2, [5, None])):
        visit = {
            "op": "depart",
            "node": graph.nodes[node].memory.node,
            "trial": 1,
            "robot": 9,
            "run": 0,
            "seq": 1,
        }
        vectors = {
            "revision": 0,
            "exits": [0, 1],
            "r": [0, 0],
            "e": [],
            "marks": {"goal": goal},
            "node_marks": {},
        }
        graph.ask(node, {**visit, **vectors})
    assert graph.send(CAIRN, [0], [3], robots=1, seed=0) == [("arrived", 3)]


@pytest.mark.parametrize("seeds", [8, pytest.param(150, marks=pytest.mark.system)])
def test_a_short_soak(cli, seeds):
    assert cli("soak", "--seeds", seeds).out == f"{seeds} of {seeds} runs were sound\n"


def test_the_soak_catches_a_robot_that_says_no_goal_past_a_silent_node(monkeypatch):
    faults = {"unseen-goal": 1, "dead-nodes": 1}
    options = RunOptions(maze="example:tiny", engine="memory", robots=2, faults=faults)
    assert soak_once(options) == []
    monkeypatch.setattr("agent_client.agent.Agent._may_have_missed_goal", lambda *_: False)
    assert soak_once(options) == ["2 surviving robots did not arrive"]


def test_a_robot_that_reads_the_goals_tag_elsewhere_has_not_arrived():
    result = simulate(maze="example:tiny", robots=30, faults={"unseen-goal": 1, "wrong-tag": 0.3})
    rests = [event for event in result.folder.events() if event.get("ending") == "arrived"]
    astray = [event for event in rests if "place" in event]
    assert astray
    assert result.summary["arrived"] <= len(rests) - 1


def test_the_soak_catches_a_node_that_counts_repeats(monkeypatch):
    options = RunOptions(maze="example:tiny", engine="memory", faults={"drop": 0.2})
    assert soak_once(options) == []
    monkeypatch.setattr("node_daemon.memory.Memory.last_seq", lambda *_: 0)
    assert "counted" in soak_once(options)[0]


def test_a_run_folder_of_format_1_opens_whole_and_a_newer_one_is_refused():
    folder = RunFolder(Path(shutil.copytree(SAMPLES / "run-1", "run")))
    visits = [event for event in folder.events() if event["event"] == "visit"]
    assert (folder.options()["robots"], folder.summary()["visits"]) == (2, len(visits))
    assert sum(node["revision"] for node in folder.nodes()) == sum(visit["acknowledged"] for visit in visits)
    Path("run/run.json").write_text(json.dumps({"format": 2, "options": {}}))
    with pytest.raises(InputError, match="has format 2"):
        folder.options()
