"""`waycairn results` shows the table and the plot of a study. `waycairn study` ends in the same way."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.typer_command import option
from sim_harness.study import output, table_text
from sim_harness.study.captions import footnotes, parse_names
from sim_harness.study.csv_file import read_rows
from sim_harness.study.entries import Table
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.measures import MEASURES, parse_column, parse_measures
from sim_harness.study.table import tabulate

_PLOT_HELP = "Write the figure: .pdf, .svg or .png. Repeatable."
_TABLE_HELP = "Write the table: .csv, .md or .tex. Repeatable."
_X_HELP = "What is on the x axis, such as wipe. Default: what has the most values."
_Y_HELP = f"What to show: {', '.join(MEASURES)}. Default: what suits the task."
Plots = Annotated[list[Path] | None, option("Output", "FILE", _PLOT_HELP, "--plot")]
Tables = Annotated[list[Path] | None, option("Output", "FILE", _TABLE_HELP, "--table")]
X = Annotated[str | None, option("Output", "NAME", _X_HELP, "--x")]
Y = Annotated[list[str] | None, option("Output", "A,B", _Y_HELP, "--y")]
_NAME_HELP = "Show a policy or a set under another name. Repeatable."
Names = Annotated[list[str] | None, option("Output", "OLD=NEW", _NAME_HELP, "--name")]
_BY_POLICY_HELP = "Give each policy a column of a .md or .tex table."
ByPolicy = Annotated[bool, option("Output", None, _BY_POLICY_HELP, "--by-policy")]
_Files = Annotated[
    list[Path], typer.Argument(metavar="CSV...", help="What `study --csv` wrote, in any release.")
]


@dataclass
class Outputs:
    """The user asked for these files, and for `x` and `y` to be shown in them."""

    plots: Sequence[Path]
    tables: Sequence[Path]
    x: str | None
    y: Sequence[str]
    by_policy: bool

    def check(self, swept_columns: Collection[str], row_files: Sequence[Path]) -> None:
        """Refuse a bad name or path, before any time is spent on runs."""
        parse_measures(self.y)
        if self.x:
            parse_column(self.x, swept_columns)
        for path in self.plots:
            output.check_plot_path(path)
        for path in self.tables:
            if path.resolve() in map(Path.resolve, row_files):
                raise InputError(f"--table {path}: that is the file of the rows; name another")
            output.check_path(path, output.TABLE_FORMATS)

    def write(self, table: Table, to_stderr: bool = False) -> None:
        """Write all the files, and then say where they are."""
        for path in self.tables:
            output.write_table(table, path, self.y, self.by_policy)
        for path in self.plots:
            output.write_plot(table, path, self.x, self.y)
        for kind, paths in ("table", self.tables), ("plot", self.plots):
            for path in paths:
                typer.echo(printable(f"The {kind} is in {path}"), err=to_stderr)


def results(
    files: _Files,
    plots: Plots = None,
    tables: Tables = None,
    x: X = None,
    y: Y = None,
    names: Names = None,
    by_policy: ByPolicy = False,
) -> None:
    """Table and plot the rows of a study again, without running anything."""
    table = tabulate(RunMetrics(read_rows(files)), parse_names(names or ()))
    outputs = Outputs(plots or (), tables or (), x, y or (), by_policy)
    outputs.check(table.lines[0].swept, files)
    print_table(table)
    outputs.write(table)


def print_table(table: Table) -> None:
    _print_rows(list(map(table_text.line_cells, table.lines)))
    if table.differences:
        more = "More" if any(each.efficiency for each in table.differences) else "Later"
        typer.echo(printable(f"{more} than {table.differences[0].baseline} on the same mazes and seeds, by:"))
        _print_rows(list(map(table_text.difference_cells, table.differences)))
    typer.echo("\n".join(map(printable, footnotes(table.lines))))
    if any(each.bounds - {"last_wave"} for each in table.differences):
        typer.echo("~ marks a difference with such a bound.")


def _print_rows(rows: list[dict[str, str]]) -> None:
    """Print the rows as a table, without the columns that are empty in all of them."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        grid.add_column(name, justify="left" if name in table_text.LEFT_ALIGNED else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(printable(row[name]) for name in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(grid, "")
