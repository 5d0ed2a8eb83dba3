"""Each wait and each back-off can be found, with where, since when and for whom."""

import math
from pathlib import Path

import pytest

from tests.viewer.runs import CONTEST, events_of, listed, simulate

ONE_LANE = {"maze": CONTEST, "bodies": 1, "robots": 6, "release_interval": 2}
ON_WHEELS = {"maze": "kruskal:6x5", "loops": 0.1, "seed": 3, "robots": 4, "engine": "physics"}


def check_blocked_visits(viewer, folder):
    """A robot that comes back blocked has backed off since its visit before, or has not got off its node."""
    back_offs = viewer.scene("['back-off', 'held-up'].flatMap((kind) => scene.run.eventsOfKind(kind))")
    visited_at, blocked = {}, 0
    for visit in events_of(folder, "visit"):
        if visit["blocked"]:
            blocked += 1
            steps = [each["step"] for each in back_offs if each["robot"] == visit["robot"]]
            assert any(visited_at[visit["robot"]] <= step <= visit["step"] for step in steps)
        visited_at[visit["robot"]] = visit["step"]
    assert blocked > 5


def test_a_body_waits_for_the_robot_that_is_in_the_next_cell(open_viewer):
    folder = simulate(**ONE_LANE).folder
    viewer = open_viewer("run/replay.html")
    check_blocked_visits(viewer, folder)
    cells, expected = {}, []
    for move in events_of(folder, "body"):
        cells[move["robot"]] = tuple(map(int, move["place"].split(",")))
        if move["state"] == "waits":
            cause = "aside, to let others pass"
            if move["cause"] == "robot":
                assert math.dist(cells[move["robot"]], cells[move["other"]]) == 1
                cause = f"for robot {move['other']}"
            expected.append(["wait", move["step"], f"robot {move['robot']} at {move['place']}, {cause}"])
    assert [each for each in listed(viewer) if each[0] == "wait"] == expected != []

    for back_off in viewer.scene("scene.run.eventsOfKind('back-off')"):
        viewer.seek(back_off["step"])
        robot = viewer.scene(f"scene.run.robotAt({back_off['robot']})")
        x, y = robot["point"]
        assert (robot["state"], f"{int(x)},{int(16 - y)}") == ("backing off", back_off["place"])

    viewer.page.click("#tabs [value=events]")
    viewer.page.click("#event-list button:has-text('robot 0 at 1,8')")
    viewer.press("r")
    assert viewer.text("#state") == "It has been waiting at 1,8 since step 13, for robot 1."
    assert 0 in viewer.scene("scene.numbered.map((each) => each.robot)")


@pytest.mark.system
def test_a_robot_with_wheels_waits_for_one_that_is_near(open_viewer):
    folder = simulate(**ON_WHEELS).folder
    viewer = open_viewer("run/replay.html")
    check_blocked_visits(viewer, folder)
    waits = viewer.scene("scene.run.eventsOfKind('wait')")
    waiting_scans = [each for each in events_of(folder, "pose") if each["state"] == "waits"]
    assert 10 < len(waits) < len(waiting_scans) / 5
    for_robots = [each for each in waits if each["cause"] == "robot"]
    assert len(for_robots) > 0.9 * len(waits)
    for wait in for_robots:
        viewer.seek(wait["step"])
        robots = {each["robot"]: each for each in viewer.scene("scene.robots")}
        assert robots[wait["robot"]]["state"] == "waiting"
        assert math.dist(robots[wait["robot"]]["point"], robots[wait["other"]]["point"]) < 1.5
        assert wait["robot"] in viewer.scene("scene.numbered.map((each) => each.robot)")


def test_a_robot_that_is_shut_in_waits_for_the_gate_and_the_legend_explains_it(open_viewer):
    Path("g.csv").write_text("from,to\na,b\nb,c\nb,d\n")
    Path("changes.txt").write_text("0 close a b\n5 open a b\n")
    simulate(maze="g.csv", start=["a"], goal=["c"], robots=1, changes="changes.txt")
    viewer = open_viewer("run/replay.html")
    viewer.seek(2)
    viewer.press("r")
    assert viewer.text("#state") == "It has been waiting at a since step 0, for a closed passage to open."
    assert viewer.text("figcaption span") == "0 of 1 robot at the goal"
    assert viewer.page.is_visible("#legend .waits")
