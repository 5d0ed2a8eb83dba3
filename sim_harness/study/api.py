"""A study as a Python function."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from sim_harness.runs.options import RunOptions
from sim_harness.runs.summary import Summary
from sim_harness.study.rows import RowFile
from sim_harness.study.runner import run_cases
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import Difference, Line, compare, tabulate


class Watcher(Protocol):
    def __call__(self, rows: Iterable[Summary], total: int, /) -> Iterable[Summary]: ...


@dataclass(frozen=True)
class Study:
    rows: list[Summary]
    lines: list[Line]
    differences: list[Difference]


def study(
    mazes: Sequence[str],
    *,
    policies: Sequence[str] = (),
    robots: Sequence[int] = (),
    params: Mapping[str, Sequence[float]] | None = None,
    seeds: int = 1,
    csv: Path | str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    watch: Watcher = lambda rows, _: rows,
    **options: Any,
) -> Study:
    """`options` are fields of RunOptions. An existing `csv` of the same study is continued."""
    options["engine"] = options.get("engine") or ("compiled" if find_spec("numba") else "memory")
    sweep = Sweep(mazes, RunOptions.checked(**options), policies, robots, params, seeds)
    with ExitStack() as stack:
        file = stack.enter_context(RowFile(Path(csv), sweep)) if csv else None
        done = file.done if file else []
        workers = 1 if len(sweep) - len(done) <= 8 else workers
        fresh = stack.enter_context(closing(run_cases(islice(sweep, len(done), None), workers, scheduler)))

        def all_rows() -> Iterable[Summary]:
            yield from done
            for row in fresh:
                if file:
                    file.add(row)
                yield row

        rows = list(watch(all_rows(), len(sweep)))
    return Study(rows, tabulate(rows), compare(rows))
