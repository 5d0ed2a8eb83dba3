"""The page says why a robot moved, what happened on the way, and how the run ended."""

import re
from pathlib import Path
from statistics import fmean

import pytest

from agent_client.catalog import BUILT_IN
from sim_harness.runs.options import FAULT_KINDS
from sim_harness.viewer.reason_texts import REASONS
from sim_harness.viewer.style import EVENT_KINDS
from tests.viewer.runs import COMPASS, CONTEST, events_of, simulate


def figures(viewer):
    return {name: [float(each) for each in row] for name, row in list(viewer.table("arrivals").items())[1:]}


def test_a_robot_says_why_and_each_term_has_its_meaning(open_viewer):
    visits = events_of(simulate(maze=CONTEST, robots=1).folder, "visit")
    viewer = open_viewer("run/replay.html")
    viewer.press("r")
    said = set()
    for visit in visits[:25]:
        viewer.seek(visit["step"])
        deed, why = viewer.text("#why").split(": ")
        assert deed == f"Left to the {COMPASS[visit['left']]}"
        assert viewer.scene("scene.exitNames") == [COMPASS[label] for label in visit["exits"]]
        is_first_visit = visit["receipt"]["revision"] == 1
        if is_first_visit and visit["reason"] == "untried":
            assert (why == "the only untried exit.") == (len({*visit["exits"]} - {visit["entry"]}) == 1)
        said.add(why)
    assert {"the only untried exit.", "an untried exit."} <= said
    terms = dict(
        zip(*(viewer.page.locator(f"#terms {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True)
    )
    assert {"r", "e", *viewer.table("sent"), *viewer.table("received")} - {"exit"} <= terms.keys()


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_rule_explains_its_marks_and_reasons(name):
    policy = BUILT_IN[name]
    assert (set(policy.meanings["exit"]), set(policy.meanings["node"])) == (
        {*policy.exit_marks},
        {*policy.node_marks},
    )
    faults = {} if name == "radio" else {"misread": 0.05, "wipe": 0.02, "no-tag": 0.1}
    folder = simulate(maze="kruskal:9x9", loops=0.2, policy=name, faults=faults, max_steps=600).folder
    assert {visit["reason"] for visit in events_of(folder, "visit")} <= REASONS.keys()


def test_the_outcome_tells_first_touch_from_rest_and_names_the_lost(open_viewer):
    result = simulate(maze=CONTEST, faults={"lost-robots": 0.3})
    rests = [each["step"] for each in events_of(result.folder, "visit") if each["ending"] == "arrived"]
    lost = sorted(each["robot"] for each in events_of(result.folder, "fault"))
    viewer = open_viewer("run/replay.html")
    assert lost
    assert result.first_arrival < min(rests)
    assert figures(viewer) == {
        "First touch of the goal": [result.first_arrival],
        "First to rest there": [min(rests)],
        "Mean arrival": [pytest.approx(fmean(rests), abs=0.05)],
        "Last arrival": [result.last_arrival],
        "Shortest route": [result.summary["shortest"]],
    }
    assert f"{10 - len(lost)} of 10 robots arrived" in viewer.text("#figures")
    assert f"Lost: {', '.join(f'robot {robot}' for robot in lost)}." in viewer.text("#figures")


def test_each_kind_has_its_own_icon_and_can_be_listed_jumped_to_and_selected(open_viewer):
    assert EVENT_KINDS.keys() >= {*FAULT_KINDS}
    assert len({repr(kind.icon()) for kind in EVENT_KINDS.values()}) == len(EVENT_KINDS)
    folder = simulate(bodies=1, robots=6, faults={"wipe": 0.05, "drop": 0.05}).folder
    wipes = [each for each in events_of(folder, "fault") if each["kind"] == "wipe"]
    viewer = open_viewer("run/replay.html")
    viewer.page.click("#tabs [value=events]")
    for kind in ("touch", "arrival", "back-off", "drop"):
        viewer.page.uncheck(f"#kinds [value={kind}]")
    assert viewer.page.locator("#event-list li").count() == len(wipes) > 1
    viewer.page.locator("#event-list button").nth(1).click()
    assert viewer.scene("scene.run.time") == wipes[1]["step"]
    assert viewer.scene("scene.events.map((each) => each.kind)") == ["wipe", "wipe"]
    viewer.press("Escape")
    viewer.select("scene.events[0].point", "Wiped node")
    viewer.page.click("#marks", position={"x": 1, "y": 5})
    assert viewer.scene("scene.run.time") == wipes[0]["step"]


def test_a_run_out_of_time_counts_the_robots_that_never_set_off(open_viewer, cli):
    arrived = simulate(maze=CONTEST, release_interval=40, max_steps=200).summary["arrived"]
    for name in ("a.svg", "a.html"):
        assert cli("view", "run", "--export", name).status == 0
    assert f"Time ran out at step 200: {arrived} of 10 at the goal" in Path("a.svg").read_text()
    viewer = open_viewer("a.html")
    viewer.press("End")
    assert viewer.text("figcaption span") == f"{arrived} of 10 robots at the goal. Time ran out at step 200"


@pytest.mark.parametrize(
    ("one", "other", "labels"),
    [
        ({"goal": ["3,3"]}, {"goal": ["1,4"]}, ["signpost, goal 3,3", "signpost, goal 1,4"]),
        (
            {"policy": "paper", "params": {"epsilon": 0.3}},
            {"policy": "paper", "params": {"epsilon": 0.6}},
            ["paper, epsilon 0.3", "paper, epsilon 0.6"],
        ),
    ],
)
def test_compared_runs_say_what_differs_and_have_their_own_figures(open_viewer, cli, one, other, labels):
    results = [simulate(name, maze="kruskal:5x5", **options) for name, options in (("a", one), ("b", other))]
    cli("view", "a", "b", "--export", "both.html")
    viewer = open_viewer("both.html")
    viewer.press("End")
    assert viewer.page.locator("figcaption b").all_text_contents() == labels
    assert figures(viewer)["Shortest route"] == [each.summary["shortest"] for each in results]
    tallies = viewer.page.locator("figcaption span").all_text_contents()
    assert [int(re.sub(r".*step |,", "", each)) for each in tallies] == [
        each.last_arrival for each in results
    ]


def test_a_wrong_turn_says_what_was_meant_and_what_was_done(open_viewer):
    folder = simulate(robots=1, faults={"wrong-turn": 0.3}).folder
    fault = events_of(folder, "fault")[0]
    (visit,) = (each for each in events_of(folder, "visit") if each["step"] == fault["step"])
    viewer = open_viewer("run/replay.html")
    viewer.seek(fault["step"])
    viewer.press("r")
    meant, done = COMPASS[visit["left"]], COMPASS[fault["exit"]]
    assert re.fullmatch(
        f"Meant to leave to the {meant}: .* It left to the {done} instead.", viewer.text("#why")
    )
