"""Whatever happens to a store's files, the node comes back whole or says that it has not."""

import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from node_daemon.node import Node
from node_daemon.store import Store
from tests.frames import NODE, ask, begin, depart, frame
from tests.paths import SAMPLES
from tests.programs import NodeProcess


def state_of(folder):
    with closing(Store(Path(folder, "node.sqlite"), NODE, sync=False)) as store:
        trials = [store.trial(number) for number in store.trial_numbers()]
        visits = [store.last_seq(trial, {"robot": robot, "run": 0}) for trial in trials for robot in range(5)]
        return (store.current_trial, store.revoked, trials, visits), list(store.warnings())


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """The files that a daemon leaves at `kill -9`, after 100 visits."""
    folder = tmp_path_factory.mktemp("killed")
    with closing(NodeProcess("--store", folder / "node.sqlite")) as node:
        node.ask(frame(op="revoke", key="a" * 40))
        node.ask(begin(2, goal=True))
        for seq in range(1, 101):
            marks = {"marks": {"a": [seq / 7, -0.0], "b": [None, 2**53]}, "node_marks": {"c": seq}}
            node.ask(
                depart(
                    trial=1 + seq % 3, robot=seq % 5, seq=seq, revision=seq, note=bytes([seq]) * 99, **marks
                )
            )
        node.ask(frame(op="forget", trial=3))
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lay_out(files):
    shutil.rmtree("board", ignore_errors=True)
    Path("board").mkdir()
    for name, data in files.items():
        Path("board", name).write_bytes(data)
    return "board"


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def assert_whole_or_warned(files, whole):
    state, warnings = state_of(lay_out(files))
    if warnings:
        assert "damaged or missing" in warnings[0]
        assert Path("board/node.sqlite.damaged-1").read_bytes() == files.get("node.sqlite", b"")
    else:
        assert state == whole


@pytest.mark.parametrize("damages", [60, pytest.param(500, marks=pytest.mark.system)])
def test_random_damages_to_a_killed_nodes_store(killed, damages):
    whole, warnings = state_of(lay_out(killed))
    assert ([trial.revision for trial in whole[2]], warnings) == ([33, 34], [])
    for draw in map(random.Random, range(damages)):
        files, how = dict(killed), draw.choice(["flip", "flip", "flip", "cut", "remove"])
        name = draw.choice(sorted(name for name in files if files[name] or how == "remove"))
        data = files.pop(name)
        if how == "flip":
            files[name] = flipped(data, draw.randrange(8 * len(data)))
        elif how == "cut":
            files[name] = data[
                : draw.choice([0, draw.randrange(len(data)), draw.randrange(0, len(data), 1024)])
            ]
        assert_whole_or_warned(files, whole)


@pytest.mark.parametrize("stride", [9, pytest.param(1, marks=pytest.mark.system)])
def test_no_flipped_bit_of_the_header_keeps_the_node_from_starting(killed, stride):
    whole, _ = state_of(lay_out(killed))
    for bit in range(0, 8 * 100, stride):
        assert_whole_or_warned({**killed, "node.sqlite": flipped(killed["node.sqlite"], bit)}, whole)


def test_a_copy_of_the_one_file_is_whole(killed):
    assert state_of(lay_out({"node.sqlite": killed["node.sqlite"]})) == state_of(lay_out(killed))


def test_what_a_killed_daemon_of_0_2_0_left_opens_whole_or_warns():
    files = {path.name: path.read_bytes() for path in (SAMPLES / "store-1-killed").iterdir()}
    whole, warnings = state_of(lay_out(files))
    assert (whole[1], whole[2][0].n, warnings) == ({"a" * 40}, [3, 0], [])
    assert state_of("board") == (whole, [])
    log = files.pop("node.sqlite-wal")
    assert_whole_or_warned(files, None)
    for bit in random.Random(0).sample(range(8 * len(log)), 100):
        assert_whole_or_warned({**files, "node.sqlite-wal": flipped(log, bit)}, whole)


def test_a_store_that_0_2_0_has_used_again_is_not_taken_for_damaged(killed):
    with closing(sqlite3.connect(Path(lay_out(killed), "node.sqlite"), isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE node SET current_trial = 7")
    state, warnings = state_of("board")
    assert (state[0], warnings) == (7, [])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: bytes(100) + data[100:],
        lambda data: data[:3000],
        lambda data: data[:-2048] + b"\xff" * 2048,
        lambda data: b"",
    ],
    ids=["header", "cut short", "pages", "emptied"],
)
def test_a_damaged_store_is_kept_aside_and_reported_until_it_is_moved_away(start_node, damage):
    for number in (1, 2):
        Path("node.sqlite").write_bytes(damaged := damage((SAMPLES / "store-1.sqlite").read_bytes()))
        with (
            closing(start_node("--store", "node.sqlite", stderr=subprocess.PIPE)) as node,
            node.process.stderr as log,
        ):
            assert f"kept as node.sqlite.damaged-{number}" in log.readline()
            assert node.ask(depart())["n"] == [1, 0]
        assert Path(f"node.sqlite.damaged-{number}").read_bytes() == damaged
    with closing(Store(Path("node.sqlite"), NODE)) as store:
        node = Node(store)
        assert "damaged" in ask(node, frame(op="inspect"))["warning"]
        for path in Path().glob("node.sqlite.damaged-*"):
            path.unlink()
        assert ask(node, frame(op="inspect"))["warning"] is None


def test_a_store_that_is_deleted_under_a_running_node_is_reported():
    with closing(Store(Path("node.sqlite"), NODE)) as store:
        Path("node.sqlite").unlink()
        assert "cannot store visits" in ask(Node(store), frame(op="inspect"))["warning"]
