"""At any step, the page, the exports and the nodes themselves tell the same story."""

from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sim_harness.drawing.shapes import INK
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.options import FAULT_KINDS
from sim_harness.viewer.export_frames import FrameDrawer
from sim_harness.viewer.motion import STATES
from tests.fleet.test_collecting import collect, drive
from tests.viewer.runs import CONTEST, events_of, recorded, simulate

MEMORIES = """Object.fromEntries(await Promise.all(scene.run.tables.nodes.map(async (node, number) => {
  const { exits, marks } = (await import('waycairn/memory.js')).memoryOf(scene.run, number);
  const rows = [...exits].map(([label, exit]) => [label, [exit.n, exit.gamma, Object.fromEntries(exit.marks)]]);
  return [node.eui64, [Object.fromEntries(rows), Object.fromEntries(marks)]];
})))"""
ON_THE_MAP = """({
  robots: scene.robots.map(({ robot }) => scene.run.robotAt(robot)),
  passages: [...scene.run.traffic].map((count, passage) => [scene.run.layerOf(passage), count]),
  events: scene.events,
})"""
FAULTS = dict.fromkeys(FAULT_KINDS, 0.03)


def shown_by(viewer):
    return {node: memory for node, memory in viewer.scene(MEMORIES).items() if memory[0]}


def held_by(folder):
    def exit_of(node, row):
        marks = {name: values[row] for name, values in node["marks"].items() if values[row] is not None}
        return [node["n"][row], node["gamma"][row], marks]

    return {
        node["node"]: [
            {str(label): exit_of(node, row) for row, label in enumerate(node["exits"])},
            node["node_marks"],
        ]
        for node in folder.nodes()
        if node["exits"]
    }


def check_map(viewer, recording, step):
    viewer.seek(step)
    page, frames = viewer.scene(ON_THE_MAP), FrameDrawer(recording, "")
    assert {
        each["robot"]: (each["state"], pytest.approx(each["point"], abs=1e-6)) for each in page["robots"]
    } == {each.number: (STATES[each.state], list(each.point)) for each in frames.robots(step)}
    assert {
        number: tuple(each) for number, each in enumerate(page["passages"]) if each[0]
    } == frames.passages(step)
    assert sorted((each["kind"], *each["point"]) for each in page["events"]) == sorted(
        (each["kind"], *each["point"]) for each in frames.events(step)
    )


def samples(recording):
    return [int(recording.last_step * share) for share in (0.7, 0.1, 0.3, 0.5)]


@pytest.mark.parametrize(
    "options",
    [{"faults": FAULTS}, {"policy": "cairn", "bodies": 1, "robots": 6, "release_interval": 2}, {}],
    ids=["faults", "bodies", "plain"],
)
def test_an_ordered_run_shows_what_the_nodes_hold_if_it_is_stopped_there(open_viewer, options):
    recording, viewer = recorded(simulate(maze=CONTEST, **options).folder), open_viewer("run/replay.html")
    for step in samples(recording):
        check_map(viewer, recording, step + 0.5)
        check_map(viewer, recording, step)
        assert shown_by(viewer) == held_by(
            simulate(f"to-{step}", maze=CONTEST, max_steps=step, **options).folder
        )


def check_against_receipts(viewer, folder):
    recording, visits = recorded(folder), events_of(folder, "visit")
    for step in [80, *samples(recording)]:
        check_map(viewer, recording, min(step, recording.last_step))
        told = {}
        for visit in sorted(visits, key=lambda visit: visit["receipt"]["revision"]):
            if visit["step"] <= step:
                counts = zip(visit["exits"], visit["receipt"]["n"], visit["receipt"]["gamma"], strict=True)
                told[visit["node"]] = {str(label): [n, gamma] for label, n, gamma in counts}
        assert told == {
            node: {label: each[:2] for label, each in exits.items()}
            for node, (exits, _) in shown_by(viewer).items()
        }
    viewer.press("End")
    assert shown_by(viewer) == held_by(folder)


def test_a_free_running_run_shows_what_the_nodes_said(open_viewer):
    folder = simulate(maze=CONTEST, engine="daemons", free_running=True).folder
    check_against_receipts(open_viewer("run/replay.html"), folder)


def test_a_collected_trial_shows_what_the_nodes_said(hosted, cli, open_viewer):
    for name in ("r1", "r2", "r3"):
        drive(name)
    folder = RunFolder(Path(collect(cli)["folder"]))
    check_against_receipts(open_viewer(folder.path / "replay.html"), folder)


def test_an_export_draws_the_states_and_the_short_faults_of_the_page(cli, open_viewer):
    simulate(maze=CONTEST, policy="cairn", bodies=1, robots=6, release_interval=2)
    assert cli("view", "run", "--export", "107.svg", "--step", 107).status == 0
    faulty = simulate("faulty", faults={"drop": 0.05}).folder

    viewer = open_viewer("run/replay.html")
    viewer.seek(107)
    states = viewer.scene("scene.robots.map((each) => each.state)")
    discs = ElementTree.parse("107.svg").findall("{*}circle")
    cores = [
        core.get("fill")
        for hull, core in pairwise(discs)
        if hull.get("fill") == "#e69f00"
        and hull.get("cx") == core.get("cx")
        and hull.get("cy") == core.get("cy")
    ]
    assert "backing off" in states
    assert cores[:-2] == [  # the last two are in the key
        INK if state == "backing off" else "#ffffff"
        for state in states
        if state in ("waiting", "backing off")
    ]

    step, frames = events_of(faulty, "fault")[0]["step"], FrameDrawer(recorded(faulty), "")
    viewer = open_viewer("faulty/replay.html")
    viewer.seek(step)
    strokes = [shape for shape in frames.at(step).shapes if shape.colour == "#b0276e"]
    assert len(strokes) == 2 * viewer.scene("scene.events.length") > 0  # an arrow has two
