"""Writing a study's figures and tables, in the format of each file's name.

A study is repeated and extended, so it may replace what it wrote before. A hidden file beside each tells that.
"""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.plots import FORMATS, figure_bytes
from sim_harness.study.plot import plot_study
from sim_harness.study.printing import as_csv, as_latex, as_markdown
from sim_harness.study.table import Table
from sim_harness.study.wording import column_named, measures_named
from sim_harness.system.atomic_write import write_atomically
from sim_harness.system.extras import needs

_TABLES = {"csv": as_csv, "md": as_markdown, "tex": as_latex}


def check_plot(path: Path) -> str:
    """Its format, if it can be written."""
    with needs("a plot"):
        import matplotlib  # noqa: F401
    return _check(path, FORMATS)


def check_table(path: Path) -> str:
    return _check(path, _TABLES)


def write_plot(table: Table, path: Path, x: str | None, measures: Sequence[str]) -> None:
    kind, column = check_plot(path), x and column_named(x, table.lines[0].swept)
    _write(path, figure_bytes(plot_study(table.lines, column, _measures(table, measures)), kind, dpi=200))


def write_table(table: Table, path: Path, measures: Sequence[str]) -> None:
    _write(path, _TABLES[check_table(path)](table, _measures(table, measures)).encode())


def is_free(path: Path) -> bool:
    receipt = _receipt_of(path)
    return not path.exists() or (receipt.exists() and receipt.read_bytes() == _digest(path.read_bytes()))


def _measures(table: Table, names: Sequence[str]) -> list[str]:
    if "coverage" in (measures := measures_named(names)) and not any(line.coverage for line in table.lines):
        raise InputError("--y coverage: these rows have none; it is measured from release 0.6 on")
    return measures


def _check(path: Path, formats: Collection[str]) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in formats:
        raise InputError(f"{path}: its name must end in {', '.join(f'.{each}' for each in formats)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if not is_free(path):
        raise InputError(f"{path} already exists and is not as a study left it, so it is not overwritten")
    return kind


def _write(path: Path, content: bytes) -> None:
    write_atomically(path, content)
    write_atomically(_receipt_of(path), _digest(content))


def _receipt_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.waycairn")


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).hexdigest().encode()
