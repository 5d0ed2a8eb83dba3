"""The link's transport over ZeroMQ: a DEALER per node, in a bounded cache, on the running asyncio loop.

A ZeroMQ descriptor signals only that something changed, and a send can swallow that signal, so every use of
a socket ends in `_pump`.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Self

import zmq

from node_daemon.protocol.codec import decode_reply
from node_daemon.protocol.errors import InputError, ProtocolError
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES, Reply

_EAGER_WAIT_MS = 1
_NOBLOCK, _READABLE, _WRITABLE = int(zmq.NOBLOCK), int(zmq.POLLIN), int(zmq.POLLOUT)


class _Connection:
    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        address: str,
        eager: bool,
        count: Callable[[bytes], bytes],
    ) -> None:
        self._count = count
        self._eager = eager and address.startswith(("ipc://", "tcp://127."))
        self._socket = context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.immediate = 1  # else every try waits for a node that is down, and all arrive later
        self._socket.rcvtimeo = _EAGER_WAIT_MS
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.ipv6 = "[" in address
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self._socket.close()
            raise InputError(
                f"{address!r} is not a node's address: write tcp://HOST:PORT or ipc://PATH"
            ) from error
        self.pending: dict[int, asyncio.Future[Reply | None]] = {}
        self._unsent: dict[int, bytes] = {}
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._socket.fileno(), self._pump)

    async def exchange(self, request_id: int, frame: bytes, timeout_s: float) -> Reply | None:
        self._unsent[request_id] = frame
        self._send()
        if self._eager and not self.pending and not self._unsent and (prompt := self._catch(request_id)):
            return prompt
        reply: asyncio.Future[Reply | None] = self._loop.create_future()
        self.pending[request_id] = reply
        deadline = self._loop.call_later(timeout_s, self._settle, request_id, None)
        self._pump()
        try:
            return await reply
        finally:
            deadline.cancel()
            del self.pending[request_id]
            self._unsent.pop(request_id, None)

    def _catch(self, request_id: int) -> Reply | None:
        """A node on this machine often answers in less time than a trip through the event loop takes."""
        try:
            reply_id, reply = decode_reply(self._count(self._socket.recv()))
        except zmq.Again:
            return None
        return reply if reply_id == request_id else None

    def _pump(self) -> None:
        while True:
            events = int(self._socket.get(zmq.EVENTS))
            if events & _READABLE:
                self._receive()
            elif events & _WRITABLE and self._unsent:
                self._send()
            else:
                return

    def _send(self) -> None:
        request_id = next(iter(self._unsent))
        try:
            self._socket.send(self._unsent[request_id], _NOBLOCK)
        except zmq.Again:  # not connected yet
            return
        del self._unsent[request_id]

    def _receive(self) -> None:
        try:
            self._settle(*decode_reply(self._count(self._socket.recv(_NOBLOCK))))
        except ProtocolError as error:
            self._settle(error.request_id, error)

    def _settle(self, request_id: int | None, result: Reply | ProtocolError | None) -> None:
        future = None if request_id is None else self.pending.get(request_id)
        if future is None or future.done():
            return  # a repeat, or the answer to a request that was given up
        if isinstance(result, ProtocolError):
            future.set_exception(result)
        else:
            future.set_result(result)

    def close(self) -> None:
        self._loop.remove_reader(self._socket.fileno())
        self._socket.close()


class ZmqTransport:
    """Serves one `Link`, which any number of robots on the same loop may share."""

    def __init__(self, max_connections: int = 32, eager: bool = True) -> None:
        """`eager` holds the loop for up to 1 ms while a node on this machine answers."""
        self.exchanged_bytes = 0
        self._eager = eager
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, self._context.get(zmq.SOCKET_LIMIT))
        self._max_connections = max_connections
        self._connections: OrderedDict[str, _Connection] = OrderedDict()

    def exchange(
        self, address: str, request_id: int, frame: bytes, timeout_s: float
    ) -> Awaitable[Reply | None]:
        if address in self._connections:
            self._connections.move_to_end(address)
        else:
            self._make_room()
            self._connections[address] = _Connection(self._context, address, self._eager, self._count)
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
