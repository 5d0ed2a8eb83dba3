"""The threads that wait for the disk, so that one node's sync delays no other node of the same process.

A node's requests that write are put off until a thread is free. Until then the node answers those that only read, so a
halt reaches robots long before the last of many nodes has stored it. While a thread has a node, nobody else touches it.
"""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from node_daemon.node import Node, Outgoing

# More would only keep more nodes from their robots, on a disk that takes its syncs one at a time.
THREADS = 32


class Writers:
    def __init__(self) -> None:
        self.busy: set[Node] = set()
        self._due: dict[Node, None] = {}  # the oldest first
        self._pool = ThreadPoolExecutor(THREADS, "writer")
        self._done = SimpleQueue[tuple[Node, Future[Outgoing]]]()
        self.descriptor, self._bell = os.pipe()
        """The descriptor is readable when a node has been written."""

    def add(self, node: Node) -> None:
        self._due[node] = None

    def start(self) -> None:
        """Hand the nodes that have waited longest to the free threads."""
        while self._due and len(self.busy) < THREADS:
            node = next(iter(self._due))
            del self._due[node]
            self._write(node)

    def finished(self) -> Iterator[tuple[Node, Outgoing]]:
        """Take back the nodes that have been written, each with its replies."""
        for _ in os.read(self.descriptor, THREADS):
            node, work = self._done.get()
            self.busy.remove(node)
            yield node, work.result()

    def close(self) -> None:
        self._pool.shutdown()
        os.close(self.descriptor)
        os.close(self._bell)

    def _write(self, node: Node) -> None:
        def ring(work: Future[Outgoing]) -> None:
            self._done.put((node, work))
            os.write(self._bell, b".")

        self.busy.add(node)
        self._pool.submit(node.serve_deferred, time.monotonic()).add_done_callback(ring)
