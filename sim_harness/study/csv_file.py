"""A study keeps its rows in a CSV file, which a repeat of the study resumes or extends.

Each line ends in a fingerprint: the digest of the run's setup, a dash, and a checksum of the row. A row is reused only
if both still match. The checksum, and the reading, allow for what spreadsheets, pandas and R do to a file that they
save. Before a file loses anything, such as an edited row or a user's column, it is copied aside.
"""

import ast
import csv
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from hashlib import blake2b
from itertools import compress, count
from operator import itemgetter, ne
from pathlib import Path
from typing import Annotated, Any
from unicodedata import normalize

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, ValidationError, model_validator
from typing_extensions import Self

from node_daemon.protocol.errors import InputError, first_problem, printable
from sim_harness.mazes.readers.delimited_rows import split_rows
from sim_harness.mazes.readers.formats import decode_lines
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import FILLED_IN
from sim_harness.runs.summary import Outcome, Summary
from sim_harness.study.batches import Case, Setup
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX, Sweep
from sim_harness.system.atomic_write import atomic_file, write_atomically
from sim_harness.system.spreadsheets import csv_cell

_Cells = dict[str, str]  # the text of a row, by column
_FINGERPRINT = "fingerprint"
_TEXT_COLUMNS = {"set", "maze", "scenario", "format", "nodes", "policy", "engine", "version", "outcome"}
_TEXT_COLUMNS |= {"task", "changes"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]\d+)?")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(?=\d+(E.\d+)?$)")
_SHARED_OPTIONS = [name for name in RunOptions.model_fields if name not in ("seed", "max_steps")]
# A row and a setup that differ in one of these are different runs.
_MATCHED_OPTIONS = [name for name in RunOptions.model_fields if name not in (*FILLED_IN, "engine", "seed")]
_LONGEST_CELL = 2**24  # the arrivals of the largest swarm
_log = logging.getLogger(__name__)


class _TabledColumns(BaseModel, allow_inf_nan=False):
    """A stored row must have sound values in these columns, since a table is made from them."""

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
    legs_driven: NonNegativeInt | None = None
    ideal_legs: NonNegativeInt | None = None
    cover_time: NonNegativeFloat | None = None
    done_time: NonNegativeFloat | None = None
    pair: int | None = None
    given: list[Annotated[str, Field(pattern=f"^({'|'.join(FILLED_IN)})$")]] | None = None

    @model_validator(mode="after")
    def _check_arrivals(self) -> Self:
        arrivals = self.first_arrival, self.capped_mean_arrival, self.last_arrival
        if self.outcome == "arrived" and None in arrivals:
            raise ValueError("its outcome is `arrived`, but an arrival is blank")
        return self


_REQUIRED_COLUMNS = ["maze", "policy", "params", "faults", "robots"]
_REQUIRED_COLUMNS += [name for name, field in _TabledColumns.model_fields.items() if field.is_required()]


class CsvFile:
    """A running study appends to this file. Opening it finds the rows to reuse, and leaves only those in it."""

    def __init__(self, path: Path, sweep: Sweep) -> None:
        self._path = path
        self._columns = sweep.columns
        self.reused: dict[int, Summary] = {}  # by the case's number in the sweep
        self._lines: dict[int, str] = {}  # likewise; kept only if the file may have to be sorted
        data = path.read_bytes() if path.exists() else b""
        try:
            stored = _read_cells(data) if data else {}
            if stored:
                self._find_reusable(stored, sweep)
        except InputError as error:
            advice = "A study overwrites nothing; name a new file"
            raise InputError(f"{path} is not the start of this study: {error}. {advice}") from None
        report = f"reused {len(self.reused):,} of {len(sweep):,} rows from {path}"
        if stale := len(stored) - len(self.reused):
            report += (
                f"; {stale:,} may be of another maze, policy or release, or were edited, and are run again"
            )
        stored_columns = set(next(iter(stored.values()), ()))
        foreign_columns = stored_columns - {*self._columns, _FINGERPRINT}
        if stale or foreign_columns:
            names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
            backup = next(name for name in names if not name.exists())
            write_atomically(backup, data)
            report += f". The file as it was is now {backup}"
        if data:
            _log.warning("%s", printable(report))
        self._rewrite()

    def _find_reusable(self, stored: Mapping[int, _Cells], sweep: Sweep) -> None:
        """Match the stored rows with the sweep's cases. Raise InputError if one belongs to no run of this study."""
        unmatched = {line: _parse_row(line, cells) for line, cells in stored.items()}
        line_of = {
            (_normal_path(row["set"]), _verified_digest(stored[line], self._columns), row["seed"]): line
            for line, row in unmatched.items()
        }
        cases = []
        for number, (setup, seed) in enumerate(sweep):
            if line := line_of.pop((_normal_path(setup.set), setup.digest, seed), None):
                row = unmatched.pop(line) | {
                    "set": setup.set,
                    "maze": setup.options.maze,
                    **setup.extra_columns,
                }
                self.reused[number] = {column: row.get(column) for column in self._columns}
                cases.append((setup, seed))
        lines = encode_rows(self._columns, cases, self.reused.values())
        self._lines = dict(zip(self.reused, lines, strict=True))
        if unmatched:
            _check_in_sweep(unmatched.values(), sweep)

    def append(self, lines: Mapping[int, str]) -> None:
        """Add the encoded lines of new rows, which are given by the numbers of their cases."""
        try:
            with self._path.open("ab") as file:
                file.write("".join(lines.values()).encode())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        if self.reused:
            self._lines.update(lines)

    def sort(self) -> None:
        """Put the file in the sweep's order, if new rows belong between reused ones."""
        if list(self._lines) != sorted(self._lines):
            self._rewrite()

    def _rewrite(self) -> None:
        """Replace the file by its header and the kept lines, in the sweep's order."""
        with atomic_file(self._path) as file:
            file.write((",".join(map(_quote, [*self._columns, _FINGERPRINT])) + "\r\n").encode())
            file.writelines(self._lines[number].encode() for number in sorted(self._lines))


def lock_file(path: Path) -> AbstractContextManager[object]:
    """Keep other studies from writing a file. The lock is on a hidden file, since the file itself gets replaced."""
    target = path.resolve()
    try:
        return FileLock(target.with_name(f".{target.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another study is writing {path}; wait for it, or name a new file") from None


def read_rows(paths: Sequence[Path]) -> Iterator[Summary]:
    """Yield the rows of studies' files, of any release. The rows share their lists and dictionaries."""
    if not paths:
        raise InputError("name a study's CSV file")
    for path in paths:
        try:
            if not (stored := _read_cells(path.read_bytes())):
                raise InputError("it has no rows")
            yield from map(_parse_row, stored, stored.values())
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def first_policy(path: Path) -> str | None:
    """Return the policy of a file's first row, or None if there is no such row."""
    with suppress(OSError, InputError, LookupError, StopIteration):
        table = iter(split_rows(decode_lines(path.read_bytes())[:100]))
        column = _read_header(table).index("policy")
        return next(table)[1][column]
    return None


def _read_cells(data: bytes) -> dict[int, _Cells]:
    """Return each row's cells by its line number, without a last row that an interruption has cut short."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = decode_lines(data)
    is_cut = lines[-1].count('"') % 2 == 1  # inside a quoted cell
    if is_cut:
        lines.pop()
    table = iter(split_rows(lines))
    header = _read_header(table)
    rows = {line: cells for line, cells in table if cells != header}
    # A whole row may lack its line break and its blank last cells, but it has a node_count.
    if rows and lines[-1] and not is_cut and len(rows[max(rows)]) <= header.index("node_count"):
        is_cut = True
        rows.popitem()
    if is_cut:
        _log.warning("the file's last row is cut short, and is left out")
    header_line = next(line for line in lines if "policy" in line.lower())
    has_decimal_commas = ";" in header_line  # spreadsheets that write 0,5 separate cells by semicolons
    blank = dict.fromkeys(header, "")
    stored = {}
    for line, cells in rows.items():
        if len(cells) > len(header):
            raise InputError(f"line {line} has more cells than there are columns")
        if has_decimal_commas:
            cells = [_DECIMAL_COMMA.sub(r"\1.", cell) for cell in cells]
        stored[line] = blank | dict(zip(header, cells, strict=False))
    return stored


def _read_header(table: Iterator[tuple[int, list[str]]]) -> list[str]:
    """Consume the table's rows up to its header, and return the names of the columns."""
    header = next((cells for _, cells in table if {"maze", "policy"} <= set(map(str.lower, cells))), None)
    if header is None:
        raise InputError("it is not a study's file, whose first row names columns such as maze and policy")
    header = [name if name.startswith(PARAM_PREFIX) else name.lower() for name in header]
    if missing := [name for name in _REQUIRED_COLUMNS if name not in header]:
        raise InputError(f"it has no column {missing[0]}, which a study's file has")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"it has two columns called {repeated[0]}")
    return header


def _parse_row(line: int, cells: _Cells) -> Summary:
    """Turn cells into a checked row. An option that an earlier release lacked gets its default."""
    row = dict(zip(cells, map(_parse_cell, cells, cells.values()), strict=True))
    try:
        options = _parse_shared_options(tuple(map(cells.get, _SHARED_OPTIONS)))
        checked = _TabledColumns.model_validate(row)
    except ValidationError as error:
        raise InputError(f"line {line}, {first_problem(error)}") from None
    row.update(options, seed=checked.seed, max_steps=checked.max_steps)
    row.pop(_FINGERPRINT, None)
    row.pop("", None)
    return row


@lru_cache(maxsize=4096)
def _parse_shared_options(cells: tuple[str | None, ...]) -> Summary:
    """Check the options that many rows have in common, once for them all. None is a column that the file lacks."""
    named = zip(_SHARED_OPTIONS, cells, strict=True)
    given = {name: _parse_cell(name, cell) for name, cell in named if cell is not None}
    return RunOptions(**given).model_dump(mode="json")


@lru_cache(maxsize=2**15)
def _parse_cell(column: str, cell: str) -> Any:
    if cell in ("", "NA") and column not in ("set", "maze"):  # R writes NA for a blank
        return None
    if column in _TEXT_COLUMNS:
        return cell.removeprefix("'")
    for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell.lower() if cell[0] in "TF" else cell)  # spreadsheets write TRUE and FALSE
    return cell


def encode_rows(columns: Sequence[str], cases: Iterable[Case], rows: Iterable[Summary]) -> Iterator[str]:
    """Yield each row's line. For speed, only the cells that differ from the setup's previous row are encoded anew."""
    pick_checksummed = itemgetter(*map(columns.index, _checksummed(tuple(columns))))
    width = len(columns)
    # For each setup: the values of its previous row, their cells, and the canonical form of those.
    previous = defaultdict[Setup, list[list[Any]]](lambda: [[None] * width, [""] * width, [""] * width])
    for (setup, _), row in zip(cases, rows, strict=True):
        old_values, cells, canonical_cells = previous[setup]
        values = list(map(row.get, columns))
        is_changed = map(ne, values, old_values)
        for index in compress(range(width), is_changed):
            cell = csv_cell(values[index])
            cells[index] = cell if type(values[index]) in (int, float) else _quote(cell)
            canonical_cells[index] = _canonical(cell)
        old_values[:] = values
        yield f"{','.join(cells)},{_fingerprint(setup.digest, pick_checksummed(canonical_cells))}\r\n"


@lru_cache(maxsize=4096)
def _quote(cell: str) -> str:
    csv.writer(text := io.StringIO()).writerow([cell, ""])  # alone in a row, an empty cell would get quotes
    return text.getvalue().removesuffix(",\r\n")


def _verified_digest(cells: _Cells, columns: Sequence[str]) -> str | None:
    """Return the setup's digest from a row's fingerprint, or None if the row does not match its checksum."""
    digest = cells.get(_FINGERPRINT, "").partition("-")[0]
    canonical_cells = [_canonical(cells.get(column, "")) for column in _checksummed(tuple(columns))]
    return digest if cells.get(_FINGERPRINT) == _fingerprint(digest, canonical_cells) else None


@lru_cache(maxsize=8)
def _checksummed(columns: tuple[str, ...]) -> list[str]:
    """Return the columns that a row's checksum covers. The others repeat what these hold."""
    return sorted(
        name for name in columns if name != "set" and not name.startswith((FAULT_PREFIX, PARAM_PREFIX))
    )


def _fingerprint(digest: str, canonical_cells: Iterable[str]) -> str:
    text = "\0".join([digest, *filter(None, canonical_cells)])
    return f"{digest}-{blake2b(text.encode(errors='replace'), digest_size=6).hexdigest()}"


@lru_cache(maxsize=4096)
def _canonical(cell: str) -> str:
    """Reduce a cell to what survives a spreadsheet, which keeps 15 digits of a number and respells 0.0 and false."""
    return f"{float(cell):.10g}" if _NUMBER.fullmatch(cell) else normalize("NFC", cell.strip().lower())


def _check_in_sweep(rows: Iterable[Summary], sweep: Sweep) -> None:
    """Raise InputError for a row that the sweep would not make again, naming how the nearest setup differs."""
    wanted = defaultdict[str, list[Summary]](list)
    for options in map(_setup_options, sweep.setups()):
        wanted[_lookup_key(options)].append(options)
    for row in map(_comparable, rows):
        candidates = wanted.get(_lookup_key(row), [])
        if row["seed"] not in sweep.seeds or all(_differing(row, options) for options in candidates):
            nearby = candidates or map(_setup_options, sweep.setups())
            fewest = min((_differing(row, options) for options in nearby), key=len)
            names = dict.fromkeys(["maze", "policy", "robots", "seed", *fewest])
            found = ", ".join(f"{name} {row.get(name)}" for name in names)
            raise InputError(f"it has a run that this one lacks, with {found}")


def _setup_options(setup: Setup) -> Summary:
    """Return a setup's options in the form of a row, to be compared with one."""
    options = setup.options.model_dump(mode="json")
    return _comparable({"set": setup.set, "pair": setup.extra_columns.get("pair"), **options})


def _comparable(row: Summary) -> Summary:
    """Drop the faults whose rate is 0, and note the number of a pair that was drawn and is no scenario's."""
    faults = {kind: rate for kind, rate in row["faults"].items() if rate}
    return row | {"faults": faults, "random_pair": None if row["scenario"] else row.get("pair")}


def _lookup_key(row: Summary) -> str:
    """Return a key that a row shares with each setup that could have made it."""
    values = [_normal_path(row["set"]), *map(row.get, _MATCHED_OPTIONS), row["random_pair"]]
    return json.dumps(values, sort_keys=True)


def _differing(row: Summary, options: Summary) -> list[str]:
    """Name the options in which a row differs from a setup. One that the setup leaves to the maze does not count."""
    given = [name for name in FILLED_IN if options[name] not in (None, [])]
    names = [name for name in _MATCHED_OPTIONS + given if row[name] != options[name]]
    return names if row["random_pair"] == options["random_pair"] else [*names, "pair"]


@lru_cache(maxsize=256)
def _normal_path(name: str) -> str:
    """Spell a set's name in one form, so that ./mazes/ matches mazes."""
    return str(Path(name))
