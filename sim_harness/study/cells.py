"""A study's rows as the lines of a CSV file, and back.

A line ends in a fingerprint: the digest of all that decided its run, and one of the row itself.
"""

import ast
import csv
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from operator import itemgetter, ne
from typing import Annotated, Any, NamedTuple, Self
from unicodedata import normalize

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.mazes.readers.delimited_rows import split_rows
from sim_harness.mazes.readers.formats import lines_of
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.summary import Outcome, Summary
from sim_harness.study.cases import Setup
from sim_harness.study.variants import FAULT, PARAM
from sim_harness.system.spreadsheets import csv_cell

Cells = Mapping[str, str]
FINGERPRINT = "fingerprint"
_TEXT_COLUMNS = ("set", "maze", "scenario", "format", "nodes", "policy", "engine", "version", "outcome")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]\d+)?")
_SHARED = [name for name in RunOptions.model_fields if name not in ("seed", "max_steps")]  # by many rows
_LONGEST_CELL = 2**24  # the arrivals of the largest swarm


class _Figures(BaseModel):
    """Those that a table is made from."""

    model_config = ConfigDict(allow_inf_nan=False)

    set: str
    seed: NonNegativeInt
    outcome: Outcome
    max_steps: Annotated[int, Field(ge=1)]
    shortest: NonNegativeFloat | None
    first_arrival: NonNegativeFloat | None
    capped_mean_arrival: NonNegativeFloat | None
    last_arrival: NonNegativeFloat | None
    wave_last_arrivals: Annotated[list[NonNegativeFloat | None], Field(min_length=1)]
    visits: NonNegativeInt
    node_count: NonNegativeInt
    message_bytes: NonNegativeInt | None
    stored_bytes: NonNegativeInt | None
    coverage: Annotated[float, Field(ge=0, le=1)] | None = None
    pair: int | None = None
    given: list[Annotated[str, Field(pattern=f"^({'|'.join(FILLED_IN)})$")]] | None = None

    @model_validator(mode="after")
    def _check_arrivals(self) -> Self:
        if self.outcome == "arrived" and None in (
            self.first_arrival,
            self.capped_mean_arrival,
            self.last_arrival,
        ):
            raise ValueError("its outcome is `arrived`, but an arrival is blank")
        return self


_NEEDED = ["maze", "policy", "params", "faults", "robots"]
_NEEDED += [name for name, each in _Figures.model_fields.items() if each.is_required()]


class Stored(NamedTuple):
    line: int
    cells: Cells


def read_lines(data: bytes) -> list[Stored]:
    """Without a last row that an interruption has cut short."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = lines_of(data)
    cut = lines.pop() if lines[-1].count('"') % 2 else ""
    table = iter(split_rows(lines))
    header = next((cells for _, cells in table if {"maze", "policy"} <= set(map(str.lower, cells))), None)
    if header is None:
        raise InputError("it is not a study's file, whose first row names columns such as maze and policy")
    header = [name if name.startswith(PARAM) else name.lower() for name in header]
    if missing := [name for name in _NEEDED if name not in header]:
        raise InputError(f"it has no column {missing[0]}, which a study's file has")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"it has two columns called {twice[0]}")
    rows = [(line, cells) for line, cells in table if cells != header]
    if rows and lines[-1] and not cut and len(rows[-1][1]) <= header.index("node_count"):
        cut = str(rows.pop())
    if cut:
        logging.getLogger(__name__).warning("the file's last row is cut short, and is left out")
    if ";" in next(line for line in lines if "policy" in line.lower()):  # saved where decimals follow a comma
        rows = [
            (line, [re.sub(r"^(-?\d+),(?=\d+(E.\d+)?$)", r"\1.", cell) for cell in cells])
            for line, cells in rows
        ]
    if long := next((line for line, cells in rows if len(cells) > len(header)), None):
        raise InputError(f"line {long} has more cells than there are columns")
    blank = dict.fromkeys(header, "")
    return [Stored(line, blank | dict(zip(header, cells, strict=False))) for line, cells in rows]


def row_from(stored: Stored) -> Summary:
    """An option that an earlier release lacked has its default. Rows share their lists and dictionaries."""
    cells = stored.cells
    row = dict(zip(cells, map(_value, cells, cells.values()), strict=True))
    try:
        options = _options(tuple(map(cells.get, _SHARED)))
        figures = _Figures.model_validate(row)
    except ValidationError as error:
        raise InputError(f"line {stored.line}, {first_problem(error)}") from None
    row |= options
    row["seed"], row["max_steps"] = figures.seed, figures.max_steps
    row.pop(FINGERPRINT, None)
    row.pop("", None)
    return row


@lru_cache(maxsize=4096)
def _options(cells: tuple[str | None, ...]) -> Summary:
    given = {name: _value(name, cell) for name, cell in zip(_SHARED, cells, strict=True) if cell is not None}
    return RunOptions(**given).model_dump(mode="json")


@lru_cache(maxsize=2**15)
def _value(column: str, cell: str) -> Any:
    if cell in ("", "NA") and column not in ("set", "maze"):  # as R writes it
        return None
    if column in _TEXT_COLUMNS:
        return cell.removeprefix("'")
    for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell.lower() if cell[0] in "TF" else cell)
    return cell


def header_line(columns: Sequence[str]) -> str:
    return ",".join(map(_quoted, [*columns, FINGERPRINT])) + "\r\n"


def encoded(columns: Sequence[str], runs: Iterable[tuple[tuple[Setup, int], Summary]]) -> Iterator[str]:
    """A row has most cells in common with that of the seed before, and only the others are written anew."""
    checked, places = itemgetter(*map(columns.index, _checked(tuple(columns)))), range(len(columns))
    before = defaultdict[Setup, list[list[Any]]](lambda: [[blank] * len(columns) for blank in (None, "", "")])
    for (setup, _), row in runs:
        (old, cells, essences), values = before[setup], list(map(row.get, columns))
        for index in compress(places, map(ne, values, old)):
            cell = csv_cell(values[index])
            cells[index] = cell if type(values[index]) in (int, float) else _quoted(cell)
            essences[index] = _essence(cell)
        before[setup][0] = values
        yield f"{','.join(cells)},{_fingerprint(setup.digest, checked(essences))}\r\n"


@lru_cache(maxsize=4096)
def _quoted(cell: str) -> str:
    csv.writer(text := io.StringIO()).writerow([cell, ""])
    return text.getvalue().removesuffix(",\r\n")


def setup_digest(cells: Cells, columns: Sequence[str]) -> str | None:
    """That of the run, if the row is as it was written in these columns."""
    digest = cells.get(FINGERPRINT, "").partition("-")[0]
    own = [_essence(cells.get(column, "")) for column in _checked(tuple(columns))]
    return digest if cells.get(FINGERPRINT) == _fingerprint(digest, own) else None


@lru_cache(maxsize=8)
def _checked(columns: tuple[str, ...]) -> list[str]:
    """The others repeat what these hold."""
    return sorted(each for each in columns if each != "set" and not each.startswith((FAULT, PARAM)))


def _fingerprint(digest: str, essences: Iterable[str]) -> str:
    text = "\0".join([digest, *filter(None, essences)])
    return f"{digest}-{blake2b(text.encode(errors='replace'), digest_size=6).hexdigest()}"


@lru_cache(maxsize=4096)
def _essence(cell: str) -> str:
    """What survives a spreadsheet, which keeps 15 digits of a number and has its own ways with 0.0 and false."""
    return f"{float(cell):.10g}" if _NUMBER.fullmatch(cell) else normalize("NFC", cell.strip().lower())
