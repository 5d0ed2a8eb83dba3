"""Ports that vanish or are taken, and what the drivers make of a line that was lost."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import tty
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial
import serial.rfc2217

from agent_client.drivers.firmware_lines import RECONNECTED, Lines
from agent_client.drivers.interface import DriverError, GoneError, SilenceError
from agent_client.drivers.json_lines import JsonDriver
from agent_client.drivers.mms import MmsDriver
from node_daemon.protocol.errors import InputError

SILENCE = "silence"
HERE = {"tag": "n02", "exits": [0, 90, 180], "entry": 180, "distance": 2}
BOOTED_HERE = {"tag": "n02", "exits": [0, 90, 180]}
THERE = {"tag": "n03", "exits": [180, 270], "entry": 180, "distance": 3}


class Script:
    """Each request gets the next of the `replies`, which may also be silence or a dropped link."""

    timeout_s = 30
    port = None
    wait_for_link = Lines.wait_for_link

    def __init__(self, *replies):
        self.replies, self.sent, self.follow_id = list(replies), [], None

    def send(self, line):
        self.sent.append(json.loads(line))
        if self.sent[-1]["op"] == "follow":
            self.follow_id = self.sent[-1]["id"]

    async def receive(self, asked, deadline_s):
        reply = self.replies.pop(0)
        if reply == SILENCE:
            raise SilenceError(asked)
        if reply == RECONNECTED:
            return reply
        reply = {key: self.follow_id if value == "the follow's" else value for key, value in reply.items()}
        return json.dumps({"id": self.sent[-1]["id"], **reply})


async def after_moves(exits, *replies):
    """Return the last sighting, and how many `follow` requests were sent."""
    script = Script(*replies)
    driver = JsonDriver(script, (0, 90, 180, 270))
    sighting = await driver.sense()
    for label in exits:
        await driver.follow(label)
        sighting = await driver.sense()
    assert not script.replies
    return sighting, sum(request["op"] == "follow" for request in script.sent)


def followed(senses, number=-1):
    return senses | {"followed": 2**15 if number == -1 else number}  # no request has that id


@pytest.mark.parametrize(
    ("replies", "follows", "tag"),
    [
        ([followed(HERE), RECONNECTED, followed(HERE), {}, THERE], 2, "n03"),
        ([followed(HERE), RECONNECTED, followed(THERE, "the follow's")], 1, "n03"),
        ([followed(HERE), RECONNECTED, followed(HERE, "the follow's")], 1, "n02"),
        ([followed(HERE), RECONNECTED, followed(BOOTED_HERE, 0), {}, THERE], 2, "n03"),
        ([followed(HERE), RECONNECTED, {"exits": [0, 180], "followed": 0}], 1, None),
        ([HERE, RECONNECTED, {}, THERE], 1, "n03"),
        ([HERE, RECONNECTED, SILENCE, HERE, {}, THERE], 2, "n03"),
        ([HERE, RECONNECTED, SILENCE, THERE], 1, "n03"),
        ([HERE, SILENCE, {"id": "the follow's"}, HERE], 1, "n02"),
        ([HERE, SILENCE, HERE | {"blocked": True}], 1, "n02"),
    ],
    ids=[
        *(
            "lost request",
            "lost reply",
            "lost reply in a dead end",
            "reboot at the node",
            "reboot on the way",
        ),
        *("old: nothing lost", "old: lost request", "old: lost reply", "old: late reply", "old: blocked"),
    ],
)
async def test_a_follow_is_sent_again_only_if_it_has_yet_to_be_driven(replies, follows, tag):
    sighting, sent = await after_moves([0], *replies)
    assert (sent, sighting.tag) == (follows, tag)


@pytest.mark.parametrize(
    ("tag", "read"), [([4, 162, 59, 26], "[4, 162, 59, 26]"), (0, "0"), ("", None), ([], None)]
)
async def test_a_tag_may_be_a_list_of_bytes_and_an_empty_one_is_none(tag, read):
    assert (await after_moves([], HERE | {"tag": tag}))[0].tag == read


async def test_an_old_firmware_that_may_not_have_moved_has_not_come_back_from_a_dead_end():
    sighting, sent = await after_moves([0], BOOTED_HERE, SILENCE, BOOTED_HERE)
    assert (sighting.restarted, sent) == (True, 1)


async def test_an_old_firmware_is_not_sent_down_a_dead_end_once_more():
    dead_end = HERE | {"entry": 0}
    assert (await after_moves([0, 0], HERE, {}, dead_end, SILENCE, dead_end))[1] == 2


async def test_a_position_that_is_counted_anew_after_a_reboot_is_no_visit():
    start, away = {"position": [0, 0], "exits": [0]}, {"position": [0, 3], "exits": [0, 180], "entry": 180}
    with pytest.raises(DriverError, match="rebooted, and counts its `position` from 0,0 again"):
        await after_moves([0, 0], start, {}, away, SILENCE, start)


@contextmanager
def terminal(name="port"):
    """Plug in a device of this name, and give the firmware's end."""
    wire, port = os.openpty()
    tty.setraw(port)
    Path(name).symlink_to(os.ttyname(port))
    try:
        yield wire
    finally:
        Path(name).unlink()
        os.close(wire)
        os.close(port)


@contextmanager
def monitor():
    program = "import sys; port = open('port'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-Sc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield process if process.stdout.readline() else None


async def test_a_device_that_is_plugged_in_again_is_used_and_one_that_stays_away_is_named():
    with terminal():
        lines = Lines.serial("port", 115_200, 0.5)
    with terminal() as wire:
        assert await lines.receive("sense", lines.deadline(100)) == RECONNECTED
        os.write(wire, b"hello\n")
        assert await lines.receive("sense", lines.deadline(100)) == "hello"
    with pytest.raises(GoneError, match=r"the link to port has been down for 0\.5 s"):
        await lines.receive("sense", lines.deadline(100))


def test_a_serial_monitor_that_was_left_open_is_named(cli):
    with terminal(), monitor() as process:
        assert (
            f"(process {process.pid}) has the port open"
            in cli("firmware", "check", "--serial", "port").complaint
        )


async def test_a_serial_monitor_that_is_opened_later_is_refused_or_else_named():
    with terminal(), closing(Lines.serial("port", 115_200, 0.1)) as lines, monitor() as process:
        assert bool(process) == (os.geteuid() == 0), "only root may open an exclusive terminal"
        cause = f"process {process.pid}" if process else "the robot did not answer"
        with pytest.raises(SilenceError, match=cause):
            await JsonDriver(lines, ()).sense()


async def test_a_port_is_for_one_program_until_that_closes_it():
    with terminal():
        with closing(Lines.serial("port", 115_200, 5)), pytest.raises(InputError, match="another program"):
            Lines.serial("port", 115_200, 5)
        with monitor() as process:
            assert process


@pytest.mark.parametrize(
    "url",
    [
        "socket://127.0.0.1",
        "socket://127.0.0.1:x",
        "rfc2217://127.0.0.1",
        "socket://127.0.0.1:70000",
        "127.0.0.1:7",
        "socket:/127.0.0.1:7",
        "tcp://127.0.0.1:7",
    ],
)
def test_a_wrong_url_is_bad_input(cli, url):
    complaint = cli("firmware", "check", "--serial", url).complaint
    assert f"cannot use the serial port {url}: write a URL as in socket://HOST:PORT" in complaint


def serve_rfc2217(server):
    """Answer one line on each of two connections, and hang up on the first."""
    for is_first in (True, False):
        with server.accept()[0] as client, suppress(OSError):
            manager = serial.rfc2217.PortManager(
                serial.serial_for_url("loop://"), SimpleNamespace(write=client.sendall)
            )
            while data := client.recv(1024):
                if line := b"".join(manager.filter(data)):
                    if is_first:
                        break
                    client.sendall(line.upper())


@pytest.mark.system
@pytest.mark.filterwarnings("ignore:set(Daemon|Name):DeprecationWarning")
async def test_an_rfc2217_link_is_made_again():
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_rfc2217, args=(server,), daemon=True).start()
        with closing(Lines.serial(f"rfc2217://127.0.0.1:{server.getsockname()[1]}", 115_200, 30)) as lines:
            lines.send("lost")
            assert await lines.receive("sense", lines.deadline()) == RECONNECTED
            lines.send("hello")
            assert await lines.receive("sense", lines.deadline()) == "HELLO"


class MmsLine:
    """The test reads each command from `sent`, and puts the replies into `replies`."""

    timeout_s = 600
    port = None
    deadline, wait_for_link = Lines.deadline, Lines.wait_for_link

    def __init__(self):
        self.sent, self.replies, self.reads = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()
        self.send = self.sent.put_nowait

    async def receive(self, asked, deadline_s):
        self.reads.put_nowait(asked)
        return await self.replies.get()


async def test_a_long_wait_for_mms_is_announced(monkeypatch):
    said = asyncio.Queue()
    monkeypatch.setattr("agent_client.drivers.mms._SPEAK_UP_S", 0)
    monkeypatch.setattr(
        "agent_client.drivers.mms._log.warning", lambda text, *values: said.put_nowait(text % values)
    )
    asking = asyncio.create_task(MmsDriver(MmsLine(), bool).size())
    assert "no reply to `mazeWidth` yet; waiting for up to 600 s" in await said.get()
    asking.cancel()


async def test_the_ack_of_a_move_that_was_stopped_does_not_pass_for_a_reset():
    line = MmsLine()
    driver = MmsDriver(line, bool)
    for reply in ("ack", "false", "true", "true", "false"):
        line.replies.put_nowait(reply)
    moving = asyncio.create_task(driver.follow(0))
    while await line.reads.get() != "moveForward":
        pass
    moving.cancel()
    await asyncio.wait([moving])
    await driver.stand_still("stopped")
    sensing = asyncio.create_task(driver.sense())
    line.replies.put_nowait("ack")
    assert [await line.reads.get(), await line.reads.get()] == ["moveForward", "ackReset"]
    sensing.cancel()
