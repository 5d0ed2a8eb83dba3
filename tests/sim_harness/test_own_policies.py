"""A user's policy compiles to the same moves, or is said not to."""

import base64
import shutil
import sys
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import waycairn
from tests.sim_harness.test_compiled import outcome
from tests.test_docs import ROOT
from waycairn import REST, Exit, InputError, LabelledExit, Note, Numbers, Policy, Private, Size, State


@pytest.fixture
def importable(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("dead_ends", "rule", "scores"):
        sys.modules.pop(name, None)


def logs(policy):
    results = (
        waycairn.run("dfs:4x4", policy=policy, engine=each, max_steps=60) for each in ("compiled", "memory")
    )
    return [list(result.folder.events()) for result in results]


def test_the_example_compiles(importable):
    shutil.copy(ROOT / "docs/examples/dead_ends.py", ".")
    options = {"maze": "kruskal:8x8", "loops": 0.05, "policy": "dead_ends:DeadEnds"}
    assert outcome("compiled", **options) == outcome("memory", **options)


def make_policy(first_mood):
    Mood = Enum("Mood", {"CALM": auto(), "KEEN": auto()})

    class Marked(Exit):
        mood: Mood = Mood[first_mood]
        count: int = -3
        mine: Private[float] = 0.5

    class Carried(State):
        flag: bool = False

    def turn(exit):
        return exit.count + exit.n

    def choose(visit, exits, node, carried, params):
        if visit.at_goal:
            return REST, "at the goal"
        exit = exits[int(visit.random_1 * len(exits))]
        exit.count += 1.75 + exit.mine
        exit.mine, exit.n, carried.flag = exit.mine * 2, 99, 2
        exit.mood = Mood.KEEN if exit.mood is Mood.CALM else Mood.CALM
        row = (sum([turn(each) for each in exits]) + carried.flag) % len(exits)
        return row, "keen" if exit.mood is Mood.KEEN else "calm"

    return Policy(choose, exit=Marked, carried=Carried)


def test_fields_and_enums_mean_the_same_compiled_also_when_defined_again():
    for mood in ("CALM", "KEEN"):
        compiled, memory = logs(make_policy(mood))
        assert compiled == memory
        assert {"keen", "calm"} <= {each.get("reason") for each in compiled}


RULE = """
import scores
from waycairn import *
def choose(visit, exits, node, carried, params):
    return (REST if visit.at_goal else scores.best(visit, exits)), "best"
Rule = Policy(choose)
"""
SCORES = "from fractions import Fraction\ndef best(visit, exits):\n    return {}\n"


def test_a_rule_spans_files_and_a_failure_is_said_once_with_its_line(importable, cli, caplog):
    Path("rule.py").write_text(RULE)
    Path("scores.py").write_text(SCORES.format("int(Fraction(visit.random_1) * len(exits))"))
    place = f"{Path('scores.py').absolute()}, line 3: Untyped global name 'Fraction'"
    study = waycairn.study("dfs:3x3", policies=["rule:Rule", "lrv"], seeds=3, robots=[1, 2])
    assert {(each.policy, each.engine) for each in study.runs} == {
        ("rule:Rule", "memory"),
        ("lrv", "compiled"),
    }
    (message,) = caplog.messages
    assert place in message
    for command in ("run", "study"):
        assert place in cli(command, "dfs:3x3", "--policy", "rule:Rule", "--engine", "compiled").complaint
    assert not Path("runs").exists()

    del sys.modules["rule"], sys.modules["scores"]
    Path("scores.py").write_text(SCORES.format("int(visit.random_1 * len(exits))"))
    assert waycairn.study("dfs:3x3", policies="rule:Rule").runs[0].engine == "compiled"


def by_weight(visit, exits, node, carried, params):
    weights = [(1 + exit.n) ** -2 for exit in exits]
    return REST if visit.at_goal else weights.index(max(weights)), "lightest"


def by_ratio(visit, exits, node, carried, params):
    return int(np.argmax(np.array([exit.gamma / np.float64(exit.n) for exit in exits]))), "best"


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("choose", "words"),
    [
        (by_weight, "does not mean the same"),
        (by_ratio, "division by zero"),
        (partial(by_weight), "plain functions"),
    ],
)
def test_what_numba_reads_another_way_keeps_its_meaning(choose, words, caplog):
    options = {"policy": Policy(choose), "max_steps": 200}
    (in_memory,) = waycairn.study("kruskal:5x5", engine="memory", **options).rows
    assert waycairn.study("kruskal:5x5", **options).rows == [
        in_memory | {"message_bytes": None, "stored_bytes": None}
    ]
    assert words in caplog.text
    with pytest.raises(InputError, match=words):
        waycairn.run("kruskal:5x5", engine="compiled", **options)


def late(mistake):
    """It goes wrong only after the visits that are made on both engines."""

    class Count(State):
        visits: int = 0

    def choose(visit, exits, node, carried, params):
        carried.visits += 1
        return (mistake(exits) if carried.visits > 1000 else 0), ""

    return Policy(choose, carried=Count)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda exits: len(exits), "neither REST"),
        pytest.param(lambda _: -1, "neither REST", marks=pytest.mark.system),
        (lambda exits: exits[9].n, "bounds"),
    ],
)
def test_a_compiled_rule_gets_away_with_nothing(mistake, words):
    with pytest.raises(InputError, match=words):
        waycairn.run("dfs:3x3", policy=late(mistake), engine="compiled", max_steps=10**5, events=False)


def test_an_exit_may_extend_other_classes_too():
    class Scent(State):
        scent: float = 0.5

    class Both(Exit, Scent):
        pass

    def choose(visit, exits, node, carried, params):
        exits[0].scent += exits[0].n
        return visit.robot % len(exits), ""

    compiled, memory = logs(Policy(choose, exit=Both))
    assert compiled == memory


class Guests(State):
    count: int = 0
    book: Note


class Diary(State):
    visits: int = 0
    nodes: Annotated[Numbers, Size(3)]


def sign_the_book(visit, exits, node, carried, params):
    node.book[127 - node.count % 128] = -carried.nodes[carried.visits % 3] - exits[0].label
    carried.nodes[carried.visits % 3] = visit.node
    node.count, carried.visits = node.count + 1, carried.visits + 1
    return (REST, "there") if visit.at_goal else (int(visit.random_1 * len(exits)), "on")


def test_a_note_and_rows_of_numbers_mean_the_same_compiled():
    policy = Policy(sign_the_book, exit=LabelledExit, node=Guests, carried=Diary)
    compiled, memory = logs(policy)
    assert compiled == memory
    first = next(each for each in memory if "note" in each)
    last_number = base64.b64decode(first["note"]).ljust(1024, b"\0")[-8:]
    assert int.from_bytes(last_number, "little", signed=True) == -first["exits"][0]


@pytest.mark.parametrize(
    ("role", "fields", "complaint"),
    [
        ("node", {"a": Note, "b": Note}, "one `Note`"),
        ("node", {"a": Annotated[Numbers, Size(129)]}, "128 at most"),
        ("params", {"a": Note}, "only `carried`"),
        ("node", {"a": Private[Note]}, "cannot be private"),
        ("carried", {"a": Numbers}, "Size"),
    ],
)
def test_numbers_that_cannot_be_kept_are_refused(role, fields, complaint):
    with pytest.raises(InputError, match=complaint):
        Policy(sign_the_book, **{role: type("Mine", (State,), {"__annotations__": fields})})
