"""Robots on a pseudo-terminal that suffers every slip of a real serial line."""

import asyncio
import json
import os
import random
import threading
import tty
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from agent_client.agent import Agent
from agent_client.catalog import find_policy
from agent_client.drivers.firmware_lines import Lines
from agent_client.drivers.interface import SilenceError
from agent_client.drivers.json_lines import JsonDriver
from agent_client.drivers.mms import MmsDriver
from agent_client.robot import Robot
from sim_harness.mazes.generators import generate
from sim_harness.mazes.layout import node_eui64
from sim_harness.world.memory_network import MemoryNetwork

SLIPS = (
    *("lost request", "cut request", "lost reply", "cut reply", "glued print", "echo", "reboot"),
    *("unknown key", "exit twice", "between", "negative distance"),
)
BOOT = b"\xff\xfe\x00ets Jun  8 2016\r\nrst:0x1 (POWERON_RESET),boot:0x13 {\r\n"


class Firmware:
    """As the page of 0.2.0 had it: it carries out every `follow` that it reads. Its numbers have 16 bits."""

    def __init__(self, maze, seed, wire):
        self.maze, self.random, self.wire = maze, random.Random(seed), wire
        self.cell, self.entry, self.distance = maze.starts[0], None, 0
        self.driven, self.struck, self._calm = [], Counter(), 0

    def slips(self, kind):
        struck = self._calm > 0 and self.random.random() < 0.04
        self.struck[kind] += struck
        return struck

    def serve(self):
        unread = b""
        with os.fdopen(self.wire, "rb", buffering=0) as lines, suppress(OSError):
            lines.readline()  # opening the port has reset it
            os.write(self.wire, BOOT)
            self._calm = 1
            while line := lines.readline():
                if self.slips("lost request"):
                    continue
                if self.slips("cut request"):
                    unread += line[: self.random.randrange(len(line) - 1)]
                    continue
                line, unread = unread + line, b""
                with suppress(ValueError):
                    self.answer(json.loads(line), line)

    def answer(self, request, line):
        if request["op"] == "finish":
            raise OSError
        if self.slips("echo"):
            os.write(self.wire, b"got " + line)
        reply = self.sense() if request["op"] == "sense" else self.follow(request["exit"])
        if reply is None or self.slips("lost reply"):
            return
        text = json.dumps({"id": (request["id"] + 2**15) % 2**16 - 2**15, **reply}).encode() + b"\r\n"
        if self.slips("glued print"):
            text = self.random.choice([b"pid={3} err=" + text, text[:-2] + b"batt 7.4\r\n"])
        os.write(self.wire, text[: self.random.randrange(len(text) - 3)] if self.slips("cut reply") else text)

    def ways(self):
        return [way for way in range(4) if self.maze.sides[self.cell] >> way & 1]

    def at_node(self):
        return len(self.ways()) > 2 or self.cell in (*self.maze.starts, *self.maze.goals)

    def sense(self):
        exits = [90 * way + self.random.uniform(-9, 9) for way in self.ways()]
        if self.slips("exit twice"):
            exits.append(exits[0] + 6)
        if self.slips("between"):
            exits[0] = 90 * self.ways()[0] + self.random.choice([-48, 45, 47])
        reply = {
            "exits": exits,
            "distance": -0.002 if self.slips("negative distance") else self.distance * 0.18,
        }
        reply |= {"tag": str(node_eui64(self.cell))} if self.at_node() else {}
        reply |= {"entry": 90 * self.entry} if self.entry is not None else {}
        return (
            reply
            | {"at_goal": self.cell in self.maze.goals}
            | ({"imu": [1]} if self.slips("unknown key") else {})
        )

    def follow(self, label):
        way, rebooting = label // 90, self.slips("reboot")
        assert way in self.ways(), "it was sent into a wall"
        self.driven.append((self.cell, label))
        self.distance = 0
        while not (rebooting and self.random.random() < 0.4):
            self.cell, self.entry, self.distance = (
                self.cell + self.maze.offsets[way],
                way ^ 2,
                self.distance + 1,
            )
            if self.at_node():
                break
            way = next((each for each in self.ways() if each != self.entry), self.entry)
        if not rebooting:
            return {}
        self.entry, self.distance = None, 0
        os.write(self.wire, BOOT + self.random.choice([b"", b'{"ready": true}\n']))
        return None


class HastyLines(Lines):
    """These lines soon give up on a `follow`, which the driver survives even if the reply then comes after all."""

    async def receive(self, asked, deadline_s):
        if asked == "follow":
            deadline_s = min(deadline_s, self.deadline(share=0.1))
        return await super().receive(asked, deadline_s)


async def one_run(seed, lines_class):
    maze, (wire, port) = generate("kruskal", 5, 5, seed, 0.1), os.openpty()
    tty.setraw(port)
    firmware, network, asked = Firmware(maze, seed, wire), MemoryNetwork(), []
    thread = threading.Thread(target=firmware.serve, daemon=True)
    thread.start()
    # The driver opens a vanished port again, and by then another run may have its number.
    (name := Path(f"port{seed}")).symlink_to(os.ttyname(port))
    lines = lines_class.serial(str(name), 115_200, 3)
    driver = JsonDriver(lines, (0, 90, 180, 270))
    agent = Agent(find_policy("cairn"), robot=0, run=0, random=random.Random(seed).random, trial=1)
    robot = Robot(
        agent, driver, network, network.link, lambda visit: asked.append((firmware.cell, visit.decision.exit))
    )
    assert (await robot.run(), firmware.cell) == ("arrived", maze.goals[0]), seed
    name.unlink()
    await driver.stand_still("stopped")
    await asyncio.to_thread(lines.close)
    os.close(port)
    decisions = iter(asked)
    assert all(drive in decisions for drive in firmware.driven), f"seed {seed} drove a passage unasked"
    return firmware.struck


@pytest.mark.parametrize(
    ("runs", "lines_class"), [(12, HastyLines), pytest.param(200, Lines, marks=pytest.mark.system)]
)
async def test_every_robot_arrives_and_no_passage_is_driven_unasked(runs, lines_class):
    at_once = asyncio.Semaphore(40)

    async def limited(seed):
        async with at_once:
            return await one_run(seed, lines_class)

    struck = sum(await asyncio.gather(*map(limited, range(runs))), Counter())
    assert all(struck[kind] >= runs // 12 for kind in SLIPS), struck


class SlowLine:
    """To a firmware that takes a third of the timeout over each `sense` and `ackReset`, in turn."""

    timeout_s = 30
    port = None
    deadline = Lines.deadline
    wait_for_link = Lines.wait_for_link

    def __init__(self):
        self.unanswered, self.queued_before_follow, self._done_s = [], [], 0
        self._now_s = 0
        asyncio.get_running_loop().time = lambda: self._now_s

    def send(self, line):
        if "follow" in line:
            self.queued_before_follow.append(len(self.unanswered))
        self._done_s = max(self._done_s, self._now_s) + 9.8 * ("sense" in line or "ackReset" in line)
        self.unanswered.append((self._done_s, line))

    async def receive(self, asked, deadline_s):
        done_s, line = self.unanswered[0]
        self._now_s = min(done_s, deadline_s)
        if done_s > deadline_s:
            raise SilenceError(asked)
        del self.unanswered[0]
        if line.startswith("{"):
            return json.dumps({"id": json.loads(line)["id"], "exits": [0]})
        return "ack" if line == "ackReset" else "false"


async def test_no_follow_queues_behind_repeats_to_a_slow_firmware():
    line = SlowLine()
    driver = JsonDriver(line, (0, 90, 180, 270))
    for _ in range(3):
        await driver.sense()
        await driver.follow(0)
    assert line.queued_before_follow == [0, 0, 0]


async def test_a_slow_mms_firmware_may_answer_every_greeting():
    assert (await MmsDriver(SlowLine(), lambda _: False).sense()).exits == [0, 90, 270]
