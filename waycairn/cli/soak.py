"""`waycairn soak` looks for bugs in many random runs with faults."""

from contextlib import closing
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track
from typer import Option

from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import FAULT_KINDS
from sim_harness.soak import soak_once, soak_options
from sim_harness.system.parallel import map_in_order

_ALL = ",".join(FAULT_KINDS)


def soak(
    seeds: Annotated[int, Option(metavar="N", min=1, help="How many runs.")] = 1000,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**62, help="The first seed.")] = 0,
    kinds: Annotated[str, Option(metavar="A,B", help="The kinds of fault to draw from.")] = _ALL,
) -> None:
    """Run random mazes with random faults, and print the seed of any run that loses a robot or miscounts."""
    chosen = sorted({kind.strip() for kind in kinds.split(",")})
    if unknown := set(chosen) - set(FAULT_KINDS):
        raise InputError(f"there is no fault {min(unknown)!r}; choose from {', '.join(FAULT_KINDS)}")
    console = Console(stderr=True)
    all_seeds = range(seed, seed + seeds)
    failures = 0
    with closing(map_in_order(soak_once, (soak_options(each, chosen) for each in all_seeds))) as runs:
        tracked = track(runs, "runs", seeds, console=console, transient=True, disable=not console.is_terminal)
        for run_seed, problems in zip(all_seeds, tracked, strict=True):
            if problems:
                failures += 1
                typer.echo(f"seed {run_seed}: {problems[0]}")
                typer.echo(f"  {soak_options(run_seed, chosen).model_dump_json(exclude_unset=True)}")
    typer.echo(f"{seeds - failures:,} of {seeds:,} runs were sound")
    raise typer.Exit(1 if failures else 0)
