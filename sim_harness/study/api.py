"""A study as a Python function."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, BeforeValidator, PositiveInt, ValidationError

from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError, bad_paths, first_problem
from sim_harness.runs.options import UNSWEPT
from sim_harness.runs.python_arguments import MazeLike, PathLike, options_from, path_from, several
from sim_harness.runs.summary import Figures, Summary
from sim_harness.study.carrying_out import StudyRun
from sim_harness.study.cells import read_lines, row_from
from sim_harness.study.ledger import Ledger
from sim_harness.study.outputs import write_plot, write_table
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import Difference, Line, Table, tabulate
from sim_harness.study.variants import Swept


class Watcher(Protocol):
    def __call__(self, rows: Iterable[Summary], total: int, /) -> Iterable[Summary]: ...


class _Asked(BaseModel):
    seeds: int = 1
    pairs: int | None = None
    arrivals: bool = False
    workers: PositiveInt | None = None
    scheduler: str | None = None
    params: dict[str, Annotated[list[float], BeforeValidator(several)]] = {}
    faults: dict[str, Annotated[list[float], BeforeValidator(several)]] = {}


@dataclass(frozen=True)
class Study:
    rows: list[Summary] = field(repr=False)
    lines: list[Line]
    differences: list[Difference]
    reused: int
    """How many of the rows came from a CSV file."""

    @property
    def runs(self) -> list[Figures]:
        return list(map(Figures.of, self.rows))

    @bad_paths()
    def plot(self, path: PathLike, x: str | None = None, y: str | Sequence[str] = ()) -> None:
        """Write the figure as PDF, SVG or PNG."""
        write_plot(Table(self.lines, self.differences), path_from(path, "path"), x, several(y))

    @bad_paths()
    def table(self, path: PathLike, y: str | Sequence[str] = ()) -> None:
        """Write the table as CSV, Markdown or LaTeX."""
        write_table(Table(self.lines, self.differences), path_from(path, "path"), several(y))


@bad_paths()
def study(
    mazes: MazeLike | Sequence[MazeLike],
    *,
    policies: str | Policy | Sequence[str | Policy] = (),
    params: Mapping[str, float | Sequence[float]] | None = None,
    faults: Mapping[str, float | Sequence[float]] | None = None,
    seeds: int = 1,
    pairs: int | None = None,
    arrivals: bool = False,
    csv: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    watch: Watcher = lambda rows, _: rows,
    **options: Any,
) -> Study:
    """Run every combination, as `waycairn study` does, and with its options. An existing `csv` is continued."""
    asked = {"params": params, "faults": faults, "seeds": seeds, "pairs": pairs, "arrivals": arrivals}
    run = prepare(mazes, policies, csv, workers=workers, scheduler=scheduler, **asked, **options)
    with closing(run.rows()) as made:
        rows = [_unshared(row) for row in watch(made, len(run.sweep))]
    return Study(rows, *tabulate(Ledger(rows)), run.reused)


@bad_paths()
def read_study(*files: PathLike | Sequence[PathLike]) -> Study:
    """The rows of these CSV files, of this release or an earlier one. Nothing is run."""
    paths = [path_from(file, "file") for each in files for file in several(each)]
    rows = list(map(_unshared, stored_rows(paths)))
    return Study(rows, *tabulate(Ledger(rows)), len(rows))


def stored_rows(paths: Sequence[Path]) -> Iterator[Summary]:
    if not paths:
        raise InputError("name a study's CSV file")
    for path in paths:
        try:
            if not (stored := read_lines(path.read_bytes())):
                raise InputError("it has no rows")
            yield from map(row_from, stored)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def prepare(mazes: Any, policies: Any, csv: PathLike | None, **given: Any) -> StudyRun:
    """Bad input is refused here, before anything is written. None means the default."""
    given = {name: value for name, value in given.items() if value is not None}
    try:
        asked = _Asked(**{name: given.pop(name) for name in _Asked.model_fields if name in given})
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    policies = several(policies) + several(given.pop("policy", None))
    scenarios = [str(path_from(each, "scenario")) for each in several(given.pop("scenario", None))]
    base = options_from(**{name: given.pop(name) for name in UNSWEPT if name in given})
    lists = {name: values for name, value in given.items() if (values := several(value)) or name != "robots"}
    must_compile = "compiled" in lists.get("engine", ())
    lists.setdefault("engine", ["compiled" if find_spec("numba") else "memory"])
    options_from(**{name: values[0] for name, values in lists.items() if values})
    path = None if csv is None else path_from(csv, "csv")
    swept = Swept(lists, asked.params, asked.faults)
    sweep = Sweep(
        several(mazes),
        base,
        policies,
        swept,
        asked.seeds,
        scenarios=scenarios,
        pairs=asked.pairs,
        arrivals=asked.arrivals,
    )
    sweep.try_policies(must_compile)
    return StudyRun(sweep, path, asked.workers, asked.scheduler)


def _unshared(row: Summary) -> Summary:
    """Rows are made, and read, with the same lists and dictionaries."""
    return {name: value.copy() if type(value) in (list, dict) else value for name, value in row.items()}
