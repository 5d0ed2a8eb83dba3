"""Mazes and graphs as students type them."""

import re
from pathlib import Path

import pytest

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import read_maze, with_ends
from sim_harness.mazes.readers import text_grids
from tests.sim_harness.test_readers import AS_SAVED

HASHES = "#######\n#S  # #\n# # # #\n# #  G#\n#######\n"
BITS = [[1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1], [1, 1, 0, 0, 0, 1], [1, 0, 0, 1, 0, 0], [1, 1, 1, 1, 1, 1]]


def joined(between):
    return "".join(between.join(map(str, row)) + "\n" for row in BITS)


MAZES = {
    "S and G": (HASHES, 6),
    "A and B": (HASHES.replace("S", "A").replace("G", "B"), 6),
    "S and F": (HASHES.replace("G", "F").replace(" ", "."), 6),
    "S and E": (HASHES.replace("G", "E").replace("#", "█"), 6),
    "X and O": (HASHES.replace("#", "X").replace(" ", "O"), 6),
    "spaced": ("\n".join(" ".join(row) for row in HASHES.replace(" ", ".").split()) + "\n", 6),
    "quoted": ("maze = [\n" + "".join(f"  {list(row)},\n" for row in HASHES.splitlines()) + "]\n", 6),
    "with its size": ("5 7\n" + HASHES, 6),
    "no border": ("S..#\n.#.#\n.#.G\n", 5),
    "trimmed": ("##B #\n## ##\n#\nA  ##\n", 5),
    "bits": (joined(""), 7),
    "bits with spaces": (joined(" "), 7),
    "bits with commas": (joined(", "), 7),
    "bits as floats": (joined(".000e+00 ").replace("\n", ".0\n"), 7),
    "bits as a list": (f"{BITS}\n", 7),
    "three to a cell": ("+--+--+--+\n|G    |  |\n+--+  +  +\n|S       |\n+--+--+--+\n", 3),
    "two to a cell": ("+-+-+-+\n|E  | |\n+-+ + +\n|S    |\n+-+-+-+\n", 3),
    "gaps at the sides": ("+--+--+\n      |\n+--+  +\n|\n+--+--+\n", 2),
    "marks in the gaps": ("+ B +---+\n|       |\n+---+   +\nA       |\n+---+---+\n", 3),
    "few posts": ("+-----------+\n| G         |\n+-------+   |\n| S         |\n+-----------+\n", 5),
    "seven to a cell": (
        "+-------+-------+\n|   S   |   G   |\n+       +       +\n|               |\n+-------+-------+\n",
        3,
    ),
    "doubled": ("##########\n##S ##  ##\n##  ##  ##\n##     G##\n##########\n", 4),
    "from C": ("int maze[5][6] = {\n" + "".join(f" {{{str(row)[1:-1]}}},\n" for row in BITS) + "};\n", 7),
    "lines": ("┌───┬───┐\n│ S │ G │\n│   ╵   │\n│       │\n└───────┘\n", 3),
}


@pytest.mark.parametrize("saved", AS_SAVED)
@pytest.mark.parametrize("name", MAZES)
def test_each_kind_as_people_save_it(name, saved):
    text, shortest = MAZES[name]
    assert read_maze(AS_SAVED[saved](text).encode()).shortest == shortest


def test_a_row_of_spaces_in_a_grid_without_a_border_is_open():
    assert read_maze(b"S# G\n # #\n\n####\n").shortest == 7


@pytest.mark.parametrize(
    "text",
    [
        "Von;Nach;Meter\na;b;1,5\nb;c;2\n",
        "Meter,Von,Nach\n1.5,a,b\n2,b,c\n",
        ",source,target,weight\n0,a,b,1.5\n1,b,c,2\n",
        "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,1.5\nb,c,Undirected,1,,2\n",
        "to_node,from_node,distance_km\nb,a,1.5\nc,b,2\n",
        "% a comment\n3 2\na b 1.5\nb c 2\n",
        "a b {'weight': np.float64(1.5), 'colour': 'red'}\nb c {'weight': 2}\n",
        "edge_id,node_a,node_b,dist_m\n1,a,b,1.5\n2,b,c,2\n",
        "a,b,1.5\nb,a,1.5\nc,b,2\n",
    ],
)
def test_edge_lists_in_other_words(text):
    graph = with_ends(read_maze(text.encode()), ["a"], ["c"])
    assert (graph.cells, graph.passages, graph.shortest) == (3, 2, 3.5)


def test_opposite_edges_of_different_lengths_are_two_passages():
    graph = with_ends(read_maze(b"a,b,3\nb,a,2\n"), ["a"], ["b"])
    assert (graph.passages, graph.shortest) == (2, 2)


@pytest.mark.parametrize(
    ("text", "kind", "ends", "shortest"),
    [
        ("5 4\n1 2\n2 3\n3 4\n2 5\n", "edge-list", "5 4", 1),
        ("5 4\n1 2\n2 3\n3 4\n2 5\n", "edge-list-header", "5 4", 3),
        ("S 1 0\n0 1 0\n0 1 G\n", "grid-inverted", "0,0 2,2", 4),
        ("0 1 1 0\n1 0 1 0\n1 1 0 1\n0 0 1 0\n", "grid", "0,3 1,3", 1),
        ("+---+---+\n| S   G |\n+   +---+\n", "micromouse-drawing", "0,0 1,0", 1),
    ],
)
def test_what_can_be_read_two_ways_names_the_option_that_settles_it(cli, text, kind, ends, shortest):
    Path("maze").write_text(text)
    assert f"--format {kind}" in cli("maze", "info", "maze").complaint
    start, goal = ends.split()
    assert (
        cli("maze", "info", "maze", "--format", kind, "--start", start, "--goal", goal, "--json").json[
            "shortest"
        ]
        == shortest
    )


@pytest.mark.parametrize(
    "text",
    [
        '<svg xmlns="http://www.w3.org/2000/svg">\n<line x1="0"/>\n</svg>\n',
        "graph G {\n  a -- b;\n  b -- c;\n}\n",
        "graph [\n  node [\n    id 1\n    label a\n  ]\n]\n",
        "Dear all,\nthe maze is in the lab.\nBring a charged robot and a laptop.\n",
        "name: maze\nsize: 4\nauthor: nobody\n",
        "node,place,exits,role\n1,a,0 90,start\n2,b,0,goal\n",
    ],
)
def test_another_kind_of_file_is_not_refused_in_some_formats_words(cli, text):
    Path("maze").write_text(text)
    assert "nor a grid, map, image, table or graph" in cli("maze", "info", "maze").complaint


@pytest.mark.parametrize(
    "text",
    ["NaN" + joined(",")[1:], "#DIV/0!" + joined(";")[1:], "x,y,n,e,s,w\nNaN,0,1,1,1,1\n0,1,1,1,1,1\n"],
)
def test_a_bad_cell_at_the_edge_does_not_make_its_row_a_title(cli, text):
    Path("maze").write_text(text)
    assert re.search("line [12]", cli("maze", "info", "maze").complaint)


def test_a_drawing_without_any_post():
    assert read_maze(b"2 2\n - -\n|S|F|\n\n|. .|\n - -\n").shortest == 3


def test_words_at_the_gaps_say_which_is_the_start():
    assert read_maze(b"Exit\n+  +--+\n|     |\n+--+  +\n   Start\n").starts == (1,)


def test_a_mark_that_is_not_known_is_not_passed_over():
    assert "'*' is no mark" in read_maze(b"+--+--+\n|S  * |\n+--+--+\n").notes[0]


def test_a_long_row_of_letters_is_read_and_so_is_a_floor_without_walls():
    row = "X" + "O" * 1500 + "SOOOG" + "O" * 1500 + "X"
    assert read_maze(f"{'X' * len(row)}\n{row}\n{'X' * len(row)}\n".encode()).shortest == 4
    assert read_maze(b"0,0,0,0\n" * 3).cells == 12


def test_a_grid_past_the_limit_is_refused_before_its_rows_are_read(monkeypatch):
    def only_a_sample(lines, rows=text_grids._extract_rows):
        assert len(lines) <= 400
        return rows(lines)

    monkeypatch.setattr(text_grids, "_extract_rows", only_a_sample)
    with pytest.raises(InputError, match="limit of 25 million"):
        read_maze((b"#.." * 1700 + b"\n") * 5100)
