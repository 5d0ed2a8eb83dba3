"""A study's table is shown in the terminal, or written to a file: Markdown, LaTeX, CSV or a plot.

A study is repeated and extended, so it may replace a file that it wrote before, but no other, and none that the user
has edited since. To tell them apart, a hidden file beside each holds its checksum.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

from node_daemon.protocol.errors import InputError, printable
from sim_harness.drawing.plots import FORMATS, figure_bytes
from sim_harness.study.grouping import ARRIVALS, format_value
from sim_harness.study.intervals import Estimate
from sim_harness.study.plot import plot_study
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX
from sim_harness.study.table import (
    Difference,
    Line,
    Table,
    TableEntry,
    default_measures,
    interval_note,
    parse_column,
    parse_measures,
    set_labels,
    short_name,
    yardstick_notes,
)
from sim_harness.system.atomic_write import write_atomically
from sim_harness.system.extras import needs_extra
from sim_harness.system.spreadsheets import csv_cell

LEFT_ALIGNED = ("set", "policy", "nodes", "engine", "start", "goal", "task")
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
_LATEX_ESCAPES |= {char: f"\\{char}" for char in "#$%&_{}"}
_ARRIVAL_UNIT = "Arrivals are means over the mean shortest route."
_UNITS = {
    "search": [_ARRIVAL_UNIT],
    "ferry": [_ARRIVAL_UNIT, "A ferry arrives with its first delivery."],
    "cover": ["The times of covering are in steps."],
}
_TASK_FORMATS = {"efficiency": ".3f", "cover_time": ".1f", "done_time": ".1f"}


def footnotes(lines: Sequence[Line]) -> list[str]:
    units = dict.fromkeys(note for line in lines for note in _UNITS[line.task])
    notes = [" ".join([*units, interval_note(lines)])]
    if routeless := sum(line.routeless for line in lines):
        reason = "the goal is out of reach or at the start, or every robot was lost"
        notes.append(f"In {routeless:,} of the runs {reason}, so they have no arrivals.")
    if any(line.bounds for line in lines):
        notes.append("Runs that timed out count at their limit, and > marks such a lower bound.")
    notes += yardstick_notes(lines)
    if mishaps := [line.mishaps for line in lines if line.mishaps]:
        contacts, wrong = map(sum, zip(*mishaps, strict=True))
        visits = f"{sum(line.wrong_nodes for line in lines):,} visits to wrong nodes and {wrong:,} with wrong exits"
        notes.append(f"In all runs there were {contacts:,} contacts, {visits}.")
    return notes


def line_cells(line: Line) -> dict[str, str]:
    """Return a line's text for the terminal, by column. A cell is empty where the line has no value."""
    cells = _heading_cells(line) | {"runs": str(line.runs), "arrived": _floored_percent(line.arrived_share)}
    for name, spec in _TASK_FORMATS.items():
        result, bound = line.measure(name), ">" if name in line.bounds else ""
        cells[name.replace("_", " ")] = bound + result.format(spec) if result else ""
    cells |= dict.fromkeys([*ARRIVALS, "last wave", "coverage", "B/visit", "B/node"], "")
    for name, arrival in zip(ARRIVALS, line.arrivals, strict=False):
        cells[name] = (">" if name in line.bounds else "") + arrival.format(".2f")
    if line.last_wave:
        cells["last wave"] = (">" if "last_wave" in line.bounds else "") + f"{line.last_wave:.2f}"
    if line.coverage:
        cells["coverage"] = f"{line.coverage.value:.0%}"
    sizes = {"B/visit": line.bytes_per_visit, "B/node": line.bytes_per_node}
    return cells | {name: f"{size:.0f}" for name, size in sizes.items() if size}


def difference_cells(difference: Difference) -> dict[str, str]:
    cells = _heading_cells(difference)
    for name, spec in _TASK_FORMATS.items():
        gap, bound = getattr(difference, name), "~" if name in difference.bounds else ""
        cells[name.replace("_", " ")] = bound + gap.format(f"+{spec}") if gap else ""
    cells |= dict.fromkeys(ARRIVALS, "")
    for name, arrival in zip(ARRIVALS, difference.arrivals, strict=False):
        cells[name] = ("~" if name in difference.bounds else "") + arrival.format("+.2f")
    return cells


def _heading_cells(entry: TableEntry) -> dict[str, str]:
    """Return the cells that say which runs an entry is about. Parameters are part of the policy's cell."""
    cells = {"set": entry.set, "policy": entry.policy}
    for column, value in entry.swept.items():
        if not column.startswith(PARAM_PREFIX):
            blank = "none" if column.startswith(FAULT_PREFIX) else "default"
            cells[short_name(column)] = format_value(value) or blank
    return cells | {"robots": str(entry.robots)}


def _floored_percent(share: float) -> str:
    """Round down to a tenth of a percent, so that 100% means all."""
    return f"{math.floor(1000 * share) / 10:g}%"


def _paper_table(
    lines: Sequence[Line], measures: Sequence[str], escape: Callable[[str], str], bound_sign: str
) -> tuple[list[str], list[list[str]], str]:
    """Return the header, the rows and the caption of a table for a paper. What all lines share is in the caption."""
    labels = set_labels(lines)
    headings = [_heading_cells(line) | {"set": labels[line.set], "runs": str(line.runs)} for line in lines]
    shared = [name for name in ("set", "robots", "runs") if len({cells[name] for cells in headings}) == 1]
    columns = [name for name in headings[0] if name not in shared]
    if not measures:
        measures = default_measures(lines)
        if any(line.arrived_share < 1 for line in lines):
            measures = ["arrived", *measures]

    def measure_cell(line: Line, measure: str) -> str:
        if measure == "arrived":
            return escape(_floored_percent(line.arrived_share))
        if not (result := line.measure(measure)):
            return ""
        spec = ".2f" if measure in ARRIVALS else _TASK_FORMATS.get(measure, ".0%")
        value, *ends = (escape(format(number, spec)) for number in result if number is not None)
        sign = bound_sign if measure in line.bounds else ""
        return f"{sign}{value} [{', '.join(ends)}]" if ends else f"{sign}{value}"

    rows = []
    for line, cells in zip(lines, headings, strict=True):
        heading = [escape(printable(cells[name])) for name in columns]
        rows.append(heading + [measure_cell(line, measure) for measure in measures])
    caption = [f"{name.capitalize()}: {printable(headings[0][name])}." for name in shared] + footnotes(lines)
    return [*columns, *measures], rows, " ".join(caption)


def _as_markdown(table: Table, measures: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<|$&~])", r"\\\1", text)

    columns, rows, caption = _paper_table(table.lines, measures, escape, ">")
    rule = [":--" if name in LEFT_ALIGNED else "--:" for name in columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, rule, *rows)) + f"\n{escape(caption)}\n"


def _as_latex(table: Table, measures: Sequence[str]) -> str:
    escapes = str.maketrans(_LATEX_ESCAPES)
    columns, rows, caption = _paper_table(table.lines, measures, lambda text: text.translate(escapes), "$>$")
    header, *body = (" & ".join(row) + r" \\" for row in (columns, *rows))
    alignment = "".join("l" if name in LEFT_ALIGNED else "r" for name in columns)
    top = r"% Needs \usepackage{booktabs}.", f"% {caption}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"
    return "\n".join([*top, header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def _as_csv(table: Table, _measures: Sequence[str]) -> str:
    """Return a table for programs. It has every measure, and each line's difference from the baseline."""
    differences = {(each.set, each.policy, *each.swept.values()): each for each in table.differences}
    rows = []
    for line in table.lines:
        row: dict[str, Any] = {"set": line.set, "policy": line.policy_name, **line.swept}
        row.update(robots=line.robots, runs=line.runs, arrived=line.arrived_share)
        row.update(is_lower_bound=bool(line.bounds), intervals_over=line.over)
        for name in (*ARRIVALS, "coverage"):
            row |= _estimate_columns(name, line.measure(name))
        row |= {name: getattr(line, name) for name in ("last_wave", "bytes_per_visit", "bytes_per_node")}
        difference = differences.get((line.set, line.policy, *line.swept.values()))
        row["baseline"] = difference.baseline if difference else None
        for name in ARRIVALS:
            row |= _estimate_columns(f"{name}_difference", getattr(difference, f"{name}_arrival", None))
        row["difference_has_bound"] = bool(difference.bounds) if difference else None
        row |= {f"{name}_is_lower_bound": name in line.bounds for name in ARRIVALS}
        for name in _TASK_FORMATS:
            row |= _estimate_columns(name, line.measure(name))
            row |= _estimate_columns(f"{name}_difference", getattr(difference, name, None))
        rows.append(row)
    csv.writer(text := io.StringIO()).writerows([rows[0], *(map(csv_cell, row.values()) for row in rows)])
    return text.getvalue()


def _estimate_columns(name: str, result: Estimate | None) -> dict[str, float | None]:
    value, low, high = result or (None, None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


TABLE_FORMATS = {"csv": _as_csv, "md": _as_markdown, "tex": _as_latex}


def write_table(table: Table, path: Path, y: Sequence[str]) -> None:
    to_text = TABLE_FORMATS[check_path(path, TABLE_FORMATS)]
    _write_with_checksum(path, to_text(table, _chosen_measures(table, y)).encode())


def write_plot(table: Table, path: Path, x: str | None, y: Sequence[str]) -> None:
    kind = check_plot_path(path)
    column = parse_column(x, table.lines[0].swept) if x else None
    figure = plot_study(table.lines, column, _chosen_measures(table, y))
    _write_with_checksum(path, figure_bytes(figure, kind, dpi=200))


def _chosen_measures(table: Table, y: Sequence[str]) -> list[str]:
    measures = parse_measures(y)
    if "coverage" in measures and not any(line.coverage for line in table.lines):
        raise InputError("--y coverage: these rows have none; it is measured from release 0.6 on")
    for name in _TASK_FORMATS.keys() & measures:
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
