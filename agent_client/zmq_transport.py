"""The link's transport over ZeroMQ: a connection per node, in a bounded cache."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable
from typing import Self

import zmq

from agent_client.network.connection import Connection, Keys
from node_daemon.protocol.messages import Reply


class ZmqTransport:
    """Serves one `Link`, which any number of robots on the same loop may share."""

    def __init__(self, max_connections: int = 32, eager: bool = True) -> None:
        """`eager` holds the loop for up to 1 ms while a node on this machine answers."""
        self.exchanged_bytes = 0
        self._eager = eager
        self._secured: dict[str, tuple[str, Keys | None]] = {}
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, self._context.get(zmq.SOCKET_LIMIT))
        self._max_connections = max_connections
        self._connections: OrderedDict[str, Connection] = OrderedDict()

    def secure(self, address: str, keys: Keys, label: str) -> str:
        """A name for the address, under which it is spoken to with these keys. Several boards may claim one address."""
        self._secured[route := f"{address} ({label})"] = address, keys
        return route

    def hang_up(self) -> None:
        """On every idle connection."""
        for route in [route for route, each in self._connections.items() if not each.pending]:
            self._connections.pop(route).close()

    def exchange(
        self, address: str, request_id: int, frame: bytes, timeout_s: float
    ) -> Awaitable[Reply | None]:
        if address in self._connections:
            self._connections.move_to_end(address)
        else:
            self._make_room()
            self._connections[address] = Connection(
                self._context, *self._secured.get(address, (address, None)), self._eager, self._count
            )
        return self._connections[address].exchange(request_id, self._count(frame), timeout_s)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def _count(self, frame: bytes) -> bytes:
        self.exchanged_bytes += len(frame)
        return frame

    def _make_room(self) -> None:
        """Close the idle connections that were used longest ago. Busy ones are bounded by the robots."""
        while len(self._connections) >= self._max_connections:
            idle = next((address for address, each in self._connections.items() if not each.pending), None)
            if idle is None:
                return
            self._connections.pop(idle).close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for connection in self._connections.values():
            connection.close()
        self._context.term()
