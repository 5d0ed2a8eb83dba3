"""Robots' maps, and robots that have a size."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sim_harness.mazes.load import load_maze
from sim_harness.mazes.skeleton import thin
from tests.floors import cluttered_room, disc_gets_through, grid_of, scanned_flat

YAML = "image: map.png\nresolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"


def save(greys, yaml=YAML):
    Image.fromarray(np.asarray(greys, dtype=np.uint8)).save("map.png")
    Path("map.yaml").write_text(yaml)
    return "map.yaml"


@pytest.mark.parametrize("rooms", [25, pytest.param(200, marks=pytest.mark.system)])
def test_the_goal_is_reachable_exactly_if_a_disc_can_get_there(rooms):
    verdicts = []
    for free, ends, radius in map(cluttered_room, range(rooms)):
        verdicts.append(thin(grid_of(free, ends), 0.05 * radius).shortest is not None)
        assert verdicts[-1] == disc_gets_through(free, ends, radius), len(verdicts) - 1
    assert rooms / 5 < sum(verdicts) < 4 * rooms / 5


@pytest.mark.parametrize("width", [4, 5])
def test_a_door_lets_through_a_robot_of_its_own_width_and_no_wider(width):
    free = np.ones((15, 31), dtype=bool)
    free[:5, 15] = free[5 + width :, 15] = False
    grid = grid_of(free, [(7, 7), (7, 23)])
    assert [thin(grid, 0.025 * width + extra).shortest is None for extra in (0, 0.001)] == [False, True]


@pytest.mark.parametrize("seed", range(5))
def test_a_speckled_flat_needs_few_boards(cli, seed):
    plan = cli("maze", "plan", save(scanned_flat(seed)), "--start", "2.8,6", "--goal", "7.3,3.2", "--json")
    assert (plan.json["robot_radius"], "a radius of 0.1 m" in plan.err) == (0.1, True)
    assert (5 <= plan.json["node_count"] <= 18, plan.json["shortest"] < 260) == (True, True)


def test_a_summary_repeats_a_run_with_the_default_robot(cli):
    greys = np.pad(np.full((30, 40), 254), 1)
    first = cli(
        "run", save(greys), "--start", "0.07,0.07", "--goal", "1.8,1.2", "--engine", "memory", "--json"
    )
    assert "is moved to 0.175,0.175" in first.err
    ends = (
        "--start",
        *first.json["start"],
        "--goal",
        *first.json["goal"],
        "--robot-radius",
        first.json["robot_radius"],
    )
    again = cli("run", "map.yaml", *ends, "--engine", "memory", "--json").json
    assert {**again, "folder": ""} == {**first.json, "folder": ""}


def test_a_narrow_maze_gets_a_smaller_robot(cli):
    greys = [[0] * 5, [0, 254, 254, 254, 0], [0, 0, 0, 254, 0], [0] * 5]
    summary = cli(
        "run", save(greys), "--start", "0.07,0.12", "--goal", "0.17,0.07", "--engine", "memory", "--json"
    ).json
    assert (summary["outcome"], summary["robot_radius"] < 0.025) == ("arrived", True)


@pytest.mark.parametrize(
    ("change", "free"),
    [
        (("", ""), [0, 0, 0, 1, 0, 1]),
        (("negate: 0", "negate: true"), [1, 1, 0, 0, 0, 0]),
        (("negate: 0", "negate: 0\nmode: RAW"), [1, 1, 0, 0, 0, 0]),
        (("negate: 0", "negate:\t0\nmode: Scale"), [0, 0, 0, 1, 0, 1]),
        (("image: map.png", "%YAML:1.0\n---\nimage: C:\\maps\\map.png"), [0, 0, 0, 1, 0, 1]),
        (("map.png\nresolution: 0.05", "~/maps/map.png\nresolution: 5e-2"), [0, 0, 0, 1, 0, 1]),
        (("0, 0, 0", "0, 0, .nan"), [0, 0, 0, 1, 0, 1]),
    ],
)
def test_the_settings_that_nav2_reads(change, free):
    grid = load_maze(save([[0, 20, 100, 200, 205, 254]], YAML.replace(*change)), needs_ends=False)
    assert grid.open_cells.ravel().tolist() == free


def test_a_place_in_unknown_space_is_called_so(cli):
    outcome = cli("maze", "info", save([[0, 205, 254]]), "--start", "0.07,0.02", "--goal", "0.12,0.02")
    assert "is in space that nobody has mapped" in outcome.complaint


def test_unknown_space_stays_unknown_in_a_negated_picture():
    grid = load_maze(save([[255, 50, 1]], YAML.replace("negate: 0", "negate: 1")), needs_ends=False)
    assert grid.open_cells.ravel().tolist() == [False, False, True]
