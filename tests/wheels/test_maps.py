"""Robots with wheels on maps and pictures, and what a site that is made from one tells its robots and nodes."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import waycairn
from agent_client.pilot.geometry import Pose
from agent_client.pilot.site_places import SitePlaces
from node_daemon.protocol.site import RobotBundle
from sim_harness.mazes.walls import wall_faces
from sim_harness.physics.arena import Arena
from sim_harness.physics.body import PhysicsWorld
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.viewer.recording import Recording
from tests.system_cases import system_except
from tests.wheels.slanted_mazes import write_slanted_maze

MISHAPS = ("contacts", "wrong_nodes", "wrong_exits")


def on_wheels(robots=1, **options):
    result = waycairn.run(engine="physics", robots=robots, **options)
    assert (result.arrived, *map(result.summary.get, MISHAPS)) == (robots, 0, 0, 0)
    return result


def legs_of(result):
    visits = (each for each in result.folder.events() if each["event"] == "visit")
    return [(each["node"], each["exits"], each["entry"], each["left"]) for each in visits]


def draw_map(walls, size=(4, 3), posts=(), yaw=0):
    """Write a ROS map of a closed floor with these walls and posts, in metres, at 2 cm a pixel."""
    picture = Image.new("L", (round(size[0] * 50), round(size[1] * 50)), 254)
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, picture.width - 1, picture.height - 1), outline=0, width=2)
    for wall in walls:
        draw.line([(50 * x, picture.height - 50 * y) for x, y in wall], 0, 2)
    for x, y in posts:
        draw.circle((50 * x, picture.height - 50 * y), 1.5, 0)
    picture.save("floor.png")
    settings = (
        f"resolution: 0.02\norigin: [0, 0, {yaw}]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    Path("floor.yaml").write_text("image: floor.png\n" + settings)
    return "floor.yaml"


# Each but the first of these mazes once led the pilot astray.
SLANTED = {
    "plain": 100,
    "a wall seen end on": 102,
    "a corner that looks like an arm": 123,
    "two nodes close together": 128,
    "a start in a room": 201,
    "a hall wider than the lidar's range": 225,
    "a niche that the plan leaves out": 229,
    "a fork before an exit's mouth": 298,
    "a mouth in a bend": 358,
    "a mouth whose walls are not mapped yet": 927,
    "a mouth just past the end of a wall": 933,
}


@pytest.mark.parametrize("kind", system_except(SLANTED, "plain", "a start in a room"))
def test_a_lone_robot_finishes_a_slanted_maze(kind):
    on_wheels(seed=SLANTED[kind], **write_slanted_maze(".", SLANTED[kind]))


@pytest.mark.parametrize("labels", [False, True])
def test_it_makes_the_moves_of_the_ideal_body_and_counts_the_same_steps(labels):
    options = write_slanted_maze(".", 3, (4, 4)) | {"policy": "cairn"}
    result, ideal = on_wheels(labels=labels, **options), waycairn.run(engine="memory", robots=1, **options)
    assert legs_of(result) == legs_of(ideal)
    assert 0.75 < result.distance / ideal.distance < 1.1


def test_a_gap_that_the_plan_has_but_is_too_tight_for_the_pilot_is_a_dead_end():
    maze = draw_map([[(0, 0.6), (1.06, 0.6)], [(1.34, 0.6), (2.4, 0.6)]], (3, 1.2))
    result = on_wheels(maze=maze, start="0.3,0.3", goal="0.3,0.9")
    assert result.distance > 1.5 * result.shortest


def test_by_labels_alone_three_robots_agree_on_exits_at_odd_angles(monkeypatch):
    monkeypatch.setattr(PhysicsWorld, "site_places", lambda *_: SitePlaces())
    monkeypatch.setattr(PhysicsWorld, "mouths", lambda _: {})
    # Three corridors of 0.6 m meet at the centre, at bearings of 45, 165 and 285 degrees.
    centre, walls = 2 + 2j, []
    for bearing in 45, 165, 285:
        along = 1j * np.exp(-1j * math.radians(bearing))
        corners = centre + along * np.array([0.18 + 0.31j, 1.7 + 0.31j, 1.7 - 0.31j, 0.18 - 0.31j])
        walls.append([(each.real, each.imag) for each in corners])
    options = {"start": "2.36,0.65", "goal": "0.65,2.36", "robots": 3, "labels": True}
    result = waycairn.run(draw_map(walls, (4, 4)), engine="physics", **options)
    assert (result.arrived, result.summary["contacts"], result.summary["wrong_nodes"]) == (3, 0, 0)
    seen = [tuple(exits) for _, exits, _, _ in legs_of(result) if len(exits) == 3]
    assert len(seen) >= 3
    assert set(seen) == {seen[0]}
    assert seen[0] == pytest.approx((45, 165, 285), abs=20)


def winding_corridor(turns, length):
    """Draw a corridor of 0.56 m that has no junction, and goes on past its goal."""
    walls = [
        [(0.6 * (row % 2 == 0), 0.6 * row), (length - 0.6 * (row % 2), 0.6 * row)]
        for row in range(1, turns + 1)
    ]
    return draw_map(walls, (length, 0.6 * (turns + 1)))


def put_down_askew(monkeypatch, degrees):
    plain, heading = Arena.put_down, 1j * np.exp(1j * math.radians(degrees))
    monkeypatch.setattr(
        Arena, "put_down", lambda arena, slot, pose: plain(arena, slot, Pose(pose[0], heading))
    )


@pytest.mark.parametrize("degrees", system_except([-9, 9], 9))
def test_put_down_askew_it_stops_at_a_goal_in_a_corridor_without_junctions(monkeypatch, degrees):
    put_down_askew(monkeypatch, degrees)
    result = on_wheels(maze=winding_corridor(2, 4), start="0.3,0.3", goal="3.3,1.5")
    assert result.distance < result.shortest


def test_the_viewer_shows_a_robot_where_it_is_on_a_map_with_a_margin():
    maze = draw_map([], (1.5, 0.6))
    margin = Image.new("L", (200, 150), 205)
    margin.paste(Image.open("floor.png"), (50, 20))
    margin.save("floor.png")
    recording = Recording(on_wheels(maze=maze, start="1.3,2.3", goal="2.2,2.3").folder)
    recording.catch_up()
    first = recording.columns["body_x"][0], recording.columns["body_y"][0]
    assert math.dist(first, recording.floor.starts[0]) < 2


def test_three_robots_share_corridors_whose_width_changes():
    maze = draw_map(
        [[(0.45, 0), (0.45, 1.6)], [(0.45, 2.1), (2.6, 1.9), (2.6, 0.9)], [(1.6, 0), (1.5, 1.2)]], (3.2, 2.6)
    )
    on_wheels(3, maze=maze, start="0.24,0.3", goal="2.2,0.4")


@pytest.mark.system
@pytest.mark.parametrize("robots", [1, 2])
def test_it_drives_round_posts(robots):
    maze = draw_map([], (4, 1.1), posts=[(1.2, 0.55), (2, 0.5), (2.8, 0.62)])
    on_wheels(robots, maze=maze, start="0.4,0.55", goal="3.6,0.55")


@pytest.mark.system
def test_it_goes_on_between_pillars_that_the_plan_leaves_out():
    corners = [(x, y) for x in (1.3, 2.4, 3.5) for y in (1.1, 2.2)]
    pillars = [
        [(x + dx, y + dy) for dx, dy in ((0, 0), (0.25, 0), (0.25, 0.25), (0, 0.25), (0, 0))]
        for x, y in corners
    ]
    on_wheels(maze=draw_map(pillars, (5, 3.5)), start="0.4,1.75", goal="4.6,1.75")


@pytest.mark.system
def test_a_picture_is_scaled_to_suit_the_robots():
    draw_map([[(0.3, 0), (0.3, 0.6)], [(0.6, 0.9), (0.6, 0.3)]], (0.9, 0.9))
    result = on_wheels(maze="floor.png", format="image-plain", start="8,38", goal="38,6")
    assert 0.03 < result.summary["cell_size"] < 0.05


def test_a_map_that_is_too_narrow_or_too_wide_is_refused_with_the_cure(cli):
    maze = draw_map([[(0.2, 0), (0.2, 0.6)]], (0.4, 0.8))
    ends = "--start", "0.11,0.15", "--goal", "0.3,0.15"
    assert "a larger --cell-size than 0.02" in cli("run", maze, *ends, "--engine", "physics").complaint
    assert (
        "give a smaller --cell-size"
        in cli("run", maze, *ends, "--engine", "physics", "--cell-size", 2).complaint
    )


def test_walls_stand_where_the_map_has_them():
    options = RunOptions(engine="physics", **write_slanted_maze(".", 4))
    maze, cell_m = (plan := Plan.of(options)).maze, plan.options.cell_size
    starts, ends = wall_faces(maze, cell_m).T / cell_m
    middles, normals = (starts + ends) / 2, 1j * (ends - starts) / abs(ends - starts)

    def is_open(points):
        return maze.open_cells[points.imag.astype(int), points.real.astype(int)]

    assert is_open(middles + normals).mean() > 0.97
    assert (~is_open(middles - 0.5 * normals)).mean() > 0.85


def test_a_robot_that_is_put_down_a_quarter_turn_off_is_lost_and_writes_nothing(monkeypatch, caplog):
    put_down_askew(monkeypatch, 90)
    maze = draw_map([[(0, 0.6), (2.4, 0.6)]], (3, 1.2))
    result = waycairn.run(maze, start="0.4,0.3", goal="0.4,0.9", engine="physics", robots=2)
    assert (result.gave_up, result.visits) == (2, 0)
    assert "the robot is lost, and has halted: the walls here do not fit the exits of the node" in caplog.text


def bundle_of(name):
    return json.loads(next(Path("site/bundles", name).glob("*.json")).read_text())


@pytest.mark.parametrize("yaw", [0, 0.5])
def test_a_site_on_a_map_tells_robots_its_places_and_each_node_its_own_exits(cli, yaw):
    maze = draw_map(
        [[(0, 0.6), (1.2, 0.6)], [(1.8, 0.6), (3, 0.6)], [(1.2, 0.6), (1.2, 2)], [(1.8, 0.6), (1.8, 2)]],
        (3, 2),
        yaw=yaw,
    )
    turn = np.exp(1j * yaw)
    start, goal = (f"{each.real:.3f},{each.imag:.3f}" for each in (turn * (0.3 + 0.3j), turn * (1.5 + 1.7j)))
    cli("fleet", "init", "site", "--maze", maze, "--start", start, "--goal", goal, "--robots", 2)
    robot, junction = bundle_of("r1"), bundle_of("n02")
    places = robot["places"]
    assert set(places) == {"positions", "starts", "facing_deg", "is_grid", "cell_m"}
    assert (places["starts"], places["facing_deg"]) == (
        [bundle_of("n01")["eui64"]],
        round(90 + math.degrees(yaw), 2),
    )
    assert complex(*places["positions"][junction["eui64"]]) / turn == pytest.approx(1.5 + 0.38j, abs=0.05)
    bearings = sorted(
        round(np.angle(complex(x, y) / turn, deg=True) / 90) % 4 for _, x, y in junction["mouths"]
    )
    assert bearings == [0, 1, 2]

    cli("fleet", "revoke", "site", "r2", "--deadline", 0.01)
    assert (bundle_of("r1")["places"], bundle_of("n02")["mouths"]) == (places, junction["mouths"])
    assert "the robots and the boards" in cli("fleet", "init", "site", "--maze", "dfs:3x3").out
    assert "mouths" not in bundle_of("n02")


def test_a_grid_has_places_in_cells_and_a_site_without_a_maze_has_none(cli):
    cli("fleet", "init", "site", "--nodes", 2, "--robots", 1)
    assert "places" not in bundle_of("r1")
    cli("fleet", "init", "site", "--maze", "dfs:3x3", "--scale", 50, "--unit", "cm")
    places = RobotBundle(**bundle_of("r1")).places
    assert (places.is_grid, places.cell_m, places.positions[places.starts[0]]) == (True, 0.5, (0, 0))
