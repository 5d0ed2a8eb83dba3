"""The finder reaches the daemons of a site, whichever of their addresses work and whichever boards hold them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import ifaddr

from agent_client.network.connection import Keys
from agent_client.network.mdns import Candidate, Mdns
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import SECRET_FILE, RobotBundle, parse_secret

_Answer = TypeVar("_Answer")
_POLL_S = 0.02
_QUERY_AGAIN_S = 0.5


@dataclass(frozen=True)
class Found(Generic[_Answer]):
    node: EUI64
    address: str
    route: str
    """Give this endpoint to the link in place of the address, so that it speaks with the node's key."""
    answer: _Answer


class Finder:
    def __init__(self, folder: Path, bundle: RobotBundle, transport: ZmqTransport) -> None:
        self._bundle = bundle
        self._transport = transport
        self.mdns = Mdns()
        self._known = {EUI64.parse(node.eui64): node for node in bundle.nodes}
        self._own_addresses = _own_addresses()
        self._secret_file = file = folder / SECRET_FILE
        self._secret = b""
        if bundle.unlisted_key or any(node.key for node in bundle.nodes):
            self._secret = parse_secret(file.read_bytes(), file.stat().st_mode, file)

    async def search(
        self,
        node: EUI64 | None,
        ask: Callable[[EUI64, str], Awaitable[_Answer | None]],
        is_enough: Callable[[list[Found[_Answer]], float], bool],
        deadline_s: float,
        may_try: Callable[[Candidate, float], bool] = lambda *_: True,
        likely: Iterable[Candidate] = (),
    ) -> list[Found[_Answer]]:
        """Ask at each address of one node, or of all, as soon as it is heard of. No silent one delays another.

        Return the answers once `is_enough` says so, or at the deadline. It and `may_try` also get the seconds spent.
        """
        found: list[Found[_Answer]] = []
        tasks: dict[tuple[EUI64, str], asyncio.Task[None]] = {}
        candidates = listed = {*likely, *self._static_addresses(node)}
        uses_mdns = self._bundle.mdns and not (node and self._static_addresses(node))
        next_query_s = _QUERY_AGAIN_S if node and listed else 0.0  # a likely address gets a head start
        clock = asyncio.get_running_loop().time
        began_s = clock()

        async def ask_at(node: EUI64, address: str) -> None:
            endpoint = self._endpoint(node, address)
            if (answer := await ask(node, endpoint)) is not None:
                found.append(Found(node, address, endpoint, answer))

        try:
            while (spent_s := clock() - began_s) < deadline_s and not is_enough(found, spent_s):
                await self._reconnect_if_moved()
                if uses_mdns:
                    if spent_s >= next_query_s:
                        await self.mdns.ask(node)
                        next_query_s = spent_s + (_QUERY_AGAIN_S if node else 2 * _QUERY_AGAIN_S)
                    candidates = listed | self.mdns.candidates(node)
                for each in candidates:
                    if (each.node, each.address) not in tasks and may_try(each, spent_s):
                        tasks[each.node, each.address] = asyncio.create_task(ask_at(each.node, each.address))
                if running := _still_running(tasks.values()):
                    await asyncio.wait(running, timeout=_POLL_S)
                elif uses_mdns:
                    await asyncio.sleep(_POLL_S)
                else:
                    break
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)
        return found

    def _static_addresses(self, node: EUI64 | None) -> set[Candidate]:
        """Return the addresses that the bundle gives for one node, or for all."""
        known = self._known if node is None else {node: self._known.get(node)}
        return {Candidate(eui, each.address, False) for eui, each in known.items() if each and each.address}

    def _endpoint(self, node: EUI64, address: str) -> str:
        """Return the name under which the link reaches this address with the node's key, if it has one."""
        known = self._known.get(node)
        key = known.key if known else self._bundle.unlisted_key
        if not key:
            return address
        return self._transport.secure(address, Keys(self._secret, str(self._secret_file), key), str(node))

    async def _reconnect_if_moved(self) -> None:
        """Close the sockets if this computer's addresses have changed, since they stay bound to a lost one."""
        if (addresses := _own_addresses()) != self._own_addresses:
            self._own_addresses = addresses
            self._transport.close_idle()
            await self.mdns.close()


def _still_running(tasks: Collection[asyncio.Task[None]]) -> list[asyncio.Task[None]]:
    """Return the tasks that are not done, or raise the error of one that has failed."""
    for task in tasks:
        if task.done():
            task.result()
    return [task for task in tasks if not task.done()]


def _own_addresses() -> set[object]:
    return {each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips if each.is_IPv4}
