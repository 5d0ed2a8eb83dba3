"""The example firmware drives through a site's maze under MicroPython, behind a link that fails on demand."""

import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.test_docs import ROOT

# The example serves the protocol. This chassis takes the place of its own, and prints what the wheels do.
PROGRAM = """
import json, sys, time
sys.path.append({examples!r})
import firmware
tags, passages = json.loads({maze!r})

class Chassis(firmware.Chassis):
    def __init__(self):
        self.reach({start}, None, 0)

    def reach(self, node, entry, distance):
        self.node = node
        self._arrive(tags[node], [int(label) for label in passages[node]], entry, distance)

    def set_off(self, heading):
        print(json.dumps([self.tag, heading]))
        self.passage, self.tag, self.ticks = passages[self.node][str(heading)], None, {ticks}

    def steer(self):
        time.sleep(0.01)
        self.ticks -= 1
        if self.ticks == 0:
            self.reach(*self.passage)
        return self.ticks == 0

    def brake(self):
        print('"brake"')

firmware.BUSY_INTERVAL_MS = 50
firmware.serve(Chassis(), firmware.open_link())
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Mouse:
    def __init__(self, ground, ticks=15):
        layout = ground.layout

        def passage(node, label):
            way = layout.exit_labelled(node, label)
            return layout.target[way], layout.label[layout.back[way]], layout.length[way]

        passages = [
            {label: passage(node, label) for label in layout.labels(node)} for node in range(len(layout))
        ]
        maze, examples = json.dumps([ground.labels, passages]), str(ROOT / "docs/examples")
        Path("mouse.py").write_text(
            PROGRAM.format(examples=examples, maze=maze, start=ground.start, ticks=ticks)
        )
        self.port = free_port()
        self.driven = []
        """This has the tag and the exit of each drive, once the mouse is switched off."""

    async def __aenter__(self):
        self._process = await asyncio.create_subprocess_exec(
            "micropython", "mouse.py", str(self.port), stdout=asyncio.subprocess.PIPE
        )
        assert b"listening" in await self._process.stdout.readline()
        return self

    async def __aexit__(self, *_):
        self._process.kill()
        output, _ = await self._process.communicate()
        self.driven += [each for each in map(json.loads, output.splitlines()) if each != "brake"]

    async def next_action(self):
        return json.loads(await self._process.stdout.readline())


@asynccontextmanager
async def relay(port, judge):
    """Give a URL that leads to the port. The async `judge` gets each message, and returns what becomes of it.

    That is a message to pass on, or "cut" to close the connection, or "mute" to leave it open and lose all.
    """
    writers = []

    async def connect(program_reader, program_writer):
        is_mute = False

        async def carry(reader, writer):
            nonlocal is_mute
            with suppress(OSError):
                async for line in reader:
                    fate = "mute" if is_mute else await judge(json.loads(line))
                    is_mute = fate == "mute"
                    if fate == "cut":
                        break
                    if not is_mute:
                        writer.write(json.dumps(fate).encode() + b"\n")
            if not is_mute:
                writer.close()
                program_writer.close()

        writers.append(program_writer)
        try:
            firmware_reader, firmware_writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            program_writer.close()
            return
        writers.append(firmware_writer)
        await asyncio.gather(carry(program_reader, firmware_writer), carry(firmware_reader, program_writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        yield f"socket://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for writer in writers:
            writer.close()


def kind_of(message):
    if "op" in message:
        return message["op"]
    if "exits" in message:
        return "senses"
    return "busy" if "busy" in message else "arrival"


async def run_robot(url, *options):
    """Run the robot's program to its end, and return its exit status and what it said."""
    command = ["-m", "agent_client", "--bundle", "site/bundles/r1", "--serial", url, *map(str, options)]
    program = await asyncio.create_subprocess_exec(sys.executable, *command, stderr=asyncio.subprocess.PIPE)
    _, said = await program.communicate()
    return program.returncode, said.decode()


def visits():
    (journal,) = Path("journals").iterdir()
    return [json.loads(line) for line in journal.read_text().splitlines()[1:]]


def assert_each_decision_was_driven_once(mouse):
    assert mouse.driven == [[visit["tag"], visit["left"]] for visit in visits()[:-1]]
