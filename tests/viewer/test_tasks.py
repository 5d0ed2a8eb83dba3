"""The page and the exports show a ferry's direction, its legs and the changes."""

import pytest

import waycairn
from sim_harness.viewer.export_frames import FrameDrawer
from sim_harness.viewer.recording import Recording

CHANGES = "40 close 1,2 1,3 | 80 open 1,2 1,3 | 120 goal 0,4"
STEPS = 20, 60, 100, 150


def test_the_page_and_the_picture_show_the_same_legs_directions_closures_and_goals(open_viewer):
    options = {"task": "ferry", "robots": 3, "max_steps": 200, "engine": "memory", "changes": CHANGES}
    result = waycairn.run("example:tiny", out="run", **options)
    events, viewer = list(result.folder.events()), open_viewer("run/replay.html")
    recording = Recording(result.folder)
    recording.catch_up()
    drawer = FrameDrawer(recording, "")
    for step in STEPS:
        so_far = [each for each in events if each["step"] <= step]
        legs = sum(each["event"] == "leg" for each in so_far)
        homeward = {each["robot"]: each["homeward"] for each in so_far if each["event"] == "visit"}
        viewer.seek(step)
        assert viewer.text("figcaption span") == f"{legs} legs driven"
        assert drawer.at(step).title.endswith(f"{legs} legs driven")
        assert dict(viewer.scene("scene.robots.map((each) => [each.robot, each.isHomeward])")) == homeward
        assert {robot.number: robot.is_homeward for robot in drawer.robots(step)} == homeward
        assert viewer.scene("scene.events.map((each) => each.kind)") == ["close"] * (40 <= step < 80)
        assert viewer.scene("scene.run.goals") == [[0.5, 0.5] if step >= 120 else [4.5, 0.5]]
    assert viewer.table("arrivals")["Legs driven"] == [str(result.legs_driven)]
    assert viewer.text("#plotted") == "Legs driven over time"


def test_a_cover_run_has_no_goal_and_shows_its_times(open_viewer):
    result = waycairn.run("example:tiny", out="run", task="cover", robots=2, engine="memory")
    viewer = open_viewer("run/replay.html")
    assert viewer.scene("scene.run.goals") == []
    assert viewer.text("#figures .words") == f"The maze was covered by step {result.cover_time}."
    assert viewer.table("arrivals")["All knew it"] == [str(result.done_time)]


def test_a_robot_that_is_shut_in_stands_still_until_the_gate_opens(open_viewer):
    changes = "0 close 0,0 1,0 | 20 open 0,0 1,0"
    waycairn.run("dfs:5x1", out="run", changes=changes, robots=1, engine="memory")
    viewer, places = open_viewer("run/replay.html"), []
    for step in 10, 20, 22:
        viewer.seek(step)
        places.append(viewer.scene("scene.robots[0].point[0]"))
    assert places == pytest.approx([0.5, 0.5, 2.5], abs=0.2)
