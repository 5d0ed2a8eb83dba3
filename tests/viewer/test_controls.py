"""The page by keyboard alone, and by one hand on a phone."""

import pytest

from sim_harness.runs.options import FAULT_KINDS
from tests.viewer.runs import CONTEST, simulate

MODE = "(await import('waycairn/main.js')).clock.mode"


def test_the_keyboard_selects_pans_and_plays(open_viewer):
    simulate(maze=CONTEST)
    viewer = open_viewer("run/replay.html")
    viewer.press(*["Shift+ArrowRight"] * 4, "r", "r", "r", "Shift+R")
    assert viewer.text("#inspector h2") == "Robot 1"
    viewer.press("n")
    assert viewer.text("#inspector h2") == f"Node {viewer.scene('scene.run.tables.nodes[0].eui64')}"
    viewer.press("Escape", "Tab", "Enter")
    assert viewer.text("#inspector h2").startswith(("Robot", "Node"))
    viewer.press("e")
    assert viewer.text("#inspector h2") == "First arrival"

    viewer.press("+", "+", "+")
    x, y = viewer.scene("scene.origin")
    viewer.press("d", "s")
    assert viewer.scene("scene.origin") == pytest.approx([x - 80, y - 80])
    viewer.page.focus("#zoom-in")
    viewer.press("Enter")
    zoom = viewer.scene("scene.view.zoom")
    viewer.press("Space")
    assert (viewer.scene(MODE), viewer.scene("scene.view.zoom")) == ("playing", zoom)
    viewer.press("Space")
    assert (viewer.scene(MODE), zoom) == ("paused", pytest.approx(1.5**4))


@pytest.mark.parametrize(
    "size",
    [(320, 568), *(pytest.param(size, marks=pytest.mark.system) for size in [(390, 664), (750, 340)])],
    ids=str,
)
def test_a_phone_has_all_on_one_screen_and_pinches_and_keeps_the_maze(open_viewer, size):
    simulate(maze=CONTEST, faults={"drop": 0.05})
    width, height = size
    viewer = open_viewer(
        "run/replay.html", viewport={"width": width, "height": height}, has_touch=True, is_mobile=True
    )
    page, fingers = viewer.page, viewer.page.context.new_cdp_session(viewer.page)

    def move(*grips):
        for kind, grip in zip(["touchStart", *["touchMove"] * len(grips)], grips, strict=False):
            points = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(grip)]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    viewer.seek(60)
    x, y = viewer.scene("scene.toScreen(scene.robots[0].point)")
    page.locator("figure canvas").tap(position={"x": x, "y": y})
    assert viewer.text("#why")
    for part in ("figure canvas", "#why", "#play", "#time", "#speed", "#fit", "#tabs"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["x"] <= width - box["width"], part
        assert 0 <= box["y"] <= height - box["height"], part
    assert (
        min(page.locator(part).bounding_box()["height"] for part in ("#play", "#fit", "#tabs", "#time")) >= 40
    )

    origin = viewer.scene("scene.origin")
    move([(150, 240)], [(150, 150)], [(150, 50)])
    assert viewer.scene("scene.origin") == origin
    move([(130, 150), (170, 150)], [(110, 150), (190, 150)], [(90, 150), (210, 150)])
    assert viewer.scene("scene.view.zoom") == pytest.approx(3, rel=0.05)


def test_playing_zooming_and_two_runs_on_a_narrow_dark_screen(open_viewer, cli):
    simulate("a", faults=dict.fromkeys(FAULT_KINDS, 0.1), node_supply=5)
    simulate("b", policy="paper-no-uturn")
    assert cli("view", "a", "b", "--export", "both.html").status == 0
    viewer = open_viewer("both.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    labels = viewer.page.locator("figcaption b").all_text_contents()
    assert [label.split(",")[0] for label in labels] == ["signpost", "paper-no-uturn"]
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360
    scale = viewer.scene("scene.scale")
    viewer.press("+")
    assert viewer.scene("scene.scale") == pytest.approx(1.5 * scale)
    assert viewer.page.locator("figure canvas").first.bounding_box()["height"] > 150
    viewer.page.select_option("#speed", "10000")
    viewer.page.click("#play")
    viewer.page.wait_for_selector("figure:last-child :text('All 10 robots arrived')")
    simulate("other", maze="example:tiny")
    assert "different mazes" in cli("view", "a", "other").complaint


def test_the_keys_step_after_a_speed_has_been_chosen(open_viewer):
    end = simulate().last_arrival
    viewer = open_viewer("run/replay.html")
    viewer.page.focus("#speed")
    viewer.press("ArrowDown")
    speed = viewer.page.input_value("#speed")
    for key, step in ("ArrowRight", 1), ("End", end), ("ArrowLeft", end - 1), ("Home", 0):
        viewer.press(key)
        assert (viewer.text("#step"), viewer.page.input_value("#speed")) == (f"step {step} of {end}", speed)
    viewer.press("ArrowUp")
    assert float(viewer.page.input_value("#speed")) < float(speed)


def test_the_list_of_events_follows_the_present(open_viewer):
    simulate(maze=CONTEST, faults={"drop": 0.1})
    viewer = open_viewer("run/replay.html")
    viewer.page.click("#tabs [value=events]")
    panel = viewer.page.locator("#panels").bounding_box()
    for step in 100, 20, 60:
        viewer.seek(step)
        latest = viewer.page.locator("#event-list li:not(.ahead)").last.bounding_box()
        assert panel["y"] <= latest["y"] <= panel["y"] + panel["height"] - latest["height"]


def test_the_chosen_theme_outlasts_the_reload_that_a_new_trial_causes(open_viewer):
    simulate(maze="example:tiny")
    viewer = open_viewer("run/replay.html")
    viewer.page.click("#tabs [value=help]")
    viewer.page.click("#theme")
    viewer.page.reload()
    viewer.await_loaded()
    assert viewer.page.get_attribute("html", "class") == "dark"
