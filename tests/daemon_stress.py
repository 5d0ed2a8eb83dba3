"""These put a real daemon on loopback under stress. The tests do so briefly, and `make bench` at length."""

import random
import re
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from socket import create_connection

import msgpack
import psutil

from tests.frames import MALFORMED, depart, read
from tests.programs import NodeProcess


def kill_under_load(store, rounds):
    """Kill a busy daemon in each round. Count the rounds that lost an acknowledged visit, and that doubled one."""
    draw, acknowledged, lost, doubled = random.Random(0), 0, 0, 0
    for _ in range(rounds + 1):
        with closing(NodeProcess("--store", store)) as node:
            held = sum(node.ask(read())["n"])
            lost += held < acknowledged
            # These repeat the visits that the kill left unanswered.
            in_flight = range(acknowledged + 1, acknowledged + 25)
            for seq in in_flight:
                held = sum(node.ask(depart(seq=seq))["n"])
            doubled += held != in_flight[-1]
            acknowledged = in_flight[-1]

            socket, sent, kill_at = node.connect(), acknowledged, acknowledged + draw.randint(1, 30)
            while acknowledged < kill_at:
                while sent < acknowledged + 16:
                    socket.send(depart(seq=(sent := sent + 1)))
                acknowledged = sum(msgpack.unpackb(socket.recv())["n"])
            node.process.kill()
            node.process.wait()
            while socket.poll(0):
                acknowledged = sum(msgpack.unpackb(socket.recv())["n"])
    return lost, doubled


def bombard(store, messages):
    """Send a daemon bad messages. Return whether its state is unchanged, and the MiB by which it grew."""
    draw = random.Random(0)
    with closing(NodeProcess("--store", store, stderr=subprocess.DEVNULL)) as node:
        before, process = node.ask(depart()), psutil.Process(node.process.pid)
        began = process.memory_info().rss
        for number in range(messages):
            if number % 500 == 0:  # past the size at which ZeroMQ hangs up
                with closing(node.connect()) as socket:
                    socket.linger = 1000
                    socket.send(bytes(draw.randint(70_000, 2_000_000)))
                continue
            frames = draw.choice(
                [
                    [draw.choice(MALFORMED)[0]],
                    [draw.randbytes(draw.randint(0, 200))],
                    [bytes(draw.randint(16_385, 60_000))],
                    [depart(seq=2), *[bytes(draw.randint(0, 16_000))] * draw.randint(1, 20)],
                ]
            )
            assert node.ask(*frames)["op"] == "refused"
        return node.ask(read()) == before, (process.memory_info().rss - began) / 2**20


def flood(frame_bytes, rounds):
    """Send a daemon messages that go on for 240 MB, and return the MiB that its peak memory grew. It must serve on."""
    ready = b"\x05READY\x0bSocket-Type\0\0\0\x06DEALER"
    greeting = (
        b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0") + bytes([4, len(ready)]) + ready
    )
    header = bytes([1, frame_bytes]) if frame_bytes < 256 else b"\x03" + frame_bytes.to_bytes(8, "big")
    frames = (header + bytes(frame_bytes)) * (240_000 // (len(header) + frame_bytes))
    with closing(NodeProcess("--no-store")) as node:

        def peak_kib():
            return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{node.process.pid}/status").read_text())[1])

        before, began = node.ask(depart()), peak_kib()
        for _ in range(rounds):
            port = int(node.address.rpartition(":")[2])
            with (
                create_connection(("127.0.0.1", port), timeout=60) as client,
                client.makefile("rb") as replies,
            ):
                client.sendall(greeting)
                assert b"READY" in replies.read(64 + 8)  # else the daemon hangs up for another reason
                with suppress(ConnectionError):
                    for _ in range(1000):
                        client.sendall(frames)
                        if peak_kib() - began > 300 * 1024:
                            break
        assert node.ask(read()) == before
        return (peak_kib() - began) / 1024
