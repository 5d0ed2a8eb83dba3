"""One run from start to end, on the engine that its options name."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from node_daemon.protocol.messages import Routing
from sim_harness.engines.daemons import count_processes, daemon_network
from sim_harness.engines.memory import MemoryNetwork
from sim_harness.engines.network import Network
from sim_harness.engines.swarm import Swarm
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    nodes: dict[int, Routing]
    """The final routing data of each node that a robot reached."""
    folder: RunFolder


def run(options: RunOptions, out: Path | None = None) -> Result:
    """What `waycairn run` does."""
    return asyncio.run(record(Plan.of(options), out, Tally()))


async def record(plan: Plan, out: Path | None, tally: Tally) -> Result:
    """Run the plan into a new run folder. The caller may watch `tally` meanwhile."""
    options = plan.options
    processes = count_processes(len(plan.site), options.processes) if options.engine == "daemons" else 0
    folder = RunFolder.create(plan, out)
    nodes: dict[int, Routing] = {}
    with folder.event_log() as log:
        if plan.maze.shortest is not None or options.search_anyway:
            async with _network(folder.stores, processes) as network:
                if options.prestart:
                    await network.start(range(len(plan.site)))
                await Swarm(plan, network, tally, log).run()
                nodes = {node: await network.read(node) for node in sorted(tally.reached)}
    summary = summarise(plan, tally)
    folder.finish(summary, nodes.values())
    return Result(summary, nodes, folder)


@asynccontextmanager
async def _network(stores: Path, processes: int) -> AsyncIterator[Network]:
    if processes:
        async with daemon_network(stores, processes) as network:
            yield network
    else:
        yield MemoryNetwork()
