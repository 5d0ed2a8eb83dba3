"""The compiled engine: beside Mesa, and on a million cells."""

import json
import os
import subprocess
import tempfile
import timeit
from functools import partial
from statistics import median
from time import perf_counter

import mesa
import networkx
import numba
import numpy as np
from mesa.discrete_space import CellAgent, Network

from agent_client.policies.baselines import Counted, _least_used
from sim_harness.compiling.jit import Copier
from sim_harness.engines.compiled.memory_layout import dtype_of, record_of
from sim_harness.engines.compiled.numba_extensions import pointer_to
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.programs import HARNESS_COMMAND, finish
from tests.simulations import measure


class LeastUsed(CellAgent):
    """`lrv` as a user of Mesa would write it."""

    def step(self):
        here, uses = self.cell, self.model.uses[self.cell]
        fewest = min(uses.values())
        self.cell = self.random.choice([cell for cell, count in uses.items() if count == fewest])
        uses[self.cell] += 1
        self.model.uses[self.cell][here] += 1


def mesa_moves_per_s(layout, steps):
    graph = networkx.Graph(
        (node, layout.target[each]) for node in range(len(layout)) for each in layout.exits(node)
    )
    model = mesa.Model(seed=0)
    space = Network(graph, random=model.random)
    model.uses = {cell: dict.fromkeys(cell.connections.values(), 0) for cell in space.all_cells}
    for _ in range(100):
        LeastUsed(model).cell = space[layout.starts[0]]
    began = perf_counter()
    for _ in range(steps):
        model.agents.do("step")
    return 100 * steps / (perf_counter() - began)


def moves_per_s(plan):
    began = perf_counter()
    return measure(plan)["distance"] / (perf_counter() - began)


def beside_mesa():
    plan = Plan.of(
        RunOptions(maze="kruskal:100x100", nodes="cells", policy="lrv", robots=100, engine="compiled")
    )
    moves_per_s(plan)
    rounds = [(mesa_moves_per_s(plan.layout, 2000), moves_per_s(plan)) for _ in range(5)]
    yield Figure("Mesa: million moves per second", median(theirs for theirs, _ in rounds) / 1e6)
    yield Figure("compiled: million moves per second", median(ours for _, ours in rounds) / 1e6)
    yield Figure(
        "compiled over Mesa", median(ours / theirs for theirs, ours in rounds), at_least=30, target=50
    )


def records_from_addresses():
    """What `pointer_to`, which uses Numba's low-level interface, gains over the plain `ndarray.view`."""
    record, dtype = record_of(Counted), dtype_of(Counted)
    least_used = Copier(boundscheck=True).helper(_least_used)
    by_view = numba.njit(lambda words, at: least_used(words[at : at + 9].view(dtype), 0.5))
    by_address = numba.njit(lambda at: least_used(numba.carray(pointer_to(at, record), 3), 0.5))
    words = np.random.default_rng(0).integers(3, size=3000)

    def seconds(loop):
        return min(timeit.repeat(partial(numba.njit(loop), words), number=1000))

    def views(words):
        return sum([by_view(words, at) for at in range(len(words) - 9)])

    def addresses(words):
        return sum([by_address(words.ctypes.data + 8 * at) for at in range(len(words) - 9)])

    yield Figure(
        "a small rule on a view, over one on an address: time",
        seconds(views) / seconds(addresses),
        at_least=3,
    )


def timed(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        began = perf_counter()
        assert finish(*HARNESS_COMMAND, *arguments, cwd=folder).status == 0
        return perf_counter() - began


def million_cells():
    for kind in ("dfs", "kruskal"):
        command = [
            "run",
            f"{kind}:1000x1000",
            "--policy",
            "cairn",
            "--robots",
            "1000",
            "--engine",
            "compiled",
            "--no-events",
            "--json",
        ]
        with tempfile.TemporaryDirectory() as folder:
            began = perf_counter()
            with subprocess.Popen(
                [*HARNESS_COMMAND, *command], cwd=folder, stdout=subprocess.PIPE
            ) as harness:
                summary, usage = json.loads(harness.stdout.read()), os.wait4(harness.pid, 0)[2]
            seconds = perf_counter() - began
        assert summary["arrived"] == 1000
        yield Figure(f"{kind} 1000x1000, 1,000 robots: seconds", seconds, at_most=60)
        yield Figure(f"{kind} 1000x1000, 1,000 robots: peak MiB", usage.ru_maxrss / 1024, at_most=2048)


def scaling():
    options = (
        RunOptions(maze="dfs:1000x1000", policy="cairn", robots=1000, engine="compiled", max_steps=steps)
        for steps in (10_000, 100_000)
    )
    short, long = (moves_per_s(plan) for plan in map(Plan.of, options))
    yield Figure("time for ten times the moves, over that for one", 10 * short / long, at_most=15)


def reproduction():
    yield Figure("waycairn reproduce: seconds", timed("reproduce"), at_most=300)


def large_image():
    began = perf_counter()
    with subprocess.Popen([*HARNESS_COMMAND, "maze", "info", IMAGE], stdout=subprocess.DEVNULL) as harness:
        _, status, usage = os.wait4(harness.pid, 0)
    assert status == 0
    yield Figure("an image of 2 million open cells: seconds to load", perf_counter() - began, at_most=10)
    yield Figure("an image of 2 million open cells: peak MiB", usage.ru_maxrss / 1024, at_most=1024)


IMAGE = SETS.parent / "formats/image/perfect2k.png"
BENCHMARKS = [beside_mesa, records_from_addresses, million_cells, scaling, reproduction] + [
    large_image
] * IMAGE.exists()
