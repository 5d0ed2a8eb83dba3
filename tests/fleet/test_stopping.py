"""`fleet stop` halts a robot between nodes, and the results say so."""

import asyncio
import json
import re
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from agent_client.link import Link
from agent_client.trial.journal import Journal
from deploy.fleet.control.operator import operate
from deploy.fleet.site.inventory import InventoryFile
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.recording import Recording
from tests.fleet.forking import Forked
from tests.fleet.namespaces import await_line
from tests.fleet.robots import Body, Ground, drive
from tests.fleet.test_results import results  # noqa: F401


@dataclass
class BrakingBody(Body):
    told: list = field(default_factory=list)

    async def stand_still(self, ending):
        self.told.append(ending)


async def stop_trial():
    async with operate(Path("site"), 8) as operator:
        await operator.halt()


async def stop_and_drive_for_ever(body):
    await stop_trial()
    try:
        await asyncio.Event().wait()
    finally:
        body.told.append("cancelled")


def test_a_robot_is_stopped_on_the_way_and_counts_as_stopped(hosted, results, monkeypatch):  # noqa: F811
    body = BrakingBody(Ground(), "r1", on_move=stop_and_drive_for_ever)
    monkeypatch.setattr(Journal, "_sync", lambda _: body.told.append("synced"))
    drive(body)
    assert (body.outcome, body.moves) == ("stopped", 1)
    assert body.told[-3:] == ["cancelled", "stopped", "synced"], "the brakes must not wait for the disk"
    for summary in results():
        assert (summary["outcome"], summary["stopped"], summary["gave_up"]) == ("stopped", ["r1"], 1)
        assert (summary["lost"], summary["halted"], summary["problems"], summary["visits"]) == (0, [], [], 1)
        timeline = Recording(RunFolder(Path(summary["folder"]))).tables["timeline"]
        assert "lost-robots" not in [each["kind"] for each in timeline]


@pytest.mark.system
def test_the_node_before_tells_of_the_stop_if_the_last_has_died(hosted, monkeypatch):
    request, dead, quits = Link.request, [], []

    async def request_unless_dead(link, address, message, **options):
        if message["node"] in dead:
            await asyncio.Event().wait()
        if message["op"] == "quit":
            quits.append(message["reason"])
        return await request(link, address, message, **options)

    async def on_move(body):
        tag = body.ground.labels[body.node]
        if body.node != body.ground.start and not reached:
            reached.append(InventoryFile(Path("site")).read().find(tag))
        elif reached:
            await stop_trial()
            dead.extend(reached)
            await asyncio.Event().wait()

    reached = []
    monkeypatch.setattr(Link, "request", request_unless_dead)
    (body,) = drive(BrakingBody(Ground(), "r1", on_move=on_move))
    assert (body.outcome, quits) == ("stopped", ["stopped"])


def test_asking_for_the_stop_counts_no_visit_and_a_driver_without_brakes_is_not_cut_short(
    hosted, cli, monkeypatch
):
    async def stop_and_drive_on(body):
        await stop_trial()
        for _ in range(100):
            await asyncio.sleep(0)

    monkeypatch.setattr("agent_client.trial.stop_listener._ASK_EVERY_S", 0)
    assert drive(BrakingBody(Ground(), "r1"))[0].has_arrived
    assert drive(Body(Ground(), "r2", on_move=stop_and_drive_on))[0].outcome == "stopped"
    (journal,) = Path("journals").glob("robot-2-*")
    assert [json.loads(line)["ending"] for line in journal.read_text().splitlines()[1:]] == [None, "stopped"]
    assert cli("fleet", "collect", "site", "journals", "--json").json["problems"] == []


@pytest.mark.system
def test_a_waiting_robot_that_is_stopped_on_the_way_takes_part_in_the_next_trial(hosted, cli):
    robot = [
        sys.executable,
        "-m",
        "agent_client",
        "--bundle",
        "site/bundles/r1",
        "--serial",
        "{port}",
        "--wait",
    ]
    with Forked("waycairn", "body", "site", "--step-time", 60, "--", *robot, merged=True) as body:
        for trial in (3, 4):
            await_line(body, "waiting at")
            assert "r1 sets off" in cli("fleet", "start", "site").out
            await_line(body, "setting off")
            asyncio.run(until_a_visit_has_counted())
            cli("fleet", "stop", "site")
            assert re.search(r"not at the goal after 0(\.\d+)? steps", await_line(body, "the body is"))
            summary = cli("fleet", "collect", "site", "journals", "--trial", trial, "--json").json
            assert (summary["stopped"], summary["visits"], summary["problems"]) == (["r1"], 1, [])
        body.send_signal(signal.SIGINT)
        body.wait()


async def until_a_visit_has_counted():
    async with operate(Path("site"), 8) as operator:
        await operator.survey()
        while not any(each["revision"] for each in (await operator.ask_all("read", trial=None)).values()):
            pass
