"""`waycairn run`."""

import asyncio
import json
from typing import Annotated

import typer

from agent_client.catalog import DEFAULT_POLICY, parse_values
from sim_harness.cli import options as shared
from sim_harness.cli.report import print_result, progress
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally
from sim_harness.simulate import record


@shared.with_run_options
def run(
    maze: Annotated[str, typer.Argument(metavar="[MAZE]", help=shared.MAZE_HELP)] = "example:contest",
    robots: Annotated[int, typer.Option(metavar="N", help="The size of the swarm.")] = 10,
    policy: Annotated[str, typer.Option(metavar="NAME", help=shared.POLICY_HELP)] = DEFAULT_POLICY,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A parameter of the policy.")
    ] = None,
    engine: shared.Engine = "daemons",
    out: shared.Out = None,
    as_json: shared.Json = False,
    *,
    common: dict[str, object],
) -> None:
    """Send a swarm through a maze. The exit status is 1 unless every robot arrives."""
    values = parse_values("--param", params)
    options = RunOptions.checked(
        maze=maze, robots=robots, policy=policy, params=values, engine=engine, **common
    )
    plan, tally = Plan.of(options), Tally()
    with progress(plan, tally, quiet=as_json):
        result = asyncio.run(record(plan, out, tally))
    if as_json:
        typer.echo(json.dumps({**result.summary, "folder": str(result.folder.path)}))
    else:
        print_result(plan, result)
    raise typer.Exit(0 if result.summary["outcome"] == "arrived" else 1)
