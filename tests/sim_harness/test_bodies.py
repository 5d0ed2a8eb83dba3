import json
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deploy.rehearsal.robot_process import play
from deploy.rehearsal.simulated_firmware import JsonBody
from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.load import load_maze
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from tests.collisions import collisions
from tests.test_docs import ROOT


def simulate(**options):
    plan, tally, events = Plan.of(RunOptions(**{"engine": "memory", **options})), Tally(), []
    run_engine(plan, tally, events.append, None)
    return summarise(plan, tally), events


@pytest.mark.parametrize("examples", [10, pytest.param(60, marks=pytest.mark.system)])
def test_everyone_arrives_and_nobody_collides(examples):
    @settings(max_examples=examples)
    @given(
        maze=st.builds(
            "{}:{}x{}".format, st.sampled_from(["dfs", "kruskal", "wilson"]), *[st.integers(3, 8)] * 2
        ),
        loops=st.sampled_from([0, 0.1, 0.6]),
        nodes=st.sampled_from(["junctions", "junctions", "cells"]),
        bodies=st.integers(1, 2),
        robots=st.integers(2, 20),
        waves=st.sampled_from([1, 1, 2]),
        seed=st.integers(0, 10**6),
        release_interval=st.integers(0, 3),
        speed_spread=st.sampled_from([0, 0.3]),
        odometry_error=st.sampled_from([0, 0.1]),
        turn_time=st.sampled_from([0, 0.5]),
        visit_time=st.sampled_from([0, 1]),
    )
    def check(**options):
        summary, events = simulate(max_steps=20_000, **options)
        assert list(collisions(events, options["bodies"])) == []
        assert summary["outcome"] == "arrived"
        assert (
            sum(event.get("ending") == "arrived" for event in events) == options["robots"] * options["waves"]
        )

    check()


@pytest.mark.parametrize("maze", ["classic/shikai.txt", "classic/13ye.txt", "dfs/dfs-18.txt"])
def test_twenty_robots_get_out_of_packed_pockets_and_passages_entered_from_both_ends(shared, maze):
    summary, events = simulate(
        maze=str(shared / "mazes/bench" / maze), policy="cairn", robots=20, release_interval=2, bodies=1
    )
    assert list(collisions(events, 1)) == []
    assert summary["arrived"] == 20


@pytest.mark.parametrize("lanes", [0, 1, 2])
@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_every_survivor_arrives_under_each_fault(kind, lanes):
    rate = 0.05 if kind in ("misread", "wrong-turn") else 0.4
    summary, events = simulate(
        maze="dfs:8x8", loops=0.2, robots=6, bodies=lanes, speed_spread=0.2, faults={kind: rate}
    )
    assert summary["faults_struck"][kind] > 0
    assert summary["arrived"] + summary["lost"] == 6
    assert not lanes or list(collisions(events, lanes)) == []


@pytest.mark.parametrize("seed", range(8))
def test_nobody_crosses_a_closure_and_everyone_finds_a_way_round(seed):
    floor = {"maze": "wilson:7x7", "loops": 0.2, "nodes": "cells", "faults": {"blocked": 1}}
    summary, events = simulate(policy="cairn", bodies=1, robots=4, seed=seed, **floor)
    closed = {(each["node"], each["exit"]): each["step"] for each in events if each["event"] == "fault"}
    previous = {}
    for visit in (each for each in events if each["event"] == "visit"):
        left = previous.get(visit["robot"])
        if left and closed.get((left["node"], left["left"]), visit["step"]) <= left["step"]:
            assert visit["node"] == left["node"]
        previous[visit["robot"]] = visit
    assert closed
    assert summary["arrived"] == 4


@pytest.mark.parametrize(
    ("maze", "loops", "seed", "blocked"),
    [("example:contest", 0, 3, 0.3), ("wilson:7x7", 1, 10, 1), ("wilson:7x7", 1, 13, 1)],
)
def test_closures_do_not_keep_a_robot_in_one_corner(maze, loops, seed, blocked):
    spacing = 0 if loops else 2
    summary, _ = simulate(
        maze=maze,
        loops=loops,
        policy="cairn",  # these seeds lead its robots into a corner
        seed=seed,
        bodies=2,
        robots=6,
        release_interval=spacing,
        faults={"blocked": blocked},
    )
    assert summary["arrived"] == 6


def test_the_default_step_limit_allows_for_slow_robots():
    assert simulate(maze="dfs:5x1", nodes="cells", robots=1, visit_time=500)[0]["last_arrival"] > 1000


def test_the_default_step_limit_allows_for_the_queue_at_the_start():
    options = {"maze": "dfs:5x1", "bodies": 1, "engine": "memory"}
    hundred = simulate(robots=100, **options)[0]["last_arrival"]
    assert Plan.of(RunOptions(robots=10_000, **options)).max_steps > 100 * hundred


def test_the_example_policy_can_give_way(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    summary, _ = simulate(maze="kruskal:6x6", nodes="cells", policy="dead_ends:DeadEnds", bodies=1)
    assert summary["arrived"] == 10


def test_a_crowd_finds_out_that_there_is_no_goal():
    Path("maze.txt").write_text(
        "+---+---+---+---+\n"
        "|           | G |\n"
        "+   +---+   +---+\n"
        "|               |\n"
        "+   +   +---+   +\n"
        "| S |       |   |\n"
        "+---+---+---+---+\n"
    )
    _, events = simulate(maze="maze.txt", robots=6, bodies=1, search_anyway=True, max_steps=20_000)
    assert [event["ending"] for event in events if event.get("ending")] == ["no-goal"] * 6


def test_the_checker_finds_what_it_looks_for():
    def log(*moves):
        return [
            {"event": "body", "step": s, "robot": r, "state": "moves", "place": p, "lane": None}
            for s, r, p in moves
        ]

    found = list(
        collisions(log((0, 0, "0,0"), (0, 1, "1,0"), (1, 0, "1,0"), (1, 1, "0,0"), (2, 0, "3,0")), 1)
    )
    assert [text.split()[-1] for text in found[:2]] == ["0)", "swap"]
    assert "jumps" in found[2]


@pytest.mark.parametrize("lanes", [1, 2])
def test_both_engines_agree_and_a_blocked_exit_earns_no_penalty_and_no_seal(lanes):
    options = {"maze": "example:rooms", "bodies": lanes, "robots": 8}
    events = simulate(**options)[1]
    assert simulate(engine="daemons", **options)[1] == events
    blocked = [
        each for each in events if each["event"] == "visit" and each["entry"] is None and each["step"] > 20
    ]
    assert blocked
    assert all(visit["returned"] is None and "sealed" not in visit["marks"] for visit in blocked)


def test_turns_and_visits_take_their_time():
    Path("maze.txt").write_text("+---+---+\n|     G |\n+   +---+\n| S |   |\n+---+---+\n")
    options = {"maze": "maze.txt", "robots": 1, "policy": "walk"}
    assert simulate(**options, turn_time=0.25, visit_time=3)[0]["last_arrival"] == 2 + 0.25 + 3


def test_speeds_and_odometers_spread_within_their_bounds():
    _, events = simulate(maze="dfs:101x1", robots=40, policy="walk", speed_spread=0.3, odometry_error=0.1)
    arrivals = [event for event in events if event.get("ending")]
    for values, share in (
        ([100 / each["step"] for each in arrivals], 0.3),
        ([each["distance"] / 100 for each in arrivals], 0.1),
    ):
        assert 1 - share <= min(values) < 1 - share / 2
        assert 1 + share / 2 < max(values) <= 1 + share


def test_a_real_robot_gives_way_over_json_lines():
    class Crowded(JsonBody):
        """Another robot is in the way the first time that this one leaves a junction."""

        requests, blocked = [], False

        def answer(self, line):
            request = json.loads(line)
            self.requests.append(request)
            if request["op"] == "follow" and len(self.requests) == 4:
                self.blocked = True
                return json.dumps({"id": request["id"]})
            reply = super().answer(line)
            if self.blocked:
                self.blocked = False
                return json.dumps({**json.loads(reply), "entry": None, "distance": 0, "blocked": True})
            return json.dumps({"id": request["id"], "error": "enough"}) if len(self.requests) > 5 else reply

    Path("r1").mkdir()
    Path("r1/robot.json").write_text('{"name": "r1", "nodes": [], "mdns": false}')
    body = Crowded(load_maze("example:tiny"))
    play(body, [sys.executable, "-m", "agent_client", "--bundle", "r1", "--lanes", "1"])
    first, second = body.requests[3], body.requests[5]
    assert set(first["manner"]) == {"at_node", "on_the_way", "after_turning", "aside"}
    assert second["exit"] != first["exit"]
