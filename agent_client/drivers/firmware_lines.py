"""Lines of text go to and from a robot's firmware, over standard input and output or a serial port, with deadlines."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from typing_extensions import Self

from agent_client.drivers.interface import GoneError, SilenceError
from agent_client.drivers.serial_port import SerialPort

MAX_LINE_BYTES = 16 * 1024
RECONNECTED = "\n"
"""This is received in place of a line when the link is back after a drop, in which any line may have been lost."""
_MAX_QUEUED_LINES = 1000
_LINK_POLL_S = 0.02
_CLOSE_S = 1
_Read = Callable[[], bytes | None]


class Lines:
    """This class reads in a thread, because neither a serial port nor standard input works with every event loop."""

    def __init__(
        self, read: _Read, write: Callable[[bytes], object], timeout_s: float, port: SerialPort | None = None
    ) -> None:
        self.timeout_s = timeout_s
        self.port = port
        self._write = write
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()  # None marks the end
        self._why_ended = "the robot closed the connection"
        self._room = threading.Semaphore(_MAX_QUEUED_LINES)
        loop = asyncio.get_running_loop()
        self._listener = threading.Thread(target=self._listen, args=(read, loop), daemon=True)
        self._listener.start()

    @classmethod
    def standard(cls, timeout_s: float) -> Self:
        stdin, stdout = sys.stdin.fileno(), sys.stdout.fileno()
        return cls(lambda: os.read(stdin, 4096), lambda data: os.write(stdout, data), timeout_s)

    @classmethod
    def serial(cls, name: str, baud: int, timeout_s: float) -> Self:
        """Open a device, or one of pyserial's URLs, such as socket://HOST:PORT."""
        port = SerialPort(name, baud, timeout_s)
        return cls(port.read, port.write, timeout_s, port)

    def close(self) -> None:
        """Leave the port to other programs."""
        if self.port:
            self.port.is_closing = True
            self._listener.join(_CLOSE_S)

    async def wait_for_link(self) -> None:
        """Wait while the port is being opened again, since a line that is sent meanwhile is lost."""
        while self.port and self.port.is_reconnecting:
            await asyncio.sleep(_LINK_POLL_S)

    def send(self, line: str) -> None:
        try:
            self._write(line.encode() + b"\n")
        except OSError as error:
            raise GoneError(f"the robot has gone: {error}") from error

    async def receive(self, asked: str, deadline_s: float) -> str:
        """Return the next line that is not blank, or RECONNECTED. `asked` names the request in errors."""
        if self.port:
            self.port.expect_line()
        line = await self._next_line(asked, deadline_s)
        self._room.release()
        if line is None:
            self._lines.put_nowait(None)
            raise GoneError(f"{self._why_ended}, while `{asked}` was unanswered")
        if self.port and line != RECONNECTED:
            self.port.note_line()
        return line

    def deadline(self, share: float = 1) -> float:
        """Return the time on the event loop's clock at which this share of the timeout will have passed."""
        return asyncio.get_running_loop().time() + share * self.timeout_s

    async def _next_line(self, asked: str, deadline_s: float) -> str | None:
        # `wait_for` would not do: before Python 3.12 it swallows a cancellation that comes together with a line.
        if not self._lines.empty():
            return self._lines.get_nowait()
        getting = asyncio.create_task(self._lines.get())
        try:
            await asyncio.wait([getting], timeout=deadline_s - self.deadline(share=0))
        finally:
            getting.cancel()
        if getting.done():
            return getting.result()
        raise SilenceError(f"the robot did not answer `{asked}` within {self.timeout_s:g} s")

    def _listen(self, read: _Read, loop: asyncio.AbstractEventLoop) -> None:
        """Split what is read into lines, and queue them for the event loop. Pause while the queue is full."""

        def hand_over(item: str | None) -> None:
            self._room.acquire()
            with suppress(RuntimeError):  # the program is ending
                loop.call_soon_threadsafe(self._lines.put_nowait, item)

        rest = b""
        try:
            while (chunk := read()) != b"":
                if chunk is None:
                    rest = b""
                    hand_over(RECONNECTED)
                    continue
                *whole, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
                for line in filter(bytes.strip, whole):
                    hand_over(line[-MAX_LINE_BYTES:].decode("utf-8-sig", errors="replace").strip())
                rest = rest[-MAX_LINE_BYTES:]  # a reply may yet end a long run of noise
        except (GoneError, OSError) as error:
            self._why_ended = str(error)
        hand_over(None)


def with_true_cause(error: SilenceError, port: SerialPort | None) -> SilenceError:
    """Return an error that blames the port instead of the robot, if that is right. Finding out takes some time."""
    if port and (cause := port.explain_silence()):
        return SilenceError(f"no reply came, because {cause}")
    return error
