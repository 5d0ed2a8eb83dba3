"""Running a robot's program against a simulated body, over pipes or a pseudo-terminal."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO

from agent_client.drivers.firmware_lines import MAX_LINE_BYTES
from deploy.rehearsal.simulated_firmware import LineBody

PORT = "{port}"


def play(body: LineBody, command: Sequence[str], step_s: float = 0) -> int:
    """The program's exit status. `{port}` in the command becomes a serial port; without it, pipes are used."""
    if any(PORT in word for word in command):
        return _play_serial(body, command, step_s)
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program,
    ):
        assert program.stdout is not None
        assert program.stdin is not None
        _converse(body, program.stdout, program.stdin, step_s)
    return program.wait()


def _play_serial(body: LineBody, command: Sequence[str], step_s: float) -> int:
    import tty  # absent on Windows

    firmware, port = os.openpty()
    tty.setraw(port)
    with ExitStack() as stack:
        lines = stack.enter_context(os.fdopen(firmware, "rb"))
        replies = stack.enter_context(os.fdopen(os.dup(firmware), "wb", buffering=0))
        answering = threading.Thread(target=_converse, args=(body, lines, replies, step_s), daemon=True)
        answering.start()
        try:
            return subprocess.call([word.replace(PORT, os.ttyname(port)) for word in command])
        finally:
            os.close(port)  # the last end to close, which ends the conversation
            answering.join(5)


def _converse(body: LineBody, lines: IO[bytes], replies: IO[bytes], step_s: float) -> None:
    with suppress(OSError):
        while line := lines.readline(MAX_LINE_BYTES):
            before = body.distance
            if line.strip() and (reply := body.answer(line.decode(errors="replace"))) is not None:
                time.sleep(max(body.distance - before, 0) * step_s)
                replies.write(reply.encode() + b"\n")
                replies.flush()
