"""A sweep lists a study's runs: every combination of maze, pair of ends, seed and variant.

A variant is one choice of policy, parameters, fault rates and other options.
"""

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from hashlib import blake2b
from itertools import chain, product
from typing import Any, NamedTuple

from agent_client.catalog import policy_name
from agent_client.policies.interface import Policy
from agent_client.policy_arrays import LearnedRule
from node_daemon.protocol.errors import InputError, printable
from sim_harness.engines.compiler_choice import Job, compile_ahead, compiling_pays, seconds_saved
from sim_harness.engines.policy_checks import check_repeatable, objection_to_compiling
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import blank_grid, is_generator, parse_generator, scenario_file, with_ends
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import BASELINE, check_policy_options, wants_compiling
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.python_arguments import MazeSet, NetworkxGraph
from sim_harness.study.batches import Case, Setup, row_columns
from sim_harness.study.maze_sets import by_name, list_mazes
from sim_harness.study.pairs import Pair, random_pairs, scenario_pairs

FAULT_PREFIX, PARAM_PREFIX = "fault_", "param_"
_MAX_RUNS, _MAX_VARIANTS, _MAX_PAIRS = 10_000_000, 100_000, 100_000
_SAMPLED_VARIANTS = 8
_Lists = Mapping[str, Sequence[Any]]
_log = logging.getLogger(__name__)


def column_name(prefix: str, name: str) -> str:
    """Return the column that a fault or a parameter has in a row, such as fault_dead_nodes."""
    return prefix + name.replace("-", "_")


@dataclass(frozen=True)
class SweptValues:
    """A study runs these lists of values, each under the name of its option, parameter or fault."""

    options: _Lists = field(default_factory=dict)
    params: _Lists = field(default_factory=dict)
    faults: _Lists = field(default_factory=dict)

    def by_column(self) -> dict[str, Sequence[Any]]:
        faults = {column_name(FAULT_PREFIX, kind): rates for kind, rates in self.faults.items()}
        params = {column_name(PARAM_PREFIX, name): values for name, values in self.params.items()}
        return {**faults, **params, **self.options}

    def extra_columns(self, variant: RunOptions) -> dict[str, float | None]:
        """Return the variant's value of each listed fault and parameter, by its column."""
        faults = {column_name(FAULT_PREFIX, kind): variant.faults.get(kind) for kind in self.faults}
        return faults | {column_name(PARAM_PREFIX, name): variant.params.get(name) for name in self.params}

    def variants(self, base: RunOptions, policies: Mapping[str, Snapshot]) -> list[RunOptions]:
        """Return each distinct combination of values. The swarm's size varies fastest, and the policy slowest."""
        if math.prod(map(len, self.by_column().values())) > _MAX_VARIANTS:
            raise InputError(f"the study is past the limit of {_MAX_VARIANTS:,} combinations of values")
        lists = dict(sorted(self.options.items(), key=lambda item: item[0] == "robots"))
        variants = {}
        for policy, params in self._policies_with_params(policies):
            all_faults = [base.faults | rates for rates in _combinations(self.faults)]
            if policy == BASELINE and len(policies) > 1:  # it knows no faults, so it runs once, without them
                all_faults = [{}]
            for faults, options in product(all_faults, _combinations(lists)):
                chosen = dict(base) | options | {"policy": policy, "params": params, "faults": faults}
                if chosen["task"] != "ferry" and "ferry" in lists.get("task", ()):
                    chosen["legs"] = None
                variant = RunOptions.checked(**chosen)
                variants[variant.model_dump_json()] = variant
        return list(variants.values())

    def _policies_with_params(
        self, policies: Mapping[str, Snapshot]
    ) -> Iterator[tuple[str, dict[str, float]]]:
        """Yield each policy's name with each combination of values for those parameters that it has."""
        declared = {name: snapshot.shared_copy().param_names for name, snapshot in policies.items()}
        for param in self.params:
            if not any(param in params for params in declared.values()):
                raise InputError(f"none of these policies has a parameter {param!r}")
        for name, snapshot in policies.items():
            lists = {param: values for param, values in self.params.items() if param in declared[name]}
            for given in _combinations(lists):
                yield name, snapshot.shared_copy().resolve_params(given)


class _LoadedMaze(NamedTuple):
    set: str
    name: str
    maze: Maze | None  # None for a generator
    digest: str
    pairs: Sequence[Pair | None]  # [None] if the maze keeps its own start and goal


class Sweep:
    """A sweep yields a case for each run. It holds the mazes and the policies as they were when it was made."""

    def __init__(
        self,
        mazes: Sequence[MazeSet] | Mapping[str, MazeSet],
        base: RunOptions,
        policies: Sequence[str | Policy] = (),
        swept: SweptValues | None = None,
        seeds: int = 1,
        scenarios: Sequence[str] = (),
        pairs: int | None = None,
        arrivals: bool = False,
    ) -> None:
        if seeds < 1:
            raise InputError("--seeds must be at least 1")
        if pairs is not None and (scenarios or not 1 <= pairs <= _MAX_PAIRS):
            raise InputError(
                f"--pairs takes a number from 1 to {_MAX_PAIRS:,}, and does not go with --scenario"
            )
        self._scenarios = scenarios
        self._pair_count = pairs
        self._has_arrivals = arrivals
        self._compiled: set[str] = set()  # the policies whose runs may be compiled
        self.swept = swept or SweptValues()
        self.seeds = range(base.seed, base.seed + seeds)

        members, graphs, self.folders = list_mazes(mazes)
        self.set_names = list(dict.fromkeys(set_name for set_name, _ in members))

        named_policies = by_name(policies or [base.policy], policy_name)
        self.policies = {name: Snapshot.take(policy, name) for name, policy in named_policies.items()}
        self._variants = self.swept.variants(base, self.policies)
        if not members or not self._variants:
            raise InputError("the study has no runs: a list of mazes or of values is empty")
        _check_run_count(len(members) * (pairs or 1) * len(self._variants) * seeds)
        for variant in self._variants:
            check_policy_options(self.policies[variant.policy].shared_copy(), variant)

        self._mazes = [self._load(set_name, name, graphs.get(name)) for set_name, name in members]
        _check_run_count(len(self))
        self._check_scenarios_used()
        self._compiled.update(self.policies)

    def _check_scenarios_used(self) -> None:
        all_pairs = chain.from_iterable(maze.pairs for maze in self._mazes)
        used = {scenario_file(pair.scenario) for pair in all_pairs if pair and pair.scenario}
        if unused := [scenario for scenario in self._scenarios if scenario_file(scenario) not in used]:
            raise InputError(f"the scenario {unused[0]} is for none of these maps")

    def __len__(self) -> int:
        return sum(len(maze.pairs) for maze in self._mazes) * len(self._variants) * len(self.seeds)

    def __iter__(self) -> Iterator[Case]:
        for maze in self._mazes:
            for pair in maze.pairs:
                setups = [self._setup(maze, pair, variant) for variant in self._variants]
                yield from ((setup, seed) for seed in self.seeds for setup in setups)

    def setups(self) -> Iterator[Setup]:
        for maze in self._mazes:
            for pair, variant in product(maze.pairs, self._variants):
                yield self._setup(maze, pair, variant)

    @property
    def columns(self) -> list[str]:
        has_wheels = any(variant.engine == "physics" for variant in self._variants)
        return row_columns(next(self.setups()), has_wheels)

    def check_user_policies(self) -> None:
        """Try each user's policy in short runs, and refuse one that cannot be repeated."""
        for name, snapshot in self.policies.items():
            if not snapshot.is_built_in:
                for variant in _sample([variant for variant in self._variants if variant.policy == name]):
                    in_python = variant.model_copy(
                        update={"engine": "memory"} if variant.engine == "compiled" else {}
                    )
                    check_repeatable(self._first_plan(self._mazes[0], in_python), snapshot)

    def choose_what_to_compile(self, must_compile: bool, workers: int) -> None:
        """Compile the policies that gain by it on so many workers, or if it `must_compile`, all that it can."""
        self._compiled.clear()
        for name, snapshot in self.policies.items():
            policy = snapshot.shared_copy()
            variants = [
                each for each in self._variants if each.policy == name and wants_compiling(policy, each)
            ]
            jobs = {Job.of(snapshot, variant) for variant in variants}
            if not must_compile:
                saved_s = sum(self._seconds_saved(policy, variant) for variant in variants) / workers
                if isinstance(policy.choose, LearnedRule) or not compiling_pays(jobs, saved_s):
                    continue
            if not jobs:
                continue
            self._compiled.add(name)
            if objection := self._objection_to_compiling(variants, jobs):
                if must_compile:
                    raise InputError(objection)
                _log.warning("%s. It runs on the slower memory engine.", printable(objection))
                self._compiled.remove(name)

    def _objection_to_compiling(self, variants: Sequence[RunOptions], jobs: Collection[Job]) -> str | None:
        """Compile the policy of these variants, and say why they cannot run compiled, if so."""
        try:
            compile_ahead(jobs)
        except InputError as error:
            return str(error)
        if self.policies[variants[0].policy].is_built_in:
            return None
        objections = (
            objection_to_compiling(self._first_plan(self._mazes[0], each)) for each in _sample(variants)
        )
        return next(filter(None, objections), None)

    def _seconds_saved(self, policy: Policy, variant: RunOptions) -> float:
        """Estimate how much sooner all runs of a variant end if they are compiled."""
        saved_s = 0.0
        for maze in self._mazes:
            cells = maze.maze.cells if maze.maze else math.prod(parse_generator(maze.name)[1:])
            saved_s += seconds_saved(policy, variant, cells) * len(maze.pairs) * len(self.seeds)
        return saved_s

    def _load(self, set_name: str, name: str, graph: NetworkxGraph | None) -> _LoadedMaze:
        """Load a maze and plan runs on it, so that a bad file, place or option stops the study before it starts."""
        most_exacting = max(self._variants, key=lambda variant: (variant.loops, variant.task != "cover"))
        options = most_exacting.model_copy(update={"maze": name})
        if is_generator(name):
            maze: Maze = blank_grid(name, options.start, options.goal, options.format)
        else:
            maze = load_named_maze(options, graph, needs_ends=not (self._pair_count or self._scenarios))
        pairs, first_maze = self._find_pairs(maze, options)

        # Variants that agree in these options lay the maze out alike, so one of each is planned.
        distinct = {
            (v.nodes, v.robot_radius, v.is_physical, v.engine, v.task, v.changes): v for v in self._variants
        }
        notes = []
        for variant in distinct.values():
            policy = self.policies[variant.policy]
            variant = variant.model_copy(update={"maze": name})
            if not is_generator(name):
                notes += Plan.of(variant, first_maze, policy, may_compile=False).notes
            elif variant.is_plain_search:
                Plan.of(variant, first_maze, policy, may_compile=False)
            else:  # changes name passages, which a blank grid lacks
                Plan.of(variant, None, policy, may_compile=False)
        loaded = _LoadedMaze(set_name, name, None, "", pairs)
        if not is_generator(name):
            content = repr([getattr(maze, each.name) for each in fields(maze)])
            loaded = loaded._replace(maze=maze, digest=blake2b(content.encode()).hexdigest())
        # Whether `blocked` has a loop to close shows only in a maze that has really been generated.
        if blocking := [variant for variant in self._variants if variant.faults.get("blocked")]:
            notes += self._first_plan(loaded, min(blocking, key=lambda variant: variant.loops)).notes
        log_notes(name, dict.fromkeys(notes))
        return loaded

    def _find_pairs(self, maze: Maze, options: RunOptions) -> tuple[Sequence[Pair | None], Maze]:
        """Return the maze's pairs, all of them checked, and the maze with the ends of the first."""
        try:
            if self._pair_count:
                pairs = random_pairs(self._pair_count, maze, self._variants)
            elif self._scenarios:
                pairs = scenario_pairs(self._scenarios, options.maze, maze)
            else:
                return [None], maze
            mazes = [
                with_ends(maze, options.start or [pair.start], options.goal or [pair.goal]) for pair in pairs
            ]
        except InputError as error:
            raise InputError(f"{options.maze}: {error}") from error
        return pairs, mazes[0]

    def _first_plan(self, maze: _LoadedMaze, variant: RunOptions) -> Plan:
        """Plan the variant's run on this maze with the first pair and the first seed."""
        return self._setup(maze, maze.pairs[0], variant).plan(self.seeds[0])

    def _setup(self, maze: _LoadedMaze, pair: Pair | None, variant: RunOptions) -> Setup:
        options = variant.model_copy(update={"maze": maze.name, "scenario": pair.scenario if pair else None})
        columns = self.swept.extra_columns(variant)
        if pair:
            columns = {"pair": pair.number, **columns}
        policy = self.policies[variant.policy]
        flags = self._has_arrivals, variant.policy in self._compiled
        return Setup(maze.set, options, policy, maze.maze, maze.digest, pair, columns, *flags)


def _combinations(lists: _Lists) -> list[dict[str, Any]]:
    """Return every choice of one value for each name."""
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _sample(variants: Sequence[RunOptions]) -> Sequence[RunOptions]:
    """Pick a few of the variants, evenly spread."""
    return variants[:: 1 + len(variants) // _SAMPLED_VARIANTS]


def _check_run_count(runs: int) -> None:
    if runs > _MAX_RUNS:
        raise InputError(f"the study is past the limit of {_MAX_RUNS:,} runs")
