"""A pool of threads waits for the disk, so that one node's sync delays no other node of the same process.

A node's requests that write are put off until a thread is free. Until then the node answers those that only read, so a
halt reaches robots long before the last of many nodes has stored it. While a thread has a node, nobody else touches it.
"""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from node_daemon.node import Node, Outgoing

# More would only keep more nodes from their robots, on a disk that takes its syncs one at a time.
THREADS = 32


class DiskThreads:
    def __init__(self) -> None:
        self.busy: set[Node] = set()
        self._queued: dict[Node, None] = {}  # an ordered set, the oldest first
        self._pool = ThreadPoolExecutor(THREADS, "writer")
        self._done = SimpleQueue[tuple[Node, Future[Outgoing]]]()
        self.done_reader, self._done_writer = os.pipe()
        """The pipe carries one byte for each node in `_done`, which wakes the event loop."""

    def enqueue(self, node: Node) -> None:
        self._queued[node] = None

    def start_queued(self) -> None:
        """Hand the nodes that have waited longest to the free threads, which serve their deferred requests."""
        while self._queued and len(self.busy) < THREADS:
            node = next(iter(self._queued))
            del self._queued[node]
            self.busy.add(node)
            work = self._pool.submit(node.serve_deferred, time.monotonic())
            work.add_done_callback(partial(self._report_done, node))

    def _report_done(self, node: Node, work: Future[Outgoing]) -> None:
        self._done.put((node, work))
        os.write(self._done_writer, b".")

    def take_finished(self) -> Iterator[tuple[Node, Outgoing]]:
        """Take back the nodes that have been written, each with its replies."""
        for _ in os.read(self.done_reader, THREADS):
            node, work = self._done.get()
            self.busy.remove(node)
            yield node, work.result()

    def close(self) -> None:
        self._pool.shutdown()
        os.close(self.done_reader)
        os.close(self._done_writer)
