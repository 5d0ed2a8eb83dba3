"""What a study's rows come to, per set of mazes, policy and swept value. It needs nothing but the rows.

Runs on one maze are not independent, so intervals resample whole mazes. On a single maze they resample its pairs of
start and goal, and with a single pair the seeds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter, ne
from typing import Any, NamedTuple

import numpy as np

from sim_harness.study.grouping import Group, grouped
from sim_harness.study.intervals import Estimate, estimate
from sim_harness.study.ledger import ARRIVALS, MISSED, Ledger, Name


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
    bounds: frozenset[str]
    """This names the arrivals (first, mean, last, last_wave) in which some runs count at their step limit."""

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
    escapes_faults: bool
    """It is the yardstick's, which ran without the faults that other policies met."""
    routeless: int
    """The runs that count only for the share, since they have no route to drive or no survivor."""
    coverage: Estimate | None
    over: str
    """What the intervals resample: mazes, pairs or seeds."""
    last_wave: float | None
    bytes_per_visit: float | None
    bytes_per_node: float | None
    mishaps: tuple[int, int] | None
    """With wheels: the contacts, and the visits with wrong exits."""


@dataclass(frozen=True)
class Difference(_Arrivals):
    """`policy` minus `baseline`, on the same mazes and seeds."""

    baseline: str


class Table(NamedTuple):
    lines: list[Line]
    differences: list[Difference]


def tabulate(ledger: Ledger) -> Table:
    """Each policy is compared with the first one, on the runs in which all else is the same."""
    groups = grouped(ledger)
    baselines = {each.conditions: each for each in groups if each.policy == groups[0].policy}
    differences = []
    for group in groups:
        conditions = group.without_faults if groups[0].escapes_faults else group.conditions
        if (baseline := baselines.get(conditions, group)) is not group:
            differences.append(_difference(group, baseline))
    return Table(list(map(_line, groups)), [each for each in differences if each.arrivals])


def _heading(group: Group) -> tuple[str, str, int, str, Mapping[str, Any]]:
    return group.set, group.policy, group.settings["robots"], group.faults, group.swept


def _line(group: Group) -> Line:
    figures, settings = group.figures, group.settings
    has_route = _has_arrivals(figures)
    routed, has_coverage = figures[has_route], has_route & ~np.isnan(figures["coverage"])
    sample = _Sample(list(compress(group.names, has_route.tolist())))
    soonest, latest = _possible_arrivals(group)
    arrivals = sample.estimates([routed[name] for name in ARRIVALS], routed["shortest"])
    covered = (
        sample if (has_coverage == has_route).all() else _Sample(list(compress(group.names, has_coverage)))
    )
    coverage = covered.estimates([figures["coverage"][has_coverage]])
    mishaps = figures["contacts"].sum(), figures["wrong_exits"].sum()
    return Line(
        *_heading(group),
        tuple(each.within(soonest, latest) for each in arrivals),
        _bounds(routed),
        policy_name=settings["policy"],
        runs=len(figures),
        arrived_share=float(figures["all_arrived"].mean()),
        escapes_faults=group.escapes_faults,
        routeless=len(figures) - len(routed),
        coverage=coverage[0].within(0, 1) if coverage else None,
        over=sample.over,
        last_wave=_ratio(routed, "last_wave", "shortest") if settings["waves"] > 1 else None,
        bytes_per_visit=_ratio(figures, "message_bytes", "visits"),
        bytes_per_node=_ratio(figures, "stored_bytes", "node_count"),
        mishaps=None if np.isnan(mishaps).any() else (int(mishaps[0]), int(mishaps[1])),
    )


def _difference(group: Group, baseline: Group) -> Difference:
    places = {run: place for place, run in enumerate(zip(baseline.names, baseline.grounds, strict=True))}
    matches = np.array([places.get(run, -1) for run in zip(group.names, group.grounds, strict=True)])
    is_paired = (matches >= 0) & _has_arrivals(group.figures) & _has_arrivals(baseline.figures[matches])
    ours, theirs = group.figures[is_paired], baseline.figures[matches[is_paired]]
    sample = _Sample(list(compress(group.names, is_paired.tolist())))
    arrivals = sample.estimates([ours[name] - theirs[name] for name in ARRIVALS], ours["shortest"])
    soonest, latest = _possible_arrivals(group)
    arrivals = tuple(each.within(soonest - latest, latest - soonest) for each in arrivals)
    return Difference(*_heading(group), arrivals, _bounds(ours) | _bounds(theirs), baseline.policy)


def _has_arrivals(figures: Any) -> Any:
    return (figures["shortest"] > 0) & (figures["all_lost"] == 0)


def _possible_arrivals(group: Group) -> tuple[float, float]:
    """Give the soonest and the latest that an arrival can be, over the shortest route."""
    routed = group.figures[group.figures["shortest"] > 0]
    at_full_speed = 1 / (1 + group.settings["speed_spread"])
    return at_full_speed, float(np.max(routed["max_steps"] / routed["shortest"], initial=0))


def _bounds(figures: Any) -> frozenset[str]:
    return frozenset(name for name, flag in MISSED.items() if figures[flag].any())


class _Sample:
    """Runs, in the order of their names, as the mazes, pairs or seeds that are resampled."""

    def __init__(self, names: Sequence[Name]) -> None:
        part = next((part for part in range(3) if names and names[0][part] != names[-1][part]), 0)
        self.over, values = ("mazes", "pairs", "seeds")[part], list(map(itemgetter(part), names))
        self._units = np.cumsum([False, *map(ne, values, values[1:])][: len(names)])

    def estimates(self, figures: Sequence[Any], below: Any = None) -> tuple[Estimate, ...]:
        """The sum of each figure over that of `below`, or else its mean."""
        if not len(self._units):
            return ()
        weights = np.bincount(self._units, below)
        return tuple(estimate(np.bincount(self._units, each), weights) for each in figures)


def _ratio(figures: Any, above: str, below: str) -> float | None:
    counted = figures[(figures[above] > 0) & (figures[below] > 0)]
    return float(counted[above].sum() / counted[below].sum()) if len(counted) else None
