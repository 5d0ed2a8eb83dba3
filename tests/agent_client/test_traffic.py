"""The traffic rule, visit by visit. Every random number is 0, so each draw gives its least value."""

from dataclasses import replace

import pytest

from agent_client.agent import Agent
from agent_client.drivers.interface import Sighting
from agent_client.policies.baselines import TREMAUX
from agent_client.policies.cairn import CAIRN
from agent_client.policies.interface import Exit, Policy
from agent_client.traffic import HOLD
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.trial import Trial

NORTH, EAST, SOUTH = 0, 90, 180
EXITS = {"start": [NORTH], "fork": [NORTH, EAST, SOUTH], "bend": [NORTH, SOUTH], "goal": [SOUTH]}


class Floor:
    """Nodes that remember, and robots that are told what they sense."""

    def __init__(self, policy=CAIRN, lanes=1):
        self.lanes = lanes
        self.policy, self.trials, self.robots = policy, {name: Trial(1) for name in EXITS}, {}

    def visit(self, robot, name, entry=None, **sensed):
        if robot not in self.robots:
            self.robots[robot] = Agent(
                self.policy, robot=robot, run=0, random=lambda: 0, swarm_size=10, lanes=self.lanes
            )
        node, trial = EUI64(name.encode().ljust(8)), self.trials[name]
        sighting = Sighting(None, EXITS[name], entry, 3, name == "goal", **sensed)
        decision = self.robots[robot].decide(sighting, node, trial.routing(node))
        trial.apply(trial.plan(decision.depart))
        return decision

    def enter(self, robot, *names):
        self.visit(robot, "start")
        return [self.visit(robot, name, SOUTH) for name in names][-1]

    def holds(self, name):
        return self.trials[name].marks.get(HOLD)


@pytest.mark.parametrize("entry", [None, NORTH])
def test_a_blocked_robot_takes_another_exit_and_leaves_a_hold_but_no_penalty_and_no_seal(entry):
    floor = Floor()
    assert floor.enter(0, "fork").exit == NORTH
    decision = floor.visit(0, "fork", entry, blocked=True)
    assert (decision.exit, decision.returned) == (EAST, None)
    assert floor.holds("fork") == [1, None, None]
    assert "sealed" not in floor.trials["fork"].marks


def held_bend():
    floor = Floor()
    floor.enter(0, "bend")
    floor.enter(1, "bend")
    floor.visit(1, "bend", blocked=True)
    floor.trials["bend"].set_mark(NORTH, HOLD, 2, revision=0)
    return floor


def test_a_hold_expires_with_the_robots_that_it_turns_away():
    floor = held_bend()
    assert [floor.enter(robot, "bend").exit for robot in (2, 3, 4)] == [SOUTH, SOUTH, NORTH]


def test_a_wild_hold_expires_too():
    floor = held_bend()
    floor.trials["bend"].set_mark(NORTH, HOLD, 2**50, revision=0)
    assert [floor.enter(robot, "bend").exit for robot in (2, 3, 4, 5)] == [SOUTH, SOUTH, SOUTH, NORTH]


def test_a_robot_that_comes_through_lifts_the_hold():
    floor = held_bend()
    floor.visit(0, "bend", NORTH)
    assert floor.holds("bend") == [0, None]


def test_a_pushed_robot_keeps_ahead_of_the_one_that_pushes_it():
    floor = Floor()
    floor.enter(0, "fork")
    floor.visit(0, "bend", SOUTH)
    floor.enter(1, "fork")
    floor.visit(1, "fork", EAST)  # a dead end, so the only open exit is the one that robot 0 comes back by
    assert floor.visit(0, "bend", blocked=True).exit == SOUTH
    assert floor.visit(0, "fork", NORTH).exit == SOUTH
    assert floor.trials["fork"].marks["sealed"] == [None, 1, None]


def test_the_finder_yields_to_a_searcher_and_that_one_to_a_robot_on_its_way_out():
    floor = Floor()
    searcher = floor.enter(0, "bend")
    finder = floor.visit(0, "goal", SOUTH)
    floor = Floor()
    floor.enter(0, "bend")
    leaver = floor.visit(0, "bend", NORTH)
    assert finder.manner.on_the_way < searcher.manner.on_the_way < leaver.manner.on_the_way


def test_each_step_runs_once_and_commit_gets_the_exit_really_taken():
    steps = []

    def choose(*_):
        steps.append("choose")
        return 0, "northward"

    def commit(row, visit, *_):
        steps.append((row, visit.gives_way))

    floor = Floor(Policy(choose, take_in=lambda *_: steps.append("take in"), commit=commit))
    free, blocked = floor.visit(0, "bend"), floor.visit(0, "bend", blocked=True)
    assert [(each.exit, each.reason) for each in (free, blocked)] == [
        (NORTH, "northward"),
        (SOUTH, "giving way"),
    ]
    assert steps == ["take in", "choose", (0, False), "take in", "choose", (1, True)]


def test_a_robot_that_was_picked_up_is_no_longer_being_pushed():
    floor = Floor(replace(CAIRN, prospect=None))
    floor.enter(0, "bend")
    floor.visit(0, "bend", blocked=True)
    assert floor.visit(0, "fork", restarted=True, blocked=True).depart["marks"].get(HOLD) is None


@pytest.mark.parametrize("names", [[HOLD], [f"mark_{number}" for number in range(16)]])
def test_a_policy_must_leave_room_for_the_hold(names):
    marked = type(
        "Marked", (Exit,), {"__annotations__": dict.fromkeys(names, int), **dict.fromkeys(names, 0)}
    )
    with pytest.raises(InputError, match=HOLD):
        Floor(Policy(lambda *_: (0, ""), exit=marked)).visit(0, "start")


def test_a_policy_says_whether_it_can_give_way():
    for policy in (TREMAUX, replace(CAIRN, can_give_way=False)):
        with pytest.raises(InputError, match="cannot give way"):
            Floor(policy).visit(0, "start")


def test_a_robot_steps_just_inside_a_spent_exit_until_it_is_boxed_in():
    floor = Floor()
    floor.visit(0, "bend")
    floor.visit(0, "bend", NORTH)  # a dead end
    assert floor.visit(1, "bend").exit == SOUTH
    decisions = [floor.visit(1, "bend", blocked=True) for _ in range(5)]
    assert [each.exit for each in decisions] == [NORTH, SOUTH, NORTH, SOUTH, NORTH]
    assert [each.manner.aside for each in decisions] == [1, None, 1, None, None]


def test_with_two_lanes_a_robot_queues_for_longer():
    one, two = (Floor(lanes=lanes).enter(0, "bend").manner for lanes in (1, 2))
    assert (two.on_the_way - one.on_the_way, two.after_turning - one.after_turning) == (4, 4)


@pytest.mark.parametrize(("east_is_spent", "expected"), [(False, EAST), (True, SOUTH)])
def test_without_prospects_a_blocked_robot_goes_by_the_counts_and_its_first_entry(east_is_spent, expected):
    floor = Floor(Policy(lambda visit, *_: (int(visit.robot == 1 and visit.entry == 2), "")))
    if east_is_spent:
        floor.enter(1, "fork")
        floor.visit(1, "fork", EAST)
    assert floor.enter(0, "fork").exit == NORTH
    assert floor.visit(0, "fork", blocked=True).exit == expected


def test_a_prospect_that_is_none_is_named():
    with pytest.raises(InputError, match="must return a Prospect"):
        Floor(replace(CAIRN, prospect=lambda exit, node: None)).visit(0, "start")
