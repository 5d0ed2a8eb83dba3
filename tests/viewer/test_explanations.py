"""The page says why a robot moved, what happened on the way, and how the run ended."""

import math
import re
from pathlib import Path
from statistics import fmean

import pytest

from agent_client.catalog import BUILT_IN
from sim_harness.runs.options import FAULT_KINDS
from sim_harness.viewer.reason_texts import REASONS
from sim_harness.viewer.style import EVENT_KINDS
from tests.viewer.runs import COMPASS, CONTEST, events_of, listed, simulate


def figures(viewer):
    return {name: [float(each) for each in row] for name, row in list(viewer.table("arrivals").items())[2:]}


def test_a_robot_says_why_and_each_term_has_its_meaning(open_viewer):
    visits = events_of(simulate(maze=CONTEST, robots=1).folder, "visit")
    viewer = open_viewer("run/replay.html")
    viewer.press("r")
    said = set()
    for visit in visits[:25]:
        viewer.seek(visit["step"])
        deed, why = viewer.text("#why").split(": ")
        assert deed == f"Left to the {COMPASS[visit['left']]}"
        assert viewer.scene("scene.exitLabels.map((each) => each.name)") == [
            COMPASS[label] for label in visit["exits"]
        ]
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


def test_the_outcome_tells_the_first_arrival_from_rest_and_names_the_lost(open_viewer):
    result = simulate(maze=CONTEST, faults={"lost-robots": 0.3})
    rests = [each["step"] for each in events_of(result.folder, "visit") if each["ending"] == "arrived"]
    lost = sorted(each["robot"] for each in events_of(result.folder, "fault"))
    viewer = open_viewer("run/replay.html")
    assert lost
    assert result.first_arrival < min(rests)
    assert figures(viewer) == {
        "First arrival": [result.first_arrival],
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
    for kind in ("touch", "arrival", "wait", "held-up", "back-off", "drop"):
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


def test_a_run_that_timed_out_wins_nothing_and_the_runs_go_by_their_labels(open_viewer, cli):
    whole = simulate("a", maze=CONTEST, policy="paper-no-uturn")
    cut = simulate("b", maze=CONTEST, policy="paper", max_steps=400)
    assert 0 < cut.arrived < whole.arrived
    cli("view", "b", "a", "--export", "both.html")
    viewer = open_viewer("both.html")
    assert viewer.table("arrivals") == {
        "In steps": ["paper, max steps 400", "paper-no-uturn"],
        "Robots arrived": [f"{cut.arrived} of 10", "10 of 10"],
        "First arrival": [str(cut.first_arrival), str(whole.first_arrival)],
        "Mean arrival": ["\N{EN DASH}", f"{whole.mean_arrival:.4g}"],
        "Last arrival": ["\N{EN DASH}", f"{whole.last_arrival:,}"],
        "Shortest route": [str(whole.shortest)] * 2,
    }
    assert viewer.text("#winner").startswith("paper-no-uturn wins: it alone brought in every robot.")
    viewer.page.click("#tabs [value=events]")
    assert not re.search("(first|second) run", viewer.text("aside"), re.IGNORECASE)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("search", "signpost wins: it brought in every robot {gap} steps sooner."),
        ("cover", "signpost wins: it covered the maze {gap} steps sooner."),
        ("ferry", "signpost wins, with an efficiency of"),
    ],
)
def test_the_winner_is_by_what_the_task_is_for(open_viewer, cli, task, words):
    results = [simulate(name, policy=name, task=task, robots=3) for name in ("walk", "signpost")]
    slow, quick = (each.cover_time or each.last_arrival or 0 for each in results)
    cli("view", "walk", "signpost", "--export", "both.html")
    assert open_viewer("both.html").text("#winner").startswith(words.format(gap=f"{slow - quick:,}"))


def test_a_robot_tells_the_only_open_exit_from_a_choice_and_says_where_it_came_in(open_viewer):
    simulate(maze=CONTEST, policy="cairn")
    viewer = open_viewer("run/replay.html")
    viewer.seek(40)
    viewer.press("r", "r")
    assert viewer.text("#inspector h2") == "Robot 1"
    assert viewer.text("#why") == "Left to the north: the only open exit."
    assert viewer.text("#visit").endswith("It came in by the east exit.")


def test_a_fault_is_listed_with_all_that_the_log_knows(open_viewer):
    kinds = "misread", "wrong-turn", "blocked", "wrong-tag", "wrong-odometer", "turned"
    rates = dict.fromkeys(kinds, 0.2) | {"wrong-tag": 0.05}
    folder = simulate(maze="kruskal:6x6", loops=0.4, robots=5, faults=rates).folder
    places = {each["node"]: each["place"] for each in events_of(folder, "node")}
    tags_read = {(each["robot"], each["step"]): each["node"] for each in events_of(folder, "visit")}
    expected = set()
    for fault in events_of(folder, "fault"):
        exit_name, read = COMPASS.get(fault.get("exit")), tags_read.get((fault.get("robot"), fault["step"]))
        detail = {
            "wrong-turn": f"took the {exit_name} exit",
            "wrong-tag": f"read as {places.get(read)}",
            "wrong-odometer": f"{fault.get('scale')} times the true distances",
            "turned": f"bearings {fault.get('degrees')}° too high",
        }.get(fault["kind"], f"the {exit_name} exit")
        who = f"robot {fault['robot']} " if "robot" in fault else ""
        expected.add((fault["kind"], f"{who}at {fault['place']}, {detail}"))
    assert {kind for kind, _ in expected} == {*kinds}
    assert {
        (kind, words) for kind, _, words in listed(open_viewer("run/replay.html")) if kind in kinds
    } == expected


@pytest.mark.parametrize("bodies", [0, 1])
def test_a_lost_robot_is_listed_where_it_stands(open_viewer, bodies):
    losses = events_of(simulate(maze=CONTEST, bodies=bodies, faults={"lost-robots": 0.6}).folder, "fault")
    viewer = open_viewer("run/replay.html")
    viewer.press("End")
    points = {each["robot"]: each["point"] for each in viewer.scene("scene.robots")}
    cells = {robot: f"{int(x)},{int(16 - y)}" for robot, (x, y) in points.items()}
    on_floor = [each for each in losses if each["robot"] in cells]
    assert any(cells[each["robot"]] != each["place"] for each in on_floor)
    words = [words for kind, _, words in listed(viewer) if kind == "lost-robots"]
    assert {f"robot {each['robot']} at {cells[each['robot']]}" for each in on_floor} <= {*words}


def test_on_a_graph_a_lost_robot_has_come_as_far_as_the_lengths_allow(open_viewer):
    Path("g.csv").write_text("from,to,length\na,b,90\nb,c,2\nb,d,2\nb,e,2\n")
    folder = simulate(maze="g.csv", start=["a"], goal=["c"], faults={"lost-robots": 1}).folder
    loss = events_of(folder, "fault")[0]
    viewer = open_viewer("run/replay.html")
    viewer.press("End")
    start, end = viewer.scene("scene.run.floor.lines[0]")
    point = viewer.scene(f"scene.run.robotAt({loss['robot']}).point")
    assert math.dist(start, point) / math.dist(start, end) == pytest.approx(loss["step"] / 90)


def test_runs_of_different_tasks_each_have_their_own_figures(open_viewer, cli):
    search, cover = (simulate(task, task=task, robots=3, policy="cairn") for task in ("search", "cover"))
    cli("view", "search", "cover", "--export", "both.html")
    viewer = open_viewer("both.html")
    table = viewer.table("arrivals")
    assert table["Last arrival"] == [str(search.last_arrival), "\N{EN DASH}"]
    assert table["Cover time"] == ["\N{EN DASH}", str(cover.cover_time)]
    assert viewer.text("#winner") == "These runs have different tasks, so neither wins."
    assert viewer.page.is_visible("#legend .stops")
