"""Collected results are true, with a site's nodes hosted on loopback."""

import json
import sys
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from deploy.fleet.site.placement_plan import read_plan
from deploy.rehearsal.simulated_firmware import JsonBody, MmsBody
from sim_harness.mazes.load import load_maze
from tests.fleet.forking import Forked, play_forked

MAZE = "example:tiny"


def robot(name):
    return [sys.executable, "-m", "agent_client", "--bundle", f"site/bundles/{name}"]


def fail_before_the_first_visit(name):
    with Forked("agent_client", "--bundle", f"site/bundles/{name}") as program:
        program.stdin.close()
        assert program.wait() == 1


def drive(name, scale=1.0, start=()):
    body = JsonBody(load_maze(MAZE, starts=start), scale=scale)
    assert play_forked(body, "--bundle", f"site/bundles/{name}") == 0
    return body.distance


def collect(cli):
    return cli("fleet", "collect", "site", "journals", "--json").json


@pytest.mark.parametrize("scale", [0.18, 180, 0])
def test_distances_in_any_unit_or_none_become_steps_and_the_finder_is_first(hosted, cli, scale):
    finder, follower = drive("r1", scale), drive("r2", scale)
    summary = collect(cli)
    assert (summary["last_arrival"], summary["scale"], summary["problems"]) == (
        max(finder, follower),
        scale or None,
        [],
    )
    events = map(json.loads, Path(summary["folder"], "events.jsonl").read_text().splitlines())
    assert summary["first_arrival"] == next(
        each["step"] for each in events if each.get("at_goal") and each["robot"] == 1
    )


def test_a_wrong_scale_and_an_arrival_that_is_too_soon_are_problems(hosted, cli):
    drive("r1", 0.18, start=[InventoryFile(Path("site")).read().node[-1].place])
    cli("fleet", "init", "site", "--scale", 18)
    problems = "\n".join(collect(cli)["problems"])
    assert "scale is 18, but the robots' distances fit 0.18" in problems
    assert "r1 was at the goal after" in problems


def test_a_robot_that_failed_before_its_first_visit_counts_in_that_trial_alone(hosted, cli):
    fail_before_the_first_visit("r2")
    drive("r1")
    assert [collect(cli)[key] for key in ("robots", "arrived", "lost")] == [2, 1, 1]
    cli("fleet", "start", "site")
    drive("r2")
    assert [collect(cli)[key] for key in ("trial", "robots", "lost")] == [3, 1, 0]
    assert cli("fleet", "collect", "site", "journals", "--trial", 2, "--json").json["lost"] == 1


def test_a_trial_is_collected_with_its_own_maze_after_that_was_rebuilt(hosted, cli):
    cli("fleet", "init", "site", "--scale", 0.18)
    distance = drive("r1", 0.18)
    cli("fleet", "init", "site", "--maze", "kruskal:4x4", "--scale", 0.2)
    summary = collect(cli)
    assert (summary["shortest"], summary["last_arrival"]) == (load_maze(MAZE).shortest, distance)
    assert summary["problems"] == []
    assert "n09 is idle" in cli("fleet", "start", "site", "--goal", "n09").complaint


@pytest.mark.parametrize("rebuilt", ["kruskal:8x6", "kruskal:7x6"])
def test_a_rebuilt_maze_reuses_the_boards_numbered_as_in_the_picture(cli, rebuilt):
    cli("fleet", "init", "site", "--maze", "kruskal:8x7")
    before = InventoryFile(Path("site")).read().node
    assert "the boards have new places" in cli("fleet", "init", "site", "--maze", rebuilt).out
    cli("maze", "plan", rebuilt, "--out", "plan.png")
    inventory, plan = InventoryFile(Path("site")).read(), read_plan(Path("plan.csv"))
    assert [(each.name, each.place) for each in inventory.in_use] == [
        (f"n{each.number:02}", each.place) for each in plan
    ]
    assert [each.eui64 for each in inventory.node[:15]] == [each.eui64 for each in before]
    assert len(inventory.node) == max(15, len(plan))


def test_other_ends_in_the_same_maze_leave_the_boards_where_they_are(cli):
    cli("fleet", "init", "site", "--maze", "kruskal:8x7")
    before = InventoryFile(Path("site")).read().node
    assert cli("fleet", "init", "site", "--maze", "kruskal:8x7", "--start", before[5].place).status == 0
    after = InventoryFile(Path("site")).read()
    assert (after.node, after.start) == (before, ["n06"])


def test_an_mms_robot_counts_cells_whatever_the_scale(hosted, cli):
    cli("fleet", "init", "site", "--scale", 0.18)
    body = MmsBody(load_maze(MAZE))
    assert play_forked(body, "--bundle", "site/bundles/r1", "--driver", "mms") == 0
    assert [collect(cli)[key] for key in ("last_arrival", "problems")] == [body.distance, []]


def test_a_passage_that_a_reboot_made_the_robot_forget_still_counts(hosted, cli):
    distance = drive("r1", 0.18)
    (journal,) = Path("journals").iterdir()
    *earlier, last = journal.read_text().splitlines()
    journal.write_text("\n".join([*earlier, json.dumps(json.loads(last) | {"entry": None, "distance": 0})]))
    assert collect(cli)["last_arrival"] == distance


def test_a_stopped_trial_is_not_started_again(hosted, cli):
    cli("fleet", "stop", "site")
    assert "has been stopped" in cli("fleet", "start", "site", "--again").complaint
    assert "the newest trial is 2" in cli("fleet", "stop", "site", "--trial", 3).complaint


def test_one_wrong_odometer_and_a_journal_that_breaks_off_are_problems(hosted, cli):
    cli("fleet", "init", "site", "--scale", 0.18)
    drive("r1", 0.18), drive("r2", 0.27)
    fail_before_the_first_visit("r3")
    broken, odometer = collect(cli)["problems"]
    assert "the journal of r3 breaks off" in broken
    assert "the distances of r2 fit 0.27" in odometer


def test_swapped_labels_are_a_problem(hosted, cli):
    tags = {board.place: board.eui64 for board in InventoryFile(Path("site")).read().node}
    first, second = list(tags)[:2]
    tags[first], tags[second] = tags[second], tags[first]
    for name in "r1", "r2":
        play_forked(JsonBody(load_maze(MAZE), tags=tags), "--bundle", f"site/bundles/{name}")
    assert sum("no robot saw the maze's exits" in each for each in collect(cli)["problems"]) == 2


def test_a_renamed_node_keeps_its_key_and_an_end_outside_the_maze_is_refused(cli):
    cli("fleet", "init", "site", "--maze", MAZE)
    inventory = Path("site/inventory.toml")
    inventory.write_text(inventory.read_text().replace('name = "n02"', 'name = "fork"'))
    assert cli("fleet", "init", "site").status == 0
    assert Path("site/keys/fork.key").read_text() == Path("site/keys/n02.key").read_text()
    inventory.write_text(inventory.read_text().replace('place = "0,0"', 'place = "90,9"'))
    assert "outside the maze" in cli("fleet", "init", "site").complaint
