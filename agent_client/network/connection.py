"""One DEALER socket to one node, on the running asyncio loop.

A ZeroMQ descriptor signals only that something changed, and a send can swallow that signal, so the socket is
pumped before anybody waits on it.
"""

import asyncio
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

import zmq

from agent_client.link import NodeError
from node_daemon.protocol.codec import decode_reply
from node_daemon.protocol.errors import InputError, ProtocolError
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES, Reply

_EAGER_WAIT_MS = 1
_STALLED_MS = 3000
_NOBLOCK, _READABLE, _WRITABLE = int(zmq.NOBLOCK), int(zmq.POLLIN), int(zmq.POLLOUT)


class Keys(NamedTuple):
    secret: bytes
    source: str
    """The secret's file, for messages."""
    node: str
    """The node's public key."""

    def __repr__(self) -> str:
        return f"Keys(from {self.source})"


class Connection:
    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        address: str,
        keys: Keys | None,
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
        self._address, self._keys, self._refusals = address, keys, None
        if keys:
            self._socket.curve_secretkey, self._socket.curve_publickey = (
                keys.secret,
                zmq.curve_public(keys.secret),
            )
            self._socket.curve_serverkey = keys.node.encode()
            # TCP waits ever longer to resend on a lossy or vanished link. A fresh connection does better.
            self._socket.connect_timeout = self._socket.tcp_maxrt = self._socket.handshake_ivl = _STALLED_MS
            self._refusals = self._socket.get_monitor_socket(
                zmq.EVENT_HANDSHAKE_FAILED_AUTH, f"inproc://{uuid4()}"
            )
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self._close_sockets()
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
            answer = await reply
        finally:
            deadline.cancel()
            del self.pending[request_id]
            self._unsent.pop(request_id, None)
        if answer is None and self._keys and self._refusals and self._refusals.poll(0):
            raise NodeError(
                f"the node at {self._address} refused the key in {self._keys.source}: it is not listed there, "
                "or has been revoked"
            )
        return answer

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
        self._close_sockets()

    def _close_sockets(self) -> None:
        if self._refusals:
            self._socket.disable_monitor()
            self._refusals.close(0)
        self._socket.close()
