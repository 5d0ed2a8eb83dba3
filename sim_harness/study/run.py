"""Running a study checks its arguments, reuses the rows that its CSV file has, and makes the others."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, PositiveInt, ValidationError

from node_daemon.protocol.errors import InputError, first_problem, path_errors_as_input_errors, printable
from sim_harness.runs.options import UNSWEPT
from sim_harness.runs.python_arguments import PathLike, as_list, options_from, path_from
from sim_harness.runs.summary import Figures, Summary
from sim_harness.study.batches import Case, make_batches, run_batch
from sim_harness.study.captions import shown_names
from sim_harness.study.csv_file import CsvFile, encode_rows, first_policy, lock_file, read_rows
from sim_harness.study.entries import Difference, Line, Table
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.output import notebook_html, write_plot, write_table
from sim_harness.study.sweep import Sweep, SweptValues
from sim_harness.study.table import tabulate
from sim_harness.system.parallel import map_tasks

_FEW_RUNS = 8
_Part = TypeVar("_Part")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """A finished study has its rows and their table. `reused` counts the rows that came from a CSV file."""

    rows: list[Summary] = field(repr=False)
    lines: list[Line]
    differences: list[Difference]
    reused: int

    @property
    def runs(self) -> list[Figures]:
        return list(map(Figures.of, self.rows))

    @path_errors_as_input_errors()
    def plot(self, path: PathLike, x: str | None = None, y: str | Sequence[str] = ()) -> None:
        """Write the figure as PDF, SVG or PNG."""
        write_plot(Table(self.lines, self.differences), path_from(path, "path"), x, as_list(y))

    @path_errors_as_input_errors()
    def table(self, path: PathLike, y: str | Sequence[str] = (), by_policy: bool = False) -> None:
        """Write the table as CSV, Markdown or LaTeX. With `by_policy`, the last two have a column for each policy."""
        write_table(Table(self.lines, self.differences), path_from(path, "path"), as_list(y), by_policy)

    def _repr_html_(self) -> str:
        return notebook_html(Table(self.lines, self.differences))


def load_study(files: Iterable[PathLike | Sequence[PathLike]], names: Mapping[str, str] | None) -> Study:
    """Make a study of the rows in CSV files, each given as a path or in a list of paths."""
    paths = [path_from(file, "file") for argument in files for file in as_list(argument)]
    rows = list(map(_copy_row, read_rows(paths)))
    return Study(rows, *tabulate(RunMetrics(rows), names), reused=len(rows))


class _StudyOptions(BaseModel):
    """A study takes these options besides those of a run."""

    seeds: int = 1
    pairs: int | None = None
    arrivals: bool = False
    workers: PositiveInt | None = None
    scheduler: str | None = None
    names: dict[str, str] = {}
    params: dict[str, Annotated[list[float], BeforeValidator(as_list)]] = {}
    faults: dict[str, Annotated[list[float], BeforeValidator(as_list)]] = {}


def _make_sweep(mazes: Any, policies: list[Any], own: _StudyOptions, run_options: dict[str, Any]) -> Sweep:
    """Make the sweep from what a Python caller gave, in which one value may stand for a list of one."""
    policies = policies + as_list(run_options.pop("policy", None))
    scenarios = [str(path_from(each, "scenario")) for each in as_list(run_options.pop("scenario", None))]
    base = options_from(**{name: value for name, value in run_options.items() if name in UNSWEPT})
    lists = {name: as_list(value) for name, value in run_options.items() if name not in UNSWEPT}
    if lists.get("robots") == []:  # it asks for the default, whereas any other empty list is refused
        del lists["robots"]
    lists.setdefault("engine", ["compiled" if find_spec("numba") else "memory"])
    first_values = {name: values[0] for name, values in lists.items() if values and name != "legs"}
    options_from(**first_values)  # which refuses unknown names
    swept = SweptValues(lists, own.params, own.faults)
    sets = mazes if isinstance(mazes, Mapping) else as_list(mazes)
    sweep = Sweep(sets, base, policies, swept, own.seeds, scenarios, own.pairs, own.arrivals)
    sweep.check_user_policies()
    return sweep


class StudyRunner:
    """A runner carries out one study. Making it refuses bad input, before anything is written."""

    def __init__(self, mazes: Any, policies: Any, csv: PathLike | None, /, **options: Any) -> None:
        """Take the arguments of `waycairn.study`. An option that is None has its default."""
        options = {name: value for name, value in options.items() if value is not None}
        own_options = {name: options.pop(name) for name in _StudyOptions.model_fields if name in options}
        try:
            own = _StudyOptions(**own_options)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None
        self._path = None if csv is None else path_from(csv, "csv")
        self._workers = own.workers
        self._scheduler = own.scheduler
        self._reused_count = 0
        titled = policies if isinstance(policies, Mapping) else {}
        policies = list(titled.values()) or as_list(policies)
        # A command from before release 0.11 that names no policy means `cairn`, and must still resume its file.
        if self._path and not (policies or "policy" in options) and first_policy(self._path) == "cairn":
            _log.warning("%s", printable(f"{self._path} was made with cairn, so the study goes on with that"))
            policies = ["cairn"]
        self._must_compile = "compiled" in as_list(options.get("engine"))
        self.sweep = _make_sweep(mazes, policies, own, options)
        if titled and len(titled) != len(self.sweep.policies):
            raise InputError("policies: give each policy once, under one name")
        names = dict(zip(self.sweep.policies, titled, strict=False)) | own.names
        self.names = shown_names(names, self.sweep.set_names, self.sweep.policies)

        if self._path and self._path.resolve().parent in self.sweep.folders:
            advice = "put it in another folder"
            raise InputError(f"{self._path} would be read as a maze when the study is repeated; {advice}")
        for name, snapshot in self.sweep.policies.items():
            if not isinstance(snapshot.stored, bytes):  # it is not pickled, so it runs only in this process
                self._workers = 1
                if self._scheduler:
                    reason = "it imports late or cannot be pickled"
                    raise InputError(f"the policy {name} cannot be copied to a cluster; {reason}")
            if self._path and snapshot.why_never_reused:
                _log.warning(
                    "%s", printable(f"the rows of {name} are never reused: {snapshot.why_never_reused}")
                )

    def compile(self) -> None:
        """Compile what is worth it. Call this before the runs are made, and before showing their progress."""
        self.sweep.choose_what_to_compile(self._must_compile, self._workers or os.cpu_count() or 1)

    def run(self, watch: Callable[[Iterable[Summary], int], Iterable[Summary]]) -> Study:
        """Run the whole study. The rows pass through `watch`, which is also told their number."""
        self.compile()
        with closing(self.run_in_parts(list)) as parts:
            made = (row for part in parts for row in part)
            rows = [_copy_row(row) for row in watch(made, len(self.sweep))]
        return Study(rows, *tabulate(RunMetrics(rows), self.names), self._reused_count)

    def run_in_parts(self, condense: Callable[[list[Summary]], _Part]) -> Generator[_Part, None, None]:
        """Yield `condense(rows)` for some rows at a time, in the sweep's order, once they are in the CSV file."""
        with ExitStack() as stack:
            file = None
            if self._path:
                stack.enter_context(lock_file(self._path))
                file = CsvFile(self._path, self.sweep)
            reused = file.reused if file else {}
            self._reused_count = len(reused)
            # The workers condense their own rows, unless reused rows must first be put between them.
            task = partial(_run_task, self.sweep.columns if file else (), list if reused else condense)
            cases = (case for number, case in enumerate(self.sweep) if number not in reused)
            missing = (number for number in range(len(self.sweep)) if number not in reused)
            yielded = 0  # cases so far, counted only if some are reused
            for part, lines in stack.enter_context(closing(self._map_batches(task, cases))):
                numbers = list(islice(missing, len(lines)))
                if file:
                    file.append(dict(zip(numbers, lines, strict=True)))
                if reused:  # fill in the reused rows up to the last new one
                    new = dict(zip(numbers, part, strict=True))
                    part = condense([reused.get(n) or new[n] for n in range(yielded, numbers[-1] + 1)])
                    yielded = numbers[-1] + 1
                yield part
            if reused and yielded < len(self.sweep):
                yield condense([reused[number] for number in range(yielded, len(self.sweep))])
            if file:
                file.sort()

    def _map_batches(
        self, task: Callable[[list[Case]], Any], cases: Iterable[Case]
    ) -> Generator[Any, None, None]:
        """Apply `task` to each batch of the cases, and yield the results in order."""
        batches = make_batches(cases)
        first = list(islice(batches, 2))
        # One batch is not worth starting workers for, unless the user asked for them and has more than a few runs.
        workers = self._workers
        if len(first) < 2 and (not workers or len(self.sweep) - self._reused_count <= _FEW_RUNS):
            workers = 1
        return map_tasks(task, chain(first, batches), workers, self._scheduler)


def _run_task(columns: Sequence[str], condense: Callable[[list[Summary]], Any], batch: list[Case]) -> Any:
    """Run a batch, and return its condensed rows and any CSV lines. The one gathering process is spared that work."""
    rows = run_batch(batch)
    lines = list(encode_rows(columns, batch, rows)) if columns else []
    return condense(rows), lines


def _copy_row(row: Summary) -> Summary:
    """Give a row its own lists and dictionaries, since rows share those when they are made or read."""
    return {name: value.copy() if type(value) in (list, dict) else value for name, value in row.items()}
