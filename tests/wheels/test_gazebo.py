"""A maze as a world for Gazebo, and the makers' Burger in it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from sim_harness.mazes.walls import cell_centre, wall_faces
from sim_harness.physics.lidar import distances_to_faces
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from tests.system_cases import system_except
from tests.test_docs import ROOT
from tests.wheels.gazebo.referee import Referee, gap_m
from tests.wheels.gazebo.trial import GAZEBO, MODELS, run_trial
from tests.wheels.slanted_mazes import write_slanted_maze


def a_grid(cli):
    return {"maze": "kruskal:5x3", "cell_size": 0.6}


def a_map(cli):
    return write_slanted_maze(".", 1, (3, 4))


def a_picture(cli):
    cli("maze", "convert", "kruskal:3x4", "small.png")
    with Image.open("small.png") as image:
        image.resize((image.width * 4, image.height * 4), Image.NEAREST).save("maze.png")
    return {"maze": "maze.png", "start": ["6,30"], "goal": ["22,6"]}


@pytest.mark.parametrize("make", system_except([a_grid, a_map, a_picture], a_grid, a_picture))
def test_the_world_has_the_physics_engines_walls_with_the_start_at_the_origin_and_north_along_x(cli, make):
    options = make(cli)
    flags = [f"--{name.replace('_', '-')}={np.ravel(value)[0]}" for name, value in options.items()][1:]
    said = cli("maze", "convert", options["maze"], "world.sdf", *flags).out
    plan = Plan.of(RunOptions(engine="physics", **options))
    maze, cell_m, world = plan.maze, plan.options.cell_size, Referee("world.sdf")
    assert f"is {cell_m:g} m" in said

    start, faces = cell_centre(maze, maze.starts[0], cell_m), wall_faces(maze, cell_m)
    assert world.goals == pytest.approx([(cell_centre(maze, maze.goals[0], cell_m) - start) / 1j], abs=1e-3)
    for cell in np.flatnonzero(maze.side_array):
        point = cell_centre(maze, cell, cell_m) + 0.05 + 0.02j
        expected_m = distances_to_faces(*(faces - point).T).min()
        assert gap_m(np.array([(point - start) / 1j]), *world.walls) == pytest.approx(expected_m, abs=0.012)


def test_a_fine_maps_curves_take_few_boards_and_its_posts_are_kept(cli):
    picture = Image.new("L", (400, 400))
    draw = ImageDraw.Draw(picture)
    draw.ellipse((10, 10, 390, 390), 255), draw.ellipse((80, 80, 320, 320), 0), draw.point((200, 20), 0)
    picture.save("ring.png")
    ends = "--start", "45,200", "--goal", "355,200", "--format", "image"
    cli("maze", "convert", "ring.png", "world.sdf", *ends, "--cell-size", 0.01)
    middles = Referee("world.sdf").walls[0]
    assert len(middles) < 100
    assert abs(middles - (1.8 - 1.55j)).min() < 0.02


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("edges.csv world.sdf --start a --goal b", "a graph has no walls"),
        ("kruskal:3x3 world.sdf --cell-size 0.18", "at least 0.38 m"),
        ("kruskal:3x3 maze.txt --cell-size 0.5", "only to a world for Gazebo"),
        ("kruskal:3x3 kept.sdf", "nothing is overwritten"),
    ],
)
def test_what_makes_no_world_is_refused(cli, arguments, words):
    Path("edges.csv").write_text("a,b\n"), Path("kept.sdf").write_text("mine")
    assert words in cli("maze", "convert", *arguments.split()).complaint
    assert sorted(map(str, Path().iterdir())) == ["edges.csv", "kept.sdf"]


@pytest.mark.system
@pytest.mark.timeout(900)
def test_the_makers_burger_finishes_the_cardboard_maze(shared):
    has_programs = (GAZEBO / "bin/gz").exists() and (ROOT / ".venv/with-ros2").exists() and shutil.which("ip")
    if not (has_programs and MODELS.exists()) or os.geteuid():
        pytest.skip("needs root, iproute2, ROS 2, and Gazebo 8 in $GAZEBO_PREFIX, as .ci/run installs them")
    maze = [shared / "mazes/built/cardboard.yaml", "--start=-4.245,-1.025", "--goal=-0.745,0.425"]
    referee, said, collected = run_trial(maze, robots=1, most_s=400)
    assert (referee.at_goal(), referee.contacts) == (["r1"], 0), said
    assert "1 of 1 robots arrived" in collected
