"""These test the sketch, its note, and `signpost`. Its studies are system tests, since it is slow to compile."""

import random
import tracemalloc
from array import array

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import waycairn
from agent_client.agent import Agent
from agent_client.drivers.interface import Sighting
from agent_client.policies.signpost import SIGNPOST, note, sketch_updates
from agent_client.policies.signpost.fields import NOTED_PLACES, Carried, Node
from agent_client.policies.signpost.sketch import (
    BEYOND,
    OPEN,
    PASSAGE,
    SPENT,
    TICKS,
    end_of,
    find_routes,
    kind_of,
    place_of,
)
from node_daemon.protocol.trial import Trial
from tests.graphs import Graph


def end(sketch, name, key):
    return end_of(sketch, place_of(sketch, name), key)


def walk(sketch, one, other, steps=1):
    sketch_updates.record_passage(sketch, end(sketch, *one), end(sketch, *other), steps * TICKS, False)


def corridor(places, exits=4):
    """The worst case for a note: no loops, so that the fewest ends share a number."""
    sketch = Carried()
    for name in range(places):
        for key in range(exits):
            end(sketch, name, key)
        if name:
            walk(sketch, (name - 1, 1), (name, 0), 3)
    return sketch


def note_at(sketch, name):
    numbers = Node().sketch
    find_routes(sketch, place_of(sketch, name), 40, 0)
    note.write(sketch, numbers, len(numbers), NOTED_PLACES, 0, 0)
    return numbers


def read(numbers, sketch=None):
    note.read(sketch := sketch or Carried(), numbers, 0)
    return sketch


def test_32_places_of_four_exits_and_12_plans_fit_in_1_kib():
    sketch = corridor(50)
    for robot in range(12):
        sketch.plan_end[robot], sketch.plan_due[robot] = end(sketch, robot, 2), 7 * TICKS
    numbers = note_at(sketch, 0)
    heard = read(numbers)
    assert (len(numbers.tobytes()), heard.places, heard.ends) == (1024, 32, 128)
    assert [kind_of(heard, end(heard, 31, key)) for key in range(4)] == [PASSAGE, BEYOND, OPEN, OPEN]
    assert heard.length[end(heard, 5, 1)] == 3 * TICKS
    assert list(heard.plan_end[:12]) == [end(heard, robot, 2) for robot in range(12)]
    assert set(heard.plan_due[:12]) == {7 * TICKS}


def test_a_note_holds_the_route_to_a_far_goal_as_far_as_it_can():
    sketch = corridor(60)
    sketch.waypoint = place_of(sketch, 59)
    assert read(note_at(sketch, 10)).waypoint == 0  # no node on the way could send a reader on
    for name in range(30, 60):
        sketch.has_news[place_of(sketch, name)] = True
    heard = read(note_at(sketch, 10))
    assert (heard.name[heard.waypoint], heard.waypoint_to_goal) == (41, 18 * 3 * TICKS)


def test_a_note_gives_a_depth_but_cannot_change_a_measured_length():
    own, other = corridor(3), Carried()
    walk(other, (0, 1), (1, 0), 300)
    end(other, 1, 2)
    other.depth[place_of(other, 1)] = 5 * TICKS
    read(note_at(other, 0), own)
    assert (own.length[end(own, 0, 1)], own.depth[place_of(own, 1)]) == (3 * TICKS, 5 * TICKS)


def test_no_flipped_bit_of_a_note_is_believed():
    data = note_at(corridor(3), 0).tobytes()
    for bit in range(8 * len(data.rstrip(b"\0"))):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        assert read(array("q", flipped)).places == 0


def lying_note(draw, names):
    """Its checksum is right, and its names are those of real nodes. All else is chance."""
    places, records, plans = len(names), draw.randrange(80), draw.randrange(12)
    words = [draw.choice(names) | draw.choice(names) << 31 for _ in range((places + 1) // 2)]

    def account():
        return draw.randrange(128) | draw.randrange(4) << 7 | draw.randrange(places + 2) << 16

    words += [account() | account() << 24 | draw.choice([0, 1, 255, 2**13 - 1]) << 48 for _ in range(records)]
    words += [draw.getrandbits(4) | account() >> 7 << 4 | draw.getrandbits(42) << 21 for _ in range(plans)]
    header = places | records << 8 | plans << 18 | draw.randrange(places + 2) << 24 | draw.randrange(3) << 32
    numbers = array("q", [header, *words])
    numbers[0] |= note._checksum(numbers, len(numbers)) << 45
    return numbers.tobytes()


@given(st.integers(0, 10**6))
def test_a_lying_note_is_read_and_written_again_without_an_error(seed):
    draw, sketch = random.Random(seed), corridor(5)
    for _ in range(3):
        read(array("q", lying_note(draw, range(8)).ljust(1024, b"\0")), sketch)
        assert read(note_at(sketch, 2)).places >= 1


def test_a_wrong_turn_changes_nothing_until_it_is_repeated():
    sketch = corridor(3)
    wrong = (1, 2), (2, 0)
    walk(sketch, *wrong)
    assert sketch.twin[end(sketch, 2, 0)] == end(sketch, 1, 1)
    stale = note_at(sketch, 1)
    walk(sketch, *wrong)
    read(stale, sketch)
    assert sketch.twin[end(sketch, 2, 0)] == end(sketch, 1, 2)
    assert kind_of(sketch, end(sketch, 1, 1)) == OPEN


def test_an_exit_is_gone_once_missed_twice_and_open_once_seen_again():
    sketch, kinds = corridor(1), []
    ends = [end(sketch, 0, key) for key in range(4)]
    sketch.here = place_of(sketch, 0)
    sketch.end_at[:4] = array("q", ends)
    for seen in (3, 4, 3, 3, 4):
        sketch_updates.record_exits(sketch, seen)
        kinds.append(kind_of(sketch, ends[3]))
    assert kinds == [OPEN, OPEN, OPEN, SPENT, OPEN]


def test_a_node_without_notes_is_sent_none():
    routing = Trial(1).routing(bytes(8))
    for has_note in (True, False):
        agent = Agent(SIGNPOST, robot=0, run=0, random=random.Random(0).random)
        agent.arrive(None)
        assert ("note" in agent.decide(Sighting(None, [0, 90]), None, routing).depart) == has_note
        routing.pop("note", None)


@pytest.mark.system
def test_the_sketch_takes_no_more_memory_in_a_larger_maze():
    graph = Graph(700, [(node, node + 1, 1) for node in range(699)], [(node, 2) for node in range(700)])
    tracemalloc.start()
    ((ending, distance),) = graph.send(SIGNPOST, [0], [699], robots=1, seed=0)
    traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/signpost/*")]).traces
    tracemalloc.stop()
    assert (ending, distance <= 699 + 2 * 699) == ("arrived", True)
    assert sum(trace.size for trace in traces) < 50_000


def open_floor(side, length=1):
    floor = networkx.grid_2d_graph(side, side)
    networkx.set_edge_attributes(floor, length, "length")
    return floor


@pytest.mark.system
def test_the_unit_of_length_makes_little_difference():
    def last_in_passages(length):
        options = {"start": (0, 0), "goal": (9, 9), "robots": 60, "seeds": 5, "workers": 1}
        return (
            waycairn.study([open_floor(10, length)], policies=["signpost"], **options)
            .lines[0]
            .arrivals[2]
            .value
        )

    usual = last_in_passages(1)
    assert [last_in_passages(length) for length in (1e-5, 0.002, 1e9)] == pytest.approx([usual] * 3, rel=0.15)


@pytest.mark.system
def test_with_no_goal_a_robot_whose_sketch_has_overflowed_gives_up_within_the_usual_limit():
    floor = open_floor(16)
    floor.add_node("apart")
    options = {"start": (0, 0), "goal": "apart", "search_anyway": True, "seeds": 3, "workers": 1}
    assert [row["gave_up"] for row in waycairn.study([floor], policies=["signpost"], **options).rows] == [
        10
    ] * 3


def test_it_gets_out_of_a_tree_that_it_has_forgotten():
    passages = [(node, node + 1, 1) for node in range(599)] + [(0, 600, 1)]
    for seed in range(3):
        endings = Graph(601, passages).send(SIGNPOST, [0], [600], robots=2, seed=seed)
        finder, other = sorted(endings)
        assert finder in [("arrived", 1), ("arrived", 3)]  # as a herald it may go back to the start
        assert other == ("arrived", 2 * 599 + 1)


@pytest.mark.parametrize(
    ("maze", "loops", "share"), [("dfs:16x16", 0.06, 0.93), ("kruskal:100x100", 0.1, 0.8)]
)
@pytest.mark.system
def test_its_last_robot_against_cairns(maze, loops, share):
    """The second maze is far too large for a robot's sketch."""
    study = waycairn.study(maze, policies=["cairn", "signpost"], loops=loops, seeds=12, workers=1)
    cairn, signpost = (line.arrivals[2].value for line in study.lines)
    assert {line.arrived_share for line in study.lines} == {1}
    assert signpost < share * cairn
