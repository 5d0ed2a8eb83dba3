"""A study's tables and figures are fit for a paper: named, with their fixed options stated, and flat for pandas."""

import shutil
from pathlib import Path

import networkx
import pytest

import waycairn
from sim_harness.study.intervals import Estimate
from sim_harness.study.plot import plot_study
from tests.test_docs import DOCS

QUICK = {"engine": "memory", "workers": 1, "robots": 2}


def fewest_departures(visit, exits, node, carried, params):
    if visit.at_goal:
        return waycairn.REST, "at the goal"
    return min(range(len(exits)), key=lambda row: exits[row].n), "least taken"


def test_policies_and_sets_go_by_the_names_given_and_the_rows_still_say_what_ran():
    policies = {"Least visited": "lrv", "Ours": waycairn.Policy(fewest_departures)}
    study = waycairn.study(
        {"Small/easy": "dfs:3x3", "Both": ["dfs:3x3", "wilson:3x3"]}, policies=policies, **QUICK
    )
    assert [(line.set_label, line.policy, line.runs) for line in study.lines] == [
        ("Small/easy", "Least visited", 1),
        ("Small/easy", "Ours", 1),
        ("Both", "Least visited", 2),
        ("Both", "Ours", 2),
    ]
    assert study.differences[0].baseline == "Least visited"
    assert {row["policy"] for row in study.rows} == {"lrv", "fewest_departures()"}
    assert [each.get_text() for each in plot_study(study.lines).legends[0].get_texts()] == list(policies)


def test_the_commands_take_names_and_put_policies_in_columns(cli):
    options = (
        "--policy lrv,paper --param epsilon=0.3 --loops 0.1 --robots 1,2 --fault drop=0.01 --engine memory"
    )
    shown = [
        "--name",
        "lrv=Least visited",
        "--name",
        "dfs:4x4=Small",
        "--table",
        "a.md",
        "--by-policy",
        "--y",
        "last",
    ]
    printed = cli("study", "dfs:4x4", *options.split(), "--workers", 1, "--csv", "rows.csv", *shown).out
    fixed = "Held fixed: Small, drop 0.01, loops 0.1, paper's epsilon 0.3."
    assert fixed in printed
    header, _, *rows, _, caption = Path("a.md").read_text().splitlines()
    assert (header, fixed in caption) == ("| robots | measure | Least visited | paper |", True)
    lasts = {
        (each.robots, each.policy): each.last_arrival.value for each in waycairn.read_study("rows.csv").lines
    }
    assert rows == [f"| {n} | last | {lasts[n, 'lrv']:.2f} | {lasts[n, 'paper']:.2f} |" for n in (1, 2)]

    assert cli("results", "rows.csv", *shown).out in printed
    lines = waycairn.read_study("rows.csv", names={"dfs:4x4": "Small"}).lines
    assert plot_study(lines).get_supxlabel().startswith(fixed)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lrv", "write OLD=NEW"),
        ("cairn=X", "choose from lrv, walk"),
        ("lrv=walk", "two would be"),
        ("lrv=", "a name"),
    ],
)
def test_a_bad_name_is_refused_before_anything_runs(cli, name, words):
    assert (
        words
        in cli("study", "dfs:3x3", "--policy", "lrv,walk", "--name", name, "--csv", "rows.csv").complaint
    )
    assert not Path("rows.csv").exists()


def test_long_paths_are_cut_down_to_what_tells_them_apart(cli):
    folders = [Path("a-long-folder-name/" * 4, kind, "mazes").absolute() for kind in ("easy", "hard")]
    for folder in folders:
        folder.mkdir(parents=True)
        shutil.copy(DOCS / "walkthrough/maze.txt", folder)
    lines = cli("study", *folders, "--policy", "lrv", "--engine", "memory", "--workers", 1).out.splitlines()
    assert [line.split()[0] for line in lines[2:4]] == ["easy/mazes", "hard/mazes"]


def test_a_list_of_graphs_is_one_sample():
    trees = [networkx.random_labeled_tree(12, seed=seed) for seed in range(20)]
    options = {"policies": "lrv", "start": 0, "goal": 11, **QUICK}
    (line,) = waycairn.study({"Trees": trees}, **options).lines
    assert (line.set, line.runs, line.over) == ("Trees", 20, "mazes")
    assert line.last_arrival.low < line.last_arrival.value < line.last_arrival.high
    assert waycairn.study([trees], **options).lines[0].arrivals == line.arrivals
    assert len(waycairn.study(trees[:3], **options).lines) == 3


def test_lines_and_differences_are_flat_mappings():
    study = waycairn.study("dfs:3x3", policies=["lrv", "walk"], loops=[0, 0.2], seeds=20, **QUICK)
    for entry in study.lines + study.differences:
        assert {type(value) for value in entry.values()} <= {str, int, float, bool, type(None)}
        assert (entry["loops"], entry["last"], entry["last_low"]) == (
            entry.swept["loops"],
            *entry.last_arrival[:2],
        )


def test_a_figure_that_rounds_to_nothing_has_no_minus():
    assert Estimate(-0.001, -0.12, 0.11).format("+.2f") == "+0.00 (-0.12..+0.11)"
