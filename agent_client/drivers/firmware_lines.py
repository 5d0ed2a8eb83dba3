"""Lines to and from a robot's firmware, over standard input and output or a serial port, with deadlines."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from agent_client.drivers.interface import GoneError, SilenceError
from agent_client.drivers.serial_port import Port

MAX_LINE_BYTES = 16 * 1024


class Lines:
    """Reads in a thread, because neither a serial port nor standard input works with every event loop."""

    def __init__(self, read: Callable[[], bytes], write: Callable[[bytes], object], timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._write = write
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._room = threading.Semaphore(1000)
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(read, loop), daemon=True).start()

    @classmethod
    def standard(cls, timeout_s: float) -> Self:
        stdin, stdout = sys.stdin.fileno(), sys.stdout.fileno()
        return cls(lambda: os.read(stdin, 4096), lambda data: os.write(stdout, data), timeout_s)

    @classmethod
    def serial(cls, device: str, baud: int, timeout_s: float) -> Self:
        port = Port(device, baud, timeout_s)
        return cls(port.read, port.write, timeout_s)

    def send(self, line: str) -> None:
        try:
            self._write(line.encode() + b"\n")
        except OSError as error:
            raise GoneError(f"the robot has gone: {error}") from error

    async def receive(self, asked: str, deadline_s: float) -> str:
        """The next line that is not blank. The deadline is on the event loop's clock."""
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
        return asyncio.get_running_loop().time() + share * self.timeout_s

    def _listen(self, read: Callable[[], bytes], loop: asyncio.AbstractEventLoop) -> None:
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
