"""A study's rows as a CSV file."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.runs.summary import Summary


def csv_cell(value: object) -> object:
    """Lists and maps become JSON. A spreadsheet would run text that starts like a formula, so that gets a quote."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r", "'")):
        return f"'{value}"
    return value


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[Summary], None]]:
    if path.exists():
        raise InputError(f"{path} already exists, and a study overwrites nothing")
    with path.open("x", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)

        def write(row: Summary) -> None:
            if not file.tell():
                writer.writerow(row)
            writer.writerow(map(csv_cell, row.values()))
            file.flush()

        yield write
