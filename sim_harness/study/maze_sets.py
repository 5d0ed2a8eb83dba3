"""A study's mazes come in sets, each of which is one sample. This module lists the members of each."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.load import is_generator
from sim_harness.runs.python_arguments import MazeSet, NetworkxGraph, as_list, maze_name


class ListedMazes(NamedTuple):
    members: list[tuple[str, str]]  # the name of a set, and of a maze in it
    graphs: dict[str, NetworkxGraph]  # by name
    folders: set[Path]


def list_mazes(sets: Sequence[MazeSet] | Mapping[str, MazeSet]) -> ListedMazes:
    """List the mazes of each set. A maze, a folder or a size of a generator is a set, unless it is in a named one.

    A list within the list is one set too.
    """
    titled: list[tuple[str | None, list[Any]]]
    if isinstance(sets, Mapping):
        titled = [(str(title), as_list(each)) for title, each in sets.items()]
    else:
        numbers = count(1)
        titled = [
            (f"set {next(numbers)}" if isinstance(each, list | tuple) else None, as_list(each))
            for each in sets
        ]
    if empty := [title for title, mazes in titled if not mazes]:
        raise InputError(f"mazes: {empty[0] or 'a set'} is empty")
    named = by_name([maze for _, mazes in titled for maze in mazes], lambda maze: maze_name(maze)[0])
    graphs = {name: maze for name, maze in named.items() if isinstance(maze, NetworkxGraph)}
    graph_names = {id(graph): name for name, graph in graphs.items()}
    members, folders = [], set()
    for title, mazes in titled:
        for maze in mazes:
            for source in _split_sizes(graph_names.get(id(maze)) or maze_name(maze)[0]):
                names = _mazes_in(source)
                members += [(title or source, name) for name in names]
                if names != [source]:
                    folders.add(Path(source).resolve())
    return ListedMazes(list(dict.fromkeys(members)), graphs, folders)


def by_name(things: Iterable[Any], name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Map names to mazes or policies. A repeat counts once, and objects that only share a name are numbered."""
    named: dict[str, Any] = {}
    for thing in things:
        key = name = name_of(thing)
        is_object = not isinstance(thing, str | os.PathLike)
        numbers = count(2)
        while is_object and key in named and named[key] not in (thing, key):
            key = f"{name} #{next(numbers)}"
        named[key] = thing
    return named


def _split_sizes(name: str) -> list[str]:
    """Return the sets that an argument stands for: dfs:10x10,20x20 is two, and a path is one."""
    kind, _, sizes = name.partition(":")
    return [f"{kind}:{size}" for size in sizes.split(",")] if is_generator(name) else [name]


def _mazes_in(source: str) -> list[str]:
    """Return the files of a folder. Anything else is its own one maze."""
    if not Path(source).is_dir():
        return [source]
    files = [path for path in Path(source).iterdir() if path.is_file() and not path.name.startswith(".")]
    if not files:
        raise InputError(f"{source}: the folder holds no files")
    return list(map(str, sorted(files)))
