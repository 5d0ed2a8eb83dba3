"""This is `waycairn firmware check`."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from agent_client.drivers.firmware_lines import Lines
from agent_client.network.site import open_site
from deploy.rehearsal.firmware_check import FirmwareCheck, lines_of_program
from node_daemon.protocol.errors import InputError, printable
from sim_harness.system.interrupts import run_interruptibly


def check(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A program to check, in place of a port."),
    ] = None,
    serial: Annotated[str | None, Option(metavar="PORT", help="A device, or socket://HOST:PORT.")] = None,
    baud: Annotated[int, Option(metavar="N", min=1)] = 115_200,
    bundle: Annotated[Path | None, Option(metavar="DIR", help="A bundle to check the tags against.")] = None,
    drive: Annotated[
        bool, Option("--drive", help="Also drive one passage and back, and stop on the way.")
    ] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.01, max=600, help="For each answer.")] = 10,
) -> None:
    """Exercise a firmware that speaks JSON lines. The exit status is 1 if anything is wrong with it."""
    if bool(command) == bool(serial):
        raise InputError("give either --serial PORT or -- COMMAND")
    grades = []

    def report(grade: str, text: str) -> None:
        grades.append(grade)
        typer.echo(printable(f"{grade:<6}{text}"))

    async def run() -> None:
        async with AsyncExitStack() as stack:
            site = await stack.enter_async_context(open_site(bundle)) if bundle else None
            if serial:
                lines = Lines.serial(serial, baud, timeout)
                stack.callback(lines.close)
            else:
                lines = stack.enter_context(lines_of_program(command or [], timeout))
            await FirmwareCheck(lines, site, report).run(drive)

    run_interruptibly(run())
    wrong = grades.count("WRONG")
    typer.echo(f"{wrong} to mend." if wrong else "Nothing is wrong.")
    raise typer.Exit(1 if wrong else 0)
