import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean, median

import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_client.catalog import BUILT_IN
from sim_harness.engines.dispatch import run_engine
from sim_harness.reproduce.swarm_paper import measure, performance, typical_runs
from sim_harness.reproduce.theorems import Exit, nodes_after, theorem_1, theorem_2
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.study.grouping import capped_arrivals
from tests.system_cases import system_except
from tests.test_docs import ROOT
from waycairn import study

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}
RUNS = st.fixed_dictionaries(
    {
        "maze": st.builds(
            "{}:{}x{}".format, st.sampled_from(["dfs", "kruskal", "wilson"]), *[st.integers(2, 7)] * 2
        ),
        "loops": st.sampled_from([0, 0.2, 0.7]),
        "nodes": st.sampled_from(["junctions", "cells"]),
        "robots": st.integers(1, 6),
        "seed": st.integers(0, 2**62),
        "start": st.sampled_from([(), ("0,1", "1,0")]),
        "waves": st.integers(1, 2),
        "release_interval": st.sampled_from([0, 3, 100]),
        "size_hint": st.sampled_from([None, 0, 2]),
        "max_steps": st.sampled_from([15, 150]),
    }
)


def outcome(engine, **options):
    plan, tally, events = Plan.of(RunOptions(engine=engine, **options)), Tally(), []
    nodes = run_engine(plan, tally, events.append, None)
    summary = summarise(plan, tally)
    assert summary.pop("engine") == engine
    counts = {node: (routing["n"], routing["gamma"], routing["revision"]) for node, routing in nodes.items()}
    return events, {key: value for key, value in summary.items() if not key.endswith("_bytes")}, counts


@pytest.mark.parametrize("policy", system_except(BUILT_IN, "cairn", "paper-no-uturn", "lrv", "tremaux"))
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=RUNS)
def test_compiled_and_memory_make_the_same_moves(policy, options):
    assert outcome("compiled", policy=policy, **options) == outcome("memory", policy=policy, **options)


@pytest.mark.parametrize("policy", system_except(BUILT_IN, "cairn"))
@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=RUNS)
def test_compiled_and_daemons_make_the_same_moves(policy, options):
    assert outcome("compiled", policy=policy, **options) == outcome("daemons", policy=policy, **options)


def test_they_agree_on_a_search_without_a_goal_and_across_pauses(monkeypatch):
    monkeypatch.setattr("sim_harness.engines.compiled.engine._LOGGED_PER_CALL", 7)
    Path("maze.txt").write_text(
        "+---+---+---+---+\n|           | G |\n+   +   +   +---+\n| S             |\n+---+---+---+---+\n"
    )
    options = {"maze": "maze.txt", "policy": "cairn", "search_anyway": True}
    assert outcome("compiled", **options) == outcome("memory", **options)
    assert outcome("compiled", **options)[1]["gave_up"] == 10


def test_all_but_radio_runs_on_the_compiled_engine():
    policies = ["cairn", "radio", "cairn+lrv"]
    rows = study(["dfs:4x4"], policies=policies, faults={"drop": [0, 0.1]}, engine="compiled", workers=1).rows
    assert {(row["policy"], row["engine"]) for row in rows} == {
        ("cairn", "compiled"),
        ("radio", "memory"),
        ("cairn+lrv", "compiled"),
    }


@pytest.mark.system
def test_a_dask_study_survives_the_loss_of_a_worker():
    shutil.copy(ROOT / "sim_harness/mazes/examples/rooms.txt", ".")
    arguments = {"mazes": ["rooms.txt", "wilson:12x12"], "seeds": 60, "engine": ["memory", "compiled"]}
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as cluster, Client(cluster) as client:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        Path("elsewhere").mkdir()
        workers = [subprocess.Popen(command, cwd="elsewhere", stderr=subprocess.DEVNULL) for _ in range(2)]

        def lose_one(rows, total):
            for row in rows:
                workers[0].kill()
                yield row

        try:
            client.wait_for_workers(2)
            rows = study(**arguments, scheduler=cluster.scheduler_address, watch=lose_one).rows
            assert len(client.nthreads()) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert json.dumps(rows) == json.dumps(study(**arguments).rows)


@pytest.mark.system
def test_the_command_writes_the_same_rows_and_table_on_dask(cli):
    command = ["study", "kruskal:6x6", "--policy", "cairn,lrv", "--fault", "wipe=0,0.2", "--seeds", 20]
    with LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK) as cluster:
        far = cli(*command, "--csv", "far.csv", "--scheduler", cluster.scheduler_address)
    near = cli(*command, "--csv", "near.csv")
    assert (far.status, far.out.replace("far.png", "near.png")) == (0, near.out)
    assert Path("far.csv").read_bytes() == Path("near.csv").read_bytes()


def test_the_papers_rule_without_u_turns_meets_the_published_figure():
    rule, walk = measure({("dfs", 5, 10, policy): 300 for policy in ("paper-no-uturn", "walk")}).values()
    assert 0.45 <= performance(rule, 5)[0].value <= 0.65
    assert sum(capped_arrivals(row)[2] for row in rule) < sum(capped_arrivals(row)[2] for row in walk)


@pytest.mark.system
def test_the_runs_of_figure_2_are_typical_and_on_one_maze():
    runs = measure({("dfs", 5, 10, policy): 200 for policy in ("random", "hybrid")}, max_steps=100)
    maze, typical = typical_runs({key[3]: rows for key, rows in runs.items()})
    for key, rows in runs.items():
        run = typical[key[3]]
        assert run["shortest"] == maze.shortest
        assert abs(run["arrived"] - mean(row["arrived"] for row in rows)) <= 0.5
        assert abs(run["first_arrival"] - median(capped_arrivals(row)[0] for row in rows)) <= 5


def test_the_theorems_are_counted_rightly_and_hold_in_the_long_run():
    nodes = [[Exit(6, 0, True), Exit(1, 0, False), Exit(2, 1, False)], [Exit(3, 3, True), Exit(0, 0, False)]]
    assert theorem_1(nodes) == {"1": [False], "2 to 4": [], "5 or more": [True]}
    assert theorem_2(nodes) == ([0.5], [1 / 3])
    late = list(nodes_after("random", 3000, 5))
    assert (mean(theorem_1(late)["5 or more"]), mean(theorem_2(late)[0])) == (1, 1)


@pytest.mark.system
def test_reproduce_writes_one_report(cli):
    assert cli("reproduce", "--quick").status == 0
    report = Path("reproduction.html").read_text()
    assert report.count("<h2>") == 2
    assert report.count("<img") >= 6
    assert "Hybrid search does not beat random search here" in report
    assert "Theorems 1 and 2 on real runs" in report
    assert "first robot takes at least" in report
    assert "<td>&gt;1000</td>" in report
    assert "overwrites nothing" in cli("reproduce").complaint
