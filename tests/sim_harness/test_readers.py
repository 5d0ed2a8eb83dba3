import contextlib
import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.generators import GENERATORS, generate
from sim_harness.mazes.load import load_maze, read_maze
from sim_harness.mazes.readers.text_drawings import write_drawing

DRAWING = """\
o---o---o---o
| G         |
o---o---o   o
|     S     |
o---o---o---o
"""
NUMBERS = "0 0 1 0 1 1\n0 1 1 0 1 1\n1 0 1 0 1 0\n1 1 1 0 1 0\n2 0 0 1 1 0\n2 1 1 1 0 0\n"
SIDES = bytes([2, 10, 9, 2, 10, 12])

AS_SAVED = {
    "clean": lambda text: text,
    "crlf and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "trailing spaces": lambda text: text.replace("\n", "  \t\n"),
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "title and notes": lambda text: f"Finals 2024, größe 3\n{text}\nGood luck. S is the start\n",
    "indented": lambda text: "".join("  " + line for line in text.splitlines(keepends=True)),
    "lower case": str.lower,
}


def test_real_files_match_an_independent_reader(shared, cli):
    with (shared / "mazes/expected.csv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if not row["file"].startswith(("formats/image", "formats/mov"))
        ]
    assert len(rows) > 270
    for row in rows:
        outcome = cli("maze", "info", shared / "mazes" / row["file"], "--json")
        if row["width"] == "refused":
            assert "empty" in outcome.complaint
            continue
        info = outcome.json
        info["shortest"] = "unreachable" if info["shortest"] is None else info["shortest"]
        for name in ("width", "height", "cells", "passages", "reachable", "shortest"):
            assert str(info[name]) == row[name], (row["file"], name)
        assert (info["start"], set(info["goal"])) == ([row["start"]], set(row["goals"].split()))


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them(save):
    drawing = read_maze(save(DRAWING).encode())
    assert (drawing.sides, drawing.starts, drawing.goals, drawing.shortest) == (SIDES, (1,), (3,), 4)
    assert read_maze(save(NUMBERS).encode()).sides == SIDES


def test_numbers_from_a_spreadsheet():
    swapped = [[y, x, *walls] for x, y, *walls in map(str.split, NUMBERS.splitlines())]
    text = "Y;X;N;E;S;W\n" + "\n".join(";".join(row) for row in swapped)
    assert read_maze(text.encode()).sides == SIDES


def test_a_binary_maze_is_column_by_column():
    grid = generate("wilson", 16, 16, seed=1)
    assert (
        read_maze(bytes(15 - grid.sides[16 * y + x] for x in range(16) for y in range(16))).sides
        == grid.sides
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n\n", "empty"),
        ("hello", "not a micromouse drawing"),
        (DRAWING[:-14], "line 4: the drawing has no bottom wall"),
        (DRAWING[:-28], "line 3: the outer wall has a gap"),
        (DRAWING[:-5], "line 5: 9 characters"),
        (DRAWING[14:], "line 1: the drawing has no top wall"),
        (DRAWING + DRAWING, "line 6: expected a line of cells"),
        (DRAWING.replace("| G ", "|G  "), "line 2: 'G' at character 2 is out of place"),
        (DRAWING.replace("G   ", "G  |"), "line 2: '|' at character 6 is out of place"),
        (DRAWING.replace("G", "S"), "lines 2 and 4: two cells are marked S"),
        (DRAWING.replace("|     S", "      S"), "line 4: the outer wall has a gap on the left"),
        (DRAWING.replace("G    ", "G\t"), "line 2: a tab"),
        (NUMBERS.replace("1 1 1 0 1 0\n", ""), "cell 1,1 of this 3x2 maze has no line"),
        (NUMBERS.replace("1 0 1 0 1 0", "1 0 1 1 1 0"), "line 5: cell 2,0 is open to the west, but"),
        (NUMBERS.replace("1 0 1 0 1 0", "1 0 1 0 2 0"), "line 3: a wall is 0 or 1"),
        (NUMBERS[:-5], "line 6: expected six whole numbers"),
        (NUMBERS[:-24], "open to the east, through the outer wall"),
        (NUMBERS + "0 0 1 1 1 1", "lines 1 and 7"),
        ("99999 99999 1 1 1 1", "limit of 25 million"),
        ("\x0f" * 255, "has 256 bytes, and this file has 255"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause(cli, text, reason):
    Path("maze.txt").write_text(text)
    assert reason in cli("maze", "info", "maze.txt").complaint


def test_a_huge_file_is_refused_unread():
    with Path("huge.txt").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match="256 MiB"):
        load_maze("huge.txt")


@given(st.sampled_from([DRAWING, NUMBERS]), st.integers(0, 70), st.integers(0, 20), st.binary(max_size=4))
def test_damage_never_gives_another_error(text, at, cut, junk):
    with contextlib.suppress(InputError):
        maze = read_maze(text[:at].encode() + junk + text[at + cut :].encode())
        assert 1 <= maze.reachable <= maze.cells


@given(
    st.sampled_from(list(GENERATORS)),
    st.integers(1, 9),
    st.integers(2, 9),
    st.integers(0, 99),
    st.floats(0, 1),
)
def test_a_written_drawing_reads_back(kind, width, height, seed, loops):
    maze = generate(kind, width, height, seed, loops)
    again = read_maze(write_drawing(maze).encode())
    assert (again.width, again.sides, again.starts, again.goals) == (
        width,
        maze.sides,
        maze.starts,
        maze.goals,
    )
