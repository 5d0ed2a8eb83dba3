"""Mazes change as a file lists, or at an interval."""

from pathlib import Path

import networkx
import pytest

import waycairn
from sim_harness.runs.changes import _spare_passages, ways_to
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from waycairn import InputError

# The short route is along the bottom, and the long one along the top.
RING = """\
+---+---+---+---+
|               |
+   +---+---+   +
| S           G |
+---+---+---+---+
"""
TYPED = "10 close 1,0 2,0\n20 open 1,0 2,0\n30 goal 2,1\n"


@pytest.fixture
def ring():
    Path("ring.txt").write_text(RING)
    return "ring.txt"


def plan_of(maze, **options):
    return Plan.of(RunOptions.checked(maze=maze, engine="memory", **options))


def described(plan):
    """Return the step, the length of the shortest route and the goals of each period."""
    return [
        (step, ways_to(plan.layout, goals, closed)[0][0], [plan.place(goal) for goal in goals])
        for step, closed, goals in plan.timetable.periods
    ]


@pytest.mark.parametrize(
    "text",
    [
        TYPED,
        TYPED.replace("\n", "\r\n").upper(),
        "\ufeffStep,What,From,To\n" + '10,close,"1,0","2,0"\n20,open,"1,0","2,0"\n30,goal,"2,1",\n,,,\n',
        "step;change;x;y;x;y\n10;close;1;0;2;0\n20;open;1;0;2;0\n30;goal;2;1;;\n",
        "sep=;\n10;close;1,0;2,0\n20;open;1,0;2,0\n30;goal;2,1;",
        "10 close “1,0” “2,0”\n20 open 1,0 2,0\n30 goal 2,1",
        "# the door\n\n30\tgoal\t(2, 1)  # at last\n10: close (2, 0) (1, 0)\n20.0 open 1,0 2,0",
    ],
)
def test_a_list_of_changes_is_read_however_it_is_written(ring, text):
    Path("changes.txt").write_bytes(text.encode())
    plan = plan_of(ring, changes="changes.txt")
    assert described(plan) == [(0, 3, ["3,0"]), (10, 5, ["3,0"]), (20, 3, ["3,0"]), (30, 3, ["2,1"])]
    Path("changes.txt").unlink()
    assert plan_of(ring, changes=plan.options.changes).timetable.changes == plan.timetable.changes


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("10 shut 1,0 2,0", "line 1 is `10 shut 1,0 2,0`"),
        ("10 close 1,0 2,0\n-5 goal 1,1", "line 2"),
        ("12,5;close;1;0;2;0", "line 1"),
        ("step 10 close 1,0 2,0\n20 goal 1,1", "line 1"),
        ("10,close,1,0,2,0\n#REF!,goal,1,1", "line 2"),
        ("# nothing", "from 1 to 10,000 changes"),
        ("10 close 1,0", "name two places"),
        ("10 close 1,0 1,1", "no one passage leads through both"),
        ("10 open 1,0 1,1", "close that passage at step 0"),
        ("10 open 1,0 2,0", "has not been closed"),
        ("10 goal 9,9", "outside the maze"),
        ("10 goal", "name a place"),
        ("10 goal 0,0", "may not be at a start, where --changes puts it at step 10"),
        ("1 goal 1,1\n" * 10_001, "from 1 to 10,000 changes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_list_is_refused_with_its_cause(ring, text, problem):
    Path("changes.txt").write_text(text)
    with pytest.raises(InputError, match=problem):
        plan_of(ring, changes="changes.txt", task="ferry")


def test_a_graphs_passages_are_named_by_their_nodes():
    graph = networkx.cycle_graph(["dock", "hall a", "store", "yard", "gate"])
    options = {"start": "dock", "goal": "store", "task": "ferry", "legs": 30, "robots": 1, "engine": "memory"}
    result = waycairn.run(graph, changes='0 close dock "hall a"', **options)
    assert (result.shortest, result.summary["last_leg"]) == (3, 3)


@pytest.mark.parametrize(
    "text",
    ["0,close,Dock #1,Café hall", "0\tclose\tDock #1\tCafé hall", '0 close "Dock #1" "Café hall" # door'],
)
def test_a_spreadsheets_cell_is_one_name(text):
    graph = networkx.cycle_graph(["Dock #1", "Café hall", "store", "yard", "gate"])
    options = {"start": "Dock #1", "goal": "store", "robots": 1, "engine": "memory", "changes": "changes.csv"}
    Path("changes.csv").write_text(text, "utf-8")
    assert waycairn.run(graph, **options).shortest == 3
    Path("changes.csv").write_text(text, "cp1252")
    with pytest.raises(InputError, match="line 1 is not UTF-8"):
        waycairn.run(graph, **options)


def test_a_misspelt_change_is_not_taken_for_a_files_name_and_a_late_one_is_pointed_out(ring, cli):
    assert "write STEP close" in cli("run", ring, "--changes", "10 shut 1,0 2,0").err
    late = cli("run", ring, "--changes", "99 goal 1,1", "--max-steps", 50, "--engine", "memory")
    assert "the run ends by step 50, before 1 of the changes" in late.err


def test_no_robot_sees_or_enters_a_closed_passage(ring):
    result = waycairn.run(ring, task="ferry", max_steps=60, changes="9 close 1,0 2,0 | 40 open 1,0 2,0")
    events = list(result.folder.events())
    assert [(each["step"], each["kind"]) for each in events if each["event"] == "change"] == [
        (9, "close"),
        (40, "open"),
    ]
    for visit in (each for each in events if each["event"] == "visit" and each["left"] is not None):
        assert visit["left"] == 0 or not 9 <= visit["step"] < 40
    assert [each["step"] for each in events] == sorted(each["step"] for each in events)


@pytest.mark.parametrize("seed", range(12))
def test_the_spare_passages_are_those_of_the_route_whose_closure_leaves_a_way(seed):
    plan = plan_of("wilson:7x7", loops=0.08, seed=seed, goal=("6,6", "5,6")[: 1 + seed % 2])
    layout, ways, node, spare = plan.layout, ways_to(plan.layout, plan.layout.goals, frozenset()), 0, []
    while (exit := ways[node][1]) >= 0:
        if 0 in ways_to(layout, layout.goals, frozenset([exit, layout.back[exit]])):
            spare.append(exit)
        node = layout.target[exit]
    assert list(_spare_passages(layout, plan.timetable.at(0))) == spare


def test_regular_closures_come_one_at_a_time_and_are_the_same_for_every_policy():
    options = {"loops": 0.2, "task": "ferry", "legs": 60, "change_every": 10}
    plan = plan_of("kruskal:8x8", **options)
    periods = plan.timetable.periods
    assert [each.step for each in periods] == [count * 10 * plan.shortest for count in range(6)]
    assert [len(each.closed) for each in periods] == [0, 2, 2, 2, 2, 2]
    assert plan_of("kruskal:8x8", policy="walk", robots=3, **options).timetable.periods == periods


def test_a_maze_without_loops_says_that_nothing_closes(cli):
    outcome = cli("run", "dfs:4x4", "--change-every", 1, "--engine", "memory")
    assert outcome.status == 0
    assert "--change-every closes nothing" in outcome.err


def test_too_many_changes_are_refused_and_so_are_closures_on_wheels(ring):
    with pytest.raises(InputError, match="limit of 10,000 changes"):
        plan_of(ring, change_every=1e-6)
    with pytest.raises(InputError, match="cannot close a passage"):
        waycairn.run(ring, engine="physics", changes="5 close 1,0 2,0")
