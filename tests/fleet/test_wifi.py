"""The example firmware runs under MicroPython, over TCP, and its link drops."""

import asyncio
import random
import shutil
import subprocess
from collections import Counter

import pytest

from tests.fleet.robots import Ground
from tests.fleet.wifi import (
    Mouse,
    assert_each_decision_was_driven_once,
    free_port,
    kind_of,
    relay,
    run_robot,
    visits,
)
from tests.test_docs import ROOT

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not shutil.which("micropython"), reason="needs micropython on the PATH"),
]


def drive(judge, *options):
    """Take a mouse through the maze, and return it."""

    async def run():
        async with Mouse(Ground()) as mouse, relay(mouse.port, judge) as url:
            status, said = await run_robot(url, *options)
        assert status == 0, said
        return mouse

    return asyncio.run(run())


@pytest.mark.parametrize("gives_followed", [True, False], ids=["today's", "as of 0.9.0"])
@pytest.mark.parametrize(
    "faults",
    [
        {("busy", 2): "cut", ("senses", 3): "cut"},
        {("follow", 2): "cut", ("arrival", 3): "cut"},
        {("follow", 2): "mute", ("arrival", 3): "mute", ("sense", 1): "mute"},
    ],
    ids=["on the way", "request and reply", "half-open"],
)
def test_a_maze_is_finished_although_the_link_drops(hosted, cli, faults, gives_followed):
    seen, due = Counter(), dict(faults)

    async def judge(message):
        seen[kind_of(message)] += 1
        if not gives_followed:
            message.pop("followed", None)
        return due.pop((kind_of(message), seen[kind_of(message)]), message)

    assert_each_decision_was_driven_once(drive(judge, "--timeout", 4))
    assert not due
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert (summary["arrived"], summary["problems"]) == (1, [])


def test_a_maze_is_finished_through_many_cuts_at_random(hosted):
    draw, cuts = random.Random(0), []

    async def judge(message):
        if len(cuts) < 25 and draw.random() < 0.45:
            cuts.append(kind_of(message))
            return "cut"
        return message

    assert_each_decision_was_driven_once(drive(judge))
    assert len(cuts) >= 15


def test_a_mouse_that_is_switched_on_again_at_the_start_counts_as_put_back(hosted, cli):
    mouse, seen = Mouse(ground := Ground()), Counter()

    async def judge(message):
        if kind_of(message) == "senses":
            seen["away"] = message["tag"] != ground.labels[ground.start]
        if kind_of(message) == "busy" and seen["away"] and not seen["reboots"]:
            seen["reboots"] += 1
            await mouse.__aexit__()
            await mouse.__aenter__()
            return "cut"
        return message

    async def run():
        async with mouse, relay(mouse.port, judge) as url:
            return await run_robot(url)

    assert asyncio.run(run())[0] == 0
    assert_each_decision_was_driven_once(mouse)
    assert [visit["tag"] for visit in visits() if visit["restarted"]] == [ground.labels[ground.start]]
    summary = cli("fleet", "collect", "site", "journals", "--json").json
    assert (summary["arrived"], summary["put_back"], summary["problems"]) == (1, ["r1"], [])


def test_a_stop_brakes_the_mouse_between_nodes(hosted, cli):
    async def run():
        async with Mouse(Ground(), ticks=10**9) as mouse:
            robot = asyncio.create_task(run_robot(f"socket://127.0.0.1:{mouse.port}"))
            await mouse.next_action()
            await asyncio.to_thread(cli, "fleet", "stop", "site")
            return await mouse.next_action(), await robot

    assert asyncio.run(run()) == ("brake", (1, "the robot halted, because the trial has been stopped\n"))


def test_the_example_passes_the_check_over_tcp(cli):
    port = free_port()
    command = ["micropython", ROOT / "docs/examples/firmware.py", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as firmware:
        firmware.stdout.readline()
        outcome = cli("firmware", "check", "--drive", "--serial", f"socket://127.0.0.1:{port}")
        firmware.kill()
    assert (outcome.status, outcome.out.splitlines()[-1]) == (0, "Nothing is wrong.")
