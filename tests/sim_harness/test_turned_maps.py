"""A map has the same lengths and the same junctions, however it is turned."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import waycairn
from deploy.fleet.site.inventory import InventoryFile
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import lossless_file
from sim_harness.mazes.skeleton import thin
from tests.floors import ANGLES, grid_of, skeleton_accuracy
from tests.paths import SAMPLES
from tests.simulations import cairn_study

REPORTED = SAMPLES / "reported"
TWO_WAYS = {"maze": REPORTED / "two-ways-45.yaml", "start": "0,0", "goal": "2.83,2.83", "engine": "memory"}


# The maze of seed 25 has a short wall that stands free.
@pytest.mark.parametrize("seed", [25, *(pytest.param(seed, marks=pytest.mark.system) for seed in range(6))])
def test_a_turned_maze_keeps_its_route_and_its_junctions(seed):
    for degrees in ANGLES:
        assert skeleton_accuracy(seed, degrees) == (pytest.approx(1, rel=0.05), 0), degrees


@pytest.mark.parametrize(("radius", "half_width"), [(20, 5), (40, 5), (100, 10)])
def test_a_curved_corridor_is_as_long_as_its_middle(radius, half_width):
    middle = radius + half_width + 3
    rows, columns = np.indices((2 * middle, 2 * middle)) - middle
    is_free = (abs(np.hypot(rows, columns) - radius) <= half_width) & (rows < half_width)
    skeleton = thin(grid_of(is_free, [(middle, middle - radius), (middle, middle + radius)]), 0.1)
    assert skeleton.shortest == pytest.approx(np.pi * radius, rel=0.03)


@pytest.mark.parametrize(
    "options", [{}, {"engine": "compiled", "policy": "cairn"}, {"bodies": 2, "robots": 3}]
)
def test_the_swarm_finds_the_slanting_way_shorter(options):
    result = waycairn.run(
        REPORTED / "roof-or-u-0.yaml", start="0,0", goal="3,0", **{"engine": "memory", **options}
    )
    assert result.shortest == pytest.approx(4.24 / 0.05, rel=0.02)
    assert result.first_arrival == pytest.approx(result.shortest, rel=0.03)


def test_a_closure_on_a_skeleton_stops_robots_with_bodies():
    def blocked_visits(seed):
        result = waycairn.run(**TWO_WAYS, bodies=2, robots=2, faults={"blocked": 1}, seed=seed)
        assert result.outcome == "arrived"
        return sum(each.get("blocked", False) for each in result.folder.events())

    assert any(map(blocked_visits, range(8)))


def test_a_stored_skeleton_keeps_its_own_lengths():
    skeleton = thin(load_maze(str(TWO_WAYS["maze"]), starts=["0,0"], goals=["2.83,2.83"]), 0.1)
    document = json.loads(lossless_file(skeleton)[1])
    Path("new.json").write_text(json.dumps(document))
    del document["lengths"]
    Path("old.json").write_text(json.dumps(document))
    assert load_maze("new.json").shortest == skeleton.shortest < 84
    assert load_maze("old.json").shortest == len(skeleton.route()) - 1 > 110


def test_a_run_folder_of_an_earlier_release_keeps_its_route(cli):
    shutil.copytree(SAMPLES / "run-1-ros", "run")
    (maze,) = Path("run").glob("maze.*")
    assert load_maze(str(maze)).shortest == json.loads(Path("run/summary.json").read_text())["shortest"]


@pytest.mark.parametrize(("width", "nodes"), [(1, "junctions"), (10, "skeleton")])
def test_a_grid_with_wide_corridors_gets_a_skeleton(width, nodes):
    plan = np.array([list(row) for row in (".....", ".@@@.", "...@.", ".@...")])
    rows = ["".join(row) for row in plan.repeat(width, 0).repeat(width, 1)]
    Path("a.map").write_text(
        "\n".join(["type octile", f"height {4 * width}", f"width {5 * width}", "map", *rows])
    )
    ends = {"start": (width // 2, width // 2), "goal": (9 * width // 2, 7 * width // 2)}
    summary = waycairn.run("a.map", engine="memory", **ends).summary
    assert (summary["nodes"], summary["node_count"] <= 4) == (nodes, True)


@pytest.mark.parametrize("seed", range(5))
def test_specks_in_a_wide_corridor_cost_no_board_and_hardly_a_step(seed):
    is_free = np.ones((40, 160), dtype=bool)
    rows, columns = np.random.default_rng(seed).integers((8, 30), (32, 130), (6, 2)).T
    is_free[rows, columns] = False
    skeleton = thin(grid_of(np.pad(is_free, 1), [(20, 20), (20, 140)]), 0.1)
    assert (skeleton.shortest, len(place_nodes(skeleton, "skeleton"))) == (pytest.approx(120, rel=0.05), 2)


def test_bodies_on_a_map_are_said_to_fill_one_cell(caplog):
    cairn_study(TWO_WAYS["maze"], start="0,0", goal="2.83,2.83", bodies=[0, 2], robots=1)
    assert caplog.text.count("a body fills one cell") == 1


def test_the_edge_of_a_map_is_a_wall_like_any_other():
    skeleton = thin(grid_of(np.ones((9, 40), dtype=bool), [(4, 4), (4, 35)]))
    assert skeleton.shortest == pytest.approx(31, rel=0.01)


def test_a_dead_end_that_curls_back_beside_its_own_corridor_is_kept_whole():
    is_free = np.zeros((150, 110), dtype=bool)
    is_free[:, :50] = is_free[:20] = is_free[:100, 90:] = is_free[70:100, 52:] = True
    skeleton = thin(grid_of(np.pad(is_free, 1), [(140, 25), (125, 25)]), 0.1)
    rows, columns = np.nonzero(np.frombuffer(skeleton.sides, np.uint8).reshape(152, 112)[::-1])
    assert ((rows > 70) & (columns > 52)).any()


def test_a_site_of_an_earlier_release_keeps_its_places_when_given_its_map_again(cli):
    init = "fleet", "init", "site", "--maze", TWO_WAYS["maze"], "--start", "0,0", "--goal", "2.83,2.83"
    cli(*init, "--robot-radius", 0.15)  # which stands for a skeleton that was drawn another way
    document = json.loads(Path("site/maze.json").read_text())
    del document["lengths"]
    Path("site/maze.json").write_text(json.dumps(document))
    before = InventoryFile(Path("site")).read().node
    assert "keeps its own places" in cli(*init, "--robots", 2).out
    assert json.loads(Path("site/maze.json").read_text()) == document
    after = InventoryFile(Path("site")).read()
    assert (after.node, len(after.robot)) == (before, 2)


@pytest.mark.parametrize("aisle", range(1, 7))
def test_aisles_of_any_width_have_nodes_only_at_their_ends(aisle):
    is_free = np.ones((5 * (aisle + 4) + aisle, 100), dtype=bool)
    for row in range(aisle, len(is_free) - 4, aisle + 4):
        is_free[row : row + 4, aisle:-aisle] = False
    skeleton = thin(grid_of(is_free, [(0, 50), (len(is_free) - 1, 50)]))
    assert (
        10 <= len(place_nodes(skeleton, "skeleton")) <= 12
    )  # a start or a goal may stand beside its aisle's line
