import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from sim_harness.runs.options import RunOptions
from sim_harness.study.batches import run_cases
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import tabulate
from tests.programs import HARNESS_COMMAND, finish
from tests.test_docs import ROOT


def lines(mazes, seeds=10, policies=("cairn",), **options):
    sweep = Sweep(mazes, RunOptions(engine="compiled", **options), policies, seeds=seeds)
    return tabulate(RunMetrics(run_cases(sweep, workers=1))).lines


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_per_combination_and_each_is_a_run(cli):
    sweep = (
        "--policy",
        "paper,lrv",
        "--robots",
        "1,3",
        "--seeds",
        2,
        "--seed",
        5,
        "--param",
        "epsilon=0.2,0.4",
    )
    outcome = cli(
        "study", "dfs:4x4", *sweep, "--workers", 2, "--engine", "memory", "--csv", "rows.csv", "--json"
    )
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(row["seed"], row["params"].get("epsilon"), row["robots"]) for row in rows] == [
        (seed, epsilon, robots) for seed in (5, 6) for epsilon in (0.2, 0.4, None) for robots in (1, 3)
    ]
    assert [row["distance"] for row in read_csv("rows.csv")] == [str(row["distance"]) for row in rows]
    same = ("--policy", "paper", "--robots", 3, "--seed", 5, "--param", "epsilon=0.4", "--engine", "memory")
    summary = cli("run", "dfs:4x4", *same, "--json").json
    assert {**summary, "set": "dfs:4x4", "given": [], "param_epsilon": 0.4} == {
        **rows[3],
        "folder": summary["folder"],
    }


def test_a_folder_is_one_set_and_names_stay_text(cli):
    Path("=mazes").mkdir()
    for name in ("tiny", "rooms"):
        shutil.copy(ROOT / f"sim_harness/mazes/examples/{name}.txt", "=mazes")
    outcome = cli("study", "=mazes", "--policy", "cairn", "--csv", "rows.csv")
    assert outcome.out.splitlines()[2].split()[:5] == ["=mazes", "cairn", "10", "2", "100%"]
    assert [row["maze"] for row in read_csv("rows.csv")] == ["'=mazes/rooms.txt", "'=mazes/tiny.txt"]
    assert "overwrites nothing" in cli("study", "=mazes", "--csv", "rows.csv", "--seed", 1).complaint
    Path("=mazes/notes.txt").write_text("hello")
    assert "notes.txt: this is not" in cli("study", "=mazes").complaint


def test_a_timed_out_run_counts_at_its_limit_as_a_lower_bound(cli):
    outcome = cli("study", "example:contest", "--max-steps", 33, "--policy", "cairn")
    assert outcome.status == 1
    assert outcome.out.splitlines()[2].split()[4:8] == ["0%", ">0.50", ">0.50", ">0.50"]


def test_cairn_lies_between_its_peers_and_the_radio():
    policies = ["radio", "cairn", "lrv", "tremaux"]
    radio, cairn, *peers = (
        line.arrivals[2].value for line in lines(["dfs:12x12"], loops=0.08, policies=policies)
    )
    assert 1 <= radio < cairn < 0.7 * min(peers)


@pytest.mark.parametrize("kind", ["dfs", "kruskal"])
def test_a_second_wave_goes_straight_through_a_perfect_maze(kind):
    assert lines([f"{kind}:12x12"], waves=2)[0].last_wave == 1


@pytest.mark.parametrize("hint", [0, 1, 3, 1000])
def test_a_wrong_hint_does_not_stop_anybody(hint):
    assert lines(["wilson:9x9"], seeds=5, loops=0.1, size_hint=hint)[0].arrived_share == 1


@pytest.mark.parametrize("policy", ["cairn", "tremaux", "radio"])
def test_robots_find_out_that_the_goal_is_walled_off(shared, cli, policy):
    maze = shared / "mazes/formats/micromouse/001.txt"
    summary = cli("run", maze, "--search-anyway", "--policy", policy, "--engine", "memory", "--json").json
    assert (summary["outcome"], summary["gave_up"]) == ("unreachable", 10)


@pytest.mark.parametrize("maze", ["example:tiny", pytest.param("example:rooms", marks=pytest.mark.system)])
def test_free_running_robots_all_arrive(cli, maze):
    summary = cli("run", maze, "--free-running", "--step-time", 0.0005, "--robots", 30, "--json").json
    assert summary["arrived"] == 30


def test_robots_released_one_by_one(cli):
    summary = cli("run", "dfs:5x1", "--robots", 3, "--release-interval", 7, "--policy", "walk", "--json").json
    assert (summary["first_arrival"], summary["last_arrival"], summary["distance"]) == (4, 18, 12)


@pytest.mark.parametrize("maze", ["kruskal:4x4", pytest.param("kruskal:8x8", marks=pytest.mark.system)])
def test_a_users_policy_keeps_its_own_mark_on_unchanged_daemons(maze):
    shutil.copy(ROOT / "docs/examples/dead_ends.py", ".")
    script = Path(HARNESS_COMMAND[0]).with_name("waycairn")
    outcome = finish(script, "run", maze, "--policy", "dead_ends:DeadEnds", "--out", "run", "--json")
    assert outcome.json["arrived"] == 10
    nodes = [json.loads(line) for line in Path("run/nodes.jsonl").read_text().splitlines()]
    assert any(1 in node["marks"].get("dead", []) for node in nodes)


def test_robots_that_give_up_are_not_said_to_have_run_out_of_time(cli, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("quitter.py").write_text(
        "from waycairn import NO_GOAL, Policy\nQuit = Policy(lambda *_: (NO_GOAL, 'quits'))\n"
    )
    outcome = cli("run", "dfs:4x4", "--policy", "quitter:Quit", "--engine", "memory")
    assert "Only 0 of 10 robots reached the goal; 10 gave up." in outcome.out


def test_repeated_options_add_up_in_a_study(cli):
    repeats = ["--policy", "paper", "--policy", "lrv,walk", "--robots", 1, "--robots", 2]
    repeats += [
        "--param",
        "epsilon=0.2",
        "--param",
        "epsilon=0.3",
        "--fault",
        "drop=0",
        "--fault",
        "drop=0.1",
    ]
    outcome = cli("study", "dfs:3x3", *repeats, "--workers", 1, "--csv", "rows.csv")
    assert [(row["policy"], row["params"], row["faults"], row["robots"]) for row in read_csv("rows.csv")] == [
        (policy, json.dumps(params), json.dumps({"drop": rate}), robots)
        for policy, params in (
            ("paper", {"epsilon": 0.2}),
            ("paper", {"epsilon": 0.3}),
            ("lrv", {}),
            ("walk", {}),
        )
        for rate in (0.0, 0.1)
        for robots in "12"
    ]
    assert [line.split()[1:6] for line in outcome.out.splitlines()[2:6:2]] == [
        ["paper", "epsilon=0.2", rate, "1", "1"] for rate in ("0", "0.1")
    ]


@pytest.mark.parametrize(
    ("command", "option", "values"),
    [
        (["run"], "--policy", ["lrv", "walk"]),
        (["run"], "--param", ["age=1", "age=2"]),
        (["run"], "--fault", ["drop=0.1", "drop=0.2"]),
        (["run"], "--robots", [1, 2]),
        (["study", "dfs:3x3"], "--seeds", [1, 2]),
        (["learn", "dfs:3x3"], "--start", ["0,0", "0,1"]),
        (["fleet", "init", "site"], "--nodes", [1, 2]),
    ],
)
def test_elsewhere_they_are_refused(cli, command, option, values):
    assert option in cli(*command, option, values[0], option, values[1]).complaint


@pytest.mark.parametrize(("program", "option"), [("node_daemon", "--store"), ("agent_client", "--policy")])
def test_also_by_the_other_programs(program, option):
    assert "is given 2 times" in finish(sys.executable, "-m", program, option, "a", option, "b").complaint
