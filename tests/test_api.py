"""`import waycairn`."""

import sys
from pathlib import Path

import networkx
import numpy as np
import pytest

import waycairn
from tests.programs import finish
from tests.test_docs import ROOT

TINY = ROOT / "sim_harness/mazes/examples/tiny.txt"
CELLS = """
import waycairn

def choose(visit, exits, node, carried, params):
    return (waycairn.REST if visit.at_goal or TIRED else int(visit.random_1 * len(exits))), "whim"

Mine = waycairn.Policy(choose)
for TIRED in (False, True):
    (line,) = waycairn.study("dfs:3x3", policies=Mine, seeds=20, workers=2, engine="memory").lines
    print(line.policy, line.arrived_share, waycairn.run("dfs:3x3", policy=Mine, engine="memory").arrived)
"""


def test_every_name_is_there_and_none_is_loaded_unasked():
    assert all(getattr(waycairn, name) is not None for name in waycairn.__all__)
    script = "import sys, waycairn; {}; print('zmq' in sys.modules, 'sim_harness' in sys.modules)"
    loaded = [finish(sys.executable, "-c", script.format(use)).out for use in ("pass", "waycairn.run_trial")]
    assert loaded == ["False False\n", "True False\n"]


def test_a_run_is_the_commands_with_typed_figures(cli):
    result = waycairn.run(TINY, robots=np.int64(3), engine="memory", out="mine", start=(0, 1))
    expected = cli("run", TINY, "--robots", 3, "--engine", "memory", "--start", "0,1", "--json").json
    assert {**result.summary, "folder": expected["folder"]} == expected
    assert (result.last_arrival, result.arrived, result.folder.path) == (
        expected["last_arrival"],
        3,
        Path("mine"),
    )


def test_graphs_are_mazes_and_their_nodes_places():
    grids = [networkx.grid_2d_graph(size, 3) for size in (3, 5)]
    assert waycairn.run(grids[1], start=(0, 0), goal=[(4, 2), (3, 2)], engine="memory").shortest == 5
    assert waycairn.run(networkx.path_graph(4), start=0, goal=3, engine="memory").shortest == 3
    runs = waycairn.study([*grids, grids[0], TINY], start=(0, 0), goal=(2, 2), engine="memory").runs
    assert [each.maze for each in runs] == ["graph", "graph #2", str(TINY)]


def test_policies_that_share_a_name_stay_apart():
    def resting(row):
        return waycairn.Policy(lambda visit, *_: (waycairn.REST if visit.at_goal else row, ""))

    study = waycairn.study("dfs:1x3", policies=[resting(0), resting(waycairn.REST)], engine="memory")
    assert [line.arrived_share for line in study.lines] == [1, 0]


@pytest.mark.parametrize("source", [pytest.param("cell", marks=pytest.mark.system), "script"])
def test_a_policy_of_the_running_program_reaches_the_workers(source):
    Path("script.py").write_text(CELLS)
    outcome = finish(sys.executable, *(["-c", CELLS] if source == "cell" else ["script.py"]))
    assert outcome.out == "__main__:Mine 1.0 10\n__main__:Mine 0.0 0\n", outcome.err


@pytest.mark.parametrize("call", [waycairn.run, waycairn.study])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maze": 7}, "give a name, a path or a NetworkX graph"),
        ({"maze": Path("nowhere.txt")}, "No such file"),
        ({"maze": networkx.Graph()}, "no nodes"),
        ({"maze": networkx.path_graph(3)}, "no start"),
        ({"maze": networkx.path_graph(3), "start": 0, "goal": 2, "loops": 0.1}, "do not apply"),
        ({"robots": 0}, "robots"),
        ({"robots": "many"}, "robots"),
        ({"robot": 3}, "no option 'robot'"),
        ({"policy": print}, "give a name or a Policy"),
        ({"policy": "tremaux", "bodies": 1}, "cannot give way"),
        ({"params": {"epsilon": "high"}}, "params"),
        ({"faults": ["wipe"]}, "faults"),
        ({"start": (9, 9)}, "outside the maze"),
        ({"scenario": 3}, "give a path"),
    ],
)
def test_bad_input(call, options, words):
    options = {"maze": "dfs:3x3", "engine": "memory", **options}
    with pytest.raises(waycairn.InputError, match=words):
        call(options.pop("maze"), **options)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "call",
    [
        lambda: waycairn.run(out=TINY / "below"),
        lambda: waycairn.study("dfs:3x3", csv=TINY / "rows.csv"),
        lambda: waycairn.study([]),
        lambda: waycairn.study("dfs:3x3", workers=0),
        lambda: waycairn.study("dfs:3x3", policies=["cairn", "tremaux"], bodies=1, watch=pytest.fail),
    ],
)
def test_more_bad_input(call):
    with pytest.raises(waycairn.InputError):
        call()


async def test_a_missing_bundle_is_bad_input():
    with pytest.raises(waycairn.InputError, match=r"robot\.json"):
        async with waycairn.open_site("nowhere"):
            pass
