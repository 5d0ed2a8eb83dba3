"""`waycairn study` runs many simulations and compares them."""

import json
from contextlib import closing
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress
from typer import Option

from agent_client.catalog import DEFAULT_POLICY, parse_lists
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.typer_command import option
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.study.captions import parse_names
from sim_harness.study.entries import Table
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.output import may_write, write_plot
from sim_harness.study.run import StudyRunner
from sim_harness.study.table import tabulate
from waycairn.cli import options as shared
from waycairn.cli.results import ByPolicy, Names, Outputs, Plots, Tables, X, Y, print_table

_POLICY_HELP = f"{shared.POLICY_HELP} Default: {DEFAULT_POLICY}."
_PARAM_HELP = "Values of a policy's parameter."
_FAULT_HELP = f"Rates of: {', '.join(FAULT_KINDS)}."
_PAIRS_HELP = "Random pairs of start and goal on each maze."
_SCENARIO_HELP = "Rows of a MovingAI scenario, as in FILE:1-50 or FILE:all, each with a start and a goal."
_ENGINE_HELP = "As for `run`. Default: compiled if that saves time, else memory."
_CSV_HELP = "A row per run. Repeat a study to resume or extend it."
_ARRIVALS_HELP = "Add each robot's arrival to the rows."
_List = list[str] | None


@shared.with_swept_options
def study(
    mazes: Annotated[list[str], typer.Argument(metavar="MAZE_OR_FOLDER...", help=shared.MAZE_HELP)],
    policy: Annotated[_List, Option(metavar="A,B", help=_POLICY_HELP)] = None,
    robots: Annotated[_List, Option(metavar="1,10", help="The sizes of the swarm. Default: 10.")] = None,
    params: Annotated[_List, Option("--param", metavar="NAME=A,B", help=_PARAM_HELP)] = None,
    faults: Annotated[_List, Option("--fault", metavar="KIND=A,B", help=_FAULT_HELP)] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each maze, with seeds from --seed up.")] = 1,
    pairs: Annotated[int | None, Option(metavar="N", help=_PAIRS_HELP)] = None,
    scenario: Annotated[_List, Option(metavar="FILE:ROWS", help=_SCENARIO_HELP)] = None,
    engine: Annotated[str | None, Option(metavar="NAME", help=_ENGINE_HELP)] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Default: one per core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help=_CSV_HELP, rich_help_panel=shared.OUTPUT)] = None,
    arrivals: Annotated[bool, option(shared.OUTPUT, None, _ARRIVALS_HELP, "--arrivals")] = False,
    plots: Plots = None,
    tables: Tables = None,
    x: X = None,
    y: Y = None,
    names: Names = None,
    by_policy: ByPolicy = False,
    as_json: shared.Json = False,
    *,
    common: dict[str, Any],
) -> None:
    """Run every combination of mazes, policies, seeds and the values of any options, and compare them."""
    options: dict[str, Any] = common | {"robots": shared.listed(robots) or None}
    options["engine"] = shared.listed([engine]) if engine else None
    _check_first_values(options)
    options.update(params=parse_lists("--param", params), faults=parse_lists("--fault", faults))
    options.update(
        seeds=seeds, pairs=pairs, scenario=scenario, arrivals=arrivals, names=parse_names(names or ())
    )
    runner = StudyRunner(mazes, shared.listed(policy), csv, workers=workers, scheduler=scheduler, **options)
    outputs = Outputs(plots or (), tables or (), x, y or (), by_policy)
    swept = [name for name, values in runner.sweep.swept.by_column().items() if len(set(values)) > 1]
    outputs.check(swept, [csv] if csv else [])

    runner.compile()
    try:
        table = tabulate(_run_printing_rows(runner) if as_json else _run_with_progress(runner), runner.names)
    except KeyboardInterrupt:
        if csv:
            typer.echo(printable(f"The rows so far are in {csv}. Repeat the command to go on."), err=True)
        raise
    if not as_json:
        print_table(table)
    outputs.write(table, to_stderr=as_json)
    if not (as_json or plots):
        typer.echo(printable(_write_default_plot(table, csv, outputs)))
    raise typer.Exit(0 if all(line.arrived_share == 1 for line in table.lines) else 1)


def _check_first_values(options: dict[str, Any]) -> None:
    """Check a run with the first value of each list, so that an error names the option as it was typed."""
    first_values = {
        name: options[name][0] for name in ("robots", "engine", *shared.SWEPT) if options.get(name)
    }
    if "ferry" in (options["task"] or ()):  # --legs is for that one
        first_values["task"] = "ferry"
    RunOptions.checked(**(options | first_values))


def _run_with_progress(runner: StudyRunner) -> RunMetrics:
    metrics = RunMetrics()
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with progress, closing(runner.run_in_parts(RunMetrics)) as parts:
        bar = progress.add_task("runs", total=len(runner.sweep))
        for part in parts:
            metrics.add(part)
            progress.advance(bar, len(part))
    return metrics


def _run_printing_rows(runner: StudyRunner) -> RunMetrics:
    metrics = RunMetrics()
    with closing(runner.run_in_parts(list)) as parts:
        for rows in parts:
            typer.echo("\n".join(map(json.dumps, rows)))
            metrics.add(RunMetrics(rows))
    return metrics


def _write_default_plot(table: Table, csv: Path | None, outputs: Outputs) -> str:
    """Write a PNG beside the rows, in place of their earlier plot, or else into runs/. Return what to tell the user."""
    if not find_spec("matplotlib"):
        return "A plot needs the sim extra."
    stem = csv.with_suffix("") if csv else Path("runs", "study")
    path = Path(f"{stem}.png")
    numbers = count(2)
    while path.exists() and not (csv and may_write(path)):
        path = Path(f"{stem}-{next(numbers)}.png")
    path.parent.mkdir(exist_ok=True)
    try:
        write_plot(table, path, outputs.x, outputs.y)
    except InputError as error:
        return f"There is no plot: {error}."
    return f"The plot is in {path}"
