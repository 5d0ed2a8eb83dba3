"""A study's rows as a CSV file, which an interrupted study goes on with."""

import csv
import io
import json
from pathlib import Path
from typing import Any, Self

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.release import VERSION
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Summary
from sim_harness.study.sweep import Case, Sweep

_TEXT_COLUMNS = ("set", "maze", "scenario", "nodes", "policy", "engine", "version", "outcome")
_SETTLED = ("start", "goal", "nodes", "max_steps", "engine")  # options that a plan fills in


def csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, so that gets a quote. Other values are JSON."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value
    return "" if value is None else json.dumps(value)


def _value(column: str, cell: str) -> Any:
    return cell.removeprefix("'") if column in _TEXT_COLUMNS and cell else json.loads(cell or "null")


class RowFile:
    def __init__(self, path: Path, sweep: Sweep) -> None:
        data = path.read_bytes() if path.exists() else b""
        whole = data[: data.rfind(b"\n") + 1]  # a kill may have cut the last row
        try:
            table = csv.DictReader(io.StringIO(whole.decode("utf-8-sig"), newline=""))
            self.done = [{column: _value(column, cell) for column, cell in row.items()} for row in table]
            version = self.done[0].get("version", VERSION) if self.done else VERSION
            is_ours = not data or (bool(self.done) and len(self.done) <= len(sweep))
            checks = (
                _is_row_of(row, case, index == 0)
                for index, (row, case) in enumerate(zip(self.done, sweep, strict=False))
            )
            is_ours = is_ours and all(checks)
        except (ValueError, TypeError, AttributeError, csv.Error):
            is_ours, version = False, VERSION
        if version != VERSION:
            raise InputError(f"{path} is from version {version!r}, and this is {VERSION}; name a new file")
        if not is_ours:
            raise InputError(
                f"{path} is not the start of this study, and a study overwrites nothing; name a new file"
            )
        self._file = path.open("a", newline="", encoding="utf-8")
        self._file.truncate(len(whole))
        self._needs_header = not whole

    def add(self, row: Summary) -> None:
        lines = [list(row)] if self._needs_header else []
        csv.writer(self._file).writerows([*lines, map(csv_cell, row.values())])
        self._file.flush()
        self._needs_header = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def _is_row_of(row: Summary, case: Case, thorough: bool) -> bool:
    options = (Plan.of(case.options).options if thorough else case.options).model_dump(mode="json")
    expected = {name: value for name, value in options.items() if thorough or name not in _SETTLED}
    return {**expected, "set": case.set, "version": VERSION}.items() <= row.items()
