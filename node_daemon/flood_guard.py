"""The flood guard hangs up on clients whose messages do not end.

ZeroMQ holds a message of many frames until its last one, however many there are, and shows nothing of it meanwhile.
So a thread compares what the kernel has passed on from each connection with the messages that came out. Only
Linux counts that, and only for TCP.

One thread serves all nodes of a process. It sleeps until bytes arrive, so an idle connection costs nothing.
"""

import fcntl
import os
import select
import socket
import struct
import termios
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import zmq
from zmq.utils.monitor import recv_monitor_message

from node_daemon.protocol.messages import MAX_MESSAGE_BYTES, MAX_WAITING

MAX_HELD_BYTES = 2**20  # for one connection
# For one node: a full queue of robots, each with the largest message.
MAX_HELD_IN_ALL_BYTES = MAX_WAITING * MAX_MESSAGE_BYTES
_PAUSE_S = 0.01  # between two checks, however much traffic there is
_SWEEP_S = 10.0
_ENVELOPE_BYTES = 64  # more than ZMTP and CURVE add to a message
_BYTES_RECEIVED = struct.Struct("128xQ")  # in Linux's `struct tcp_info`


@dataclass
class _Connection:
    socket: socket.socket
    delivered: int = 0
    """This many bytes have come out of ZeroMQ as whole messages. Only the server's thread writes this."""
    excess: int = 0
    """`delivered` has been too high by this much, since envelopes are estimated. A client must not save that up."""

    def held_bytes(self) -> int:
        """Estimate how many bytes ZeroMQ has read from this connection without yet delivering them."""
        delivered = self.delivered
        info = self.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.size)
        (unread,) = struct.unpack("i", fcntl.ioctl(self.socket, termios.FIONREAD, bytes(4)))
        held: int = _BYTES_RECEIVED.unpack(info)[0] - unread - delivered + self.excess
        if held < 0:
            self.excess -= held
        return max(held, 0)

    def hang_up(self) -> None:
        """Reset the connection, or the client would wait for ever to send the rest."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.shutdown(socket.SHUT_RDWR)


class BacklogMeter:
    """A meter follows the connections of one node, and how many bytes ZeroMQ holds for each."""

    def __init__(self, router: zmq.Socket[bytes]) -> None:
        self._connections: dict[int, _Connection] = {}
        self.events = router.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self.events.get(zmq.EVENTS)  # its descriptor signals only after it has been seen empty

    def credit(self, descriptor: int, size: int) -> None:
        """Note that a message has come out whole."""
        if connection := self._connections.get(descriptor):
            connection.delivered += size + _ENVELOPE_BYTES

    def follow_connections(self) -> list[int]:
        """Take in the connections that have come and gone, and return the descriptors of the new ones."""
        accepted = []
        while int(self.events.get(zmq.EVENTS)) & zmq.POLLIN:
            event = recv_monitor_message(self.events)
            descriptor = int(event["value"])
            self._forget(descriptor)
            if event["event"] == zmq.EVENT_ACCEPTED:
                with suppress(OSError):  # it has gone again
                    self._connections[descriptor] = _Connection(socket.socket(fileno=descriptor))
                    accepted.append(descriptor)
        return [descriptor for descriptor in accepted if descriptor in self._connections]

    def enforce_limits(self) -> None:
        """Hang up on the connections that hold most, until each and all together are within their limits."""
        held = {}
        for descriptor, connection in self._connections.items():
            with suppress(OSError, struct.error):
                held[descriptor] = connection.held_bytes()
        for descriptor in sorted(held, key=held.__getitem__, reverse=True):
            if held[descriptor] <= MAX_HELD_BYTES and sum(held.values()) <= MAX_HELD_IN_ALL_BYTES:
                break
            with suppress(OSError):
                self._connections[descriptor].hang_up()
            self._forget(descriptor)
            del held[descriptor]

    def close(self) -> None:
        self.events.close()
        for descriptor in list(self._connections):
            self._forget(descriptor)

    def _forget(self, descriptor: int) -> None:
        if connection := self._connections.pop(descriptor, None):
            connection.socket.detach()  # the descriptor is ZeroMQ's


class FloodGuard:
    """The guard's thread checks the meters of all nodes of a server."""

    def __init__(self) -> None:
        self._meters: list[BacklogMeter] = []
        self._meter_at: dict[int, BacklogMeter] = {}  # by the descriptor of its events, or of a connection
        self._epoll = select.epoll()
        self._closing = os.eventfd(0)
        self._epoll.register(self._closing, select.EPOLLIN)
        self._thread = threading.Thread(target=self._watch, name="floods", daemon=True)
        self._thread.start()

    def add(self, router: zmq.Socket[bytes]) -> BacklogMeter:
        """Start to watch a socket that is not bound yet, and return its meter."""
        meter = BacklogMeter(router)
        self._meters.append(meter)
        self._meter_at[meter.events.fileno()] = meter
        self._epoll.register(meter.events.fileno(), select.EPOLLIN)
        return meter

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join()
        for meter in self._meters:
            meter.close()
        self._epoll.close()
        os.close(self._closing)

    def _watch(self) -> None:
        """Check each meter whose connections have had traffic, and now and then all, until the guard is closed."""
        sweep_at_s = time.monotonic() + _SWEEP_S
        while self._closing not in (ready := dict(self._epoll.poll(_SWEEP_S))):
            meters = {self._meter_at[descriptor] for descriptor in ready}
            # epoll can miss a trickle from a client that reads no replies, since that one is never writable.
            if time.monotonic() >= sweep_at_s:
                meters.update(self._meters)
                sweep_at_s = time.monotonic() + _SWEEP_S
            for meter in meters:
                for descriptor in meter.follow_connections():
                    self._wake_on_bytes(descriptor, meter)
                meter.enforce_limits()
            time.sleep(_PAUSE_S)

    def _wake_on_bytes(self, descriptor: int, meter: BacklogMeter) -> None:
        """Register a connection with epoll. Linux takes it out again when ZeroMQ closes it.

        epoll drops an event that no longer holds, and ZeroMQ may have read the bytes by the time that this thread
        asks. With EPOLLOUT, a connection that can be written to is reported all the same, once for each arrival.
        """
        self._meter_at[descriptor] = meter
        with suppress(OSError):
            self._epoll.register(descriptor, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
