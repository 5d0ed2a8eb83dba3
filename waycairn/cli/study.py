"""`waycairn study`."""

import json
from contextlib import closing
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress

from agent_client.catalog import DEFAULT_POLICY, parse_lists
from node_daemon.protocol.errors import InputError, printable
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.study.api import prepare
from sim_harness.study.carrying_out import StudyRun
from sim_harness.study.ledger import Ledger
from sim_harness.study.outputs import is_free, write_plot
from sim_harness.study.runner import collect_seldom
from sim_harness.study.table import Table, tabulate
from waycairn.cli import options as shared
from waycairn.cli.results import Outputs, Plots, Tables, X, Y, print_table

_SCENARIO_HELP = "Rows of a MovingAI scenario, as in FILE:1-50 or FILE:all, each with a start and a goal."


@shared.with_swept_options
def study(
    mazes: Annotated[list[str], typer.Argument(metavar="MAZE_OR_FOLDER...", help=shared.MAZE_HELP)],
    policy: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help=f"{shared.POLICY_HELP} Default: {DEFAULT_POLICY}.")
    ] = None,
    robots: Annotated[
        list[str] | None, typer.Option(metavar="1,10", help="The sizes of the swarm. Default: 10.")
    ] = None,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=A,B", help="Values of a policy's parameter.")
    ] = None,
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="KIND=A,B", help=f"Rates of: {', '.join(FAULT_KINDS)}."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Runs of each maze, with seeds from --seed up.")
    ] = 1,
    pairs: Annotated[
        int | None, typer.Option(metavar="N", help="Random pairs of start and goal on each maze.")
    ] = None,
    scenario: Annotated[list[str] | None, typer.Option(metavar="FILE:ROWS", help=_SCENARIO_HELP)] = None,
    engine: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: compiled where Numba is installed, else memory."),
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: one per core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A row per run. Repeat a study to resume or extend it."),
    ] = None,
    arrivals: Annotated[
        bool, typer.Option("--arrivals", help="Add each robot's arrival to the rows.")
    ] = False,
    plots: Plots = None,
    tables: Tables = None,
    x: X = None,
    y: Y = None,
    as_json: shared.Json = False,
    *,
    common: dict[str, Any],
) -> None:
    """Run every combination of mazes, policies, seeds and the values of any options, and compare them."""
    lists = {"robots": shared.listed(robots), "engine": shared.listed([engine] if engine else None)}
    options = common | {name: values or None for name, values in lists.items()}
    # So that a complaint names the option as it was typed
    RunOptions.checked(
        **{
            name: each[0] if each and name in (*lists, *shared.SWEPT) else each
            for name, each in options.items()
        }
    )
    options |= {"params": parse_lists("--param", params), "faults": parse_lists("--fault", faults)}
    options |= {"seeds": seeds, "pairs": pairs, "scenario": scenario, "arrivals": arrivals}
    run = prepare(mazes, shared.listed(policy), csv, workers=workers, scheduler=scheduler, **options)
    outputs = Outputs(plots or (), tables or (), x, y or ())
    outputs.check(
        [name for name, values in run.sweep.swept.columns.items() if len(set(values)) > 1],
        [csv] if csv else [],
    )

    collect_seldom()
    try:
        table = tabulate(_gather_printing(run) if as_json else _gather(run))
    except KeyboardInterrupt:
        if csv:
            typer.echo(printable(f"The rows so far are in {csv}. Repeat the command to go on."), err=True)
        raise
    if not as_json:
        print_table(table)
    for line in outputs.write(table):
        typer.echo(line, err=as_json)
    if not (as_json or plots):
        typer.echo(printable(_save_plot(table, csv, outputs)))
    raise typer.Exit(0 if all(line.arrived_share == 1 for line in table.lines) else 1)


def _gather(run: StudyRun) -> Ledger:
    ledger, console = Ledger(), Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with progress, closing(run.parts(Ledger)) as parts:
        bar = progress.add_task("runs", total=len(run.sweep))
        for part in parts:
            ledger.add(part)
            progress.advance(bar, len(part))
    return ledger


def _gather_printing(run: StudyRun) -> Ledger:
    ledger = Ledger()
    with closing(run.parts(list)) as parts:
        for rows in parts:
            typer.echo("\n".join(map(json.dumps, rows)))
            ledger.add(Ledger(rows))
    return ledger


def _save_plot(table: Table, csv: Path | None, outputs: Outputs) -> str:
    """Beside the rows, in place of their earlier plot, or else under a new name. Returns what to say of it."""
    if not find_spec("matplotlib"):
        return "A plot needs the sim extra."
    stem = csv.with_suffix("") if csv else Path("runs", "study")
    names = (Path(f"{stem}.png" if number == 1 else f"{stem}-{number}.png") for number in count(1))
    path = next(name for name in names if (is_free(name) if csv else not name.exists()))
    path.parent.mkdir(exist_ok=True)
    try:
        write_plot(table, path, outputs.x, outputs.y)
    except InputError as error:
        return f"There is no plot: {error}."
    return f"The plot is in {path}"
