"""The runs of a study, and making a batch of them into rows. What their seeds have in common is worked out once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from node_daemon.protocol.release import VERSION
from sim_harness.engines.run_plan import PHYSICS_KEYS, load_compiled, naming_the_run, run_engine
from sim_harness.mazes.generators import generate
from sim_harness.mazes.layout import Maze, place_nodes
from sim_harness.mazes.load import generator_of, with_ends
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN, Plan, shortest_for, step_limit
from sim_harness.runs.policies import wants_compiling
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Summary, Tally, arrivals_of, simulated_summary
from sim_harness.study.pairs import Pair

# An effort of 1 is a compiled robot's share of a cell. A batch takes some hundredths of a second.
BATCH_EFFORT, _MOST_RUNS = 1_000_000, 500
_PYTHON_EFFORT, _LAYOUT_EFFORT = 300, 30


@dataclass(frozen=True, eq=False)
class Setup:
    """All of a run but its seed."""

    set: str
    """The argument that named the maze: a folder, a file or a generator."""
    options: RunOptions
    policy: Snapshot
    maze: Maze | None = None
    """None for a generated one."""
    maze_digest: str = ""
    pair: Pair | None = None
    plain: Mapping[str, float | None] = field(default_factory=dict)
    """The row's columns of swept values that are no options."""
    has_arrivals: bool = False

    @cached_property
    def digest(self) -> str:
        options = sorted(self.options.model_dump(exclude={"seed", "faults"}).items())
        inputs = VERSION, options, sorted(self.options.faults.items()), self.pair, self.has_arrivals
        return blake2b(
            ascii([inputs, self.maze_digest, self.policy.digest]).encode(), digest_size=8
        ).hexdigest()

    @cached_property
    def given(self) -> list[str]:
        """A row has the values that the run filled in too, and a table must not take those for swept ones."""
        return [name for name in FILLED_IN if getattr(self.options, name) not in (None, ())]

    @cached_property
    def compiles(self) -> bool:
        return wants_compiling(self.policy.declared(), self.options)

    @cached_property
    def cells(self) -> int:
        return self.maze.cells if self.maze else math.prod(generator_of(self.options.maze)[1:])

    @cached_property
    def effort(self) -> int:
        """A guess at that of one run."""
        if self.options.engine in ("daemons", "physics"):
            return BATCH_EFFORT
        return (
            self.cells * self.options.robots * self.options.waves * (1 if self.compiles else _PYTHON_EFFORT)
        )

    def plan(self, seed: int) -> Plan:
        options, maze = self.options.model_copy(update={"seed": seed}), self.maze
        if self.pair:
            ends = {"start": options.start or (self.pair.start,), "goal": options.goal or (self.pair.goal,)}
            options, maze = options.model_copy(update=ends), maze and with_ends(maze, *ends.values())
        return Plan.of(options, maze, self.policy)


class Case(NamedTuple):
    setup: Setup
    seed: int


def columns_of(setup: Setup, has_wheels: bool) -> list[str]:
    tally = Tally(physics=dict.fromkeys(PHYSICS_KEYS, 0) if has_wheels else {})
    return list(_row(setup, {"set": setup.set, **setup.options.model_dump()}, tally, None))


def batches(cases: Iterable[Case]) -> Iterator[list[tuple[Setup, int]]]:
    """Of plain tuples, which are quicker to send. The cost of laying out a maze is no reason to part its seeds."""
    batch, setups, running, laying_out = list[tuple[Setup, int]](), set[Setup](), 0, 0
    for setup, seed in cases:
        is_new = setup not in setups
        if running + is_new * laying_out >= BATCH_EFFORT or len(batch) == _MOST_RUNS:
            yield batch
            batch, setups, running, laying_out, is_new = [], set(), 0, 0, True
        batch.append((setup, seed))
        running += setup.effort
        if is_new:
            setups.add(setup)
            laying_out += setup.cells * _LAYOUT_EFFORT
    if batch:
        yield batch


def rows_of(batch: Sequence[tuple[Setup, int]]) -> list[Summary]:
    seeds = defaultdict[Setup, list[int]](list)
    for setup, seed in batch:
        seeds[setup].append(seed)
    rows = {setup: iter(list(_rows(setup, own))) for setup, own in seeds.items()}
    return [next(rows[setup]) for setup, _ in batch]


def _rows(setup: Setup, seeds: list[int]) -> Iterator[Summary]:
    if setup.compiles:
        load_compiled()
    for index, seed in enumerate(seeds):
        plan = setup.plan(seed)
        settings = {"set": setup.set, **plan.options.model_dump(mode="json")}
        if plan.snapshot:
            yield from _compiled_rows(setup, plan, settings, seeds[index:])
            return
        with naming_the_run(plan):
            run_engine(plan, tally := Tally(), None, None)
        yield _row(setup, settings, tally, plan.shortest)


def _compiled_rows(setup: Setup, plan: Plan, settings: Summary, seeds: list[int]) -> Iterator[Summary]:
    """`plan` is that of the first seed."""
    from sim_harness.engines.compiled.engine import CompiledSwarms, Heat

    maze, layout, max_steps = plan.maze, plan.layout, plan.max_steps
    heats, shortests = list[Heat](), []
    generator = None if setup.maze else generator_of(setup.options.maze)
    for seed in seeds:
        if generator and heats:
            maze = generate(*generator, seed, setup.options.loops)
            if (maze.starts, maze.goals) != (plan.maze.starts, plan.maze.goals):
                maze = replace(maze, starts=plan.maze.starts, goals=plan.maze.goals)
            layout, max_steps = place_nodes(maze, plan.placement), step_limit(setup.options, maze)
        heats.append(Heat(seed, layout, max_steps, Tally()))
        shortests.append(shortest_for(plan.options.robots, maze) if generator else plan.shortest)
    if plan.is_worth_running:  # as every generated maze is
        CompiledSwarms(plan, heats).run()
    for heat, shortest in zip(heats, shortests, strict=True):
        settings["seed"], settings["max_steps"] = heat.seed, heat.max_steps
        yield _row(setup, settings, heat.tally, shortest)


def _row(setup: Setup, settings: Summary, tally: Tally, shortest: float | None) -> Summary:
    row = simulated_summary(settings, tally, shortest)
    if setup.has_arrivals:
        row["arrivals"] = arrivals_of(setup.options, tally)
    row["given"] = setup.given
    row.update(setup.plain)
    return row
