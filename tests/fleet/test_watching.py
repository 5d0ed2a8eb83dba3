"""`fleet watch` shows a trial from the nodes alone, and agrees with the robots' journals."""

import signal
import subprocess
from contextlib import contextmanager

import pytest

from sim_harness.mazes.load import load_maze
from sim_harness.rehearsal.bodies import JsonBody
from sim_harness.rehearsal.play import play
from tests.browser import Viewer, chromium_in
from tests.fleet.floor import MAZE, ROBOTS, Floor
from tests.fleet.namespaces import await_line
from tests.fleet.test_collecting import collect, drive, robot
from tests.fleet.watching import WATCH, address_of, result_of, told_by, visits_in
from tests.programs import HARNESS_COMMAND, finish


@contextmanager
def watching(*options):
    command = [*HARNESS_COMMAND, *WATCH, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watcher:
        try:
            yield watcher
        finally:
            watcher.kill()


def test_two_trials_are_shown_and_kept_as_the_journals_have_them(hosted, open_viewer):
    def cli(*arguments):  # the browser has this process's event loop
        return finish(*HARNESS_COMMAND, *arguments)

    with watching("--out", "seen") as watcher:
        viewer = open_viewer(address_of(watcher), loaded="part")
        assert viewer.table("robots")["r1"] == ["", "not heard of", ""]
        for name in ("r1", "r2"):
            drive(name, 0.18)
        viewer.page.wait_for_selector("#robots tr:has-text('r2'):has-text('at the goal')")
        assert viewer.text("#boards") == "9 of 9 boards are well."
        cli("fleet", "stop", "site")
        seen = result_of(watcher)
        assert (seen["folder"], seen["problems"], seen["arrived"]) == ("seen", [], 2)
        assert told_by(seen) == told_by(collect(cli))

        cli("fleet", "start", "site")
        assert play(JsonBody(load_maze("example:tiny")), [*robot("r3"), "--policy", "signpost"]) == 0
        viewer.page.wait_for_selector("#fleet:has-text('Trial 3') tr:has-text('r3'):has-text('at the goal')")
        watcher.send_signal(signal.SIGINT)
        seen = result_of(watcher)
        assert (watcher.wait(), seen["folder"]) == (0, "seen-trial-3")
        assert told_by(seen) == told_by(collect(cli))
    replay = open_viewer("seen/replay.html")
    replay.press("End")
    assert replay.text("figcaption span").startswith("All 2 robots arrived by")


def test_a_watcher_that_comes_late_gets_what_the_nodes_still_list(hosted, cli):
    drive("r1")
    cli("fleet", "stop", "site")
    with watching("--trial", 2) as watcher:
        seen = result_of(watcher)
        assert watcher.wait() == 0
    assert told_by(seen) == told_by(collect(cli))
    assert "counts in seconds" in cli("view", seen["folder"], collect(cli)["folder"]).complaint
    assert "already exists" in cli(*WATCH, "--out", seen["folder"]).complaint


@pytest.mark.system
def test_four_robots_and_a_killed_board_are_seen_across_a_network(lan):
    floor = Floor(lan, "--maze", MAZE, "--robots", 4, "--scale", 0.18, "--unit", "m")
    floor.start_hosting(["n02", "n03"])
    floor.put_down(ROBOTS, "--wait", step_s=0.05)
    watcher = lan.start("laptop", "waycairn", *WATCH, merged=True)
    with chromium_in(lan.space("laptop")) as browser:
        viewer = Viewer(browser, address_of(watcher), loaded="part")
        viewer.page.wait_for_selector("#robots tr:has-text('r4'):has-text('waiting')")
        floor.fleet("start", "site")
        floor.await_arrivals()
        viewer.page.wait_for_selector("figcaption:has-text('4 of 4 robots at the goal')")
        floor.fleet("stop", "site")
        seen, collected = result_of(watcher), floor.collected()
        assert (seen["problems"], told_by(seen)) == ([], told_by(collected))
        assert len(visits_in(seen)) == 4

        floor.fleet("start", "site")
        floor.await_arrivals()
        floor.pull_plug("n03")
        viewer.page.wait_for_selector(".trouble:has-text('n03 is silent')")
        await_line(floor.boot("spare", "n03"), "announced")
        viewer.page.wait_for_selector("#boards:has-text('15 of 15')")
        floor.fleet("stop", "site")
        assert result_of(watcher)["swapped"] == ["n03"]
        assert viewer.errors == []
