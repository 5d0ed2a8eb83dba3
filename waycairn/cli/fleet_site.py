"""These are `waycairn fleet init`, `host`, `revoke`, `collect` and `forget`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from deploy.fleet.control.hosting import choose_boards, host_site
from deploy.fleet.control.operator import Operator
from deploy.fleet.results.collect import collect_trial, collected_trial, forget_trial
from deploy.fleet.site import site_folder
from deploy.fleet.site.inventory import ARUCO_CODES, InventoryFile
from deploy.fleet.site.placement_plan import placements_of, read_plan
from node_daemon.protocol.errors import InputError, printable
from sim_harness.mazes.grid import Grid
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary, task_facts
from waycairn.cli import fleet_control as control
from waycairn.cli import options as shared
from waycairn.cli.fleet_control import DEADLINE_S, Deadline, SiteFolder, TrialNumber

_NEW_KEYS_HELP = "Replace the secret keys that are lost. Then install all bundles again."


@shared.with_maze_options
def init(
    site: SiteFolder,
    maze: Annotated[str | None, Option("--maze", metavar="MAZE", help="Give each node a board.")] = None,
    nodes: Annotated[int, Option(metavar="N", min=0, help="At least this many boards.")] = 0,
    robots: Annotated[int, Option(metavar="N", min=0, max=1000, help="At least this many robots.")] = 0,
    plan: Annotated[Path | None, Option(metavar="FILE", help="A table from `waycairn maze plan`.")] = None,
    new_keys: Annotated[bool, Option("--new-keys", help=_NEW_KEYS_HELP)] = False,
    scale: Annotated[float | None, Option(metavar="LENGTH", help="One cell, in the robots' unit.")] = None,
    unit: Annotated[str | None, Option(metavar="NAME", help="The robots' unit of length, such as m.")] = None,
    hosted_at: Annotated[str | None, Option(metavar="IP", help="Host all nodes there, without mDNS.")] = None,
    *,
    common: dict[str, Any],
) -> None:
    """Write the inventory, keys, bundles and labels. Running it again keeps every identity and key."""
    if not (maze or nodes or plan or (site / "inventory.toml").exists()):
        raise InputError("a new site needs --maze MAZE, --plan FILE or --nodes N")
    if (common["start"] or common["goal"]) and not maze:
        raise InputError("--start and --goal are places in a --maze; without one, name them to `fleet start`")
    placements = read_plan(plan) if plan else []
    new_maze = None
    if maze:
        planned = site_folder.plan_site(maze, placements, common)
        shared.say_notes(maze, planned.maze.notes)
        if site_folder.has_earlier_skeleton(site, planned.maze, placements):
            advice = "To plan anew, use a new folder."
            typer.echo(f"The site keeps its own places and lengths for this map. {advice}")
        else:
            new_maze = planned.maze
            placements = placements or placements_of(planned.maze, planned.layout)
    options = site_folder.SiteOptions(nodes, robots, new_keys, unit, scale, hosted_at)
    had_mouths = site_folder.has_mouths(site)
    inventory, is_rebuilt = site_folder.write_site(site, new_maze, placements, options)
    counts = f"{len(inventory.node)} boards and {len(inventory.active_robots)} robots"
    typer.echo(f"{counts} are in {site / 'inventory.toml'}.")
    if isinstance(new_maze, Grid) and new_maze.thinned and not site_folder.has_mouths(site):
        typer.echo("Robots without a camera need the size of a pixel too, as in --scale 0.01 --unit m.")
    if is_rebuilt:
        idle = ", ".join(board.name for board in inventory.node if board.idle)
        left_over = f"Left over: {idle}. " if idle else ""
        news = "The maze is another, so the boards have new places, numbered as by `waycairn maze plan`."
        # On a map a board tells its own exits, and must forget those of its old place.
        whom = "the robots and the boards" if had_mouths or site_folder.has_mouths(site) else "the robots"
        typer.echo(f"{news} {left_over}Give {whom} their new bundles.")
    if unmarked := [board.name for board in inventory.in_use if board.aruco_number is None]:
        reason = f"All {ARUCO_CODES:,} ArUco numbers are taken"
        typer.echo(f"{reason}, so {len(unmarked)} labels have only a QR code. The first is {unmarked[0]}.")
    typer.echo(f"Their bundles are in {site / 'bundles'}, and the labels to print in {site / 'labels.html'}.")


def host(
    site: SiteFolder,
    nodes: Annotated[list[str] | None, typer.Argument(metavar="[NODE...]", help="Default: all.")] = None,
    without: Annotated[list[str] | None, Option(metavar="NODE,NODE", help="Nodes to leave out.")] = None,
) -> None:
    """Run the site's nodes on this computer, until Ctrl-C. The junctions then need only their labels."""
    inventory = InventoryFile(site).read()
    names = {board.name for board in inventory.node}
    left_out = []
    for value in without or ():
        parts = value.split(",")
        left_out += parts if parts[0] in names else [value]  # a place has a comma too
    host_site(site, inventory, choose_boards(inventory, nodes or [], left_out), typer.echo)


def revoke(
    site: SiteFolder, robot: Annotated[str, typer.Argument(metavar="ROBOT")], deadline: Deadline = DEADLINE_S
) -> None:
    """Shut a lost robot's key out. This reaches the running boards and all bundles."""
    site_folder.revoke_robot(site, robot)

    async def task(operator: Operator) -> bool:
        confirmed = await operator.ask_all("revoke", key=operator.keys.public(robot))
        typer.echo(f"the key of {robot} is revoked on {len(confirmed)} boards")
        return control.report_unconfirmed(operator, confirmed)

    control.run_operator(site, deadline, task)


def collect(
    site: SiteFolder,
    journals: Annotated[
        list[Path], typer.Argument(metavar="JOURNAL...", help="Robots' journals, or their folders.")
    ],
    trial: TrialNumber = None,
    out: shared.Out = None,
    deadline: Deadline = DEADLINE_S,
    as_json: shared.Json = False,
) -> None:
    """Write the newest trial as a run folder. The exit status is 1 if it finds a problem."""

    async def task(operator: Operator) -> bool:
        folder, summary = await collect_trial(operator, journals, trial or operator.newest_trial, out)
        print_trial(folder, summary, as_json)
        return not summary["problems"]

    control.run_operator(site, deadline, task)


def print_trial(folder: RunFolder, summary: Summary, as_json: bool) -> None:
    for problem in summary["problems"]:
        control.warn(problem)
    if as_json:
        typer.echo(json.dumps({**summary, "folder": str(folder.path)}))
        return
    done = {"search": "arrived", "ferry": "delivered", "cover": "knew that the maze was covered"}[
        summary["task"]
    ]
    typer.echo("trial {trial}: {arrived} of {robots} robots {0}, in {visits} visits".format(done, **summary))
    for line in _trial_details(summary):
        typer.echo(printable(f"  {line}"))
    typer.echo(f"run folder: {folder.path}")


def _trial_details(summary: Summary) -> Iterator[str]:
    if summary["outcome"] == "stopped":
        yield "it was stopped"
    if summary["outcome"] == "interrupted":
        yield "the watching ended before the trial did"
    yield from (f"{name}: {text}" for name, text in task_facts(summary))
    for name, seconds in summary["arrival_times_s"].items():
        yield f"{name} after {seconds:.1f} s"
    if summary["task"] == "search" and summary["last_arrival"] and summary["shortest"]:
        ratio = summary["last_arrival"] / summary["shortest"]
        scale = f", at {summary['scale']:g} {summary['unit'] or 'units'} a step" if summary["scale"] else ""
        yield f"the last drove {ratio:.2f} times the shortest route{scale}"
    for name in summary["put_back"]:
        yield f"{name} was put back and started again; its distance is that of all its runs"
    for name in summary["after_stop"]:
        yield f"{name} was started only after the stop, and never set off"
    if swapped := ", ".join(summary["swapped"]):
        yield f"{swapped} changed board or store; earlier visits are in the log only"


def forget(
    site: SiteFolder,
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder that `collect` wrote.")],
    deadline: Deadline = DEADLINE_S,
) -> None:
    """Free the boards of a trial that has been collected."""
    folder = RunFolder(run)
    trial = collected_trial(folder)

    async def task(operator: Operator) -> bool:
        confirmed = await forget_trial(operator, trial, folder)
        typer.echo(f"trial {trial} is forgotten on {len(confirmed)} boards")
        return control.report_unconfirmed(operator, confirmed)

    control.run_operator(site, deadline, task)
