"""A study's figures and tables, also from a file."""

import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waycairn
from sim_harness.study.entries import Line
from sim_harness.study.plot import plot_study
from tests.paths import SAMPLES
from tests.sim_harness.test_study import read_csv
from tests.simulations import cairn_study


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "rows.csv"
    options = {"policies": ["cairn", "lrv", "paper"], "loops": [0.3, 0, 0.1], "robots": [2, 4], "seeds": 20}
    return waycairn.study("kruskal:5x5", csv=path, workers=1, **options), path


def saved_again(source, change=lambda cell: cell, keep=lambda row: True, name="again.csv", **dialect):
    header, *rows = csv.reader(Path(source).read_text().splitlines())
    with Path(name).open("w", newline="", encoding="utf-8-sig") as file:
        kept = [row for row in rows if keep(dict(zip(header, row, strict=True)))]
        csv.writer(file, **dialect).writerows([header, *(map(change, row) for row in kept)])
    return name


def test_the_table_holds_the_means_of_the_rows(made):
    study, _ = made
    study.table("table.csv")
    lines = read_csv("table.csv")
    assert len(lines) == 18
    for line in lines:
        own, baseline = (
            [
                row
                for row in study.rows
                if [policy, line["loops"], line["robots"]]
                == [str(row[key]) for key in ("policy", "loops", "robots")]
            ]
            for policy in (line["policy"], "cairn")
        )
        last, theirs = (
            sum(row["last_arrival"] for row in rows) / sum(row["shortest"] for row in rows)
            for rows in (own, baseline)
        )
        assert float(line["last_low"]) < float(line["last"]) == pytest.approx(last)
        assert float(line["last_difference"] or 0) == pytest.approx(last - theirs)
        assert float(line["coverage"]) == pytest.approx(np.mean([row["coverage"] for row in own]))


def test_the_figure_has_a_line_and_a_band_for_each_series(made):
    lines = made[0].lines
    figure = plot_study(lines, measures=["last"])
    (panel,) = figure.axes
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("loops", "last arrival / shortest route")
    curves = [each for each in panel.lines if len(each.get_xdata()) > 1]
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == [
        f"{policy}, robots {robots}" for policy in ("cairn", "lrv", "paper") for robots in (2, 4)
    ]
    own = sorted(
        (line.swept["loops"], *line.last_arrival)
        for line in lines
        if (line.policy, line.robots) == ("lrv", 4)
    )
    assert curves[3].get_xydata().tolist() == [[x, value] for x, value, _, _ in own]
    corners = {tuple(point) for point in panel.collections[3].get_paths()[0].vertices}
    assert corners == {(x, end) for x, _, *ends in own for end in ends}


def changed(line, **fields):
    return Line(**vars(line) | fields)


@pytest.mark.parametrize("count", [3, 12, 30])
def test_the_legend_lies_beside_the_panels_and_tells_its_lines_apart(made, count):
    lines = [changed(made[0].lines[0], policy_name=f"my_module:Policy{number}") for number in range(count)]
    figure = plot_study(lines, measures=["last"])
    figure.draw_without_rendering()
    box, (panel,) = figure.legends[0].get_window_extent(), figure.axes
    assert figure.bbox.contains(*box.min)
    assert figure.bbox.contains(*box.max)
    assert not box.overlaps(panel.get_tightbbox())
    assert panel.bbox.width > 2.5 * figure.dpi
    looks = {(each.get_color(), each.get_linestyle()) for each in figure.legends[0].legend_handles}
    assert len(looks) == count


def test_one_command_writes_every_format_and_results_writes_the_same(cli):
    files = ["--plot", "a.pdf", "--plot", "a.svg", "--plot", "a.PNG", "--table", "a.md", "--table", "a.tex"]
    options = ["--policy", "cairn,lrv", "--fault", "wipe=0,0.2", "--robots", 2, "--workers", 1]
    live = cli("study", "dfs:4x4", *options, "--csv", "rows.csv", *files, "--y", "last")
    written = {name: Path(name).read_bytes() for name in files[1::2]}
    assert [content[:4] for content in written.values()] == [b"%PDF", b"<?xm", b"\x89PNG", b"| po", b"% Ne"]
    assert b"/Type3" not in written["a.pdf"]
    assert cli("results", "rows.csv", *files, "--y", "last") == live
    assert {name: Path(name).read_bytes() for name in written} == written
    Path("a.tex").write_text("my own words")
    assert "not overwritten" in cli("results", "rows.csv", *files).complaint
    assert Path("a.tex").read_text() == "my own words"


def test_names_stay_text(made):
    study = made[0]
    name = r"=$a_b$|<i>%&\x"
    odd = replace(study, lines=[changed(study.lines[0], policy=name, policy_name=name)], differences=[])
    for suffix in ("md", "tex", "csv"):
        odd.table(f"a.{suffix}")
    odd.plot("a.svg")
    assert r"| =\$a\_b\$\|\<i>%\&\\x |" in Path("a.md").read_text()
    assert (
        r"=\$a\_b\$\textbar{}\textless{}i\textgreater{}\%\&\textbackslash{}x &" in Path("a.tex").read_text()
    )
    assert read_csv("a.csv")[0]["policy"] == f"'{name}"


@pytest.mark.parametrize("sample", ["study-1.csv", "study-0.5.0.csv"])
def test_a_file_of_an_earlier_release(cli, sample):
    shutil.copy(SAMPLES / sample, "old.csv")
    rows, line = read_csv("old.csv"), waycairn.read_study("old.csv").lines[0]
    own = [row for row in rows if all(row[key] == rows[0][key] for key in ("set", "policy", "faults"))]
    assert line.last_arrival.value == sum(int(row["last_arrival"]) for row in own) / sum(
        int(row["shortest"]) for row in own
    )
    assert (line.runs, line.coverage) == (2, None)
    assert cli("results", "old.csv", "--plot", "a.pdf").status == 0
    assert "from release 0.6" in cli("results", "old.csv", "--plot", "a.pdf", "--y", "coverage").err
    assert Path("old.csv").read_bytes() == (SAMPLES / sample).read_bytes()


@pytest.mark.parametrize(
    "how",
    [
        {"delimiter": ";", "change": lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell)},
        {"change": lambda cell: cell.replace('"', "'")},
        {"delimiter": "\t", "lineterminator": "\r"},
        {"quoting": csv.QUOTE_ALL, "change": lambda cell: {"": "NA", "false": "FALSE"}.get(cell, cell)},
        {"change": lambda cell: f"{cell}.0" if cell.isdigit() else cell.replace("false", "False")},
    ],
)
def test_a_file_that_another_program_saved(made, how):
    study, path = made
    assert waycairn.read_study(saved_again(path, **how)).lines == study.lines


def test_files_are_joined_and_a_run_counts_once(made):
    study, path = made
    part = saved_again(path, keep=lambda row: row["policy"] == "cairn" or row["seed"] == "3")
    joined = waycairn.read_study(part, path)
    assert {(each.policy, *each.swept.values(), each.runs) for each in joined.lines} == {
        (each.policy, *each.swept.values(), 20) for each in study.lines
    }
    assert len(waycairn.read_study(part).differences) == 12


def test_a_study_without_a_fault_joins_one_with_it_at_rate_0():
    cairn_study("dfs:4x4", csv="calm.csv")
    cairn_study("dfs:4x4", faults={"wipe": 0.2}, csv="wiped.csv")
    assert [line.faults for line in waycairn.read_study("calm.csv", "wiped.csv").lines] == [
        "wipe=0",
        "wipe=0.2",
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: "", "not a study's file"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: text.replace(",12.0,14,", ",12.0,,"), "line 3, its outcome"),
        (lambda text: text.replace("shortest", "best"), "no column shortest"),
        (lambda text: text.replace(",arrived,10,", ",arrived,ten,", 1), "line 2, shortest"),
        (
            lambda text: text + text.splitlines()[2].replace(",12.0,14,", ",12.0,15,") + "\n",
            "differ in their results",
        ),
    ],
)
def test_a_bad_file(cli, change, words):
    Path("rows.csv").write_text(change((SAMPLES / "study-1.csv").read_text()))
    assert words in cli("results", "rows.csv").complaint


def test_a_row_that_gives_an_unknown_option_is_refused(made):
    with pytest.raises(waycairn.InputError, match="line 2, given"):
        waycairn.read_study(saved_again(made[1], lambda cell: '["speed"]' if cell == "[]" else cell))


def test_one_maze_gets_an_interval_over_its_seeds():
    (line,) = waycairn.study("example:rooms", policies="lrv", seeds=30, workers=1).lines
    assert (line.over, line.last_arrival.low < line.last_arrival.value < line.last_arrival.high) == (
        "seeds",
        True,
    )


@pytest.mark.parametrize("other", [{"goal": (0, 4)}, {"nodes": "cells"}, {"max_steps": 20}])
@pytest.mark.parametrize("also", [{"policies": "lrv"}, {"seed": 3}])
def test_unlike_runs_of_two_files_are_neither_pooled_nor_compared(other, also):
    cairn_study("kruskal:5x5", seeds=3, csv="a.csv")
    cairn_study("kruskal:5x5", seeds=3, csv="b.csv", **other, **also)
    joined = waycairn.read_study(["a.csv", "b.csv"])
    assert ([(list(line.swept), line.runs) for line in joined.lines], joined.differences) == (
        [([*other], 3)] * 2,
        [],
    )


def test_neither_the_rows_order_nor_a_spreadsheets_rounding_counts(made):
    study, path = made
    header, *rows = path.read_text().splitlines()
    Path("turned.csv").write_text("\n".join([header, *reversed(rows)]))
    turned, straight = (
        {changed(line, difference=None) for line in each.lines}  # the first row's policy is the baseline
        for each in (waycairn.read_study("turned.csv"), study)
    )
    assert turned == straight
    cairn_study("kruskal:5x5", robots=3, seeds=3, csv="thirds.csv")
    rounded = saved_again("thirds.csv", lambda cell: re.sub(r"^(\d+\.\d{12})\d+$", r"\1", cell))
    assert waycairn.read_study("thirds.csv", rounded).lines[0].runs == 3


def test_a_table_for_programs_marks_its_bounds():
    waycairn.study("kruskal:4x4", policies=["cairn", "lrv"], max_steps=[10, 1000]).table("table.csv")
    flags = [(line["is_lower_bound"], line["difference_has_bound"]) for line in read_csv("table.csv")]
    assert flags == [("true", ""), ("false", ""), ("true", "true"), ("false", "false")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", ["set", "loops"])
def test_long_names_fit(made, x):
    names = [f"{number}-{'a-long-name-' * 6}.map" for number in range(5)]
    figure = plot_study(
        [changed(line, set=name, set_label=name) for name in names for line in made[0].lines[:6]], x, ["last"]
    )
    figure.draw_without_rendering()
    for panel in figure.axes:
        box = panel.get_tightbbox()
        assert (figure.bbox.contains(*box.min), figure.bbox.contains(*box.max)) == (True, True)
        assert min(panel.bbox.size) > 1.7 * figure.dpi
