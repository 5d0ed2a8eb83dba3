"""What a firmware's author meets: the check, the example, and being told to stop."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_client.cli import main
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import GoneError
from deploy.rehearsal.firmware_check import lines_of_program
from tests.test_docs import ROOT

FIRMWARE = """
import json, sys, time
place = {{"tag": "n01", "exits": [1, 89], "distance": 0}}
driven = 0
for line in sys.stdin:
    try:
        request = json.loads(line)
    except ValueError:
        {on_junk}
    reply, write = {{"id": request["id"]}}, json.dumps
    if request["op"] == "finish":
        continue
    if request["op"] == "follow":
        place = {{"tag": "n02", "exits": [178], "entry": 178, "distance": 1.5}}
        driven += 1.5
    else:
        reply |= place
        {mistake}
    print(write(reply), flush=True)
"""


def checked(cli, mistake="pass", on_junk="continue", timeout_s=1):
    program = FIRMWARE.format(mistake=mistake, on_junk=on_junk)
    return cli("firmware", "check", "--drive", "--timeout", timeout_s, "--", sys.executable, "-Sc", program)


@pytest.mark.parametrize("habit", ["pass", "time.sleep(1.1 * (request['id'] == 7))"], ids=["quick", "slow"])
def test_a_sound_firmware_passes(cli, habit):
    assert checked(cli, habit, timeout_s=2)[0] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mistake": "del reply['id']"}, "has no `id`"),
        ({"mistake": "write = repr"}, "double quotes"),
        ({"mistake": "reply['id'] %= 256"}, "the request number 32767"),
        ({"mistake": "reply['exit'] = reply.pop('exits')"}, "is 'exits' meant?"),
        ({"mistake": "reply['exits'] = [0, 1.57, 3.14]"}, "look like radians"),
        ({"mistake": "reply['exits'] = [44]"}, "between two directions"),
        ({"mistake": "reply.pop('entry', 0)"}, "gives no `entry`"),
        ({"mistake": "reply['entry'] = 0"}, "points back along the passage"),
        ({"mistake": "reply['battery'] = 740"}, "a percentage"),
        ({"mistake": "reply['restarted'] = True"}, "says `restarted` after driving"),
        ({"mistake": "reply['at_goal'] = True"}, "at both ends"),
        ({"mistake": "reply['distance'] = driven"}, "Count from 0"),
        ({"mistake": "write = lambda reply: json.dumps(reply, indent=1)"}, "JSON on one line"),
        ({"mistake": "reply['followed'] = 0"}, "the `id` of the last `follow`"),
        ({"on_junk": "sys.exit()"}, "crashed or ended"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_named(cli, options, words):
    outcome = checked(cli, **options)
    assert outcome.status == 1
    assert any(line.startswith("WRONG") and words in line for line in outcome.out.splitlines()), outcome.out


async def test_the_reader_of_an_ended_program_takes_nothing_from_files_that_are_opened_later():
    Path("other").write_text("not the firmware's\n")
    # These are more lines than are queued, so the reader is still at work when the program has ended.
    with lines_of_program([sys.executable, "-Sc", "print('x\\n' * 1500)"], timeout_s=60) as lines:
        heard = {await lines.receive("sense", lines.deadline())}
    with ExitStack() as files, suppress(GoneError):
        for _ in range(100):  # these take the lowest free numbers
            files.enter_context(Path("other").open())
        while True:
            heard.add(await lines.receive("sense", lines.deadline()))
    assert heard == {"x"}


@pytest.mark.system
def test_a_firmware_that_reads_nothing_while_it_drives_is_named(cli):
    program = FIRMWARE.format(mistake="pass", on_junk="continue").replace("driven += 1.5", "time.sleep(2)")
    outcome = cli("firmware", "check", "--drive", "--", sys.executable, "-Sc", program)
    (wrong,) = (line for line in outcome.out.splitlines() if line.startswith("WRONG"))
    assert "It drove on for" in wrong


@pytest.fixture
def micropython():
    if not shutil.which("micropython"):
        pytest.skip("needs micropython on the PATH")
    return ["micropython", ROOT / "docs/examples/firmware.py"]


def test_the_micropython_example_passes_the_check(cli, micropython):
    outcome = cli("firmware", "check", "--drive", "--", *micropython)
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "Nothing is wrong.")
    assert "It stops on the way" in outcome.out


def test_the_micropython_example_takes_a_robot_to_the_goal(cli, micropython, site):
    cli("fleet", "start", "site", "--start", "n01", "--goal", "n02")
    with subprocess.Popen(micropython, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as firmware:
        robot = [sys.executable, "-m", "agent_client", "--bundle", "site/bundles/r1"]
        assert subprocess.call(robot, stdin=firmware.stdout, stdout=firmware.stdin) == 0
        firmware.kill()


def as_firmware_of(program):
    """Return a function that reads the program's next request, answers it and returns it."""

    def answer(**reply):
        request = json.loads(program.stdout.readline())
        print(json.dumps({"id": request["id"], **reply}), file=program.stdin, flush=True)
        return request

    answer.program = program
    return answer


@pytest.fixture
def bundle():
    Path("r1").mkdir()
    Path("r1/robot.json").write_text('{"name": "r1", "nodes": [], "mdns": false}')
    return "r1"


@pytest.fixture
def talk_to_process(bundle):
    """Run a robot's program in a process of its own, with the test as its firmware."""
    command = [sys.executable, "-m", "agent_client", "--bundle", bundle]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as program:
        yield as_firmware_of(program)
        program.kill()


@pytest.fixture
def talk(bundle, monkeypatch):
    """Run a robot's program in a thread, with the test as its firmware. Closing its input ends it."""
    robot_reads, firmware_writes = os.pipe()
    firmware_reads, robot_writes = os.pipe()

    def read():
        if not (chunk := os.read(robot_reads, 4096)):
            os.close(robot_reads)
        return chunk

    def run():
        with os.fdopen(robot_writes, "wb", buffering=0) as output:
            monkeypatch.setattr(Lines, "standard", lambda timeout_s: Lines(read, output.write, timeout_s))
            return main()

    monkeypatch.setattr("agent_client.cli._cancel_on_signals", lambda: None)
    monkeypatch.setattr(sys, "argv", ["waycairn-robot", "--bundle", bundle])
    stdout, stdin = os.fdopen(firmware_reads), os.fdopen(firmware_writes, "w")
    with stdout, ThreadPoolExecutor() as pool, stdin:
        yield as_firmware_of(SimpleNamespace(stdin=stdin, stdout=stdout, wait=pool.submit(run).result))


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, "error"])
def test_however_the_program_ends_the_firmware_is_told_to_stop(request, end):
    talk = request.getfixturevalue("talk" if end == "error" else "talk_to_process")
    talk(exits=[0, 90])
    assert talk(**({"error": "stalled"} if end == "error" else {"busy": True}))["op"] == "follow"
    if end != "error":
        talk.program.send_signal(end)
    assert {(each["op"], each["ending"]) for each in map(json.loads, talk.program.stdout)} == {
        ("finish", "stopped")
    }
    assert talk.program.wait() == (1 if end == "error" else 130)


@pytest.mark.parametrize(
    ("tag", "words"), [(None, "read no tag"), ("02:00:00:00:00:00:00:07", "no node has answered")]
)
def test_a_robot_out_of_touch_halts_and_says_why(talk, capsys, tag, words):
    ops = [talk(tag=tag, exits=[0, 180])["op"] for _ in range(2 * 12 - 1)]
    assert (ops.count("follow"), json.loads(talk.program.stdout.readline())["op"]) == (11, "finish")
    assert talk.program.wait() == 1
    assert words in capsys.readouterr().err.splitlines()[-1]


def test_it_looks_again_and_keeps_what_was_said_once(talk):
    assert talk(exits=[45, 180], restarted=True, distance=3)["op"] == talk(exits="?")["op"] == "sense"
    assert talk(exits=[88, 180], at_goal=True)["op"] == "sense"
    assert talk.program.wait() == 0
    (journal,) = Path("journals").iterdir()
    entry = json.loads(journal.read_text().splitlines()[1])
    assert (entry["exits"], entry["restarted"], entry["distance"]) == ([90, 180], True, 3)


def test_an_old_entry_is_no_exit(talk):
    talk(exits=[90], entry=0)
    assert talk()["exit"] == 90
    talk(exits=[90], entry=0, at_goal=True)
    assert talk.program.wait() == 0
    (journal,) = Path("journals").iterdir()
    assert json.loads(journal.read_text().splitlines()[1])["exits"] == [90]


def test_a_robot_whose_motors_reset_it_gives_up(talk, capsys):
    for _ in range(8):
        talk(tag="02:00:00:00:00:00:00:07", exits=[0, 90])
        assert json.loads(talk.program.stdout.readline())["op"] == "follow"
        print('{"ready": true}', file=talk.program.stdin, flush=True)
    talk(tag="02:00:00:00:00:00:00:07", exits=[0, 90])
    assert talk.program.wait() == 1
    assert "do its motors reset it?" in capsys.readouterr().err
