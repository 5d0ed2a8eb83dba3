"""A study's table has a line for each set of mazes, policy and swept value. It needs nothing but the rows.

Runs on one maze are not independent, so intervals resample whole mazes. On a single maze they resample its pairs of
start and goal, and with a single pair the seeds.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from operator import itemgetter, ne
from pathlib import PurePath
from typing import Any

import numpy as np

from sim_harness.study.captions import fixed_options, path_labels, shown_names
from sim_harness.study.entries import Difference, Line, Table
from sim_harness.study.grouping import ARRIVALS, Group, RunId, RunMetrics, group_runs
from sim_harness.study.intervals import Estimate, estimate
from sim_harness.study.measures import TASK_MEASURES


def tabulate(runs: RunMetrics, names: Mapping[str, str] | None = None) -> Table:
    """Make the table. Each policy is compared with the first one, on the runs in which all else is the same.

    Sets and policies go by the `names` that are given for them.
    """
    groups = group_runs(runs)
    _rename(groups, names or {})
    baselines = {group.conditions(): group for group in groups if group.policy == groups[0].policy}
    lines = []
    for group in groups:
        baseline = baselines.get(group.conditions(ignore_faults=groups[0].escapes_faults))
        difference = _make_difference(group, baseline) if baseline and baseline is not group else None
        lines.append(_make_line(group, difference))
    return Table(lines, [line.difference for line in lines if line.difference])


def _rename(groups: Sequence[Group], names: Mapping[str, str]) -> None:
    """Put the given names into the groups' settings, and label each set that is still a path without its folders."""
    sets, policies = (
        dict.fromkeys(str(group.settings[kind]) for group in groups) for kind in ("set", "policy")
    )
    shown = shown_names(names, sets, policies)
    rows = [group.first_row for group in groups]
    paths = {str(row["set"]) for row in rows if PurePath(row["maze"]).is_relative_to(str(row["set"]))}
    labels = {path: label for path, label in path_labels(paths).items() if path not in shown}
    for group in groups:
        for kind in ("set", "policy"):
            group.settings[kind] = shown.get(str(group.settings[kind]), str(group.settings[kind]))
        group.set_label = labels.get(group.settings["set"], group.settings["set"])


def _heading(group: Group) -> dict[str, Any]:
    """Return the fields of the group's `TableEntry` that say which runs it is about."""
    return {
        "set": group.settings["set"],
        "set_label": group.set_label,
        "policy": group.policy,
        "policy_name": group.settings["policy"],
        "robots": group.settings["robots"],
        "faults": group.faults,
        "swept": group.swept,
    }


def _make_line(group: Group, difference: Difference | None) -> Line:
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
        **_heading(group),
        arrivals=tuple(arrival.clipped(soonest, latest) for arrival in arrivals),
        bounds=_timed_out_arrivals(counted) | _timed_out_covering(group),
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
        fixed=tuple(fixed_options(group)),
        difference=difference,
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


def _make_difference(group: Group, baseline: Group) -> Difference | None:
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
    figures = _task_estimates(group, gaps, partners >= 0)
    if not (arrivals or figures):
        return None
    return Difference(
        **_heading(group), arrivals=arrivals, bounds=bounds, baseline=baseline.policy, **figures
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
