"""The node's rules, each on the plain memory and on a store that is reopened before every request."""

import msgpack
import pytest

from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES
from node_daemon.store import Store
from node_daemon.turn_taking import MAX_WAITING
from tests.frames import MALFORMED, NODE, arrive, begin, depart, frame, read


@pytest.fixture(params=["memory", "store"])
def ask(request, tmp_path):
    node = Node(Memory(NODE))

    def ask(frame):
        if request.param == "store":
            node.memory = Store(tmp_path / "node.sqlite", NODE, sync=False)
        ((_, reply),) = node.receive(b"peer", frame, 0)
        node.memory.close()
        assert len(reply) <= MAX_MESSAGE_BYTES
        return msgpack.unpackb(reply)

    return ask


def counts(reply):
    return {
        label: (n, gamma) for label, n, gamma in zip(reply["exits"], reply["n"], reply["gamma"], strict=True)
    }


def test_arriving_only_reads(ask):
    empty = {"exits": [], "n": [], "gamma": [], "marks": {}, "node_marks": {}, "revision": 0}
    empty |= {"goal": False, "stopped": False, "note": b""}
    assert ask(arrive(id=9)) == {"v": 1, "id": 9, "op": "routing", "node": NODE, "trial": 1, **empty}
    assert ask(read())["revision"] == 0


def test_a_node_learns_its_exits_from_robots(ask):
    ask(depart(exits=[270, 90], marks={"a": [7, None]}))
    reply = ask(depart(seq=2, exits=[0, 270], r=[0, -1], e=[1, 0]))
    assert counts(reply) == {0: (1, 0), 90: (0, 0), 270: (1, -1)}
    assert ask(read())["marks"] == {"a": [None, None, 7]}


def test_a_robot_that_stays_has_an_empty_e(ask):
    assert counts(ask(depart(e=[]))) == {0: (0, 0), 90: (0, 0)}


def test_a_visit_counts_at_most_once(ask):
    for seq in (5, 5, 4, 5):
        assert counts(ask(depart(seq=seq)))[0] == (1, 0)


def test_each_robot_run_and_trial_numbers_its_own_visits(ask):
    ask(depart(seq=5))
    ask(depart(robot=1))
    assert counts(ask(depart(run=1)))[0] == (3, 0)
    assert counts(ask(depart(trial=2)))[0] == (1, 0)


def test_a_return_after_a_wipe_does_not_outnumber_the_departures(ask):
    assert counts(ask(depart(r=[-1, 0], e=[1, 0])))[0] == (1, 0)


def test_a_late_departure_counts_but_spares_newer_marks(ask):
    ask(depart(robot=1, marks={"a": [1, None]}, node_marks={"x": 1}))
    ask(depart(robot=2, revision=0, marks={"a": [2, 2.5]}, node_marks={"x": 2, "y": 2}))
    reply = ask(read())
    assert (reply["n"], reply["marks"], reply["node_marks"]) == ([2, 0], {"a": [1, 2.5]}, {"x": 1, "y": 2})
    assert ask(depart(robot=3, revision=2, marks={"a": [0, None]}))["marks"] == {"a": [0, 2.5]}


def test_starting_a_trial_deletes_nothing(ask):
    ask(depart())
    ask(begin(2, goal=True))
    reply = ask(arrive())
    assert (reply["trial"], reply["goal"], reply["n"]) == (2, True, [])
    assert (ask(read(1))["n"], ask(read(1))["goal"]) == ([1, 0], False)
    assert ask(begin(1))["code"] == "old-trial"


def test_a_node_that_missed_a_trial_serves_it_from_empty(ask):
    ask(depart())
    assert ask(arrive(trial=3))["n"] == []
    ask(depart(trial=3, e=[0, 1]))
    assert ask(read())["trial"] == 1
    assert ask(begin(3))["n"] == [0, 1]


def test_a_node_at_every_limit_still_fits_a_message_and_takes_no_more(ask):
    names = [f"{letter * 24}" for letter in "abcdefghijklmnop"]
    exits = list(range(65_000, 65_064))
    full = {"marks": {name: [0.1] * 64 for name in names}, "node_marks": dict.fromkeys(names, 0.1)}
    before = ask(depart(exits=exits, r=[0] * 64, e=[], **full))
    assert len(before["exits"]) == 64
    known = {"seq": 2, "exits": exits[:2]}
    assert "64 exits" in ask(depart(seq=2))["reason"]
    assert "16 marks per exit" in ask(depart(**known, marks={"z": [1, 1]}))["reason"]
    assert "16 marks per node" in ask(depart(**known, node_marks={"z": 1}))["reason"]
    assert ask(read()) == before


def test_at_a_cap_the_node_refuses_until_an_operator_makes_room(ask, monkeypatch):
    monkeypatch.setattr("node_daemon.memory.MAX_TRIALS", 2)
    monkeypatch.setattr("node_daemon.memory.MAX_VISITORS", 3)
    for trial, robot in ((1, 0), (2, 0), (2, 1)):
        ask(depart(trial=trial, robot=robot))
    assert "cap of 2 trials" in ask(begin(3))["reason"]
    assert "cap of 3 robots' runs" in ask(depart(robot=5))["reason"]
    assert ask(depart(seq=2))["n"] == [2, 0]
    ask(frame(op="forget", trial=2))
    assert ask(read(2))["n"] == []
    assert ask(depart(trial=3))["n"] == [1, 0]


@pytest.mark.parametrize(("frame", "reason"), MALFORMED, ids=[reason for _, reason in MALFORMED])
def test_a_bad_message_is_refused_in_one_line(ask, frame, reason):
    reply = ask(frame)
    assert reply["op"] == "refused"
    assert reason in reply["reason"]
    assert reply["reason"].isprintable()
    assert ask(read())["revision"] == 0


class TestTurns:
    @pytest.fixture
    def node(self):
        node = Node(Memory(NODE), turn_s=1)
        assert self.peers(node.receive(b"a", arrive(robot=0), 0)) == [b"a"]
        return node

    @staticmethod
    def peers(outgoing):
        return [peer for peer, _ in outgoing]

    def test_the_next_robot_sees_the_first_ones_departure(self, node):
        assert node.receive(b"b", arrive(robot=1), 0) == node.receive(b"c", arrive(robot=2), 0) == []
        outgoing = node.receive(b"a", depart(robot=0), 0)
        assert self.peers(outgoing) == [b"a", b"b"]
        assert msgpack.unpackb(outgoing[1][1])["n"] == [1, 0]

    def test_a_turn_expires_however_often_its_holder_asks(self, node):
        node.receive(b"b", arrive(robot=1), 0)
        assert self.peers(node.receive(b"a", arrive(robot=0), 0.9)) == [b"a"]
        assert (node.wake_at_s, node.tick(0.99)) == (1, [])
        assert self.peers(node.tick(1)) == [b"b"]

    def test_a_late_departure_does_not_end_the_next_turn(self, node):
        node.receive(b"b", arrive(robot=1), 1)
        node.receive(b"c", arrive(robot=2), 1)
        assert self.peers(node.receive(b"a", depart(robot=0), 1.5)) == [b"a"]

    def test_a_retry_keeps_its_place(self, node):
        for peer, robot in ((b"b", 1), (b"c", 2), (b"b again", 1)):
            node.receive(peer, arrive(robot=robot), 0)
        assert self.peers(node.tick(1)) == [b"b again"]

    def test_a_stray_copy_of_an_old_arrival_blocks_nobody(self, node):
        node.receive(b"a", depart(robot=0), 0)
        node.receive(b"a", arrive(robot=0), 0)
        assert self.peers(node.receive(b"b", arrive(robot=1), 0)) == [b"b"]

    def test_a_noisy_client_delays_another_by_one_turn_at_most(self, node):
        for robot in range(1, 2 * MAX_WAITING):
            node.receive(b"noisy", arrive(robot=robot), 0)
        assert node.receive(b"quiet", arrive(robot=9999), 0) == []
        assert self.peers(node.tick(1) + node.tick(2) + node.tick(3)) == [b"noisy", b"quiet", b"noisy"]

    def test_the_queue_is_bounded(self, node):
        for robot in range(1, MAX_WAITING + 1):
            assert node.receive(b"b", arrive(robot=robot), 0) == []
        ((_, reply),) = node.receive(b"b", arrive(robot=9999), 0)
        assert msgpack.unpackb(reply)["code"] == "busy"
