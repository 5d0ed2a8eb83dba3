import pytest

from agent_client.agent import Agent
from agent_client.drivers.interface import Sighting
from agent_client.policies.baselines import RANDOM
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.trial import Trial
from tests.frames import NODE, OTHER
from waycairn import Exit, Policy, Private, State

HERE = Sighting(None, [0, 90])


def agent(policy=RANDOM, **options):
    return Agent(policy, robot=0, run=0, random=lambda: 0, **options)


@pytest.mark.parametrize("distance", ["nan", "inf"])
def test_a_distance_must_be_finite(distance):
    with pytest.raises(InputError, match=f"finite number, and not {distance}"):
        Sighting(None, [0, 90], distance=float(distance))


def test_the_trial_comes_from_the_first_node_that_answers():
    robot = agent()
    assert robot.decide(HERE, NODE, None).depart is None
    assert robot.decide(HERE, NODE, Trial(4).routing(NODE)).depart["trial"] == 4
    assert robot.arrive(OTHER)["trial"] == 4


def test_the_node_or_the_driver_may_say_goal():
    for sighting, goal in ((HERE, True), (Sighting(None, [0], at_goal=True), False)):
        decision = agent().decide(sighting, NODE, Trial(1, goal).routing(NODE))
        assert (decision.ending, decision.depart["e"]) == ("arrived", [])


def test_a_robot_chooses_only_among_exits_that_it_sees_and_still_reports_its_return():
    robot = agent(trial=1)
    robot.decide(HERE, NODE, None)
    depart = robot.decide(Sighting(None, [90]), NODE, None).depart
    assert (depart["exits"], depart["r"], depart["e"]) == ([90, 0], [0, -1], [1, 0])


def test_a_blocked_way_earns_no_penalty_and_is_not_taken_at_once_again():
    robot = agent(trial=1)
    robot.decide(HERE, NODE, None)
    decision = robot.decide(Sighting(None, [0, 90], blocked=True), NODE, None)
    assert (decision.returned, decision.exit) == (None, 90)


def test_without_lanes_a_way_blocked_twice_running_is_a_dead_end():
    robot, blocked = agent(trial=1), Sighting(None, [0], blocked=True)
    robot.decide(Sighting(None, [0]), NODE, None)
    assert robot.decide(blocked, NODE, None).returned is None
    robot.decide(Sighting(None, [180], entry=180), OTHER, None)  # it got through, so the count starts again
    robot.decide(Sighting(None, [0], entry=0), NODE, None)
    assert [robot.decide(blocked, NODE, None).returned for _ in range(2)] == [None, 0]


def test_a_walled_in_robot_gives_up():
    assert agent().decide(Sighting(None, []), None, None).ending == "no-goal"
    assert (
        agent().decide(Sighting(None, []), NODE, None).ending == "halted"
    )  # that silent node may be the goal


def test_only_edited_marks_are_sent_and_private_fields_stay_with_the_robot():
    class Marked(Exit):
        a: int = 0
        b: int = 5
        p: Private[int] = 0

    class Node(State):
        x: int = 1
        y: int = 0
        q: Private[int] = 0

    class Carried(State):
        c: int = 0

    def choose(visit, exits, node, carried, params):
        node.q += 1
        carried.c += 1
        exits[1].p += 10
        exits[1].a, exits[1].b, node.y = exits[1].p + node.q, 5, carried.c
        return 0, "first"

    robot = agent(Policy(choose, exit=Marked, node=Node, carried=Carried), trial=1)
    departs = [robot.decide(HERE, node, None).depart for node in (NODE, OTHER, NODE)]
    assert [each["marks"] for each in departs] == [{"a": [None, 11]}, {"a": [None, 11]}, {"a": [None, 22]}]
    assert [each["node_marks"] for each in departs] == [{"y": 1}, {"y": 2}, {"y": 3}]


@pytest.mark.parametrize("answer", [(2, ""), (-4, ""), (-1, ""), None, (0.5, ""), 0, (0, None), "ab"])
def test_a_policy_must_return_a_row_and_a_reason(answer):
    with pytest.raises(InputError, match="the policy returned"):
        agent(Policy(lambda *_: answer)).decide(HERE, NODE, None)


def test_the_receipt_tells_which_marks_a_slow_robot_lost():
    class Marked(Exit):
        by: int = 0

    def choose(visit, exits, *_):
        for exit in exits[: visit.robot]:
            exit.by = visit.robot
        return 0, "first"

    trial, policy = Trial(1), Policy(choose, exit=Marked)
    quick, slow = (
        Agent(policy, robot=robot, run=0, random=lambda: 0).decide(HERE, NODE, trial.routing(NODE))
        for robot in (1, 2)
    )
    for decision in (quick, slow):
        trial.apply(trial.plan(decision.depart))
    record = CompletedVisit(HERE, slow, True, trial.routing(NODE)).record()
    assert (record["marks"], record["reason"]) == ({"by": [2, 2]}, "first")
    assert record["receipt"] == {"revision": 2, "n": [2, 0], "gamma": [0, 0], "rejected": [(0, "by")]}
