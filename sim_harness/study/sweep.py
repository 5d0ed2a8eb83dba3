"""The runs that a study consists of."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from hashlib import blake2b
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from agent_client.catalog import name_of
from agent_client.fields import LearnedRule
from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError, printable
from sim_harness.engines.proving import objection_to_compiling
from sim_harness.engines.repeatability import check_repeatable
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import is_generator, scenario_file, walls_only, with_ends
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import check_suits, wants_compiling
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.python_arguments import MazeLike, NetworkxGraph, maze_name
from sim_harness.study.cases import Case, Setup, columns_of
from sim_harness.study.pairs import Pair, random_pairs, scenario_pairs
from sim_harness.study.variants import Swept

MAX_RUNS, MAX_VARIANTS, MAX_PAIRS = 10_000_000, 100_000, 100_000
_TRIED_VARIANTS = 8
_log = logging.getLogger(__name__)


class _Source(NamedTuple):
    set: str
    name: str
    maze: Maze | None
    digest: str
    pairs: Sequence[Pair | None]


class Sweep:
    """Every combination of maze, pair of ends, seed and variant.

    It holds the files and the policies as they are when it is made.
    """

    def __init__(
        self,
        mazes: Sequence[MazeLike],
        base: RunOptions,
        policies: Sequence[str | Policy] = (),
        swept: Swept | None = None,
        seeds: int = 1,
        *,
        scenarios: Sequence[str] = (),
        pairs: int | None = None,
        arrivals: bool = False,
    ) -> None:
        if seeds < 1:
            raise InputError("--seeds must be at least 1")
        if pairs is not None and (scenarios or not 1 <= pairs <= MAX_PAIRS):
            raise InputError(
                f"--pairs takes a number from 1 to {MAX_PAIRS:,}, and does not go with --scenario"
            )
        given = _by_name(mazes, lambda maze: maze_name(maze)[0])
        graphs = {name: maze for name, maze in given.items() if isinstance(maze, NetworkxGraph)}
        files = [(name, each) for name in dict.fromkeys(_with_sizes(list(given))) for each in _mazes_in(name)]
        self.policies = {
            name: Snapshot.take(each, name)
            for name, each in _by_name(policies or [base.policy], name_of).items()
        }
        self.folders = {Path(name).resolve() for name, each in files if name != each}
        self.swept, self.seeds = swept or Swept(), range(base.seed, base.seed + seeds)
        self._variants = self.swept.variants(base, self.policies, MAX_VARIANTS)
        self._scenarios, self._pairs, self._arrivals = scenarios, pairs, arrivals
        if not files or not self._variants:
            raise InputError("the study has no runs: a list of mazes or of values is empty")
        _check_count(len(files) * (pairs or 1) * len(self._variants) * seeds)
        for variant in self._variants:
            check_suits(self.policies[variant.policy].declared(), variant)
        self._sources = [self._load(name, each, graphs.get(name)) for name, each in files]
        _check_count(len(self))
        used = {
            scenario_file(pair.scenario)
            for each in self._sources
            for pair in each.pairs
            if pair and pair.scenario
        }
        if unused := [each for each in scenarios if scenario_file(each) not in used]:
            raise InputError(f"the scenario {unused[0]} is for none of these maps")

    @property
    def columns(self) -> list[str]:
        """The keys of a row."""
        has_wheels = any(each.engine == "physics" for each in self._variants)
        return columns_of(next(self.setups()), has_wheels)

    def try_policies(self, must_compile: bool) -> None:
        """Make short runs of each user's policy, and refuse one that cannot be repeated."""
        source = self._sources[0]
        for name, snapshot in self.policies.items():
            if snapshot.is_built_in:
                continue
            own = [each for each in self._variants if each.policy == name]
            for variant in _some_of(own):
                check_repeatable(self._first_plan(source, variant), snapshot)
            compiled = [each for each in own if wants_compiling(snapshot.declared(), each)]
            if compiled and not self._compiles(compiled, must_compile):
                for index, variant in enumerate(self._variants):
                    if (variant.policy, variant.engine) == (name, "compiled"):
                        self._variants[index] = variant.model_copy(update={"engine": "memory"})

    def _compiles(self, variants: Sequence[RunOptions], must_compile: bool) -> bool:
        """Find out once for all runs of a user's policy. If it does not compile, say so or refuse it."""
        is_learned = isinstance(self.policies[variants[0].policy].declared().choose, LearnedRule)
        if is_learned and not must_compile:
            return False
        for variant in _some_of(variants):
            if objection := objection_to_compiling(self._first_plan(self._sources[0], variant)):
                if must_compile:
                    raise InputError(objection)
                _log.warning("%s. It runs on the slower memory engine.", printable(objection))
                return False
        return True

    def _first_plan(self, source: _Source, variant: RunOptions) -> Plan:
        return self._setup(source, source.pairs[0], variant).plan(self.seeds[0])

    def _load(self, set_name: str, name: str, graph: NetworkxGraph | None) -> _Source:
        """A bad file, place or option stops the study before it starts."""
        probe = max(self._variants, key=lambda each: each.loops).model_copy(update={"maze": name})
        has_pairs = bool(self._pairs or self._scenarios)
        if is_generator(name):
            maze: Maze = walls_only(name, probe.start, probe.goal, probe.format)
        else:
            maze = load_named_maze(probe, graph, needs_ends=not has_pairs)
        pairs: Sequence[Pair | None] = [None]
        try:
            if self._pairs:
                pairs = random_pairs(self._pairs, maze, self._variants)
            elif self._scenarios:
                pairs = scenario_pairs(self._scenarios, name, maze)
            ended = [
                with_ends(maze, probe.start or [each.start], probe.goal or [each.goal])
                for each in pairs
                if each
            ]
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        grounds = {
            (each.nodes, each.robot_radius, each.is_physical, each.engine): each for each in self._variants
        }
        plans = [
            Plan.of(
                each.model_copy(update={"maze": name}),
                ended[0] if ended else maze,
                self.policies[each.policy],
            )
            for each in grounds.values()
        ]
        if is_generator(name):
            source = _Source(set_name, name, None, "", pairs)
        else:
            content = repr([getattr(maze, each.name) for each in fields(maze)])
            source = _Source(set_name, name, maze, blake2b(content.encode()).hexdigest(), pairs)
        notes = [] if is_generator(name) else [note for plan in plans for note in plan.notes]
        # Whether `blocked` has a loop to close shows only in a maze that has really been generated.
        if blocking := [each for each in self._variants if each.faults.get("blocked")]:
            notes += self._first_plan(source, min(blocking, key=lambda each: each.loops)).notes
        log_notes(name, dict.fromkeys(notes))
        return source

    def _setup(self, source: _Source, pair: Pair | None, variant: RunOptions) -> Setup:
        options = variant.model_copy(update={"maze": source.name, "scenario": pair and pair.scenario})
        plain = ({"pair": pair.number} if pair else {}) | self.swept.plain_values(variant)
        policy = self.policies[variant.policy]
        return Setup(source.set, options, policy, source.maze, source.digest, pair, plain, self._arrivals)

    def _rounds(self) -> Iterator[list[Setup]]:
        for source in self._sources:
            for pair in source.pairs:
                yield [self._setup(source, pair, variant) for variant in self._variants]

    def setups(self) -> Iterator[Setup]:
        return chain.from_iterable(self._rounds())

    def __len__(self) -> int:
        return sum(len(each.pairs) for each in self._sources) * len(self._variants) * len(self.seeds)

    def __iter__(self) -> Iterator[Case]:
        return (Case(setup, seed) for setups in self._rounds() for seed in self.seeds for setup in setups)


def _some_of(variants: Sequence[RunOptions]) -> Sequence[RunOptions]:
    """Pick a few, evenly spread."""
    return variants[:: 1 + len(variants) // _TRIED_VARIANTS]


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"the study is past the limit of {MAX_RUNS:,} runs")


def _by_name(things: Sequence[Any], name_of: Callable[[Any], str]) -> dict[str, Any]:
    """A repeat counts once. Graphs or policies that only share a name are numbered."""
    named: dict[str, Any] = {}
    for thing in things:
        name, is_text = name_of(thing), isinstance(thing, str | os.PathLike)
        names = chain([name], (f"{name} #{number}" for number in count(2)))
        key = name if is_text else next(each for each in names if named.get(each, thing) in (thing, each))
        named[key] = thing
    return named


def _with_sizes(names: Sequence[str]) -> Iterator[str]:
    """dfs:10x10,20x20 stands for two sets."""
    for name in names:
        kind, _, sizes = name.partition(":")
        yield from (f"{kind}:{size}" for size in sizes.split(",")) if is_generator(name) else [name]


def _mazes_in(name: str) -> list[str]:
    if not Path(name).is_dir():
        return [name]
    files = [
        str(path) for path in sorted(Path(name).iterdir()) if path.is_file() and not path.name.startswith(".")
    ]
    if not files:
        raise InputError(f"{name}: the folder holds no files")
    return files
