"""Finding nodes' addresses by DNS-SD. An address says nothing of health: a dead node resolves from the cache."""

import asyncio
from contextlib import suppress
from typing import Any

from zeroconf import DNSQuestionType, IPVersion
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import SERVICE_TYPE

_ASK_AGAIN_S = 1.2  # zeroconf's own pauses grow too long for a lossy network


class Mdns:
    """Opens no socket until it is first asked."""

    def __init__(self, timeout_s: float = 8.0) -> None:
        self.timeout_s = timeout_s
        self._opened: AsyncZeroconf | None = None

    @property
    def _zeroconf(self) -> AsyncZeroconf:
        self._opened = self._opened or AsyncZeroconf(ip_version=IPVersion.V4Only)
        return self._opened

    async def resolve(self, node: EUI64) -> list[str]:
        return await self._addresses(f"{node.hex()}.{SERVICE_TYPE}", self.timeout_s)

    async def browse(self, seconds: float) -> list[tuple[EUI64, str]]:
        """Every node that is heard of in this time, once for each of its addresses."""
        lookups: dict[str, asyncio.Task[list[str]]] = {}

        def heard(name: str, **_: Any) -> None:
            if name not in lookups:
                lookups[name] = asyncio.create_task(self._addresses(name, seconds))

        async with AsyncServiceBrowser(self._zeroconf.zeroconf, SERVICE_TYPE, handlers=[heard]):
            await asyncio.sleep(seconds)
        found = []
        for name, lookup in lookups.items():
            addresses = await lookup
            with suppress(InputError):  # not one of ours
                found += [(EUI64.parse(name[:16]), address) for address in addresses]
        return found

    async def _addresses(self, name: str, timeout_s: float) -> list[str]:
        service = AsyncServiceInfo(SERVICE_TYPE, name)
        for attempt in range(max(1, round(timeout_s / _ASK_AGAIN_S))):
            # A node multicasts a record once a second at most, but answers a direct question at once.
            question = DNSQuestionType.QM if attempt % 3 == 2 else DNSQuestionType.QU
            if await service.async_request(self._zeroconf.zeroconf, 1000 * _ASK_AGAIN_S, question):
                return [f"tcp://{host}:{service.port}" for host in service.parsed_addresses(IPVersion.V4Only)]
        return []

    async def close(self) -> None:
        if self._opened:
            await self._opened.async_close()
