"""A watcher that is left running stays true: between trials, across a rebuilt maze, and when it ends."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from tests.fleet.forking import Forked, output_of
from tests.fleet.namespaces import await_line
from tests.fleet.robots import Body, Ground, drive
from tests.fleet.test_collecting import collect
from tests.fleet.test_results import waiting
from tests.fleet.test_watching import watching
from tests.fleet.watching import address_of, result_of, told_by


def command(*arguments):
    """The browser has this process's event loop, so the command gets a process of its own."""
    return output_of("waycairn", *arguments)


def drive_apart(name):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(drive, Body(Ground(), name)).result()[0]


def test_a_trial_in_a_rebuilt_maze_is_measured_and_drawn_in_that_maze(hosted, cli):
    with watching() as watcher:
        address_of(watcher)
        drive_apart("r1")
        cli("fleet", "stop", "site")
        assert result_of(watcher)["trial"] == 2
        cli("fleet", "init", "site", "--maze", "kruskal:5x4")
        cli("fleet", "start", "site")
        body = drive_apart("r2")
        cli("fleet", "stop", "site")
        seen = result_of(watcher)
    assert (seen["last_arrival"], seen["problems"]) == (body.distance, [])
    assert told_by(seen) == told_by(collect(cli))
    assert Path(seen["folder"], "maze.txt").read_text() == Path("site/maze.txt").read_text()


def test_between_trials_the_page_follows_boards_and_robots_and_tells_when_the_watcher_has_gone(
    site, open_viewer
):
    command("fleet", "start", "site", "--start", "n01", "--goal", "n02")
    with watching() as watcher:
        viewer = open_viewer(address_of(watcher), loaded="part")
        output_of(Path(__file__).parents[2] / "docs/examples/my_robot.py", "site/bundles/r1")
        command("fleet", "stop", "site")
        result_of(watcher)
        site["n02"].kill()
        viewer.page.wait_for_selector(".trouble:has-text('n02 is silent')")
        board = InventoryFile(Path("site")).read().node[1]
        with Forked("node_daemon", "--bundle", "site/bundles/n02", "--listen", board.address):
            viewer.page.wait_for_selector("#boards:has-text('3 of 3')")
        watcher.kill()
        viewer.page.wait_for_selector("#notice:has-text('The watcher has ended')")
        assert viewer.text("#boards") == "The boards are no longer watched."


@pytest.mark.parametrize(
    "hosted", [{"node_daemon.start_and_halt._WAIT_EXPIRY_S": 1.0}], indirect=True, ids=["brief"]
)
@pytest.mark.parametrize("is_between_trials", [False, True])
def test_a_robot_that_is_switched_off_is_no_longer_waiting(hosted, open_viewer, is_between_trials):
    with watching() as watcher:
        viewer = open_viewer(address_of(watcher), loaded="part")
        if is_between_trials:
            drive_apart("r1")
            command("fleet", "stop", "site")
            result_of(watcher)
        with waiting(["r2"]):
            viewer.page.wait_for_selector("#robots tr:has-text('r2'):has-text('waiting')")
        viewer.page.wait_for_selector("#robots tr:has-text('r2'):not(:has-text('waiting'))")
        if is_between_trials:  # one that has arrived is not put back at the goal
            with waiting(["r1"]):
                viewer.page.wait_for_selector("#robots tr:has-text('r1'):has-text('waiting')")
            viewer.page.wait_for_selector(
                "#robots tr:has-text('r1'):has-text('n01'):has-text('no longer heard')"
            )


def test_a_watcher_started_after_a_trial_shows_its_end_and_keeps_no_second_copy(hosted, open_viewer):
    drive_apart("r1")
    command("fleet", "stop", "site")
    with watching() as watcher:
        viewer = open_viewer(address_of(watcher), loaded="all")
        viewer.page.wait_for_selector(
            "#fleet:has-text('Trial 2, stopped') tr:has-text('r1'):has-text('at the goal')"
        )
    assert not list(Path("runs").iterdir())


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_closing_its_terminal_leaves_the_result(hosted, ending):
    with watching("--out", "seen") as watcher:
        await_line(watcher, "The viewer is at")
        body = drive_apart("r1")
        watcher.stdout.close()
        watcher.send_signal(ending)
        watcher.send_signal(ending)  # from the kernel, and again from the shell
        watcher.wait()
    assert json.loads(Path("seen/summary.json").read_text())["last_arrival"] == body.distance
    assert Path("seen/replay.html").exists()
