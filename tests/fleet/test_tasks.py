"""Real robots ferry and cover on a hosted site, and `collect` and `watch` give the true figures."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from deploy.fleet.results.task_results import WatchedLegs
from sim_harness.runs.changes import ways_to
from tests.fleet.forking import Forked
from tests.fleet.namespaces import await_line
from tests.fleet.robots import Body, drive
from tests.fleet.test_results import ground, results  # noqa: F401
from tests.fleet.watching import WATCH
from tests.system_cases import system_except


async def operator(*command):
    with Forked("waycairn", "fleet", *command, merged=True) as program:
        assert await asyncio.to_thread(program.wait) == 0


def ferries(ground, moves):  # noqa: F811
    """Let three ferry. Once each has driven six legs to a goal, move that to the next node of `moves`, or stop."""
    goals, barrier = [ground.goal], asyncio.Barrier(3)

    async def on_move(body):
        if body.node == (ground.start if len(body.legs) % 2 else goals[-1]):
            body.legs.append(goals[-1])
        is_due = all(each.legs.count(goals[-1]) >= 6 for each in bodies)
        if is_due and body.node not in {ground.start, *goals, *moves}:
            # All stand still between the termini while the operator is at work, so no leg is in doubt.
            if await barrier.wait() == 0:
                if len(goals) > len(moves):
                    await operator("stop", "site")
                else:
                    goals.append(moves[len(goals) - 1])
                    await operator("move-goal", "site", ground.labels[goals[-1]])
            await barrier.wait()

    bodies = [Body(ground, name, on_move=on_move) for name in ("r1", "r2", "r3")]
    for body in bodies:
        body.legs = []
    return drive(*bodies, task="ferry")


@pytest.mark.parametrize("is_moved", system_except([False, True], True))
def test_three_robots_ferry_while_the_goal_is_moved(ground, results, is_moved, open_viewer):  # noqa: F811
    moves = [ground.others[-1]] if is_moved else []
    with Forked("waycairn", *WATCH, "--out", "live", "--trial", 2, merged=True) as watcher:
        await_line(watcher, "The viewer is at")
        bodies = ferries(ground, moves)
        assert watcher.wait() == 0
    assert [body.outcome for body in bodies] == ["stopped"] * 3
    legs = sum(len(body.legs) for body in bodies)
    shortest = ways_to(ground.layout, frozenset(moves or [ground.goal]), frozenset())[ground.start][0]
    for summary in *results(), json.loads(Path("live/summary.json").read_text()):
        assert summary["problems"] == []
        assert (summary["task"], summary["outcome"], summary["arrived"]) == ("ferry", "arrived", 3)
        assert (summary["legs_driven"], summary["gave_up"], summary["last_leg"]) == (legs, 0, shortest)
        assert 0.5 < summary["efficiency"] <= 1
        if not is_moved:
            assert summary["ideal_legs"] == sum(body.distance // shortest for body in bodies)
    for folder in Path("live"), min(Path("runs").iterdir()):
        viewer = open_viewer(folder / "replay.html")
        viewer.press("End")
        assert viewer.scene("scene.run.legsDriven") == legs
        assert viewer.scene("scene.run.eventsOfKind('goal').length") == len(moves)


def test_a_watcher_counts_legs_in_the_order_of_driving_and_not_of_hearing():
    legs = WatchedLegs(SimpleNamespace(starts=["home"], shortest_between=lambda *_: 1))

    def hear(*seqs):
        for seq in seqs:
            at_goal = seq % 2 == 0
            place = {"node": "goal" if at_goal else "home", "at_goal": at_goal, "entry": 0}
            legs.add({"robot": 1, "run": 7, "seq": seq, "step": seq, **place})

    hear(1, 3, 5)
    assert list(legs.new_legs(5)) == []
    hear(2, 4, 8)
    assert [leg["step"] for leg in legs.new_legs(8)] == [2, 3, 4, 5]
    assert [leg["step"] for leg in legs.new_legs(20)] == [8]  # no node ever told of 6 and 7


def test_the_goal_moves_only_in_a_trial_and_never_to_a_start(ground, cli):  # noqa: F811
    assert "is a start" in cli("fleet", "move-goal", "site", "n01").err
    moved = ground.labels[ground.others[0]]
    assert cli("fleet", "move-goal", "site", moved).out == f"the goal of trial 2 is now {moved}\n"
    assert cli("fleet", "start", "site", "--again").status == 0
    boards = map(json.loads, cli("fleet", "status", "site", "--json").out.splitlines())
    assert [board["name"] for board in boards if board["goal"]] == [moved]
    assert len(json.loads(Path("site/trials/2.json").read_text())["earlier_goals"]) == 1
    cli("fleet", "stop", "site")
    outcome = cli("fleet", "move-goal", "site", moved)
    assert (outcome.status, "no trial is under way" in outcome.err) == (2, True)


def test_robots_of_a_mixed_swarm_cover_the_site(ground, results):  # noqa: F811
    bodies = drive(Body(ground, "r1"), Body(ground, "r2"), task="cover", policy="signpost+cairn")
    assert [body.outcome for body in bodies] == ["done", "done"]
    for summary in results():
        assert (summary["outcome"], summary["arrived"], summary["problems"]) == ("covered", 2, [])
        assert 0 < summary["cover_time"] <= summary["done_time"] == max(body.distance for body in bodies)


def test_a_trial_that_is_stopped_before_all_is_walked_has_no_cover_time(ground, results):  # noqa: F811
    async def stop(body):
        await operator("stop", "site")

    drive(Body(ground, "r1", on_move=stop), task="cover")
    for summary in results():
        assert (summary["outcome"], summary["cover_time"], summary["done_time"]) == ("stopped", None, None)
