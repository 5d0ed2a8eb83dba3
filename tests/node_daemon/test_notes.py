"""A node's note follows the rules of a mark."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from node_daemon.node import Node
from node_daemon.store import Store
from tests.frames import NODE, ask, begin, depart, frame, read
from tests.paths import SAMPLES


def format_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def node(tmp_path):
    with closing(Store(tmp_path / "node.sqlite", NODE, sync=False)) as store:
        yield Node(store)


def test_a_note_is_replaced_only_by_a_robot_that_has_seen_it(node):
    assert ask(node, read())["note"] == b""
    assert ask(node, depart(note=b"first"))["note"] == b"first"
    assert ask(node, depart(note=b"a repeat", revision=1))["note"] == b"first"
    late = ask(node, depart(robot=1, note=b"too late"))
    assert (late["note"], late["revision"]) == (b"first", 2)
    assert ask(node, depart(robot=2, revision=2))["note"] == b"first"
    assert ask(node, depart(robot=3, revision=1, note=b""))["note"] == b""


def test_each_trial_has_its_own_until_it_is_forgotten(node):
    ask(node, depart(note=b"one"))
    assert ask(node, begin(2))["note"] == b""
    assert ask(node, read(1))["note"] == b"one"
    ask(node, frame(op="forget", trial=1))
    assert ask(node, read(1))["note"] == b""


@pytest.mark.parametrize("note", [bytes(1025), "text", None, [1]])
def test_anything_but_1_kib_of_bytes_is_refused(node, note):
    assert ask(node, depart(note=note))["code"] == "malformed"
    assert ask(node, frame(op="inspect")).items() >= {"visits": 0, "note_bytes": 1024}.items()


def test_a_store_of_format_1_becomes_one_of_format_2_with_its_first_note(start_node):
    shutil.copy(SAMPLES / "store-1.sqlite", "node.sqlite")
    with closing(Store(Path("node.sqlite"), NODE)) as store:
        before = ask(Node(store), depart(robot=7))
    assert format_of("node.sqlite") == 1
    with closing(start_node("--store", "node.sqlite")) as node:
        node.ask(depart(robot=8, e=[], revision=9, note=bytes(range(256)) * 4))
        node.process.kill()
    assert format_of("node.sqlite") == 2
    node = start_node("--store", "node.sqlite")
    assert node.ask(depart(robot=9, e=[], note=b"too late")) == before | {
        "revision": before["revision"] + 2,
        "note": bytes(range(256)) * 4,
    }
    assert node.ask(frame(op="inspect"))["warning"] is None


def test_a_store_of_format_2_opens_whole():
    shutil.copy(SAMPLES / "store-2.sqlite", "node.sqlite")
    with closing(Store(Path("node.sqlite"), NODE)) as store:
        node = Node(store)
        expected = {"n": [1, 0], "node_marks": {"rank": 2.5}, "note": b"\0a note\xff"}
        assert ask(node, read(1)).items() >= expected.items()
        assert ask(node, frame(op="inspect"))["warning"] is None
