"""These test the faults that a robot has from the start: a wrong odometer, and being put down turned."""

import networkx
import pytest

from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.viewer.recording import Recording
from tests.simulations import measure, run

SMALL = {"maze": "kruskal:6x6", "loops": 0.1, "robots": 4, "engine": "memory", "policy": "signpost"}


def visits_of(result):
    return [event for event in result.folder.events() if event["event"] == "visit"]


@pytest.mark.parametrize("bodies", [0, 1])
def test_a_wrong_odometer_changes_no_true_figure_and_no_drawing(tmp_path, bodies):
    options = SMALL | {"policy": "random", "bodies": bodies, "maze": "kruskal:4x4", "seed": 1}
    calm = run(RunOptions(**options), tmp_path / "calm")
    faulty = run(RunOptions(**options, faults={"wrong-odometer": 1}), tmp_path / "faulty")
    for key in ("distance", "last_arrival"):
        assert faulty.summary[key] == calm.summary[key]
    pairs = zip(visits_of(faulty), visits_of(calm), strict=True)
    scales = {round(wrong["distance"] / true["distance"], 6) for wrong, true in pairs if true["distance"]}
    assert scales == {100, 0.1}
    recordings = Recording(calm.folder), Recording(faulty.folder)
    for recording in recordings:
        recording.catch_up()
    assert recordings[0].tables["passages"] == recordings[1].tables["passages"]


@pytest.mark.parametrize("bodies", [0, 1])
def test_the_viewer_shows_true_bearings_when_the_first_robot_is_turned(bodies):
    options = RunOptions(**SMALL, bodies=bodies, faults={"turned": 1})
    result, plan = run(options), Plan.of(options)
    assert len({visit["turned"] for visit in visits_of(result)}) == 1  # all have taken over its labels
    recording = Recording(result.folder)
    recording.catch_up()
    columns, tables, layout = recording.columns, recording.tables, plan.layout
    node_at = {plan.place(node): node for node in range(len(layout))}
    for node, exits, left in zip(columns["node"], columns["exits"], columns["left"], strict=True):
        labels = layout.labels(node_at[tables["nodes"][node]["place"]])
        assert sorted(tables["exit_lists"][exits]) == labels
        assert left in (-1, *labels)
    assert all(node["turned"] in (90, 270) for node in tables["nodes"])


def test_a_turned_robot_holds_nobody_up():
    def last_arrival(seed, **faults):
        return measure(Plan.of(RunOptions(**SMALL, seed=seed, faults=faults)))["last_arrival"]

    ratios = [last_arrival(seed, turned=0.25) / last_arrival(seed) for seed in range(8)]
    assert sum(ratios) / len(ratios) <= 1.3


def test_turned_is_refused_where_there_are_no_bearings():
    options = RunOptions(maze="path", start=("0",), goal=("2",), engine="memory", faults={"turned": 0.1})
    with pytest.raises(InputError, match="no bearings"):
        run(options, graph=networkx.path_graph(3))


@pytest.mark.parametrize("kind", ["turned", "wrong-odometer"])
def test_the_physics_engine_refuses_them(kind):
    with pytest.raises(InputError, match=f"but no {kind}"):
        Plan.of(RunOptions(engine="physics", faults={kind: 0.1}))
