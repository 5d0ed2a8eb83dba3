"""`waycairn-node` as a process."""

import signal
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import msgpack
import pytest

from node_daemon.cli import main
from node_daemon.server import Server
from node_daemon.store import Store
from tests.frames import MALFORMED, NODE, OTHER, arrive, depart, read
from tests.programs import NODE_COMMAND, Outcome, finish


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Give a function that runs the command in this process, and returns the line with which it refuses to start."""
    monkeypatch.setattr(Server, "stop_on_signals", lambda _: None)  # the signals are pytest's

    def run(*arguments, eui64=NODE, listen="tcp://127.0.0.1:*"):
        arguments = ["waycairn-node", "--eui64", eui64, "--listen", listen, *arguments]
        monkeypatch.setattr("sys.argv", [*map(str, arguments)])
        return Outcome(main(), *capsys.readouterr()).complaint

    return run


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_an_acknowledged_visit_outlives_the_process(start_node, how, status):
    node = start_node()
    assert node.ask(depart(marks={"a": [3, None]}))["n"] == [1, 0]
    node.process.send_signal(how)
    assert node.process.wait() == status
    reply = start_node(eui64=NODE.hex().upper()).ask(depart())
    assert (reply["n"], reply["marks"]) == ([1, 0], {"a": [3, None]})


def test_a_board_syncs_every_commit(tmp_path):
    with closing(Store(tmp_path / "node.sqlite", NODE)) as store:
        assert store._db.execute("PRAGMA synchronous").fetchone() == (2,)


def test_it_serves_on_after_bad_messages(start_node):
    node = start_node()
    before = node.ask(depart())
    for frame, reason in MALFORMED:
        assert reason in node.ask(frame)["reason"]
    assert "one frame" in node.ask(b"", depart(seq=2))["reason"]
    node.connect().send(b"x" * 1_000_000)
    assert node.ask(read()) == before


def test_a_waiting_robot_is_served_when_the_turn_expires(start_node):
    node = start_node("--turn", 0.05)
    node.ask(arrive(robot=0))
    second = node.connect()
    second.send(arrive(robot=1, id=77))
    assert msgpack.unpackb(second.recv())["id"] == 77


def test_a_store_serves_one_process(start_node, refusal):
    first = start_node("--store", "a.sqlite")
    assert "held by another process" in refusal("--store", "a.sqlite")
    first.close()
    start_node("--store", "a.sqlite")  # has written nothing, and still holds the lock
    assert "held by another process" in refusal("--store", "a.sqlite")


@pytest.mark.parametrize(
    ("owner", "statement", "reason"),
    [
        (OTHER, "SELECT 1", f"belongs to node {OTHER}"),
        (NODE, "PRAGMA user_version = 99", "format version 99"),
        (None, "CREATE TABLE recipes (name)", "another program's database"),
    ],
)
def test_a_store_that_is_not_ours_is_left_alone(refusal, owner, statement, reason):
    path = Path("a.sqlite")
    if owner:
        Store(path, owner).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    before = path.read_bytes()
    assert reason in refusal("--store", path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "address", ["tcp://0.0.0.0:7464", "tcp://*:7464", "tcp://[::]:7464", "tcp://eth0:7464"]
)
def test_it_stays_off_the_network(refusal, address):
    assert "loopback only" in refusal(listen=address)


def test_a_socket_file_is_private_unshared_and_removed(start_node, refusal, short_dir):
    path = short_dir / "node"
    node = start_node(listen=f"ipc://{path}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "another process is listening" in refusal(eui64=OTHER, listen=f"ipc://{path}")
    assert node.ask(read())["node"] == NODE
    node.process.terminate()
    node.process.wait()
    assert not path.exists()


def test_a_socket_never_replaces_a_file(refusal):
    Path("notes.txt").write_text("mine")
    assert "in the way" in refusal(listen="ipc://notes.txt")
    assert Path("notes.txt").read_text() == "mine"


def test_bad_options_get_one_line(refusal):
    assert "not an EUI-64" in finish(*NODE_COMMAND, "--eui64", "12:34").complaint
    assert "--turn" in refusal("--turn", "soon")
    assert "tcp://127.0.0.1:PORT" in refusal(listen="7464")
