"""Maps, images and graphs."""

import contextlib
import csv
import json
import struct
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from deploy.fleet.site.inventory import InventoryFile
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.generators import generate
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import load_maze, read_maze, with_ends
from sim_harness.mazes.saving import convert, lossless_file
from sim_harness.mazes.skeleton import thin
from sim_harness.runs.options import RunOptions
from tests.sim_harness.test_readers import AS_SAVED
from tests.simulations import run

MOVINGAI = "type octile\nheight 2\nwidth 4\nmap\n..@.\nT...\n"
SCENARIO = "version 1\n0\tm.map\t4\t2\t0\t0\t3\t0\t4.4\n0\tm.map\t4\t2\t1\t1\t3\t1\t2\n"
PYAMAZE = '  cell  ,E,W,N,S\n"(1, 1)",1,0,0,0\n"(2, 1)",1,0,0,0\n"(1, 2)",0,1,0,1\n"(2, 2)",0,1,1,0\n'
EDGES = "source,target,length\nhall,lab,2.2\nlab,dock,3\nlab,lab,1\nhall,lab,9\n"
GRAPHML = convert(with_ends(read_maze(EDGES.encode()), ["hall"], ["dock"]), ".graphml").decode()
ROUTES = json.dumps(
    {
        "features": [
            *(
                {"properties": {"id": n}, "geometry": {"type": "Point", "coordinates": [3 * n, 4 * n]}}
                for n in (0, 1)
            ),
            {"properties": {"startid": 0, "endid": 1}, "geometry": {"type": "MultiLineString"}},
        ]
    }
)
ROS = "image: map.png\nresolution: 0.5\norigin: [-1, 2, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"
SAMPLES = {
    "movingai": (MOVINGAI, "0,0", "3,0", 5),
    "pyamaze": (PYAMAZE, "2,1", "1,1", 3),
    "edge-list": (EDGES, "hall", "dock", 5.2),
    "graphml": (GRAPHML, "hall", "dock", 5.2),
    "nav2-route": (ROUTES, "1", "0", 5),
    "ros": (ROS, "-0.9,2.9", "0.4,2.1", 3),
}


@pytest.fixture(autouse=True)
def _ros_image():
    Image.fromarray(np.array([[254, 254, 254], [0, 205, 254]], dtype=np.uint8)).save("map.png")


@pytest.mark.system
def test_real_maps_match_an_independent_reader_and_the_swarm_solves_them(shared, cli):
    with (shared / "mazes/expected.csv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["file"].startswith("formats/") and row["width"] != "refused"
        ]
    for row in rows:
        path = shared / "mazes" / row["file"]
        maze = (
            [path, "--scenario", path.with_name(f"{path.stem}-random-1.scen")]
            if "movingai" in row["file"]
            else [path]
        )
        info = cli("maze", "info", *maze, "--json").json
        for name in ("width", "height", "cells", "passages", "reachable", "shortest"):
            assert str(info[name]).replace("None", "unreachable") == row[name], (row["file"], name)
        assert (info["start"], set(info["goal"])) == ([row["start"]], set(row["goals"].split()))
        if info["shortest"] is not None:
            assert cli("study", *maze, "--policy", "cairn", "--json").json["arrived"] == 10, row["file"]


@pytest.mark.parametrize(
    ("file", "start", "goal"),
    [
        ("ros/ergodic/maze.yaml", "3.4,2.4", "-5,-10"),
        pytest.param("graph/Sakany_links.dat", "1", "1716", marks=pytest.mark.system),
        pytest.param("graph/casa_small.gml", "0", "300", marks=pytest.mark.system),
        ("graph/depot_graph.geojson", "0", "25"),
    ],
)
def test_the_swarm_crosses_real_sites_through_daemons(shared, cli, file, start, goal):
    outcome = cli(
        "run", shared / "mazes/formats" / file, "--start", start, "--goal", goal, "--out", "run", "--json"
    )
    assert (outcome.json["engine"], outcome.json["arrived"]) == ("daemons", 10)
    assert cli("view", "run", "--export", "end.svg").status == 0
    if "Sakany" in file:
        assert outcome.json["shortest"] == 51


def test_the_skeleton_of_a_maze_of_rooms(shared):
    path = shared / "mazes/formats/movingai/maze-128-128-10.map"
    grid = load_maze(str(path), scenario=str(path.with_name("maze-128-128-10-random-1.scen")))
    skeleton = thin(grid)
    assert 20 <= len(place_nodes(skeleton, "skeleton")) <= 40
    assert skeleton.shortest <= 1.4 * grid.shortest
    reached = [divmod(cell, 128) for cell in place_nodes(skeleton, "cells").cell]
    assert (
        len({((127 - y) // 11, x // 11) for y, x in reached}) == 12 * 12
    )  # rooms are 10 wide, with a wall between


def test_a_door_narrower_than_the_robot_is_closed():
    floor = np.ones((15, 31), dtype=bool)
    floor[:, 15] = False
    floor[6:9, 15] = True
    grid = with_ends(Grid.of_open_cells("image", floor, CoordinateFrame("top-left")), ["7,7"], ["23,7"])
    assert (thin(grid, 1).shortest, thin(grid, 2).shortest) == (pytest.approx(16, abs=4), None)


def test_a_jpeg_screenshot_gets_a_skeleton(cli):
    maze = generate("dfs", 6, 6, seed=1)
    Path("clean.png").write_bytes(convert(maze, ".png"))
    with Image.open("clean.png") as image:
        for gap in ((1, 0), (11, 12)):
            image.putpixel(gap, 255)
        ImageOps.expand(image.convert("L").resize((117, 117), Image.NEAREST), 20, 255).save(
            "shot.jpg", quality=60
        )
    summary = cli("run", "shot.jpg", "--engine", "memory", "--json").json
    assert (summary["nodes"], summary["arrived"], summary["start"]) == ("skeleton", 10, ["33,20"])
    assert summary["node_count"] <= maze.junctions + 4


@pytest.mark.parametrize(
    "saved", [name for name in AS_SAVED if name not in ("title and notes", "lower case")]
)
@pytest.mark.parametrize("kind", SAMPLES)
def test_each_format_as_people_save_it(kind, saved):
    text, start, goal, shortest = SAMPLES[kind]
    maze = with_ends(read_maze(AS_SAVED[saved](text).encode()), [start], [goal])
    assert (maze.format, maze.shortest) == (kind, shortest)


@pytest.mark.parametrize(
    "text",
    [
        "Survey of May\nLength (m);To;From\n2,2;lab;hall\n3;dock;lab\n1;lab;lab\n9;lab;hall\n;;\n",
        "# no header\nhall  lab 2.2\nlab dock 3\nlab lab 1\nhall lab 9",
        '"hall"\t"lab"\t2.2\nlab\tdock\t3\nlab\tlab\t1\nhall\tlab\t9',
    ],
)
def test_edge_lists_in_other_shapes(text):
    assert read_maze(text.encode()) == read_maze(EDGES.encode())


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (MOVINGAI, "", "no start and no goal; give --start and --goal, or --scenario"),
        (MOVINGAI, "--start 0,1 --goal 0,0", "the start 0,1 is in a wall; 1,0 would fit"),
        (MOVINGAI, "--start 0,0 --goal 1,3", "outside the maze, which runs from 0,0 to 3,1; 3,1 would fit"),
        (MOVINGAI, "--scenario s.scen:3", "it has rows 1 to 2"),
        (MOVINGAI.replace("4", "5").replace(".\n", "..\n"), "--scenario s.scen", "is for another map"),
        (MOVINGAI[:-5], "", "is the file cut short?"),
        (MOVINGAI[:-2], "", "line 6: 3 cells, but the map is 4 wide"),
        (MOVINGAI + "....\n", "", "more rows than its height"),
        (MOVINGAI.replace("T", "?"), "", "line 6: '?' is no kind of terrain"),
        (PYAMAZE.replace('(1, 2)",0,1', '(1, 2)",0,0'), "", "line 2: cell 1,1 is open to the east, but"),
        (PYAMAZE[:-17], "", "is the file cut short?"),
        (EDGES + "lab\n", "", "line 6: expected 3 filled fields"),
        (EDGES + "#4,lab,1\n", "", "line 6 may be a comment or a row"),
        (EDGES + "a,b,far\n", "", "line 6: the length 'far' is not a number"),
        (EDGES + "a,b,-1\n", "", "has the length -1"),
        (EDGES, "--start Hall --goal lab", "'Hall' is not a node"),
        (
            "left right\n1 2\n2 3\n",
            "",
            "line 1 is taken as a header; if it is an edge, give --format edge-list",
        ),
        ("".join(f"0 {n}\n" for n in range(1, 66)), "", "limit of 64 exits"),
        (GRAPHML[:-30], "", "damaged or cut short"),
        (GRAPHML.replace('target="dock"', 'target="pier"'), "", "does not declare"),
        ('<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>', "", "XML entities"),
        (ROUTES.replace("startid", "from"), "", "feature 3 is neither"),
        (ROS.replace("map.png", "gone.png"), "", "its image gone.png: No such file"),
        (ROS.replace("negate: 0\n", ""), "", "negate: Field required"),
        (png_header(6000, 6000), "", "limit of 25 million"),
        (png_header(90_000, 90_000), "", "limit of 25 million"),
        (png_header(9, 9), "", "damaged or cut short"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_bad_input_gets_one_line(cli, content, options, reason):
    Path("m.map").write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("s.scen").write_text(SCENARIO)
    assert reason in cli("maze", "info", "m.map", *options.split()).complaint


def test_the_user_is_told_of_the_robots_size_and_one_way_edges(cli):
    for kind, note in (("ros", "a radius of 0.1 m"), ("nav2-route", "1 one-way edges")):
        text, start, goal, _ = SAMPLES[kind]
        Path("maze").write_text(text)
        assert (
            note in cli("maze", "info", "maze", "--start", start, "--goal", goal, "--nodes", "skeleton").err
        )


def test_a_plan_keeps_names_as_text_and_becomes_a_site(cli):
    Path("edges.csv").write_text("=cmd(),<b>\n<b>,a\n<b>,\x1b[2J\n")
    outcome = cli("maze", "plan", "edges.csv", "--start", "=cmd()", "--goal", "\x1b[2J")
    assert outcome.out.startswith("3 boards")
    assert Path("plan.csv").read_text().splitlines()[1] == "1,'=cmd(),0,start"
    assert len(ElementTree.parse("plan.svg").findall(".//{*}circle")) == 3
    assert "\x1b" not in cli("maze", "info", "edges.csv", "--start", "a", "--goal", "\x1b[2J").out
    assert cli("fleet", "init", "site", "--plan", "plan.csv").status == 0
    inventory = InventoryFile(Path("site")).read()
    assert ([node.place for node in inventory.node], inventory.goal) == (
        ["=cmd()", "<b>", "\x1b[2J"],
        ["n03"],
    )
    assert "<b>" not in Path("site/labels.html").read_text()


def test_a_networkx_graph_from_python():
    graph = networkx.MultiGraph(networkx.petersen_graph())
    graph.add_edges_from([(0, 0), (0, 1, {"length": 4}), (7, "far", {"length": 6})])
    options = {"maze": "petersen", "start": ("0",), "goal": ("far",)}
    results = [
        run(RunOptions(policy="cairn", engine=engine, **options), graph=graph)
        for engine in ("memory", "compiled")
    ]
    assert (results[0].summary["shortest"], results[0].summary["arrived"]) == (8, 10)
    assert list(results[0].folder.events()) == list(results[1].folder.events())
    assert networkx.read_graphml(results[0].folder.maze_file()).number_of_edges() == 18


SIZE_SEED_AND_LOOPS = st.integers(1, 8), st.integers(2, 8), st.integers(0, 99), st.floats(0, 1)


@settings(max_examples=20)
@given(*SIZE_SEED_AND_LOOPS)
def test_a_converted_maze_is_the_same_maze(width, height, seed, loops):
    check_conversions(width, height, seed, loops)


@pytest.mark.system
@given(*SIZE_SEED_AND_LOOPS)
def test_many_more_converted_mazes_are_the_same_mazes(width, height, seed, loops):
    check_conversions(width, height, seed, loops)


def check_conversions(width, height, seed, loops):
    maze = generate("wilson", width, height, seed, loops)
    graph, image = (read_maze(convert(maze, suffix)) for suffix in (".graphml", ".png"))
    for name in ("cells", "passages", "junctions", "shortest"):
        assert getattr(graph, name) == getattr(maze, name)
    assert (image.cells, image.shortest) == (maze.cells + maze.passages, 2 * maze.shortest)
    for each in (maze, graph, image):
        again = read_maze(lossless_file(each)[1])
        assert again == replace(each, format=again.format)
    assert read_maze(convert(image, ".png")) == image
    assert read_maze(convert(image, ".txt")).sides == image.sides


@given(
    st.lists(
        st.tuples(*[st.text("ab <&'\"é=\n", min_size=1, max_size=3)] * 2, st.floats(0, 1e6)),
        min_size=1,
        max_size=9,
    )
)
def test_any_graph_survives_graphml(edges):
    graph = Graph.build("graphml", {name: None for edge in edges for name in edge[:2]}, edges)
    assert read_maze(convert(graph, ".graphml")) == graph


@cache
def files_of_each_format():
    image = read_maze(convert(generate("dfs", 3, 3, 0), ".png"))
    texts = [sample[0].encode() for sample in SAMPLES.values()]
    return [*texts, convert(image, ".png"), lossless_file(image)[1]]


JUNK = st.binary(max_size=3) | st.text('0-,;"\n <>[]{}:', max_size=3).map(str.encode)


@settings(max_examples=200)
@given(st.data(), st.integers(0, 12), JUNK)
def test_damage_never_gives_another_error(data, cut, junk):
    read_damaged_file(data, cut, junk)


@pytest.mark.system
@settings(max_examples=1500)
@given(st.data(), st.integers(0, 12), JUNK)
def test_much_more_damage_never_gives_another_error(data, cut, junk):
    read_damaged_file(data, cut, junk)


def read_damaged_file(data, cut, junk):
    whole = data.draw(st.sampled_from(files_of_each_format()))
    at = data.draw(st.integers(0, len(whole)))
    with contextlib.suppress(InputError):
        maze = read_maze(whole[:at] + junk + whole[at + cut :])
        assert 0 <= maze.reachable <= maze.width * maze.height if maze.width else maze.reachable <= maze.cells
