"""The names by which users pick what a table or a plot shows, and the words for those."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath

from node_daemon.protocol.errors import InputError
from sim_harness.study.intervals import FEWEST_MAZES, Estimate
from sim_harness.study.ledger import ARRIVALS
from sim_harness.study.table import Line
from sim_harness.study.variants import FAULT, PARAM

MEASURES = {
    **{name: f"{name} arrival / shortest route" for name in ARRIVALS},
    "coverage": "share of the passages walked",
    "arrived": "share of runs in which all arrived",
}


def measures_named(names: Iterable[str]) -> list[str]:
    typed = (name for each in names for name in str(each).split(","))
    chosen = [name.strip().lower().replace("-", "_").removesuffix("_arrival") for name in typed]
    if unknown := [name for name in chosen if name not in MEASURES]:
        raise InputError(f"--y: there is no {unknown[0]!r}; choose from {', '.join(MEASURES)}")
    return list(dict.fromkeys(chosen))


def measured(line: Line, measure: str) -> Estimate | None:
    if measure in ARRIVALS:
        return line.arrivals[ARRIVALS.index(measure)] if line.arrivals else None
    return line.coverage if measure == "coverage" else Estimate(line.arrived_share)


def short_name(column: str) -> str:
    """As it is typed."""
    if column.startswith(PARAM):
        return column.removeprefix(PARAM)
    return column.removeprefix(FAULT).replace("_", "-")


def column_named(name: str, swept: Collection[str]) -> str:
    for spelling in (str, short_name):
        for column in ("set", *swept):
            if spelling(column).replace("-", "_") == name.replace("-", "_"):
                return column
    raise InputError(f"--x: {name} was not swept; choose from {', '.join(map(short_name, ['set', *swept]))}")


def set_names(lines: Sequence[Line]) -> dict[str, str]:
    """Without their folders, unless two would then be the same."""
    names = {line.set: PurePath(line.set).name or line.set for line in lines}
    return names if len(set(names.values())) == len(names) else {name: name for name in names}


def about_intervals(lines: Sequence[Line]) -> str:
    kinds = dict.fromkeys(line.over for line in lines if any(each.low is not None for each in line.arrivals))
    if not kinds:
        return f"Intervals need {FEWEST_MAZES} mazes, or on one maze {FEWEST_MAZES} pairs or seeds."
    return f"Intervals are 95%, over {' or '.join(kinds)}."


def about_yardstick(lines: Sequence[Line]) -> list[str]:
    names = dict.fromkeys(line.policy_name for line in lines if line.escapes_faults)
    return [f"The yardstick {name} runs without faults." for name in names]
