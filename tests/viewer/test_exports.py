from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.export_frames import FrameDrawer
from sim_harness.viewer.motion import STATES
from tests.viewer.runs import CONTEST, recorded, simulate

TEXTS = """[...document.querySelectorAll("text")]
  .map((text) => [text.textContent, text.getBoundingClientRect().toJSON()])"""


def test_exports(cli):
    simulate(maze="example:tiny")
    for name in ("a.svg", "a.png", "a.gif"):
        assert cli("view", "run", "--export", name, "--size", 300, "--step", 6).status == 0
    drawing = ElementTree.parse("a.svg")
    assert len(drawing.findall(".//{*}circle[@fill='#e69f00']")) == 10 + 1  # in the key
    assert "Step 6: 0 of 10 at the goal" in [each.text for each in drawing.findall("{*}text")]
    with Image.open("a.png") as still, Image.open("a.gif") as animation:
        assert (max(still.size), animation.size, animation.n_frames) == (300, still.size, 7)
    assert "overwrites nothing" in cli("view", "run", "--export", "a.png").complaint
    assert "must end in" in cli("view", "run", "--export", "a.pdf").complaint
    assert "not a run folder" in cli("view", ".").complaint


def test_what_cannot_be_shown_is_refused_with_the_reason(cli):
    end = simulate().last_arrival
    assert (
        f"past the end, which is at step {end}"
        in cli("view", "run", "--export", "a.png", "--step", 9999).complaint
    )
    assert cli("run", "example:tiny", "--engine", "memory", "--no-events", "--out", "bare").status == 0
    for options in (["--no-browser"], ["--export", "a.html"], ["--export", "a.png"]):
        assert "without --no-events" in cli("view", "bare", *options).complaint


@pytest.mark.parametrize("size", [150, 640, pytest.param(3000, marks=pytest.mark.system)])
def test_a_picture_has_the_size_asked_for_and_a_whole_title_and_key_in_proportion(cli, blank_page, size):
    end = simulate(maze=CONTEST).last_arrival
    for name in ("a.svg", "a.png"):
        assert cli("view", "run", "--export", name, "--size", size).status == 0
    with Image.open("a.png") as picture:
        width, height = picture.size
    assert max(width, height) == size

    blank_page.goto(Path("a.svg").absolute().as_uri())
    texts = [(text, box) for text, box in blank_page.evaluate(TEXTS) if text not in "SG"]
    assert (
        " ".join(text for text, _ in texts)
        == f"signpost All 10 robots arrived by step {end} robot node travelled sealed trail"
    )
    for text, box in texts:
        assert 0 <= box["left"] < box["right"] <= width, text
        assert 0 <= box["top"] < box["bottom"] <= height, text
        assert round(box["height"], 4) >= max(7, size / 50), text  # browsers measure in single precision


def check_export_of_the_step_shown(viewer, cli, name):
    """The export has a robot wherever the page has one, and a page that is exported opens at the same step."""
    shown = viewer.text("#step").split()[1]
    on_page = viewer.scene("scene.robots.map(({ robot }) => scene.run.robotAt(robot))")
    exported = FrameDrawer(recorded(RunFolder(Path("run"))), "").robots(float(shown))
    assert {each["robot"]: (each["state"], pytest.approx(each["point"], abs=1e-6)) for each in on_page} == {
        each.number: (STATES[each.state], list(each.point)) for each in exported
    }
    assert cli("view", "run", "--export", name, "--step", shown).status == 0
    viewer.page.goto(Path(name).absolute().as_uri())
    viewer.await_loaded()
    assert (viewer.text("#step").split()[1], viewer.text("#play")) == (shown, "Play")


def test_the_step_shown_after_a_pause_gives_the_same_picture(open_viewer, cli):
    simulate(maze=CONTEST)
    viewer = open_viewer("run/replay.html", reduced_motion="no-preference")
    viewer.await_scene("scene.run.time > 2 && scene.run.time % 1 > 0")
    viewer.page.click("#play")
    assert viewer.scene("scene.run.time") % 1 == 0
    check_export_of_the_step_shown(viewer, cli, "paused.html")


@pytest.mark.parametrize(
    "options",
    [
        {"bodies": 1, "speed_spread": 0.3},
        pytest.param({"maze": "kruskal:6x5", "seed": 3, "engine": "physics"}, marks=pytest.mark.system),
    ],
    ids=["bodies", "wheels"],
)
def test_the_step_shown_at_an_event_gives_the_same_picture(open_viewer, cli, options):
    simulate(robots=4, **options)
    viewer = open_viewer("run/replay.html")
    viewer.page.click("#tabs [value=events]")
    viewer.page.locator("#event-list button").nth(3).click()
    assert viewer.scene("scene.run.time") % 0.25 > 0
    check_export_of_the_step_shown(viewer, cli, "event.html")


def test_a_picture_numbers_its_robots_and_its_legend_has_only_what_has_come_up(cli):
    simulate(maze="example:tiny", robots=2, bodies=1)
    cli("view", "run", "--export", "a.svg", "--step", 0)
    texts = [each.text for each in ElementTree.parse("a.svg").findall("{*}text")]
    assert "0" in texts
    assert "trail" not in texts
