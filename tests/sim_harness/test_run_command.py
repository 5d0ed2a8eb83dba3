import json
from pathlib import Path

import pytest

from sim_harness.mazes.load import load_maze
from sim_harness.runs.options import RunOptions
from tests.simulations import run

WALLED_OFF = "+---+---+---+\n| S     | G |\n+---+---+---+\n"


def test_it_prints_the_learned_route_and_the_summary(cli):
    outcome = cli("run", "example:tiny")
    assert outcome.status == 0
    drawing = [line for line in outcome.out.splitlines() if line.startswith("|")]
    assert "".join(drawing).count("*") == load_maze("example:tiny").shortest - 1
    assert "10 of 10 robots reached the goal" in outcome.out


def test_a_summary_is_enough_to_repeat_the_run(cli):
    arguments = ("wilson:6x5", "--loops", 0.2, "--seed", 3, "--policy", "paper", "--param", "epsilon=0.4")
    summary = cli("run", *arguments, "--engine", "memory", "--json").json
    folder = Path(summary.pop("folder"))
    assert json.loads((folder / "summary.json").read_text()) == summary
    assert run(RunOptions(**{name: summary[name] for name in RunOptions.model_fields})).summary == summary
    assert load_maze(str(folder / "maze.txt")).sides == load_maze("wilson:6x5", seed=3, loops=0.2).sides


def test_a_timeout_has_no_mean_or_last_arrival(cli):
    outcome = cli("run", "--max-steps", 30, "--engine", "memory", "--json")
    summary = outcome.json
    assert (outcome.status, summary["outcome"], summary["distance"]) == (1, "timeout", 300)
    assert summary["first_arrival"] is summary["mean_arrival"] is summary["last_arrival"] is None


def test_an_unreachable_goal_is_reported_at_once_unless_told_to_search(cli):
    Path("maze.txt").write_text(WALLED_OFF)
    at_once = cli("run", "maze.txt", "--json")
    assert (at_once.status, at_once.json["outcome"], at_once.json["visits"]) == (1, "unreachable", 0)
    options = "--policy", "walk", "--engine", "memory", "--no-events", "--json"
    searched = cli("run", "maze.txt", "--search-anyway", *options)
    assert (searched.status, searched.json["outcome"], searched.json["distance"]) == (
        1,
        "unreachable",
        10_000,
    )


def test_robots_that_start_at_the_goal_have_arrived(cli):
    assert cli("run", "dfs:1x1", "--json").json["last_arrival"] == 0


def test_a_run_overwrites_nothing(cli):
    arguments = ("run", "example:tiny", "--engine", "memory", "--json")
    assert cli(*arguments).json["folder"] != cli(*arguments).json["folder"]
    assert cli(*arguments, "--out", "mine").status == 0
    before = Path("mine/events.jsonl").read_bytes()
    assert "overwrites nothing" in cli(*arguments, "--out", "mine", "--seed", 1).complaint
    assert Path("mine/events.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["missing.txt"], "missing.txt: No such file"),
        (["bad\x1b[2J\nname"], r"bad\x1b[2J\nname"),
        (["."], "Is a directory"),
        (["prim:5x5"], "built in are dfs:WxH"),
        (["dfs:0x5"], "WIDTHxHEIGHT"),
        (["dfs:6000x6000"], "limit of 25 million cells"),
        (["dfs:150x150", "--nodes", "cells"], "limit of 20,000 daemons"),
        (["dfs:9x3", "--start", "1,5"], "outside the maze, which runs from 0,0 to 8,2; 5,1 would fit"),
        (["--goal", "centre"], "write X,Y"),
        (["--loops", "0.1"], "applies to generated mazes"),
        (["dfs:5x5", "--loops", "nan"], "--loops"),
        (["--robots", "0"], "--robots"),
        (["--robots", "many"], "--robots"),
        (["--robots", "100001"], "limit of 100,000 robots"),
        (["--policy", "best"], "no policy 'best'; choose from"),
        (["--policy", "paper", "--param", "epsilon=2"], "epsilon must be from 0 to 1"),
        (["--policy", "paper", "--param", "alpha=1"], "no parameter 'alpha'; it has epsilon"),
        (["--policy", "nowhere:Mine"], "cannot load the policy nowhere:Mine"),
        (["--policy", "json:loads"], "not a Policy"),
        (["--engine", "memory", "--free-running"], "--free-running: needs"),
        (["--param", "epsilon"], "NAME=NUMBER"),
        (["--engine", "warp"], "--engine: Input should be 'daemons'"),
        (["--nodes", "all"], "--nodes"),
        (["--fault", "fire=0.1"], "--fault: there is no kind 'fire'"),
        (["--fault", "drop=2"], "--fault drop: Input should be less"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, arguments, reason):
    assert reason in cli("run", *arguments).complaint
    assert not list(Path().iterdir())
