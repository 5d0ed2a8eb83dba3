import resource
import shutil
from itertools import product
from pathlib import Path

import msgpack
import pytest

from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.store import Store
from tests.daemon_stress import bombard, flood, kill_under_load
from tests.frames import NODE, depart, frame, read
from tests.paths import SAMPLES


@pytest.mark.parametrize("rounds", [1, pytest.param(10, marks=pytest.mark.system)])
def test_kill_9_under_load_loses_and_doubles_nothing(rounds):
    assert kill_under_load("node.sqlite", rounds) == (0, 0)


@pytest.mark.parametrize("messages", [300, pytest.param(3000, marks=pytest.mark.system)])
def test_bad_traffic_changes_nothing(messages):
    assert bombard("node.sqlite", messages)[0]


@pytest.mark.parametrize("frame_bytes", [0, 200, 16_000])
def test_an_endless_message_takes_little_memory(frame_bytes):
    assert flood(frame_bytes, rounds=3) < 64


def test_with_a_full_disk_a_visit_is_refused_and_not_counted(start_node):
    Store(Path("node.sqlite"), NODE).close()
    node = start_node(
        "--store", "node.sqlite", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, -1))
    )
    marks = {f"mark{number}": [0.1, 0.2] for number in range(16)}
    replies = [node.ask(depart(trial=trial, marks=marks)) for trial in range(1, 60)]
    counts = [reply.get("n", []) for reply in replies]
    assert (counts[0], replies[-1]["code"]) == ([1, 0], "storage")
    assert "store" in node.ask(frame(op="inspect"))["warning"]
    assert [node.ask(read(trial))["n"] for trial in range(1, 60)] == counts
    node.close()
    node = start_node("--store", "node.sqlite")
    assert [node.ask(read(trial))["n"] for trial in range(1, 60)] == counts


@pytest.mark.parametrize(
    ("cap", "add", "what"),
    [
        ("MAX_TRIALS", lambda number: depart(trial=number), "9 trials"),
        ("MAX_VISITORS", lambda number: depart(run=number), "9 robots' runs"),
        ("MAX_REVOKED", lambda number: frame(op="revoke", key=f"{number:040}"), "9 revoked keys"),
    ],
)
def test_a_cap_that_is_near_shows_in_the_status(monkeypatch, cap, add, what):
    monkeypatch.setattr(f"node_daemon.memory.{cap}", 10)
    node, warnings = Node(Memory(NODE)), []
    for number in range(1, 10):
        node.receive(b"", add(number), 0)
        warnings.append(msgpack.unpackb(node.receive(b"", frame(op="inspect"), 0)[0][1])["warning"])
    assert warnings[:8] == [None] * 8
    assert warnings[8].startswith(f"it holds {what}, and refuses more than 10")


def test_a_store_of_format_1_opens_whole(start_node):
    shutil.copy(SAMPLES / "store-1.sqlite", "node.sqlite")
    node = start_node("--store", "node.sqlite")
    first = node.ask(depart(seq=2))
    assert (first["n"], first["gamma"], first["stopped"]) == ([1, 1], [-1, 0], True)
    assert (first["marks"], first["node_marks"]) == ({"sealed": [1, None]}, {"rank": 2.5})
    status = node.ask(frame(op="inspect"))
    assert (status["trial"], status["goal"], status["trials"], status["warning"]) == (2, True, [1, 2], None)


def test_a_burst_of_large_whole_messages_is_served(start_node):
    node, labels = start_node(), list(range(64))
    marks = {f"mark{number}": [0.1] * 64 for number in range(16)}
    clients = [node.connect() for _ in range(30)]
    for seq, (robot, client) in product(range(1, 9), enumerate(clients)):
        client.send(depart(robot=robot, seq=seq, exits=labels, r=[0] * 64, e=[], marks=marks))
    assert max(msgpack.unpackb(client.recv())["revision"] for client in clients * 8) == 240
