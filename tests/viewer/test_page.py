import base64
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import pytest

import waycairn
from agent_client.catalog import BUILT_IN, DEFAULT_POLICY
from agent_client.policies.signpost.sketch import kind_of, name_of
from agent_client.policies.state import numbers_from
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.export import export
from sim_harness.viewer.history import TRAIL
from tests.agent_client.test_signpost import read
from tests.paths import SAMPLES
from tests.viewer.runs import COMPASS, events_of, recorded, simulate
from tests.viewer.test_agreement import check_against_receipts
from waycairn import REST, Exit, Policy, Shown

MARKUP = "<img src=x onerror=alert(1)></script>&amp;"


def shown(value):
    return "" if value is None else "∞" if value >= 2**50 else f"{round(value, 3) + 0:g}"


def test_the_node_inspector_shows_what_the_stores_hold(open_viewer):
    folder = simulate(maze="example:tiny", engine="daemons").folder
    viewer = open_viewer("run/replay.html")
    viewer.page.keyboard.press("End")
    assert viewer.text("figcaption span").startswith("All 10 robots arrived")
    for number, node in enumerate(viewer.scene("scene.run.tables.nodes")):
        viewer.select(f"scene.run.tables.nodes[{number}].point", f"Node {node['eui64']}")
        with closing(sqlite3.connect(folder.stores / f"{node['eui64'].replace(':', '')}.sqlite")) as db:
            labels, n, gamma = zip(*db.execute("SELECT exit, n, gamma FROM exits"), strict=True)
            marks = {
                (label, name): value
                for label, name, value in db.execute("SELECT exit, name, value FROM marks")
            }
        q = [g / count if count else 0 for g, count in zip(gamma, n, strict=True)]
        expected = {"N": n, "γ": gamma, "Q": q}
        expected |= {
            name: [marks.get((label, name)) for label in labels] for label, name in marks if label >= 0
        }
        assert viewer.table("memory") == {
            "exit": [COMPASS[label] for label in labels],
            **{name: list(map(shown, values)) for name, values in expected.items()},
        }
        whole = sorted(f"{name} {shown(value)}" for (label, name), value in marks.items() if label < 0)
        assert viewer.text("#memory-marks") == f"Node: {', '.join(whole)}"


def test_replay_goes_by_revision_and_by_what_the_node_accepted(open_viewer):
    """Collection orders a log by each robot's own odometer, which says nothing of who came to a node first."""
    folder = simulate(maze="example:contest", release_interval=30).folder
    in_order, nodes = recorded(folder), events_of(folder, "node")
    visits = [each | {"step": each["step"] - 30 * each["robot"]} for each in events_of(folder, "visit")]
    late = next(each for each in visits if each["marks"].get("sealed") is None and each["robot"] == 9)
    late["marks"]["sealed"] = [1] * len(late["exits"])
    late["receipt"]["rejected"] = [[label, "sealed"] for label in late["exits"]]
    log = nodes + sorted(visits, key=lambda each: each["step"])
    Path("run/events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in log))
    header = json.loads(Path("run/run.json").read_text())
    header["options"]["free_running"] = True
    Path("run/run.json").write_text(json.dumps(header))
    collected = recorded(folder)
    assert painted(collected) == painted(in_order) != set()
    export([collected], Path("collected.html"))
    check_against_receipts(open_viewer("collected.html"), folder)


def painted(recording):
    paint = Counter()
    for passage, kind, change in zip(
        *(recording.columns[f"paint_{x}"] for x in ("passage", "kind", "change")), strict=True
    ):
        paint[recording.tables["passages"][passage], kind] += change
    return set(+paint)


def test_a_policy_says_which_of_its_marks_are_painted():
    class Marked(Exit):
        sealed: bool = False
        trodden: Annotated[int, Shown.TRAIL] = 7

    def choose(visit, exits, *_):
        exits[0].sealed, exits[0].trodden = True, 0
        return REST, "done"

    recording = recorded(
        waycairn.run("example:tiny", policy=Policy(choose, exit=Marked), engine="memory").folder
    )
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
        sent |= {
            "e": [int(label == last["left"]) for label in last["exits"]],
            "exit": map(COMPASS.get, last["exits"]),
        }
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


def test_markup_stays_text_in_an_interrupted_run(open_viewer, cli):
    simulate()
    for name, old in (("run.json", "example:rooms"), ("events.jsonl", str(node_eui64(1)))):
        text = Path("run", name).read_text().replace(old, MARKUP)
        Path("run", name).write_text(text[:5000])
    Path("run/summary.json").unlink()
    assert cli("view", "run", "--export", "page.html").status == 0
    viewer = open_viewer("page.html")
    viewer.page.keyboard.press("End")
    assert viewer.text("#maze") == MARKUP
    assert viewer.text("#notice").startswith("Interrupted at step")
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
    nodes = open_viewer("page.html").scene("scene.run.tables.nodes")
    points = [node["point"] for node in nodes]
    assert [node["letter"] for node in nodes if "letter" in node] == ["S", "G"]
    assert points[:2] == [[0, 0], [2, 0]] or points[:2] == [[0, 0], [0, -2]]


def test_waiting_and_backing_off_are_shown(open_viewer):
    events = [event for event in simulate(bodies=1, robots=6).folder.events() if event["event"] == "body"]
    viewer = open_viewer("run/replay.html")
    for state, shown_as in (("waits", "waiting"), ("backs", "backing off")):
        event = next(each for each in events if each["state"] == state and each["step"] > 8)
        viewer.page.fill("#time", str(event["step"]))
        assert viewer.scene(f"scene.robots.find((each) => each.robot === {event['robot']}).state") == shown_as


def test_a_run_folder_that_names_no_paints_is_painted_as_cairn(monkeypatch):
    monkeypatch.setitem(BUILT_IN, DEFAULT_POLICY, BUILT_IN["walk"])  # which paints nothing
    folder = RunFolder(SAMPLES / "run-1")
    assert folder.paints() is None
    assert TRAIL in recorded(folder).columns["paint_kind"]


def test_a_nodes_sketch_and_a_robots_plan_are_shown(open_viewer):
    result = simulate(maze="example:contest")
    viewer = open_viewer("run/replay.html")
    viewer.page.keyboard.press("End")
    names = [
        name_of(int(each["eui64"].replace(":", ""), 16)) for each in viewer.scene("scene.run.tables.nodes")
    ]
    library, memory = (f"(await import('waycairn/{name}.js'))" for name in ("sketch", "memory"))
    for number, node in enumerate(viewer.scene("scene.run.tables.nodes")[:12]):
        (held,) = (each["note"] for each in result.folder.nodes() if each["node"] == node["eui64"])
        sketch = read(numbers_from(base64.b64decode(held), 128))
        ends = viewer.scene(
            f"{library}.sketchIn(scene.run, {memory}.memoryOf(scene.run, {number}).note).ends"
        )
        assert {(names[each["node"]], each["label"], each["kind"]) for each in ends} == {
            (sketch.name[sketch.owner[end]], sketch.key[end], kind_of(sketch, end))
            for end in range(1, sketch.ends + 1)
        }
    viewer.select("scene.run.tables.nodes[11].point", f"Node {node['eui64']}")
    assert f"{sketch.places} nodes" in viewer.text("#note")
    plans = viewer.scene(
        f"""await Promise.all(scene.run.visits.get(3).slice(0, -1).map(async (visit) => {{
          const {{ sketchIn, planIn }} = {library};
          const {{ legs, end }} = planIn(sketchIn(scene.run, {memory}.noteOf(scene.run, visit).bytes), 3);
          const taken = scene.run.legsFrom(scene.run.placeOf(visit)).get(scene.run.columns.left[visit]);
          return (legs[0] ?? end.leg) === taken;
        }}))"""
    )
    assert set(plans) == {True}


def test_a_finished_log_needs_no_final_newline():
    result, log = simulate(), Path("run/events.jsonl")
    log.write_bytes(log.read_bytes().rstrip())
    assert len(recorded(result.folder).columns["step"]) == result.summary["visits"]
