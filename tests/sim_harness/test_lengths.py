"""A graph's lengths keep their unit, on every engine and in every picture."""

import json
import random
import shutil
from pathlib import Path

import networkx
import pytest

from sim_harness.mazes.load import read_maze, with_ends
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.page import render_page
from sim_harness.viewer.recording import Recording
from tests.paths import SAMPLES
from tests.sim_harness.test_compiled import outcome

ENDS = "--start", "0", "--goal", "19"


def write_graph(unit, seed=0):
    graph, draw = networkx.connected_watts_strogatz_graph(30, 4, 0.3, seed=seed), random.Random(seed)
    for number, (_, _, facts) in enumerate(graph.edges(data=True)):
        facts["weight"] = unit * draw.uniform(0.1, 3) if number % 20 else 0
    networkx.write_edgelist(graph, "graph.txt")
    return networkx.shortest_path_length(graph, 0, 19, "weight")


@pytest.mark.parametrize("unit", [1e-4, pytest.param(1, marks=pytest.mark.system), 1e5])
@pytest.mark.parametrize("policy", ["cairn", pytest.param("lrv", marks=pytest.mark.system)])
def test_the_engines_agree_in_the_files_unit(unit, policy):
    shortest = write_graph(unit)
    options = {"maze": "graph.txt", "start": ("0",), "goal": ("19",), "policy": policy, "waves": 2}
    events, summary, _ = compiled = outcome("compiled", **options)
    assert compiled == outcome("memory", **options) == outcome("daemons", **options)
    assert (summary["shortest"], summary["arrived"]) == (pytest.approx(shortest, rel=1e-3), 20)
    travelled = [
        sum(each.get("distance", 0) for each in events if each.get("robot") == robot) for robot in range(10)
    ]
    assert summary["last_arrival"] == pytest.approx(max(travelled))


def test_faults_and_pictures_on_a_graph_that_is_crossed_within_a_step(cli):
    write_graph(0.01)
    faults = "--fault", "blocked=0.5", "--fault", "wipe=0.3", "--fault", "lost-robots=0.2"
    summary = cli("run", "graph.txt", *ENDS, *faults, "--engine", "memory", "--out", "run", "--json").json
    assert (summary["outcome"], summary["first_arrival"] < 1) == ("arrived", True)
    assert len({each["step"] for each in RunFolder(Path("run")).events() if each["event"] == "fault"}) > 5
    assert cli("view", "run", "--export", "half.svg", "--step", 0.025).status == 0
    assert "Step 0.025:" in Path("half.svg").read_text()


def graphml(nodes, edges, keys):
    declared = "".join(f'<key id="{name}" for="{owner}" attr.name="{name}"/>' for name, owner in keys.items())
    return f'<graphml>{declared}<graph edgedefault="undirected">{nodes}{edges}</graph></graphml>'.encode()


def test_longitudes_and_latitudes_give_metres_and_labels_are_names_too():
    nodes = "".join(
        f'<node id="{n}"><data key="lon">{n}</data><data key="lat">60</data><data key="label">{label}</data></node>'
        for n, label in enumerate(("West", "East"))
    )
    graph = read_maze(
        graphml(nodes, '<edge source="0" target="1"/>', dict.fromkeys(("lon", "lat", "label"), "node"))
    )
    assert with_ends(graph, ["West"], ["1"]).shortest == pytest.approx(55_597, rel=1e-4)


def test_exits_keep_the_files_order_and_edges_with_one_id_are_all_kept():
    nodes = "".join(f'<node id="{name}"/>' for name in "abc")
    edges = "".join(
        f'<edge id="e" source="{one}" target="{other}"/>' for one, other in ("cb", "ab", "ab", "ba")
    )
    assert read_maze(graphml(nodes, edges, {})).edges == ((2, 1, 1), (0, 1, 1), (0, 1, 1))


@pytest.mark.parametrize(
    ("sample", "shortest", "passages"), [("run-1-graph", 3, 5), ("run-1-ros", None, None)]
)
def test_run_folders_of_0_2_0_open_as_they_were(cli, sample, shortest, passages):
    folder = RunFolder(Path(shutil.copytree(SAMPLES / sample, "run")))
    recording = Recording(folder)
    recording.catch_up()
    assert f'"shortest":{json.dumps(shortest or folder.summary()["shortest"])},' in render_page([recording])
    assert (len(recording.columns["step"]), min(recording.columns["came_by"][2:]) >= 0) == (
        folder.summary()["visits"],
        True,
    )
    assert passages in (None, recording.maze.passages)
    assert cli("view", "run", "--export", "end.png").status == 0


@pytest.mark.parametrize(("labels", "shortest"), [(("2,5", "4 m"), 6.5), (("2 km", "4 m"), 2)])
def test_labels_are_lengths_if_they_share_a_unit(labels, shortest):
    nodes = "".join(f'<node id="{name}"/>' for name in "abc")
    edges = "".join(
        f'<edge source="{one}" target="{other}"><data key="label">{label}</data></edge>'
        for (one, other), label in zip(("ab", "bc"), labels, strict=True)
    )
    graph = with_ends(read_maze(graphml(nodes, edges, {"label": "edge"})), ["a"], ["c"])
    assert (graph.shortest, "labels" in graph.notes[0]) == (shortest, True)
