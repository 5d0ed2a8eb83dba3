"""`fleet collect` and `fleet watch` give a true result, or name what has gone wrong."""

import asyncio
import json
import random
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from deploy.fleet.site.inventory import InventoryFile
from tests.fleet.forking import Forked
from tests.fleet.namespaces import await_line
from tests.fleet.robots import Body, Ground, drive, stalled
from tests.fleet.test_collecting import robot
from tests.fleet.watching import WATCH


@pytest.fixture
def ground(hosted):
    return Ground()


@pytest.fixture
def results(cli, monkeypatch):
    """Stops trial 2, and gives what `collect` and `watch` make of it. Each exits with 1 if it names a problem."""
    monkeypatch.setattr("deploy.fleet.results.watcher._WAIT_IF_DRIVING_S", 0)
    monkeypatch.setattr("deploy.fleet.results.watcher._WAIT_IF_STILL_S", 0)

    def both():
        cli("fleet", "stop", "site")
        collected = cli("fleet", "collect", "site", *Path().glob("journals*"), "--json")
        for outcome in collected, cli(*WATCH, "--trial", 2):
            summary = json.loads(outcome.out.splitlines()[-1])
            assert outcome.status == bool(summary["problems"])
            yield summary | {"said": "\n".join(summary["problems"])}

    return both


@contextmanager
def waiting(*options_of_each):
    with ExitStack() as stack:
        robots = []
        for options in options_of_each:
            # The robot's program ends once the body's pipes have closed.
            command = ["body", "site", "--", *robot(*options[:1]), "--wait", *options[1:]]
            robots.append(stack.enter_context(Forked("waycairn", *command, merged=True)))
        for each in robots:
            await_line(each, "waiting at")
        yield robots


def test_a_robot_that_senses_the_goal_at_another_node_has_not_arrived(ground, results):
    (good,) = drive(Body(ground, "r1"), policy="cairn")
    drive(Body(ground, "r2", false_goal=ground.start), policy="cairn")  # it rests at once
    for summary in results():
        assert (summary["robots"], summary["arrived"], summary["lost"]) == (2, 1, 0)
        assert (summary["outcome"], summary["last_arrival"]) == ("halted", None)
        assert 0 < summary["first_arrival"] <= good.distance
        assert f"r2 sensed the goal at n01, but the goal is {ground.labels[ground.goal]}" in summary["said"]


def test_the_herald_of_a_false_goal_has_arrived_only_if_it_rests_at_the_true_one(ground, results):
    drive(Body(ground, "r1"))
    (herald,) = drive(Body(ground, "r2", false_goal=ground.start))
    for summary in results():
        assert summary["arrived"] == 1 + herald.has_arrived
        assert f"r2 sensed the goal at n01, but the goal is {ground.labels[ground.goal]}" in summary["said"]
        assert ("it has not arrived" in summary["said"]) != herald.has_arrived


@pytest.mark.parametrize("policy", ["cairn", "signpost", "tremaux"])
def test_a_robot_halts_and_names_a_silent_node_that_may_be_the_goal(ground, results, policy):
    goal = ground.labels[ground.goal]
    (body,) = drive(Body(ground, "r1", silent={goal}), policy=policy)
    assert f"had no answer from {goal}, which may be the goal" in str(body.outcome)
    collected, watched = results()
    assert (collected["outcome"], collected["lost"], collected["halted"]) == ("halted", 0, ["r1"])
    assert f"r1 halted: it searched twice and had no answer from {goal}" in collected["said"]
    assert (watched["outcome"], watched["lost"], watched["halted"]) == ("halted", 0, ["r1"])
    assert f"r1 halted: it searched twice and had no answer from {goal}" in watched["said"]


def test_a_goal_that_answers_only_after_the_first_search_is_found(ground):
    goal = ground.labels[ground.goal]
    arrivals = []

    async def mend_after_first_search(body):
        arrivals.append(body.node)
        if arrivals.count(ground.goal) > len(
            ground.layout.labels(ground.goal)
        ):  # Trémaux comes once by each exit
            body.silent.clear()

    (body,) = drive(Body(ground, "r2", silent={goal}, on_move=mend_after_first_search), policy="tremaux")
    assert body.has_arrived


def test_an_earlier_release_that_found_no_goal_past_a_silent_node_is_not_believed(ground, cli):
    goal = ground.labels[ground.goal]
    drive(Body(ground, "r1", silent={goal}), policy="cairn")
    (journal,) = Path("journals").iterdir()
    *earlier, last = map(json.loads, journal.read_text().splitlines())
    last = {key: value for key, value in last.items() if key != "halted"} | {"ending": "no-goal"}
    journal.write_text("".join(json.dumps(line) + "\n" for line in (*earlier, last)))
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert summary["outcome"] == "halted"
    assert summary["problems"] == [f"r1 found no goal, but had no answer from {goal}"]


@pytest.mark.parametrize(
    ("folder", "fails_after"), [("journals", None), ("journals-2", None), ("journals-2", 3)]
)
def test_two_robots_with_one_bundle_count_apart(ground, results, folder, fails_after):
    bodies = [*drive(Body(ground, "r1", folder, fails_after=fails_after)), *drive(Body(ground, "r1"))]
    arrivals = [body.distance for body in bodies if body.has_arrived]
    for summary in results():
        assert "2 robots used the bundle of r1" in summary["said"]
        assert (summary["robots"], summary["lost"]) == (2, 2 - len(arrivals))
        assert summary["last_arrival"] == max(arrivals)


def test_two_robots_with_one_bundle_and_one_folder_show_by_their_turns(ground, results):
    async def let_twin_pass(body):
        if body.moves == 1:
            await twin.drive()

    twin = Body(ground, "r1")
    drive(Body(ground, "r1", fails_after=2, on_move=let_twin_pass))
    for summary in results():
        assert (summary["robots"], summary["lost"], summary["last_arrival"]) == (2, 1, twin.distance)


def test_a_robot_that_is_put_back_is_one_robot_and_no_problem(ground, results):
    (body,) = drive(Body(ground, "r1", fails_after=2))
    body.put_down(ground.start)
    drive(body)
    for summary in results():
        assert (summary["robots"], summary["last_arrival"]) == (1, body.distance)
        assert (summary["problems"], summary["put_back"]) == ([], ["r1"])


def test_check_says_no_go_while_two_robots_wait_with_one_bundle(hosted, cli):
    with waiting(["r1"], ["r1"], ["r2"]) as robots:
        assert any((outcome := cli("fleet", "check", "site")).status for _ in range(200))
        assert (
            "duplicate: 2 robots are waiting with the bundle of r1; give each its own\nNO-GO" in outcome.out
        )
        cli("fleet", "start", "site")
        for each in robots:
            await_line(each, "reached the goal")
    min(Path("journals").glob("robot-1-*")).unlink()
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert (summary["robots"], summary["arrived"], summary["lost"]) == (3, 2, 1)


@pytest.mark.parametrize("left", [b"", b'{"journal":1,"ver', bytes(4096)], ids=["empty", "cut", "zeros"])
def test_a_damaged_journal_is_a_problem_of_its_own_trial_alone(ground, cli, left):
    drive(Body(ground, "r1"), Body(ground, "r2"))
    cli("fleet", "start", "site")
    drive(Body(ground, "r1"))
    Path("journals/robot-2-00000000000000ab.jsonl").write_bytes(left)
    Path("journals/._robot-2-00000000000000ab.jsonl").write_bytes(b"\0\5\26\7")
    cli("fleet", "start", "site")
    drive(Body(ground, "r2"))
    outcomes = [
        cli("fleet", "collect", "site", "journals", "--json", "--trial", trial) for trial in (2, 3, 4)
    ]
    assert [(each.status, each.json["arrived"], each.json["lost"]) for each in outcomes] == [
        (0, 2, 0),
        (1, 1, 1),
        (0, 1, 0),
    ]
    assert "a journal of r2 cannot be read: journals/robot-2-00000000000000ab.jsonl" in outcomes[1].err


def test_a_file_that_is_no_journal_is_refused_by_name_and_left_out_of_a_folder(ground, cli):
    drive(Body(ground, "r1"))
    Path("journals/notes.jsonl").write_text("{}\n")
    assert "line 1 is not from a journal" in cli("fleet", "collect", "site", "journals/notes.jsonl").complaint
    outcome = cli("fleet", "collect", "site", "journals", "--json")
    assert (outcome.status, outcome.json["arrived"], "it is left out" in outcome.err) == (1, 1, True)


def test_a_trial_that_a_robot_has_been_in_before_its_start_is_passed_over(ground, cli):
    drive(Body(ground, "r1", fails_after=2), trial=3)
    cli("fleet", "stop", "site")
    assert "the next is trial 4" in cli("fleet", "start", "site", "--trial", 3).complaint
    assert "trial 4 has begun" in cli("fleet", "start", "site").out
    assert cli("fleet", "check", "site").out == "GO: 9 boards are in trial 4\n"
    assert drive(Body(ground, "r2"))[0].has_arrived


def test_the_distance_of_a_robot_that_sends_no_reports_is_taken_from_the_maze(ground, results):
    (body,) = drive(Body(ground, "r1", sends_reports=False), policy="random")
    for summary in results():
        assert (summary["last_arrival"], summary["problems"]) == (body.distance, [])


def test_swapped_labels_and_a_wrong_odometer_are_problems_for_both(ground, results, cli, monkeypatch):
    # On some routes, the swapped labels hide the odometer's error.
    monkeypatch.setattr("agent_client.trial.run.random", random.Random(0))
    cli("fleet", "init", "site", "--scale", 1)
    ground.labels[0], ground.labels[1] = ground.labels[1], ground.labels[0]
    for body in Body(ground, "r1"), Body(ground, "r2"), Body(ground, "r3", odometer=1.5):
        drive(body)
    collected, watched = results()
    assert collected["problems"] == watched["problems"]
    assert "no robot saw the maze's exits at n01" in watched["said"]
    assert "the distances of r3 fit 1.5" in watched["said"]


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        ({"fails_after": 1, "failure": stalled()}, "the left motor has stalled"),
        ({"reads_labels_for": 1}, "for 12 visits it has read no tag that its bundle knows"),
    ],
)
def test_a_robot_that_halted_with_a_reason_is_not_lost(ground, cli, results, mishap, reason):
    drive(Body(ground, "r1", **mishap), Body(ground, "r2"))
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert (summary["lost"], summary["gave_up"], summary["last_arrival"]) == (0, 1, None)
    (problem,) = summary["problems"]
    assert problem.startswith(f"r1 halted: {reason}")
    assert cli("view", summary["folder"], "--export", "end.svg").status == 0
    assert "lost" not in Path("end.svg").read_text().replace("0 lost", "")
    for summary in results():
        assert (summary["outcome"], summary["lost"], summary["halted"]) == ("halted", 0, ["r1"])
        assert f"r1 halted: {reason}" in summary["said"]


def test_a_robot_whose_program_is_ended_in_a_passage_is_not_lost(ground, results):
    async def end_program(_):
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        drive(Body(ground, "r1", on_move=end_program))
    for summary in results():
        assert (summary["lost"], summary["problems"]) == (0, ["r1 halted: its program was ended"])


def test_a_robot_that_is_put_down_at_another_node_is_named(ground, results):
    body = Body(ground, "r1")
    body.put_down(ground.others[0])
    drive(body)
    for summary in results():
        assert f"r1 set off at {ground.labels[ground.others[0]]}, but the start is n01" in summary["said"]


def test_a_robot_that_says_that_it_was_put_back_is_listed_so(ground, results):
    async def carry_back(body):
        if body.moves == 1:
            body.put_down(ground.start, restarted=True)

    drive(Body(ground, "r1", on_move=carry_back))
    assert [summary["put_back"] for summary in results()] == [["r1"], ["r1"]]


def test_missed_labels_are_not_blamed_on_the_odometer(ground, results):
    ground.labels = [None if node in ground.others else label for node, label in enumerate(ground.labels)]
    (body,) = drive(Body(ground, "r1"), max_unanswered=0)
    for summary in results():
        assert (summary["last_arrival"], "scale" in summary["said"]) == (body.distance, False)


def test_a_tag_that_names_no_node_is_named(ground, cli):
    ground.labels[ground.goal] = "04 A0 01 1A"
    drive(Body(ground, "r1", fails_after=100), max_unanswered=0)
    problems = cli("fleet", "collect", "site", "journals", "--json").json["problems"]
    assert "robots read tags that name no node: '04 A0 01 1A'; is a marker mistyped?" in problems


def test_a_goal_whose_label_cannot_be_read_is_named(ground, results):
    goal, ground.labels[ground.goal] = ground.labels[ground.goal], None
    drive(Body(ground, "r1", fails_after=100), max_unanswered=0)
    for summary in results():
        assert f"no robot visited the goal, {goal}, and some labels were not read" in summary["said"]


@pytest.mark.parametrize("is_there", [True, False])
def test_the_maze_decides_on_a_goal_that_is_sensed_without_a_label(ground, cli, is_there):
    place = ground.goal if is_there else ground.layout.target[ground.layout.exits(ground.start)[0]]
    ground.labels[place] = None
    drive(Body(ground, "r1", false_goal=place))
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert (summary["arrived"], summary["first_arrival"] is not None) == (is_there, is_there)
    assert "where it read no label" in summary["problems"][-1]


def test_a_robot_that_is_started_after_the_stop_is_named(ground, cli, results):
    drive(Body(ground, "r1"))
    cli("fleet", "stop", "site")
    drive(Body(ground, "r2"))
    for summary in results():
        assert (summary["robots"], summary["arrived"], summary["after_stop"]) == (2, 1, ["r2"])


def test_a_missing_journal_does_not_bury_another_cause(ground, cli, monkeypatch):
    drive(Body(ground, "r1"))
    nodes = [board.eui64 for board in InventoryFile(Path("site")).read().node]
    found = [(node, "it counted 1; is a journal missing?") for node in reversed(nodes)]
    found.append((nodes[-1], "it counted 0; has it lost its store?"))
    monkeypatch.setattr("deploy.fleet.results.collect._disagreements", lambda *_: found)
    problems = cli("fleet", "collect", "site", "journals", "--json").json["problems"]
    assert [each[:6] for each in problems] == ["n01, i", "n02, i", "n03, i", "n04, i", "5 more", "n09, i"]
    assert problems[-1].endswith("has it lost its store?")


def test_nodes_that_are_added_to_a_hosted_site_get_addresses(cli):
    cli("fleet", "init", "site", "--nodes", 2, "--hosted-at", "127.0.0.1")
    cli("fleet", "init", "site", "--nodes", 4)
    addresses = [board.address for board in InventoryFile(Path("site")).read().node]
    assert addresses == [f"tcp://127.0.0.1:{port}" for port in range(7465, 7469)]


@pytest.mark.parametrize("is_started", [True, False])
def test_a_robot_warns_once_every_node_has_denied_being_the_goal(ground, caplog, is_started):
    (body,) = drive(Body(ground, "r1"), trial=2 if is_started else 5)
    assert body.outcome == ("arrived" if is_started else "no-goal")
    assert caplog.text.count("no node of the site is the goal") == (not is_started)
