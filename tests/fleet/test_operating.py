import asyncio
import cProfile
import json
import pstats
import re
import resource
import shutil
import socket
from pathlib import Path

import pytest

from agent_client.drivers.interface import Sighting
from agent_client.link import Link
from agent_client.network.site import open_site
from agent_client.trial.run import run_trial
from deploy.fleet.control.hosting import choose_boards
from deploy.fleet.site.inventory import InventoryFile
from node_daemon.board import eui64_from_mac
from node_daemon.protocol.codec import decode_reply
from node_daemon.protocol.eui64 import EUI64
from tests.fleet import robots
from tests.fleet.forking import output_of
from tests.test_docs import ROOT

QUICK = ("--deadline", 2)
ENDS = ("--start", "n01", "--goal", "n02")


def drive(name):
    return output_of(ROOT / "docs/examples/my_robot.py", f"site/bundles/{name}").strip()


def skip_timeouts_of(name, monkeypatch):
    """Make each request to a board that is off go unanswered at once."""
    node, request = InventoryFile(Path("site")).read().find(name), Link.request

    async def request_unless_off(link, route, message, **options):
        return None if message["node"] == node else await request(link, route, message, **options)

    monkeypatch.setattr(Link, "request", request_unless_off)


def test_init_again_keeps_identities_keys_and_comments(cli):
    cli("fleet", "init", "site", "--nodes", 2, "--robots", 1)
    inventory = Path("site/inventory.toml")
    inventory.write_bytes(b"\xef\xbb\xbf# by the window\r\n" + inventory.read_bytes().replace(b"\n", b"\r\n"))
    before = InventoryFile(Path("site")).read()
    keys = {path: path.read_bytes() for path in Path("site/keys").iterdir()}
    assert cli("fleet", "init", "site", "--maze", "example:tiny", "--robots", 2).status == 0
    after = InventoryFile(Path("site")).read()
    assert [board.eui64 for board in after.node[:2]] == [board.eui64 for board in before.node]
    assert (len(after.node), len(after.robot), after.start) == (9, 2, ["n01"])
    assert all(path.read_bytes() == key for path, key in keys.items())
    assert "# by the window" in inventory.read_text()
    assert Path("site/labels.html").read_text().count("<figure>") == 9


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("", "", None),
        ("00-02", "00-01", "the EUI-64 02:00:00:00:00:00:00:01 is used twice"),
        ('"dock"\neui', '"../dock"\neui', "number 2 (../dock): name must be"),
        ("mdns =", "mdsn =", "mdsn"),
        ("format = 1", "format = 2", "format"),
        ("marker = 1", "marker = one", "line 13"),
    ],
)
def test_an_inventory_written_by_hand(cli, old, new, reason):
    Path("site").mkdir()
    Path("site/inventory.toml").write_text(
        (ROOT / "deploy/example-site/inventory.toml").read_text().replace(old, new)
    )
    outcome = cli("fleet", "init", "site")
    if reason:
        assert reason in outcome.complaint
    else:
        assert {path.name for path in Path("site/bundles").glob("*/")} >= {"door", "dock", "r1"}
        assert not Path("site/bundles/r2").exists()


def test_a_trial_from_check_to_collection(site, cli):
    assert "no node is the goal" in cli("fleet", "check", "site").out
    assert cli("fleet", "start", "site", *ENDS).status == 0
    assert cli("fleet", "check", "site").out.startswith("GO")
    assert drive("r1") == "arrived"
    assert cli("fleet", "stop", "site").status == 0
    assert drive("r2") == "stopped"
    assert "has been stopped" in cli("fleet", "check", "site").out

    shutil.copytree("journals", "copied")
    outcome = cli("fleet", "collect", "site", "journals", "copied", "--out", "run", "--json")
    assert (outcome.status, outcome.json["arrived"], outcome.json["gave_up"]) == (0, 1, 1)
    assert {path.name for path in Path("run").iterdir()} == {
        "run.json",
        "events.jsonl",
        "nodes.jsonl",
        "summary.json",
        "replay.html",
    }
    without_r1 = cli("fleet", "collect", "site", *Path("journals").glob("robot-2-*"))
    assert without_r1.status == 1
    assert "may not be the whole trial" in next(Path("runs").glob("*/replay.html")).read_text()
    assert "n01, exit 90: it counted 1 departures, the journals 0; is a journal missing?" in without_r1.err

    assert "neither the boards nor" in cli("fleet", "collect", "site", "journals", "--trial", 77).complaint
    assert "is the current one" in cli("fleet", "forget", "site", "run").err
    cli("fleet", "start", "site", *ENDS)
    assert cli("fleet", "forget", "site", "run").status == 0
    assert [
        json.loads(line)["trials"] for line in cli("fleet", "status", "site", "--json").out.splitlines()
    ] == [[3]] * 3


def test_missing_boards_are_named_and_a_missing_goal_stops_the_start(site, cli, monkeypatch):
    site["n02"].kill()
    status = cli("fleet", "status", "site", *QUICK)
    assert (status.status, status.out.splitlines()[-1]) == (1, "2 of 3 boards answer; missing: n02")
    skip_timeouts_of("n02", monkeypatch)
    refused = cli("fleet", "start", "site", *ENDS, *QUICK)
    assert (refused.status, refused.out) == (1, "")
    assert "NO TRIAL WAS STARTED" in refused.err
    started = cli("fleet", "start", "site", "--start", "n01", "--goal", 3, *QUICK)
    assert (started.status, started.err) == (0, "n02 did not confirm: no answer\n")
    assert "trial 2" in started.out


def test_check_sees_a_board_that_is_behind(site, cli, start_board):
    cli("fleet", "start", "site", *ENDS)
    site["n03"].kill()
    cli("fleet", "init", "site", "--robots", 3)
    eui64 = json.loads(Path("site/bundles/n03/node.json").read_text())["eui64"]
    start_board("--bundle", "site/bundles/n03", "--no-store", eui64=eui64, listen=site["n03"].address)
    outcome = cli("fleet", "check", "site")
    assert outcome.status == 1
    assert "trial 1 on n03, but the newest is 2" in outcome.out
    assert "other robot keys than the inventory's on n01, n02;" in outcome.out


def test_check_names_a_board_that_can_hold_no_note_and_still_says_go(site, cli, monkeypatch):
    old = EUI64.parse(json.loads(Path("site/bundles/n02/node.json").read_text())["eui64"])

    def as_before_notes(frame):
        number, reply = decode_reply(frame)
        return number, {
            key: value for key, value in reply.items() if key != "note_bytes" or reply["node"] != old
        }

    cli("fleet", "start", "site", *ENDS)
    assert "note" not in cli("fleet", "check", "site").out
    monkeypatch.setattr("agent_client.network.connection.decode_reply", as_before_notes)
    outcome = cli("fleet", "check", "site")
    remark = "no room for a note on n02, so robots get no sketch there and may take longer; upgrade"
    assert (outcome.status, outcome.out.splitlines()[0]) == (0, remark)


@pytest.mark.parametrize("old_boards", [slice(None), slice(None, None, 2)], ids=["all", "half"])
def test_default_robots_arrive_through_boards_that_can_hold_no_note(hosted, monkeypatch, old_boards):
    inventory = InventoryFile(Path("site")).read()
    boards = {inventory.find(board.name) for board in inventory.in_use}
    old, request, sent_notes = set(sorted(boards)[old_boards]), Link.request, set()

    async def request_as_before_notes(link, route, message, **options):
        if "note" in message:
            sent_notes.add(message["node"])
        reply = await request(link, route, message, **options)
        if reply and message["node"] in old:
            reply.pop("note", None)
        return reply

    monkeypatch.setattr(Link, "request", request_as_before_notes)
    bodies = robots.drive(*(robots.Body(robots.Ground(), name) for name in ("r1", "r2", "r3")))
    assert [body.has_arrived for body in bodies] == [True] * 3
    assert sent_notes.isdisjoint(old)  # such a board would refuse the whole visit
    assert bool(sent_notes) == (old != boards)


def test_a_board_without_an_inventory_is_named_after_its_wifi_address():
    for name, mac, extras in (
        ("docker0", "02:42:00:00:00:01", []),
        ("eth0", "00:e0:4c:00:00:01", ["device"]),
        ("wlan0", "b8:27:eb:12:34:56", ["device", "wireless"]),
    ):
        Path("net", name).mkdir(parents=True)
        Path("net", name, "address").write_text(mac + "\n")
        for extra in extras:
            Path("net", name, extra).mkdir()
    assert str(eui64_from_mac(Path("net"))) == "b8:27:eb:ff:fe:12:34:56"


def test_the_daemon_feeds_systemds_watchdog(start_node, short_dir, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(short_dir / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(short_dir / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "20000")
        start_node()
        assert [systemd.recv(99) for _ in range(4)] == [b"READY=1", *[b"WATCHDOG=1"] * 3]


def test_nothing_is_forgotten_while_any_board_holds_more_and_other_sites_journals_are_left_out(site, cli):
    cli("fleet", "start", "site", *ENDS)
    drive("r1")
    (journal,) = Path("journals").iterdir()
    foreign = re.sub(r'"node":"02', '"node":"06', journal.read_text()).replace('"robot":1', '"robot":9')
    Path("journals/elsewhere.jsonl").write_text(foreign)
    assert cli("fleet", "collect", "site", "journals", "--out", "early", "--json").json["robots"] == 1
    cli("fleet", "stop", "site")
    drive("r2")
    cli("fleet", "start", "site", *ENDS)
    assert "nothing was forgotten: n01 holds 1 visits" in cli("fleet", "forget", "site", "early").err
    assert cli("fleet", "collect", "site", "journals", "--trial", 2).status == 0


def test_nothing_is_forgotten_while_a_board_is_off(site, cli, monkeypatch):
    cli("fleet", "start", "site", *ENDS)
    drive("r1")
    site["n02"].kill()
    skip_timeouts_of("n02", monkeypatch)
    assert cli("fleet", "collect", "site", "journals", "--out", "run", *QUICK).status == 1
    cli("fleet", "start", "site", "--start", "n01", "--goal", "n03", *QUICK)
    outcome = cli("fleet", "forget", "site", "run", *QUICK)
    assert (outcome.status, "nothing was forgotten: n02 could not be read" in outcome.err) == (1, True)
    assert json.loads(cli("fleet", "status", "site", "--json", *QUICK).out.splitlines()[0])["trials"] == [
        2,
        3,
    ]


def test_a_full_disk_shows_in_status_check_and_collect(site, cli):
    def limit_files(size):
        resource.prlimit(site["n01"].pid, resource.RLIMIT_FSIZE, (size, -1))

    async def visit_in_vain():
        async with open_site(Path("site/bundles/r1"), timeout_s=2, tries=1) as robot:
            return await run_trial(robot, AtTheGoal())

    class AtTheGoal:
        async def sense(self):
            return Sighting("n01", [0], at_goal=True)

    cli("fleet", "start", "site", *ENDS)
    limit_files(0)
    assert "WARNING: it cannot store visits" in cli("fleet", "status", "site").out.splitlines()[0]
    assert re.fullmatch(r"n01: it cannot store visits: .*\nNO-GO\n", cli("fleet", "check", "site").out)
    asyncio.run(visit_in_vain())
    limit_files(-1)
    assert "n01: it has refused requests" in cli("fleet", "check", "site").out
    cli("fleet", "start", "site", *ENDS)
    assert cli("fleet", "check", "site").status == 0
    collected = cli("fleet", "collect", "site", "journals", "--trial", 2)
    assert (collected.status, "n01, it answered 1 visits that it did not count" in collected.err) == (1, True)


def test_journals_of_0_2_0_are_collected(site, cli):
    cli("fleet", "start", "site", *ENDS)
    drive("r1")
    shutil.rmtree("journals")
    shutil.copytree(ROOT / "tests/samples/journals-1", "journals")
    (journal,) = Path("journals").iterdir()
    text = journal.read_text()
    for board in InventoryFile(Path("site")).read().node:  # this site's boards have identities of their own
        text = re.sub(f'("tag":"{board.name}","node":)"[^"]*"', f'\\1"{board.eui64}"', text)
    journal.write_text(text)
    summary = cli("fleet", "collect", "site", "journals", "--out", "run", "--json").json
    assert (summary["arrived"], summary["visits"], summary["last_arrival"]) == (1, 4, 6.4)
    assert Path("run/replay.html").exists()


def test_the_work_of_hosting_grows_in_step_with_the_nodes():
    def calls(boards):
        file = InventoryFile(Path(f"site-{boards}"), create=True)
        file.grow_boards(boards, ())
        with cProfile.Profile() as profile:
            file.host_at("127.0.0.1")
            inventory = file.read()
            choose_boards(inventory, [board.name for board in inventory.node], ["n01"])
        return pstats.Stats(profile).total_calls

    assert calls(400) < 4.2 * calls(100)
