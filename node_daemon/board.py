"""A daemon takes three things from the board that it runs on: its bundle, its MAC address and systemd's watchdog."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from node_daemon.access import Access
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import SECRET_FILE, NodeBundle, parse_secret, parse_settings


def read_bundle(folder: Path) -> tuple[NodeBundle, Access]:
    settings, secret = folder / "node.json", folder / SECRET_FILE
    bundle = parse_settings(NodeBundle, settings.read_bytes(), settings)
    key = parse_secret(secret.read_bytes(), secret.stat().st_mode, secret)
    return bundle, Access(frozenset(bundle.operators), frozenset(bundle.robots), key)


def eui64_from_mac(interfaces: Path = Path("/sys/class/net")) -> EUI64:
    """Derive an EUI-64 by putting FF:FE into the MAC address of the first interface by name, Wi-Fi before the rest.

    Wi-Fi comes first so that plugging in a USB Ethernet adapter does not change who the board is.
    """
    for each in sorted(interfaces.glob("*"), key=lambda path: (not (path / "wireless").exists(), path.name)):
        with suppress(OSError, ValueError):
            mac = bytes.fromhex((each / "address").read_text().strip().replace(":", ""))
            if len(mac) == 6 and any(mac) and (each / "device").exists():
                return EUI64(mac[:3] + b"\xff\xfe" + mac[3:])
    raise InputError("this machine shows no MAC address to derive an EUI-64 from; give --eui64")


def notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):  # this is how systemd writes an abstract socket
            address = "\0" + address[1:]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def watchdog_interval_s() -> float | None:
    """Return how often to notify systemd's watchdog, which is twice within its timeout, or None if there is none."""
    timeout_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
    return timeout_s / 2 if timeout_s else None
