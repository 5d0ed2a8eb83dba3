"""Several subcommands share the options that are declared here."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from agent_client.catalog import BUILT_IN, parse_values
from node_daemon.protocol.typer_command import option
from sim_harness.mazes.readers.formats import Format
from sim_harness.runs.options import DEFAULT_LEGS, FAULT_KINDS, UNSWEPT, RunOptions
from sim_harness.runs.plan import log_notes

MAZE_HELP = "A file, a generator (dfs:20x20, kruskal:20x20, wilson:20x20) or an example (example:contest)."
POLICY_HELP = f"The routing rule: {', '.join(BUILT_IN)}, radio, or your own as module:Name. A+B mixes two."

# These are the headings of --help. An option without one stands first, under "Options".
MAZE, SWARM, BODIES, DAEMONS, OUTPUT = "The maze", "The swarm", "Bodies and wheels", "Daemons", "Output"
TASK = "The task, and changes to the maze"


Maze = Annotated[str, typer.Argument(metavar="MAZE", help=MAZE_HELP)]
Start = Annotated[list[str] | None, option(MAZE, "PLACE", "X,Y or a node's name. Repeatable.")]
Goal = Start
Loops = Annotated[float, option(MAZE, "SHARE", "Share of a generated maze's inner walls to remove.")]
Seed = Annotated[int, option(None, "N", "Decides a generated maze and the robots' draws.")]
_FORMAT_HELP = f"Where the file could be read two ways: {', '.join(get_args(Format))}."
FormatName = Annotated[str | None, option(MAZE, "NAME", _FORMAT_HELP, "--format")]
Out = Annotated[Path | None, option(OUTPUT, "DIR", "The new run folder. Default: runs/DATE-TIME.")]
Json = Annotated[bool, option(OUTPUT, None, "Print one JSON object per line, and nothing else.", "--json")]
CellSize = Annotated[
    float | None, option(BODIES, "METRES", "With wheels: of a cell or a pixel. Default: to suit the maze.")
]
Imperfection = Annotated[
    float, option(BODIES, "FACTOR", "With wheels: scales every error of senses and wheels.")
]

_NODES_HELP = "Default: skeleton where corridors are wide, else junctions."
_RADIUS_HELP = "Robots are discs: in metres on a ROS map, where the default is 0.1, else in cells."
_MAX_STEPS_HELP = "Default: the largest of 200 shortest routes, 4 times all passages and 1000."
_SIZE_HINT_HELP = "The swarm's size as the robots are told it; 0 for none. Default: the truth."
_FAULT_HELP = f"Repeatable: {', '.join(FAULT_KINDS)}."

# Each of these sets the field of RunOptions that has its name, and takes its default from there.
_MAZE_OPTIONS = {
    "seed": Seed,
    "loops": Loops,
    "start": Start,
    "goal": Goal,
    "format": FormatName,
    "scenario": Annotated[
        str | None, option(MAZE, "FILE[:ROW]", "A MovingAI scenario gives start and goal.")
    ],
    "nodes": Annotated[str | None, option(MAZE, "junctions|cells|skeleton", _NODES_HELP)],
    "robot_radius": Annotated[float | None, option(MAZE, "LENGTH", _RADIUS_HELP)],
}
_SWARM_OPTIONS = {
    "faults": Annotated[list[str] | None, option(None, "KIND=RATE", _FAULT_HELP, "--fault")],
    "max_steps": Annotated[int | None, option(SWARM, "N", _MAX_STEPS_HELP)],
    "search_anyway": Annotated[
        bool, option(SWARM, None, "Go in even if no goal can be reached.", "--search-anyway")
    ],
    "size_hint": Annotated[int | None, option(SWARM, "N", _SIZE_HINT_HELP)],
    "waves": Annotated[int, option(SWARM, "N", "Send in N swarms, each when the last has finished.")],
    "release_interval": Annotated[int, option(SWARM, "STEPS", "Release the robots this far apart.")],
    "node_supply": Annotated[int | None, option(SWARM, "N", "Each robot can drop N nodes. Default: any.")],
    "bodies": Annotated[int, option(BODIES, "LANES", "Corridors are 1 or 2 robots wide; 0 for no bodies.")],
    "speed_spread": Annotated[
        float, option(BODIES, "SHARE", "Speeds are up to this share above or below 1.")
    ],
    "turn_time": Annotated[float, option(BODIES, "STEPS", "The time of a quarter turn.")],
    "visit_time": Annotated[float, option(BODIES, "STEPS", "The time of a visit.")],
    "odometry_error": Annotated[
        float, option(BODIES, "SHARE", "Distances sensed are up to this share wrong.")
    ],
    "cell_size": CellSize,
    "imperfection": Imperfection,
    "labels": Annotated[bool, option(BODIES, None, "With wheels: lay a label at each node.", "--labels")],
}
_TASK_OPTIONS = {
    "task": Annotated[
        str, option(TASK, "search|ferry|cover", "Find the goal, drive there and back, or walk all.")
    ],
    "legs": Annotated[
        float | None,
        option(TASK, "N", f"Ferry for N times the first shortest route. Default: {DEFAULT_LEGS}."),
    ],
    "changes": Annotated[
        str | None, option(TASK, "FILE", "Lists when passages close or open, or the goal moves.")
    ],
    "change_every": Annotated[
        float, option(TASK, "LEGS", "This often, close a passage of the shortest route, and open the last.")
    ],
}
_DAEMON_OPTIONS = {
    "processes": Annotated[int | None, option(DAEMONS, "N", "Spread the daemons over N processes.")],
    "prestart": Annotated[bool, option(DAEMONS, None, "Start all first, not as robots come.", "--prestart")],
    "free_running": Annotated[bool, option(DAEMONS, None, "Robots race in real time.", "--free-running")],
    "step_time": Annotated[float, option(DAEMONS, "SECONDS", "The real time of a step when free-running.")],
}
_RUN_OPTIONS = _TASK_OPTIONS | _MAZE_OPTIONS | _SWARM_OPTIONS | _DAEMON_OPTIONS

SWEPT = [
    name
    for name in _RUN_OPTIONS
    if name not in (*UNSWEPT, "scenario", "faults", "changes")
    and RunOptions.model_fields[name].annotation is not bool
]
"""A study takes these options as lists, A,B. Scenarios and faults have a syntax of their own."""


def listed(options: Sequence[str] | None) -> list[str]:
    """Split the values of a repeatable option at their commas."""
    return [each.strip() for option in options or () for each in option.split(",")]


def _parameter(name: str, annotation: Any, for_study: bool) -> Parameter:
    """Make the parameter by which Typer learns of a shared option."""
    kind, declared = get_args(annotation)
    declared = copy(declared)
    default = RunOptions.model_fields[name].default
    if default in ((), {}):
        default = None
    if for_study:
        # A study seldom runs on daemons, so its --help leaves their options out.
        declared.hidden = name in _DAEMON_OPTIONS
    if for_study and name in SWEPT:
        declared.metavar += ",..."
        if default is not None:
            declared.help += f" Default: {default}."
        kind, default = list[str] | None, None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declared])


def _with_options(
    options: dict[str, Any], command: Callable[..., None], for_study: bool = False
) -> Callable[..., None]:
    """Add the options that a command does not declare itself. It receives them in its argument `common`."""
    own = signature(command).parameters
    added = [_parameter(name, each, for_study) for name, each in options.items() if name not in own]

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        common = {each.name: arguments.pop(each.name) for each in added}
        if "faults" in common:
            common["faults"] = parse_values("--fault", common["faults"])
        if for_study:
            common |= {name: listed(common[name]) or None for name in SWEPT}
        command(**arguments, common=common)

    parameters = [each for each in own.values() if each.name != "common"] + added
    wrapper.__dict__["__signature__"] = Signature(parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


with_maze_options = partial(_with_options, _MAZE_OPTIONS)
with_run_options = partial(_with_options, _RUN_OPTIONS)
with_swept_options = partial(_with_options, _RUN_OPTIONS, for_study=True)


def say_notes(source: str, notes: Sequence[str]) -> None:
    """Print on standard error the remarks on how a maze was read."""
    log_notes(source, notes, partial(typer.echo, err=True))
