"""The `daemons` engine's network has real servers with real stores, in processes that a supervisor owns."""

import asyncio
import json
import math
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from agent_client.link import Link
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.errors import InputError, WaycairnError
from node_daemon.turn_taking import TURN_S
from sim_harness.mazes.layout import node_eui64
from sim_harness.system.open_file_limit import raise_descriptor_limit
from sim_harness.world.network import Network

# Python looks for modules in the current folder first, where a user's `random.py` would take the place of its own.
_START_SUPERVISOR = """
import sys
sys.path = [folder for folder in sys.path if folder]
import runpy
runpy.run_module("sim_harness.world.supervisor", run_name="__main__")
"""
_SUPERVISOR_COMMAND = (sys.executable, "-c", _START_SUPERVISOR)
_DESCRIPTORS_PER_DAEMON = 6  # its socket, its store and a connection
_DESCRIPTORS_SPARE = 64
_DAEMONS_PER_PROCESS = 2_500
_ORDERED_TURN_S = 0.001  # with one robot acting at a time, nobody waits except behind a lost departure
_TRIES = 60  # a private socket loses nothing, so only a stalled laptop or a long queue needs more than one


class DaemonNetwork(Network):
    def __init__(self, link: Link, supervisor: asyncio.subprocess.Process) -> None:
        super().__init__(link)
        self._supervisor = supervisor
        self._ordering = asyncio.Lock()

    async def start(self, nodes: Iterable[int]) -> None:
        async with self._ordering:
            if fresh := [node for node in nodes if node not in self.addresses]:
                self.addresses.update(zip(fresh, await self._order("start", fresh), strict=True))

    async def restart(self, node: int, wipe: bool) -> None:
        async with self._ordering:
            await self._order("wipe" if wipe else "restart", [node])

    async def _order(self, verb: str, nodes: list[int]) -> list[str]:
        """Have the supervisor start, restart or wipe these nodes, and return their addresses."""
        orders, answers = self._supervisor.stdin, self._supervisor.stdout
        assert orders is not None
        assert answers is not None
        orders.write(json.dumps([verb, [str(node_eui64(node)) for node in nodes]]).encode() + b"\n")
        answer = json.loads(await answers.readline() or '{"error": "their supervisor has ended"}')
        if "error" in answer:
            raise WaycairnError(f"cannot {verb} the daemons: {answer['error']}")
        return list(answer["addresses"])


def count_processes(nodes: int, wanted: int | None) -> int:
    """Return how many processes will hold the daemons, given how many files each may keep open."""
    if sys.platform == "win32":
        raise InputError("the daemons engine needs Linux, macOS or WSL; use --engine memory")
    usable = raise_descriptor_limit() - _DESCRIPTORS_SPARE
    fewest = math.ceil(nodes / max(1, usable // _DESCRIPTORS_PER_DAEMON))
    default = max(fewest, math.ceil(nodes / _DAEMONS_PER_PROCESS))
    processes = min(nodes, wanted or default)
    if not fewest <= processes <= usable:
        raise InputError(
            f"{nodes:,} daemons in {processes:,} processes are past this account's limit on open files; "
            f"raise `ulimit -Hn`, or give --processes from {fewest:,} to {usable:,}"
        )
    return processes


@asynccontextmanager
async def daemon_network(
    stores: Path | None, processes: int, racing: bool = False
) -> AsyncIterator[DaemonNetwork]:
    """Run a supervisor of daemons, and yield their network. `racing` is for robots that do not act one at a time.

    On leaving, every daemon has closed its store and ended. The same happens if this process is killed.
    """
    folder = stores.absolute() if stores else ""
    turn_s = TURN_S if racing else _ORDERED_TURN_S
    supervisor = await asyncio.create_subprocess_exec(
        *_SUPERVISOR_COMMAND,
        *map(str, (folder, processes, turn_s)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # a signal to the harness's whole group must leave it alive to clean up
        limit=2**24,  # one line holds the addresses of all nodes
    )
    try:
        connections = min(512, raise_descriptor_limit() // 8)
        async with ZmqTransport(connections, eager=not racing) as transport:
            yield DaemonNetwork(Link(transport, 1.0, _TRIES), supervisor)
    finally:
        await supervisor.communicate(b"\n")  # an empty line tells it to end
