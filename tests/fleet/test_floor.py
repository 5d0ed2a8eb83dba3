"""A floor trial and its mishaps, with every board, robot and the operator on a host of its own."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from agent_client.trial.run import MAX_UNANSWERED
from tests.fleet.floor import MAZE, ROBOTS, Floor, journal_lines
from tests.fleet.namespaces import await_line, ip
from tests.test_docs import ROOT

pytestmark = pytest.mark.system

SET_UP = ("--maze", MAZE, "--robots", 4, "--scale", 0.18, "--unit", "m")
STEP_S = 0.05
LOCATE = """
import asyncio, sys, waycairn
async def main():
    async with waycairn.open_site("site/bundles/r1") as site:
        for tag in sys.stdin:
            print((await site.locate(tag.strip())).address, flush=True)
asyncio.run(main())
"""


@pytest.fixture
def floor(lan):
    return Floor(lan, *SET_UP)


def five_boards(floor):
    ends = [*floor.inventory.start, *floor.inventory.goal]
    return [*ends, *[each.name for each in floor.inventory.node if each.name not in ends][:3]]


def test_waiting_robots_finish_two_trials_hosted_and_two_with_five_boards(floor):
    assert len(floor.inventory.node) == 15
    floor.start_hosting()
    floor.put_down(ROBOTS, "--wait")
    for trial in (2, 3, 4, 5):
        if trial == 4:
            floor.start_hosting(five_boards(floor))
        assert floor.fleet("check", "site").out.endswith("sends off r1, r2, r3, r4\n")
        floor.fleet("start", "site")
        floor.await_arrivals()
        floor.await_waiting()
        summary = floor.collected()
        assert (summary["trial"], summary["scale"], summary["swapped"]) == (trial, 0.18, [])
        assert all(visit["acknowledged"] for visit in summary["log"])


def under_way(floor, late=()):
    """The trial has begun, and all but the `late` robots stand frozen at their first nodes or just beyond."""
    floor.start_hosting(five_boards(floor))
    floor.put_down([name for name in ROBOTS if name not in late], "--wait", step_s=STEP_S)
    floor.start_trial(floor.robots)
    for robot in floor.robots.values():
        robot.send_signal(signal.SIGSTOP)  # its body, while its program goes on


def resume(floor):
    for robot in floor.robots.values():
        robot.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("end", ["start", "goal"])
def test_a_spare_takes_over_in_mid_trial(floor, end):
    under_way(floor, late=["r3", "r4"])
    (name,) = getattr(floor.inventory, end)
    floor.robots["r1"].send_signal(signal.SIGCONT)
    floor.await_arrivals(["r1"])  # so that a journal holds a receipt from the old board
    floor.pull_plug(name)
    await_line(floor.boot("spare", name), "announced")
    floor.put_down(["r4"])
    resume(floor)
    floor.await_arrivals(["r2", "r4"])
    floor.put_down(["r3"], "--wait")
    assert ("has missed trial 2" in floor.fleet("status", "site").out) == (end == "start")
    floor.fleet("start", "site", "--again")
    floor.await_arrivals(["r3"])
    summary = floor.collected()
    assert summary["swapped"] == [name]
    assert journal_lines(4)[-1]["trial"] == summary["trial"] == 2


def test_a_spare_that_was_booted_early_is_found_once_the_old_board_is_off(floor):
    under_way(floor)
    (name,) = floor.inventory.goal
    spare = floor.boot("spare", name)
    await_line(spare, "announced")
    assert f"duplicate: {name}" in floor.fleet("check", "site", status=1).out
    floor.robots["r1"].send_signal(signal.SIGCONT)
    floor.await_arrivals(["r1"])
    floor.pull_plug(name)
    resume(floor)
    floor.await_arrivals(ROBOTS[1:])
    assert floor.collected()["swapped"] == [name]
    await_line(spare, "the only one of its name")


def test_a_robot_gets_a_new_address_and_all_boards_share_a_second_one(floor):
    under_way(floor)
    for name, board in floor.boards.items():
        space = floor.lan.space(name)
        ip("-n", space, "link", "add", "usb0", "up", "type", "veth", "peer", "usb1")
        ip("-n", space, "address", "add", "10.55.0.1/29", "dev", "usb0")
        await_line(board, "announced at 10.55.0.1")
    floor.lan.set_address("r2", "192.0.2.200")
    resume(floor)
    floor.await_arrivals()
    assert all(visit["acknowledged"] for visit in floor.collected()["log"])
    assert "15 of 15 boards answer" in floor.fleet("status", "site").out
    floor.fleet("start", "site")


def test_stop_halts_every_robot_whatever_its_trial_and_a_cut_halts_one_soon(lan):
    floor = Floor(lan, "--maze", "kruskal:12x12", "--robots", 4)
    floor.start_hosting()
    floor.put_down(["r1", "r2"], "--wait", step_s=STEP_S)
    floor.put_down(["r3"], "--trial", 77, "--policy", "random", step_s=STEP_S)
    floor.start_trial(["r1", "r2"])
    floor.fleet("stop", "site")
    for name in ("r1", "r2", "r3"):
        await_line(floor.robots[name], "the trial has been stopped")
    assert floor.fleet("collect", "site", "journals", "--json").json["outcome"] == "stopped"

    floor.put_down(["r4"], "--wait", "--policy", "random", step_s=STEP_S)
    floor.start_trial(["r4"])
    lan.unplug("r4")
    assert "no node has answered" in await_line(floor.robots["r4"], "has halted")
    assert sum(not visit["answered"] for visit in journal_lines(4)) == MAX_UNANSWERED


def test_a_dead_board_is_used_again_when_it_is_back(floor):
    floor.start_hosting(["n02"])
    robot = floor.lan.start("r1", sys.executable, "-c", LOCATE, fed=True)

    def is_found():
        print("n02", file=robot.stdin, flush=True)
        return robot.stdout.readline().startswith("tcp://")

    assert is_found()
    floor.pull_plug("n02")
    assert not is_found()
    await_line(floor.boot("spare", "n02"), "announced")
    assert any(is_found() for _ in range(3))


def test_a_site_of_0_2_0_works_unchanged(lan):
    shutil.copytree(ROOT / "tests/samples/site-1", "site")
    for path in Path("site").rglob("*.key"):
        path.chmod(0o600)  # git keeps no modes
    before = {path: path.read_bytes() for path in Path("site").rglob("*") if path.is_file()}
    floor = Floor(lan)
    floor.start_hosting(["n01"])
    floor.put_down(["r1", "r2"], "--wait")
    floor.fleet("start", "site")
    floor.await_arrivals()
    assert floor.collected()["scale"] == 1
    assert all(path.read_bytes() == content for path, content in before.items())
