"""A study's CSV file, which a repeat of the study goes on with.

Only a row whose fingerprint still holds is reused. A file that loses anything else is first kept aside.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from node_daemon.protocol.errors import InputError, printable
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.summary import Summary
from sim_harness.study.cases import Setup
from sim_harness.study.cells import (
    FINGERPRINT,
    Stored,
    encoded,
    header_line,
    read_lines,
    row_from,
    setup_digest,
)
from sim_harness.study.sweep import Sweep
from sim_harness.system.atomic_write import atomic_file, write_atomically

_IDENTITY = [name for name in RunOptions.model_fields if name not in (*FILLED_IN, "engine", "seed")]


class RowFile:
    def __init__(self, path: Path, sweep: Sweep) -> None:
        self._path, self._columns = path, sweep.columns
        self.reused: dict[int, Summary] = {}
        """By the number of the case."""
        self._lines: dict[int, str] = {}  # likewise, in the file's order, if that may have to be put right
        data = path.read_bytes() if path.exists() else b""
        try:
            stored = read_lines(data) if data else []
            self._match(stored, sweep)
        except InputError as error:
            raise InputError(
                f"{path} is not the start of this study: {error}. A study overwrites nothing; name a new file"
            ) from None
        report = f"reused {len(self.reused):,} of {len(sweep):,} rows from {path}"
        if stale := len(stored) - len(self.reused):
            report += (
                f"; {stale:,} may be of another maze, policy or release, or were edited, and are run again"
            )
        if stale or (stored and stored[0].cells.keys() - {*self._columns, FINGERPRINT}):
            names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
            write_atomically(aside := next(name for name in names if not name.exists()), data)
            report += f". The file as it was is now {aside}"
        if data:
            logging.getLogger(__name__).warning("%s", printable(report))
        self.rewrite()

    def _match(self, stored: Sequence[Stored], sweep: Sweep) -> None:
        """Raises InputError if a row is of no run of this study."""
        rows = list(map(row_from, stored))
        sound = {
            (_set_of(row["set"]), setup_digest(each.cells, self._columns), row["seed"]): index
            for index, (each, row) in enumerate(zip(stored, rows, strict=True))
        }
        cases, left = [], dict(enumerate(rows))
        for number, case in enumerate(sweep if rows else ()):
            setup = case.setup
            if (index := sound.pop((_set_of(setup.set), setup.digest, case.seed), None)) is not None:
                row = left.pop(index) | {"set": setup.set, "maze": setup.options.maze, **setup.plain}
                self.reused[number] = {column: row.get(column) for column in self._columns}
                cases.append(case)
        lines = encoded(self._columns, zip(cases, self.reused.values(), strict=True))
        self._lines = dict(zip(self.reused, lines, strict=True))
        _check_belong(list(map(_without_nil_rates, left.values())), sweep)

    def add(self, lines: Mapping[int, str]) -> None:
        try:
            with self._path.open("ab") as file:
                file.write("".join(lines.values()).encode())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        if self.reused:
            self._lines.update(lines)

    def rewrite(self) -> None:
        """In the study's order, and without a row that was cut off."""
        with atomic_file(self._path) as file:
            file.write(header_line(self._columns).encode())
            file.writelines(self._lines[each].encode() for each in sorted(self._lines))

    @property
    def is_in_order(self) -> bool:
        return list(self._lines) == sorted(self._lines)


@contextmanager
def open_rows(path: Path, sweep: Sweep) -> Iterator[RowFile]:
    target = path.resolve()
    try:
        lock = FileLock(target.with_name(f".{target.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another study is writing {path}; wait for it, or name a new file") from None
    with lock:
        file = RowFile(path, sweep)
        yield file
        if not file.is_in_order:
            file.rewrite()


def _check_belong(rows: Sequence[Summary], sweep: Sweep) -> None:
    asked = defaultdict[str, list[Summary]](list)
    for setup in sweep.setups() if rows else ():
        asked[_identity(wanted := _wanted(setup))].append(wanted)
    for row in rows:
        alike = asked.get(_identity(row), [])
        if row["seed"] not in sweep.seeds or all(_differences(row, each) for each in alike):
            nearest = min(
                alike or map(_wanted, sweep.setups()), key=lambda each: len(_differences(row, each))
            )
            names = dict.fromkeys(["maze", "policy", "robots", "seed", *_differences(row, nearest)])
            found = ", ".join(f"{name} {row.get(name)}" for name in names)
            raise InputError(f"it has a run that this one lacks, with {found}")


def _wanted(setup: Setup) -> Summary:
    options = _without_nil_rates(setup.options.model_dump(mode="json"))
    return {"set": setup.set, "pair": setup.plain.get("pair"), **options}


def _without_nil_rates(row: Summary) -> Summary:
    return row | {"faults": {kind: rate for kind, rate in row["faults"].items() if rate}}


def _identity(row: Summary) -> str:
    return json.dumps([_set_of(row["set"]), *map(row.get, _IDENTITY), _random_pair(row)], sort_keys=True)


def _random_pair(row: Summary) -> int | None:
    return None if row["scenario"] else row.get("pair")


def _differences(row: Summary, wanted: Summary) -> list[str]:
    names = [*_IDENTITY, *(name for name in FILLED_IN if wanted[name] not in (None, []))]
    return [name for name in names if row[name] != wanted[name]] + ["pair"] * (
        _random_pair(row) != _random_pair(wanted)
    )


@lru_cache(maxsize=256)
def _set_of(name: str) -> str:
    return str(Path(name))
