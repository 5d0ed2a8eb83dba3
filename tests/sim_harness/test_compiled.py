import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_client.catalog import BUILT_IN
from node_daemon.protocol.release import VERSION
from sim_harness.reproduce.swarm_paper import measure, performance
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.simulate import run_engine
from sim_harness.study.api import study
from sim_harness.study.table import capped_arrivals, compare, tabulate
from tests.test_docs import ROOT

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


@pytest.mark.parametrize("policy", BUILT_IN)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=RUNS)
def test_compiled_and_memory_make_the_same_moves(policy, options):
    assert outcome("compiled", policy=policy, **options) == outcome("memory", policy=policy, **options)


@pytest.mark.parametrize("policy", BUILT_IN)
@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=RUNS)
def test_compiled_and_daemons_make_the_same_moves(policy, options):
    assert outcome("compiled", policy=policy, **options) == outcome("daemons", policy=policy, **options)


def test_they_agree_on_a_search_without_a_goal_and_across_pauses(monkeypatch):
    monkeypatch.setattr("sim_harness.engines.compiled.engine._LOGGED_PER_CALL", 7)
    Path("maze.txt").write_text(
        "+---+---+---+---+\n|           | G |\n+   +   +   +---+\n| S             |\n+---+---+---+---+\n"
    )
    options = {"maze": "maze.txt", "search_anyway": True}
    assert outcome("compiled", **options) == outcome("memory", **options)
    assert outcome("compiled", **options)[1]["gave_up"] == 10


def test_what_cannot_be_compiled_goes_to_the_memory_engine(monkeypatch, tmp_path):
    shutil.copy(ROOT / "docs/examples/dead_ends.py", tmp_path)
    Path("mine.py").write_text(
        "from agent_client.policies.interface import *\n"
        "def pick(visit, exits):\n    exits[0, N] = 99\n    return int(visit[RANDOM_1] * len(exits))\n"
        "def decide(visit, exits, node, notes, carried, params):\n"
        "    return REST if visit[AT_GOAL] else pick(visit, exits)\n"
        "Plain = Policy(decide)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    rows = study(["dfs:4x4"], policies=["cairn", "mine:Plain", "dead_ends:DeadEnds", "radio"]).rows
    assert [row["engine"] for row in rows] == ["compiled", "compiled", "memory", "memory"]
    assert study(["dfs:4x4"], faults={"drop": 0.1}).rows[0]["engine"] == "memory"
    assert outcome("compiled", maze="dfs:4x4", policy="mine:Plain") == outcome(
        "memory", maze="dfs:4x4", policy="mine:Plain"
    )


def test_an_interrupted_study_resumes_to_the_same_file(cli):
    command = (
        "study",
        "dfs:4x4,5x5",
        "--policy",
        "cairn,walk",
        "--seeds",
        6,
        "--workers",
        1,
        "--csv",
        "rows.csv",
    )
    table = cli(*command).out
    whole = Path("rows.csv").read_bytes()
    Path("rows.csv").write_bytes(whole[: len(whole) // 2])
    assert cli(*command).out == table.replace("rows.png", "rows-2.png")
    assert Path("rows.csv").read_bytes() == whole
    assert Path("rows.png").stat().st_size
    assert "not the start of this study" in cli(*command, "--max-steps", 999).complaint
    Path("rows.csv").write_bytes(whole.replace(VERSION.encode(), b"0.0.9"))
    assert "from version '0.0.9'" in cli(*command).complaint
    Path("rows.csv").write_text("my,own\ndata,here\n")
    assert "not the start of this study" in cli(*command).complaint


def test_intervals_take_the_maze_as_the_unit_and_differences_are_paired():
    (template,) = study(["dfs:3x3"]).rows

    def rows(seeds):
        for maze in range(20):
            for seed in range(seeds):
                for policy, extra in (("a", 0), ("b", 5)):
                    figures = dict.fromkeys(
                        ("first_arrival", "capped_mean_arrival", "last_arrival"), 10 + maze + extra
                    )
                    yield {
                        **template,
                        "maze": f"{maze}.txt",
                        "seed": seed,
                        "policy": policy,
                        "shortest": 10,
                        **figures,
                    }

    once, often = (tabulate(rows(seeds))[0].arrivals[2] for seeds in (1, 50))
    assert once == pytest.approx(often)
    assert once == pytest.approx((1.95, 1.95 - 0.253, 1.95 + 0.253), abs=0.03)  # 1.96 standard errors
    assert compare(rows(1))[0].arrivals[2] == pytest.approx((0.5, 0.5, 0.5))


def test_a_dask_study_survives_the_loss_of_a_worker():
    shutil.copy(ROOT / "sim_harness/mazes/examples/rooms.txt", ".")
    arguments = {"mazes": ["rooms.txt", "wilson:12x12"], "seeds": 60, "engine": "memory"}
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=0, **local) as cluster, Client(cluster) as client:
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


def test_the_papers_rule_without_u_turns_meets_the_published_figure():
    rule, walk = measure({("dfs", 5, 10, policy): 300 for policy in ("paper-no-uturn", "walk")}).values()
    assert 0.45 <= performance(rule, 5)[0] <= 0.65
    assert sum(capped_arrivals(row)[2] for row in rule) < sum(capped_arrivals(row)[2] for row in walk)


def test_reproduce_writes_one_report(cli):
    assert cli("reproduce", "--quick").status == 0
    report = Path("reproduction.html").read_text()
    assert report.count("<h2>") == 2
    assert report.count("<img") >= 6
    assert "overwrites nothing" in cli("reproduce").complaint
