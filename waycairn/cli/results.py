"""`waycairn results`, and showing what a study came to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table as Grid

from node_daemon.protocol.errors import InputError, printable
from sim_harness.study.api import stored_rows
from sim_harness.study.ledger import ARRIVALS, Ledger
from sim_harness.study.outputs import check_plot, check_table, write_plot, write_table
from sim_harness.study.printing import WORDS, Cells, difference_cells, line_cells, notes
from sim_harness.study.runner import collect_seldom
from sim_harness.study.table import Table, tabulate
from sim_harness.study.wording import MEASURES, column_named, measures_named

Plots = Annotated[
    list[Path] | None,
    typer.Option("--plot", metavar="FILE", help="Write the figure: .pdf, .svg or .png. Repeatable."),
]
Tables = Annotated[
    list[Path] | None,
    typer.Option("--table", metavar="FILE", help="Write the table: .csv, .md or .tex. Repeatable."),
]
X = Annotated[
    str | None,
    typer.Option(
        "--x", metavar="NAME", help="What is on the x axis, such as wipe. Default: what has the most values."
    ),
]
Y = Annotated[
    list[str] | None,
    typer.Option(
        "--y", metavar="A,B", help=f"What to show: {', '.join(MEASURES)}. Default: the first three."
    ),
]


@dataclass
class Outputs:
    plots: Sequence[Path]
    tables: Sequence[Path]
    x: str | None
    y: Sequence[str]

    def check(self, swept: Collection[str], rows: Sequence[Path]) -> None:
        measures_named(self.y)
        if self.x:
            column_named(self.x, swept)
        for path in self.plots:
            check_plot(path)
        for path in self.tables:
            if path.resolve() in map(Path.resolve, rows):
                raise InputError(f"--table {path}: that is the file of the rows; name another")
            check_table(path)

    def write(self, table: Table) -> list[str]:
        """Returns what to say of it."""
        for path in self.tables:
            write_table(table, path, self.y)
        for path in self.plots:
            write_plot(table, path, self.x, self.y)
        kinds = ("table", self.tables), ("plot", self.plots)
        return [printable(f"The {kind} is in {path}") for kind, paths in kinds for path in paths]


def results(
    files: Annotated[
        list[Path], typer.Argument(metavar="CSV...", help="What `study --csv` wrote, in any release.")
    ],
    plots: Plots = None,
    tables: Tables = None,
    x: X = None,
    y: Y = None,
) -> None:
    """Table and plot the rows of a study again, without running anything."""
    collect_seldom()
    table, outputs = tabulate(Ledger(stored_rows(files))), Outputs(plots or (), tables or (), x, y or ())
    outputs.check(table.lines[0].swept, files)
    print_table(table)
    for line in outputs.write(table):
        typer.echo(line)


def print_table(table: Table) -> None:
    _print_cells(list(map(line_cells, table.lines)))
    if table.differences:
        typer.echo(printable(f"Later than {table.differences[0].baseline} on the same mazes and seeds, by:"))
        _print_cells(list(map(difference_cells, table.differences)))
    typer.echo("\n".join(notes(table.lines)))
    if any(each.bounds.intersection(ARRIVALS) for each in table.differences):
        typer.echo("~ marks a difference with such a bound.")


def _print_cells(cells: list[Cells]) -> None:
    columns = [name for name in cells[0] if any(each[name] for each in cells)]
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        grid.add_column(name, justify="left" if name in WORDS else "right", overflow="fold")
    for each in cells:
        grid.add_row(*(printable(each[name]) for name in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(grid, "")
