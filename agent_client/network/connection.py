"""A connection is one DEALER socket to one node, on the running asyncio loop.

A ZeroMQ descriptor signals only that something changed, and a send can swallow that signal, so the socket is
pumped before anybody waits on it.
"""

import asyncio
from typing import NamedTuple
from uuid import uuid4

import zmq

from agent_client.link import NodeError, Transport
from node_daemon.protocol.codec import decode_reply
from node_daemon.protocol.errors import InputError, ProtocolError
from node_daemon.protocol.messages import MAX_MESSAGE_BYTES, Reply

_EAGER_WAIT_MS = 1
_STALLED_MS = 3000
_NOBLOCK, _READABLE, _WRITABLE = int(zmq.NOBLOCK), int(zmq.POLLIN), int(zmq.POLLOUT)


class Keys(NamedTuple):
    """CURVE needs this side's `secret` and the `node`'s public key. `source` names the secret's file in messages."""

    secret: bytes
    source: str
    node: str

    def __repr__(self) -> str:
        return f"Keys(from {self.source})"


class Connection:
    def __init__(
        self, socket: zmq.Socket[bytes], address: str, keys: Keys | None, eager: bool, owner: Transport
    ) -> None:
        self._address = address
        self._keys = keys
        self._owner = owner  # which counts the bytes
        self._eager = eager and address.startswith(("ipc://", "tcp://127."))
        self._socket = socket
        self._socket.linger = 0
        self._socket.immediate = 1  # else every try waits for a node that is down, and all arrive later
        self._socket.rcvtimeo = _EAGER_WAIT_MS
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.ipv6 = "[" in address
        self._refusals = None  # a monitor socket, which hears when the node refuses the key
        if keys:
            self._socket.curve_secretkey = keys.secret
            self._socket.curve_publickey = zmq.curve_public(keys.secret)
            self._socket.curve_serverkey = keys.node.encode()
            # TCP waits ever longer to resend on a lossy or vanished link. A fresh connection does better.
            self._socket.connect_timeout = self._socket.tcp_maxrt = self._socket.handshake_ivl = _STALLED_MS
            self._refusals = self._socket.get_monitor_socket(
                zmq.EVENT_HANDSHAKE_FAILED_AUTH, f"inproc://{uuid4()}"
            )
        self.pending: dict[int, asyncio.Future[Reply | None]] = {}  # by the request's id
        self._unsent: dict[int, bytes] = {}
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._socket.fileno(), self._pump)
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self.close()
            reason = f"{address!r} is not a node's address: write tcp://HOST:PORT or ipc://PATH"
            raise InputError(reason) from error

    async def exchange(self, request_id: int, frame: bytes, timeout_s: float) -> Reply | None:
        self._unsent[request_id] = frame
        self._send()
        may_block = self._eager and not self.pending and not self._unsent
        if may_block and (quick_reply := self._block_for_reply(request_id)):
            return quick_reply
        reply: asyncio.Future[Reply | None] = self._loop.create_future()
        self.pending[request_id] = reply
        deadline = self._loop.call_later(timeout_s, self._resolve, request_id, None)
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

    def _block_for_reply(self, request_id: int) -> Reply | None:
        """Wait a moment for the reply. A local node often answers quicker than a trip through the event loop."""
        try:
            reply_id, reply = self._receive(flags=0)
        except zmq.Again:
            return None
        return reply if reply_id == request_id else None

    def _pump(self) -> None:
        """Receive and send until the socket has nothing more to do."""
        while True:
            events = int(self._socket.get(zmq.EVENTS))
            if events & _READABLE:
                try:
                    self._resolve(*self._receive(_NOBLOCK))
                except ProtocolError as error:
                    self._resolve(error.request_id, error)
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

    def _receive(self, flags: int) -> tuple[int | None, Reply]:
        frame = self._socket.recv(flags)
        self._owner.exchanged_bytes += len(frame)
        return decode_reply(frame)

    def _resolve(self, request_id: int | None, result: Reply | ProtocolError | None) -> None:
        """Wake whoever waits for this request, with its reply, an error, or None for a timeout."""
        future = None if request_id is None else self.pending.get(request_id)
        if future is None or future.done():
            return  # a repeat, or the answer to a request that was given up
        if isinstance(result, ProtocolError):
            future.set_exception(result)
        else:
            future.set_result(result)

    def close(self) -> None:
        self._loop.remove_reader(self._socket.fileno())
        if self._refusals:
            self._socket.disable_monitor()
            self._refusals.close(0)
        self._socket.close()
