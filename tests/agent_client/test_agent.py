import pytest

from agent_client.agent import Agent
from agent_client.drivers.interface import Sighting
from agent_client.policies.interface import FIRST_MARK, Policy
from agent_client.policies.walks import RANDOM
from node_daemon.memory import Trial
from node_daemon.protocol.errors import InputError
from tests.frames import NODE, OTHER

HERE = Sighting(None, [0, 90])


def agent(policy=RANDOM, **options):
    return Agent(policy, robot=0, run=0, random=lambda: 0, **options)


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
    assert agent().decide(Sighting(None, []), NODE, None).ending == "no-goal"


def test_only_edited_marks_are_sent_and_notes_stay_with_the_robot():
    def decide(visit, exits, node, notes, carried, params):
        notes[0] += 1
        carried[0] += 1
        exits[1, FIRST_MARK + 2] += 10
        exits[1, FIRST_MARK] = exits[1, FIRST_MARK + 2] + notes[0]
        node[1] = carried[0]
        return 0

    stored = {"exit_marks": {"a": 0, "b": 5}, "node_marks": {"x": 1, "y": 0}}
    robot = agent(Policy(decide, **stored, exit_notes={"p": 0}, notes={"q": 0}, carried={"c": 0}), trial=1)
    departs = [robot.decide(HERE, node, None).depart for node in (NODE, OTHER, NODE)]
    assert [each["marks"] for each in departs] == [{"a": [None, 11]}, {"a": [None, 11]}, {"a": [None, 22]}]
    assert [each["node_marks"] for each in departs] == [{"y": 1}, {"y": 2}, {"y": 3}]


@pytest.mark.parametrize("answer", [2, -3, None, 0.5])
def test_a_policy_must_return_a_row(answer):
    with pytest.raises(InputError, match="the policy returned"):
        agent(Policy(lambda *_: answer)).decide(HERE, NODE, None)
