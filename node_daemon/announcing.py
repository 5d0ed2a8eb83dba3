"""Nodes are announced by DNS-SD, and again whenever the computer's addresses change.

zeroconf binds to the addresses that exist when it starts, so a change gets a new instance. Registering takes
seconds, so all this runs in a thread of its own.
"""

import asyncio
import logging
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import ifaddr
import zeroconf
from typing_extensions import Self
from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import SERVICE_TYPE, service_name

_log = logging.getLogger(__name__)
_POLL_S = 1.0
_PROBE_MS = 3000
_HOST_TTL_S = 30


class AnnouncedNode(NamedTuple):
    node: EUI64
    name: str
    port: int


class Announcer:
    def __init__(self, offers: Sequence[AnnouncedNode], host: str = "0.0.0.0") -> None:
        """Prepare to announce nodes for the length of a `with` block. They listen on `host`, or 0.0.0.0 for all."""
        self._offers, self._host = offers, host
        self._subject = f"node {offers[0].node} is" if len(offers) == 1 else f"{len(offers)} nodes are"
        self._host_name = f"waycairn-{secrets.token_hex(6)}.local."  # unique, even if boards share an EUI-64
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="announcer", daemon=True)

    def _addresses(self) -> list[str]:
        """Return this computer's IPv4 addresses at which the nodes listen, leaving out loopback."""
        found = (each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips)
        external = {ip for ip in found if isinstance(ip, str) and not ip.startswith("127.")}
        return sorted(ip for ip in external if self._host in ("0.0.0.0", ip))

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if addresses := self._addresses():
                    asyncio.run(self._announce_while_unchanged(addresses))
                    continue
            except (OSError, zeroconf.Error) as error:
                _log.warning("%s not announced yet: %r", self._subject, error)
            self._stopping.wait(_POLL_S)

    async def _announce_while_unchanged(self, addresses: list[str]) -> None:
        """Announce all nodes at these addresses, until the addresses change or the announcer is stopped."""
        async with AsyncZeroconf(interfaces=addresses) as responder:
            services = {announced: self._service(announced, addresses) for announced in self._offers}
            register = partial(responder.async_register_service, allow_name_change=True)
            broadcasts = await asyncio.gather(*map(register, services.values()))
            await asyncio.gather(*broadcasts)
            reclaims = [
                asyncio.create_task(self._reclaim_name(responder, announced, service, addresses))
                for announced, service in services.items()
                if service.name != service_name(announced.node)
            ]
            print(f"{self._subject} announced at {', '.join(addresses)}", flush=True)
            while not self._stopping.is_set() and self._addresses() == addresses:
                await asyncio.sleep(_POLL_S)
            for task in reclaims:
                task.cancel()

    async def _reclaim_name(
        self,
        responder: AsyncZeroconf,
        announced: AnnouncedNode,
        renamed: AsyncServiceInfo,
        addresses: list[str],
    ) -> None:
        """Take the node's usual name once it is free. A spare that boots beside the old board has a temporary one."""
        _log.warning("another board already announces node %s", announced.node)
        with suppress(OSError):  # the addresses have changed, and all this starts again
            while await _is_announced(announced.node, addresses):
                await asyncio.sleep(_PROBE_MS / 1000)
            service = self._service(announced, addresses)
            await responder.async_register_service(service, cooperating_responders=True)
            await responder.async_unregister_service(renamed)
            print(f"node {announced.node} is now the only one of its name", flush=True)

    def _service(self, announced: AnnouncedNode, addresses: list[str]) -> AsyncServiceInfo:
        return AsyncServiceInfo(
            SERVICE_TYPE,
            service_name(announced.node),
            port=announced.port,
            properties={"eui64": str(announced.node), "name": announced.name, "version": VERSION},
            server=self._host_name,
            parsed_addresses=addresses,
            host_ttl=_HOST_TTL_S,
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)


async def _is_announced(node: EUI64, addresses: list[str]) -> bool:
    """Return whether any board answers to the node's usual name. Ask with a new instance, whose cache is empty."""
    async with AsyncZeroconf(interfaces=addresses, unicast=True) as asker:
        return await asker.async_get_service_info(SERVICE_TYPE, service_name(node), _PROBE_MS) is not None
