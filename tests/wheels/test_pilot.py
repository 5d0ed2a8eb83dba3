"""The pilot alone, with odd lidars and things in its way."""

import cmath
import math
import random
from dataclasses import replace

import numpy as np
import pytest

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.pilot.exits import name_bearings
from agent_client.pilot.geometry import Pose
from agent_client.pilot.odometry import Reckoning
from agent_client.pilot.robot_spec import STILL, RobotSpec
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.generators import generate
from sim_harness.mazes.grid import Grid
from tests.system_cases import system_except
from tests.wheels.plane import RADIUS_M, Plane


def corridor(cells, start=0, goal=-1):
    """From south to north."""
    grid = Grid.of_open_cells("text", np.ones((cells, 1), bool), CoordinateFrame())
    return replace(grid, starts=(start,), goals=(goal % cells,))


def wander(plane, passages):
    """Every sighting must be what the ideal body of the other engines senses."""
    layout, node, choices = plane.layout, 0, random.Random(1)
    assert plane.look() == Sighting(str(layout.cell[0]), layout.labels(0))
    for _ in range(passages):
        taken = choices.choice(layout.exits(node))
        node = layout.target[taken]
        truth = (
            str(layout.cell[node]),
            layout.labels(node),
            layout.label[layout.back[taken]],
            layout.length[taken],
        )
        seen = plane.follow(layout.label[taken])
        if not plane.pilot.site.is_grid:  # it gives metres, and has cut the corners
            assert 0.65 < seen.distance / plane.pitch / layout.length[taken] < 1.1
            seen = replace(seen, distance=layout.length[taken])
        assert seen == Sighting(*truth)
        assert plane.cell == layout.cell[node]


def with_runs_of_zeros(plane):
    def mangle(scan):
        first = plane.random.integers(len(scan.ranges_m))
        scan.ranges_m.put(range(first, first + len(scan.ranges_m) // 5), 0, mode="wrap")
        scan.ranges_m[::17], scan.ranges_m[5::23] = np.nan, np.inf
        return scan

    plane.mangle = mangle
    return plane


ROBOTS = {
    "plain": {},
    "mounted backward": {"yaw": 180, "told_yaw": None, "beams": range(220, 270)},
    "mounted sideways, off the axle": {"yaw": 90, "told_yaw": None, "ahead": -0.05},
    "mounted askew": {"yaw": 30, "told_yaw": 30, "ahead": 0.04},
    "clockwise and dense": {"span": -360, "beams": (1100,)},
    "blind behind": {"span": 220, "told_yaw": None},
    "wide, with a gap behind": {"span": 270, "pitch": 1.4, "wall": 0.012},
    "told the pitch for the width": {"told": 0.55},
    "narrow": {"pitch": 0.39, "wall": 0.012, "yaw": 270, "told_yaw": None},
    "wide": {"pitch": 1.0, "wall": 0.1},
}


@pytest.mark.parametrize("site", ["places", pytest.param("grid", marks=pytest.mark.system)])
@pytest.mark.parametrize("kind", system_except(ROBOTS, "plain", "mounted backward"))
def test_it_senses_what_the_ideal_body_would(kind, site):
    wander(with_runs_of_zeros(Plane(generate("kruskal", 4, 4, len(kind), 0.3), site=site, **ROBOTS[kind])), 7)


@pytest.mark.parametrize("seed", system_except(range(3), 0))
def test_labels_alone_will_do_where_it_is_told_nothing_of_the_maze(seed):
    plane = Plane(generate("kruskal", 4, 4, seed), site="unknown")
    wander(plane, 7)


@pytest.mark.system
@pytest.mark.parametrize("site", ["grid", "unknown"])
def test_a_camera_ahead_of_the_body_that_sees_little_floor_will_do(site):
    plane = Plane(generate("kruskal", 4, 4, 7), site=site)
    plane.sees_label = lambda offset: abs(offset.real - 0.1) < 0.03 and abs(offset.imag) < 0.055
    plane.position, plane.heading = plane.centre(0) - 0.08j, math.pi / 2
    wander(plane, 7)


@pytest.mark.parametrize(
    "pitch", system_except([0.55, 1.2], 0.55), ids=["small", "longer than the lidar's range"]
)
def test_it_crosses_an_open_area(pitch):
    wander(Plane(generate("kruskal", 3, 5, 0, 1), pitch), 12)


def test_it_counts_the_cells_of_a_corridor_whose_ends_are_out_of_sight():
    """With one wall in sight the pitch cannot be measured, so here the walls are as thick as the pilot guesses."""
    plane = Plane(corridor(18), wall=0.02)
    plane.look()
    assert plane.follow(0) == Sighting("17", [180], 180, 17)


def test_a_scan_needs_no_stamp():
    plane = Plane(generate("kruskal", 4, 4, 2, 0.3))
    plane.mangle = lambda scan: scan._replace(stamp_s=0)
    wander(plane, 4)


def test_odometry_that_jumps_back_to_zero_moves_nothing():
    plane = Plane(corridor(4))
    plane.look(), plane.follow(0, seconds=3)
    plane.wheels = Reckoning(0, 0j, 0)
    assert plane.run() == Sighting("3", [180], 180, 3)


STALE = {
    "none": lambda scan: None,
    "repeated": lambda scan: scan._replace(stamp_s=101),
    "late": lambda scan: scan._replace(stamp_s=scan.stamp_s - 2),
    "empty": lambda scan: scan._replace(ranges_m=np.zeros(360)),
}


@pytest.mark.parametrize("kind", STALE)
def test_it_stops_while_scans_are_stale_and_then_goes_on(kind):
    plane = Plane(corridor(6))
    plane.look(), plane.follow(0, Manner(9, 9, 9, None), seconds=3)
    sound, plane.mangle = plane.mangle, STALE[kind]
    plane.run(1)
    assert (plane.commands[-1].forward, bool(plane.pilot.trouble)) == (0, True)
    plane.mangle = sound
    assert plane.run() == Sighting("5", [180], 180, 5)


@pytest.mark.parametrize("kind", ["none", "empty"])
def test_without_scans_it_gives_up_and_says_why(kind):
    plane = Plane(corridor(6))
    plane.look()
    plane.mangle = STALE[kind]
    with pytest.raises(DriverError, match=r"no fresh scan|nothing new ahead"):
        plane.follow(0)
    assert plane.pilot.step(1e3) == STILL


@pytest.mark.parametrize("size", [RADIUS_M, 0.035], ids=["its body", "its lidar"])
@pytest.mark.parametrize("cells", [0.65, 1, 2.5, 2.56])
def test_a_robot_in_the_way_is_no_wall(size, cells):
    plane = Plane(corridor(5))
    plane.discs = [(cells * plane.pitch * 1j, size)]
    assert plane.look().exits == [0]
    assert plane.follow(0) == Sighting("0", [0], blocked=True)
    assert plane.closest + size > 2 * RADIUS_M
    plane.discs = []
    assert plane.follow(0) == Sighting("4", [180], 180, 4)


@pytest.mark.parametrize("cells", [1.3, 2.5, 2.56])
def test_two_burgers_that_meet_have_room_to_turn_round(cells):
    lidar_behind_axle, tail, drift = 0.032, math.hypot(0.102, 0.07), 0.02
    plane = Plane(corridor(5), ahead=-lidar_behind_axle)
    others_lidar = cells * plane.pitch * 1j
    plane.discs = [(others_lidar, 0.035)]
    plane.look(), plane.follow(0, Manner(9, 9, 9, None), seconds=12)
    assert plane.pilot.state == "waits"
    between_axles = abs(others_lidar - plane.position) - lidar_behind_axle
    assert between_axles > 2 * (tail + drift)


def test_it_stops_for_a_stick_that_appears_just_ahead_and_drives_on_when_that_is_gone():
    plane = Plane(corridor(5))
    plane.look(), plane.follow(0, Manner(9, 9, 9, None), seconds=3)
    plane.discs = [(plane.position + 0.05 + 0.25j, 0.01)]
    assert (plane.run(3), plane.pilot.state) == (None, "waits")
    plane.discs = []
    assert plane.run().tag == "4"


def test_stepping_aside_goes_one_cell_in_and_back():
    plane, furthest = Plane(corridor(5)), 0
    plane.look(), plane.follow(0, Manner(1, 1, 1, aside=1), seconds=0)
    while not plane.run(0.5):
        furthest = max(furthest, plane.cell)
    assert (furthest, plane.pilot.sighting) == (1, Sighting("0", [0], blocked=True))


def test_a_label_that_is_read_late_is_not_passed():
    plane = Plane(corridor(6, goal=3))
    take = plane.pilot.take_tag
    plane.pilot.take_tag = lambda tag, now_s: (
        (tag == "0" or plane.position.imag > 3.1 * plane.pitch) and take(tag, now_s)
    )
    plane.look()
    assert plane.follow(0) == Sighting("3", [0, 180], 180, 3)
    assert math.isclose(plane.position.imag, 3 * plane.pitch, abs_tol=0.1)


def test_it_waits_to_be_put_down_on_a_label():
    plane = Plane(corridor(4))
    start, plane.position = plane.position, plane.centre(1)
    plane.pilot.look_round()
    assert (plane.run(5), plane.position) == (None, plane.centre(1))
    assert "no label" in plane.pilot.trouble
    plane.position = start
    assert plane.run() == Sighting("0", [0])


def test_it_stops_when_it_is_carried_out_of_the_maze():
    plane = Plane(corridor(8))
    plane.look(), plane.follow(0, seconds=2)
    plane.mangle = lambda scan: scan._replace(ranges_m=plane.random.uniform(1, 3, 360))
    plane.run(3)
    assert (plane.commands[-1], plane.pilot.trouble) == (STILL, "it sees no walls of a maze")


def test_it_stops_when_the_lidar_repeats_its_last_scan_with_new_stamps():
    plane = Plane(corridor(3))
    plane.look(), plane.follow(0, seconds=2)
    last = plane.scan(0)
    plane.mangle = lambda scan: last._replace(stamp_s=scan.stamp_s)
    plane.run(10)
    assert (plane.commands[-1], plane.pilot.trouble) == (STILL, "its lidar shows nothing new ahead")


@pytest.mark.parametrize(("width", "told"), [(0.48, 0.6), (0.73, 0.48), (0.48, 0.96)])
def test_a_wrong_width_is_named(width, told):
    plane = Plane(corridor(3), width + 0.02, 0.02, told=told)
    plane.pilot.look_round()
    assert plane.run(5) is None
    assert f"{width:.2f} m apart" in plane.pilot.trouble


def test_it_waits_while_it_stands_crooked():
    plane = Plane(corridor(3))
    plane.heading += math.radians(45)
    plane.pilot.look_round()
    assert (plane.run(5), plane.pilot.trouble) == (None, "it stands crooked; turn it to face north")
    plane.heading -= math.radians(45)
    assert plane.run().exits == [0]


@pytest.mark.system
def test_a_fast_robot_keeps_to_what_its_lidar_can_follow():
    wander(Plane(generate("kruskal", 4, 4, 2, 0.3), spec=RobotSpec(speed_m_s=0.5)), 7)


@pytest.mark.system
def test_walls_that_a_turn_smears_are_no_robots():
    plane, seen = Plane(generate("kruskal", 4, 4, 4, 0.3), pitch=0.7), []

    def watch(scan):
        around = plane.pilot._tasks.around
        seen.extend(around.others.in_sight if around and around.alignment else ())
        return scan

    plane.mangle = watch
    wander(plane, 10)
    assert seen == []


def carry(plane, cell, degrees=90):
    plane.position, plane.heading = plane.centre(cell), math.radians(degrees)


def test_it_is_lost_when_it_is_carried_elsewhere_and_reports_no_node():
    plane = Plane(generate("kruskal", 4, 4, 2, 0.3), site="places")
    plane.follow(plane.look().exits[0], seconds=1)
    carry(plane, 10, 50)
    with pytest.raises(DriverError, match=r"is lost, and has halted: .* has it been moved"):
        plane.run()
    assert (plane.pilot.sighting, plane.pilot.step(1e3)) == (None, STILL)


# A corridor runs north from the start, with a side branch in each of two cells. The goal is at its end.
COMB = np.array([[1, 0], [1, 1], [1, 0], [1, 0], [1, 1], [1, 0], [1, 0]], bool)


def comb(**more):
    grid = Grid.of_open_cells("text", COMB, CoordinateFrame())
    return Plane(replace(grid, starts=(0,), goals=(12,)), site="places", **more)


def test_put_down_in_the_wrong_cell_it_is_lost_at_the_first_junction():
    plane = comb()
    carry(plane, 2)
    plane.look()
    with pytest.raises(DriverError, match=r"is lost.*where the site has no node"):
        plane.follow(0)


def test_it_is_lost_among_walls_that_are_not_on_the_sites_grid():
    plane = Plane(corridor(8), site="places")
    plane.look(), plane.follow(0, seconds=1)
    plane.pilot._tasks.around.alignment.observe_east(cmath.rect(1, 0.6), 1e-4)  # as if the corridor had bent
    with pytest.raises(DriverError, match=r"is lost.*do not stand on the site's grid"):
        plane.run()


def test_a_label_sets_it_right():
    plane = comb(labels=True)
    carry(plane, 2)
    plane.look()
    assert plane.follow(0).tag == "4"
    plane.has_labels = False
    assert [plane.follow(0).tag, plane.follow(0).tag] == ["10", "12"]


def test_a_pose_from_outside_tells_where_it_starts_and_which_way_it_faces_and_leaves_the_cells_their_size():
    plane, tick = comb(), Plane.tick

    def tick_with_pose():
        tick(plane)
        now_s = 100 + plane.ticks * 0.05
        plane.pilot.take_pose(Pose(plane.position, np.exp(1j * plane.heading)), now_s, now_s)

    plane.tick = tick_with_pose
    carry(plane, 4, 185)
    assert plane.look() == Sighting("4", [0, 90, 180])
    assert plane.follow(0) == Sighting("10", [0, 90, 180], 180, 3)
    assert abs(plane.pilot._tasks.around.alignment.axis) == pytest.approx(plane.pitch, rel=0.03)


def test_without_labels_it_waits_at_the_start_only_once_it_has_been_carried_back():
    plane = comb()

    def idle(seconds):
        for _ in range(seconds * 20):
            plane.tick()
        return plane.pilot.waiting_at(100 + plane.ticks * 0.05)

    assert [idle(1), idle(2)] == [None, "0"]
    plane.look(), plane.follow(0), plane.pilot.halt()
    assert idle(5) is None
    carry(plane, 0)
    assert [idle(1), idle(2)] == [None, "0"]


@pytest.mark.parametrize(
    ("bearings", "known", "labels"),
    [
        ([88, 181, 2], [], [90, 180, 0]),
        ([44.6, 140, 300], [], [45, 140, 300]),
        ([52, 133, 309], [45, 140, 300], [45, 140, 300]),
        ([75, 40], [30, 64], [64, 30]),
        ([350, 10], [], [0, 10]),
        ([355, 200], [20], [20, 180]),
    ],
)
def test_an_exit_keeps_the_label_that_others_gave_it(bearings, known, labels):
    assert name_bearings(bearings, known, (0, 90, 180, 270)) == labels
