"""`waycairn fleet status`, `check`, `start` and `stop`. They import little, so that a stop goes out at once."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Iterator
from pathlib import Path
from typing import Annotated

import typer

from deploy.fleet.control.health_check import passed_over, problems, remarks, shared_bundles
from deploy.fleet.control.operator import Operator, operate
from deploy.fleet.control.trial_start import start_trial
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.eui64 import EUI64

SiteFolder = Annotated[Path, typer.Argument(metavar="SITE", help="The site's folder.")]
Deadline = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.01, max=600, help="For each board and request.")
]
TrialNumber = Annotated[int | None, typer.Option("--trial", metavar="N", min=1, max=2**62)]
DEADLINE_S = 8.0


def run_operator(
    site: Path, deadline_s: float, task: Callable[[Operator], Awaitable[bool]], survey: bool = True
) -> None:
    async def run() -> bool:
        async with operate(site, deadline_s) as operator:
            if survey:
                await operator.survey()
            return await task(operator)

    raise typer.Exit(0 if asyncio.run(run()) else 1)


def report_unconfirmed(operator: Operator, confirmed: Collection[EUI64]) -> bool:
    silent = [node for node in operator.boards if node not in confirmed]
    for node in silent:
        typer.echo(printable(operator.excuses([node])), err=True)
    return not silent


def _waiting_lines(operator: Operator) -> Iterator[str]:
    for each in operator.waiting:
        battery = "" if each.battery is None else f", battery {each.battery:.0f}%"
        yield printable(
            f"{operator.robot_name(each.robot)} is waiting at {operator.names([each.node])}{battery}"
        )
    trial, statuses = operator.newest_trial, operator.statuses
    if not any(status["stopped"] for status in statuses.values() if status["trial"] == trial):
        for node in sorted({each.node for each in operator.waiting if statuses[each.node]["trial"] < trial}):
            yield f"{operator.names([node])} has missed trial {trial}; `waycairn fleet start --again` lets them join it"


def status(
    site: SiteFolder,
    deadline: Deadline = DEADLINE_S,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object per board.")] = False,
) -> None:
    """Ask every board how it stands, and who waits there. The exit status is 1 if one is missing."""

    async def task(operator: Operator) -> bool:
        for node, daemons in operator.boards.items():
            rows = [{**each.answer, "address": each.address} for each in daemons]
            for row in rows or [{"error": operator.errors.get(node, "no answer")}]:
                row = {key: value for key, value in row.items() if key not in ("op", "instance")}
                row = {"name": operator.names([node]), **row, "node": str(node), "missing": not daemons}
                typer.echo(json.dumps(row) if as_json else printable(_status_line(row)))
        if not as_json:
            for line in _waiting_lines(operator):
                typer.echo(line)
            missing = f"; missing: {operator.names(operator.missing)}" if operator.missing else ""
            unwell = f"; {len(operator.warnings)} with a warning" if operator.warnings else ""
            typer.echo(f"{len(operator.statuses)} of {len(operator.boards)} boards answer{missing}{unwell}")
        return not operator.missing

    run_operator(site, deadline, task)


def _status_line(row: dict[str, object]) -> str:
    if row["missing"]:
        return f"{row['name']:<6} {row['node']}  MISSING: {row['error']}"
    flags = "".join(f"  {flag}" for flag in ("goal", "stopped") if row[flag])
    flags += f"  WARNING: {row['warning']}" if row["warning"] else ""
    return "{name:<6} {node}  {address}  {version}  trial {trial}  {visits} visits".format_map(row) + flags


def check(site: SiteFolder, deadline: Deadline = DEADLINE_S) -> None:
    """Go or no-go: missing boards, their warnings, duplicate ids and bundles, versions, keys, trials and the goal."""

    async def task(operator: Operator) -> bool:
        starts = set(map(operator.inventory.find, operator.inventory.start))
        ready = [
            operator.robot_name(each.robot) for each in operator.waiting if each.node in starts or not starts
        ]
        found = list(problems(operator, before_start=bool(ready)))
        state = f"are ready; `waycairn fleet start` sends off {', '.join(ready)}" if ready else ""
        is_stopped = any(each["stopped"] for each in operator.statuses.values())
        if ready and operator.trials.newest and not is_stopped:
            typer.echo(
                f"trial {operator.newest_trial} has not been stopped; `start --again` lets robots join it"
            )
        verdict = f"GO: {len(operator.boards)} boards {state or f'are in trial {operator.newest_trial}'}"
        said = map(printable, (*remarks(operator), *found))
        for line in (*_waiting_lines(operator), *said, "NO-GO" if found else verdict):
            typer.echo(line)
        return not found

    run_operator(site, deadline, task)


def start(
    site: SiteFolder,
    goal: Annotated[list[str] | None, typer.Option(metavar="NODE", help="Default: the inventory's.")] = None,
    start: Annotated[list[str] | None, typer.Option(metavar="NODE", help="Default: the inventory's.")] = None,
    trial: TrialNumber = None,
    again: Annotated[
        bool, typer.Option("--again", help="Repeat the newest start, for boards and robots that missed it.")
    ] = False,
    deadline: Deadline = DEADLINE_S,
) -> None:
    """Start the next trial, which sends off the waiting robots. It fails unless the start and goal nodes confirm."""
    if again and trial:
        raise InputError("give --again or --trial, not both")

    async def task(operator: Operator) -> bool:
        inventory, repeated = operator.inventory, operator.trials.newest if again else trial
        if again and not repeated:
            raise InputError(f"{site} has no record of a start; leave out --again")
        earlier = operator.trials.read(repeated) if repeated else None
        goals = set(map(inventory.find_end, goal or (earlier.goal if earlier else inventory.goal)))
        starts = set(map(inventory.find_end, start or (earlier.start if earlier else inventory.start)))
        if not (goals and starts):
            raise InputError("name the nodes at both ends, as in --start n01 --goal n20")
        await operator.survey()
        number = repeated or operator.next_trial
        if number in operator.stray_trials:
            raise InputError(f"--trial: {passed_over(number, operator.next_trial)}")
        if not repeated and number != operator.newest_trial + 1:
            typer.echo(passed_over(operator.newest_trial + 1, number), err=True)
        for problem in shared_bundles(operator):
            typer.echo(printable(problem), err=True)
        if any(each["stopped"] and each["trial"] == repeated for each in operator.statuses.values()):
            raise InputError(f"trial {number} has been stopped; `waycairn fleet start` alone begins the next")
        begun = await start_trial(operator, number, starts, goals)
        report_unconfirmed(operator, begun)
        typer.echo(
            f"trial {number} has begun on {len(begun)} boards; the goal is {operator.names(sorted(goals))}"
        )
        for each in operator.waiting if not repeated else ():
            action = "sets off" if each.node in starts else f"stays at {operator.names([each.node])}"
            typer.echo(printable(f"{operator.robot_name(each.robot)} {action}"))
        return True

    run_operator(site, deadline, task, survey=False)


def stop(site: SiteFolder, trial: TrialNumber = None, deadline: Deadline = DEADLINE_S) -> None:
    """Stop every trial, or only that of --trial. Each robot halts at its next node."""

    async def task(operator: Operator) -> bool:
        confirmed: Collection[EUI64]
        if trial and trial > operator.newest_trial:
            raise InputError(f"--trial: the newest trial is {operator.newest_trial}")
        if trial:
            confirmed = await operator.ask_all(lambda node: {"op": "stop", "node": node, "trial": trial})
        else:
            confirmed = await operator.halt()
        typer.echo(f"{f'trial {trial}' if trial else 'every trial'} is stopped on {len(confirmed)} boards")
        return report_unconfirmed(operator, confirmed)

    run_operator(site, deadline, task, survey=bool(trial))
