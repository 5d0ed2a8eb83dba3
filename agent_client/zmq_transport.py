"""A link's transport over ZeroMQ keeps one connection per node, in a bounded cache."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager

import zmq

from agent_client.network.connection import Connection, Keys
from node_daemon.protocol.messages import Reply


class ZmqTransport(AbstractAsyncContextManager["ZmqTransport"]):
    """A transport serves one `Link`, which any number of robots on the same loop may share."""

    def __init__(self, max_connections: int = 32, eager: bool = True) -> None:
        """With `eager`, block the loop for up to 1 ms while a node on this machine answers."""
        self.exchanged_bytes = 0
        self._eager = eager
        self._secured: dict[str, tuple[str, Keys | None]] = {}  # the address and keys of each endpoint
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, self._context.get(zmq.SOCKET_LIMIT))
        self._max_connections = max_connections
        self._connections: OrderedDict[str, Connection] = OrderedDict()  # the one used longest ago is first

    def secure(self, address: str, keys: Keys, label: str) -> str:
        """Return an endpoint: a name for the address with these keys, since several boards may claim one address."""
        endpoint = f"{address} ({label})"
        self._secured[endpoint] = address, keys
        return endpoint

    def close_idle(self, keep: int = 0) -> None:
        """Close idle connections, the oldest first, until only `keep` are open. The robots bound the busy ones."""
        while len(self._connections) > keep:
            idle = next((address for address, each in self._connections.items() if not each.pending), None)
            if idle is None:
                return
            self._connections.pop(idle).close()

    def exchange(
        self, address: str, request_id: int, frame: bytes, timeout_s: float
    ) -> Awaitable[Reply | None]:
        if address in self._connections:
            self._connections.move_to_end(address)
        else:
            self.close_idle(keep=self._max_connections - 1)
            target, keys = self._secured.get(address, (address, None))
            socket = self._context.socket(zmq.DEALER)
            self._connections[address] = Connection(socket, target, keys, self._eager, owner=self)
        self.exchanged_bytes += len(frame)
        return self._connections[address].exchange(request_id, frame, timeout_s)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def __aexit__(self, *_: object) -> None:
        for connection in self._connections.values():
            connection.close()
        self._context.term()
