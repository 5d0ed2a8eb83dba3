"""Reaching the daemons of a site, whichever of their addresses work and whichever boards hold them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import ifaddr

from agent_client.network.connection import Keys
from agent_client.network.mdns import Heard, Mdns
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.site import SECRET_FILE, RobotBundle, parse_secret

_Answer = TypeVar("_Answer")
_LOOK_S, _ASK_AGAIN_S = 0.02, 0.5


class Found(NamedTuple, Generic[_Answer]):
    node: EUI64
    address: str
    route: str
    """What to give the link for an address, so that it speaks with this node's key."""
    answer: _Answer


class Finder:
    def __init__(self, folder: Path, bundle: RobotBundle, transport: ZmqTransport) -> None:
        self._bundle, self._transport, self._mdns = bundle, transport, Mdns()
        self._known = {EUI64.parse(node.eui64): node for node in bundle.nodes}
        self._own_addresses = _own_addresses()
        self._secret_file, self._secret = folder / SECRET_FILE, b""
        if bundle.unlisted_key or any(node.key for node in bundle.nodes):
            file = self._secret_file
            self._secret = parse_secret(file.read_bytes(), file.stat().st_mode, file)

    async def search(
        self,
        node: EUI64 | None,
        ask: Callable[[EUI64, str], Awaitable[_Answer | None]],
        is_enough: Callable[[list[Found[_Answer]], float], bool],
        deadline_s: float,
        may_try: Callable[[Heard, float], bool] = lambda *_: True,
        likely: Iterable[Heard] = (),
    ) -> list[Found[_Answer]]:
        """Ask at each address of one node, or of all, as soon as it is heard of. No silent one delays another.

        `is_enough` and `may_try` also get the seconds since the search began.
        """
        clock, found = asyncio.get_running_loop().time, list[Found[_Answer]]()
        began_s, asking = clock(), dict[tuple[EUI64, str], asyncio.Task[None]]()
        listed = {*likely, *self._static(node)}
        uses_mdns = self._bundle.mdns and not (node and self._static(node))
        ask_at_s = _ASK_AGAIN_S if node and listed else 0.0

        async def ask_at(node: EUI64, address: str) -> None:
            route = self._route(node, address)
            if (answer := await ask(node, route)) is not None:
                found.append(Found(node, address, route, answer))

        try:
            while (spent_s := clock() - began_s) < deadline_s and not is_enough(found, spent_s):
                await self._follow_own_address()
                if uses_mdns and spent_s >= ask_at_s:
                    await self._mdns.ask(node)
                    ask_at_s = spent_s + (_ASK_AGAIN_S if node else 2 * _ASK_AGAIN_S)
                for each in listed | self._mdns.heard(node) if uses_mdns else listed:
                    if each[:2] not in asking and may_try(each, spent_s):
                        asking[each[:2]] = asyncio.create_task(ask_at(each.node, each.address))
                waiting = [task for task in asking.values() if not task.done() or task.result()]
                if not waiting and not uses_mdns:
                    break
                await (asyncio.wait(waiting, timeout=_LOOK_S) if waiting else asyncio.sleep(_LOOK_S))
        finally:
            for task in asking.values():
                task.cancel()
            await asyncio.gather(*asking.values(), return_exceptions=True)
        return found

    def _static(self, node: EUI64 | None) -> set[Heard]:
        known = self._known if node is None else {node: self._known.get(node)}
        return {Heard(eui64, each.address, False) for eui64, each in known.items() if each and each.address}

    def _route(self, node: EUI64, address: str) -> str:
        known = self._known.get(node)
        if key := known.key if known else self._bundle.unlisted_key:
            return self._transport.secure(address, Keys(self._secret, str(self._secret_file), key), str(node))
        return address

    async def _follow_own_address(self) -> None:
        """zeroconf's sockets stay bound to an address that the computer has lost."""
        if (addresses := _own_addresses()) != self._own_addresses:
            self._own_addresses = addresses
            self._transport.hang_up()
            await self._mdns.close()

    async def close(self) -> None:
        await self._mdns.close()


def _own_addresses() -> set[object]:
    return {each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips if each.is_IPv4}
