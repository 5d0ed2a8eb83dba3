"""`waycairn run` sends one swarm through one maze."""

import json
from contextlib import nullcontext
from typing import Annotated

import typer

from agent_client.catalog import DEFAULT_POLICY, parse_values
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.typer_command import option
from sim_harness.runs.folder import check_unused
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import SUCCESSES, Tally
from sim_harness.simulate import open_run, record
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.server import serve_viewer
from waycairn.cli import options as shared
from waycairn.cli.options import OUTPUT
from waycairn.cli.run_report import print_result, progress
from waycairn.cli.view import NoBrowser, Port, announce_viewer, wait_for_ctrl_c

_ENGINE_HELP = "Real daemons, one process, only the rule, or wheels."


@shared.with_run_options
def run(
    maze: Annotated[str, typer.Argument(metavar="[MAZE]", help=shared.MAZE_HELP)] = "example:contest",
    robots: Annotated[int, typer.Option(metavar="N", help="The size of the swarm.")] = 10,
    policy: Annotated[str, typer.Option(metavar="NAME", help=shared.POLICY_HELP)] = DEFAULT_POLICY,
    params: Annotated[
        list[str] | None, option(None, "NAME=VALUE", "A policy's parameter.", "--param")
    ] = None,
    engine: Annotated[str, option(None, "daemons|memory|compiled|physics", _ENGINE_HELP)] = "daemons",
    out: shared.Out = None,
    view: Annotated[bool, option(OUTPUT, None, "Follow the run in the browser.", "--view")] = False,
    no_browser: NoBrowser = False,
    port: Port = 0,
    no_events: Annotated[
        bool, option(OUTPUT, None, "Write no event log and no page.", "--no-events")
    ] = False,
    as_json: shared.Json = False,
    *,
    common: dict[str, object],
) -> None:
    """Send a swarm through a maze. The exit status is 1 unless every robot arrives, or the maze is covered."""
    values = parse_values("--param", params)
    options = RunOptions.checked(
        maze=maze, robots=robots, policy=policy, params=values, engine=engine, **common
    )
    if view and no_events:
        raise InputError("--view needs the events; leave out --no-events")
    check_unused(out)
    plan = Plan.of(options)
    tally = Tally()
    recordings: list[Recording] = []
    # The port is taken first, so that a busy one leaves no folder behind.
    with serve_viewer(recordings, port) if view else nullcontext() as address:
        folder = open_run(plan, out)
        shared.say_notes(maze, plan.notes)
        if address:
            recordings.append(Recording(folder))
            announce_viewer(address, no_browser)
        try:
            with progress(plan, tally, quiet=as_json):
                result = record(plan, folder, tally, events=not no_events)
        except KeyboardInterrupt:
            typer.echo(f"Interrupted. The run so far is in {folder.path}", err=True)
            raise
        if as_json:
            typer.echo(json.dumps({**result.summary, "folder": str(folder.path)}))
        else:
            print_result(plan, result)
        if address:
            wait_for_ctrl_c()
    raise typer.Exit(0 if result.outcome in SUCCESSES else 1)
