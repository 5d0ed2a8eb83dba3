"""`waycairn` and `waycairn-node` both offer `--version`, and fail with one line and a known exit status."""

from typing import Annotated

import typer

from node_daemon.protocol.errors import InputError, WaycairnError, message_and_status, printable
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.typer_command import Command


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"waycairn {VERSION}")
        raise typer.Exit


VersionFlag = Annotated[
    bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit.")
]


def new_app(summary: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=summary, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def _use_own_command_class(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        if group.typer_instance:
            _use_own_command_class(group.typer_instance)


def run_app(app: typer.Typer, program: str) -> int:
    """Run the app and return its exit status. An expected failure is printed as one line."""
    _use_own_command_class(app)
    try:
        return int(app(prog_name=program, standalone_mode=False) or 0)
    except typer.TyperException as error:
        reason, status = printable(error.format_message()), error.exit_code
    except (WaycairnError, OSError) as error:
        reason, status = message_and_status(error)
    except MemoryError:
        reason = "out of memory; try a smaller maze, fewer robots or fewer workers"
        status = InputError.exit_status
    typer.echo(f"{program}: {reason}", err=True)
    return status
