import pytest

from agent_client.agent import Agent
from agent_client.bearings import rotate
from agent_client.drivers.interface import Sighting
from agent_client.policies.baselines import RANDOM
from agent_client.robot import Robot
from agent_client.trial.run import _VisitMonitor
from agent_client.visit_record import CompletedVisit
from node_daemon.protocol.trial import Trial

FORK, CROSSROADS, CORRIDOR = [0, 90, 180], [0, 90, 180, 270], [0, 180]


@pytest.fixture
def agent():
    return Agent(RANDOM, robot=0, run=0, random=lambda: 0)


def visit(agent, name, known, off_by=0, seen=None, **senses):
    """Visit a node that has the `known` labels, with bearings that are so many degrees too high."""
    node = name.encode().ljust(8)
    routing = Trial(1, exits=known, n=[0] * len(known), gamma=[0] * len(known)).routing(node)
    sighting = Sighting(None, [rotate(label, off_by) for label in seen or known], **senses)
    return CompletedVisit(sighting, agent.decide(sighting, node, routing), True, routing)


def corrections(agent, *stops):
    return [visit(agent, *stop).decision.correction for stop in stops]


@pytest.mark.parametrize("off_by", [90, 180, 270])
def test_the_node_gets_its_own_labels_and_the_driver_its_own(agent, off_by):
    made = visit(agent, "start", FORK, off_by, entry=rotate(90, off_by))
    record = made.record()
    assert (record["exits"], record["entry"], record["left"]) == (FORK, 90, 0)
    assert made.decision.exit == off_by


def test_the_correction_holds_at_crossroads_and_new_nodes(agent):
    assert corrections(agent, ("a", FORK, 90), ("b", CROSSROADS, 90), ("c", [], 90, FORK)) == [270] * 3


@pytest.mark.parametrize("start", [CROSSROADS, CORRIDOR])
def test_after_a_symmetric_start_the_first_fork_decides(agent, start):
    assert corrections(agent, ("a", start, 90), ("b", FORK, 90), ("c", CROSSROADS, 90))[1:] == [270, 270]


def test_a_wrong_tag_does_not_turn_a_good_robot(agent):
    stops = ("a", FORK), ("b", FORK, 90), ("b", FORK, 90), ("c", FORK), ("d", FORK, 90), ("e", CROSSROADS)
    assert corrections(agent, *stops) == [0] * 6


def test_two_nodes_in_a_row_turn_it_and_one_turns_it_back(agent):
    stops = ("a", FORK), ("b", FORK, 90), ("c", FORK, 90), ("d", CROSSROADS), ("e", FORK), ("f", CROSSROADS)
    assert corrections(agent, *stops) == [0, 0, 270, 270, 0, 0]


def test_after_a_symmetric_start_a_lone_misfit_is_followed_only_there(agent):
    stops = ("a", CROSSROADS), ("b", FORK), ("c", FORK, 90), ("d", CROSSROADS)
    assert corrections(agent, *stops) == [0, 0, 270, 0]


def test_an_overlooked_exit_or_a_printed_number_is_no_turn(agent):
    stops = ("a", FORK, 0, [90, 180]), ("b", [90, 180], 0, FORK), ("c", [40], 0, [400])
    assert corrections(agent, *stops) == [0] * 3


def test_a_robot_that_is_put_down_again_starts_over(agent):
    assert corrections(agent, ("a", FORK, 90), ("b", FORK, 90)) == [270, 270]
    assert visit(agent, "a", CROSSROADS, restarted=True).decision.correction == 0


def test_a_driver_that_names_exits_is_not_corrected(agent):
    class Pilot:
        def name_exits(self, routing): ...

    Robot(agent, Pilot(), None, None)
    assert corrections(agent, ("a", FORK, 90)) == [0]


def test_a_real_robot_says_once_that_it_has_corrected_its_bearings(agent, caplog):
    class Journal:
        def record(self, visit): ...

    monitor = _VisitMonitor(Journal(), 0, set())
    for name in "ab":
        monitor.observe(visit(agent, name, FORK, 90))
    assert caplog.text.count("corrected its bearings by 270 degrees") == 1
