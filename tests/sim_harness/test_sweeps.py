"""What a study can sweep, and the columns that it gives."""

import json
import shutil
from pathlib import Path

import networkx
import pytest

import waycairn
from tests.paths import SAMPLES
from tests.sim_harness.test_study import read_csv
from tests.simulations import cairn_study
from tests.test_docs import ROOT

MAP = "type octile\nheight 5\nwidth 7\nmap\n.....@.\n.@@@.@@\n.....@@\n.@.@.@@\n.....@@\n"
ENDS = [(x, 0, y, 4) for x in range(5) for y in range(5)]


def printed_rows(cli, *arguments):
    outcome = cli("study", *arguments, "--workers", 1, "--json", "--policy", "cairn")
    assert outcome.status == 0, outcome.err
    return list(map(json.loads, outcome.out.splitlines()))


@pytest.fixture
def map_file():
    Path("m.map").write_text(MAP)
    rows = ("\t".join(map(str, [0, "m.map", 7, 5, *ends, 1])) for ends in ENDS)
    Path("m.scen").write_text("\n".join(["version 1", *rows]))
    return "m.map"


@pytest.mark.parametrize(
    ("option", "typed", "values"),
    [
        ("loops", "0, 0.5", [0, 0.5]),
        ("bodies", "0,1,2,1", [0, 1, 2]),
        ("nodes", "cells,junctions", ["cells", "junctions"]),
        ("max_steps", "500,600", [500, 600]),
        ("waves", "1,2", [1, 2]),
        ("size_hint", "0,2", [0, 2]),
        ("speed_spread", "0,0.2", [0, 0.2]),
        ("node_supply", "1,9", [1, 9]),
    ],
)
def test_any_option(cli, option, typed, values):
    flag = f"--{option.replace('_', '-')}"
    rows = printed_rows(cli, "dfs:4x4", flag, typed, "--csv", "rows.csv")
    assert [row[option] for row in rows] == values
    assert [line.swept for line in waycairn.read_study("rows.csv").lines] == [
        {option: each} for each in values
    ]
    alone = cli(
        "run", "dfs:4x4", flag, values[-1], "--policy", "cairn", "--engine", "compiled", "--json"
    ).json
    assert rows[-1] | {"folder": alone["folder"]} == alone | {
        "set": "dfs:4x4",
        "given": [option] * (option in ("nodes", "max_steps")),
    }


def test_what_follows_from_the_maze_or_another_option_is_not_swept():
    result = cairn_study("dfs:6x6", bodies=[0, 1], loops=[0, 0.4], seeds=3, robots=3, workers=1)
    assert len({row["max_steps"] for row in result.rows}) > 2
    assert [(list(line.swept), line.runs) for line in result.lines] == [(["loops", "bodies"], 3)] * 4


def test_each_lane_count_gets_its_own_cell_size(monkeypatch):
    monkeypatch.setattr("sim_harness.study.batches.run_engine", lambda *_: None)
    rows = waycairn.study("dfs:2x2", engine="physics", bodies=[1, 2], robots=1, workers=1).rows
    assert [row["cell_size"] for row in rows] == [0.5, 0.75]


def test_more_values_policies_and_columns_extend_a_file():
    def repeat(**more):
        return waycairn.study("dfs:4x4", robots=2, workers=1, csv="rows.csv", **more)

    repeat(faults={"dead-nodes": 0.1}, policies=["cairn"])
    more = {"faults": {"dead-nodes": [0, 0.1]}, "policies": ["cairn", "paper"], "params": {"epsilon": 0.3}}
    extended = repeat(**more, seeds=2, loops=[0, 0.2])
    assert (extended.reused, list(Path().glob("*earlier*"))) == (1, [])
    assert [(row["fault_dead_nodes"], row["param_epsilon"]) for row in read_csv("rows.csv")][:8:2] == [
        (rate, epsilon) for epsilon in ("", "0.3") for rate in ("0.0", "0.1")
    ]
    file = Path("rows.csv").read_bytes()
    Path("rows.csv").unlink()
    assert repeat(**more, seeds=2, loops=[0, 0.2]).rows == extended.rows
    assert Path("rows.csv").read_bytes() == file


def test_a_column_of_the_users_own_is_not_lost():
    cairn_study("dfs:3x3", csv="rows.csv")
    header, row = Path("rows.csv").read_text().splitlines()
    Path("rows.csv").write_text(noted := f"{header},remark\n{row},odd\n")
    assert cairn_study("dfs:3x3", csv="rows.csv").reused == 1
    assert Path("rows-earlier-1.csv").read_text() == noted


def test_the_rows_of_0_5_0_are_made_again():
    shutil.copy(SAMPLES / "study-0.5.0.csv", "rows.csv")
    options = {
        "loops": 0.2,
        "seeds": 2,
        "policies": ["cairn", "lrv"],
        "robots": 4,
        "faults": {"wipe": [0, 0.3]},
        "engine": "memory",  # to which that release sent all runs with a fault
    }
    waycairn.study(["dfs:6x5", "wilson:5x5"], csv="rows.csv", workers=1, **options)
    for old, new in zip(read_csv("rows-earlier-1.csv"), read_csv("rows.csv"), strict=True):
        if not float(new["fault_wipe"]):  # that release timed faults by the policy
            assert {column for column in old if old[column] != new[column]} == {"version", "fingerprint"}


def test_rows_of_a_scenario(cli, map_file):
    rows = printed_rows(cli, map_file, "--scenario", "m.scen:2-3,7", "--csv", "rows.csv")
    assert [(row["pair"], row["scenario"], row["start"], row["goal"]) for row in rows] == [
        (2, "m.scen:2", ["0,0"], ["1,4"]),
        (3, "m.scen:3", ["0,0"], ["2,4"]),
        (7, "m.scen:7", ["1,0"], ["1,4"]),
    ]
    whole = cairn_study(map_file, scenario="m.scen:all", csv="rows.csv", workers=1)
    (line,) = whole.lines
    assert (whole.reused, line.runs, line.over, line.last_arrival.low < line.last_arrival.high) == (
        3,
        25,
        "pairs",
        True,
    )


def test_random_pairs_are_connected_and_stay_as_they_are(cli, map_file):
    few = printed_rows(cli, map_file, "--pairs", 5, "--csv", "rows.csv")
    many = printed_rows(cli, map_file, "--pairs", 60, "--seeds", 2, "--csv", "rows.csv")
    assert few == many[:10:2]
    assert all(row["shortest"] for row in many)
    assert len({(*row["start"], *row["goal"]) for row in many}) > 50
    ends = "--start", *few[3]["start"], "--goal", *few[3]["goal"]
    again = cli("run", map_file, *ends, "--policy", "cairn", "--engine", "memory", "--json").json
    assert again["distance"] == few[3]["distance"]


@pytest.mark.parametrize("maze", ["dfs:5x5", networkx.grid_2d_graph(4, 4)])
def test_a_given_end_stays(maze):
    rows = cairn_study(maze, pairs=30, goal=(1, 1), seeds=2, workers=1).rows
    assert len({tuple(row["goal"]) for row in rows}) == 1 < len({tuple(row["start"]) for row in rows})
    assert all(row["shortest"] for row in rows)


def test_pairs_on_a_robots_map_lie_where_it_fits():
    rows = cairn_study(SAMPLES / "reported/ros-ok.yaml", pairs=6, robot_radius=[0.05, 0.12], workers=1).rows
    assert [row["outcome"] for row in rows] == ["arrived"] * 12


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--bodies", "1,3"], "--bodies"),
        (["--loops", "0,0.1", "--pairs", 2], "generated mazes"),
        (["--robots", "1,,2"], "--robots"),
        (["--scenario", "m.scen:20-99999999"], "no row 26"),
        (["--scenario", "m.scen:5-"], "write its rows"),
        (["--scenario", "m.scen:5-2"], "as 2-5"),
        (["--scenario", "m.scen", "--pairs", 2], "does not go with"),
        (["--pairs", 2, "--start", "0,0", "--goal", "0,1"], "leave out"),
        (["--pairs", 0], "from 1"),
        (["--pairs", 2, "--x", "wipe"], "not swept"),
        (["--pairs", 2, "--y", "best"], "choose from"),
        (["--pairs", 2, "--plot", "a.jpg"], ".pdf"),
        (["--pairs", 2, "--table", "rows.csv"], "name another"),
        (["--pairs", 2, "--plot", "nowhere/a.pdf"], "no folder"),
    ],
)
def test_bad_input_is_refused_before_any_run(cli, map_file, arguments, words):
    assert words in cli("study", map_file, *arguments, "--csv", "rows.csv").complaint
    assert not Path("rows.csv").exists()


@pytest.mark.parametrize("engine", ["compiled", "memory"])
def test_each_robots_arrival(engine):
    options = {"policy": "cairn", "robots": 4, "waves": 2, "max_steps": 17, "engine": engine}
    (row,) = waycairn.study("kruskal:5x5", arrivals=True, **options).rows
    events = [
        each for each in waycairn.run("kruskal:5x5", **options).folder.events() if each["event"] == "visit"
    ]
    released = min(each["step"] for each in events if each["robot"] >= 4)
    rested = {
        each["robot"]: each["step"] - released * (each["robot"] >= 4) for each in events if each["ending"]
    }
    assert row["arrivals"] == [rested.get(robot) for robot in range(8)]
    assert 0 < len(rested) < 8


@pytest.mark.parametrize(
    ("options", "coverage"),
    [
        ({"goal": (4, 0)}, 0.4),
        ({"goal": (4, 0), "bodies": 1}, 0.4),
        ({"goal": (4, 0), "engine": "physics"}, 0.4),
        ({"goal": (4, 0), "nodes": "cells", "max_steps": 3}, 0.3),
        ({"goal": (4, 0), "max_steps": 3}, 0),
        ({"start": (3, 0), "robots": 2}, 1),
    ],
)
def test_coverage_of_a_corridor(options, coverage):
    assert cairn_study("dfs:11x1", **{"robots": 1, **options}).runs[0].coverage == coverage


def test_a_default_is_one_value():
    lines = cairn_study("kruskal:6x6", max_steps=[None, 20], seeds=5).lines
    assert [(line.swept, line.runs) for line in lines] == [({"max_steps": None}, 5), ({"max_steps": 20}, 5)]


def test_a_study_without_faults_grows_into_one_with_them():
    cairn_study("dfs:3x3", csv="rows.csv")
    assert len(cairn_study("dfs:3x3", faults={"wipe": [0, 0.2]}, csv="rows.csv").rows) == 2


def test_each_map_takes_its_own_scenario(cli, map_file):
    shutil.copy(map_file, "n.map")
    Path("n.scen").write_text(Path("m.scen").read_text().replace("m.map", "n.map"))
    scenarios = "--scenario", "n.scen:4", "--scenario", "m.scen:1-2"
    rows = printed_rows(cli, "m.map", "n.map", *scenarios)
    assert [(row["maze"], row["pair"]) for row in rows] == [("m.map", 1), ("m.map", 2), ("n.map", 4)]
    assert "n.scen:4 is for none" in cli("study", "m.map", *scenarios).complaint
    assert "another map" in cli("study", "m.map", "n.map", *scenarios[:2]).complaint


def test_rows_do_not_go_among_the_mazes(cli):
    shutil.copytree(ROOT / "sim_harness/mazes/examples", "mazes")
    assert "another folder" in cli("study", "mazes/", "--csv", "mazes/rows.csv").complaint


def test_a_policys_error_names_its_run():
    policy = waycairn.Policy(lambda visit, *_: (waycairn.REST, str(1 / (visit.random_1 < 0.9))))
    with pytest.raises(ZeroDivisionError, match=r"on dfs:3x3 with the seed \d"):
        waycairn.study("dfs:3x3", policies=policy, seeds=9, engine="memory")
