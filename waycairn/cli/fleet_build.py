"""`waycairn fleet build` prepares what the boards install."""

from pathlib import Path
from typing import Annotated

import typer

from deploy import build as builder
from node_daemon.protocol.errors import InputError, WaycairnError, printable

_PYTHON_HELP = f"A board's Python. Repeatable. Default: {' and '.join(builder.PYTHONS)}."


def build(
    folder: Annotated[Path, typer.Argument(help="The folder to write. FOLDER.tar gets the same files.")],
    python: Annotated[list[str] | None, typer.Option(metavar="VERSION", help=_PYTHON_HELP)] = None,
    machine: Annotated[str, typer.Option(metavar="aarch64|x86_64", help="The boards' kind.")] = "aarch64",
    wheel: Annotated[Path | None, typer.Option(metavar="FILE", help="Another Waycairn's wheel.")] = None,
) -> None:
    """Gather what the boards install. With its bundle, a board then needs no internet."""
    try:
        typer.echo(printable(builder.build(folder, python, machine, wheel)))
    except builder.BuildError as error:
        kind = InputError if error.exit_status == InputError.exit_status else WaycairnError
        raise kind(str(error)) from error
    typer.echo(printable(f"The Ansible playbook is {builder.DEPLOY / 'playbook.yml'}"))
    typer.echo(printable(f"Give it -e wheels={folder.resolve()}.tar"))
