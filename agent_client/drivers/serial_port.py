"""A serial port that may vanish for a moment, as that of a board with USB of its own does when it reboots."""

import time
from contextlib import suppress

import serial

from node_daemon.protocol.errors import InputError

_RETRY_S = 0.1


class Port:
    def __init__(self, device: str, baud: int, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        try:
            self._serial = serial.Serial(device, baud, write_timeout=timeout_s, exclusive=True)
        except (serial.SerialException, ValueError) as error:
            raise InputError(f"cannot use the serial port {device}: {error}") from error

    def read(self) -> bytes:
        """Blocks until there is something. Nothing means that the port has stayed away for the whole timeout."""
        deadline_s = None
        while deadline_s is None or time.monotonic() < deadline_s:
            try:
                if not self._serial.is_open:
                    self._serial.open()
                return self._serial.read(max(1, self._serial.in_waiting))
            except OSError:
                self._serial.close()
                deadline_s = deadline_s or time.monotonic() + self._timeout_s
                time.sleep(_RETRY_S)
        return b""

    def write(self, data: bytes) -> None:
        # It is lost like any other line. pyserial has no lock against closing.
        with suppress(OSError, TypeError):
            self._serial.write(data)
