"""What the three commands promise alike: `--version`, and failure as one line with a known exit status."""

from typing import Annotated

import typer

from node_daemon.protocol.errors import WaycairnError, printable
from node_daemon.protocol.release import VERSION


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


def run_app(app: typer.Typer, program: str) -> int:
    try:
        return int(app(prog_name=program, standalone_mode=False) or 0)
    except typer.TyperException as error:
        reason, status = error.format_message(), error.exit_code
    except WaycairnError as error:
        reason, status = str(error), error.exit_status
    except OSError as error:
        reason, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 2
    typer.echo(f"{program}: {printable(reason)}", err=True)
    return status
