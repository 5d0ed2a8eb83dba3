"""The runs that a study consists of."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from node_daemon.protocol.errors import InputError, printable
from sim_harness.mazes.load import is_generator
from sim_harness.mazes.site import Maze
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan, resolve_policy

MAX_RUNS = 10_000_000


class Case(NamedTuple):
    set: str
    """The argument that named the maze: a folder, a file or a generator."""
    options: RunOptions
    maze: Maze | None = None
    """Loaded, for a worker that cannot read the file."""


class Sweep:
    """Every combination of maze, policy, parameter values, swarm size and seed, on top of `base`."""

    def __init__(
        self,
        mazes: Sequence[str],
        base: RunOptions,
        policies: Sequence[str] = (),
        robots: Sequence[int] = (),
        params: Mapping[str, Sequence[float]] | None = None,
        seeds: int = 1,
    ) -> None:
        if seeds < 1:
            raise InputError("--seeds must be at least 1")
        self._mazes = [(name, maze) for name in dict.fromkeys(_with_sizes(mazes)) for maze in _mazes_in(name)]
        self._seeds = range(base.seed, base.seed + seeds)
        self._variants = [
            RunOptions.checked(**{**dict(base), "policy": policy, "params": values, "robots": size})
            for policy, values in _policy_variants(
                list(dict.fromkeys(policies or [base.policy])), params or {}
            )
            for size in dict.fromkeys(robots or [base.robots])
        ]
        if math.prod((len(self._mazes), len(self._variants), seeds)) > MAX_RUNS:
            raise InputError(f"the study is past the limit of {MAX_RUNS:,} runs")
        probe = self._variants[0]
        if probe.engine == "compiled":  # loading Numba here would only delay the workers
            probe = probe.model_copy(update={"engine": "memory"})
        for _, maze in self._mazes:  # a bad file stops the study before it starts
            for note in Plan.of(probe.model_copy(update={"maze": maze})).maze.notes:
                logging.getLogger(__name__).warning("note: %s", printable(f"{maze}: {note}"))

    def __len__(self) -> int:
        return len(self._mazes) * len(self._variants) * len(self._seeds)

    def __iter__(self) -> Iterator[Case]:
        for (name, maze), seed, variant in product(self._mazes, self._seeds, self._variants):
            yield Case(name, variant.model_copy(update={"maze": maze, "seed": seed}))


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


def _policy_variants(
    policies: list[str], params: Mapping[str, Sequence[float]]
) -> Iterator[tuple[str, dict[str, float]]]:
    """A parameter is swept for those policies that have it."""
    declared = {name: policy.params if (policy := resolve_policy(name)) else {} for name in policies}
    for param in params:
        if not any(param in each for each in declared.values()):
            raise InputError(f"none of these policies has a parameter {param!r}")
    for name in policies:
        swept = [param for param in params if param in declared[name]]
        for values in product(*(dict.fromkeys(params[param]) for param in swept)):
            given = dict(zip(swept, values, strict=True))
            yield name, policy.settle(given) if (policy := resolve_policy(name)) else {}
