"""This module finds out from a study's rows what was swept, and sorts the runs into a group for each line of a table.

`RunMetrics` first reduces each row to a few numbers, in a bucket for its options. That is small enough to hold for
millions of runs and to send from a worker. `group_runs` then joins the buckets that agree in all that was swept.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import eq, itemgetter
from typing import Any

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import is_generator
from sim_harness.runs.options import RunOptions
from sim_harness.runs.physics_scale import USUAL_CELL_M
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.policies import BASELINE
from sim_harness.runs.summary import SUCCESSES, Summary
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX, column_name

ARRIVALS = ("first", "mean", "last")
# A plain option counts as swept if its values differ between rows. `_settings_of` says how the others count.
_TREATED_APART = {"maze", "scenario", "format", "seed", "params", "faults", "engine", *FILLED_IN}
_PLAIN_OPTIONS = ("set", *(name for name in RunOptions.model_fields if name not in _TREATED_APART))
_FLAGS = ("all_arrived", "all_lost", "first_missed", "last_missed", "last_wave_missed")
_COPIED = ("shortest", "coverage", "visits", "node_count", "message_bytes", "stored_bytes", "max_steps")
_WHEELS = ("contacts", "wrong_exits", "wrong_nodes")
_TASKS = ("legs_driven", "ideal_legs", "cover_time", "done_time")
_METRICS = np.dtype(
    [(name, np.float64) for name in (*ARRIVALS, "last_wave", *_FLAGS, *_COPIED, *_WHEELS, *_TASKS)]
)

RunId = tuple[tuple[str, int], tuple[Any, ...], int]
"""A run is identified by its maze (with the seed that generated it), its pair of start and goal, and its seed."""

_is_generator = lru_cache(maxsize=1024)(is_generator)


@dataclass
class _Bucket:
    """A bucket holds the runs that have the same options. `Group` explains the three lists."""

    first_row: Summary
    ids: list[RunId] = field(default_factory=list)
    filled_in: list[Hashable] = field(default_factory=list)
    metrics: list[Any] = field(default_factory=list)  # arrays, which run parallel to the ids once joined


class RunMetrics:
    """Run metrics keep as much of a study's rows as a table needs."""

    def __init__(self, rows: Iterable[Summary] = ()) -> None:
        self.buckets: dict[Hashable, _Bucket] = {}
        options_of = itemgetter(*_PLAIN_OPTIONS, "engine", "cell_size")
        interned: dict[Any, Any] = {}  # one copy of each tuple, which is also pickled once
        for row in rows:
            given = [f"{name}{row[name]}" for name in _given_options(row)]
            key = options_of(row), *row["faults"].items(), *row["params"].items(), *given
            bucket = self.buckets.get(key)
            if bucket is None:
                bucket = self.buckets[key] = _Bucket(row)
            maze_seed = row["seed"] if _is_generator(row["maze"]) else 0
            pair = (row.get("pair") or 0, *row["start"], "", *row["goal"])
            filled_in = (row["nodes"], row["robot_radius"], row["max_steps"])
            parts = (row["maze"], maze_seed), pair, filled_in
            maze, pair, filled_in = interned.setdefault(parts, parts)
            bucket.ids.append((maze, pair, row["seed"]))
            bucket.filled_in.append(filled_in)
            bucket.metrics.append(_metrics_of(row))
        for bucket in self.buckets.values():
            bucket.metrics = [np.array(bucket.metrics, np.float64).view(_METRICS).ravel()]

    def __len__(self) -> int:
        return sum(len(bucket.ids) for bucket in self.buckets.values())

    def add(self, other: "RunMetrics") -> None:
        for key, bucket in other.buckets.items():
            own = self.buckets.setdefault(key, _Bucket(bucket.first_row))
            own.ids += bucket.ids
            own.filled_in += bucket.filled_in
            own.metrics += bucket.metrics


def _metrics_of(row: Summary) -> tuple[float | None, ...]:
    """Return a row's numbers in the order of _METRICS. In an array, None becomes NaN."""
    last_wave = row["wave_last_arrivals"][-1]
    capped_last_wave = row["max_steps"] if last_wave is None else last_wave
    all_arrived = row["outcome"] in SUCCESSES
    all_lost = row["capped_mean_arrival"] is None
    missed = row["first_arrival"] is None, row["last_arrival"] is None, last_wave is None
    copied = map(row.get, _COPIED + _WHEELS + _TASKS)
    return *capped_arrivals(row), capped_last_wave, all_arrived, all_lost, *missed, *copied


def capped_arrivals(row: Summary) -> list[float]:
    """Return the first, mean and last arrival. One that did not happen counts at the step limit."""
    arrivals = row["first_arrival"], row["capped_mean_arrival"], row["last_arrival"]
    return [row["max_steps"] if arrival is None else arrival for arrival in arrivals]


def _given_options(row: Summary) -> list[str]:
    """Name the options of FILLED_IN that the user set. A row from before release 0.6 does not tell."""
    return row.get("given") or []


@dataclass
class Group:
    """A group holds the runs of one line, sorted by id, so that no interval depends on the order of the rows."""

    first_row: Summary
    settings: dict[str, Any]
    swept: dict[str, Any]  # the group's value in each swept column
    faults: str  # the swept rates, as in wipe=0.2
    escapes_faults: bool  # whether it is a run of `radio`, in a study with faults
    ids: list[RunId]
    filled_in: list[Hashable]  # each run's nodes, radius and step limit, which compared runs must share
    metrics: Any  # an array of _METRICS
    set_label: str = ""

    @property
    def policy(self) -> str:
        """Return the policy's name with its swept parameters, as in `paper epsilon=0.2`."""
        words = [self.settings["policy"]]
        for column in sorted(self.swept):
            if column.startswith(PARAM_PREFIX) and self.swept[column] is not None:
                words.append(f"{column.removeprefix(PARAM_PREFIX)}={format_value(self.swept[column])}")
        return " ".join(words)

    def conditions(self, ignore_faults: bool = False) -> Hashable:
        """Return what two groups must share to be compared: the set, and all that was swept but the policy."""
        values = [self.settings["set"]]
        for column, value in self.swept.items():
            if column.startswith(FAULT_PREFIX):
                values.append(0.0 if ignore_faults or value is None else value)
            elif not column.startswith(PARAM_PREFIX):
                values.append(value)
        return tuple(values)


def format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)


def group_runs(runs: RunMetrics) -> list[Group]:
    """Return a group for each set, policy and combination of swept values."""
    rows = [bucket.first_row for bucket in runs.buckets.values()]
    fault_kinds = {column_name(FAULT_PREFIX, kind): kind for row in rows for kind in row["faults"]}
    has_faults = any(any(row["faults"].values()) for row in rows)
    all_settings = [_settings_of(row, fault_kinds) for row in rows]
    swept_columns = _find_swept_columns(all_settings)
    headings, members = {}, defaultdict(list)
    for settings, bucket in zip(all_settings, runs.buckets.values(), strict=True):
        policy = settings["policy"]
        swept = {
            name: settings.get(name) if policy in users else None for name, users in swept_columns.items()
        }
        fault_columns = [name for name in sorted(fault_kinds) if swept.get(name) is not None]
        faults = " ".join(f"{fault_kinds[name]}={format_value(swept[name])}" for name in fault_columns)
        key = settings["set"], policy, *swept.values()
        headings[key] = bucket.first_row, settings, swept, faults, has_faults and policy == BASELINE
        members[key].append(bucket)
    return [Group(*headings[key], *_join(buckets)) for key, buckets in members.items()]


def _join(buckets: Sequence[_Bucket]) -> tuple[list[RunId], list[Hashable], Any]:
    """Join the buckets' ids, filled-in values and metrics, sorted by id. A run that is there twice counts once."""
    ids = [run_id for bucket in buckets for run_id in bucket.ids]
    filled_in = [values for bucket in buckets for values in bucket.filled_in]
    metrics = np.concatenate([array for bucket in buckets for array in bucket.metrics])
    order = sorted(range(len(ids)), key=ids.__getitem__)
    sorted_ids = [ids[index] for index in order]
    # These are the places where the next id is the same.
    repeats = np.flatnonzero(list(map(eq, sorted_ids, sorted_ids[1:])))
    for place in repeats:
        one, other = order[place : place + 2]
        arrive_alike = all(math.isclose(metrics[one][name], metrics[other][name]) for name in ARRIVALS)
        if filled_in[one] != filled_in[other] or not arrive_alike:
            (maze, _), _, seed = ids[one]
            raise InputError(
                f"two rows of {buckets[0].first_row['policy']} on {maze} with the seed {seed} differ in their results, "
                "but in no option that a table shows. They may be of different versions of the maze or the policy"
            )
    kept = np.delete(order, repeats + 1).tolist()
    return [ids[index] for index in kept], [filled_in[index] for index in kept], metrics[kept]


def _settings_of(row: Summary, fault_columns: Iterable[str]) -> dict[str, Any]:
    """Return all that may have been swept, by column. None is a default that follows from the maze or other options."""
    settings: dict[str, Any] = {} if row["policy"] == BASELINE else dict.fromkeys(fault_columns, 0.0)
    settings |= {name: row[name] for name in _PLAIN_OPTIONS} | dict.fromkeys(FILLED_IN)
    for name in _given_options(row):
        settings[name] = " ".join(row[name]) if name in ("start", "goal") else row[name]
    if row["nodes"] != "skeleton":  # a row from before release 0.9 does not say whether the size was given
        is_usual = row["cell_size"] == USUAL_CELL_M.get(row["bodies"])
        settings["cell_size"] = None if is_usual else row["cell_size"]
    settings["engine"] = "physics" if row["engine"] == "physics" else "other"  # those make the same moves
    settings |= {column_name(FAULT_PREFIX, kind): rate for kind, rate in row["faults"].items()}
    return settings | {column_name(PARAM_PREFIX, name): value for name, value in row["params"].items()}


def _find_swept_columns(all_settings: list[dict[str, Any]]) -> dict[str, set[str]]:
    """Map each column that has several values to the policies that it applies to. Faults come first, robots last."""
    policies = {settings["policy"] for settings in all_settings}
    values = defaultdict[Any, set[Any]](set)
    for settings in all_settings:
        for column, value in settings.items():
            # Two policies may each have one value of a parameter, so its values are counted per policy.
            owner = settings["policy"] if column.startswith(PARAM_PREFIX) else None
            values[column, owner].add(value)
    swept = defaultdict[str, set[str]](set)
    for (column, owner), found in values.items():
        if len(found) > 1 and column not in ("set", "policy"):
            swept[column] |= {owner} if owner else policies
    order = sorted(swept, key=lambda column: (not column.startswith(FAULT_PREFIX), column == "robots"))
    return {column: swept[column] for column in order}
