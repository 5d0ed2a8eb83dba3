"""The server's event loop joins nodes to their sockets. A board runs it with one node, a harness with thousands.

Each round waits for a descriptor or an alarm, hands waiting messages to their nodes, and ticks the nodes that are due.
A ZeroMQ descriptor signals only that something changed, so a node stays in `_unread` until its socket is seen empty.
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

import zmq
from typing_extensions import Self

from node_daemon.access import Access
from node_daemon.disk_threads import DiskThreads
from node_daemon.listener import Authenticator, Listener
from node_daemon.memory import Memory
from node_daemon.node import Node, Outgoing
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Mouths
from node_daemon.turn_taking import TURN_S

_log = logging.getLogger(__name__)
_REQUESTS_PER_ROUND = 16  # then other nodes, timers and signals have their chance
_MAX_DEFERRED = 64  # for one node; further requests stay on its socket
_LOGGED_PER_MINUTE = 20
# These are plain integers, because arithmetic on pyzmq's enums costs as much as decoding a message.
_NOBLOCK, _MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


class Server:
    def __init__(self, max_nodes: int = 1, turn_s: float = TURN_S, with_disk_threads: bool = False) -> None:
        """Make a server without nodes. `with_disk_threads` leaves writing to threads, for several stores that sync."""
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 3 * max_nodes + 8)  # with the two of each node's monitor
        self._turn_s = turn_s
        self._selector = selectors.DefaultSelector()
        self._listeners: dict[Node, Listener] = {}
        self._unread: set[Node] = set()
        self._alarms: dict[Node, float] = {}  # when each node must next be given a tick
        self._alarm_heap: list[tuple[float, int, Node]] = []  # it also has alarms that were superseded
        self._authenticator: Authenticator | None = None
        self._running = True
        self._log_minute = self._refusals_in_minute = 0
        self._signal_reader, self._signal_writer = socket.socketpair()
        self._flood_guard = None
        if sys.platform == "linux":
            from node_daemon.flood_guard import FloodGuard

            self._flood_guard = FloodGuard()
        self._disk_threads = None
        if with_disk_threads:
            self._disk_threads = DiskThreads()
            self.watch(self._disk_threads.done_reader, partial(self._resume_written, self._disk_threads))

    def add(
        self, memory: Memory, address: str, access: Access | None = None, mouths: Mouths | None = None
    ) -> str:
        """Serve a node, whose memory the server then owns. Return the address, with any `*` port resolved."""
        secret = access.secret if access else None
        domain = memory.node.hex().encode()
        if access:
            self._start_authenticator().admits[domain] = partial(self._admits, memory, access)
        try:
            listener = Listener(self._context, address, secret, domain, self._flood_guard)
        except BaseException:
            memory.close()
            raise
        self._start_node(memory, listener, access, mouths)
        return listener.address

    def restart(self, eui64: EUI64, reopen: Callable[[], Memory]) -> None:
        """Restart a node on the same socket: its memory is closed and opened again, and its queue is gone."""
        old = next(node for node in self._listeners if node.memory.node == eui64)
        old.memory.close()
        listener = self._listeners.pop(old)
        self._selector.unregister(listener.socket.fileno())
        self._unread.discard(old)
        self._alarms.pop(old, None)
        self._start_node(reopen(), listener, old.access, old.mouths)

    def _start_node(
        self, memory: Memory, listener: Listener, access: Access | None, mouths: Mouths | None
    ) -> None:
        node = Node(memory, self._turn_s, self._log_refusal, access, secrets.randbits(63), mouths)
        node.defers_writes = self._disk_threads is not None
        self._listeners[node] = listener
        self.watch(listener.socket.fileno(), partial(self._unread.add, node))
        self._unread.add(node)

    def _start_authenticator(self) -> Authenticator:
        """Return the one authenticator that all nodes with keys share, starting it for the first of them."""
        if self._authenticator is None:
            self._authenticator = Authenticator(self._context)
            self.watch(self._authenticator.socket.fileno(), self._authenticator.answer_handshakes)
            self._authenticator.answer_handshakes()
        return self._authenticator

    def _admits(self, memory: Memory, access: Access, key: str) -> bool:
        if access.admits(key, memory.revoked):
            return True
        self._log_refusal(memory.node, ProtocolError("forbidden", f"the public key {key} is not admitted"))
        return False

    def watch(self, descriptor: int, on_readable: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, on_readable)

    def stop_on_signals(self) -> None:
        """Make SIGTERM and SIGINT end `run` between two requests."""
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        self.watch(self._signal_reader.fileno(), self.stop)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())

    def stop(self) -> None:
        self._running = False

    def run(self, heartbeat_s: float | None = None, on_heartbeat: Callable[[], None] = lambda: None) -> None:
        """Serve until `stop`. Call `on_heartbeat` at least every `heartbeat_s`, for as long as the loop is alive."""
        next_heartbeat_s = 0.0 if heartbeat_s else math.inf
        while self._running:
            if heartbeat_s and time.monotonic() >= next_heartbeat_s:
                on_heartbeat()
                next_heartbeat_s = time.monotonic() + heartbeat_s
            for key, _ in self._selector.select(self._timeout_s(next_heartbeat_s)):
                key.data()  # the `on_readable` that was given to `watch`
            for node in list(self._unread):
                self._serve_messages(node)
            self._tick_due_nodes()
            if self._disk_threads:
                self._disk_threads.start_queued()

    def _timeout_s(self, wake_at_s: float) -> float | None:
        """Return how long the loop may sleep: until `wake_at_s` or the next alarm, or None for without end."""
        if self._unread:
            return 0
        if self._alarm_heap:
            wake_at_s = min(wake_at_s, self._alarm_heap[0][0])
        return None if wake_at_s == math.inf else wake_at_s - time.monotonic()

    def _is_available(self, node: Node) -> bool:
        """Return whether the loop may use the node: no disk thread has it, and no restart has replaced it."""
        return node in self._listeners and not (self._disk_threads and node in self._disk_threads.busy)

    def _serve_messages(self, node: Node) -> None:
        """Hand the node one round's share of the messages on its socket, and send its replies."""
        for _ in range(_REQUESTS_PER_ROUND):
            can_take_more = self._is_available(node) and len(node.deferred) < _MAX_DEFERRED
            if not (can_take_more and self._listeners[node].has_message()):
                self._unread.discard(node)  # `_resume_written` looks again at a node that was only held up
                return
            peer, frame, key = self._listeners[node].receive()
            if frame is None:
                self._send(node, node.refuse(peer, ProtocolError("malformed", "a message is one frame")))
            else:
                self._send(node, node.receive(peer, frame, time.monotonic(), key))
            if self._disk_threads and node.deferred:
                self._disk_threads.enqueue(node)

    def _resume_written(self, disk_threads: DiskThreads) -> None:
        """Send the replies of the nodes that the disk threads have finished with, and read their sockets again."""
        for node, outgoing in disk_threads.take_finished():
            self._send(node, outgoing)
            self._unread.add(node)

    def _tick_due_nodes(self) -> None:
        now_s = time.monotonic()
        while self._alarm_heap and self._alarm_heap[0][0] <= now_s:
            at_s, _, node = heapq.heappop(self._alarm_heap)
            if self._alarms.get(node) != at_s:  # an earlier alarm or a restart has superseded this one
                continue
            del self._alarms[node]
            if self._is_available(node):
                self._send(node, node.tick(now_s))
                self._unread.add(node)  # sending can swallow the descriptor's signal

    def _send(self, node: Node, outgoing: Outgoing) -> None:
        """Send a node's frames, and set an alarm for its next tick."""
        router = self._listeners[node].socket
        for peer, frame in outgoing:
            router.send(peer, _MORE)
            router.send(frame, _NOBLOCK)
        wake_at_s = node.wake_at_s
        # An alarm that rings too early does no harm, and keeping it bounds the heap.
        if wake_at_s is not None and wake_at_s < self._alarms.get(node, math.inf):
            self._alarms[node] = wake_at_s
            heapq.heappush(self._alarm_heap, (wake_at_s, id(node), node))  # nodes have no order to break ties

    def _log_refusal(self, node: EUI64, error: ProtocolError) -> None:
        minute = int(time.monotonic() // 60)
        if minute != self._log_minute:
            self._log_minute = minute
            self._refusals_in_minute = 0
        self._refusals_in_minute += 1
        if self._refusals_in_minute < _LOGGED_PER_MINUTE:
            _log.warning("node %s refused a request: %s", node, error)
        elif self._refusals_in_minute == _LOGGED_PER_MINUTE:
            _log.warning("node %s refused a request: %s (no more are logged this minute)", node, error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        if self._disk_threads:
            self._disk_threads.close()
        for node, listener in self._listeners.items():
            listener.close()
            node.memory.close()
        if self._flood_guard:
            self._flood_guard.close()
        if self._authenticator:
            self._authenticator.socket.close()
        self._context.term()
        self._signal_reader.close()
        self._signal_writer.close()
