"""The supervisor is the process that owns a run's daemons: `python -m ...supervisor STORES PROCESSES TURN`.

An empty STORES keeps the stores with the sockets. Each line on standard input is a JSON order to start, restart or wipe
some nodes, and is answered with their addresses. An empty line or the end of the input, which is also how a killed
harness shows, stops the daemons and removes the sockets.

The daemons run in host processes. Those are forked from here, with the node code loaded, so that they share its pages.
"""

import gc
import json
import os
import signal
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

import zmq

from node_daemon.protocol.errors import WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.server import Server
from node_daemon.store import Store
from sim_harness.system.garbage import reduce_garbage_collection

_MAX_NODES_PER_HOST = 60_000
_SOCKET_NAME_BYTES = len("/waycairn-12345678/0200000000000000")


def _run_host(stores: Path, sockets: str, turn_s: float, orders: Connection) -> None:
    """Serve the nodes that the supervisor names, until it hangs up."""

    def open_store(node: EUI64, wipe: bool) -> Store:
        path = stores / f"{node.hex()}.sqlite"
        if wipe:
            path.unlink()
        return Store(path, node, sync=False)  # a rehearsal need not outlive the power

    def apply_action(verb: str, node: EUI64) -> str:
        address = f"ipc://{sockets}/{node.hex()}"
        if verb == "start":
            server.add(open_store(node, wipe=False), address)
        else:
            server.restart(node, lambda: open_store(node, wipe=verb == "wipe"))
        return address

    def answer_order() -> None:
        try:
            verb, nodes = orders.recv()
            orders.send([apply_action(verb, EUI64.parse(node)) for node in nodes])
        except (EOFError, ConnectionError):
            server.stop()
        except (WaycairnError, OSError, zmq.ZMQError) as error:
            orders.send(str(error))

    with Server(_MAX_NODES_PER_HOST, turn_s) as server:
        server.stop_on_signals()
        server.watch(orders.fileno(), answer_order)
        server.run()
    with suppress(OSError):
        Path(sockets).rmdir()  # succeeds for the last host, so even a killed supervisor leaves nothing


class _HostPool:
    def __init__(self, processes: int, serve: Callable[[Connection], None]) -> None:
        self._processes, self._serve = processes, serve
        self._orders: dict[int, Connection] = {}
        self._host_of: dict[str, int] = {}

    def order(self, verb: str, nodes: list[str]) -> list[str]:
        """Pass an order to the nodes' hosts, and return the addresses. New nodes are dealt to the hosts in turn."""
        shares = defaultdict(list)
        for node in nodes:
            host = self._host_of.setdefault(node, len(self._host_of) % self._processes)
            shares[host].append(node)
        for host, share in shares.items():
            if host not in self._orders:
                self._fork(host)
            self._orders[host].send((verb, share))
        addresses: dict[str, str] = {}
        for host, share in shares.items():
            answer = self._orders[host].recv()
            if isinstance(answer, str):  # the reason for a failure
                raise WaycairnError(answer)
            addresses.update(zip(share, answer, strict=True))
        return [addresses[node] for node in nodes]

    def _fork(self, host: int) -> None:
        self._orders[host], theirs = Pipe()
        if os.fork() == 0:
            self._become_host(theirs)
        theirs.close()

    def _become_host(self, orders: Connection) -> NoReturn:
        try:
            for other in self._orders.values():
                other.close()  # or that host would never see the supervisor hang up
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # likewise for the harness
            self._serve(orders)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def stop(self) -> None:
        """Hang up on all hosts, which ends them, and wait for them."""
        for orders in self._orders.values():
            orders.close()
        with suppress(ChildProcessError):
            while True:
                os.wait()


def main(stores: str, processes: int, turn_s: float) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    path_fits = len(os.fsencode(tempfile.gettempdir())) + _SOCKET_NAME_BYTES <= zmq.IPC_PATH_MAX_LEN
    gc.freeze()  # or each host's garbage collector would touch, and so copy, the shared pages
    reduce_garbage_collection()
    with tempfile.TemporaryDirectory(prefix="waycairn-", dir=None if path_fits else "/tmp") as sockets:
        hosts = _HostPool(processes, partial(_run_host, Path(stores or sockets), sockets, turn_s))
        try:
            while (line := sys.stdin.readline()).endswith("\n") and line.strip():
                answer: dict[str, object]
                try:
                    answer = {"addresses": hosts.order(*json.loads(line))}
                except (WaycairnError, OSError, EOFError) as error:
                    answer = {"error": str(error) or "a process that held daemons has ended"}
                print(json.dumps(answer), flush=True)
        except BrokenPipeError:  # the harness was killed while it waited
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        finally:
            hosts.stop()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
