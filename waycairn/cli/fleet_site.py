"""`waycairn fleet init`, `host`, `revoke`, `collect` and `forget`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from deploy.fleet.control import hosting
from deploy.fleet.control.operator import Operator
from deploy.fleet.results import collect as collecting
from deploy.fleet.site.bundles import write_bundles
from deploy.fleet.site.inventory import InventoryFile, Placement
from deploy.fleet.site.keys import Keyring
from deploy.fleet.site.placement_plan import read_plan, role_of
from deploy.fleet.site.site_folder import Wishes, has_earlier_skeleton, set_up
from node_daemon.protocol.errors import InputError, printable
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Summary
from waycairn.cli import options as shared
from waycairn.cli.fleet_control import (
    DEADLINE_S,
    Deadline,
    SiteFolder,
    TrialNumber,
    report_unconfirmed,
    run_operator,
)


@shared.with_maze_options
def init(
    site: SiteFolder,
    maze: Annotated[
        str | None, typer.Option("--maze", metavar="MAZE", help="A board for each of its nodes.")
    ] = None,
    nodes: Annotated[int, typer.Option(metavar="N", min=0, help="At least this many boards.")] = 0,
    robots: Annotated[int, typer.Option(metavar="N", min=0, max=1000, help="At least this many robots.")] = 0,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table from `waycairn maze plan`.")
    ] = None,
    new_keys: Annotated[
        bool,
        typer.Option(
            "--new-keys", help="Replace the secret keys that are lost. Then install all bundles again."
        ),
    ] = False,
    scale: Annotated[
        float | None, typer.Option(metavar="LENGTH", help="One cell of the maze, in the robots' unit.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="NAME", help="That of the robots' distances, such as m.")
    ] = None,
    hosted_at: Annotated[
        str | None, typer.Option(metavar="IP", help="Do without mDNS: all nodes are hosted at this address.")
    ] = None,
    *,
    common: dict[str, Any],
) -> None:
    """Write the inventory, keys, bundles and labels. Running it again keeps every identity and key."""
    if not (maze or nodes or plan or (site / "inventory.toml").exists()):
        raise InputError("a new site needs --maze MAZE, --plan FILE or --nodes N")
    if (common["start"] or common["goal"]) and not maze:
        raise InputError("--start and --goal are places in a --maze; without one, name them to `fleet start`")
    places, course = read_plan(plan) if plan else [], None
    if maze:
        for role in ("start", "goal"):
            common[role] = common[role] or [each.place for each in places if role in each.role]
        planned = Plan.of(RunOptions.checked(maze=maze, engine="memory", **common), boards=True)
        if (course := planned.maze).shortest is None:
            raise InputError(
                ". Note: ".join([f"{maze}: the goal cannot be reached from the start", *course.notes])
            )
        shared.say_notes(maze, course.notes)
        if has_earlier_skeleton(site, course, places):
            typer.echo(
                "The site keeps its own places and lengths for this map. To plan anew, use a new folder."
            )
            course = None
        elif not places:
            layout = planned.layout
            places = [Placement(planned.place(node), role_of(layout, node)) for node in range(len(layout))]
    inventory, is_rebuilt = set_up(
        site, course, places, Wishes(nodes, robots, new_keys, unit, scale, hosted_at)
    )
    active = sum(not robot.revoked for robot in inventory.robot)
    typer.echo(f"{len(inventory.node)} boards and {active} robots are in {site / 'inventory.toml'}.")
    if is_rebuilt:
        idle = ", ".join(board.name for board in inventory.node if board.idle)
        typer.echo(
            "The maze is another, so the boards have new places, numbered as by `waycairn maze plan`. "
            f"{f'Left over: {idle}. ' if idle else ''}Give the robots their new bundles."
        )
    typer.echo(f"Their bundles are in {site / 'bundles'}, and the labels to print in {site / 'labels.html'}.")


def host(
    site: SiteFolder,
    nodes: Annotated[list[str] | None, typer.Argument(metavar="[NODE...]", help="Default: all.")] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NODE,NODE", help="Those that have boards of their own.")
    ] = None,
) -> None:
    """Run the site's nodes on this computer, until Ctrl-C. The junctions then need only their labels."""
    inventory = InventoryFile(site).read()
    names = {board.name for board in inventory.node}
    # A place has a comma too.
    left_out = [
        name
        for each in without or ()
        for name in (each.split(",") if each.split(",")[0] in names else [each])
    ]
    hosting.host(site, inventory, hosting.choose_boards(inventory, nodes or [], left_out), typer.echo)


def revoke(
    site: SiteFolder, robot: Annotated[str, typer.Argument(metavar="ROBOT")], deadline: Deadline = DEADLINE_S
) -> None:
    """Shut a lost robot's key out, on the running boards and in all bundles."""
    file = InventoryFile(site)
    file.revoke(robot)
    secrets = Keyring(site).gather(file.read())
    file.save()
    write_bundles(site, file.read(), secrets)

    async def task(operator: Operator) -> bool:
        key = operator.keys.public(robot)
        confirmed = await operator.ask_all(lambda node: {"op": "revoke", "node": node, "key": key})
        typer.echo(f"the key of {robot} is revoked on {len(confirmed)} boards")
        return report_unconfirmed(operator, confirmed)

    run_operator(site, deadline, task)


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
        folder, summary = await collecting.collect(
            operator, site, journals, trial or operator.newest_trial, out
        )
        print_trial(folder, summary, as_json)
        return not summary["problems"]

    run_operator(site, deadline, task)


def print_trial(folder: RunFolder, summary: Summary, as_json: bool) -> None:
    for problem in summary["problems"]:
        typer.echo(printable(problem), err=True)
    if as_json:
        typer.echo(json.dumps({**summary, "folder": str(folder.path)}))
        return
    typer.echo("trial {trial}: {arrived} of {robots} robots arrived, in {visits} visits".format_map(summary))
    if summary["outcome"] == "stopped":
        typer.echo("  it was stopped")
    if summary["outcome"] == "interrupted":
        typer.echo("  the watching ended before the trial did")
    for name, seconds in summary["arrival_times_s"].items():
        typer.echo(printable(f"  {name} after {seconds:.1f} s"))
    if summary["last_arrival"] and summary["shortest"]:
        ratio = summary["last_arrival"] / summary["shortest"]
        scale = f", at {summary['scale']:g} {summary['unit'] or 'units'} a step" if summary["scale"] else ""
        typer.echo(printable(f"  the last drove {ratio:.2f} times the shortest route{scale}"))
    for name in summary["put_back"]:
        typer.echo(
            printable(f"  {name} was put back and started again; its distance is that of all its runs")
        )
    for name in summary["after_stop"]:
        typer.echo(printable(f"  {name} was started only after the stop, and never set off"))
    if swapped := ", ".join(summary["swapped"]):
        typer.echo(f"  {swapped} changed board or store; earlier visits are in the log only")
    typer.echo(f"run folder: {folder.path}")


def forget(
    site: SiteFolder,
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The folder that `collect` wrote.")],
    deadline: Deadline = DEADLINE_S,
) -> None:
    """Free the boards of a trial that has been collected."""
    folder = RunFolder(run)
    trial = folder.options().get("trial")
    if trial is None or folder.summary() is None:
        raise InputError(f"{run} is not a whole collected trial")
    if folder.options().get("watched"):
        raise InputError(f"{run} is only what the watcher saw; `waycairn fleet collect` the trial first")

    async def task(operator: Operator) -> bool:
        confirmed = await operator.forget(trial, {node["node"]: node["revision"] for node in folder.nodes()})
        typer.echo(f"trial {trial} is forgotten on {len(confirmed)} boards")
        return report_unconfirmed(operator, confirmed)

    run_operator(site, deadline, task)
