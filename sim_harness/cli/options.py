"""Options that several subcommands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from agent_client.catalog import BUILT_IN, parse_values
from sim_harness.runs.options import FAULT_KINDS, RunOptions

MAZE_HELP = "A file, a generator (dfs:20x20, kruskal:20x20, wilson:20x20) or an example (example:contest)."
POLICY_HELP = f"The routing rule: {', '.join(BUILT_IN)}, radio, or your own as module:Name."

Start = Annotated[
    list[str] | None,
    typer.Option(metavar="PLACE", help="X,Y. Repeat it for several entrances, used in turn."),
]
Goal = Annotated[list[str] | None, typer.Option(metavar="PLACE", help="X,Y. Repeat it for several goals.")]
Loops = Annotated[
    float, typer.Option(metavar="SHARE", help="Share of a generated maze's inner walls to remove.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides a generated maze and the robots' draws.")]
Engine = Annotated[
    str, typer.Option(metavar="daemons|memory|compiled", help="Real daemons, one process, or only the rule.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The new run folder. Default: runs/DATE-TIME.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else.")]


def _option(kind: Any, metavar: str, summary: str) -> Any:
    return Annotated[kind, typer.Option(metavar=metavar, help=summary)]


def _flag(name: str, summary: str) -> Any:
    return Annotated[bool, typer.Option(name, help=summary)]


# Fields of RunOptions that `run` and `study` take in the same way.
_RUN_OPTIONS = {
    "seed": Seed,
    "loops": Loops,
    "start": Start,
    "goal": Goal,
    "nodes": _option(str, "junctions|cells", "Where the nodes stand."),
    "max_steps": _option(
        int | None, "N", "Default: the largest of 200 shortest routes, 4 times all passages and 1000."
    ),
    "search_anyway": _flag("--search-anyway", "Send the robots in even if the goal cannot be reached."),
    "size_hint": _option(
        int | None, "N", "The swarm's size as the robots are told it; 0 for none. Default: the truth."
    ),
    "waves": _option(int, "N", "Send the swarm in again, with fresh robots, each time that it has finished."),
    "release_interval": _option(int, "STEPS", "Release the robots one by one, this far apart."),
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


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, which receives them as its keyword argument `common`."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        common = {name: arguments.pop(name) for name in _RUN_OPTIONS}
        common["faults"] = parse_values("--fault", common["faults"])
        command(**arguments, common=common)

    parameters = [each for each in signature(command).parameters.values() if each.name != "common"]
    for name, annotation in _RUN_OPTIONS.items():
        default = RunOptions.model_fields[name].default
        default = None if default in ((), {}) else default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    wrapper.__dict__["__signature__"] = Signature(parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
