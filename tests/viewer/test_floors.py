"""Graphs and maps are drawn so that their nodes, robots and paths can be told apart."""

import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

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
    assert sorted(viewer.scene("scene.nodeNames")) == ["a", "b", "c", "hall"]
