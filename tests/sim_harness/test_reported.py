"""Small files of the kinds that people really bring, each with its right value."""

import csv
import shutil
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from tests.paths import SAMPLES

FILES = SAMPLES / "reported"
CASES = list(csv.DictReader((FILES / "cases.csv").read_text().splitlines()))
CAUSES = {"numbers-empty-cell.csv": "line 2", "edges-count-line.txt": "--format edge-list-header"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_is_read_rightly(cli, case):
    maze, (right, *figure) = [FILES / case["file"], *case["options"].split(), "--json"], case["right"].split()
    if case["file"] in CAUSES:
        assert CAUSES[case["file"]] in cli("maze", "info", *maze).complaint
    elif "naming" in figure:
        assert figure[-1] in cli("maze", "info", *maze).complaint
    elif right in ("route", "node_count"):
        assert cli("maze", "info", *maze).json[right] == pytest.approx(float(figure[0]), rel=0.05)
    elif right in ("arrives", "unreachable"):
        assert cli("run", *maze, "--engine", "memory").json["outcome"] == right.replace("arrives", "arrived")
    elif right == "boards":
        plan = cli("maze", "plan", *maze).json
        assert (plan["node_count"] <= int(figure[0]), plan["shortest"] > 0) == (True, True)
    else:
        assert cli("maze", "info", *maze).json[right] == float(figure[0])


def places():
    return {board.name: (board.place, board.marker) for board in InventoryFile(Path("site")).read().node}


def test_a_plans_numbers_hold_however_it_is_sorted(cli):
    cli("fleet", "init", "site", "--plan", FILES / "plan-sorted.csv")
    assert places() == {"n01": ("0,0", 1), "n02": ("0,2", 2), "n03": ("3,1", 3)}


def test_a_removed_row_leaves_its_number_free(cli):
    cli("fleet", "init", "site", "--plan", FILES / "plan-row-removed.csv")
    assert places() == {"n01": ("0,0", 1), "n03": ("3,1", 3), "n04": ("12,10", 4)}
    assert cli("fleet", "init", "site", "--plan", FILES / "plan-sorted.csv").status == 0
    assert places()["n02"] == ("0,2", 2)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ('1,"0,0"\n1,"0,1"', "lines 2 and 3 are both for node 1"),
        (',"0,0"', "line 2: expected the board's number"),
        ('2,"0,0"', "the plan puts n02 at 0,0, but site/inventory.toml has n01 there"),
        ('1,"5,5"', "has n01 at 0,0"),
    ],
)
def test_a_plan_that_contradicts_itself_or_the_site(cli, rows, reason):
    cli("fleet", "init", "site", "--plan", FILES / "plan-sorted.csv")
    Path("plan.csv").write_text(f"node,place\n{rows}\n")
    assert reason in cli("fleet", "init", "site", "--plan", "plan.csv").complaint


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ("inventory-goal-typo.toml", "goal: the inventory has no node 'dokc'; is 'dock' meant?"),
        ("inventory-name.toml", "[[node]] number 2 (Dock_2): name must be a small letter and then"),
    ],
)
def test_an_inventorys_error_names_the_entry_and_the_rule(cli, file, reason):
    Path("site").mkdir()
    shutil.copy(FILES / file, "site/inventory.toml")
    assert reason in cli("fleet", "init", "site").complaint


@pytest.mark.parametrize("arrow", "><^vV→↑")
@pytest.mark.parametrize("cross", "xX")
def test_an_arrow_and_a_cross_mark_a_drawings_ends(cli, arrow, cross):
    Path("maze.txt").write_text(
        f"+---+---+---+\n| {cross}       {arrow} |\n+   +---+---+\n|           |\n+---+---+---+\n"
    )
    read = cli("maze", "info", "maze.txt", "--json")
    assert (read.json["start"], read.json["goal"], read.err) == (["2,1"], ["0,1"], "")


def test_the_arrows_of_a_drawn_route_mark_nothing(cli):
    Path("maze.txt").write_text("+---+---+---+\n| >   >   G |\n+   +---+---+\n| ^   x     |\n+---+---+---+\n")
    read = cli("maze", "info", "maze.txt", "--json").json
    assert (read["start"], read["goal"]) == (["0,0"], ["2,1"])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_scenario_with_every_cell_quoted(cli, separator):
    Path("a.map").write_text("type octile\nheight 2\nwidth 3\nmap\n...\n@@.\n")
    with Path("a.scen").open("w", newline="") as file:
        rows = [["version 1", *[""] * 8], [0, "a.map", 3, 2, 0, 0, 2, 1, 3.0]]
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    assert cli("maze", "info", "a.map", "--scenario", "a.scen", "--json").json["shortest"] == 3


def test_running_out_of_memory_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("sim_harness.mazes.load.generate", lambda *_: bytearray(2**62))
    ended = cli("run", "dfs:3x3")
    assert (ended.status, ended.err.count("\n"), "out of memory" in ended.err) == (2, 1, True)


def test_a_stage_world_on_one_line_is_named_too(cli):
    Path("a.world").write_text('floorplan ( name "maze" bitmap "maze.png" size [ 2 2 1 ] )\n')
    assert "a Stage world" in cli("maze", "info", "a.world").complaint
