"""One process holds many nodes. An idle one costs nothing, and a slow disk holds up no halt."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path

import msgpack
import zmq

from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.protocol.eui64 import EUI64
from node_daemon.server import Server
from node_daemon.store import Store
from tests.frames import NODE, begin, depart, frame

NODES = [EUI64(number.to_bytes(8, "big")) for number in range(1, 101)]


@contextmanager
def serving(memories, **options):
    """Gives a client's socket for each node."""
    with Server(len(memories), **options) as server, zmq.Context() as context:
        clients = [context.socket(zmq.DEALER) for _ in memories]
        for client, memory in zip(clients, memories, strict=True):
            client.linger, client.rcvtimeo = 0, 20_000
            client.connect(server.add(memory, "tcp://127.0.0.1:*"))
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield clients
        finally:
            server.stop()
            clients[0].send(b"")  # which wakes it
            thread.join()
            for client in clients:
                client.close()


def ask(client, **fields):
    client.send(frame(**fields))
    return msgpack.unpackb(client.recv())


def test_a_hundred_connected_nodes_have_no_threads_of_their_own():
    before = threading.active_count()
    with serving([Memory(node) for node in NODES]) as clients:
        assert all(ask(client, op="ping", node=None)["op"] == "pong" for client in clients)
        assert threading.active_count() <= before + 2


def test_a_halt_holds_before_it_is_stored_and_is_confirmed_only_after(monkeypatch):
    monkeypatch.setattr("node_daemon.disk_threads.THREADS", 1)
    is_writing, disk_is_done = threading.Event(), threading.Event()

    class OnSlowDisk(Memory):
        def _save_stopped(self, trials):
            is_writing.set()
            assert disk_is_done.wait(20)
            super()._save_stopped(trials)

    with serving([OnSlowDisk(node) for node in NODES], with_disk_threads=True) as clients:
        try:
            for client, node in zip(clients, NODES, strict=True):
                client.send(frame(op="halt", node=node, trial=None))
                assert is_writing.wait(20)
            for client in clients[1:]:  # the first is the one that is being written
                reply = ask(client, op="arrive", id=2, node=None, trial=None, robot=1, run=1, seq=1)
                assert (reply["id"], reply["stopped"]) == (2, True)
        finally:
            disk_is_done.set()
        assert [msgpack.unpackb(client.recv())["id"] for client in clients] == [1] * len(NODES)


def test_nodes_wait_for_the_disk_side_by_side():
    together = threading.Barrier(8, timeout=20)

    class OnSlowDisk(Memory):
        def _save_beginning(self, *settings):
            together.wait()
            super()._save_beginning(*settings)

    with serving([OnSlowDisk(node) for node in NODES[:8]], with_disk_threads=True) as clients:
        for client, node in zip(clients, NODES, strict=False):
            client.send(frame(op="begin", node=node, trial=2, goal=False))
        assert [msgpack.unpackb(client.recv())["trial"] for client in clients] == [2] * 8


def test_a_burst_of_writes_past_the_queue_is_served_whole():
    with serving([Store(Path("node.sqlite"), NODE, sync=False)], with_disk_threads=True) as (client,):
        for seq in range(1, 201):
            client.send(depart(id=seq, seq=seq))
        assert [msgpack.unpackb(client.recv())["revision"] for _ in range(200)] == list(range(1, 201))


def test_a_halt_is_one_transaction_however_many_trials_it_stops():
    store, statements = Store(Path("node.sqlite"), NODE), []
    node = Node(store)
    for trial in range(2, 9):
        node.receive(b"", begin(trial), 0)
    store._db.set_trace_callback(statements.append)
    node.receive(b"", frame(op="halt", trial=None), 0)
    store.close()
    assert sum(each.startswith("UPDATE seal") for each in statements) == 1
    reopened = Store(Path("node.sqlite"), NODE)
    assert all(reopened.trial(trial).stopped for trial in range(1, 9))
    reopened.close()


def test_a_stores_warnings_do_not_list_the_folder_that_all_stores_share(monkeypatch):
    store = Store(Path("node.sqlite"), NODE)
    Path("node.sqlite.damaged-1").touch()
    monkeypatch.delattr(os, "scandir")
    warnings = list(store.warnings())
    monkeypatch.undo()
    store.close()
    assert "node.sqlite.damaged-1" in warnings[0]
