"""These are the measures that a study's figure or table can show, and the columns that it can show them against."""

from collections.abc import Collection, Iterable, Sequence

from node_daemon.protocol.errors import InputError
from sim_harness.study.entries import Line
from sim_harness.study.grouping import ARRIVALS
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


def default_measures(lines: Sequence[Line]) -> list[str]:
    """Name what the lines' tasks are chiefly measured by."""
    return list(dict.fromkeys(name for line in lines for name in TASK_MEASURES[line.task]))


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
