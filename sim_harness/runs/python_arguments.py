"""What a Python program gives for a maze, a place or a path is turned into a run's options."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pydantic import ValidationError

from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.runs.options import RunOptions

PathLike = str | os.PathLike[str]


@runtime_checkable
class NetworkxGraph(Protocol):
    name: str

    def is_multigraph(self) -> bool: ...


MazeLike = PathLike | NetworkxGraph
MazeSet = MazeLike | Sequence[MazeLike]


def maze_name(maze: MazeLike) -> tuple[str, NetworkxGraph | None]:
    """Return the name under which the maze is recorded, and the maze itself if it is a graph."""
    if isinstance(maze, NetworkxGraph):
        return f"graph {maze.name}".strip(), maze
    if not isinstance(maze, str | os.PathLike):
        raise InputError(f"maze: give a name, a path or a NetworkX graph, and not {maze!r:.60}")
    return os.fspath(maze), None


def path_from(given: PathLike, name: str) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{name}: give a path, and not {given!r:.60}")
    return Path(given)


def as_list(given: Any) -> list[Any]:
    """Return the argument as a list. One value stands for a list of one, and None for an empty one."""
    if given is None:
        return []
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | NetworkxGraph)
    return list(given) if is_list else [given]


def options_from(**given: Any) -> RunOptions:
    """Build options from keyword arguments. None means the default, and a place may be a pair, as in (3, 4)."""
    for role in ("start", "goal"):
        value = given.get(role)
        is_one_pair = isinstance(value, tuple) and any(isinstance(each, Real) for each in value)
        places = [value] if is_one_pair else as_list(value)
        if not places and value is not None:
            raise InputError(f"{role}: the list of places is empty; give None for the maze's own")
        given[role] = [",".join(map(str, as_list(place))) for place in places]
    if given.get("scenario") is not None:
        given["scenario"] = str(path_from(given["scenario"], "scenario"))
    if unknown := given.keys() - RunOptions.model_fields.keys():
        known = ", ".join(RunOptions.model_fields)
        raise InputError(f"there is no option {min(unknown)!r}; choose from {known}")
    try:
        return RunOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
