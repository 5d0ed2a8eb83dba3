"""Graphs and maps are drawn so that their nodes, robots and paths can be told apart."""

import math
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from sim_harness.mazes.generators import generate
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import EAST, NORTH
from sim_harness.viewer.graph_positions import positions_of
from tests.viewer.runs import simulate, tree_file


def test_a_tree_has_separate_nodes_and_zoom_parts_their_marks(open_viewer):
    simulate(**tree_file(3, 3), nodes="cells")
    viewer = open_viewer("run/replay.html")
    points = {
        tuple(each)
        for each in viewer.scene("scene.run.floor.lines.flat().map((each) => scene.toScreen(each))")
    }
    assert len(points) == 40
    radius = viewer.scene("scene.robotRadius")
    assert min(math.dist(*pair) for pair in combinations(points, 2)) > 2 * radius * viewer.scene(
        "scene.scale"
    )
    viewer.press(*"++++")
    pixels = viewer.scene("scene.robotRadius * scene.scale")
    viewer.press(*"++")
    assert viewer.scene("scene.robotRadius * scene.scale") == pytest.approx(pixels)


def longest_covered_path(viewer):
    """Each must run from the robot's last node to the robot."""
    longest = 0
    for step in (100, 200, 300):
        viewer.seek(step)
        for robot in viewer.scene("[0, 1, 2, 3].map((robot) => scene.run.robotAt(robot))"):
            if robot["state"] == "under way":
                node = viewer.scene(f"scene.run.tables.nodes[scene.run.placeOf({robot['lastVisit']})].point")
                assert (robot["covered"][0], robot["covered"][-1]) == (node, pytest.approx(robot["point"]))
                longest = max(longest, len(robot["covered"]))
    return longest


def test_in_a_warehouse_robots_fit_the_aisles_and_their_paths_reach_them(open_viewer):
    free = np.ones((61, 301), dtype=bool)
    for row in range(2, 58, 6):
        free[row : row + 4, 2:-2] = False  # shelves, with aisles of 2 cells
    rows = ["".join(".@"[not cell] for cell in row) for row in free]
    Path("hall.map").write_text("\n".join(["type octile", "height 61", "width 301", "map", *rows, ""]))
    simulate(maze="hall.map", start=["0,0"], goal=["300,30"], nodes="skeleton", robots=4)
    viewer = open_viewer("run/replay.html")
    viewer.press(*"++++")
    assert 2 * viewer.scene("scene.robotRadius") <= 2
    assert longest_covered_path(viewer) > 100


def test_on_a_real_ros_map_paths_reach_the_robots(open_viewer, shared):
    (maze,) = shared.glob("**/ros/ergodic/maze.yaml")
    simulate(maze=str(maze), start=["3.4,2.4"], goal=["-5,-10"], nodes="skeleton", robots=4)
    assert longest_covered_path(open_viewer("run/replay.html")) > 10


def test_a_graph_shows_its_loops_its_parallel_edges_and_its_names(open_viewer):
    Path("g.csv").write_text("from,to,length\na,hall,1\nhall,hall,1\nhall,b,2\nb,hall,5\nb,c,1\n")
    simulate(maze="g.csv", start=["a"], goal=["c"], policy="walk", robots=30)
    viewer = open_viewer("run/replay.html")
    viewer.press("End")
    lines, passages = (
        {frozenset(map(tuple, line)) for line in viewer.scene(f"scene.run.{each}")}
        for each in ("floor.lines", "tables.passages")
    )
    assert (sorted(map(len, lines)), passages) == ([2, 2, 2, 3, 4], lines)
    assert sorted(viewer.scene("scene.nameLabels.map((each) => each.name)")) == ["a", "b", "c", "hall"]


def crossings_on_the_page(viewer):
    """Count the pairs of edges that cross, by solving for the point where their lines meet."""
    lines = np.array(viewer.scene("scene.run.floor.lines.map((line) => [line[0], line.at(-1)])")) @ [1, 1j]
    starts, spans = lines[:, 0], lines[:, 1] - lines[:, 0]
    gaps = starts[None, :] - starts[:, None]
    with np.errstate(all="ignore"):
        shares = (gaps.conj() * spans[None, :]).imag / (spans[:, None].conj() * spans[None, :]).imag
    is_within = (shares > 1e-6) & (shares < 1 - 1e-6)
    return (is_within & is_within.T).sum() // 2


@pytest.mark.parametrize("loops", [0, 0.1])
def test_the_branches_of_a_maze_that_is_given_as_edges_can_be_followed(open_viewer, loops):
    maze = generate("kruskal", 24, 24, 7, loops)
    edges = [
        f"n{cell} n{cell + offset}"
        for cell, sides in enumerate(maze.sides)
        for side, offset in ((NORTH, 24), (EAST, 1))
        if sides & side
    ]
    Path("maze.edgelist").write_text("\n".join(edges))
    simulate(maze="maze.edgelist", start=["n0"], goal=["n575"], policy="cairn")
    viewer = open_viewer("run/replay.html")
    assert crossings_on_the_page(viewer) < 25

    viewer.press("End", *"++++")
    names = viewer.scene("scene.nameLabels")
    assert names
    assert not any(overlap(*pair) for pair in combinations(names, 2))


def test_the_branches_of_a_cave_can_be_followed(open_viewer, shared):
    shutil.copy(shared / "mazes/formats/graph/Sakany_links.dat", "links.dat")  # without its coordinates
    simulate(maze="links.dat", start=["1"], goal=["2"], robots=1)
    assert crossings_on_the_page(open_viewer("run/replay.html")) < 200


def overlap(one, other):
    reach = {"x": "halfWidth", "y": "halfHeight"}
    return all(abs(one[axis] - other[axis]) < one[half] + other[half] for axis, half in reach.items())


@pytest.mark.parametrize("policy", ["signpost", "cairn"])
def test_no_label_of_an_exit_hides_a_robot(open_viewer, policy):
    simulate(maze="example:contest", policy=policy)
    viewer = open_viewer("run/replay.html")
    viewer.seek(68)
    viewer.select("scene.robots[3].point", "Robot 3")
    for step in range(60, 76):
        viewer.seek(step)
        labels, radius = viewer.scene("[scene.exitLabels, scene.robotRadius * scene.scale]")
        points = viewer.scene("scene.robots.map((each) => scene.toScreen(each.point))")
        robots = [{"x": x, "y": y, "halfWidth": radius, "halfHeight": radius} for x, y in points]
        assert labels
        assert not any(overlap(label, robot) for label in labels for robot in robots)
        assert 3 in viewer.scene("scene.numbered.map((each) => each.robot)")


def test_a_loop_of_very_unequal_edges_is_drawn_open():
    edges = [("a", "b", 1), ("b", "c", 1), ("c", "a", 1000), ("c", "d", 5000), ("d", "e", 1)]
    a, b, c, *_ = (complex(*each) for each in positions_of(Graph.build("csv", dict.fromkeys("abcde"), edges)))
    assert abs(((b - a) / (c - a)).imag) > 0.2  # the triangle's height over its base
