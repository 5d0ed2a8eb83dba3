"""Every robot stops, and for the right reason, on any graph."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_client.policies.baselines import TREMAUX
from agent_client.policies.cairn import CAIRN
from agent_client.policies.interface import FAR
from agent_client.policies.signpost import SIGNPOST
from tests.agent_client.test_signpost import lying_note
from tests.graphs import Graph, graphs
from tests.system_cases import system_except

SWARMS = st.fixed_dictionaries(
    {
        "robots": st.integers(1, 12),
        "seed": st.integers(0, 10**6),
        "hint": st.none() | st.integers(1, 30),
        "gap": st.sampled_from([0, 0.5, 7, 10_000]),
        "spread": st.sampled_from([0, 0.3, 10]),
    }
)


def examples(quick, full):
    """Run a test on a few examples in `make test`, and on the full number as a system test."""
    return pytest.mark.parametrize("count", system_except([quick, full], quick))


def places(data, graph, fewest):
    return data.draw(st.lists(st.integers(0, len(graph.exits) - 1), min_size=fewest, max_size=3))


@pytest.mark.parametrize("policy", [CAIRN, TREMAUX], ids=["cairn", "tremaux"])
@examples(40, 400)
def test_robots_arrive_or_find_that_there_is_no_goal(policy, count):
    @settings(max_examples=count)
    @given(graphs(), SWARMS, st.data())
    def check(graph, swarm, data):
        starts, goals = places(data, graph, 1), places(data, graph, 0)
        endings = graph.send(policy, starts, goals, **swarm)
        assert [ending for ending, _ in endings] == ["arrived" if goals else "no-goal"] * swarm["robots"]

    check()


@examples(25, 300)
def test_cairn_does_so_whatever_marks_it_finds(count):
    @settings(max_examples=count)
    @given(graphs(), SWARMS, st.data())
    def check(graph, swarm, data):
        send_among_nonsense(CAIRN, graph, swarm, data)

    check()


@examples(6, 40)
def test_signpost_does_so_with_or_without_nonsense_in_marks_and_notes(count):
    @settings(max_examples=count)
    @given(graphs(12), SWARMS, st.data(), st.booleans())
    def check(graph, swarm, data, is_clean):
        send_among_nonsense(SIGNPOST, graph, swarm, data, graph.nodes[:0] if is_clean else None)

    check()


def send_among_nonsense(policy, graph, swarm, data, spoilt=None):
    draw = random.Random(swarm["seed"])

    def nonsense():
        return draw.choice([-1, 0, 0, 1, 1, draw.randrange(40), FAR])

    for number, node in enumerate(graph.nodes if spoilt is None else spoilt):
        labels = list(range(len(graph.exits[number])))
        visit = {"op": "depart", "node": node.memory.node, "trial": 1, "robot": 99, "run": 0, "seq": 1}
        marks = {name: [nonsense() for _ in labels] for name in CAIRN.exit_marks}
        vectors = {"exits": labels, "r": [0] * len(labels), "e": [], "revision": 0}
        node_marks = {name: draw.randrange(-1, 40) for name in CAIRN.node_marks}
        is_noise = policy is CAIRN or draw.random() < 0.2
        note = draw.randbytes(99) if is_noise else lying_note(draw, range(len(graph.nodes)))
        graph.ask(number, {**visit, **vectors, "marks": marks, "node_marks": node_marks, "note": note})
    goals = places(data, graph, 0)
    endings = graph.send(policy, places(data, graph, 1), goals, **swarm)
    assert {ending for ending, _ in endings} == {"arrived" if goals else "no-goal"}


@given(graphs(), st.integers(0, 99))
def test_tremaux_walks_every_passage_exactly_twice(graph, seed):
    ((_, distance),) = graph.send(TREMAUX, [0], [], robots=1, seed=seed)
    dead_ends = sum(
        each[2]
        for node, exits in enumerate(graph.exits)
        for k, each in enumerate(exits)
        if each[:2] == (node, k)
    )
    both_ways = sum(length for exits in graph.exits for _, _, length in exits)
    assert both_ways - 1e-6 <= distance <= both_ways + dead_ends + 1e-6


def test_a_thousand_robots_cross_a_room():
    steps = [(cell, cell + 1, 1) for cell in range(25) if cell % 5 < 4] + [
        (cell, cell + 5, 1) for cell in range(20)
    ]
    endings = Graph(25, steps).send(CAIRN, [0], [24], robots=1000, seed=0, hint=1000, spread=1)
    assert [ending for ending, _ in endings] == ["arrived"] * 1000
