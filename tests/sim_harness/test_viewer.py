import base64
import json
import os
import re
import signal
import sqlite3
import subprocess
import urllib.error
import urllib.request
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import pytest
from PIL import Image

import waycairn
from agent_client.policies.signpost.sketch import kind_of, name_of
from agent_client.policies.state import numbers_from
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.simulate import run
from sim_harness.viewer.export import export
from sim_harness.viewer.recording import TRAIL, Recording
from sim_harness.viewer.server import serve_viewer
from tests.agent_client.test_signpost import read
from tests.programs import HARNESS_COMMAND
from waycairn import REST, Exit, Policy, Shown

MARKUP = "<img src=x onerror=alert(1)></script>&amp;"


def simulate(name="run", **options):
    return run(RunOptions(**{"maze": "example:rooms", "engine": "memory", **options}), Path(name))


def shown(value):
    return "" if value is None else "∞" if value >= 2**50 else f"{round(value, 3) + 0:g}"


def test_the_node_inspector_shows_what_the_stores_hold(open_viewer):
    folder = simulate(maze="example:tiny", engine="daemons").folder
    viewer = open_viewer("run/replay.html")
    viewer.page.keyboard.press("End")
    assert viewer.text("figcaption span") == "10 of 10 robots at the goal"
    for number, node in enumerate(viewer.scene("scene.run.tables.nodes")):
        viewer.select(f"scene.run.tables.nodes[{number}].point", f"Node {node['eui64']}")
        with closing(sqlite3.connect(folder.stores / f"{node['eui64'].replace(':', '')}.sqlite")) as db:
            labels, n, gamma = zip(*db.execute("SELECT exit, n, gamma FROM exits"), strict=True)
            marks = {
                (label, name): value
                for label, name, value in db.execute("SELECT exit, name, value FROM marks")
            }
        q = [g / count if count else 0 for g, count in zip(gamma, n, strict=True)]
        expected = {"exit": labels, "N": n, "γ": gamma, "Q": q}
        expected |= {
            name: [marks.get((label, name)) for label in labels] for label, name in marks if label >= 0
        }
        assert viewer.table("memory") == {name: list(map(shown, values)) for name, values in expected.items()}
        whole = sorted(f"{name} {shown(value)}" for (label, name), value in marks.items() if label < 0)
        assert viewer.text("#memory-marks") == f"Node: {', '.join(whole)}"


def test_replay_goes_by_revision_and_by_what_the_node_accepted(open_viewer):
    """Collection orders a log by each robot's own odometer, which says nothing of who came to a node first."""
    result = simulate(maze="example:contest", release_interval=30)
    events = list(result.folder.events())
    visits = [
        each | {"step": each["step"] - 30 * each["robot"]} for each in events if each["event"] == "visit"
    ]
    late = next(each for each in visits if each["marks"].get("sealed") is None and each["robot"] == 9)
    late["marks"]["sealed"] = [1] * len(late["exits"])
    late["receipt"]["rejected"] = [[label, "sealed"] for label in late["exits"]]
    in_order = Recording(result.folder)
    in_order.catch_up()
    log = [each for each in events if each["event"] == "node"] + sorted(visits, key=lambda each: each["step"])
    Path("run/events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in log))
    collected = Recording(result.folder)
    export([collected], Path("collected.html"))
    assert painted(collected) == painted(in_order) != set()

    viewer = open_viewer("collected.html")
    for _ in range(3):
        viewer.page.keyboard.press("Shift+ArrowRight")
    counts = "[...scene.run.memoryOf(1).exits].sort((a, b) => a[0] - b[0]).map(([_, exit]) => exit.n)"
    second = viewer.scene("scene.run.tables.nodes[1].eui64")
    shown_so_far = [
        each["receipt"]
        for each in visits
        if each["node"] == second and each["step"] <= viewer.scene("scene.run.time")
    ]
    assert viewer.scene(counts) == max(shown_so_far, key=lambda receipt: receipt["revision"])["n"]
    viewer.page.keyboard.press("End")
    memories = viewer.scene(
        """Object.fromEntries(scene.run.tables.nodes.map((node, number) => {
          const { exits, marks } = scene.run.memoryOf(number);
          const rows = [...exits].map(([label, exit]) => [label, [exit.n, exit.gamma, Object.fromEntries(exit.marks)]]);
          return [node.eui64, [Object.fromEntries(rows), Object.fromEntries(marks)]];
        }))"""
    )
    for node in result.folder.nodes():
        exits = {
            str(label): [
                n,
                gamma,
                {name: each[row] for name, each in node["marks"].items() if each[row] is not None},
            ]
            for row, (label, n, gamma) in enumerate(zip(node["exits"], node["n"], node["gamma"], strict=True))
        }
        assert memories[node["node"]] == [exits, node["node_marks"]]


def painted(recording):
    coats = Counter()
    for passage, kind, change in zip(
        *(recording.columns[f"paint_{x}"] for x in ("passage", "kind", "change")), strict=True
    ):
        coats[recording.tables["passages"][passage], kind] += change
    return set(+coats)


def test_a_policy_says_which_of_its_marks_are_painted():
    class Marked(Exit):
        sealed: bool = False
        trodden: Annotated[int, Shown.TRAIL] = 7

    def choose(visit, exits, *_):
        exits[0].sealed, exits[0].trodden = True, 0
        return REST, "done"

    recording = Recording(
        waycairn.run("example:tiny", policy=Policy(choose, exit=Marked), engine="memory").folder
    )
    recording.catch_up()
    assert [kind for _, kind in painted(recording)] == [TRAIL]


def test_seeking_and_the_robot_inspector(open_viewer):
    visits = [event for event in simulate(policy="paper").folder.events() if event["event"] == "visit"]
    viewer = open_viewer("run/replay.html")
    for keys, step in ((["Shift+ArrowRight"] * 3, 30), (["ArrowLeft"] * 7, 23)):
        for key in keys:
            viewer.page.keyboard.press(key)
        assert viewer.text("#step").startswith(f"step {step} of")
        last = [visit for visit in visits if visit["robot"] == 4 and visit["step"] <= step][-1]
        viewer.select("scene.robots[4].point", "Robot 4")
        sent = {"r": [-(label == last["returned"]) for label in last["exits"]]}
        sent |= {"e": [int(label == last["left"]) for label in last["exits"]], "exit": last["exits"]}
        assert viewer.table("sent") == {name: list(map(str, values)) for name, values in sent.items()}
        earlier = [visit["left"] for visit in visits[: visits.index(last)] if visit["node"] == last["node"]]
        assert viewer.table("received").get("N", []) == [
            str(earlier.count(label)) for label in last["exits"] if earlier
        ]


def test_a_robot_with_wheels_is_drawn_at_its_true_pose_and_shows_its_scan_when_selected(open_viewer):
    events = simulate(maze="kruskal:3x3", engine="physics", robots=1).folder.events()
    pose = [each for each in events if each["event"] == "pose"][30]
    viewer = open_viewer("run/replay.html")
    viewer.scene(f"(scene.run.seek({pose['step']}), scene.draw(null))")
    robot, plain = viewer.scene("scene.robots[0]"), viewer.scene("scene.canvas.toDataURL()")
    assert [*robot["point"], robot["heading"]] == pytest.approx(
        [pose["x"], 3 - pose["y"], pose["heading"]], abs=1e-3
    )
    assert bytes(viewer.scene("[...scene.robots[0].scan.ranges]")) == base64.b64decode(pose["scan"])
    assert viewer.scene("(scene.draw({robot: 0}), scene.canvas.toDataURL())") != plain


def test_playing_zooming_and_two_runs_on_a_narrow_dark_screen(open_viewer, cli):
    simulate("a", faults=dict.fromkeys(FAULT_KINDS, 0.1), node_supply=5)
    simulate("b", policy="paper-no-uturn")
    assert cli("view", "a", "b", "--export", "both.html").status == 0
    viewer = open_viewer("both.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert viewer.page.locator("figcaption b").all_text_contents() == ["cairn", "paper-no-uturn"]
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360
    scale = viewer.scene("scene.scale")
    viewer.page.keyboard.press("+")
    assert viewer.scene("scene.scale") == pytest.approx(1.5 * scale)
    viewer.page.select_option("#speed", "10000")
    viewer.page.click("#play")
    viewer.page.wait_for_selector("figure:last-child :text('10 of 10 robots')")
    assert "last fault" in viewer.text("figcaption span")
    simulate("other", maze="example:tiny")
    assert "different mazes" in cli("view", "a", "other").complaint


def test_a_live_page_follows_a_growing_folder(open_viewer):
    total = simulate().summary["visits"]
    events, summary = (Path("run", name).read_bytes() for name in ("events.jsonl", "summary.json"))
    Path("run/summary.json").unlink()
    Path("run/events.jsonl").write_bytes(events[:9999])
    with serve_viewer([Recording(RunFolder(Path("run")))]) as address:
        viewer = open_viewer(address, loaded="part")
        assert 0 < viewer.scene("scene.run.columns.step.length") < total
        assert "has not finished" in viewer.text("#notice")
        with Path("run/events.jsonl").open("ab") as file:
            file.write(events[9999:])
        Path("run/summary.json").write_bytes(summary)
        viewer.await_loaded()
        whole = "[[...scene.run.columns.came_by], scene.run.tables]"
        assert viewer.scene(whole) == open_viewer("run/replay.html").scene(whole)
        for request, status in ((address + "../run.json", 404), (urllib.request.Request(address, b"x"), 501)):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_run_view_serves_until_ctrl_c(open_viewer):
    command = [*HARNESS_COMMAND, "run", "--view", "--no-browser", "--free-running", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as harness:
        try:
            viewer = open_viewer(re.search(r"http\S+", harness.stderr.readline())[0])
            viewer.page.keyboard.press("End")
            assert viewer.text("figcaption span") == "10 of 10 robots at the goal"
            assert json.loads(harness.stdout.readline())["arrived"] == 10
        finally:
            os.kill(harness.pid, signal.SIGINT)


def test_markup_stays_text_in_an_interrupted_run(open_viewer, cli):
    simulate()
    for name, old in (("run.json", "example:rooms"), ("events.jsonl", "02:00:00:00:00:00:00:01")):
        text = Path("run", name).read_text().replace(old, MARKUP)
        Path("run", name).write_text(text[:5000])
    Path("run/summary.json").unlink()
    assert cli("view", "run", "--export", "page.html").status == 0
    viewer = open_viewer("page.html")
    viewer.page.keyboard.press("End")
    assert (viewer.text("#maze"), viewer.text("#notice")) == (MARKUP, "This run was interrupted.")
    viewer.select("scene.run.tables.nodes[1].point", f"Node {MARKUP}")
    assert viewer.page.locator("img").count() == 0


def test_a_run_past_the_limit_says_so(open_viewer, monkeypatch):
    monkeypatch.setattr("sim_harness.viewer.recording.MAX_VISITS", 50)
    simulate()
    viewer = open_viewer("run/replay.html")
    assert viewer.scene("scene.run.columns.step.length") == 50
    assert "too long to show whole" in viewer.text("#notice")


def test_a_run_without_a_maze_is_laid_out_from_the_robots_moves(open_viewer, cli):
    simulate(maze="example:tiny")
    Path("run/maze.txt").unlink()
    cli("view", "run", "--export", "page.html")
    points = [node["point"] for node in open_viewer("page.html").scene("scene.run.tables.nodes")]
    assert points[:2] == [[0, 0], [2, 0]] or points[:2] == [[0, 0], [0, -2]]


def test_exports(cli):
    simulate(maze="example:tiny")
    for name in ("a.svg", "a.png", "a.gif"):
        assert cli("view", "run", "--export", name, "--size", 128, "--step", 6).status == 0
    drawing = ElementTree.parse("a.svg")
    assert len(drawing.findall(".//{*}circle[@fill='#e69f00']")) == 10
    assert drawing.find("{*}text").text == "cairn: step 6, 0 of 10 in"
    with Image.open("a.png") as still, Image.open("a.gif") as animation:
        assert (still.size, animation.size, animation.n_frames) == ((128, 158), (128, 158), 7)
    assert "overwrites nothing" in cli("view", "run", "--export", "a.png").complaint
    assert "must end in" in cli("view", "run", "--export", "a.pdf").complaint
    assert "not a run folder" in cli("view", ".").complaint


def test_waiting_and_backing_off_are_shown(open_viewer):
    events = [event for event in simulate(bodies=1, robots=6).folder.events() if event["event"] == "body"]
    viewer = open_viewer("run/replay.html")
    for state, shown_as in (("waits", "waiting"), ("backs", "backing off")):
        event = next(each for each in events if each["state"] == state and each["step"] > 8)
        viewer.page.fill("#time", str(event["step"]))
        assert viewer.scene(f"scene.robots.find((each) => each.robot === {event['robot']}).state") == shown_as


def test_a_nodes_sketch_and_a_robots_plan_are_shown(open_viewer):
    result = simulate(maze="example:contest", policy="signpost")
    viewer = open_viewer("run/replay.html")
    viewer.page.keyboard.press("End")
    names = [
        name_of(int(each["eui64"].replace(":", ""), 16)) for each in viewer.scene("scene.run.tables.nodes")
    ]
    library = "(await import('waycairn/sketch.js'))"
    for number, node in enumerate(viewer.scene("scene.run.tables.nodes")[:12]):
        (held,) = (each["note"] for each in result.folder.nodes() if each["node"] == node["eui64"])
        sketch = read(numbers_from(base64.b64decode(held), 128))
        ends = viewer.scene(f"{library}.sketchIn(scene.run, scene.run.memoryOf({number}).note).ends")
        assert {(names[each["node"]], each["label"], each["kind"]) for each in ends} == {
            (sketch.name[sketch.owner[end]], sketch.key[end], kind_of(sketch, end))
            for end in range(1, sketch.ends + 1)
        }
    viewer.select("scene.run.tables.nodes[11].point", f"Node {node['eui64']}")
    assert f"{sketch.places} nodes" in viewer.text("#note")
    plans = viewer.scene(
        f"""await Promise.all(scene.run.robots.get(3).slice(0, -1).map(async (visit) => {{
          const {{ sketchIn, planIn }} = {library};
          const {{ legs, end }} = planIn(sketchIn(scene.run, scene.run.noteOf(visit).bytes), 3);
          return (legs[0] ?? end.leg) === scene.run.columns.went_by[visit];
        }}))"""
    )
    assert set(plans) == {True}
