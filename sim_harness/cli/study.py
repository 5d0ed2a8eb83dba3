"""`waycairn study`."""

import json
import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from agent_client.catalog import DEFAULT_POLICY, parse_lists
from node_daemon.protocol.errors import InputError, printable
from sim_harness.cli import options as shared
from sim_harness.runs.options import RunOptions
from sim_harness.study.rows import csv_writer
from sim_harness.study.runner import run_cases
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import Line, tabulate


@shared.with_run_options
def study(
    mazes: Annotated[list[str], typer.Argument(metavar="MAZE_OR_FOLDER...", help=shared.MAZE_HELP)],
    policy: Annotated[str, typer.Option(metavar="A,B", help=shared.POLICY_HELP)] = DEFAULT_POLICY,
    robots: Annotated[str, typer.Option(metavar="1,10", help="The sizes of the swarm.")] = "10",
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=A,B", help="Values of a policy's parameter.")
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Runs of each maze, with seeds from --seed up.")
    ] = 1,
    engine: shared.Engine = "memory",
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: one per core.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row per run to this new file.")
    ] = None,
    as_json: shared.Json = False,
    *,
    common: dict[str, object],
) -> None:
    """Run every combination of maze, policy, parameter, swarm size and seed, and compare them."""
    try:
        sizes = [int(size) for size in robots.split(",")]
    except ValueError:
        raise InputError(f"--robots {robots}: write whole numbers, as in 1,10") from None
    policies = [name.strip() for name in policy.split(",")]
    base = RunOptions.checked(engine=engine, **common)
    sweep = Sweep(mazes, base, policies, sizes, parse_lists("--param", params), seeds)

    rows, console = [], Console(stderr=True)
    with ExitStack() as stack:
        write = stack.enter_context(csv_writer(csv)) if csv else None
        results = stack.enter_context(closing(run_cases(sweep, 1 if len(sweep) <= 8 else workers)))
        quiet = as_json or not console.is_terminal
        for row in track(results, "runs", len(sweep), console=console, transient=True, disable=quiet):
            rows.append(row)
            if write:
                write(row)
            if as_json:
                typer.echo(json.dumps(row))
    if not as_json:
        _print_table(tabulate(rows))
    raise typer.Exit(0 if all(row["outcome"] == "arrived" for row in rows) else 1)


def _print_table(lines: list[Line]) -> None:
    cells = [_cells(line) for line in lines]
    columns = [name for name in cells[0] if any(each[name] for each in cells)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        table.add_column(name, justify="left" if name in ("set", "policy") else "right", overflow="fold")
    for each in cells:
        table.add_row(*(each[name] for name in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(table)
    console.print(
        "Arrivals are means over the mean shortest route. > marks a lower bound: some runs timed out."
    )


def _cells(line: Line) -> dict[str, str]:
    def arrival(ratio: float | None) -> str:
        return "" if ratio is None else f"{'>' if line.arrived_share < 1 else ''}{ratio:.2f}"

    return {
        "set": printable(line.set),
        "policy": printable(line.policy),
        "robots": str(line.robots),
        "runs": str(line.runs),
        "arrived": f"{math.floor(1000 * line.arrived_share) / 10:g}%",
        **dict(zip(("first", "mean", "last"), map(arrival, line.arrivals or (None,) * 3), strict=True)),
        "last wave": arrival(line.last_wave),
        "B/visit": f"{line.bytes_per_visit:.0f}" if line.bytes_per_visit else "",
        "B/node": f"{line.bytes_per_node:.0f}" if line.bytes_per_node else "",
    }
