"""This module starts the product's programs in real processes, forked from a server that has imported them already.

That takes a twentieth of the time that a new Python needs. Use `subprocess` where starting up is the subject.
"""

import multiprocessing
import os
import pkgutil
import runpy
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",  # each child imports the main script again
        "agent_client.cli",
        "agent_client.trial.run",
        "node_daemon.cli",
        "deploy.rehearsal.local_nodes",
        *(f"waycairn.cli.{name}" for name in ("main", "fleet_watch", "rehearse")),
    ]
)


class Forked:
    """This runs a package, or a script's `Path`, with much of the interface of `subprocess.Popen`.

    With `merged`, its errors go to `stdout` too. `patches` are values for the product's constants, by dotted name.
    """

    def __init__(self, program, *arguments, merged=False, patches=None):
        their_input, our_input = os.pipe()
        our_output, their_output = os.pipe()
        their_errors = os.dup(their_output if merged else 2)
        streams = [Connection(each) for each in (their_input, their_output, their_errors)]
        self._process = _CONTEXT.Process(target=_run, args=(program, arguments, streams, patches or {}))
        self._process.start()
        for stream in streams:
            stream.close()
        self.pid = self._process.pid
        self.stdin, self.stdout = os.fdopen(our_input, "w", buffering=1), os.fdopen(our_output)

    def send_signal(self, number):
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def kill(self):
        self._process.kill()
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.stdout.close()
        with suppress(BrokenPipeError):
            self.stdin.close()


def output_of(program, *arguments):
    """Run a program to its end, and return what it printed."""
    with Forked(program, *arguments) as process:
        return process.stdout.read()


def play_forked(body, *arguments):
    """Do as `play` does, for the robot's program with these arguments."""
    with Forked("agent_client", *arguments) as robot:
        with suppress(BrokenPipeError):
            for line in robot.stdout:
                if line.strip() and (reply := body.answer(line)) is not None:
                    print(reply, file=robot.stdin)
        return robot.wait()


def _run(program, arguments, streams, patches):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # even if the tests run under `nohup`
    for name, value in patches.items():
        module, _, constant = name.rpartition(".")
        pkgutil.resolve_name(name)  # fails if there is no such constant
        setattr(sys.modules[module], constant, value)
    sys.argv = [str(program), *map(str, arguments)]
    if isinstance(program, Path):
        runpy.run_path(str(program), run_name="__main__")
    else:
        runpy.run_module(program, run_name="__main__")
