"""Carrying out a plan on the engine that it names."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgpack

from node_daemon.protocol.codec import compact
from node_daemon.protocol.messages import Routing
from sim_harness.engines.swarm import Swarm
from sim_harness.extras import needs
from sim_harness.faults.schedule import TIMED_KINDS, Faults
from sim_harness.interrupts import held_back
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally
from sim_harness.world.daemons import count_processes, daemon_network
from sim_harness.world.memory import MemoryNetwork
from sim_harness.world.network import Network

if TYPE_CHECKING:
    from sim_harness.physics.body import Track

_Result = TypeVar("_Result")


def run_to_end(work: Coroutine[None, None, _Result]) -> _Result:
    """Like asyncio.run, but also from a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


def run_engine(plan: Plan, tally: Tally, log: EventSink | None, stores: Path | None) -> Mapping[int, Routing]:
    """The final routing data of each node that a robot reached."""
    if plan.options.engine == "physics":
        tally.physics = {"time_s": 0, "contacts": 0, "wrong_exits": 0}
    if plan.maze.shortest is None and not plan.options.search_anyway:
        return {}
    if plan.snapshot:
        with needs("the compiled engine"), held_back():  # loading Numba takes a while
            from sim_harness.engines.compiled.engine import CompiledSwarm
            from sim_harness.engines.compiled.rules import compile_policy

        swarm = CompiledSwarm(plan, compile_policy(plan.snapshot), tally, log)
        swarm.run()
        return swarm
    return run_to_end(_run_robots(plan, tally, log, stores))


async def _run_robots(
    plan: Plan, tally: Tally, log: EventSink | None, stores: Path | None
) -> dict[int, Routing]:
    faults = Faults(plan, await _fault_horizon(plan), log) if plan.options.faults else None
    tally.struck = faults.struck if faults else {}
    async with _network(plan, stores) as network:
        if plan.options.prestart:
            await network.start(range(len(plan.layout)))
        track = _track(plan, log) if plan.options.engine == "physics" else None
        await Swarm(plan, network, tally, log, faults, track).run()
        tally.physics = track.figures(tally.step) if track else {}
        tally.message_bytes = network.link.transport.exchanged_bytes
        nodes = {node: await network.read(node) for node in sorted(tally.reached)}
    tally.stored_bytes = sum(map(_stored_bytes, nodes.values()))
    return nodes


def _track(plan: Plan, log: EventSink | None) -> "Track":
    with needs("the physics engine", "physics"):
        from sim_harness.physics.body import Track
    return Track(plan, log)


async def _fault_horizon(plan: Plan) -> float:
    """When the first wave of the same run ends without faults."""
    if plan.options.faults.keys().isdisjoint(TIMED_KINDS):
        return 0
    calm, tally = plan.options.model_copy(update={"free_running": False, "waves": 1}), Tally()
    await Swarm(replace(plan, options=calm), MemoryNetwork(), tally, None, None).run()
    return tally.step


def _stored_bytes(routing: Routing) -> int:
    def plain(value: float | None) -> float | None:
        return None if value is None else compact(value)

    marks = {name: list(map(plain, values)) for name, values in routing["marks"].items()}
    node_marks = {name: plain(value) for name, value in routing["node_marks"].items()}
    packed = msgpack.packb([routing["exits"], routing["n"], routing["gamma"], marks, node_marks])
    return len(packed) + len(routing.get("note", b""))


@asynccontextmanager
async def _network(plan: Plan, stores: Path | None) -> AsyncIterator[Network]:
    options = plan.options
    if options.engine == "daemons":
        processes = count_processes(len(plan.layout), options.processes)
        async with daemon_network(stores, processes, racing=options.free_running) as network:
            yield network
    else:
        yield MemoryNetwork()
