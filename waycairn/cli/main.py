"""Puts the subcommands together. Only the module of the one that is asked for is imported."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from node_daemon.command_line import VersionFlag, new_app, run_app

_GROUPS = {
    "maze": "Look at mazes, plan their nodes and convert them.",
    "fleet": "Set up and operate real boards and robots.",
    "firmware": "Help with writing a robot's firmware.",
}
_MODULES = {  # the last word of a command is also the name of its function
    "run": "run",
    "study": "study",
    "results": "results",
    "view": "view",
    "learn": "learn",
    "reproduce": "reproduce",
    "soak": "soak",
    **dict.fromkeys(("serve", "body", "mms"), "rehearse"),
    **dict.fromkeys(("maze info", "maze plan", "maze convert"), "maze"),
    **dict.fromkeys(("fleet init", "fleet host"), "fleet_site"),
    **dict.fromkeys(("fleet status", "fleet check", "fleet start", "fleet stop"), "fleet_control"),
    **dict.fromkeys(("fleet collect", "fleet forget", "fleet revoke"), "fleet_site"),
    "fleet watch": "fleet_watch",
    "firmware check": "firmware",
}


def app_for(arguments: Sequence[str]) -> typer.Typer:
    app = new_app("Simulate a swarm that finds its way through a maze by memory nodes.")
    app.callback(invoke_without_command=True)(_top)
    groups = {name: new_app(summary) for name, summary in _GROUPS.items()}
    asked = [command for command in _MODULES if command.split() == list(arguments[: len(command.split())])]
    for command in asked or _MODULES:
        group, _, name = command.rpartition(" ")
        function = getattr(import_module(f"waycairn.cli.{_MODULES[command]}"), name)
        (groups[group] if group else app).command(name)(function)
    for name, each in groups.items():
        app.add_typer(each, name=name)
    return app


def _top(context: typer.Context, version: VersionFlag = False) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> int:
    return run_app(app_for(sys.argv[1:]), "waycairn")
