"""Lines of text go to and from a robot's firmware, over standard input and output or a serial port, with deadlines."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import serial

from agent_client.drivers.interface import GoneError, SilenceError
from node_daemon.protocol.errors import InputError

MAX_LINE_BYTES = 16 * 1024
_MAX_QUEUED_LINES = 1000
_REOPEN_EVERY_S = 0.1


class _SerialPort:
    """This port may vanish for a moment, as that of a board with USB of its own does when it reboots."""

    def __init__(self, device: str, baud: int, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        try:
            self._serial = serial.Serial(device, baud, write_timeout=timeout_s, exclusive=True)
        except (serial.SerialException, ValueError) as error:
            raise InputError(f"cannot use the serial port {device}: {error}") from error

    def read(self) -> bytes:
        """Block until there is something. Return nothing if the port has stayed away for the whole timeout."""
        deadline_s = None
        while deadline_s is None or time.monotonic() < deadline_s:
            try:
                if not self._serial.is_open:
                    self._serial.open()
                return self._serial.read(max(1, self._serial.in_waiting))
            except OSError:
                self._serial.close()
                deadline_s = deadline_s or time.monotonic() + self._timeout_s
                time.sleep(_REOPEN_EVERY_S)
        return b""

    def write(self, data: bytes) -> None:
        # A failed write is a lost line like any other. TypeError comes of pyserial having no lock against closing.
        with suppress(OSError, TypeError):
            self._serial.write(data)


class Lines:
    """This class reads in a thread, because neither a serial port nor standard input works with every event loop."""

    def __init__(self, read: Callable[[], bytes], write: Callable[[bytes], object], timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._write = write
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()  # None marks the end
        self._room = threading.Semaphore(_MAX_QUEUED_LINES)
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(read, loop), daemon=True).start()

    @classmethod
    def standard(cls, timeout_s: float) -> Self:
        stdin, stdout = sys.stdin.fileno(), sys.stdout.fileno()
        return cls(lambda: os.read(stdin, 4096), lambda data: os.write(stdout, data), timeout_s)

    @classmethod
    def serial(cls, device: str, baud: int, timeout_s: float) -> Self:
        port = _SerialPort(device, baud, timeout_s)
        return cls(port.read, port.write, timeout_s)

    def send(self, line: str) -> None:
        try:
            self._write(line.encode() + b"\n")
        except OSError as error:
            raise GoneError(f"the robot has gone: {error}") from error

    async def receive(self, asked: str, deadline_s: float) -> str:
        """Return the next line that is not blank. `asked` names the request in errors."""
        try:
            async with asyncio.timeout_at(deadline_s):
                line = await self._lines.get()
        except TimeoutError:
            raise SilenceError(f"the robot did not answer `{asked}` within {self.timeout_s:g} s") from None
        self._room.release()
        if line is None:
            self._lines.put_nowait(None)
            raise GoneError(f"the robot closed the connection, while `{asked}` was unanswered")
        return line

    def deadline(self, share: float = 1) -> float:
        """Return the time on the event loop's clock at which this share of the timeout will have passed."""
        return asyncio.get_running_loop().time() + share * self.timeout_s

    def _listen(self, read: Callable[[], bytes], loop: asyncio.AbstractEventLoop) -> None:
        """Split what is read into lines, and queue them for the event loop. Pause while the queue is full."""

        def hand_over(item: str | None) -> None:
            self._room.acquire()
            with suppress(RuntimeError):  # the program is ending
                loop.call_soon_threadsafe(self._lines.put_nowait, item)

        rest = b""
        with suppress(OSError):
            while chunk := read():
                *whole, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
                for line in filter(bytes.strip, whole):
                    hand_over(line[-MAX_LINE_BYTES:].decode("utf-8-sig", errors="replace").strip())
                rest = rest[-MAX_LINE_BYTES:]  # a reply may yet end a long run of noise
        hand_over(None)
