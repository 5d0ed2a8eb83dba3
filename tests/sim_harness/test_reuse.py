"""A study's results are those of each policy as it is at the call, with all its code and data."""

import csv
import importlib
import sys
from pathlib import Path

import pytest

from agent_client.catalog import BUILT_IN
from node_daemon.protocol.errors import InputError
from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Tally, summarise
from tests.programs import HARNESS_COMMAND, finish
from tests.simulations import run
from waycairn import study

POLICY = """
import numpy as np
from waycairn import *
{top}
class Params(State):
    bias: float = 0
class Node(State):
    mark: float = 0
def choose(visit, exits, node, carried, params):
    if visit.at_goal or not ({moves}):
        return REST, "resting"
    {more}
    return int(visit.random_1 * len(exits)), "at random"
Mine = Policy(choose, params=Params, node=Node)
"""


@pytest.fixture
def write_policy(monkeypatch, tmp_path):
    def write(top="GO = np.ones(1)", moves="GO[0]", more=""):
        Path("mine.py").write_text(POLICY.format(top=top, moves=moves, more=more))
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


@pytest.fixture
def report_of_repeat(cli, caplog):
    """Run a study's command with the policy imported afresh, and return its status and what it says of reuse."""

    def repeat(*options):
        sys.modules.pop("mine", None)
        caplog.clear()
        status = cli("study", "dfs:3x3", *options, "--engine", "memory", "--csv", "rows.csv", "--json").status
        return status, caplog.messages

    return repeat


def arrived(**options):
    return (
        study(["dfs:3x3"], **{"policies": ["mine:Mine"], "seeds": 10, "robots": [2], **options})
        .lines[0]
        .arrived_share
    )


def test_an_edited_policy_is_run_again_and_the_others_rows_are_reused(write_policy, report_of_repeat):
    options = "--policy", "mine:Mine,lrv", "--seeds", 3
    write_policy(moves="1")
    assert report_of_repeat(*options) == (0, [])
    before = Path("rows.csv").read_bytes()
    # In a process of its own, so that a fingerprint is seen to hold from one process to the next.
    command = "study", "dfs:3x3", *options, "--engine", "memory", "--csv", "rows.csv", "--json"
    assert finish(*HARNESS_COMMAND, *command).err == "reused 6 of 6 rows from rows.csv\n"
    write_policy(moves="0")
    status, (report,) = report_of_repeat(*options)
    assert (status, report.startswith("reused 3 of 6 rows")) == (1, True)
    with Path("rows.csv").open(newline="") as file:
        assert [row["arrived"] for row in csv.DictReader(file)] == ["0", "10"] * 3
    assert Path("rows-earlier-1.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("engine", "workers"),
    [("compiled", 1), pytest.param("compiled", 2, marks=pytest.mark.system), ("memory", 2)],
)
def test_changed_data_counts(write_policy, engine, workers):
    write_policy()
    assert arrived(engine=engine, workers=workers, csv="rows.csv") == 1
    sys.modules["mine"].GO[0] = 0
    assert arrived(engine=engine, workers=workers, csv="rows.csv") == 0
    assert run(RunOptions(maze="dfs:3x3", policy="mine:Mine", engine=engine)).summary["arrived"] == 0


WEIGHTS = """
import dataclasses
@dataclasses.dataclass
class Weights:
    go: float = 0
    def __post_init__(self):
        self.go = 1 + np.random.rand()
weights = Weights()
"""
NET = """
class Net:
    def __init__(self):
        self.go = np.random.rand(1) + 1
    def train(self):
        self.go += np.random.rand()
    @property
    def moves(self):
        return self.go[0]
net = Net()
"""
MATCHING = """
class Config:
    def __init__(self, mode):
        self.mode = mode
config = Config("go")
def goes():
    match config:
        case Config(mode="go"):
            return True
    return False
"""


@pytest.mark.parametrize(
    ("top", "moves", "change"),
    [
        ("import helper", "helper.go()", "helper.GO[0] = 0"),
        ("from helper import go", "go()", "import helper; helper.GO = np.zeros(1)"),
        ("import helper", "late()", "helper.GO[0] = 0"),
        ("GO = {'x': [1], 'y': {'a', 'b'}}", "GO['x'][0]", "GO['x'][0] = 0"),
        ("go = (lambda w: lambda: w[0])(w := np.ones(1))", "go()", "w[0] = 0"),
        ("import numba; GO = np.ones(1); go = numba.njit(lambda: GO[0])", "go()", "GO[0] = 0"),
        ("import functools; GO = [1]; go = functools.cache(lambda: GO[0])", "go()", "GO[0] = 0"),
        ("np.save('go.npy', 1)", "np.load('go.npy')", "np.save('go.npy', 0)"),
        (
            "from scipy import io; io.savemat('go.mat', {'go': 1})",
            "io.loadmat('go.mat')['go'].any()",
            "io.savemat('go.mat', {'go': 0})",
        ),
        (WEIGHTS, "dataclasses.astuple(weights)[0]", "weights.go = 0"),
        (NET, "net.moves", "net.go[0] = 0"),
        (MATCHING, "goes()", "config.mode = 'stay'"),
        ("GO = [1]\nclass It:\n    def go(self):\n        return GO[0]", "It().go()", "GO[0] = 0"),
        ("import os; os.environ['GO'] = '1'", "os.environ.get('GO')", "del os.environ['GO']"),
        ("import sys, helper", "sys.modules['helper'].go()", "helper.GO[0] = 0"),
    ],
    ids=[
        "module",
        "function",
        "late import",
        "dict",
        "closure",
        "numba",
        "cache",
        "file",
        "library",
        "fields",
        "object",
        "match",
        "method",
        "environment",
        "module by its name",
    ],
)
# By default the policy is compiled twice, or found not to compile, which takes most of the time.
@pytest.mark.parametrize("engine", ["memory", pytest.param(None, marks=pytest.mark.system, id="default")])
def test_wherever_the_data_is_kept(write_policy, top, moves, change, engine):
    Path("helper.py").write_text("import numpy as np\nGO = np.ones(1)\ndef go():\n    return GO[0]\n")
    write_policy(f"{top}\ndef late():\n    import helper as late\n    return late.go()", moves)
    options = {"workers": 1, "seeds": 1, "csv": "rows.csv", "engine": engine}
    assert arrived(**options) == 1
    exec(change, vars(sys.modules["mine"]))
    assert arrived(**options) == 0


def test_an_edited_setting_that_is_only_matched_counts(write_policy, report_of_repeat):
    def reused(top):
        write_policy(top, "goes()")
        _, messages = report_of_repeat("--policy", "mine:Mine")
        return "".join(messages)[:13]

    reused(MATCHING)
    assert reused(MATCHING) == "reused 1 of 1"
    assert reused(MATCHING.replace('Config("go")', 'Config("stay")')) == "reused 0 of 1"


def test_a_policy_that_reads_a_file_is_never_reused_and_the_study_says_why(write_policy, caplog):
    write_policy("np.save('go.npy', 1)", "np.load('go.npy')")
    assert [
        study(["dfs:3x3"], policies="mine:Mine", engine="memory", csv="rows.csv").reused for _ in "ab"
    ] == [0, 0]
    assert "it uses load, whose result may change unseen" in caplog.text


@pytest.mark.parametrize(
    ("top", "rare"),
    [
        ("import os", "os.environ['GO']"),
        ("from os import getenv", "getenv('GO')"),
        ("import sys", "sys.argv[1]"),
        ("from pathlib import Path; FILE = Path('go')", "FILE.read_text()"),
        ("from numpy import load as fetch", "fetch('go.npy')"),
        ("", "open('go').read()"),
        ("import time", "time.time()"),
        ("def clock():\n    import time\n    return time.time()", "clock()"),
    ],
)
def test_what_is_read_from_outside_only_in_a_rare_branch_is_in_doubt_too(write_policy, top, rare):
    write_policy(top, f"visit.robot < 1000 or {rare}")
    assert Snapshot.take("mine:Mine").digest != Snapshot.take("mine:Mine").digest


def test_a_policy_that_looks_up_a_global_by_its_name_runs_uncopied(write_policy):
    write_policy("GO = 1", "globals()['GO']")
    assert arrived(engine="memory", workers=2) == 1


def test_a_snapshot_leaves_the_users_own_classes_as_they_are(write_policy):
    write_policy("GO = [1]\nclass It:\n    def go(self):\n        return GO[0]", "It().go()")
    Snapshot.take("mine:Mine").policy()
    sys.modules["mine"].GO[0] = 0
    assert sys.modules["mine"].It().go() == 0


def test_the_built_in_rules_have_the_same_digests_in_every_process():
    script = (
        "from agent_client.catalog import BUILT_IN; from sim_harness.runs.policy_snapshot import Snapshot\n"
    )
    script += "print([Snapshot.take(each).digest for each in BUILT_IN])"
    assert finish(sys.executable, "-c", script).out.strip() == str(
        [Snapshot.take(each).digest for each in BUILT_IN]
    )


def test_a_policy_has_the_same_digest_in_every_process(write_policy):
    write_policy(
        "GO = {'a', 'b', 'c', 'd'}\nclass Table:\n    rows = np.eye(3)", "'a' in GO and Table.rows[0, 0]"
    )
    script = "from sim_harness.runs.policy_snapshot import Snapshot; print(Snapshot.take('mine:Mine').digest)"
    assert finish(sys.executable, "-c", script).out.strip() == Snapshot.take("mine:Mine").digest


def test_a_file_that_was_edited_after_its_import_is_not_passed_over(write_policy):
    write_policy(moves="1")
    assert arrived(workers=1, engine="memory") == 1
    write_policy(moves="0")
    with pytest.raises(InputError, match="has changed since it was imported"):
        arrived(workers=1, engine="memory")
    importlib.reload(sys.modules["mine"])
    assert arrived(workers=1, engine="memory") == 0


def test_each_robot_edits_its_own_params_on_every_engine(write_policy):
    write_policy(more="params.bias += 1; node.mark = params.bias")

    def outcome(engine):
        plan, tally, events = (
            Plan.of(RunOptions(maze="dfs:4x4", policy="mine:Mine", engine=engine)),
            Tally(),
            [],
        )
        nodes = run_engine(plan, tally, events.append, None)
        summary = summarise(plan, tally)
        assert summary.pop("engine") == engine
        counts = {
            node: (routing["n"], routing["gamma"], routing["revision"]) for node, routing in nodes.items()
        }
        return events, {key: value for key, value in summary.items() if not key.endswith("_bytes")}, counts

    assert outcome("compiled") == outcome("memory")


@pytest.mark.parametrize("engine", ["compiled", "memory"])
def test_a_mark_that_no_node_would_take_is_refused_on_every_engine(write_policy, engine):
    write_policy(more="node.mark = np.inf")
    with pytest.raises(InputError, match=r"within ±2\^53"):
        arrived(engine=engine, workers=1)


@pytest.mark.parametrize(
    ("top", "moves"),
    [
        (NET, "net.moves"),
        ("import helper", "helper.go()"),
        ("import functools, heapq; go = functools.cache(lambda: heapq.nsmallest(1, [1]))", "go()"),
        ("import types; it = types.SimpleNamespace(open=1, time=2)", "it.open and it.time"),
        (
            "import math, dataclasses\n@dataclasses.dataclass\nclass It:\n    x: float\nit = It(2)",
            "math.log(it.x)",
        ),
        (
            "import enum\nclass Mood(enum.IntEnum):\n    GO = 1",
            "Mood.GO and np.tanh(np.ones(2) @ np.ones(2))",
        ),
    ],
)
def test_a_plain_policys_rows_are_reused(write_policy, top, moves):
    Path("helper.py").write_text("from __future__ import annotations\ndef go():\n    return 1\n")
    write_policy(top, moves)
    assert [
        study(["dfs:3x3"], policies=["mine:Mine"], engine="memory", csv="rows.csv").reused for _ in "ab"
    ] == [0, 1]


def test_a_users_own_compiled_helper_keeps_its_arithmetic(write_policy):
    helper = "import numba\n@numba.njit('int64(int64)')\ndef wrap(x):\n    return x * 2**62 * 4"
    write_policy(helper, "wrap(3.5) == 0")
    assert arrived(engine="memory", workers=1) == 1


def test_a_policy_that_cannot_be_copied_runs_in_one_process(write_policy):
    write_policy("import ctypes; libc = ctypes.CDLL(None); libc.abs(1)", "libc.abs(-1)")
    assert arrived(workers=2) == 1
