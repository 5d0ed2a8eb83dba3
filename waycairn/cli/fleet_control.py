"""These are `waycairn fleet status`, `check`, `start`, `move-goal` and `stop`.

They import little, so a stop goes out at once.
"""

import json
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deploy.fleet.control import trial_start
from deploy.fleet.control.health_check import describe_waiting, go_or_no_go
from deploy.fleet.control.operator import Operator, operate
from deploy.fleet.control.trial_start import choose_starts_and_goals, choose_trial, start_trial
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.eui64 import EUI64
from sim_harness.system.interrupts import run_interruptibly

SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="The site's folder.")]
Deadline = Annotated[float, Option(metavar="SECONDS", min=0.01, max=600, help="For each board and request.")]
TrialNumber = Annotated[int | None, Option("--trial", metavar="N", min=1, max=2**62)]
DEADLINE_S = 8.0


def run_operator(
    site: Path, deadline_s: float, task: Callable[[Operator], Awaitable[bool]], survey: bool = True
) -> None:
    """Run a task as the site's operator, and exit with status 1 unless it returns true."""

    async def run() -> bool:
        async with operate(site, deadline_s) as operator:
            if survey:
                await operator.survey()
            return await task(operator)

    raise typer.Exit(0 if run_interruptibly(run()) else 1)


def warn(line: str) -> None:
    typer.echo(printable(line), err=True)


def report_unconfirmed(operator: Operator, confirmed: Collection[EUI64]) -> bool:
    """Name each board that has not confirmed, and return whether all have."""
    unconfirmed = [node for node in operator.boards if node not in confirmed]
    for node in unconfirmed:
        warn(operator.why_unconfirmed(node))
    return not unconfirmed


def status(
    site: SiteFolder,
    deadline: Deadline = DEADLINE_S,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per board.")] = False,
) -> None:
    """Ask every board how it stands, and who waits there. The exit status is 1 if one is missing."""

    async def task(operator: Operator) -> bool:
        inventory = operator.inventory
        for node, daemons in operator.boards.items():
            answers = [{**each.answer, "address": each.address} for each in daemons]
            for answer in answers or [{"error": operator.errors.get(node, "no answer")}]:
                facts = {key: value for key, value in answer.items() if key not in ("op", "instance")}
                row = {"name": inventory.name_of(node), **facts, "node": str(node), "missing": not daemons}
                typer.echo(json.dumps(row) if as_json else printable(_status_line(row)))
        if not as_json:
            missing = f"; missing: {inventory.names_of(operator.missing)}" if operator.missing else ""
            unwell = f"; {len(operator.warnings)} with a warning" if operator.warnings else ""
            total = f"{len(operator.statuses)} of {len(operator.boards)} boards answer{missing}{unwell}"
            typer.echo("\n".join([*describe_waiting(operator), total]))
        return not operator.missing

    run_operator(site, deadline, task)


def _status_line(row: dict[str, object]) -> str:
    if row["missing"]:
        return f"{row['name']:<6} {row['node']}  MISSING: {row['error']}"
    flags = "".join(f"  {flag}" for flag in ("goal", "stopped") if row[flag])
    flags += f"  WARNING: {row['warning']}" if row["warning"] else ""
    return "{name:<6} {node}  {address}  {version}  trial {trial}  {visits} visits".format_map(row) + flags


def check(site: SiteFolder, deadline: Deadline = DEADLINE_S) -> None:
    """Say go or no-go. It checks boards, warnings, duplicate ids and bundles, versions, keys, trials and the goal."""

    async def task(operator: Operator) -> bool:
        is_ready, lines = go_or_no_go(operator)
        typer.echo("\n".join(map(printable, lines)))
        return is_ready

    run_operator(site, deadline, task)


def start(
    site: SiteFolder,
    goal: Annotated[list[str] | None, Option(metavar="NODE", help="Default: the inventory's.")] = None,
    start: Annotated[list[str] | None, Option(metavar="NODE", help="Default: the inventory's.")] = None,
    trial: TrialNumber = None,
    again: Annotated[
        bool, Option("--again", help="Repeat the newest start, for boards and robots that missed it.")
    ] = False,
    deadline: Deadline = DEADLINE_S,
) -> None:
    """Start the next trial, which sends off the waiting robots. It fails unless the start and goal nodes confirm."""
    if again and trial:
        raise InputError("give --again or --trial, not both")

    async def task(operator: Operator) -> bool:
        inventory = operator.inventory
        wanted = operator.trials.newest if again else trial
        if again and not wanted:
            raise InputError(f"{site} has no record of a start; leave out --again")
        starts, goals = choose_starts_and_goals(operator, wanted, start or [], goal or [])
        await operator.survey()
        number = choose_trial(operator, wanted, warn)
        begun = await start_trial(operator, number, starts, goals)
        report_unconfirmed(operator, begun)
        goal_names = inventory.names_of(sorted(goals))
        typer.echo(f"trial {number} has begun on {len(begun)} boards; the goal is {goal_names}")
        if not wanted:
            for each in operator.waiting:
                action = "sets off" if each.node in starts else f"stays at {inventory.name_of(each.node)}"
                typer.echo(f"{inventory.robot_name(each.robot)} {action}")
        return True

    run_operator(site, deadline, task, survey=False)


def move_goal(
    site: SiteFolder,
    nodes: Annotated[list[str], typer.Argument(metavar="NODE...", help="The new goal.")],
    deadline: Deadline = DEADLINE_S,
) -> None:
    """Move the goal of the trial that is under way. The robots find that out by themselves."""

    async def task(operator: Operator) -> bool:
        goals = set(map(operator.inventory.find_end, nodes))
        await operator.survey()
        trial, confirmed = await trial_start.move_goal(operator, goals)
        report_unconfirmed(operator, confirmed)
        typer.echo(
            printable(f"the goal of trial {trial} is now {operator.inventory.names_of(sorted(goals))}")
        )
        return True

    run_operator(site, deadline, task, survey=False)


def stop(site: SiteFolder, trial: TrialNumber = None, deadline: Deadline = DEADLINE_S) -> None:
    """Stop every trial, or only that of --trial. The robots halt where they are."""

    async def task(operator: Operator) -> bool:
        if trial and trial > operator.newest_trial:
            raise InputError(f"--trial: the newest trial is {operator.newest_trial}")
        confirmed = await operator.ask_all("stop", trial=trial) if trial else await operator.halt()
        which = f"trial {trial}" if trial else "every trial"
        typer.echo(f"{which} is stopped on {len(confirmed)} boards")
        return report_unconfirmed(operator, confirmed)

    run_operator(site, deadline, task, survey=bool(trial))
