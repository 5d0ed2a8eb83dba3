"""Finding nodes' addresses by DNS-SD. An address says nothing of health: a dead node stays in the cache.

Each question is sent twice. One from a port of its own is answered at once, and reaches this process even where
others on the computer listen too. One from the usual port gets its answer through a firewall.
"""

import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from zeroconf import DNSAddress, DNSOutgoing, DNSPointer, DNSQuestion, DNSRecord, DNSService, IPVersion
from zeroconf.asyncio import AsyncZeroconf

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import SERVICE_TYPE, service_name

_A, _PTR, _SRV, _INTERNET, _QUERY = 1, 12, 33, 1, 0
_RENAMINGS = ("", "-2", "-3")  # what mDNS makes of a name while other boards hold it


class Heard(NamedTuple):
    node: EUI64
    address: str
    is_renamed: bool


class Mdns:
    """Opens no socket until it is first asked."""

    def __init__(self) -> None:
        self._opened: list[AsyncZeroconf] = []
        self._asked = 0

    async def ask(self, node: EUI64 | None) -> None:
        """For one node, or for all. The answers show in `heard` as they come."""
        with suppress(OSError, RuntimeError):  # there is no network just now
            for unicast in (True, False)[len(self._opened) :]:
                self._opened.append(AsyncZeroconf(ip_version=IPVersion.V4Only, unicast=unicast))
                await self._opened[-1].zeroconf.async_wait_for_start()
        self._asked = self._asked % 0xFFFF + 1  # a responder ignores a packet that equals the last one
        for each in self._opened:
            query = DNSOutgoing(_QUERY, multicast=not each.zeroconf.unicast, id_=self._asked)
            for name in _names(node) if node else [SERVICE_TYPE]:
                query.add_question(DNSQuestion(name, _SRV if node else _PTR, _INTERNET))
            each.zeroconf.async_send(query)

    def heard(self, node: EUI64 | None) -> set[Heard]:
        pointers = (each for each in self._records(SERVICE_TYPE, _PTR) if isinstance(each, DNSPointer))
        found = set()
        for name in _names(node) if node else {pointer.alias for pointer in pointers}:
            with suppress(InputError):  # not one of ours
                eui64 = EUI64.parse(name[:16])
                found |= {Heard(eui64, each, name != service_name(eui64)) for each in self._addresses(name)}
        return found

    def _addresses(self, name: str) -> Iterator[str]:
        for service in self._records(name, _SRV):
            for host in self._records(service.server, _A) if isinstance(service, DNSService) else ():
                if isinstance(service, DNSService) and isinstance(host, DNSAddress):
                    yield f"tcp://{socket.inet_ntoa(host.address)}:{service.port}"

    def _records(self, name: str, kind: int) -> Iterator[DNSRecord]:
        for each in self._opened:
            yield from each.zeroconf.cache.get_all_by_details(name, kind, _INTERNET)

    async def close(self) -> None:
        """The next question opens new sockets, on the addresses that the computer has then."""
        while self._opened:
            await self._opened.pop().async_close()


def _names(node: EUI64) -> list[str]:
    return [service_name(node, renaming) for renaming in _RENAMINGS]
