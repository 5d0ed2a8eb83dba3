"""A study's runs are made in batches, so that what the seeds of a setup have in common is worked out once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

from node_daemon.protocol.release import VERSION
from sim_harness.engines.compiler_choice import load_compiled, work_of
from sim_harness.engines.dispatch import PHYSICS_KEYS, naming_the_run, run_engine
from sim_harness.mazes.generators import generate
from sim_harness.mazes.layout import Maze, place_nodes
from sim_harness.mazes.load import parse_generator, with_ends
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN, Plan, shortest_for, step_limit
from sim_harness.runs.policies import fits_kernel, wants_compiling
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Summary, Tally, arrivals_of, simulated_summary
from sim_harness.study.pairs import Pair
from sim_harness.system.parallel import map_tasks

# A cost of 1 is the time that a compiled robot takes per cell of the maze. A batch takes some hundredths of a second.
_BATCH_COST, _PYTHON_COST, _LAYOUT_COST = 1_000_000, 300, 30
_MAX_BATCH_RUNS = 500


@dataclass(frozen=True, eq=False)
class Setup:
    """A setup is all that decides a run, except its seed."""

    set: str  # the argument that named the maze: a folder, a file or a generator
    options: RunOptions
    policy: Snapshot
    maze: Maze | None = None  # None if each seed generates its own
    maze_digest: str = ""
    pair: Pair | None = None
    extra_columns: Mapping[str, float | None] = field(default_factory=dict)  # such as pair and fault_wipe
    has_arrivals: bool = False
    may_compile: bool = True

    @cached_property
    def digest(self) -> str:
        options = sorted(self.options.model_dump(exclude={"seed", "faults"}).items())
        inputs = VERSION, options, sorted(self.options.faults.items()), self.pair, self.has_arrivals
        text = ascii([inputs, self.maze_digest, self.policy.digest])
        return blake2b(text.encode(), digest_size=8).hexdigest()

    @cached_property
    def given(self) -> list[str]:
        """Name the options of FILLED_IN that the user set, so that a table does not take the others for swept."""
        return [name for name in FILLED_IN if getattr(self.options, name) not in (None, ())]

    @cached_property
    def compiles(self) -> bool:
        return self.may_compile and wants_compiling(self.policy.shared_copy(), self.options)

    @cached_property
    def cells(self) -> int:
        return self.maze.cells if self.maze else math.prod(parse_generator(self.options.maze)[1:])

    @cached_property
    def run_cost(self) -> int:
        """Estimate how long one run takes."""
        if self.options.engine in ("daemons", "physics"):
            return _BATCH_COST
        cost = math.ceil(work_of(self.options, self.cells))
        return (
            cost
            if self.compiles and fits_kernel(self.policy.shared_copy(), self.options)
            else cost * _PYTHON_COST
        )

    def plan(self, seed: int) -> Plan:
        options = self.options.model_copy(update={"seed": seed})
        if not self.pair:
            return Plan.of(options, self.maze, self.policy, may_compile=self.may_compile)
        start = options.start or (self.pair.start,)
        goal = options.goal or (self.pair.goal,)
        maze = with_ends(self.maze, start, goal) if self.maze else None
        options = options.model_copy(update={"start": start, "goal": goal})
        return Plan.of(options, maze, self.policy, may_compile=self.may_compile)


Case = tuple[Setup, int]
"""A case is one run: its setup and its seed. A plain tuple is quicker to send to a worker than a named one."""


def row_columns(setup: Setup, has_wheels: bool) -> list[str]:
    """Return the keys that a row will have, without running anything."""
    tally = Tally(physics=dict.fromkeys(PHYSICS_KEYS, 0) if has_wheels else {})
    return list(_make_row(setup, {"set": setup.set, **setup.options.model_dump()}, tally, None))


def run_cases(cases: Iterable[Case], workers: int | None = None) -> Iterator[Summary]:
    """Run the cases in worker processes, and yield a row for each, in order."""
    with closing(map_tasks(run_batch, make_batches(cases), workers)) as results:
        for rows in results:
            yield from rows


def make_batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    """Cut the cases into batches of about the same cost."""
    batch, setups = list[Case](), set[Setup]()
    run_cost = layout_cost = 0
    for setup, seed in cases:
        # The cost of laying out a maze is no reason to part its seeds, so it counts only when a new setup comes.
        cost = run_cost if setup in setups else run_cost + layout_cost
        if cost >= _BATCH_COST or len(batch) == _MAX_BATCH_RUNS:
            yield batch
            batch, setups = [], set()
            run_cost = layout_cost = 0
        batch.append((setup, seed))
        run_cost += setup.run_cost
        if setup not in setups:
            setups.add(setup)
            layout_cost += setup.cells * _LAYOUT_COST
    if batch:
        yield batch


def run_batch(batch: Sequence[Case]) -> list[Summary]:
    """Return a row for each case, in order. The seeds of each setup are run together."""
    seeds_by_setup = defaultdict[Setup, list[int]](list)
    for setup, seed in batch:
        seeds_by_setup[setup].append(seed)
    rows = {setup: iter(list(_run_seeds(setup, seeds))) for setup, seeds in seeds_by_setup.items()}
    return [next(rows[setup]) for setup, _ in batch]


def _run_seeds(setup: Setup, seeds: list[int]) -> Iterator[Summary]:
    if setup.compiles:
        load_compiled()
    for index, seed in enumerate(seeds):
        plan = setup.plan(seed)
        settings = {"set": setup.set, **plan.options.model_dump(mode="json")}
        if plan.uses_kernel and plan.options.is_plain_search and not plan.options.faults:
            yield from _run_compiled(setup, plan, settings, seeds[index:])
            return
        with naming_the_run(plan):
            run_engine(plan, tally := Tally(), None, None)
        yield _make_row(setup, settings, tally, plan.shortest)


def _run_compiled(setup: Setup, plan: Plan, settings: Summary, seeds: list[int]) -> Iterator[Summary]:
    """Run all seeds in one call of the compiled engine. `plan` and `settings` belong to the first seed."""
    from sim_harness.engines.compiled.engine import BatchRun, CompiledBatch

    runs = [BatchRun(seeds[0], plan.layout, plan.max_steps, Tally())]
    shortest_lengths = [plan.shortest]
    generator = None if setup.maze else parse_generator(setup.options.maze)
    for seed in seeds[1:]:
        if not generator:
            runs.append(BatchRun(seed, plan.layout, plan.max_steps, Tally()))
            shortest_lengths.append(plan.shortest)
            continue
        maze = generate(*generator, seed, setup.options.loops)
        if (maze.starts, maze.goals) != (plan.maze.starts, plan.maze.goals):
            maze = replace(maze, starts=plan.maze.starts, goals=plan.maze.goals)
        runs.append(
            BatchRun(seed, place_nodes(maze, plan.placement), step_limit(setup.options, maze), Tally())
        )
        shortest_lengths.append(shortest_for(plan.options.robots, maze))
    if plan.is_worth_running:  # as every generated maze is
        CompiledBatch(plan, runs).run()
    for run, shortest in zip(runs, shortest_lengths, strict=True):
        settings.update(seed=run.seed, max_steps=run.max_steps)
        yield _make_row(setup, settings, run.tally, shortest)


def _make_row(setup: Setup, settings: Summary, tally: Tally, shortest: float | None) -> Summary:
    row = simulated_summary(settings, tally, shortest)
    if setup.has_arrivals:
        row["arrivals"] = arrivals_of(setup.options, tally)
    row["given"] = setup.given
    row.update(setup.extra_columns)
    return row
