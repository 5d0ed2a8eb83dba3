"""Halting, releasing waiting robots, and telling a spare that it is the goal."""

import secrets

import pytest

from deploy.fleet.control.waiting_robots import still_waiting, waiting_at
from node_daemon.access import Access
from node_daemon.memory import Memory
from node_daemon.node import Node
from node_daemon.protocol.codec import decode_reply, encode
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.notices import build_notice, goal_token
from tests.frames import NODE, OTHER

SECRET = b"s" * 40


@pytest.fixture
def ask():
    node = Node(Memory(NODE), access=Access(frozenset({"operator"}), frozenset({"robot"}), SECRET))

    def ask(op, key="operator", at_s=0, **fields):
        ((_, frame),) = node.receive(b"", encode(1, {"op": op, "node": NODE, **fields}), at_s, key)
        return decode_reply(frame)[1]

    ask.memory = node.memory
    return ask


def test_halt_stops_every_trial_until_the_next_begins_and_the_known_ones_for_good(ask):
    for trial in (2, 3):
        ask("begin", trial=trial, goal=False)
    ask("halt", trial=4)
    assert all(ask("read", trial=trial)["stopped"] for trial in (1, 2, 3, 4, 77))
    ask("begin", trial=5, goal=False)
    assert [ask("read", trial=trial)["stopped"] for trial in (2, 3, 4, 5)] == [True, True, True, False]


def test_halt_works_with_a_failed_disk(ask, monkeypatch):
    def fail(*_):
        raise ProtocolError("storage", "full")

    monkeypatch.setattr(ask.memory, "stop", fail)
    assert ask("halt", trial=None)["code"] == "storage"
    assert ask("read", trial=None)["stopped"]


def test_a_waiting_robot_is_shown_and_is_released_only_from_the_start_of_a_running_trial(ask):
    def signal(at_s):
        return ask("wait", "robot", at_s, robot=3, battery=61.5)

    ask("begin", trial=2, goal=False)
    assert signal(0)["trial"] is None
    waiting = [ask("inspect", at_s=at_s)["waiting"] for at_s in (1, 9)]
    assert waiting == [
        [{"robot": 3, "battery": 61.5, "age_s": 1}],
        [],
    ]
    ask("release", at_s=10, trial=2, start=False, notice=b"")
    assert signal(11)["trial"] is None
    ask("release", at_s=12, trial=2, start=True, notice=b"")
    assert (signal(15)["trial"], signal(15)["age_s"]) == (2, 3)
    ask("halt", trial=None)
    assert signal(16)["trial"] is None


@pytest.mark.parametrize(
    ("secret", "node", "trial", "is_goal"),
    [
        (SECRET, NODE, 5, True),
        (SECRET, OTHER, 5, False),
        (SECRET, NODE, 4, False),
        (b"t" * 40, NODE, 5, False),
    ],
)
def test_only_the_operators_notice_for_this_node_and_trial_makes_a_goal(ask, secret, node, trial, is_goal):
    notice = build_notice([b"12345678", goal_token(secret, node, trial)], secrets.token_bytes)
    assert (len(notice), ask("remind", "robot", trial=5, notice=notice)["goal"]) == (64, is_goal)
    assert ask("inspect")["trial"] == (5 if is_goal else 1)


def test_a_notice_does_not_overrule_the_operator_and_robots_give_no_orders(ask):
    ask("begin", trial=5, goal=False)
    assert not ask("remind", "robot", trial=5, notice=goal_token(SECRET, NODE, 5))["goal"]
    assert ask("halt", "robot", trial=5)["code"] == "forbidden"
    assert ask("release", "robot", trial=5, start=True, notice=b"")["code"] == "forbidden"


def test_two_robots_with_one_number_are_both_listed_and_a_restarted_one_counts_once(ask):
    def runs_waiting(at_s):
        return [
            each.run for each in still_waiting(waiting_at(NODE, ask("inspect", at_s=at_s)["waiting"], at_s))
        ]

    for at_s, run in ((0, 7), (1, 7), (2, 8), (3, 8)):
        ask("wait", "robot", at_s, robot=1, run=run, battery=None)
    assert runs_waiting(3) == [8]
    ask("wait", "robot", 3.5, robot=1, run=7, battery=None)
    assert sorted(runs_waiting(4)) == [7, 8]


def test_a_watcher_hears_of_sixty_robots_that_are_stopped_beyond_one_node(ask):
    for robot in range(2**31 - 128, 2**31):
        ask("wait", "robot", robot=robot, run=2**62, battery=61.5)
        ask("quit", "robot", robot=robot, run=2**62, reason="stopped")
    assert {each["robot"] for each in ask("watch", after=0)["quits"]} >= set(range(2**31 - 60, 2**31))


def test_the_latest_reasons_of_robots_that_quit_reach_a_watcher_and_fit_beside_all_else(ask):
    for robot in range(2**31 - 128, 2**31):
        ask("wait", "robot", robot=robot, run=2**62, battery=61.5)
        assert ask("quit", "robot", robot=robot, run=2**62, reason="\N{ROBOT FACE}" * 120) == {
            "op": "pong",
            "node": NODE,
        }
    assert [each["robot"] for each in ask("watch", after=0)["quits"]] == list(range(2**31 - 8, 2**31))
    assert ask("quit", "robot", robot=1, run=1, reason="x" * 121)["code"] == "malformed"
