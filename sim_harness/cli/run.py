"""`waycairn run`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from agent_client.policies.catalog import DEFAULT_POLICY
from sim_harness.cli import options as shared
from sim_harness.cli.report import print_result, progress
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally
from sim_harness.simulate import record


def run(
    maze: Annotated[str, typer.Argument(metavar="[MAZE]", help=shared.MAZE_HELP)] = "example:contest",
    robots: Annotated[int, typer.Option(metavar="N", help="The size of the swarm.")] = 10,
    policy: Annotated[str, typer.Option(metavar="NAME", help=shared.POLICY_HELP)] = DEFAULT_POLICY,
    params: shared.Params = None,
    engine: Annotated[
        str, typer.Option(metavar="daemons|memory", help="Real daemons, or the same code in one process.")
    ] = "daemons",
    nodes: shared.Nodes = "junctions",
    seed: shared.Seed = 0,
    loops: shared.Loops = 0,
    start: shared.Start = None,
    goal: shared.Goal = None,
    max_steps: shared.MaxSteps = None,
    search_anyway: shared.SearchAnyway = False,
    processes: Annotated[
        int | None, typer.Option(metavar="N", help="Spread the daemons over N processes, at most one each.")
    ] = None,
    prestart: Annotated[
        bool, typer.Option("--prestart", help="Start all daemons first, not as robots reach their junctions.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The new run folder. Default: runs/DATE-TIME.")
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Send a swarm through a maze. The exit status is 1 unless every robot arrives."""
    options = RunOptions.checked(
        maze=maze,
        robots=robots,
        policy=policy,
        params=shared.parse_numbers("--param", params),
        engine=engine,
        nodes=nodes,
        seed=seed,
        loops=loops,
        start=start,
        goal=goal,
        max_steps=max_steps,
        search_anyway=search_anyway,
        processes=processes,
        prestart=prestart,
    )
    plan, tally = Plan.of(options), Tally()
    with progress(plan, tally, quiet=as_json):
        result = asyncio.run(record(plan, out, tally))
    if as_json:
        typer.echo(json.dumps({**result.summary, "folder": str(result.folder.path)}))
    else:
        print_result(plan, result)
    raise typer.Exit(0 if result.summary["outcome"] == "arrived" else 1)
