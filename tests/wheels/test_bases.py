"""The pilot on bases as they really are: they skid, have clocks of their own, and have to be stopped."""

import cmath
import logging
import math
from collections import deque
from types import SimpleNamespace

import pytest

from agent_client.drivers.interface import DriverError, Manner, Sighting
from agent_client.drivers.pilot_log import PilotLog
from agent_client.drivers.ros2_messages import BatteryGauge
from agent_client.pilot.robot_spec import STILL
from sim_harness.mazes.generators import generate
from tests.system_cases import system_except
from tests.wheels.plane import TICK_S, Plane
from tests.wheels.test_pilot import corridor, wander

PATIENT = Manner(99, 99, 99, None)
MID_SWEEP_S = 0.1  # the plane stamps a scan with the end of its sweep


def maze_plane(seed, **options):
    return Plane(generate("kruskal", 4, 4, seed, 0.3), pitch=0.5, wall=0.02, site="places", **options)


def skewed(plane, skew_s):
    plane.mangle = lambda scan: scan._replace(stamp_s=scan.stamp_s + skew_s)
    return plane


def delayed(plane, scans):
    queue = deque([None] * scans)
    plane.mangle = lambda scan: queue.append(scan) or queue.popleft()
    return plane


@pytest.mark.parametrize("grip", system_except([0.6, 1.1, 2.5], 1.1))
def test_a_robot_that_skids_learns_to_turn_gently(grip):
    plane = maze_plane(2)
    plane.grip = grip
    wander(plane, 8)
    assert plane.pilot.skids
    plane.skidded = 0
    for _ in range(4):
        plane.follow(plane.pilot.sighting.entry)
    assert plane.skidded < 0.5  # radians, in four about-turns


def test_a_robot_with_grip_turns_sharply_until_the_floor_becomes_slippery():
    plane = maze_plane(0)
    wander(plane, 8)
    assert not plane.pilot.skids
    plane.grip = 1.1
    tags = [plane.follow(plane.pilot.sighting.entry).tag for _ in range(4)]
    assert (tags[:2], str(plane.cell), plane.pilot.skids) == (tags[2:], tags[-1], True)


@pytest.mark.parametrize("cells", system_except([2, 3, 4, 5], 2))
def test_a_skid_does_not_turn_the_map(cells):
    plane = Plane(corridor(cells), site="places")
    plane.look()

    def offset_rad():
        return cmath.phase(plane.pilot._tasks.around.pose.heading / cmath.rect(1, plane.heading))

    before_rad = offset_rad()
    for turns in range(6):
        plane.grip = 1.1 if turns > 3 else math.inf
        plane.follow(plane.pilot.sighting.exits[0])
    assert plane.pilot.skids
    assert offset_rad() == pytest.approx(before_rad, abs=0.04)


@pytest.mark.parametrize("skew_s", system_except([-2, -0.5, 0.5, 2, 1.7e9, -99], -0.5, 2))
def test_a_skew_between_the_clocks_is_measured(skew_s):
    plane = skewed(maze_plane(1, told_yaw=None), skew_s)
    wander(plane, 4)
    assert plane.pilot.skew_s == pytest.approx(skew_s + MID_SWEEP_S, abs=0.06, rel=0)


@pytest.mark.system
@pytest.mark.parametrize("skew_s", [-0.33, -0.2, 0.05, 0.15])
def test_a_skew_that_may_be_a_lidars_own_delay_does_no_harm(skew_s):
    wander(skewed(maze_plane(1), skew_s), 10)


def test_scans_that_come_late_are_not_taken_for_a_skew():
    plane = delayed(maze_plane(1), 2)
    wander(plane, 4)
    assert plane.pilot.skew_s == pytest.approx(MID_SWEEP_S, abs=0.06)


def test_it_does_not_drive_on_scans_that_come_two_seconds_late():
    plane = delayed(Plane(corridor(4), site="places"), 10)
    start = plane.position
    with pytest.raises(DriverError, match="no fresh scan"):
        plane.look(), plane.follow(0)
    assert abs(plane.position - start) < 0.01


@pytest.mark.parametrize("skew_s", [-2, 0.7])
def test_a_clock_may_be_set_while_it_drives(skew_s):
    plane = Plane(corridor(8), site="places")
    plane.look(), plane.follow(0, seconds=3)
    assert skewed(plane, skew_s).run() == Sighting("7", [180], 180, 7)
    assert plane.pilot.skew_s == pytest.approx(skew_s + MID_SWEEP_S, abs=0.06)


def test_an_emergency_stop_holds_it_at_once_and_for_any_time():
    plane = Plane(corridor(4), site="places")
    plane.look(), plane.follow(0, seconds=3)
    plane.pilot.is_held = True
    plane.tick()
    assert (plane.commands[-1], plane.pilot.why_still) == (STILL, "its emergency stop is set")
    plane.run(0.2)
    held_at = plane.position
    assert (plane.run(35), plane.position) == (None, held_at)
    plane.pilot.is_held = False
    assert plane.run() == Sighting("3", [180], 180, 3)


def block(plane):
    plane.discs = [(plane.position + 0.4j, 0.035)]


def switch_motors_off(plane):
    plane.drive_motors = lambda forward, turning: (0, 0)


def lose_scans(plane):
    plane.mangle = lambda scan: None


@pytest.mark.parametrize(
    ("hinder", "words"),
    [(block, "waits for a robot"), (switch_motors_off, "are its motors on?"), (lose_scans, "no fresh scan")],
)
def test_it_never_stands_still_without_saying_why(caplog, hinder, words):
    plane = Plane(corridor(6), site="places")
    plane.look(), plane.follow(0, PATIENT, seconds=3)
    log = PilotLog(plane.pilot)
    hinder(plane)
    for _ in range(round(8 / TICK_S)):
        plane.tick(), log.update(plane.ticks * TICK_S)
    ((_, level, said),) = caplog.record_tuples
    assert (level, said.startswith("the robot stands still: "), words in said) == (
        logging.WARNING,
        True,
        True,
    )


def test_shut_into_a_dead_end_it_says_so_again_and_again(caplog):
    plane = Plane(corridor(4, start=1, goal=0), site="places")
    plane.look(), plane.follow(0, seconds=0)
    log = PilotLog(plane.pilot)
    while plane.ticks * TICK_S < 55:
        if plane.position.imag > 2.65 * plane.pitch:
            plane.discs = [(2j * plane.pitch, 0.035)]
        plane.tick(), log.update(plane.ticks * TICK_S)
    assert ["waits for a robot" in each for each in caplog.messages] == [True, True]


@pytest.mark.parametrize(
    ("readings", "capacity", "percent"),
    [
        ([(10.51, 0.8)], 1.8, 0.8),
        ([(12.0, 83.3)], 1.8, 83.3),
        ([(12.5, 111)], 1.8, 100),
        ([(10.3, 3.3)], 1.8, 0),
        ([(15.6, 0.8)], 1.8, 80),
        ([(10.0, 0.8)], 5, 80),
        ([(16.8, 1.01)], 0, 100),
        ([(0, 2), (0, 0.8)], 0, 0.8),
        ([(12, math.nan)], math.nan, None),
    ],
)
def test_a_battery_is_shown_in_percent_whichever_way_the_base_counts(readings, capacity, percent):
    gauge = BatteryGauge()
    for voltage, percentage in readings:
        gauge.take(SimpleNamespace(voltage=voltage, percentage=percentage, design_capacity=capacity))
    assert gauge.percent == pytest.approx(percent)
