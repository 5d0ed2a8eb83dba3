"""Carrying out a sweep: the rows that a file has are reused, and the others are run and added to it."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from node_daemon.protocol.errors import InputError, printable
from sim_harness.runs.summary import Summary
from sim_harness.study.cases import Setup, batches, rows_of
from sim_harness.study.cells import encoded
from sim_harness.study.rows import open_rows
from sim_harness.study.runner import map_tasks
from sim_harness.study.sweep import Sweep

_FEW_RUNS = 8
_Kept = TypeVar("_Kept")


class StudyRun:
    def __init__(self, sweep: Sweep, path: Path | None, workers: int | None, scheduler: str | None) -> None:
        self.sweep, self.reused = sweep, 0
        self._path, self._workers, self._scheduler = path, workers, scheduler
        if path and path.resolve().parent in sweep.folders:
            raise InputError(
                f"{path} would be read as a maze when the study is repeated; put it in another folder"
            )
        for name, snapshot in sweep.policies.items():
            if not isinstance(snapshot.kept, bytes):
                self._workers = 1
                if scheduler:
                    raise InputError(
                        f"the policy {name} cannot be copied to a cluster; it imports late or cannot be pickled"
                    )
            if path and snapshot.doubt:
                logging.getLogger(__name__).warning(
                    "%s", printable(f"the rows of {name} are never reused: {snapshot.doubt}")
                )

    def rows(self) -> Generator[Summary, None, None]:
        with closing(self.parts(list)) as parts:
            for part in parts:
                yield from part

    def parts(self, keep: Callable[[list[Summary]], _Kept]) -> Generator[_Kept, None, None]:
        """What `keep` makes of some rows at a time, in the sweep's order. They are in the file by then."""
        with ExitStack() as stack:
            file = stack.enter_context(open_rows(self._path, self.sweep)) if self._path else None
            reused = file.reused if file else {}
            self.reused, total = len(reused), len(self.sweep)
            tasks = batches(case for number, case in enumerate(self.sweep) if number not in reused)
            first = list(islice(tasks, 2))
            is_brief = len(first) < 2 and (not self._workers or total - len(reused) <= _FEW_RUNS)
            task = partial(_run_batch, self.sweep.columns if file else (), list if reused else keep)
            results = map_tasks(task, chain(first, tasks), 1 if is_brief else self._workers, self._scheduler)
            missing, done = (number for number in range(total) if number not in reused), 0
            for kept, lines in stack.enter_context(closing(results)):
                fresh = list(islice(missing, len(lines)))
                if file:
                    file.add(dict(zip(fresh, lines, strict=True)))
                if reused:
                    rows = dict(zip(fresh, kept, strict=True))
                    kept = keep([reused.get(number) or rows[number] for number in range(done, fresh[-1] + 1)])
                    done = fresh[-1] + 1
                yield kept
            if reused and done < total:
                yield keep([reused[number] for number in range(done, total)])


def _run_batch(
    columns: Sequence[str], keep: Callable[[list[Summary]], Any], batch: list[tuple[Setup, int]]
) -> tuple[Any, list[str]]:
    """With columns, also the lines for a file. Both would else hold up the one process that gathers them."""
    rows = rows_of(batch)
    return keep(rows), list(encoded(columns, zip(batch, rows, strict=True))) if columns else []
