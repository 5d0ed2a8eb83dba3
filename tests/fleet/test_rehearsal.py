"""Robots' programs against simulated bodies and local daemons."""

import json
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_client.drivers.compass import snap
from deploy.rehearsal.robot_process import play
from deploy.rehearsal.simulated_firmware import JsonBody, MmsBody
from sim_harness.mazes.load import load_maze
from sim_harness.runs.folder import RunFolder
from tests.fleet.forking import Forked, play_forked
from tests.programs import HARNESS_COMMAND, finish
from tests.sim_harness.test_engines import stored_counts

BUNDLE = ["--bundle", "rehearsal/r1"]
ROBOT = [sys.executable, "-m", "agent_client", *BUNDLE]


@pytest.fixture
def serve():
    started = []
    with ExitStack() as stack:

        def start(maze):
            started.append(stack.enter_context(Forked("waycairn", "serve", maze)))
            assert "daemons are up" in started[-1].stdout.readline()
            return started[-1]

        yield start
        for server in started:
            server.send_signal(signal.SIGTERM)
            assert (server.wait(), server.stdout.read()) == (0, "stopped\n")


def journal_entries():
    return [
        json.loads(line) for path in Path("journals").iterdir() for line in path.read_text().splitlines()[1:]
    ]


@pytest.mark.parametrize("protocol", ["mms", "json"])
@pytest.mark.parametrize("more", [["--serial", "{port}"], ["--policy", "cairn"]], ids=["terminal", "pipes"])
def test_both_protocols_finish_a_contest_maze(shared, serve, cli, protocol, more):
    maze = shared / "mazes/formats/micromouse/apec2002-2002.txt"
    serve(maze)
    outcome = cli("body", maze, "--protocol", protocol, "--", *ROBOT, "--driver", protocol, *more)
    entries = journal_entries()
    assert (
        outcome.out
        == f"the body is at the goal after {sum(entry['distance'] for entry in entries):.0f} steps\n"
    )
    assert all(entry["acknowledged"] for entry in entries)


def test_a_closed_terminal_ends_serving_and_leaves_no_socket(serve):
    server = serve("example:tiny")
    address = json.loads(Path("rehearsal/r1/robot.json").read_text())["nodes"][0]["address"]
    sockets = Path(address.removeprefix("ipc://")).parent
    assert sockets.is_dir()
    server.send_signal(signal.SIGHUP)
    assert server.wait() == 0
    assert not sockets.exists()


def test_a_maze_with_more_nodes_than_open_files_allow_is_not_served(cli, monkeypatch):
    monkeypatch.setattr("deploy.fleet.control.hosting.raise_descriptor_limit", lambda: 80)
    assert "allows 8 nodes; raise `ulimit -Hn`" in cli("serve", "example:tiny").complaint
    assert not Path("rehearsal").exists()


def test_the_mms_body_answers_as_the_real_simulator_did(shared):
    body, agreed = MmsBody(load_maze(str(shared / "mazes/formats/micromouse/apec2002-2002.txt"))), 0
    for line in (shared / "mms-transcript.txt").read_text().splitlines():
        command, _, reply = map(str.strip, line.partition("->"))
        if reply and not command.startswith(("getStat", "wallFrontLeft", "wallFront 3")):
            assert (body.answer(command) or "<no reply>") == reply, command
            agreed += 1
    assert agreed == 25


def test_the_mms_body_names_a_command_that_it_does_not_know(caplog):
    body = MmsBody(load_maze("example:contest"))
    lines = [
        "setColor 0 0 G",
        "clearAllText",
        "moveForwardHalf",
        "moveForwardHalf",
        '{"id": 1, "op": "sense"}',
    ]
    assert [body.answer(line) for line in lines] == [None] * 5
    unknown, in_json = caplog.messages
    assert "does not know `moveForwardHalf`" in unknown
    assert "--protocol json" in in_json


def test_mms_in_a_terminal_says_where_it_belongs(cli, monkeypatch):
    monkeypatch.setattr(
        "waycairn.cli.rehearse.sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True))
    )
    assert "run command" in cli("mms").complaint


def test_an_mms_user_needs_no_boards(cli):
    outcome = cli(
        "body", "example:contest", "--protocol", "mms", "--", *HARNESS_COMMAND, "mms", "--robots", 2
    )
    assert outcome.status == 0


class Interrupted:
    """A body to which something happens at its nth command."""

    def __init__(self, body, nth, happen):
        self.body, self.left, self.happen = body, nth, happen

    distance = 0

    def answer(self, line):
        self.left -= 1
        return (self.left == 0 and self.happen(line)) or self.body.answer(line)


def test_a_restarted_program_and_a_robot_put_back_leave_exact_counts(serve):
    server, maze = serve("example:contest"), load_maze("example:contest")
    body = JsonBody(maze)

    def fail(line):
        return json.dumps({"id": json.loads(line)["id"], "error": "brown-out"})

    assert play(Interrupted(body, 15, fail), ROBOT) == 1
    assert play_forked(body, *BUNDLE) == 0
    mouse = MmsBody(maze)
    pressed = Interrupted(mouse, 100, lambda _: setattr(mouse, "reset_pressed", True))
    assert play_forked(pressed, *BUNDLE, "--driver", "mms") == 0
    assert body.at_goal
    assert mouse.at_goal

    server.send_signal(signal.SIGTERM)
    server.wait()
    entries = journal_entries()
    assert sum(entry["restarted"] for entry in entries) == 1
    assert stored_counts(RunFolder(Path("rehearsal"))) == tuple(
        Counter((entry["node"], entry[key]) for entry in entries if entry[key] is not None)
        for key in ("left", "returned")
    )


@pytest.mark.parametrize(
    ("driver", "says", "reason"),
    [
        ("mms", None, "did not answer `ackReset` within 0.05 s"),
        ("json", None, "did not answer `sense` within 0.05 s"),
        ("json", "booting\n", "closed the connection, while `sense` was unanswered"),
        (
            "mms",
            "rst:0x1\r\nack\r\nack\r\nmaybe\r\n",
            "closed the connection, while `wallFront` was unanswered",
        ),
        ("json", "x" * 200_000, "closed the connection"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_silent_or_crashed_robot_is_a_clear_error(driver, says, reason):
    Path("rehearsal/r1").mkdir(parents=True)
    Path("rehearsal/r1/robot.json").write_text('{"name": "r1", "nodes": [], "mdns": false}')
    if says is None:
        with subprocess.Popen(
            [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as mute:
            outcome = finish(*ROBOT, "--driver", driver, "--timeout", 0.05, stdin=mute.stdout)
            mute.stdin.write(b"\n")
    else:
        outcome = finish(*ROBOT, "--driver", driver, input=says)
    assert outcome.status == 1
    assert reason in outcome.err.splitlines()[-1]


def test_compass_readings_snap_to_the_sites_directions():
    assert [snap(reading, [0, 90, 180, 270]) for reading in (88, 91, 359.5, -3, 226)] == [90, 90, 0, 0, 270]
    assert snap(88, []) == 88
