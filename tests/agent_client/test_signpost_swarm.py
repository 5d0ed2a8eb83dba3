"""These test how a swarm of `signpost` carries the news, and how it bears faulty robots and missing tags."""

from dataclasses import replace

import networkx
import pytest

import waycairn
from agent_client.policies.interface import Visit
from agent_client.policies.signpost import SIGNPOST, odometer, sketch, sketch_updates
from agent_client.policies.signpost.fields import Carried
from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan, load_named_maze
from sim_harness.runs.summary import Tally
from tests.agent_client.test_signpost import corridor, end

LOOPY = {"maze": "kruskal:12x12", "loops": 0.1}


def visits_of(graph=None, **options):
    events, options = [], RunOptions(engine="memory", **options)
    plan = Plan.of(options, None if graph is None else load_named_maze(options, graph))
    run_engine(plan, Tally(), events.append, None)
    return [event for event in events if event["event"] == "visit"]


def heralds_among(visits):
    return {visit["robot"] for visit in visits if visit["reason"] == "bringing the news"}


def last_arrivals(maze, seeds, policy="signpost", **options):
    rows = waycairn.study(maze, policies=[policy], seeds=seeds, engine="memory", workers=1, **options).rows
    assert {row["outcome"] for row in rows} == {"arrived"}
    return [row["last_arrival"] for row in rows]


@pytest.mark.parametrize(("maze", "is_large"), [("kruskal:8x8", False), ("kruskal:20x20", True)])
def test_only_in_a_large_maze_do_others_than_the_finder_carry_the_news(maze, is_large):
    visits = visits_of(maze=maze, loops=0.1)
    finder = next(visit["robot"] for visit in visits if visit["at_goal"])
    assert finder in heralds_among(visits)
    assert (len(heralds_among(visits)) > 1) == is_large


def test_the_finder_goes_for_a_robot_that_took_the_other_way_long_ago():
    comb = networkx.path_graph(150)
    comb.add_edges_from((junction, f"pocket {junction}") for junction in range(150))
    options = {"start": ["50"], "goal": ["149"], "robots": 2, "seeds": 4}
    assert sum(last_arrivals(comb, **options)) < sum(last_arrivals(comb, **options, params={"herald": 0}))


def test_with_herald_0_nobody_goes_out_again():
    assert not heralds_among(visits_of(**LOOPY, params={"herald": 0}))


def test_a_second_wave_has_no_heralds():
    assert max(heralds_among(visits_of(**LOOPY, waves=2))) < 10


def test_a_herald_that_is_blocked_ends_its_round():
    blocked_heralds = 0
    for seed in range(6):
        heralds, done = set(), set()
        for visit in visits_of(maze="dfs:12x12", bodies=1, robots=6, release_interval=2, seed=seed):
            if visit.get("blocked") and visit["robot"] in heralds:
                done.add(visit["robot"])
            heralds |= heralds_among([visit])
            assert not heralds_among([visit]) & done
        blocked_heralds += len(done)
    assert blocked_heralds


def corrected(readings):
    """Walk a passage that the sketch gives a length of 3, and return what each reading is taken for."""
    carried, taken_for = corridor(2), []
    for reading in readings:
        visit = Visit(distance=reading)
        odometer.calibrate(visit, carried, end(carried, 0, 1), end(carried, 1, 0))
        taken_for.append(visit.distance)
    return taken_for


@pytest.mark.parametrize(
    ("readings", "taken_for"),
    [
        ([3.3, 2.5], [3.3, 2.5]),  # slip is left alone
        ([300, 330], [3, 3.3]),  # centimetres
        ([0.3, 0.33], [3, 3.3]),
        ([3, 300, 3.3], [3, 3, 3.3]),  # one wild reading does not change the scale
        ([0, 0], [0, 0]),  # no odometer
    ],
)
def test_an_odometer_is_corrected_only_where_it_is_far_off(readings, taken_for):
    assert corrected(readings) == pytest.approx(taken_for, rel=1e-3)


def test_a_passage_that_nobody_has_measured_leaves_the_odometer_alone():
    carried, visit = Carried(), Visit(distance=300)
    odometer.calibrate(visit, carried, end(carried, 0, 1), end(carried, 1, 0))
    assert (visit.distance, carried.odometer_scale) == (300, 1)


def seal_untried_exits(row, visit, exits, node, carried, params):
    """Robot 0 says of a fifth of its nodes that there is nothing behind the exits that it passes by."""
    if visit.robot == 0 and visit.random_2 < 0.2:
        for other in set(range(len(exits))) - {row, visit.entry}:
            exits[other].sealed = True
            sketch.upgrade(carried, carried.end_at[other], sketch.SPENT, 1)
    sketch_updates.commit(row, visit, exits, node, carried, params)


SEALING_WRONGLY = replace(SIGNPOST, commit=seal_untried_exits)


@pytest.mark.system
@pytest.mark.parametrize(
    "fault",
    [{"faults": {"wrong-odometer": 0.1}}, {"faults": {"turned": 0.1}}, {"policy": SEALING_WRONGLY}],
    ids=["wrong-odometer", "turned", "sealing wrongly"],
)
def test_one_faulty_robot_does_not_hold_up_the_swarm(fault):
    sound, faulty = last_arrivals(**LOOPY, seeds=30), last_arrivals(**LOOPY, seeds=30, **fault)
    ratios = [late / usual for late, usual in zip(faulty, sound, strict=True)]
    assert sum(ratios) / len(ratios) <= 1.3
    assert max(ratios) <= 3


@pytest.mark.system
@pytest.mark.parametrize(
    "options",
    [
        {**LOOPY, "faults": {"no-tag": 0.3}},
        {**LOOPY, "faults": {"no-tag": 0.6}},
        {"maze": "wilson:7x7", "loops": 1, "bodies": 2, "robots": 6, "faults": {"blocked": 1}},
    ],
    ids=["30% untagged", "60% untagged", "bodies among closures"],
)
def test_it_is_no_later_than_cairn(options):
    ours, cairn = (sum(last_arrivals(**options, seeds=30, policy=name)) for name in ("signpost", "cairn"))
    assert ours <= cairn


def test_an_exit_that_fails_again_and_again_is_doubted_ever_more():
    carried, doubts = corridor(2), []
    open_end, passage = end(carried, 0, 2), end(carried, 0, 1)
    for _ in range(3):
        sketch_updates.record_failure(carried, open_end)
        sketch_updates.record_failure(carried, passage)
        doubts.append((sketch.doubts_of(carried, open_end), sketch.doubts_of(carried, passage)))
    assert doubts == [(1, 0), (3, 0), (6, 3)]


def test_robots_plan_through_junctions_without_a_tag():
    reasons = [visit["reason"] for visit in visits_of(**LOOPY, faults={"no-tag": 0.3}) if not visit["node"]]
    assert reasons.count("toward an open exit") > reasons.count("along the wall")


def test_a_robot_stops_searching_by_its_sketch_among_loops_without_tags():
    chain = networkx.MultiGraph()
    for junction in range(20):
        chain.add_edges_from([(junction, junction + 1)] * 3 + [(junction, junction)])
    late_reasons = set()
    for seed in range(6):
        seen, in_vain = set(), 0
        for visit in visits_of(chain, start=["5"], goal=["20"], robots=1, seed=seed, faults={"no-tag": 0.5}):
            if visit["node"] is None:
                in_vain += 1
                if in_vain >= 64:
                    late_reasons.add(visit["reason"])
            elif visit["node"] not in seen:
                seen.add(visit["node"])
                in_vain = 0
    assert "along the wall" in late_reasons
    assert not late_reasons & {"untried", "toward an open exit"}
