"""A node's list of its latest visits is for the operator alone, is bounded, and holds up nobody."""

import msgpack
import pytest

from node_daemon.access import Access
from node_daemon.memory import Memory
from node_daemon.node import Node
from tests.frames import NODE, arrive, depart, frame


@pytest.fixture
def ask():
    node = Node(Memory(NODE), access=Access(frozenset({"operator"}), frozenset({"robot"}), b"s" * 40))

    def ask(request, key="robot", at_s=0):
        ((_, reply),) = node.receive(key.encode(), request, at_s, key)
        assert len(reply) <= 16 * 1024
        return msgpack.unpackb(reply)

    return ask


def watch(after=0):
    return frame(op="watch", after=after)


def test_a_visit_is_listed_once_with_its_report_and_no_robot_sees_that(ask):
    for _ in range(2):
        ask(depart(report=b"flat battery"), at_s=1)
    (visit,) = ask(watch(), "operator", at_s=3)["visits"]
    assert (visit["number"], visit["age_s"], visit["depart"]["report"]) == (1, 2, b"flat battery")
    assert visit["receipt"] == {"revision": 1, "n": [1, 0], "gamma": [0, 0], "rejected": [], "instance": 0}
    assert ask(watch(1), "operator")["visits"] == []
    assert ask(watch())["op"] == "refused"
    assert "flat battery" not in repr(ask(arrive(robot=1)))


def test_a_watcher_is_answered_during_a_robots_turn_and_takes_none(ask):
    ask(watch(), "operator")
    assert ask(arrive())["op"] == "routing"
    assert ask(watch(), "operator")["op"] == "visits"


def test_the_latest_256_come_in_as_many_replies_as_it_takes(ask):
    for seq in range(1, 301):
        ask(depart(seq=seq, revision=seq - 1, report=bytes(1024), note=bytes(1024)))
    numbers = [0]
    while visits := ask(watch(numbers[-1]), "operator")["visits"]:
        numbers += [visit["number"] for visit in visits]
    assert numbers[1:] == list(range(45, 301))


def test_a_visit_with_every_exit_and_mark_fits_a_reply(ask):
    marks = {f"m{number:023}": [0.1] * 64 for number in range(16)}
    exits = {"exits": list(range(2**16 - 64, 2**16)), "r": [0] * 64, "e": []}
    request = depart(**exits, marks=marks, revision=0, report=bytes(1024), note=bytes(1024))
    assert ask(request).get("reason") is None
    assert [visit["number"] for visit in ask(watch(), "operator")["visits"]] == [1]


def test_a_watchers_request_is_kept_back_until_there_is_news_or_its_time_is_up():
    node = Node(Memory(NODE), access=Access(frozenset({"operator"}), frozenset({"robot"}), b"s" * 40))

    def peers_answered(request, key, at_s):
        return [peer for peer, _ in node.receive(key.encode(), request, at_s, key)]

    assert peers_answered(frame(op="watch", after=0, hold_s=2), "operator", 1) == []
    assert peers_answered(arrive(), "robot", 1) == [b"robot"]
    assert (node.wake_at_s, node.tick(2.9), len(node.tick(3)), node.wake_at_s) == (3, [], 1, None)

    assert peers_answered(frame(op="watch", after=0, hold_s=2), "operator", 4) == []
    assert peers_answered(depart(), "robot", 5) == [b"robot", b"operator"]
    assert peers_answered(frame(op="watch", after=0, hold_s=2), "operator", 5) == [b"operator"]
