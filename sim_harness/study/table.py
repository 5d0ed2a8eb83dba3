"""What a study's rows come to, per set of mazes, policy and swarm size.

Runs on one maze are not independent, so intervals resample whole mazes: a 95% percentile bootstrap, seeded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sim_harness.mazes.load import is_generator
from sim_harness.runs.summary import Summary

_RESAMPLES = 1000
_FEWEST_MAZES = 5  # below this a bootstrap's interval is far too narrow


class Estimate(NamedTuple):
    """A mean over the mean shortest route."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Line:
    set: str
    policy: str
    robots: int
    runs: int
    arrived_share: float
    """Below 1, some runs count at their step limit and the arrivals are lower bounds."""
    arrivals: tuple[Estimate, ...]
    """First, mean and last. Empty if no maze has a route."""
    last_wave: float | None
    bytes_per_visit: float | None
    bytes_per_node: float | None


@dataclass(frozen=True)
class Difference:
    """`policy` minus `baseline`, on the same mazes and seeds."""

    set: str
    policy: str
    baseline: str
    robots: int
    arrivals: tuple[Estimate, ...]
    all_arrived: bool


def capped_arrivals(row: Summary) -> list[float]:
    keys = ("first_arrival", "capped_mean_arrival", "last_arrival")
    return [row["max_steps"] if row[key] is None else row[key] for key in keys]


def tabulate(rows: Iterable[Summary]) -> list[Line]:
    return [_line(*key, group) for key, group in _groups(rows).items()]


def compare(rows: Iterable[Summary]) -> list[Difference]:
    """Each policy against the first."""
    groups, differences = _groups(rows), []
    for (name, policy, robots), group in groups.items():
        baseline = next(iter(groups))[1]
        if policy != baseline:
            others = {(row["maze"], row["seed"]): row for row in groups[name, baseline, robots]}

            def excess(row: Summary, others: dict[tuple[str, int], Summary] = others) -> list[float]:
                return list(
                    np.subtract(capped_arrivals(row), capped_arrivals(others[row["maze"], row["seed"]]))
                )

            whole = all(row["outcome"] == "arrived" for row in (*group, *others.values()))
            differences.append(Difference(name, policy, baseline, robots, _estimates(group, excess), whole))
    return differences


def _groups(rows: Iterable[Summary]) -> dict[tuple[str, str, int], list[Summary]]:
    rows, values, groups = list(rows), defaultdict(set), defaultdict(list)
    for row in rows:
        for name, value in row["params"].items():
            values[row["policy"], name].add(value)
    for row in rows:
        swept = [
            f"{name}={value:g}"
            for name, value in row["params"].items()
            if len(values[row["policy"], name]) > 1
        ]
        groups[row["set"], " ".join([row["policy"], *swept]), row["robots"]].append(row)
    return groups


def _estimates(rows: Sequence[Summary], figures: Callable[[Summary], list[float]]) -> tuple[Estimate, ...]:
    mazes = defaultdict(list)
    for row in rows:
        if row["shortest"]:
            mazes[row["maze"], is_generator(row["maze"]) and row["seed"]].append(
                [row["shortest"], *figures(row)]
            )
    if not mazes:
        return ()
    sums = np.array([np.sum(runs, axis=0) for runs in mazes.values()])
    values = sums[:, 1:].sum(axis=0) / sums[:, 0].sum()
    if len(sums) < _FEWEST_MAZES:
        return tuple(Estimate(value) for value in values.tolist())
    random, count = np.random.default_rng(0), len(sums)
    totals = np.array(
        [np.bincount(random.integers(count, size=count), minlength=count) @ sums for _ in range(_RESAMPLES)]
    )
    low, high = np.percentile(totals[:, 1:] / totals[:, :1], [2.5, 97.5], axis=0)
    return tuple(map(Estimate, values.tolist(), low.tolist(), high.tolist()))


def _line(name: str, policy: str, robots: int, rows: list[Summary]) -> Line:
    def last_of_last_wave(row: Summary) -> list[float]:
        return [row["max_steps"] if (step := row["wave_last_arrivals"][-1]) is None else step]

    arrived = sum(row["outcome"] == "arrived" for row in rows) / len(rows)
    arrivals = _estimates(rows, capped_arrivals)
    last_wave = _estimates(rows, last_of_last_wave)[0].value if arrivals and rows[0]["waves"] > 1 else None
    costs = _ratio(rows, "message_bytes", "visits"), _ratio(rows, "stored_bytes", "node_count")
    return Line(name, policy, robots, len(rows), arrived, arrivals, last_wave, *costs)


def _ratio(rows: list[Summary], above: str, below: str) -> float | None:
    counted = [row for row in rows if row[above]]
    return sum(row[above] for row in counted) / sum(row[below] for row in counted) if counted else None
