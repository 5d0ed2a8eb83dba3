"""What a study's rows come to, per set of mazes, policy and swept value. It needs nothing but the rows.

Runs on one maze are not independent, so intervals resample whole mazes. On a single maze they resample its pairs of
start and goal, and with a single pair the seeds.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter, sub
from typing import Any, NamedTuple

import numpy as np

from sim_harness.runs.summary import Summary
from sim_harness.study.grouping import Group, Run, grouped
from sim_harness.study.intervals import Estimate, estimate


@dataclass(frozen=True)
class _Arrivals:
    set: str
    policy: str
    """With the values of those of its parameters that were swept."""
    robots: int
    faults: str
    """The rates of those that were swept."""
    swept: Mapping[str, Any] = field(hash=False)
    """The value of all that was swept, by its column. None where a policy lacks the parameter."""
    arrivals: tuple[Estimate, ...]
    """First, mean and last, each a mean over the mean shortest route. Empty if no maze has a route."""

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
class Line(_Arrivals):
    policy_name: str
    runs: int
    arrived_share: float
    is_bound: bool
    """Some runs count at their step limit, so the arrivals are lower bounds."""
    routeless: int
    """The runs that count only for the share, since their goal is out of reach or at the start."""
    coverage: Estimate | None
    over: str
    """What the intervals resample: mazes, pairs or seeds."""
    last_wave: float | None
    bytes_per_visit: float | None
    bytes_per_node: float | None


@dataclass(frozen=True)
class Difference(_Arrivals):
    """`policy` minus `baseline`, on the same mazes and seeds."""

    baseline: str
    all_arrived: bool


class Table(NamedTuple):
    lines: list[Line]
    differences: list[Difference]


def tabulate(rows: Iterable[Summary]) -> Table:
    """Each policy is compared with the first one, on the runs in which all else is the same."""
    groups = grouped(rows)
    baselines = {each.conditions: each for each in groups if each.policy == groups[0].policy}
    pairs = [(each, baselines.get(each.conditions, each)) for each in groups]
    differences = (_difference(*pair) for pair in pairs if pair[0] is not pair[1])
    return Table(list(map(_line, groups)), [each for each in differences if each.arrivals])


def _heading(group: Group) -> tuple[str, str, int, str, Mapping[str, Any]]:
    return group.set, group.policy, group.settings["robots"], group.faults, group.swept


def _line(group: Group) -> Line:
    runs, settings = list(group.runs.values()), group.settings
    routed = [run for run in runs if run.shortest]
    over, estimates = _estimates(routed, [(run.shortest, *run.arrivals, run.last_wave) for run in routed], 3)
    soonest = 1 / (1 + settings["speed_spread"])
    arrivals = tuple(each.within(min(soonest, each.value)) for each in estimates[:3])
    covered = [run for run in routed if run.coverage is not None]
    coverage = _estimates(covered, [(1, run.coverage) for run in covered])[1]
    return Line(
        *_heading(group),
        arrivals,
        settings["policy"],
        len(runs),
        sum(run.all_arrived for run in runs) / len(runs),
        not all(run.all_arrived for run in routed),
        len(runs) - len(routed),
        coverage[0].within(0, 1) if coverage else None,
        over,
        estimates[3].value if estimates and settings["waves"] > 1 else None,
        _ratio([(run.message_bytes, run.visits) for run in runs]),
        _ratio([(run.stored_bytes, run.node_count) for run in runs]),
    )


def _difference(group: Group, baseline: Group) -> Difference:
    pairs = [(run, baseline.runs[key]) for key, run in group.runs.items() if key in baseline.runs]
    pairs = [(run, other) for run, other in pairs if run.shortest and run.ground == other.ground]
    whole = all(run.all_arrived and other.all_arrived for run, other in pairs)
    figures = [(run.shortest, *map(sub, run.arrivals, other.arrivals)) for run, other in pairs]
    return Difference(
        *_heading(group), _estimates([run for run, _ in pairs], figures)[1], baseline.policy, whole
    )


def _estimates(
    runs: Sequence[Run], figures: Sequence[Sequence[Any]], intervals: int = 3
) -> tuple[str, tuple[Estimate, ...]]:
    """The sum of each figure over that of the first, and for the first few an interval."""
    kinds = {"mazes": attrgetter("maze"), "pairs": attrgetter("pair"), "seeds": attrgetter("seed")}
    over = next((kind for kind, of in kinds.items() if len(set(map(of, runs))) > 1), "mazes")
    if not runs:
        return over, ()
    numbers = defaultdict[Any, int](count().__next__)
    units = [numbers[unit] for unit in map(kinds[over], runs)]
    below, *above = (np.bincount(units, column) for column in np.array(figures, np.float64).T)
    return over, tuple(
        estimate(each, below) if index < intervals else Estimate(float(each.sum() / below.sum()))
        for index, each in enumerate(above)
    )


def _ratio(parts: Iterable[tuple[int | None, int]]) -> float | None:
    counted = [(above, below) for above, below in parts if above and below]
    return sum(above for above, _ in counted) / sum(below for _, below in counted) if counted else None
