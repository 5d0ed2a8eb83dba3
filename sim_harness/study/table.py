"""A study's table has a line for each set of mazes, policy and swept value. It needs nothing but the rows.

Runs on one maze are not independent, so intervals resample whole mazes. On a single maze they resample its pairs of
start and goal, and with a single pair the seeds.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import compress
from operator import itemgetter, ne
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.study.grouping import ARRIVALS, Group, RunId, RunMetrics, group_runs
from sim_harness.study.intervals import FEWEST_MAZES, Estimate, estimate
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX

MEASURES = {  # what --y can name, and the label of its axis
    **{name: f"{name} arrival / shortest route" for name in ARRIVALS},
    "coverage": "share of the passages walked",
    "arrived": "share of runs in which all arrived",
    "efficiency": "efficiency of ferrying",
    "cover_time": "steps until all was walked",
    "done_time": "steps until all knew that",
}
TASK_MEASURES = {"search": ARRIVALS, "ferry": ("efficiency",), "cover": ("cover_time", "done_time")}


@dataclass(frozen=True)
class TableEntry:
    """An entry of a table is a `Line` or a `Difference`. Each arrival is a mean over the mean shortest route."""

    set: str
    policy: str  # with the values of those of its parameters that were swept
    robots: int
    faults: str  # the rates that were swept
    swept: Mapping[str, Any] = field(hash=False)  # by column; None where a policy lacks the parameter
    arrivals: tuple[Estimate, ...]  # first, mean and last; empty if no maze has a route
    bounds: frozenset[str]  # those of first, mean, last and last_wave in which a run counts at its step limit
    _: KW_ONLY
    efficiency: Estimate | None = None
    cover_time: Estimate | None = None
    done_time: Estimate | None = None

    @property
    def first_arrival(self) -> Estimate | None:
        return self.arrivals[0] if self.arrivals else None

    @property
    def mean_arrival(self) -> Estimate | None:
        return self.arrivals[1] if self.arrivals else None

    @property
    def last_arrival(self) -> Estimate | None:
        return self.arrivals[2] if self.arrivals else None


@dataclass(frozen=True)
class Line(TableEntry):
    """A line summarises the runs of one policy on one set, with one value of all that was swept."""

    policy_name: str
    runs: int
    arrived_share: float
    escapes_faults: bool  # whether it is of `radio`, which ran without the faults that others met
    routeless: int  # the runs that count only for the share, since they have no route or no survivor
    coverage: Estimate | None
    over: str  # what the intervals resample: mazes, pairs or seeds
    last_wave: float | None
    bytes_per_visit: float | None
    bytes_per_node: float | None
    mishaps: tuple[int, int] | None  # with wheels: the contacts, and the visits with wrong exits
    wrong_nodes: int  # with wheels: the visits to another node than that where the robot stood
    task: str

    def measure(self, name: str) -> Estimate | None:
        """Return the value of one of MEASURES, if the line has it."""
        if name in ARRIVALS:
            return self.arrivals[ARRIVALS.index(name)] if self.arrivals else None
        result: Estimate | None = Estimate(self.arrived_share) if name == "arrived" else getattr(self, name)
        return result


@dataclass(frozen=True)
class Difference(TableEntry):
    """A difference has the figures of `policy` minus those of `baseline`, on the same mazes and seeds."""

    baseline: str


class Table(NamedTuple):
    lines: list[Line]
    differences: list[Difference]


def tabulate(runs: RunMetrics) -> Table:
    """Make the table. Each policy is compared with the first one, on the runs in which all else is the same."""
    groups = group_runs(runs)
    baselines = {group.conditions(): group for group in groups if group.policy == groups[0].policy}
    differences = []
    for group in groups:
        baseline = baselines.get(group.conditions(ignore_faults=groups[0].escapes_faults))
        if baseline and baseline is not group:
            differences.append(_make_difference(group, baseline))
    return Table(
        list(map(_make_line, groups)), [each for each in differences if each.arrivals or each.cover_time]
    )


def _heading(group: Group) -> tuple[str, str, int, str, Mapping[str, Any]]:
    """Return the first fields of the group's `TableEntry`."""
    return str(group.settings["set"]), group.policy, group.settings["robots"], group.faults, group.swept


def _make_line(group: Group) -> Line:
    metrics = group.metrics
    has_arrivals = _has_arrivals(metrics)
    counted = metrics[has_arrivals]
    sample = _Sample(group.ids, has_arrivals)
    arrivals = sample.estimate([counted[name] for name in ARRIVALS], counted["shortest"])
    soonest, latest = _possible_arrivals(group)
    is_cover = group.settings["task"] == "cover"
    if is_cover:
        has_arrivals = np.ones(len(metrics), bool)
        sample = _Sample(group.ids, has_arrivals)
    has_coverage = has_arrivals & ~np.isnan(metrics["coverage"])
    coverage_sample = sample if (has_coverage == has_arrivals).all() else _Sample(group.ids, has_coverage)
    coverage = coverage_sample.estimate([metrics["coverage"][has_coverage]])
    contacts, wrong_exits = metrics["contacts"].sum(), metrics["wrong_exits"].sum()
    return Line(
        *_heading(group),
        arrivals=tuple(arrival.clipped(soonest, latest) for arrival in arrivals),
        bounds=_timed_out_arrivals(counted) | _timed_out_covering(group),
        policy_name=group.settings["policy"],
        runs=len(metrics),
        arrived_share=float(metrics["all_arrived"].mean()),
        escapes_faults=group.escapes_faults,
        routeless=0 if is_cover else len(metrics) - len(counted),
        coverage=coverage[0].clipped(0, 1) if coverage else None,
        over=sample.unit,
        last_wave=_ratio(counted, "last_wave", "shortest") if group.settings["waves"] > 1 else None,
        bytes_per_visit=_ratio(metrics, "message_bytes", "visits"),
        bytes_per_node=_ratio(metrics, "stored_bytes", "node_count"),
        mishaps=None if np.isnan(contacts + wrong_exits) else (int(contacts), int(wrong_exits)),
        wrong_nodes=int(np.nansum(metrics["wrong_nodes"])),
        task=group.settings["task"],
        **{name: each.clipped(0) for name, each in _task_estimates(group, _task_values(metrics)).items()},
    )


def _task_estimates(group: Group, values: Mapping[str, Any], is_chosen: Any = True) -> dict[str, Any]:
    """Estimate the group's TASK_MEASURES other than arrivals, from `_task_values` or from differences of them."""
    task, ideal = group.settings["task"], group.metrics["ideal_legs"]
    if task == "search":
        return {}
    counts = is_chosen & ((ideal > 0) | (task == "cover"))
    names, denominator = TASK_MEASURES[task], ideal[counts] if task == "ferry" else None
    estimates = _Sample(group.ids, counts).estimate([values[name][counts] for name in names], denominator)
    return dict(zip(names, estimates, strict=False))


def _task_values(metrics: Any) -> dict[str, Any]:
    """Return what each run adds to each of those measures. A time that never came counts at the step limit."""
    times = {name: np.fmin(metrics[name], metrics["max_steps"]) for name in TASK_MEASURES["cover"]}
    return {"efficiency": metrics["legs_driven"], **times}


def _timed_out_covering(group: Group) -> set[str]:
    names = TASK_MEASURES["cover"] if group.settings["task"] == "cover" else ()
    return {name for name in names if np.isnan(group.metrics[name]).any()}


def default_measures(lines: Sequence[Line]) -> list[str]:
    """Name what the lines' tasks are chiefly measured by."""
    return list(dict.fromkeys(name for line in lines for name in TASK_MEASURES[line.task]))


def _make_difference(group: Group, baseline: Group) -> Difference:
    """Pair each of the group's runs with the same run of the baseline, and estimate how much later it arrives."""
    places = {run: place for place, run in enumerate(zip(baseline.ids, baseline.filled_in, strict=True))}
    partners = np.array([places.get(run, -1) for run in zip(group.ids, group.filled_in, strict=True)])
    is_paired = (partners >= 0) & _has_arrivals(group.metrics) & _has_arrivals(baseline.metrics[partners])
    ours, theirs = group.metrics[is_paired], baseline.metrics[partners[is_paired]]
    delays = [ours[name] - theirs[name] for name in ARRIVALS]
    arrivals = _Sample(group.ids, is_paired).estimate(delays, ours["shortest"])
    soonest, latest = _possible_arrivals(group)
    arrivals = tuple(arrival.clipped(soonest - latest, latest - soonest) for arrival in arrivals)
    bounds = _timed_out_arrivals(ours) | _timed_out_arrivals(theirs)
    bounds |= _timed_out_covering(group) | _timed_out_covering(baseline)
    values, baseline_values = _task_values(group.metrics), _task_values(baseline.metrics[partners])
    gaps = {name: values[name] - baseline_values[name] for name in values}
    return Difference(
        *_heading(group), arrivals, bounds, baseline.policy, **_task_estimates(group, gaps, partners >= 0)
    )


def _has_arrivals(metrics: Any) -> Any:
    """Mark the runs whose arrivals count: those with a route to drive and a surviving robot."""
    return (metrics["shortest"] > 0) & (metrics["all_lost"] == 0)


def _possible_arrivals(group: Group) -> tuple[float, float]:
    """Return the soonest and the latest that an arrival can be, over the shortest route."""
    with_route = group.metrics[group.metrics["shortest"] > 0]
    at_full_speed = 1 / (1 + group.settings["speed_spread"])
    return at_full_speed, float(np.max(with_route["max_steps"] / with_route["shortest"], initial=0))


def _timed_out_arrivals(metrics: Any) -> frozenset[str]:
    """Name the arrivals that did not happen in some run, and so count at its step limit, as lower bounds."""
    missed = {name for name in ("first", "last", "last_wave") if metrics[f"{name}_missed"].any()}
    if "last" in missed:
        missed.add("mean")
    return frozenset(missed)


def _ratio(metrics: Any, numerator: str, denominator: str) -> float | None:
    """Divide the sum of one metric by the sum of another, over the runs that have both."""
    counted = metrics[(metrics[numerator] > 0) & (metrics[denominator] > 0)]
    return float(counted[numerator].sum() / counted[denominator].sum()) if len(counted) else None


class _Sample:
    """A sample sorts the chosen runs into the units that an interval resamples: mazes, pairs or seeds."""

    def __init__(self, sorted_ids: Sequence[RunId], is_chosen: Any) -> None:
        ids = list(compress(sorted_ids, is_chosen.tolist()))
        # The unit is the first part of the id that varies.
        part = next((part for part in range(3) if ids and ids[0][part] != ids[-1][part]), 0)
        self.unit = ("mazes", "pairs", "seeds")[part]
        keys = list(map(itemgetter(part), ids))
        starts_a_unit = [False, *map(ne, keys, keys[1:])] if ids else []
        self._unit_numbers = np.cumsum(starts_a_unit)  # for each run

    def estimate(self, numerators: Sequence[Any], denominator: Any = None) -> tuple[Estimate, ...]:
        """Estimate each array's sum over the sum of `denominator`, or else its mean. Each has a value per run."""
        if not len(self._unit_numbers):
            return ()
        weights = np.bincount(self._unit_numbers, denominator)
        return tuple(estimate(np.bincount(self._unit_numbers, values), weights) for values in numerators)


def parse_measures(arguments: Iterable[str]) -> list[str]:
    """Return the MEASURES that the values of --y name."""
    typed = (name for argument in arguments for name in str(argument).split(","))
    chosen = [name.strip().lower().replace("-", "_").removesuffix("_arrival") for name in typed]
    if unknown := [name for name in chosen if name not in MEASURES]:
        raise InputError(f"--y: there is no {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    return list(dict.fromkeys(chosen))


def parse_column(name: str, swept: Collection[str]) -> str:
    """Return the column that --x names, by its full or else its short name."""
    for spelling in (str, short_name):
        for column in ("set", *swept):
            if spelling(column).replace("-", "_") == name.replace("-", "_"):
                return column
    raise InputError(f"--x: {name} was not swept; choose from {', '.join(map(short_name, ['set', *swept]))}")


def short_name(column: str) -> str:
    """Return a column's name as a user types it, such as dead-nodes for fault_dead_nodes."""
    if column.startswith(PARAM_PREFIX):
        return column.removeprefix(PARAM_PREFIX)
    return column.removeprefix(FAULT_PREFIX).replace("_", "-")


def set_labels(lines: Sequence[Line]) -> dict[str, str]:
    """Map each set to its name without folders, unless two would then be the same."""
    labels = {line.set: PurePath(line.set).name or line.set for line in lines}
    return labels if len(set(labels.values())) == len(labels) else {name: name for name in labels}


def interval_note(lines: Sequence[Line]) -> str:
    chief = ((line.over, line.measure(TASK_MEASURES[line.task][0])) for line in lines)
    units = dict.fromkeys(unit for unit, result in chief if result and result.low is not None)
    if not units:
        return f"Intervals need {FEWEST_MAZES} mazes, or on one maze {FEWEST_MAZES} pairs or seeds."
    return f"Intervals are 95%, over {' or '.join(units)}."


def yardstick_notes(lines: Sequence[Line]) -> list[str]:
    names = dict.fromkeys(line.policy_name for line in lines if line.escapes_faults)
    return [f"The yardstick {name} runs without faults." for name in names]
