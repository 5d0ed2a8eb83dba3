"""The physics engine: its runs, its truthfulness, and what it refuses."""

import base64
import cmath
import math
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pytest

import waycairn
from agent_client.pilot.geometry import Pose
from agent_client.pilot.robot_spec import Velocity
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.walls import wall_faces
from sim_harness.physics.arena import WHEEL_M, Arena
from sim_harness.physics.body import PhysicsWorld
from sim_harness.physics.chassis import Chassis, Imperfections
from sim_harness.physics.lidar import Lidar
from tests.system_cases import system_except

FAN = np.radians(np.arange(360))


def on_wheels(maze="kruskal:4x4", **options):
    return waycairn.run(maze, engine="physics", **{"loops": 0.2, "robots": 3, **options})


@pytest.mark.parametrize("lanes", system_except([1, 2], 2))
def test_a_swarm_arrives_and_its_poses_show_that_nobody_touched(lanes):
    result = on_wheels(bodies=lanes, robots=4)
    summary, events = result.summary, list(result.folder.events())
    assert [summary[key] for key in ("arrived", "contacts", "wrong_exits", "wrong_nodes")] == [4, 0, 0, 0]
    assert summary["time_s"] == pytest.approx(result.last_arrival * summary["cell_size"] / 0.209, abs=0.1)
    places, gaps = {}, []
    for _, poses in groupby((each for each in events if each["event"] == "pose"), lambda each: each["step"]):
        for pose in poses:
            places[pose["robot"]] = complex(pose["x"], pose["y"]) * summary["cell_size"]
            if pose["state"] == "leaves":
                assert abs(places.pop(pose["robot"]) / summary["cell_size"] - (3.5 + 3.5j)) < 0.2
        gaps += [abs(one - other) for one, other in combinations(places.values(), 2)]
    assert 0.21 < min(gaps) < 0.6


@pytest.mark.system
@pytest.mark.parametrize("workers", [1, None])
def test_a_seed_decides_the_run_and_a_study_gives_the_same_rows(workers):
    first, again, other = (on_wheels("kruskal:3x3", robots=2, seed=seed) for seed in (1, 1, 2))
    assert list(first.folder.events()) == list(again.folder.events()) != list(other.folder.events())
    options = {"engine": "physics", "loops": 0.2, "robots": 2, "seed": 1, "seeds": 2, "csv": "rows.csv"}
    rows = waycairn.study("kruskal:3x3", workers=workers, **options).rows
    assert [{key: row[key] for key in first.summary} for row in rows] == [first.summary, other.summary]
    assert waycairn.study("kruskal:3x3", **options).reused == 2


@pytest.mark.system
@pytest.mark.parametrize(("lanes", "legs"), [(1, 20), (2, 8)])
def test_four_ferries_all_deliver_and_come_home(lanes, legs):
    result = on_wheels("kruskal:8x8", task="ferry", legs=legs, robots=4, bodies=lanes)
    assert [result.summary[key] for key in ("arrived", "wrong_exits", "wrong_nodes")] == [4, 0, 0]
    legs = [each for each in result.folder.events() if each["event"] == "leg"]
    assert result.legs_driven == len(legs)
    assert {each["robot"] for each in legs if each["leg"] == 2} == {0, 1, 2, 3}


def test_alone_it_makes_the_moves_of_the_ideal_body_and_a_second_wave_profits():
    def moves(engine):
        result = waycairn.run("kruskal:4x4", engine=engine, robots=1, bodies=1, waves=2, faults={"drop": 0.1})
        visits = (each for each in result.folder.events() if each["event"] == "visit")
        return [(each["node"], each["entry"], each["distance"], each["left"]) for each in visits]

    assert moves("physics") == moves("memory")


def test_a_maze_of_solid_cells_gets_thin_walls():
    Path("grid.txt").write_text("#####\n#S..#\n#.#.#\n#.#G#\n#####\n")
    result = on_wheels("grid.txt", loops=0, robots=1)
    assert (result.arrived, result.summary["contacts"]) == (1, 0)
    pose = next(each for each in result.folder.events() if each["event"] == "pose")
    ahead, left, behind, right = np.frombuffer(base64.b64decode(pose["scan"]), np.uint8)[::30] * 0.015
    assert [ahead, left, behind, right] == pytest.approx([0.27, 0.24, 1.21, 1.24], abs=0.06)


@pytest.fixture
def arena():
    return Arena(load_maze("kruskal:4x4", loops=1), 0.5, [(WHEEL_M, WHEEL_M)] * 2)


def roll(arena, ticks, *speeds):
    for slot, speed in enumerate(speeds):
        arena.drive(slot, speed / WHEEL_M, speed / WHEEL_M)
    for _ in range(ticks):
        arena.tick()


def test_each_touch_of_a_wall_or_a_robot_counts_once(arena):
    arena.put_down(0, Pose(0.25 + 0.25j, -1))
    for touches in 1, 2:
        roll(arena, 20, 0.2)
        assert (arena.contacts, arena.pose(0).position.real) == (touches, pytest.approx(0.115, abs=0.02))
        roll(arena, 10, -0.1)
    arena.put_down(0, Pose(0.7 + 1j, 1)), arena.put_down(1, Pose(1.3 + 1j, -1))
    roll(arena, 15, 0.2, 0.2)
    assert arena.contacts == 3


def test_the_senses_are_as_imperfect_as_documented():
    random = np.random.default_rng(0)
    arena = Arena(load_maze("kruskal:4x4", loops=1), 0.5, [Imperfections().wheels_m(random)])
    chassis = Chassis(arena, 0, {5: "here"}, 1, random)
    chassis.put_down(5)
    senses = [(chassis.sense(), arena.tick())[0] for _ in range(2003)][3:]
    ranges = np.array([each.scan.ranges_m for each in senses if each.scan])
    assert (ranges == 0).mean() == pytest.approx(0.05, abs=0.002)
    truth = Lidar(arena.faces).ranges(
        np.full(360, arena.lidar_of(0)), cmath.phase(arena.pose(0).heading) + FAN, []
    )
    assert (ranges - truth)[ranges > 0].std() == pytest.approx(0.01, abs=0.001)
    assert sum(each.tag == "here" for each in senses) / len(ranges) == pytest.approx(0.9, abs=0.03)
    assert senses[-1].odometry.stamp_s == pytest.approx(200.2 - 0.1)

    start, heading = arena.pose(0)
    for speed in [0.2] * 40 + [0] * 5:
        chassis.drive(Velocity(speed, 0)), arena.tick()
        seen = chassis.sense()
    assert seen.tag is None
    assert abs(arena.pose(0).position - start) / abs(seen.odometry.position) == pytest.approx(0.97, abs=0.01)
    drift = cmath.phase(arena.pose(0).heading / heading) - seen.odometry.yaw_rad
    assert 0.04 < abs(math.remainder(drift, math.tau)) < 0.16


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--cell-size 0.2", "at least 0.38 m"),
        ("--cell-size 0.5 --bodies 2", "at least 0.68 m"),
        ("--turn-time 1", "--turn-time does not apply"),
        ("--fault wipe=0.1", "no wipe"),
        ("--robots 101", "limit of 100"),
        ("--policy tremaux", "cannot give way"),
        ("dfs:501x500", "limit of 250,000"),
        ("edges.csv --start a --goal b", "a graph has no walls"),
    ],
)
def test_what_it_cannot_run_is_refused(cli, arguments, words):
    Path("edges.csv").write_text("source,target\na,b\n")
    assert words in cli("run", "--engine", "physics", *arguments.split()).complaint
    assert not Path("runs").exists()


def test_another_engine_refuses_its_options(cli):
    assert "need --engine physics" in cli("run", "--cell-size", 0.5).complaint


def test_a_robot_that_cannot_go_on_gives_up_and_says_why(caplog):
    assert on_wheels(robots=1, imperfection=8, labels=True).gave_up == 1
    assert "it stands still, because it reads no label" in caplog.text


def test_a_robot_knows_the_goal_by_the_label_that_it_read_and_not_by_where_it_is(monkeypatch):
    def mislaid(world, plan, log):
        plain(world, plan, log)
        world.labels[plan.maze.starts[0]] = world.labels[plan.maze.goals[0]]

    plain = PhysicsWorld.__init__
    monkeypatch.setattr(PhysicsWorld, "__init__", mislaid)
    result = on_wheels("kruskal:3x3", robots=1, labels=True)
    (visit,) = (each for each in result.folder.events() if each["event"] == "visit")
    assert (visit["ending"], visit["step"] < 1.5, result.summary["false_arrivals"]) == ("arrived", True, 1)
    assert (result.arrived, result.gave_up, result.first_arrival) == (0, 1, None)  # it only believes so


def test_a_scan_smears_as_the_robot_turns_and_the_wheels_skid_and_ignore_a_goal_above_their_limit():
    arena = Arena(load_maze("kruskal:4x4", loops=1), 0.5, [(WHEEL_M, WHEEL_M)])
    chassis = Chassis(arena, 0, {}, 1, np.random.default_rng(0))
    chassis.put_down(0)
    headings, readings = [], []
    for _ in range(12):
        headings.append(arena.pose(0).heading), readings.append(chassis.sense())
        chassis.drive(Velocity(0, 9 if len(headings) > 6 else 2.6)), arena.tick()
    counted = np.diff([each.odometry.yaw_rad for each in readings[1:]]) / 0.1
    turned = np.angle(np.divide(headings[1:], headings[:-1])) / 0.1
    assert counted == pytest.approx(2.6)
    assert turned[0] < 0.7 * turned[-1] < turned[2]

    scan = next(each.scan for each in reversed(readings) if each.scan)
    first = cmath.phase(headings[round(scan.stamp_s / 0.1)])

    def misfit(turn):
        truth = Lidar(arena.faces).ranges(
            np.full(360, arena.centre(0)), first + FAN + turn * FAN / math.tau, []
        )
        return np.median(np.abs(scan.ranges_m - truth)[scan.ranges_m > 0])

    assert misfit(0.2 * turned[-1]) < 0.6 * misfit(0)


def test_the_lidar_agrees_with_trying_every_beam_against_every_face():
    faces = wall_faces(load_maze("kruskal:9x9", loops=0.4), 0.5)
    random = np.random.default_rng(1)
    for _ in range(20):
        middle = (
            complex(*random.integers(9, size=2)) / 2 + 0.25 + 0.25j + complex(*random.uniform(-0.12, 0.12, 2))
        )
        origins = middle + np.linspace(-0.022, 0.022, 360) * np.exp(7j * random.random())
        angles = random.uniform(-3, 3) + FAN * random.uniform(0.92, 1.08)
        starts, ends = ((faces[:, end, None] - origins) / np.exp(1j * angles) for end in (0, 1))
        hits = starts.real + (ends - starts).real * starts.imag / (starts - ends).imag
        truth = hits.min(
            axis=0, where=(starts.imag * ends.imag < 0) & (hits > 0) & (hits < 3.5), initial=np.inf
        )
        assert Lidar(faces).ranges(origins, angles, []) == pytest.approx(truth)
