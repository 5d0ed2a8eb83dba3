"""As much of a study's rows as a table needs, small enough to hold for millions of runs and to send from a worker."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from sim_harness.mazes.load import is_generator
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.summary import Summary

_NO_SETTINGS = {"maze", "scenario", "format", "seed", "params", "faults", "engine", "cell_size", *FILLED_IN}
SETTINGS = ("set", *(name for name in RunOptions.model_fields if name not in _NO_SETTINGS))
ARRIVALS = ("first", "mean", "last")
_COPIED = (
    "shortest",
    "coverage",
    "visits",
    "node_count",
    "message_bytes",
    "stored_bytes",
    "contacts",
    "wrong_exits",
    "max_steps",
)
MISSED = {
    "first": "first_missed",
    "mean": "last_missed",
    "last": "last_missed",
    "last_wave": "last_wave_missed",
}
"""For each arrival, the figure that tells whether it did not happen, and so counts at the step limit."""
_FLAGS = ("all_arrived", "all_lost", "first_missed", "last_missed", "last_wave_missed")
FIGURES = np.dtype([(name, np.float64) for name in (*ARRIVALS, "last_wave", *_FLAGS, *_COPIED)])
"""NaN stands for None."""

Name = tuple[tuple[str, int], tuple[Any, ...], int]
"""Of a run: its maze, its pair of start and goal, and its seed."""

_is_generator = lru_cache(maxsize=1024)(is_generator)


@dataclass
class Page:
    """Runs with the same settings."""

    first_row: Summary
    names: list[Name] = field(default_factory=list)
    grounds: list[Hashable] = field(default_factory=list)
    """What else two runs must share to be compared."""
    figures: list[Any] = field(default_factory=list)
    """Arrays, which run parallel to the names once joined."""


class Ledger:
    def __init__(self, rows: Iterable[Summary] = ()) -> None:
        self.pages: dict[Hashable, Page] = {}
        settings_of = itemgetter(*SETTINGS, "engine", "cell_size")
        shared: dict[Any, Any] = {}  # one copy of each, which is also pickled once
        for row in rows:
            maze, seed, last_wave = row["maze"], row["seed"], row["wave_last_arrivals"][-1]
            given = [f"{name}{row[name]}" for name in given_in(row)]
            key = settings_of(row), *row["faults"].items(), *row["params"].items(), *given
            page = self.pages.get(key) or self.pages.setdefault(key, Page(row))
            parts = (
                (maze, seed if _is_generator(maze) else 0),
                (row.get("pair") or 0, *row["start"], "", *row["goal"]),
                (row["nodes"], row["robot_radius"], row["max_steps"]),
            )
            which, pair, ground = shared.setdefault(parts, parts)
            page.names.append((which, pair, seed))
            page.grounds.append(ground)
            arrivals = *capped_arrivals(row), row["max_steps"] if last_wave is None else last_wave
            ended = row["outcome"] == "arrived", row["capped_mean_arrival"] is None
            missed = row["first_arrival"] is None, row["last_arrival"] is None, last_wave is None
            page.figures.append((*arrivals, *ended, *missed, *map(row.get, _COPIED)))
        for page in self.pages.values():
            page.figures = [np.array(page.figures, np.float64).view(FIGURES).ravel()]

    def __len__(self) -> int:
        return sum(len(page.names) for page in self.pages.values())

    def add(self, other: "Ledger") -> None:
        for key, page in other.pages.items():
            own = self.pages.setdefault(key, Page(page.first_row))
            own.names += page.names
            own.grounds += page.grounds
            own.figures += page.figures


def given_in(row: Summary) -> list[str]:
    """Of the options that a run can fill in itself. A row from before release 0.6 does not tell."""
    return row.get("given") or []


def capped_arrivals(row: Summary) -> tuple[float, float, float]:
    """First, mean and last. One that did not happen counts at the step limit."""
    first, mean, last, limit = (
        row["first_arrival"],
        row["capped_mean_arrival"],
        row["last_arrival"],
        row["max_steps"],
    )
    return limit if first is None else first, limit if mean is None else mean, limit if last is None else last
