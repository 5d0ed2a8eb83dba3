"""A study's table or plot is written to a file here, or shown in a notebook.

A study is repeated and extended, so it may replace a file that it wrote before, but no other, and none that the user
has edited since. To tell them apart, a hidden file beside each holds its checksum.
"""

import base64
from collections.abc import Collection, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.plots import FORMATS, figure_bytes
from sim_harness.study.entries import TASK_FIGURES, Table
from sim_harness.study.measures import parse_column, parse_measures
from sim_harness.study.plot import plot_study
from sim_harness.study.table_text import as_csv, as_html, as_latex, as_markdown, paper_grid
from sim_harness.system.atomic_write import write_atomically
from sim_harness.system.extras import needs_extra

TABLE_FORMATS = ("csv", "md", "tex")


def notebook_html(table: Table) -> str:
    """Return the table, and under it the figure if one can be drawn."""
    text = as_html(paper_grid(table.lines, ()))
    with suppress(InputError):
        picture = base64.b64encode(figure_bytes(plot_study(table.lines), "png")).decode()
        text += f'<img src="data:image/png;base64,{picture}" alt="The figure of the study">'
    return text


def write_table(table: Table, path: Path, y: Sequence[str], by_policy: bool = False) -> None:
    kind = check_path(path, TABLE_FORMATS)
    grid = paper_grid(table.lines, _chosen_measures(table, y), by_policy)
    text = as_csv(table.lines) if kind == "csv" else {"md": as_markdown, "tex": as_latex}[kind](grid)
    _write_with_checksum(path, text.encode())


def write_plot(table: Table, path: Path, x: str | None, y: Sequence[str]) -> None:
    kind = check_plot_path(path)
    column = parse_column(x, table.lines[0].swept) if x else None
    figure = plot_study(table.lines, column, _chosen_measures(table, y))
    _write_with_checksum(path, figure_bytes(figure, kind, dpi=200))


def _chosen_measures(table: Table, y: Sequence[str]) -> list[str]:
    measures = parse_measures(y)
    if "coverage" in measures and not any(line.coverage for line in table.lines):
        raise InputError("--y coverage: these rows have none; it is measured from release 0.6 on")
    for name in set(TASK_FIGURES) & set(measures):
        if not any(line.measure(name) for line in table.lines):
            raise InputError(f"--y {name}: these rows have none; it belongs to another --task")
    return measures


def check_plot_path(path: Path) -> str:
    """Check the path as `check_path` does, and also that Matplotlib is installed."""
    with needs_extra("a plot"):
        import matplotlib  # noqa: F401
    return check_path(path, FORMATS)


def check_path(path: Path, formats: Collection[str]) -> str:
    """Return the format that the file's name asks for. Raise InputError if the file may not be written."""
    if (kind := path.suffix.lower().removeprefix(".")) not in formats:
        raise InputError(f"{path}: its name must end in {', '.join(f'.{each}' for each in formats)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if not may_write(path):
        raise InputError(f"{path} already exists and is not as a study left it, so it is not overwritten")
    return kind


def may_write(path: Path) -> bool:
    """Tell whether the file is absent, or still as a study left it."""
    stored = _checksum_path(path)
    return not path.exists() or (stored.exists() and stored.read_bytes() == _checksum(path.read_bytes()))


def _write_with_checksum(path: Path, content: bytes) -> None:
    write_atomically(path, content)
    write_atomically(_checksum_path(path), _checksum(content))


def _checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.waycairn")


def _checksum(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).hexdigest().encode()
