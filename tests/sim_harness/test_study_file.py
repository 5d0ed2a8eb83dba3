"""A study resumes and extends its CSV file, and reuses only the rows that are still true."""

import csv
import shutil
from pathlib import Path

import pytest

from node_daemon.protocol.errors import InputError
from tests.paths import SAMPLES
from tests.test_docs import ROOT
from waycairn import study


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
    assert cli(*command).out == table
    assert Path("rows.csv").read_bytes() == whole
    assert Path("rows.png").stat().st_size
    assert "not the start of this study" in cli(*command, "--max-steps", 999).complaint
    Path("rows.csv").write_text("my,own\ndata,here\n")
    assert "not the start of this study" in cli(*command).complaint
    assert Path("rows.csv").read_text() == "my,own\ndata,here\n"


def test_a_replaced_maze_is_run_again():
    def replace_and_study(name):
        shutil.copy(ROOT / f"sim_harness/mazes/examples/{name}.txt", "maze.txt")
        return study(["maze.txt", "dfs:3x3"], csv="rows.csv", engine="memory")

    assert [replace_and_study(name).reused for name in ("tiny", "tiny")] == [0, 2]
    replaced = replace_and_study("rooms")
    assert (replaced.reused, replaced.rows) == (1, study(["maze.txt", "dfs:3x3"], engine="memory").rows)


def test_an_edited_row_is_run_again_and_more_seeds_extend_the_file():
    def repeat(seeds):
        return study(["dfs:3x3", "dfs:4x4"], seeds=seeds, csv="rows.csv", engine="memory")

    first = repeat(2)
    Path("rows.csv").write_bytes(Path("rows.csv").read_bytes().replace(b"0,arrived,", b"0,timeout,", 1))
    again = repeat(2)
    assert (again.reused, again.rows, repeat(3).reused, repeat(3).reused) == (3, first.rows, 4, 6)


def test_a_study_that_names_no_policy_goes_on_with_a_file_of_cairn(cli, caplog):
    header, of_cairn, *_ = (SAMPLES / "study-1.csv").read_text().splitlines()
    Path("old.csv").write_text(f"{header}\n{of_cairn}\n")

    def repeat(file, *more):
        return cli("study", "dfs:4x4", "--engine", "memory", "--json", "--csv", file, *more)

    resumed = repeat("old.csv")
    assert (resumed.json["policy"], resumed.json["distance"]) == ("cairn", 122)
    assert "old.csv was made with cairn" in caplog.text
    again = study("dfs:4x4", engine="memory", csv="old.csv", seeds=2)
    assert (again.reused, [row["policy"] for row in again.rows]) == (1, ["cairn", "cairn"])
    assert "with maze dfs:4x4, policy cairn" in repeat("old.csv", "--policy", "signpost").complaint
    assert [repeat("new.csv").json["policy"] for _ in range(2)] == ["signpost", "signpost"]


def test_a_study_file_of_0_2_0_is_kept_and_gives_the_same_figures():
    shutil.copy(SAMPLES / "study-1.csv", "rows.csv")
    result = study(["dfs:4x4"], policies=["cairn", "lrv"], seeds=2, engine="memory", csv="rows.csv")
    assert Path("rows-earlier-1.csv").read_bytes() == (SAMPLES / "study-1.csv").read_bytes()
    with Path("rows-earlier-1.csv").open(newline="") as file:
        assert [int(row["distance"]) for row in csv.DictReader(file)] == [
            row["distance"] for row in result.rows
        ]


def test_a_second_study_on_one_file_is_refused():
    def intrude(rows, _):
        for row in rows:
            with pytest.raises(InputError, match="another study is writing"):
                study(["dfs:3x3"], seeds=2, csv="rows.csv", engine="memory")
            yield row

    study(["dfs:3x3"], seeds=2, csv="rows.csv", engine="memory", watch=intrude)
    assert len(Path("rows.csv").read_text().splitlines()) == 3


def test_rows_survive_a_spreadsheet_and_a_folder_written_another_way(cli):
    shutil.copytree(ROOT / "sim_harness/mazes/examples", "mazes")
    first = study(["mazes"], robots=[3], engine="memory", csv="rows.csv")
    text = Path("rows.csv").read_text().replace(",0.0,", ",0,").replace("false", "FALSE")
    Path("rows.csv").write_text(text, "utf-8-sig")
    again = study(["./mazes/"], robots=[3], engine="memory", csv="rows.csv")
    assert (again.reused, again.lines[0].arrivals) == (3, first.lines[0].arrivals)
    assert (
        "robots 3, seed 0, bodies 0"
        in cli("study", "mazes", "--robots", 3, "--bodies", 1, "--csv", "rows.csv").complaint
    )
