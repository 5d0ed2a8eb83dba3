"""A study's table is put into text here: for the terminal, or as Markdown, LaTeX, HTML or CSV."""

import csv
import html
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from node_daemon.protocol.errors import printable
from sim_harness.study.captions import footnotes
from sim_harness.study.entries import Difference, Line, TableEntry
from sim_harness.study.grouping import ARRIVALS, format_value
from sim_harness.study.measures import default_measures, short_name
from sim_harness.study.sweep import FAULT_PREFIX, PARAM_PREFIX
from sim_harness.system.spreadsheets import csv_cell

LEFT_ALIGNED = ("set", "policy", "nodes", "engine", "start", "goal", "task", "measure")
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
_LATEX_ESCAPES |= {char: f"\\{char}" for char in "#$%&_{}"}
_TASK_FORMATS = {"efficiency": ".3f", "cover_time": ".1f", "done_time": ".1f"}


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
    cells = {"set": entry.set_label, "policy": entry.policy}
    for column, value in entry.swept.items():
        if not column.startswith(PARAM_PREFIX):
            blank = "none" if column.startswith(FAULT_PREFIX) else "default"
            cells[short_name(column)] = format_value(value) or blank
    return cells | {"robots": str(entry.robots)}


def _floored_percent(share: float) -> str:
    """Round down to a tenth of a percent, so that 100% means all."""
    return f"{math.floor(1000 * share) / 10:g}%"


class _Figure(NamedTuple):
    numbers: list[str]  # the value, and the ends of its interval if it has one
    is_bound: bool


_Cell = str | _Figure


class Grid(NamedTuple):
    """A grid is a table for a paper, before it has any markup. What all its rows share is in the caption."""

    header: list[str]
    rows: Sequence[Sequence[_Cell]]
    caption: str

    def in_markup(self, escape: Callable[[str], str], bound_sign: str) -> list[list[str]]:
        """Return the text of each cell of the header and the rows."""

        def text_of(cell: _Cell) -> str:
            if isinstance(cell, str):
                return escape(printable(cell))
            value, *ends = map(escape, cell.numbers)
            sign = bound_sign if cell.is_bound else ""
            return f"{sign}{value} [{', '.join(ends)}]" if ends else f"{sign}{value}"

        return [list(map(text_of, row)) for row in (self.header, *self.rows)]


def paper_grid(lines: Sequence[Line], measures: Sequence[str], by_policy: bool = False) -> Grid:
    """Give each line a row and each measure a column, or else each policy a column."""
    headings = [_heading_cells(line) | {"runs": str(line.runs)} for line in lines]
    shared = [name for name in ("set", "robots", "runs") if len({cells[name] for cells in headings}) == 1]
    columns = [name for name in headings[0] if name not in shared]
    caption = " ".join([f"Runs: {lines[0].runs}."] * ("runs" in shared) + footnotes(lines))
    if not measures:
        measures = default_measures(lines)
        if any(line.arrived_share < 1 for line in lines):
            measures = ["arrived", *measures]
    if not by_policy:
        rows: list[list[_Cell]] = [
            [*(cells[name] for name in columns), *(_measure_cell(line, measure) for measure in measures)]
            for line, cells in zip(lines, headings, strict=True)
        ]
        return Grid([*columns, *measures], rows, caption)

    columns.remove("policy")
    policies = list(dict.fromkeys(line.policy for line in lines))
    cells_by_row: dict[tuple[str, ...], dict[str, _Cell]] = {}
    for line, cells in zip(lines, headings, strict=True):
        for measure in measures:
            heading = (*(cells[name] for name in columns), measure)
            cells_by_row.setdefault(heading, {})[line.policy] = _measure_cell(line, measure)
    rows = [
        [*heading, *(cells.get(each, "") for each in policies)] for heading, cells in cells_by_row.items()
    ]
    return Grid([*columns, "measure", *policies], rows, caption)


def _measure_cell(line: Line, measure: str) -> _Cell:
    if measure == "arrived":
        return _floored_percent(line.arrived_share)
    if not (result := line.measure(measure)):
        return ""
    spec = ".2f" if measure in ARRIVALS else _TASK_FORMATS.get(measure, ".0%")
    return _Figure([format(number, spec) for number in result if number is not None], measure in line.bounds)


def as_markdown(grid: Grid) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<|$&~])", r"\\\1", text)

    header, *rows = grid.in_markup(escape, ">")
    rule = [":--" if name in LEFT_ALIGNED else "--:" for name in grid.header]
    text = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
    return f"{text}\n{escape(printable(grid.caption))}\n"


def as_latex(grid: Grid) -> str:
    escapes = str.maketrans(_LATEX_ESCAPES)
    cells = grid.in_markup(lambda text: text.translate(escapes), "$>$")
    header, *body = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("l" if name in LEFT_ALIGNED else "r" for name in grid.header)
    comments = r"% Needs \usepackage{booktabs}.", f"% {printable(grid.caption)}"
    top = rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"
    return "\n".join([*comments, *top, header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def as_html(grid: Grid) -> str:
    """Return the table for a notebook. Its classes keep a `$` in a name from being read as mathematics."""
    header, *rows = grid.in_markup(html.escape, "&gt;")
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{html.escape(printable(grid.caption))}</p></div>'


def as_csv(lines: Sequence[Line]) -> str:
    """Return a table for programs. It has every measure, and each line's difference from the baseline."""
    rows = [line.columns() for line in lines]
    csv.writer(text := io.StringIO()).writerows([rows[0], *(map(csv_cell, row.values()) for row in rows)])
    return text.getvalue()
