"""Declaring a policy: mistakes are named at once, and a field keeps its type."""

import math
from enum import Enum
from typing import Annotated

import pytest

from agent_client.agent import Agent
from node_daemon.protocol.trial import Trial
from tests.frames import NODE
from waycairn import Between, Exit, InputError, Policy, Sighting, State


class Mood(Enum):
    CALM = 1
    KEEN = 2


class Marked(Exit):
    mood: Mood = Mood.CALM
    count: int = 0
    flag: bool = False


def first(*_):
    return 0, "first"


def declared(base, kind, *default):
    return type("Mine", (base,), {"__annotations__": {"x": kind}, **({"x": default[0]} if default else {})})


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: type("Mine", (Exit,), {"x": 0}), "Mine.x needs a type"),
        (lambda: declared(State, str, ""), "must be a float, an int, a bool or an enum"),
        (lambda: declared(State, Enum("Text", {"A": "a"}), "a"), "an enum of whole numbers"),
        (lambda: declared(State, float), "needs a starting value"),
        (lambda: declared(State, int, 0.5), "needs a starting value"),
        (lambda: Policy(first, exit=declared(Exit, float, math.inf)), "FAR stands for infinity"),
        (lambda: Policy(first, exit=declared(State, int, 0)), "exit must be a class that extends Exit"),
        (lambda: Policy(first, carried={"x": 0}), "carried must be a class"),
        (lambda: Policy(lambda visit: 0), "choose must be a function of 5"),
        (lambda: Policy(first, commit=lambda a, b, c, d, e: 0), "commit must be a function of 6"),
        (
            lambda: type("Mine", (Exit,), {"__annotations__": {"n": float}}),
            "may not declare n or gamma again",
        ),
        (lambda: Marked(deed=1), "deed, which Marked does not declare"),
        (lambda: Marked(count=None), "count, whose type is int, to None"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake()


def test_parameters_are_checked_against_their_type_and_limits():
    policy = Policy(first, params=declared(State, Annotated[int, Between(1, 5)], 2))
    assert (policy.resolve_params({}), policy.resolve_params({"x": 5})) == ({"x": 2}, {"x": 5})
    for value, words in ((6, "from 1 to 5"), (1.5, "cannot be 1.5"), (math.nan, "from 1 to 5")):
        with pytest.raises(InputError, match=words):
            policy.resolve_params({"x": value})


def test_marks_travel_as_numbers_and_a_strangers_do_no_harm():
    seen = []

    def choose(visit, exits, *_):
        seen.extend((exit.mood, exit.count, exit.flag) for exit in exits)
        exits[0].mood, exits[0].count, exits[0].flag = Mood.KEEN, 7.9, 0
        return 0, "first"

    trial = Trial(1, exits=[0, 90], n=[0, 0], gamma=[0, 0])
    trial.marks = {"mood": [99.5, 2.0], "count": [2.5, None], "flag": [-3.0, None], "other": [1, 1]}
    agent = Agent(Policy(choose, exit=Marked), robot=0, run=0, random=lambda: 0)
    depart = agent.decide(Sighting(None, [0, 90]), NODE, trial.routing(NODE)).depart
    assert seen == [(Mood.CALM, 2, True), (Mood.KEEN, 0, False)]
    assert depart["marks"] == {"mood": [2, None], "count": [7, None], "flag": [0, None]}
