"""The event loop that joins nodes to their sockets. A board runs it with one node, a harness with thousands.

A ZeroMQ descriptor signals only that something changed, so a socket stays in `_unread` until it is seen empty.
"""

import heapq
import logging
import math
import secrets
import selectors
import signal
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Self

import zmq

from node_daemon.access import Access
from node_daemon.authenticator import Authenticator
from node_daemon.disk_threads import Writers
from node_daemon.listener import Listener
from node_daemon.memory import Memory
from node_daemon.node import Node, Outgoing
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.turns import TURN_S

_log = logging.getLogger(__name__)
_REQUESTS_PER_ROUND = 16  # then other nodes, timers and signals have their chance
_LOGGED_PER_MINUTE = 20
# Plain integers, because arithmetic on pyzmq's enums costs as much as decoding a message.
_NOBLOCK, _MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


class Server:
    def __init__(self, max_nodes: int = 1, turn_s: float = TURN_S, with_writers: bool = False) -> None:
        """`with_writers` is for several nodes whose stores sync: it leaves their writing to threads."""
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 3 * max_nodes + 8)  # with the two of each node's monitor
        self._turn_s = turn_s
        self._selector = selectors.DefaultSelector()
        self._listeners: dict[Node, Listener] = {}
        self._unread: set[Node] = set()
        self._alarms: dict[Node, float] = {}  # when each node must next be given a tick
        self._alarm_heap: list[tuple[float, int, Node]] = []  # it also has alarms that no longer hold
        self._alarm_numbers = count()
        self._doorkeeper: Authenticator | None = None
        self._running = True
        self._logged = (0, 0)  # the minute, and the refusals in it
        self._signalled, self._signal_sink = socket.socketpair()
        self._floods = None
        if sys.platform == "linux":
            from node_daemon.flood_guard import FloodWatch

            self._floods = FloodWatch()
        self._writers = None
        if with_writers:
            self._writers = Writers()
            self.watch(self._writers.descriptor, partial(self._take_back, self._writers))

    def add(self, memory: Memory, address: str, access: Access | None = None) -> str:
        """Serve a node, whose memory the server now owns. Returns the address, with any `*` port resolved."""
        secret = access.secret if access else None
        if access:
            self._door().admits[memory.node.hex().encode()] = partial(self._admits, memory, access)
        try:
            listener = Listener(self._context, address, secret, memory.node.hex().encode(), self._floods)
        except BaseException:
            memory.close()
            raise
        self._serve(memory, listener, access)
        return listener.address

    def restart(self, eui64: EUI64, reopen: Callable[[], Memory]) -> None:
        """Give a node a new life on the same socket: its memory is closed and opened again, and its queue is gone."""
        old = next(node for node in self._listeners if node.memory.node == eui64)
        old.memory.close()
        listener = self._listeners.pop(old)
        self._selector.unregister(listener.socket.fileno())
        self._unread.discard(old)
        self._alarms.pop(old, None)
        self._serve(reopen(), listener, old.access)

    def _serve(self, memory: Memory, listener: Listener, access: Access | None) -> None:
        node = Node(memory, self._turn_s, self._log_refusal, access, secrets.randbits(63))
        node.defers_writes = self._writers is not None
        self._listeners[node] = listener
        self.watch(listener.socket.fileno(), partial(self._unread.add, node))
        self._unread.add(node)

    def _door(self) -> Authenticator:
        if self._doorkeeper is None:
            self._doorkeeper = Authenticator(self._context)
            self.watch(self._doorkeeper.socket.fileno(), self._doorkeeper.answer)
            self._doorkeeper.answer()
        return self._doorkeeper

    def _admits(self, memory: Memory, access: Access, key: str) -> bool:
        if not (admitted := access.admits(key, memory.revoked)):
            self._log_refusal(
                memory.node, ProtocolError("forbidden", f"the public key {key} is not admitted")
            )
        return admitted

    def watch(self, descriptor: int, on_readable: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, on_readable)

    def stop_on_signals(self) -> None:
        """Make SIGTERM and SIGINT end `run` between two requests."""
        self._signal_sink.setblocking(False)
        signal.set_wakeup_fd(self._signal_sink.fileno())
        self.watch(self._signalled.fileno(), self.stop)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())

    def stop(self) -> None:
        self._running = False

    def run(self, beat_s: float | None = None, on_beat: Callable[[], None] = lambda: None) -> None:
        """`on_beat` is called at least every `beat_s`, for as long as the loop is alive."""
        next_beat_s = 0.0
        while self._running:
            idle_s = self._idle_s()
            if beat_s:
                if time.monotonic() >= next_beat_s:
                    on_beat()
                    next_beat_s = time.monotonic() + beat_s
                idle_s = min(next_beat_s - time.monotonic(), beat_s if idle_s is None else idle_s)
            for key, _ in self._selector.select(idle_s):
                key.data()
            for node in list(self._unread):
                self._drain(node)
            self._ring_alarms()
            if self._writers:
                self._writers.start()

    def _idle_s(self) -> float | None:
        if self._unread:
            return 0
        if self._alarm_heap:
            return self._alarm_heap[0][0] - time.monotonic()
        return None

    def _is_free(self, node: Node) -> bool:
        """A node is not free while a thread writes its store, nor once it has been restarted as another."""
        return node in self._listeners and not (self._writers and node in self._writers.busy)

    def _drain(self, node: Node) -> None:
        for _ in range(_REQUESTS_PER_ROUND):
            if not (self._is_free(node) and node.has_room and self._listeners[node].has_message()):
                self._unread.discard(node)  # `_take_back` looks again at a node that was only held up
                return
            peer, frame, key = self._listeners[node].receive()
            if frame is None:
                self._send(node, node.refuse(peer, ProtocolError("malformed", "a message is one frame")))
            else:
                self._send(node, node.receive(peer, frame, time.monotonic(), key))
            if self._writers and node.has_deferred:
                self._writers.add(node)

    def _take_back(self, writers: Writers) -> None:
        for node, outgoing in writers.finished():
            self._send(node, outgoing)
            self._unread.add(node)

    def _ring_alarms(self) -> None:
        now_s = time.monotonic()
        while self._alarm_heap and self._alarm_heap[0][0] <= now_s:
            at_s, _, node = heapq.heappop(self._alarm_heap)
            if self._alarms.get(node) != at_s:
                continue
            del self._alarms[node]
            if self._is_free(node):
                self._send(node, node.tick(now_s))
                self._unread.add(node)  # sending can swallow the descriptor's signal

    def _send(self, node: Node, outgoing: Outgoing) -> None:
        router = self._listeners[node].socket
        for peer, frame in outgoing:
            router.send(peer, _MORE)
            router.send(frame, _NOBLOCK)
        wake_at_s = node.wake_at_s
        # An alarm that rings too early does no harm, and keeping it bounds the heap.
        if wake_at_s is not None and wake_at_s < self._alarms.get(node, math.inf):
            self._alarms[node] = wake_at_s
            heapq.heappush(self._alarm_heap, (wake_at_s, next(self._alarm_numbers), node))

    def _log_refusal(self, node: EUI64, error: ProtocolError) -> None:
        minute = int(time.monotonic() // 60)
        refusals = self._logged[1] + 1 if self._logged[0] == minute else 1
        self._logged = (minute, refusals)
        if refusals <= _LOGGED_PER_MINUTE:
            suffix = " (no more are logged this minute)" if refusals == _LOGGED_PER_MINUTE else ""
            _log.warning("node %s refused a request: %s%s", node, error, suffix)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        if self._writers:
            self._writers.close()
        for node, listener in self._listeners.items():
            listener.close()
            node.memory.close()
        if self._floods:
            self._floods.close()
        if self._doorkeeper:
            self._doorkeeper.socket.close()
        self._context.term()
        self._signalled.close()
        self._signal_sink.close()
