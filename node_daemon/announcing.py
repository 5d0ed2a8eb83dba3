"""Announcing a node by DNS-SD, again whenever the board's addresses change.

zeroconf binds to the addresses that exist when it starts, so a change gets a new instance. Registering takes
seconds, so all this runs in a thread of its own.
"""

import logging
import secrets
import threading
from typing import Self

import ifaddr
import zeroconf

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import SERVICE_TYPE

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 1.0
_HOST_TTL_S = 30  # how long a robot that missed the announcement of a spare board goes on trying the old one


def own_addresses() -> list[str]:
    found = (each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips)
    return sorted({ip for ip in found if isinstance(ip, str) and not ip.startswith("127.")})


class Announcer:
    def __init__(self, node: EUI64, name: str, host: str, port: int) -> None:
        """`host` is the address that the node listens on, or 0.0.0.0 for all."""
        self._node, self._name, self._host, self._port = node, name, host, port
        self._server = (
            f"waycairn-{secrets.token_hex(6)}.local."  # its own, even if two boards share an EUI-64
        )
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="announcer", daemon=True)

    def _addresses(self) -> list[str]:
        return [address for address in own_addresses() if self._host in ("0.0.0.0", address)]

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if addresses := self._addresses():
                    self._announce_while_unchanged(addresses)
                    continue
            except (OSError, zeroconf.Error) as error:
                _log.warning("cannot announce node %s yet: %r", self._node, error)
            self._stopping.wait(_LOOK_EVERY_S)

    def _announce_while_unchanged(self, addresses: list[str]) -> None:
        service = zeroconf.ServiceInfo(
            SERVICE_TYPE,
            f"{self._node.hex()}.{SERVICE_TYPE}",
            port=self._port,
            properties={"eui64": str(self._node), "name": self._name, "version": VERSION},
            server=self._server,
            parsed_addresses=addresses,
            host_ttl=_HOST_TTL_S,
        )
        with zeroconf.Zeroconf(interfaces=addresses) as responder:
            responder.register_service(service, allow_name_change=True)
            if not service.name.startswith(f"{self._node.hex()}."):
                _log.warning("another board already announces node %s", self._node)
            print(f"node {self._node} is announced at {', '.join(addresses)}", flush=True)
            while not self._stopping.wait(_LOOK_EVERY_S) and self._addresses() == addresses:
                pass

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(5)
