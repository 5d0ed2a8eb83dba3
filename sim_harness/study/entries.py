"""These are the entries of a study's table. Each is also a flat mapping, so that a list of them is a data frame."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from sim_harness.study.grouping import ARRIVALS
from sim_harness.study.intervals import Estimate

TASK_FIGURES = ("efficiency", "cover_time", "done_time")


# This is no dataclass, since pandas would then make a column of each field, however nested.
class TableEntry(SimpleNamespace, Mapping[str, Any]):
    """An entry of a table is a `Line` or a `Difference`. Each arrival is a mean over the mean shortest route."""

    set: str
    set_label: str  # the name without needless folders
    policy: str  # with the values of those of its parameters that were swept
    policy_name: str
    robots: int
    faults: str  # the rates that were swept
    swept: Mapping[str, Any]  # by column; None where a policy lacks the parameter
    arrivals: tuple[Estimate, ...]  # first, mean and last; empty if no maze has a route
    bounds: frozenset[str]  # those of first, mean, last and last_wave in which a run counts at its step limit
    efficiency: Estimate | None = None
    cover_time: Estimate | None = None
    done_time: Estimate | None = None

    @property
    def first_arrival(self) -> Estimate | None:
        return self.measure("first")

    @property
    def mean_arrival(self) -> Estimate | None:
        return self.measure("mean")

    @property
    def last_arrival(self) -> Estimate | None:
        return self.measure("last")

    def measure(self, name: str) -> Estimate | None:
        """Return the figure that --y knows by this name, if the entry has it."""
        if name in ARRIVALS:
            return self.arrivals[ARRIVALS.index(name)] if self.arrivals else None
        result: Estimate | None = getattr(self, name)
        return result

    def columns(self) -> dict[str, Any]:
        """Return the entry as plain values, by column."""
        return {"set": self.set, "policy": self.policy_name, **self.swept, "robots": self.robots}

    def __getitem__(self, column: str) -> Any:
        return self.columns()[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns())

    def __len__(self) -> int:
        return len(self.columns())

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.set, self.policy, self.robots, self.faults))


class Difference(TableEntry):
    """A difference has the figures of `policy` minus those of `baseline`, on the same mazes and seeds."""

    baseline: str

    def columns(self) -> dict[str, Any]:
        row = super().columns() | {"baseline": self.baseline, "has_bound": bool(self.bounds)}
        for name in (*ARRIVALS, *TASK_FIGURES):
            row |= _estimate_columns(name, self.measure(name))
        return row


class Line(TableEntry):
    """A line summarises the runs of one policy on one set, with one value of all that was swept."""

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
    fixed: tuple[str, ...]  # the options that were neither swept nor left at their defaults, in words
    difference: Difference | None  # from the baseline

    def measure(self, name: str) -> Estimate | None:
        return Estimate(self.arrived_share) if name == "arrived" else super().measure(name)

    def columns(self) -> dict[str, Any]:
        """Return every measure, and the line's difference from the baseline."""
        row, difference = super().columns(), self.difference
        row.update(runs=self.runs, arrived=self.arrived_share)
        row.update(is_lower_bound=bool(self.bounds), intervals_over=self.over)
        for name in (*ARRIVALS, "coverage"):
            row |= _estimate_columns(name, self.measure(name))
        row |= {name: getattr(self, name) for name in ("last_wave", "bytes_per_visit", "bytes_per_node")}
        row["baseline"] = difference.baseline if difference else None
        for name in ARRIVALS:
            row |= _estimate_columns(f"{name}_difference", difference.measure(name) if difference else None)
        row["difference_has_bound"] = bool(difference.bounds) if difference else None
        row |= {f"{name}_is_lower_bound": name in self.bounds for name in ARRIVALS}
        for name in TASK_FIGURES:
            row |= _estimate_columns(name, self.measure(name))
            row |= _estimate_columns(f"{name}_difference", difference.measure(name) if difference else None)
        return row


class Table(NamedTuple):
    lines: list[Line]
    differences: list[Difference]


def _estimate_columns(name: str, result: Estimate | None) -> dict[str, float | None]:
    value, low, high = result or (None, None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
