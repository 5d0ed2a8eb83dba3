"""`fleet watch` shows a trial from the nodes alone, and agrees with the robots' journals."""

import json
import signal
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from deploy.rehearsal.robot_process import play
from deploy.rehearsal.simulated_firmware import JsonBody
from sim_harness.mazes.load import load_maze
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import format_step
from sim_harness.viewer.outcome import outcome_of
from tests.browser import Viewer, chromium_in
from tests.fleet.floor import MAZE, ROBOTS, Floor, journal_lines
from tests.fleet.forking import Forked, output_of
from tests.fleet.namespaces import await_line
from tests.fleet.test_collecting import collect, drive, robot
from tests.fleet.watching import WATCH, address_of, result_of, told_by, visits_in
from tests.programs import HARNESS_COMMAND, finish
from tests.viewer.runs import recorded


def watching(*options):
    return Forked(
        "waycairn",
        *WATCH,
        *options,
        merged=True,
        patches={"deploy.fleet.results.watcher._WAIT_IF_STILL_S": 0.1},
    )


@pytest.mark.system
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
        assert play(JsonBody(load_maze("example:tiny")), [*robot("r3"), "--policy", "cairn"]) == 0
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
    assert "Not a directory" in cli(*WATCH, "--out", "site/maze.txt/x").complaint
    assert "no node lists its visits" in cli(*WATCH, "--trial", 1).err


@contextmanager
def leave_one_under_way():
    """Let r2 leave its first node, and switch it off at the end, before it has reached the next."""
    body = JsonBody(load_maze("example:tiny"))
    with Forked("agent_client", "--bundle", "site/bundles/r2") as program:
        while json.loads(request := program.stdout.readline())["op"] != "follow":
            print(body.answer(request), file=program.stdin)
        yield


@pytest.mark.parametrize(
    ("ending", "outcome", "lost"), [("ctrl-c", "interrupted", 0), ("start", "arrived", 1)]
)
def test_a_robot_under_way_is_named_and_is_lost_only_if_the_trial_is_over(
    hosted, open_viewer, ending, outcome, lost
):
    with watching() as watcher:
        viewer = open_viewer(address_of(watcher), loaded="part")
        with leave_one_under_way():
            drive("r1")
            words = (
                "s ago" if ending == "start" else "left"
            )  # the first takes seconds to appear, so once will do
            viewer.page.wait_for_selector(f"#robots tr:has-text('r2'):has-text('{words}')")
            viewer.page.wait_for_selector("#robots tr:has-text('r1'):has-text('at the goal')")
        if ending == "start":
            output_of("waycairn", "fleet", "start", "site")
        else:
            watcher.send_signal(signal.SIGINT)
        seen = result_of(watcher)
    cause = " when trial 3 began; if it drove on, `fleet collect` has its result" if ending == "start" else ""
    assert (seen["outcome"], seen["lost"], seen["problems"]) == (
        outcome,
        lost,
        [f"r2 was last heard of leaving n01{cause}"],
    )
    told = outcome_of(recorded(RunFolder(Path(seen["folder"]))))
    assert told["lost"] == ["r2"] * lost
    assert told["words"].startswith(
        f"1 of 2 robots arrived by {format_step(told['last_arrival'])} s" if lost else "Watching ended"
    )


def test_a_robot_that_does_not_halt_after_the_stop_is_given_up_on(hosted, cli, monkeypatch):
    monkeypatch.setattr("deploy.fleet.results.watcher._WAIT_IF_DRIVING_S", 0)
    with leave_one_under_way():
        assert any(cli("fleet", "status", "site") and journal_lines(2) for _ in range(2000))
    cli("fleet", "stop", "site")
    seen = json.loads(cli(*WATCH, "--trial", 2).out.splitlines()[-1])
    assert (seen["outcome"], seen["lost"]) == ("stopped", 1)


def test_a_boards_warning_is_shown_for_as_long_as_it_lasts(hosted, open_viewer):
    store = min(Path("site/stores").glob("*.sqlite"))
    remains = store.with_name(f"{store.name}.damaged-1")
    with watching() as watcher:
        viewer = open_viewer(address_of(watcher), loaded="part")
        remains.touch()
        viewer.page.wait_for_selector(".trouble:has-text('is unwell: its store was damaged')")
        assert viewer.text("#boards") == "8 of 9 boards are well."
        remains.unlink()
        viewer.page.wait_for_selector("#boards:has-text('9 of 9')")


def test_only_passages_that_were_driven_are_drawn_across_visits_that_no_node_told_of(hosted, cli):
    drive("r1")
    cli("fleet", "stop", "site")
    with watching("--trial", 2) as watcher:
        folder = RunFolder(Path(result_of(watcher)["folder"]))

    def driven():
        recording = recorded(folder)
        ways = (recording.graph.points(leg) for leg in recording.columns["came_by"] if leg >= 0)
        return Counter(piece for way in ways for piece in pairwise(way))

    whole, events = driven(), list(folder.events())
    for missing in ({2}, {4}, {3, 4}):
        lines = (json.dumps(each) + "\n" for each in events if each.get("seq") not in missing)
        (folder.path / "events.jsonl").write_text("".join(lines))
        assert driven() == whole if len(missing) == 1 else driven() < whole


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
        viewer.page.wait_for_selector("#robots tr:has-text('r4'):has-text('arrived, now waiting')")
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
