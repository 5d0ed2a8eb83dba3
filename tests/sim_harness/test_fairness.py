"""A study treats all policies, and both ends of a maze, alike. It says what its figures are."""

import csv
from pathlib import Path

import networkx
import numpy as np
import pytest

import waycairn
from agent_client.catalog import BUILT_IN
from sim_harness.study.plot import plot_study
from tests.simulations import cairn_study
from tests.system_cases import system_except


@pytest.mark.parametrize("policy", system_except([*BUILT_IN, "radio"], "cairn", "radio"))
def test_no_rule_favours_a_side_of_the_maze(policy):
    """An open floor looks the same from its middle in every direction, so each corner is as soon found."""

    def first_arrivals(goal):
        options = {"loops": 1, "start": "1,1", "goal": goal, "robots": 2, "max_steps": 12, "engine": "memory"}
        rows = waycairn.study("dfs:3x3", policies=policy, seeds=150, workers=1, **options).rows
        return np.array([row["first_arrival"] or 12 for row in rows])

    for one, other in (("0,0", "2,2"), ("0,2", "2,0")):
        differences = first_arrivals(one) - first_arrivals(other)
        assert abs(differences.mean()) < 3.5 * differences.std() / len(differences) ** 0.5


@pytest.mark.system
def test_radio_is_as_quick_with_the_ends_exchanged():
    there, back = (
        waycairn.study(
            "kruskal:12x12", loops=0.1, policies="radio", seeds=100, start=start, goal=goal, workers=1
        )
        .lines[0]
        .first_arrival.value
        for start, goal in (("0,0", "11,11"), ("11,11", "0,0"))
    )
    assert there == pytest.approx(back, rel=0.1)


@pytest.mark.parametrize("kind", ["wipe", "blocked"])
def test_all_policies_meet_the_same_faults_at_the_same_steps(kind):
    def strikes(**options):
        result = waycairn.run("kruskal:8x8", loops=0.2, faults={kind: 0.5}, engine="memory", **options)
        return [(each["step"], each["place"]) for each in result.folder.events() if each["event"] == "fault"]

    assert strikes(policy="cairn") == strikes(policy="lrv") == strikes(policy="walk", robots=3) != []


def test_only_the_arrivals_that_timed_out_are_lower_bounds(cli):
    options = "--policy", "cairn,lrv", "--max-steps", 26, "--seeds", 3, "--engine", "memory"
    printed = cli("study", "kruskal:5x5", *options, "--csv", "rows.csv", "--table", "table.csv").out
    rows = waycairn.read_study("rows.csv").rows
    assert all(row["first_arrival"] for row in rows)
    assert not all(row["last_arrival"] for row in rows)
    line, difference = (each for each in printed.splitlines() if " lrv " in each)
    assert (line.count(">"), difference.count("~")) == (2, 2)
    *_, cells = csv.DictReader(Path("table.csv").read_text().splitlines())
    assert [cells[f"{name}_is_lower_bound"] for name in ("first", "mean", "last")] == [
        "false",
        "true",
        "true",
    ]


@pytest.mark.parametrize("engine", ["memory", "compiled"])
def test_the_shortest_route_is_from_an_entrance_that_is_used(engine):
    options = {"start": [0, 8], "goal": 9, "policy": "cairn", "engine": engine}
    rows = waycairn.study(networkx.path_graph(10), robots=[1, 2], **options).rows
    assert [row["shortest"] for row in rows] == [9, 1]
    assert waycairn.run(networkx.path_graph(10), robots=1, **options).shortest == 9
    generated = cairn_study("dfs:5x5", start=["0,0", "4,3"], robots=1, seeds=3, engine=engine).rows
    alone = cairn_study("dfs:5x5", start="0,0", robots=1, seeds=3, engine=engine).rows
    assert [row["shortest"] for row in generated] == [row["shortest"] for row in alone]


@pytest.mark.parametrize("call", [waycairn.run, waycairn.study, waycairn.swarm_env])
@pytest.mark.parametrize("role", ["start", "goal"])
def test_an_empty_list_of_places_is_refused(call, role):
    with pytest.raises(waycairn.InputError, match=f"{role}: the list of places is empty"):
        call("dfs:3x3", **{role: []})


@pytest.mark.parametrize("call", [waycairn.run, waycairn.study])
@pytest.mark.parametrize("loops", [0, 0.5])
def test_blocking_a_maze_without_loops_is_said_to_do_nothing(call, loops, caplog):
    call("dfs:4x4", loops=loops, faults={"blocked": 0.5}, engine="memory")
    assert ("this maze has none" in caplog.text) == (loops == 0)


@pytest.mark.parametrize("policies", [["cairn", "radio"], ["radio", "cairn"]])
def test_radio_beside_faults_runs_without_them_and_is_drawn_level(policies, cli):
    options = {"policies": policies, "faults": {"wipe": [0, 0.2, 0.4]}, "seeds": 2, "csv": "rows.csv"}
    result = waycairn.study("kruskal:5x5", **options)
    (radio,) = (line for line in result.lines if line.policy == "radio")
    assert radio.arrivals == waycairn.study("kruskal:5x5", policies="radio", seeds=2).lines[0].arrivals
    assert len(result.differences) == (3 if policies[0] == "radio" else 1)
    level = [[0, radio.last_arrival.value], [0.4, radio.last_arrival.value]]
    assert level in [
        each.get_xydata().tolist() for each in plot_study(result.lines, None, ["last"]).axes[0].lines
    ]
    assert waycairn.study("kruskal:5x5", **options).reused == 8
    assert "The yardstick radio runs without faults." in cli("results", "rows.csv").out


def test_a_run_that_lost_every_robot_has_not_timed_out():
    result = cairn_study("kruskal:5x5", seeds=20, robots=1, faults={"lost-robots": 0.5}, workers=1)
    arrived = [row for row in result.rows if row["arrived"]]
    (line,) = result.lines
    assert (line.bounds, line.routeless) == (set(), 20 - len(arrived))
    assert line.routeless
    assert line.last_arrival.value == pytest.approx(
        sum(row["last_arrival"] for row in arrived) / sum(row["shortest"] for row in arrived)
    )


def test_the_learned_route_is_from_an_entrance_that_is_used(cli):
    ends = "--start", "0,0", "--start", "8,0", "--goal", "9,0"
    printed = cli("run", "dfs:10x1", *ends, "--robots", 1, "--engine", "memory").out
    assert [line.split()[2] for line in printed.splitlines() if " route  " in line] == ["9", "9"]
