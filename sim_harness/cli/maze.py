"""`waycairn maze`."""

import json
from typing import Annotated

import typer

from node_daemon.command import new_app
from node_daemon.protocol.errors import InputError, printable
from sim_harness.cli import options as shared
from sim_harness.mazes.load import load_maze
from sim_harness.runs.options import RunOptions

app = new_app("Look at mazes.")


@app.callback()
def _group() -> None:
    """Keeps `info` a subcommand."""


@app.command()
def info(
    mazes: Annotated[list[str], typer.Argument(metavar="MAZE...", help=shared.MAZE_HELP)],
    start: shared.Start = None,
    goal: shared.Goal = None,
    loops: shared.Loops = 0,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Print each maze's size and shortest route. A bad file does not stop the others."""
    options = RunOptions.checked(start=start, goal=goal, loops=loops, seed=seed)
    failed = False
    for source in mazes:
        try:
            facts = _facts(source, options)
        except InputError as error:
            typer.echo(f"waycairn: {printable(str(error))}", err=True)
            failed = True
            continue
        typer.echo(json.dumps(facts) if as_json else _describe(facts))
    if failed:
        raise typer.Exit(InputError.exit_status)


def _facts(source: str, options: RunOptions) -> dict[str, object]:
    maze = load_maze(source, seed=options.seed, loops=options.loops, starts=options.start, goals=options.goal)
    counts = ("format", "width", "height", "cells", "passages", "junctions", "reachable", "shortest")
    return {
        "maze": source,
        **{name: getattr(maze, name) for name in counts},
        "start": [maze.place(cell) for cell in maze.starts],
        "goal": [maze.place(cell) for cell in maze.goals],
    }


def _describe(facts: dict[str, object]) -> str:
    lines = [printable(str(facts["maze"]))]
    for name, value in list(facts.items())[1:]:
        shown = " ".join(value) if isinstance(value, list) else "unreachable" if value is None else value
        lines.append(f"  {name:<10} {shown}")
    return "\n".join(lines)
