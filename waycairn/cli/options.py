"""Options that several subcommands share."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from agent_client.catalog import BUILT_IN, parse_values
from sim_harness.mazes.readers.formats import Format
from sim_harness.runs.options import FAULT_KINDS, UNSWEPT, RunOptions
from sim_harness.runs.plan import log_notes

MAZE_HELP = "A file, a generator (dfs:20x20, kruskal:20x20, wilson:20x20) or an example (example:contest)."
POLICY_HELP = f"The routing rule: {', '.join(BUILT_IN)}, radio, or your own as module:Name."

Maze = Annotated[str, typer.Argument(metavar="MAZE", help=MAZE_HELP)]
Start = Annotated[
    list[str] | None,
    typer.Option(metavar="PLACE", help="X,Y or a node's name. Repeat it for several entrances."),
]
Goal = Annotated[list[str] | None, typer.Option(metavar="PLACE", help="X,Y or a node's name. Repeatable.")]
Loops = Annotated[
    float, typer.Option(metavar="SHARE", help="Share of a generated maze's inner walls to remove.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides a generated maze and the robots' draws.")]
Engine = Annotated[
    str,
    typer.Option(
        metavar="daemons|memory|compiled|physics", help="Real daemons, one process, only the rule, or wheels."
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The new run folder. Default: runs/DATE-TIME.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else.")]


def _option(kind: Any, metavar: str, summary: str) -> Any:
    return Annotated[kind, typer.Option(metavar=metavar, help=summary)]


def _flag(name: str, summary: str) -> Any:
    return Annotated[bool, typer.Option(name, help=summary)]


CellSize = Annotated[
    float | None, typer.Option(metavar="METRES", help="With wheels. Default: 0.5, or 0.75 for two lanes.")
]
Imperfection = Annotated[
    float, typer.Option(metavar="FACTOR", help="With wheels: scales every error of senses and wheels.")
]
FormatName = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help=f"Where the file could be read two ways: {', '.join(get_args(Format))}.",
    ),
]

# Fields of RunOptions that several commands take in the same way.
_MAZE_OPTIONS = {
    "seed": Seed,
    "loops": Loops,
    "start": Start,
    "goal": Goal,
    "format": FormatName,
    "scenario": _option(
        str | None, "FILE[:ROW]", "A MovingAI scenario, whose row gives the start and the goal."
    ),
    "nodes": _option(
        str | None, "junctions|cells|skeleton", "Default: skeleton where corridors are wide, else junctions."
    ),
    "robot_radius": _option(
        float | None,
        "LENGTH",
        "Robots are discs: in metres on a ROS map, where the default is 0.1, else in cells.",
    ),
}
_RUN_OPTIONS = {
    **_MAZE_OPTIONS,
    "max_steps": _option(
        int | None, "N", "Default: the largest of 200 shortest routes, 4 times all passages and 1000."
    ),
    "search_anyway": _flag("--search-anyway", "Send the robots in even if the goal cannot be reached."),
    "size_hint": _option(
        int | None, "N", "The swarm's size as the robots are told it; 0 for none. Default: the truth."
    ),
    "waves": _option(int, "N", "Send the swarm in again, with fresh robots, each time that it has finished."),
    "release_interval": _option(int, "STEPS", "Release the robots one by one, this far apart."),
    "bodies": _option(int, "LANES", "Robots take up room: corridors are 1 or 2 robots wide."),
    "speed_spread": _option(float, "SHARE", "Each robot's speed is up to this share above or below 1."),
    "turn_time": _option(float, "STEPS", "The time of a quarter turn."),
    "visit_time": _option(float, "STEPS", "The time of a visit."),
    "odometry_error": _option(float, "SHARE", "Each distance sensed is up to this share wrong."),
    "cell_size": CellSize,
    "imperfection": Imperfection,
    "node_supply": _option(int | None, "N", "How many nodes each robot can drop. Default: no limit."),
    "faults": Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="KIND=RATE", help=f"Repeatable: {', '.join(FAULT_KINDS)}."),
    ],
    "processes": _option(int | None, "N", "Spread the daemons over N processes, at most one each."),
    "prestart": _flag("--prestart", "Start all daemons first, not as robots reach their junctions."),
    "free_running": _flag("--free-running", "Let the robots race for the daemons in real time."),
    "step_time": _option(float, "SECONDS", "The real time of a step when free-running."),
}


SWEPT = [
    name
    for name in _RUN_OPTIONS
    if name not in (*UNSWEPT, "scenario", "faults") and RunOptions.model_fields[name].annotation is not bool
]
"""Those that a study takes as A,B. Scenarios and faults have a syntax of their own."""


def listed(options: Sequence[str] | None) -> list[str]:
    return [each.strip() for option in options or () for each in option.split(",")]


def _as_list(name: str, option: Any) -> Any:
    single, default = get_args(option)[1], RunOptions.model_fields[name].default
    return _option(
        list[str] | None,
        f"{single.metavar},...",
        single.help + f" Default: {default}." * (default is not None),
    )


def _with_options(
    options: dict[str, Any], command: Callable[..., None], lists: Sequence[str] = ()
) -> Callable[..., None]:
    """Add options to a command, which receives them as its keyword argument `common`, unless it has its own."""
    options = {name: option for name, option in options.items() if name not in signature(command).parameters}

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        common = {name: arguments.pop(name) for name in options}
        if "faults" in common:
            common["faults"] = parse_values("--fault", common["faults"])
        common |= {name: listed(common[name]) or None for name in lists}
        command(**arguments, common=common)

    parameters = [each for each in signature(command).parameters.values() if each.name != "common"]
    for name, annotation in options.items():
        default = RunOptions.model_fields[name].default
        default = None if default in ((), {}) or name in lists else default
        annotation = _as_list(name, annotation) if name in lists else annotation
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    wrapper.__dict__["__signature__"] = Signature(parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


with_maze_options = partial(_with_options, _MAZE_OPTIONS)
with_run_options = partial(_with_options, _RUN_OPTIONS)
with_swept_options = partial(_with_options, _RUN_OPTIONS, lists=SWEPT)


def say_notes(source: str, notes: Sequence[str]) -> None:
    log_notes(source, notes, partial(typer.echo, err=True))
