"""What a study's rows come to, per set of mazes, policy and swarm size."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sim_harness.runs.summary import Summary


@dataclass(frozen=True)
class Line:
    set: str
    policy: str
    robots: int
    runs: int
    arrived_share: float
    """Below 1, the arrivals count some runs at their step limit and are lower bounds."""
    arrivals: tuple[float, float, float] | None
    """Mean first, mean and last arrival over the mean shortest route."""
    last_wave: float | None
    bytes_per_visit: float | None
    bytes_per_node: float | None


def capped_arrivals(row: Summary) -> tuple[float, float, float]:
    first, mean, last = (
        row["max_steps"] if row[key] is None else row[key]
        for key in ("first_arrival", "capped_mean_arrival", "last_arrival")
    )
    return first, mean, last


def tabulate(rows: Iterable[Summary]) -> list[Line]:
    rows = list(rows)
    values = defaultdict(set)
    for row in rows:
        for name, value in row["params"].items():
            values[row["policy"], name].add(value)
    groups = defaultdict(list)
    for row in rows:
        swept = [
            f"{name}={value:g}"
            for name, value in row["params"].items()
            if len(values[row["policy"], name]) > 1
        ]
        groups[row["set"], " ".join([row["policy"], *swept]), row["robots"]].append(row)
    return [_line(*key, group) for key, group in groups.items()]


def _line(name: str, policy: str, robots: int, rows: list[Summary]) -> Line:
    solvable = [row for row in rows if row["shortest"] is not None]
    shortest = sum(row["shortest"] for row in solvable)
    arrivals = last_wave = None
    if shortest:
        first, mean, last = (
            sum(column) / shortest for column in zip(*map(capped_arrivals, solvable), strict=True)
        )
        arrivals = first, mean, last
        if rows[0]["waves"] > 1:
            lasts = (
                row["max_steps"] if (step := row["wave_last_arrivals"][-1]) is None else step
                for row in solvable
            )
            last_wave = sum(lasts) / shortest
    arrived = sum(row["outcome"] == "arrived" for row in rows)
    costs = _ratio(rows, "message_bytes", "visits"), _ratio(rows, "stored_bytes", "node_count")
    return Line(name, policy, robots, len(rows), arrived / len(rows), arrivals, last_wave, *costs)


def _ratio(rows: list[Summary], above: str, below: str) -> float | None:
    counted = [row for row in rows if row[above]]
    return sum(row[above] for row in counted) / sum(row[below] for row in counted) if counted else None
