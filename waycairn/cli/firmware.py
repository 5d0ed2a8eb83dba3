"""`waycairn firmware check`."""

import asyncio
import os
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from agent_client.drivers.firmware_lines import Lines
from agent_client.network.site import open_site
from deploy.rehearsal.firmware_check import Checkup
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.site import DEFAULT_DIRECTIONS


def check(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A program to check, in place of a port."),
    ] = None,
    serial: Annotated[str | None, typer.Option(metavar="PORT", help="The firmware's port.")] = None,
    baud: Annotated[int, typer.Option(metavar="N", min=1)] = 115_200,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A robot's, to check the tags against.")
    ] = None,
    drive: Annotated[bool, typer.Option("--drive", help="Also drive one passage, and back.")] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, max=600, help="For each answer.")
    ] = 10,
) -> None:
    """Exercise a firmware that speaks JSON lines. The exit status is 1 if anything is wrong with it."""
    if bool(command) == bool(serial):
        raise InputError("give either --serial PORT or -- COMMAND")

    async def run() -> int:
        async with AsyncExitStack() as stack:
            site = await stack.enter_async_context(open_site(bundle)) if bundle else None
            lines = Lines.serial(serial, baud, timeout) if serial else _started(command or [], timeout, stack)
            directions = site.bundle.directions if site else DEFAULT_DIRECTIONS
            wrong = 0
            async for grade, text in Checkup(lines, directions, site.knows if site else None).findings(drive):
                typer.echo(printable(f"{grade:<6}{text}"))
                wrong += grade == "WRONG"
            return wrong

    wrong = asyncio.run(run())
    typer.echo(f"{wrong} to mend." if wrong else "Nothing is wrong.")
    raise typer.Exit(1 if wrong else 0)


def _started(command: list[str], timeout_s: float, stack: AsyncExitStack) -> Lines:
    program = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    )
    stack.callback(program.kill)
    assert program.stdin
    assert program.stdout
    output = program.stdout.fileno()
    return Lines(lambda: os.read(output, 4096), program.stdin.write, timeout_s)
