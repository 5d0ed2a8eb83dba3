"""Finding out from a study's rows what was swept, and sorting the runs by that."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import is_generator
from sim_harness.runs.options import RunOptions
from sim_harness.runs.summary import Summary
from sim_harness.study.variants import FAULT, PARAM, column_of

# A plan fills these in from the maze and the other options. One was swept only if it alone tells two runs apart.
_SETTLED = ("nodes", "robot_radius", "cell_size", "max_steps")
_NO_SETTINGS = {
    "maze",
    "start",
    "goal",
    "scenario",
    "format",
    "seed",
    "params",
    "faults",
    "engine",
    *_SETTLED,
}
_SETTINGS = ("set", *(name for name in RunOptions.model_fields if name not in _NO_SETTINGS))
_is_generator = lru_cache(maxsize=1024)(is_generator)


class Run(NamedTuple):
    """As much of a row as a table needs."""

    maze: Hashable
    pair: Hashable
    seed: int
    settled: tuple[Any, ...]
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
    runs: dict[Hashable, Run] = field(default_factory=dict)
    """By maze, pair and seed."""

    @property
    def set(self) -> str:
        return str(self.settings["set"])

    @property
    def policy(self) -> str:
        own = sorted(
            (name, value)
            for name, value in self.swept.items()
            if name.startswith(PARAM) and value is not None
        )
        return " ".join(
            [
                self.settings["policy"],
                *(f"{name.removeprefix(PARAM)}={written(value)}" for name, value in own),
            ]
        )

    @property
    def conditions(self) -> Hashable:
        """All but the policy."""
        return self.set, *(value for name, value in self.swept.items() if not name.startswith(PARAM))


def written(value: Any) -> str:
    return "" if value is None else str(value).removesuffix(".0")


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
    """A run that is there twice counts once."""
    alike = _by_settings(rows)
    settings = [
        dict(zip(_SETTINGS, values, strict=True))
        | {column_of(FAULT, kind): rate for kind, rate in faults}
        | {column_of(PARAM, name): value for name, value in params}
        | {"engine": "physics" if has_wheels else "other"}
        for values, faults, params, has_wheels in alike
    ]
    kinds = {column_of(FAULT, kind): kind for _, faults, _, _ in alike for kind, _ in faults}
    settings = [dict.fromkeys(kinds, 0.0) | each for each in settings]
    swept, settled = _swept(settings), _swept_settled(alike.values())
    groups: dict[Hashable, Group] = {}
    for each, runs in zip(settings, alike.values(), strict=True):
        values = {
            name: each.get(name) if each["policy"] in policies else None for name, policies in swept.items()
        }
        faults = " ".join(
            f"{kinds[name]}={written(values[name])}" for name in sorted(kinds.keys() & values.keys())
        )
        parts = defaultdict(list)
        for run in runs:
            parts[tuple([run.settled[index] for index in settled])].append(run)
        for chosen, part in parts.items():
            own = values | {_SETTLED[index]: value for index, value in zip(settled, chosen, strict=True)}
            _add(
                groups.setdefault((each["set"], each["policy"], *own.values()), Group(each, own, faults)),
                part,
            )
    return list(groups.values())


def _by_settings(rows: Iterable[Summary]) -> dict[Any, list[Run]]:
    settings_of, settled_of, alike = itemgetter(*_SETTINGS), itemgetter(*_SETTLED), defaultdict(list)
    counts_of = itemgetter("visits", "node_count", "message_bytes", "stored_bytes")
    for row in rows:
        maze, seed, last_wave = row["maze"], row["seed"], row["wave_last_arrivals"][-1]
        key = (
            settings_of(row),
            tuple(row["faults"].items()),
            tuple(row["params"].items()),
            row["engine"] == "physics",
        )
        alike[key].append(
            Run(
                (maze, seed) if _is_generator(maze) else maze,
                row["scenario"] or row.get("pair"),
                seed,
                settled_of(row),
                row["shortest"],
                capped_arrivals(row),
                row["max_steps"] if last_wave is None else last_wave,
                row["outcome"] == "arrived",
                row.get("coverage"),
                *counts_of(row),
            )
        )
    return alike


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


def _swept_settled(alike: Iterable[list[Run]]) -> list[int]:
    repeated = [runs for runs in alike if len({run[:3] for run in runs}) < len(runs)]

    def distinct(indexes: list[int]) -> int:
        return sum(
            len({(run[:3], *(run.settled[index] for index in indexes)) for run in runs}) for runs in repeated
        )

    found: list[int] = []
    for index in range(len(_SETTLED)):
        found += [index] * (distinct([*found, index]) > distinct(found))
    return found


def _add(group: Group, runs: list[Run]) -> None:
    for run in runs:
        other = group.runs.setdefault(run[:3], run)
        if other is not run and (other.shortest, other.arrivals) != (run.shortest, run.arrivals):
            raise InputError(
                f"two rows of {group.policy} on {group.set} with the seed {run.seed} differ in their results, but in "
                "no option that a table shows. They may be of different starts, releases or states of a file"
            )
