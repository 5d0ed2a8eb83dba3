"""The product's commands, as tests start them."""

import json
import subprocess
import sys
from typing import NamedTuple

import msgpack
import zmq

from node_daemon.typer_app import run_app
from tests.frames import NODE
from waycairn.cli.main import app_for

NODE_COMMAND = [sys.executable, "-m", "node_daemon"]
HARNESS_COMMAND = [sys.executable, "-m", "waycairn"]


def waycairn(*arguments):
    """Runs in this process, which saves the start-up time."""
    argv, sys.argv = sys.argv, ["waycairn", *map(str, arguments)]
    try:
        return run_app(app_for(sys.argv[1:]), "waycairn")
    finally:
        sys.argv = argv


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        (line,) = self.out.splitlines()
        return json.loads(line)

    @property
    def complaint(self):
        """The one line that bad input earns."""
        assert (self.status, self.out) == (2, "")
        (line,) = self.err.splitlines()
        return line


def finish(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


class NodeProcess:
    """A real daemon, and a bare socket to it."""

    def __init__(self, *arguments, eui64=NODE, listen="tcp://127.0.0.1:*", **options):
        command = [*NODE_COMMAND, "--eui64", str(eui64), "--listen", listen, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.address = self.process.stdout.readline().split()[-1]
        self._sockets = []

    def connect(self):
        socket = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger, socket.rcvtimeo = 0, 20_000
        socket.connect(self.address)
        self._sockets.append(socket)
        return socket

    def ask(self, *frames):
        socket = self._sockets[0] if self._sockets else self.connect()
        socket.send_multipart(frames)
        return msgpack.unpackb(socket.recv())

    def close(self):
        for socket in self._sockets:
            socket.close()
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
