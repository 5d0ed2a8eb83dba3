"""The subcommands are put together here. Only the module of the one that is asked for is imported."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from node_daemon.typer_app import VersionFlag, new_app, run_app

_GROUPS = {
    "maze": "Look at mazes, plan their nodes and convert them.",
    "fleet": "Set up and operate real boards and robots.",
    "firmware": "Help with writing a robot's firmware.",
}
# Each module has these commands. The last word of a command is also the name of its function.
_COMMANDS = {
    "run": ["run"],
    "study": ["study"],
    "results": ["results"],
    "view": ["view"],
    "learn": ["learn"],
    "reproduce": ["reproduce"],
    "soak": ["soak"],
    "rehearse": ["serve", "body", "mms"],
    "maze": ["maze info", "maze plan", "maze convert"],
    "fleet_site": ["fleet init", "fleet host", "fleet collect", "fleet forget", "fleet revoke"],
    "fleet_build": ["fleet build"],
    "fleet_control": ["fleet status", "fleet check", "fleet start", "fleet move-goal", "fleet stop"],
    "fleet_watch": ["fleet watch"],
    "firmware": ["firmware check"],
}


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """Make an app with the command that the arguments name, or with all commands if they name none."""
    app = new_app("Simulate a swarm that finds its way through a maze by memory nodes.")
    app.callback(invoke_without_command=True)(_show_help_if_bare)
    groups = {name: new_app(summary) for name, summary in _GROUPS.items()}
    modules = {command: module for module, commands in _COMMANDS.items() for command in commands}
    asked = modules.keys() & {" ".join(arguments[:1]), " ".join(arguments[:2])}
    for command in asked or modules:
        group, _, name = command.rpartition(" ")
        function = getattr(import_module(f"waycairn.cli.{modules[command]}"), name.replace("-", "_"))
        groups.get(group, app).command(name)(function)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def _show_help_if_bare(context: typer.Context, version: VersionFlag = False) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> int:
    return run_app(app_for(sys.argv[1:]), "waycairn")
