"""A serial port, or one of pyserial's URLs, is opened for this program alone, and opened again when its link drops.

One thread reads, closes and reopens the port. Another may write to it meanwhile.
"""

import errno
import logging
import math
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import serial

from agent_client.drivers.interface import GoneError
from node_daemon.protocol.errors import InputError, printable

_POLL_S = 0.1
_NETWORK_URLS = ("socket://", "rfc2217://")
_MEANT_AS_URL = re.compile(r"(socket|rfc2217|tcp):|[\w.-]+:\d+$", re.IGNORECASE)

_log = logging.getLogger(__name__)


class SerialPort:
    def __init__(self, name: str, baud: int, timeout_s: float) -> None:
        self._name = name
        self._timeout_s = timeout_s
        self.is_on_network = name.lower().startswith(_NETWORK_URLS)
        self.is_reconnecting = False
        self.is_closing = False
        self._give_up_at_s = math.inf  # on this connection, if it stays silent
        self._drops = 0  # since the last line came
        try:
            if _MEANT_AS_URL.match(name) and not (
                self.is_on_network and _has_port(name)
            ):  # pyserial is obscure here
                raise ValueError("write a URL as in socket://HOST:PORT")
            self._serial = serial.serial_for_url(
                name, baud, timeout=_POLL_S, exclusive=True, do_not_open=True
            )
            if not self.is_on_network:  # pyserial's RFC 2217 client refuses this setting
                self._serial.write_timeout = timeout_s
            self._open()
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the serial port {name}: {error}") from error

    def read(self) -> bytes | None:
        """Block until there is something. Return None after reconnecting, and nothing once the port is closed."""
        while not self.is_closing:
            try:
                if data := self._serial.read(max(1, self._serial.in_waiting)):
                    return data
                if time.monotonic() > self._give_up_at_s:
                    raise ConnectionError("it has gone silent")
            except OSError as error:
                self._reconnect(error)
                return None
        self._close()
        return b""

    def write(self, data: bytes) -> None:
        # A failed write is a lost line like any other. The odd errors come of pyserial having no lock against closing.
        with suppress(OSError, TypeError, AttributeError, ValueError):
            self._serial.write(data)

    def expect_line(self) -> None:
        """Connect afresh unless a line comes within half the timeout, since TCP does not notice a vanished peer."""
        if self.is_on_network:
            self._give_up_at_s = min(self._give_up_at_s, time.monotonic() + self._timeout_s / 2)

    def note_line(self) -> None:
        self._give_up_at_s = math.inf
        self._drops = 0

    def explain_silence(self) -> str | None:
        """Return a reason for a missing reply that is not the robot's fault, if one is known."""
        if rival := _describe_rival(self._name):
            return rival
        if self.is_reconnecting:
            return f"the link to {self._name} is down"
        if self._drops > 2:
            return f"the link to {self._name} has dropped {self._drops} times; is another program using it?"
        return None

    def _reconnect(self, cause: OSError) -> None:
        """Open the port again, or raise GoneError if it stays away for the whole timeout."""
        self.is_reconnecting = True
        self._drops += 1
        if self._drops == 1:
            _log.warning("reconnecting to %s: %s", self._name, _describe_rival(self._name) or cause)
        deadline_s = time.monotonic() + self._timeout_s
        try:
            self._close()
            while not self.is_closing:
                time.sleep(_POLL_S)
                try:
                    return self._open()
                except (OSError, ValueError) as error:
                    if time.monotonic() > deadline_s:
                        trouble = f"the link to {self._name} has been down for {self._timeout_s:g} s"
                        raise GoneError(f"{trouble}: {error}") from error
        finally:
            self._give_up_at_s = math.inf
            self.is_reconnecting = False

    def _open(self) -> None:
        if rival := _describe_rival(self._name):
            raise OSError(rival)
        try:
            self._serial.open()
        except OSError as error:
            if error.errno in (errno.EBUSY, errno.EAGAIN):
                raise OSError("another program has it open; close any serial monitor") from error
            raise
        self._keep_others_out(True)

    def _close(self) -> None:
        self._keep_others_out(False)
        with suppress(OSError):
            self._serial.close()

    def _keep_others_out(self, is_on: bool) -> None:
        """Have the system refuse the device to other programs. pyserial's own lock stops only those that ask for it."""
        if sys.platform != "win32" and not self.is_on_network:  # Windows never shares a port
            import fcntl
            import termios

            with suppress(OSError):
                fcntl.ioctl(self._serial.fileno(), termios.TIOCEXCL if is_on else termios.TIOCNXCL)


def _has_port(url: str) -> bool:
    try:
        return urlsplit(url).port is not None
    except ValueError:
        return False


def _describe_rival(name: str) -> str | None:
    """Name another process that has the device open. Only Linux tells, and only of the same user's processes."""
    device = Path(os.path.realpath(name))
    if not device.is_char_device():
        return None
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if int(process.name) != os.getpid() and _is_rival(process, device):
                program = printable((process / "comm").read_text(errors="replace").strip())
                return f"{program} (process {process.name}) has the port open, and would take the replies; close it"
    return None


def _is_rival(process: Path, device: Path) -> bool:
    """Tell whether the process has the device open, unless it plays the firmware at a pseudo-terminal's other end."""
    descriptors = {}
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):  # it has just been closed
            descriptors[descriptor.readlink()] = descriptor
    if device.parent.name == "pts" and any(file.name == "ptmx" for file in descriptors):
        return False
    # The name is not enough, since a container has its own /dev/pts/0.
    return device in descriptors and descriptors[device].samefile(device)
