"""A robot finds nodes' addresses by DNS-SD. An address says nothing of health: a dead node stays in the cache.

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

_A, _PTR, _SRV = 1, 12, 33  # the types of DNS record
_CLASS_IN = 1
_QUERY_FLAGS = 0
_RENAMINGS = ("", "-2", "-3")  # what mDNS makes of a name while other boards hold it


class Candidate(NamedTuple):
    node: EUI64
    address: str
    is_renamed: bool


class Mdns:
    """This client opens no socket until it is first asked."""

    def __init__(self) -> None:
        self._opened: list[AsyncZeroconf] = []
        self._query_id = 0

    async def ask(self, node: EUI64 | None) -> None:
        """Ask for the addresses of one node, or of all. The answers show in `candidates` as they come."""
        with suppress(OSError, RuntimeError):  # there is no network just now
            for unicast in (True, False)[len(self._opened) :]:  # those that are not open yet
                self._opened.append(AsyncZeroconf(ip_version=IPVersion.V4Only, unicast=unicast))
                await self._opened[-1].zeroconf.async_wait_for_start()
        self._query_id = self._query_id % 0xFFFF + 1  # a responder ignores a packet that equals the last one
        names, record_type = (_names(node), _SRV) if node else ([SERVICE_TYPE], _PTR)
        for each in self._opened:
            query = DNSOutgoing(_QUERY_FLAGS, multicast=not each.zeroconf.unicast, id_=self._query_id)
            for name in names:
                query.add_question(DNSQuestion(name, record_type, _CLASS_IN))
            each.zeroconf.async_send(query)

    def candidates(self, node: EUI64 | None) -> set[Candidate]:
        """Return the addresses that have been heard so far for one node, or for all."""
        pointers = (each for each in self._records(SERVICE_TYPE, _PTR) if isinstance(each, DNSPointer))
        found = set()
        for name in _names(node) if node else {pointer.alias for pointer in pointers}:
            with suppress(InputError):  # not one of ours
                eui64 = EUI64.parse(name[:16])
                is_renamed = name != service_name(eui64)
                found |= {Candidate(eui64, address, is_renamed) for address in self._addresses(name)}
        return found

    def _addresses(self, name: str) -> Iterator[str]:
        for service in self._records(name, _SRV):
            if isinstance(service, DNSService):
                for host in self._records(service.server, _A):
                    if isinstance(host, DNSAddress):
                        yield f"tcp://{socket.inet_ntoa(host.address)}:{service.port}"

    def _records(self, name: str, record_type: int) -> Iterator[DNSRecord]:
        for each in self._opened:
            yield from each.zeroconf.cache.get_all_by_details(name, record_type, _CLASS_IN)

    async def close(self) -> None:
        """Close the sockets. The next question opens new ones, on the addresses that the computer has then."""
        while self._opened:
            await self._opened.pop().async_close()


def _names(node: EUI64) -> list[str]:
    return [service_name(node, renaming) for renaming in _RENAMINGS]
