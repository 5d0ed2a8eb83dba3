"""Finding out from a study's rows what was swept, and sorting the runs by that."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import is_generator
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.summary import Summary
from sim_harness.study.variants import FAULT, PARAM, column_of

_NO_SETTINGS = {"maze", "scenario", "format", "seed", "params", "faults", "engine", "cell_size", *FILLED_IN}
_SETTINGS = ("set", *(name for name in RunOptions.model_fields if name not in _NO_SETTINGS))
_is_generator = lru_cache(maxsize=1024)(is_generator)


class Run(NamedTuple):
    """As much of a row as a table needs. Two runs can be compared if their first four fields are the same."""

    maze: tuple[str, int]
    pair: tuple[Any, ...]
    seed: int
    ground: tuple[Any, ...]
    shortest: float | None
    arrivals: tuple[float, float, float]
    last_wave: float
    all_arrived: bool
    coverage: float | None
    visits: int
    node_count: int
    message_bytes: int | None
    stored_bytes: int | None


@dataclass
class Group:
    settings: Mapping[str, Any]
    swept: dict[str, Any]
    faults: str
    runs: dict[Any, Run] = field(default_factory=dict)
    """By maze, pair and seed."""

    @property
    def set(self) -> str:
        return str(self.settings["set"])

    @property
    def policy(self) -> str:
        own = (name for name in sorted(self.swept) if name.startswith(PARAM) and self.swept[name] is not None)
        values = (f"{name.removeprefix(PARAM)}={written(self.swept[name])}" for name in own)
        return " ".join([self.settings["policy"], *values])

    @property
    def conditions(self) -> Hashable:
        """All but the policy."""
        return self.set, *(value for name, value in self.swept.items() if not name.startswith(PARAM))

    def add(self, run: Run) -> None:
        """A run that is there twice counts once."""
        other = self.runs.setdefault(run[:3], run)
        if other is not run and not (
            other.ground == run.ground and all(map(math.isclose, other.arrivals, run.arrivals))
        ):
            raise InputError(
                f"two rows of {self.policy} on {run.maze[0]} with the seed {run.seed} differ in their results, but in "
                "no option that a table shows. They may be of different versions of the maze or the policy"
            )


def written(value: Any) -> str:
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def capped_arrivals(row: Summary) -> tuple[float, float, float]:
    """First, mean and last. One that did not happen counts at the step limit."""
    first, mean, last, limit = (
        row["first_arrival"],
        row["capped_mean_arrival"],
        row["last_arrival"],
        row["max_steps"],
    )
    return limit if first is None else first, limit if mean is None else mean, limit if last is None else last


def grouped(rows: Iterable[Summary]) -> list[Group]:
    alike = _by_settings(rows)
    kinds = {column_of(FAULT, kind): kind for row, _ in alike for kind in row["faults"]}
    settings = [dict.fromkeys(kinds, 0.0) | _settings_of(row) for row, _ in alike]
    swept, groups = _swept(settings), dict[Hashable, Group]()
    for each, (_, runs) in zip(settings, alike, strict=True):
        own = {
            name: each.get(name) if each["policy"] in policies else None for name, policies in swept.items()
        }
        faults = " ".join(f"{kinds[name]}={written(own[name])}" for name in sorted(kinds.keys() & own.keys()))
        group = groups.setdefault((each["set"], each["policy"], *own.values()), Group(each, own, faults))
        for run in runs:
            group.add(run)
    for group in groups.values():
        group.runs = {
            key: group.runs[key] for key in sorted(group.runs)
        }  # or intervals would follow the rows' order
    return list(groups.values())


def _given(row: Summary) -> list[str]:
    """Of the options that a run can fill in itself. A row from before release 0.6 does not tell."""
    return row.get("given") or []


def _settings_of(row: Summary) -> dict[str, Any]:
    """None stands for a default that follows from the maze or from other options."""
    given = {name: " ".join(row[name]) if name in ("start", "goal") else row[name] for name in _given(row)}
    usual_size = RunOptions(engine=row["engine"], bodies=row["bodies"]).cell_size
    return (
        {name: row[name] for name in _SETTINGS}
        | dict.fromkeys(FILLED_IN)
        | given
        | {"cell_size": None if row["cell_size"] == usual_size else row["cell_size"]}
        | {"engine": "physics" if row["engine"] == "physics" else "other"}  # the others make the same moves
        | {column_of(FAULT, kind): rate for kind, rate in row["faults"].items()}
        | {column_of(PARAM, name): value for name, value in row["params"].items()}
    )


def _by_settings(rows: Iterable[Summary]) -> list[tuple[Summary, list[Run]]]:
    """Each list of runs with its first row."""
    settings_of, ground_of = (
        itemgetter(*_SETTINGS, "engine", "cell_size"),
        itemgetter("nodes", "robot_radius", "max_steps"),
    )
    counts_of = itemgetter("visits", "node_count", "message_bytes", "stored_bytes")
    alike: dict[Hashable, tuple[Summary, list[Run]]] = {}
    for row in rows:
        maze, seed, last_wave = row["maze"], row["seed"], row["wave_last_arrivals"][-1]
        given = [f"{name}{row[name]}" for name in _given(row)]
        key = settings_of(row), *row["faults"].items(), *row["params"].items(), *given
        run = Run(
            (maze, seed if _is_generator(maze) else 0),
            (row.get("pair") or 0, *row["start"], "", *row["goal"]),
            seed,
            ground_of(row),
            row["shortest"],
            capped_arrivals(row),
            row["max_steps"] if last_wave is None else last_wave,
            row["outcome"] == "arrived",
            row.get("coverage"),
            *counts_of(row),
        )
        alike.setdefault(key, (row, []))[1].append(run)
    return list(alike.values())


def _swept(settings: list[dict[str, Any]]) -> dict[str, set[str]]:
    """Each column with several values, and the policies that it applies to. Faults come first and `robots` last."""
    policies, values = {each["policy"] for each in settings}, defaultdict[Any, set[Any]](set)
    for each in settings:
        for name, value in each.items():
            values[name, each["policy"] if name.startswith(PARAM) else None].add(value)
    swept = defaultdict[str, set[str]](set)
    for (name, policy), found in values.items():
        if len(found) > 1 and name not in ("set", "policy"):
            swept[name] |= {policy} if policy else policies
    return dict(sorted(swept.items(), key=lambda each: each[0] == "robots"))
