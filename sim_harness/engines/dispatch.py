"""A plan is run here, on the engine that it names."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgpack

from agent_client.policy_runner import NewRunner, PolicyRunner
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import add_note
from node_daemon.protocol.messages import Mouths, Routing
from sim_harness.engines.compiler_choice import job_for, load_compiled, members_in
from sim_harness.engines.swarm import Swarm
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally
from sim_harness.system.extras import needs_extra
from sim_harness.system.interrupts import deferred_interrupts, run_interruptibly
from sim_harness.world.daemon_network import count_processes, daemon_network
from sim_harness.world.memory_network import MemoryNetwork
from sim_harness.world.network import Network

PHYSICS_KEYS = ("time_s", "contacts", "wrong_exits", "wrong_nodes", "false_arrivals")
_Result = TypeVar("_Result")


def run_to_end(work: Coroutine[None, None, _Result]) -> _Result:
    """Do as `asyncio.run` does, but also in a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return run_interruptibly(work)


def run_engine(plan: Plan, tally: Tally, log: EventSink | None, stores: Path | None) -> Mapping[int, Routing]:
    """Run the plan, counting in `tally`, and return the final routing data of each node that a robot reached."""
    if plan.options.engine == "physics":
        tally.physics = dict.fromkeys(PHYSICS_KEYS, 0)
    if not plan.is_worth_running:
        return {}
    if plan.uses_kernel:
        load_compiled()
        from sim_harness.engines.compiled.recorded_run import RecordedRun

        return RecordedRun(plan, tally, log)
    return run_to_end(_run_robots(plan, tally, log, stores, _runners_for(plan)))


def _runners_for(plan: Plan) -> list[NewRunner]:
    """Return what calls each of the swarm's rules, compiled or not."""
    if not (job := job_for(plan)):
        return [PolicyRunner]
    with needs_extra("the compiled engine"), deferred_interrupts():
        from sim_harness.engines.compiled.policy_compiler import compile_policy
        from sim_harness.engines.compiled.rule_runner import CompiledRunner
    rules = members_in(job.snapshot)
    for rule in rules:
        compile_policy(rule, job.task)  # now, since a robot that waited for it would miss its deadlines
    return [partial(CompiledRunner, rule, job.task) for rule in rules]


@contextmanager
def naming_the_run(plan: Plan) -> Iterator[None]:
    """Add to an error which run it was in, where the caller makes many."""
    try:
        yield
    except Exception as error:
        run = plan.options
        add_note(error, f"This was in the run of {run.policy} on {run.maze} with the seed {run.seed}.")
        raise


async def _run_robots(
    plan: Plan, tally: Tally, log: EventSink | None, stores: Path | None, runners: Sequence[NewRunner]
) -> dict[int, Routing]:
    """Run the plan with the robots' own program. The `runners` are dealt to the robots in turn."""
    physics = None
    if plan.options.engine == "physics":
        with needs_extra("the physics engine", "physics"):
            from sim_harness.physics.body import PhysicsWorld
        physics = PhysicsWorld(plan, log)
    async with _network(plan, stores, physics.mouths() if physics else {}) as network:
        if plan.options.prestart:
            await network.start(range(len(plan.layout)))
        swarm = Swarm(plan, network, tally, log, physics, runners=runners)
        await swarm.run()
        tally.physics = physics.figures(tally.step) if physics else {}
        message_bytes = network.link.transport.exchanged_bytes
        nodes = {node: await network.read(node) for node in sorted(swarm.reached)}
    if plan.counts_bytes:
        tally.message_bytes, tally.stored_bytes = message_bytes, sum(map(_stored_bytes, nodes.values()))
    return nodes


def _stored_bytes(routing: Routing) -> int:
    """Return the size of a node's routing data as msgpack, with its note."""

    def plain(value: float | None) -> float | None:
        return None if value is None else compact(value)

    marks = {name: list(map(plain, values)) for name, values in routing["marks"].items()}
    node_marks = {name: plain(value) for name, value in routing["node_marks"].items()}
    packed = msgpack.packb([routing["exits"], routing["n"], routing["gamma"], marks, node_marks])
    return len(packed) + len(routing.get("note", b""))


def _network(
    plan: Plan, stores: Path | None, mouths: dict[int, Mouths]
) -> AbstractAsyncContextManager[Network]:
    if plan.options.engine != "daemons":
        return nullcontext(MemoryNetwork(mouths, plan.counts_bytes))
    processes = count_processes(len(plan.layout), plan.options.processes)
    return daemon_network(stores, processes, racing=plan.options.free_running)
