"""Swarms ferry and cover, and the figures of that are true."""

from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import waycairn
from tests.sim_harness.test_changes import RING
from tests.sim_harness.test_compiled import RUNS, outcome
from tests.system_cases import system_except
from waycairn import InputError, Policy, Task
from waycairn.policies import CAIRN, LRV, SIGNPOST

LOOPY = {"maze": "kruskal:7x7", "loops": 0.15, "robots": 4, "engine": "memory"}


def events_of(result, kind):
    return [each for each in result.folder.events() if each["event"] == kind]


def leg_steps(result, robot=0):
    """Return the step at which each of the robot's legs ended, with the steps that it took."""
    ends = [0, *(each["step"] for each in events_of(result, "leg") if each["robot"] == robot)]
    return [(end, end - begin) for begin, end in pairwise(ends)]


@pytest.fixture
def ring():
    Path("ring.txt").write_text(RING)
    return {"maze": "ring.txt", "task": "ferry", "robots": 1, "engine": "memory"}


@pytest.mark.parametrize("policy", ["signpost", "radio"])
@pytest.mark.parametrize("seed", range(3))
def test_ferries_settle_on_the_shortest_route(policy, seed):
    result = waycairn.run(task="ferry", legs=20, policy=policy, seed=seed, **LOOPY)
    assert (result.outcome, result.summary["last_leg"]) == ("arrived", result.shortest)
    assert result.summary["ideal_legs"] == 4 * 20
    assert result.efficiency == result.legs_driven / 80 > 0.75

    places = {each["node"]: each["place"] for each in events_of(result, "node")}
    termini = {robot: ["0,0"] for robot in range(4)}
    for visit in events_of(result, "visit"):
        place, own = places[visit["node"]], termini[visit["robot"]]
        if place in ("0,0", "6,6") and place != own[-1]:
            own.append(place)
        assert visit["homeward"] == (own[-1] == "6,6")
    assert result.legs_driven == sum(len(own) - 1 for own in termini.values())


@pytest.mark.parametrize("policy", ["signpost", "radio"])
def test_a_ferry_goes_round_a_closure_and_finds_it_open_again(ring, policy):
    changes = "30 close 1,0 2,0\n130 open 1,0 2,0"
    result = waycairn.run(changes=changes, max_steps=250, policy=policy, **ring)
    legs = leg_steps(result)
    assert {steps for end, steps in legs if 35 < end < 130} == {5}
    assert {steps for end, steps in legs if end > 200} == {3}
    assert result.summary["ideal_legs"] == 30 // 3 + 100 // 5 + 120 // 3


@pytest.mark.parametrize("seed", range(5))
def test_a_ferry_on_a_short_route_finds_a_shortcut_that_it_has_never_seen_open(ring, seed):
    result = waycairn.run(changes="0 close 1,0 2,0 | 40 open 1,0 2,0", max_steps=300, seed=seed, **ring)
    assert result.last_leg == 3


def test_the_headline_counts_the_ferries_that_stopped(ring, cli):
    changes = "8 close 1,1 2,1 | 8 close 1,0 2,0"
    shown = cli("run", "ring.txt", "--task", "ferry", "--changes", changes, "--engine", "memory").out
    assert "10 stopped early." in shown


@pytest.mark.parametrize("policy", ["signpost", "radio"])
def test_ferries_wait_out_a_goal_that_is_shut_off(policy):
    changes = "50 close 4,3 4,4\n300 open 4,3 4,4"
    result = waycairn.run(
        "example:tiny", task="ferry", max_steps=500, changes=changes, policy=policy, robots=3
    )
    for robot in range(3):
        assert not [end for end, _ in leg_steps(result, robot) if 70 < end < 300]
        assert leg_steps(result, robot)[-1][1] == result.shortest


@pytest.mark.parametrize("policy", ["signpost", "radio"])
@pytest.mark.parametrize("goal", ["1,0", "0,6", "3,3"])
def test_ferries_follow_a_goal_that_moves(policy, goal):
    result = waycairn.run(task="ferry", changes=f"100 goal {goal}", max_steps=400, policy=policy, **LOOPY)
    shortest = waycairn.run(goal=goal, events=False, **LOOPY).shortest
    assert result.summary["last_leg"] == shortest


def test_a_robot_that_cannot_sense_the_goal_is_told_that_it_has_moved():
    options = {"changes": "100 goal 0,6", "max_steps": 400, "faults": {"unseen-goal": 1}}
    result = waycairn.run(task="ferry", **options, **LOOPY)
    assert result.summary["last_leg"] == waycairn.run(goal="0,6", events=False, **LOOPY).shortest


def test_a_ferry_goes_round_an_obstacle_that_makes_a_dead_end():
    result = waycairn.run(task="ferry", legs=30, faults={"blocked": 1}, **LOOPY)
    assert result.summary["faults_struck"]["blocked"] > 3
    assert result.efficiency > 0.7


def test_each_ferry_comes_back_to_its_own_start():
    result = waycairn.run(task="ferry", legs=30, start=["0,0", "6,3"], **LOOPY)
    for robot, start in enumerate(["0,0", "6,3"]):
        assert leg_steps(result, robot)[-1][1] == waycairn.run(start=start, events=False, **LOOPY).shortest


def test_a_route_may_be_longer_than_a_robots_sketch():
    options = {"nodes": "cells", "robots": 1, "engine": "memory", "events": False}
    result = waycairn.run("dfs:300x1", task="ferry", legs=4, **options)
    assert result.efficiency == 1


def test_a_ferry_that_cannot_name_its_start_halts_and_says_why(ring):
    result = waycairn.run(node_supply=0, **ring)
    (visit,) = events_of(result, "visit")
    assert (result.gave_up, visit["ending"]) == (1, "halted")
    assert "no tag at its start" in visit["reason"]
    assert waycairn.run(faults={"unread-tag": 0.3}, **ring | {"robots": 10}).gave_up == 0


@pytest.mark.parametrize("seed", system_except(range(30), 0, 1))
def test_ferries_in_one_lane_keep_moving(seed):
    result = waycairn.run(task="ferry", legs=40, bodies=1, seed=seed, **LOOPY)
    steps = [0, *(each["step"] for each in events_of(result, "leg")), result.summary["max_steps"]]
    assert max(later - step for step, later in pairwise(steps)) < 8 * result.shortest
    assert min(len(leg_steps(result, robot)) for robot in range(4)) >= 2


@pytest.mark.parametrize("policy", ["signpost", "cairn", "tremaux", "radio", "signpost+cairn"])
def test_the_cover_time_is_when_the_last_passage_was_walked(policy):
    result = waycairn.run(task="cover", policy=policy, **LOOPY)
    visits, left_by, covered_at = events_of(result, "visit"), {}, None
    unwalked = {(visit["node"], label) for visit in visits for label in visit["exits"]}
    for visit in visits:
        unwalked -= {(visit["node"], visit["entry"]), left_by.get(visit["robot"])}
        left_by[visit["robot"]] = visit["node"], visit["left"]
        covered_at = covered_at or (None if unwalked else visit["step"])
    assert (result.outcome, result.cover_time, result.coverage) == ("covered", covered_at, 1)
    assert (result.arrived, result.done_time) == (4, visits[-1]["step"])
    assert result.last_arrival is None
    assert not any(visit["at_goal"] for visit in visits)


def test_a_rule_that_never_stops_has_a_cover_time_and_one_that_stops_too_soon_has_given_up(cli):
    result = waycairn.run(task="cover", policy="lrv", max_steps=300, **LOOPY)
    assert (result.outcome, result.done_time, result.arrived) == ("covered", None, 0)
    lazy = Policy(lambda *_: (waycairn.REST, "enough"), tasks=["cover"])
    result = waycairn.run(task="cover", policy=lazy, **LOOPY)
    assert (result.outcome, result.cover_time, result.done_time, result.gave_up) == ("timeout", None, None, 4)


def test_a_maze_to_cover_needs_no_goal_and_a_closed_part_does_not_count(cli):
    Path("links.txt").write_text("a b\nb c\nc a\nc d\nd e\nd f\n")
    options = "--task", "cover", "--start", "a", "--robots", 1, "--policy", "tremaux", "--json"
    whole, cut = (cli("run", "links.txt", *options, *more) for more in ([], ["--changes", "0 close c d"]))
    assert (whole.status, whole.json["coverage"]) == (0, 1)
    assert (cut.status, cut.json["cover_time"]) == (0, 3)


def test_a_rule_learns_its_task_and_direction_from_the_visit(ring):
    def choose(visit, exits, node, carried, params):
        assert visit.task is Task.FERRY
        assert visit.homeward == visit.at_goal != visit.at_home
        return 1, "along the bottom"

    assert waycairn.run(policy=Policy(choose, tasks=["ferry"]), **ring).efficiency == 1


@pytest.mark.parametrize("task", ["ferry", "cover"])
def test_a_rule_that_knows_only_search_is_refused(cli, task):
    for command in "run", "study":
        outcome = cli(command, "example:tiny", "--task", task, "--policy", "signpost+paper")
        assert outcome.status == 2
        assert f"knows only the task search, and not {task}" in outcome.err
    with pytest.raises(InputError, match="there is no task 'Ferry'"):
        Policy(lambda *_: (0, ""), tasks=["Ferry"])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"legs": 5}, "needs --task ferry"),
        ({"task": "ferry", "waves": 2}, "one wave"),
        ({"task": "x"}, "task"),
    ],
)
def test_options_that_do_not_suit_the_task_are_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        waycairn.run("example:tiny", **options)


def test_a_mixed_swarm_deals_its_rules_in_turn_and_each_gets_its_own_parameters():
    mixed = waycairn.mix(LRV, "paper", CAIRN)
    result = waycairn.run(policy=mixed, params={"epsilon": 1}, max_steps=20, **LOOPY)
    reasons = [
        {each["reason"] for each in events_of(result, "visit") if each["robot"] == n} for n in range(4)
    ]
    assert result.policy == "lrv+paper+cairn"
    assert all("least used" in reasons[robot] for robot in (0, 3))
    assert "exploring" in reasons[1]
    assert "untried" in reasons[2]
    with pytest.raises(InputError, match="none of these rules has a parameter 'speed'"):
        waycairn.run(policy=waycairn.mix(SIGNPOST, CAIRN), params={"speed": 1})


def test_a_study_takes_a_mix_of_built_in_rules_and_a_rule_with_a_list_of_tasks():
    own = Policy(lambda visit, exits, *_: (int(visit.random_1 * len(exits)), "at random"), tasks=["cover"])
    study = waycairn.study("dfs:4x4", policy=["tremaux+cairn", own], task="cover", seeds=2, max_steps=2000)
    assert [row["outcome"] for row in study.rows] == ["covered"] * 4


def test_a_study_tables_each_tasks_figures_and_reads_them_back(cli, caplog):
    command = "study dfs:4x4 --loops 0.3 --seeds 3 --engine memory --csv s.csv"
    options = "--task ferry,cover --legs 5 --policy walk,radio --change-every 0,2"
    arguments = [*command.split(), *options.split()]
    shown = cli(*arguments).out
    assert all(column in shown for column in ("efficiency", "cover time", "done time"))
    cli(*arguments)
    assert "reused 24 of 24 rows" in caplog.text
    study = waycairn.read_study("s.csv")
    for line in study.lines:
        rows = [row for row in study.rows if row["policy"] == line.policy]
        rows = [
            row
            for row in rows
            if (row["task"], row["change_every"]) == (line.task, line.swept["change_every"])
        ]
        if line.task == "ferry":
            legs, ideal = (sum(row[key] for row in rows) for key in ("legs_driven", "ideal_legs"))
            assert line.efficiency.value == pytest.approx(legs / ideal)
        else:
            assert line.cover_time.value == pytest.approx(sum(row["cover_time"] for row in rows) / 3)
            assert ("done_time" in line.bounds) == (line.policy == "walk")

    lines = {(line.policy, *line.swept.values()): line for line in study.lines}
    assert len(study.differences) == 4
    for difference in study.differences:
        radio, walk = (lines[(policy, *difference.swept.values())] for policy in ("radio", "walk"))
        name = "efficiency" if radio.task == "ferry" else "cover_time"
        gap = getattr(radio, name).value - getattr(walk, name).value
        assert getattr(difference, name).value == pytest.approx(gap)


CHANGES = st.fixed_dictionaries(
    {
        "change_every": st.sampled_from([0, 0.7, 3]),
        "changes": st.sampled_from([None, "9 goal 1,1", "0 goal 1,1 | 20 goal 1,1"]),
    }
)
CASES = [("walk", "ferry"), ("cairn", "cover"), ("cairn", "search"), ("tremaux", "cover")]
CASES += [("signpost", task) for task in ("search", "ferry", "cover")]


@pytest.mark.parametrize("case", system_except(CASES, *CASES[:3]), ids=str)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=RUNS, changes=CHANGES)
def test_compiled_and_memory_make_the_same_moves_and_figures(case, options, changes):
    options = options | changes | dict(zip(("policy", "task"), case, strict=True))
    if options["task"] != "search":
        options["waves"] = 1
    assert outcome("compiled", **options)[:2] == outcome("memory", **options)[:2]


def test_ferries_make_the_same_moves_through_daemons():
    options = {
        "maze": "kruskal:5x5",
        "loops": 0.2,
        "robots": 3,
        "task": "ferry",
        "legs": 10,
        "change_every": 2,
    }
    assert outcome("daemons", **options) == outcome("memory", **options)
