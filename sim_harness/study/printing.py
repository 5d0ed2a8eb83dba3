"""A study's table as text: for the terminal, as Markdown or LaTeX for a paper, and as CSV for a program."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from node_daemon.protocol.errors import printable
from sim_harness.study.grouping import written
from sim_harness.study.intervals import Estimate
from sim_harness.study.ledger import ARRIVALS
from sim_harness.study.table import Difference, Line, Table
from sim_harness.study.variants import FAULT, PARAM
from sim_harness.study.wording import about_intervals, about_yardstick, measured, set_names, short_name
from sim_harness.system.spreadsheets import csv_cell

Cells = dict[str, str]
WORDS = ("set", "policy", "nodes", "engine", "start", "goal")
"""The columns that are flush left."""
_IN_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_IN_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
_IN_LATEX |= {char: f"\\{char}" for char in "#$%&_{}"}


def notes(lines: Sequence[Line]) -> list[str]:
    told = [f"Arrivals are means over the mean shortest route. {about_intervals(lines)}"]
    if routeless := sum(line.routeless for line in lines):
        told.append(
            f"In {routeless:,} of the runs the goal is out of reach or at the start, or every robot was lost, so they "
            "have no arrivals."
        )
    if any(line.bounds for line in lines):
        told.append("Runs that timed out count at their limit, and > marks such a lower bound.")
    told += about_yardstick(lines)
    if mishaps := [line.mishaps for line in lines if line.mishaps]:
        contacts, wrong = map(sum, zip(*mishaps, strict=True))
        told.append(f"In all runs there were {contacts:,} contacts, and {wrong:,} visits with wrong exits.")
    return told


def _heading(each: Line | Difference) -> Cells:
    swept = {
        short_name(name): written(value) or ("none" if name.startswith(FAULT) else "default")
        for name, value in each.swept.items()
        if not name.startswith(PARAM)
    }
    return {"set": each.set, "policy": each.policy, **swept, "robots": str(each.robots)}


def _share(share: float) -> str:
    return f"{math.floor(1000 * share) / 10:g}%"


def _flag(line: Line, measure: str) -> str:
    return ">" if measure in line.bounds else ""


def line_cells(line: Line) -> Cells:
    return _heading(line) | {
        "runs": str(line.runs),
        "arrived": _share(line.arrived_share),
        **{
            name: _flag(line, name) + each.written(".2f") if (each := measured(line, name)) else ""
            for name in ARRIVALS
        },
        "last wave": f"{_flag(line, 'last_wave')}{line.last_wave:.2f}" if line.last_wave else "",
        "coverage": f"{line.coverage.value:.0%}" if line.coverage else "",
        "B/visit": f"{line.bytes_per_visit:.0f}" if line.bytes_per_visit else "",
        "B/node": f"{line.bytes_per_node:.0f}" if line.bytes_per_node else "",
    }


def difference_cells(each: Difference) -> Cells:
    cells = _heading(each)
    for name, arrival in zip(ARRIVALS, each.arrivals, strict=True):
        cells[name] = ("~" if name in each.bounds else "") + arrival.written("+.2f")
    return cells


def _for_paper(
    lines: Sequence[Line], measures: Sequence[str], escape: Callable[[str], str], above: str
) -> tuple[list[str], list[list[str]], str]:
    """The names of the columns, the cells, and a caption with what all lines have in common."""
    names = set_names(lines)
    labels = [_heading(line) | {"set": names[line.set], "runs": str(line.runs)} for line in lines]
    same = {
        name: labels[0][name]
        for name in ("set", "robots", "runs")
        if len({each[name] for each in labels}) == 1
    }
    columns = [name for name in labels[0] if name not in same]
    measures = measures or [*["arrived"] * any(line.arrived_share < 1 for line in lines), *ARRIVALS]

    def figure(line: Line, measure: str) -> str:
        if measure == "arrived" or not (found := measured(line, measure)):
            return escape(_share(line.arrived_share)) if measure == "arrived" else ""
        value, low, high = (
            escape(f"{each or 0:{'.2f' if measure in ARRIVALS else '.0%'}}") for each in found
        )
        return f"{above if _flag(line, measure) else ''}{value}" + f" [{low}, {high}]" * (
            found.low is not None
        )

    rows = [
        [*(escape(printable(each[name])) for name in columns), *(figure(line, name) for name in measures)]
        for line, each in zip(lines, labels, strict=True)
    ]
    common = [f"{name.capitalize()}: {printable(value)}." for name, value in same.items()]
    return [*columns, *measures], rows, " ".join([*common, *notes(lines)])


def as_markdown(table: Table, measures: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<|$&~])", r"\\\1", text)

    columns, rows, caption = _for_paper(table.lines, measures, escape, ">")
    rule = [":--" if name in WORDS else "--:" for name in columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, rule, *rows)) + f"\n{escape(caption)}\n"


def as_latex(table: Table, measures: Sequence[str]) -> str:
    columns, rows, caption = _for_paper(
        table.lines, measures, lambda text: text.translate(str.maketrans(_IN_LATEX)), "$>$"
    )
    header, *body = (" & ".join(row) + r" \\" for row in (columns, *rows))
    begin = rf"\begin{{tabular}}{{{''.join('l' if name in WORDS else 'r' for name in columns)}}}"
    lines = r"% Needs \usepackage{booktabs}.", f"% {caption}", begin, r"\toprule", header, r"\midrule", *body
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(table: Table, _: Sequence[str]) -> str:
    """It has every figure, and each line's difference from the baseline."""

    def with_ends(name: str, found: Estimate | None) -> dict[str, Any]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), found or [None] * 3, strict=True))

    differences = {(each.set, each.policy, *each.swept.values()): each for each in table.differences}
    rows = []
    for line in table.lines:
        row = {
            "set": line.set,
            "policy": line.policy_name,
            **line.swept,
            "robots": line.robots,
            "runs": line.runs,
        }
        row |= {
            "arrived": line.arrived_share,
            "is_lower_bound": bool(line.bounds),
            "intervals_over": line.over,
        }
        for name in (*ARRIVALS, "coverage"):
            row |= with_ends(name, measured(line, name))
        row |= {
            "last_wave": line.last_wave,
            "bytes_per_visit": line.bytes_per_visit,
            "bytes_per_node": line.bytes_per_node,
        }
        difference = differences.get((line.set, line.policy, *line.swept.values()))
        row["baseline"] = difference and difference.baseline
        for name, found in zip(ARRIVALS, (difference and difference.arrivals) or [None] * 3, strict=True):
            row |= with_ends(f"{name}_difference", found)
        row["difference_has_bound"] = difference and bool(difference.bounds)
        row |= {f"{name}_is_lower_bound": name in line.bounds for name in ARRIVALS}
        rows.append(row)
    csv.writer(text := io.StringIO()).writerows([rows[0], *(map(csv_cell, row.values()) for row in rows)])
    return text.getvalue()
