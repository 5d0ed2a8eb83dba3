"""From what a user types as MAZE to a maze: a file, a generator or an example."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.generators import GENERATORS, generate
from sim_harness.mazes.grid import Grid, check_size
from sim_harness.mazes.layout import Maze, NodePlacement
from sim_harness.mazes.readers.formats import Format, lines_of, read_format
from sim_harness.mazes.readers.movingai import read_scenario, scenario_rows

_Maze = TypeVar("_Maze", bound=Maze)
MAX_FILE_BYTES = 256 * 2**20
_SAMPLE_SIDE = 60
_ROWS = re.compile(r"(?<=.):(all|\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*)$")  # of a scenario
EXAMPLES = {
    f"example:{path.stem}": path for path in sorted(Path(__file__).with_name("examples").glob("*.txt"))
}


def is_generator(source: str) -> bool:
    return ":" in source and source.partition(":")[0].lower() in GENERATORS


def load_maze(
    source: str,
    *,
    seed: int = 0,
    loops: float = 0,
    starts: Sequence[str] = (),
    goals: Sequence[str] = (),
    scenario: str | None = None,
    kind: Format | None = None,
    needs_ends: bool = True,
) -> Maze:
    """The given starts and goals come first, then the scenario's, then the maze's own."""
    if is_generator(source):
        walls_only(
            source, starts, goals, kind
        )  # making the maze takes long, so a place outside it is refused first
    try:
        maze: Maze
        if is_generator(source):
            maze = generate(*generator_of(source), seed, loops)
        elif loops:
            raise InputError("--loops applies to generated mazes, such as dfs:20x20, and not to files")
        else:
            maze = read_maze(_read_file(source), Path(source).parent, kind)
        if scenario:
            (_, start, goal, _), *more = scenario_ends(scenario, source, maze)
            if more:
                raise InputError("only a study takes several rows of a scenario")
            starts, goals = starts or [start], goals or [goal]
        return with_ends(maze, starts, goals) if needs_ends else maze
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def walls_only(generator: str, starts: Sequence[str], goals: Sequence[str], kind: Format | None) -> Grid:
    """The size and the ends of a generator's mazes, without their passages."""
    name, width, height = generator_of(generator)
    try:
        if kind:
            raise InputError("--format applies to files, and not to generated mazes")
        return with_ends(
            Grid(name, width, height, bytes(width * height), (0,), (width * height - 1,)), starts, goals
        )
    except InputError as error:
        raise InputError(f"{generator}: {error}") from error


def with_ends(maze: _Maze, starts: Sequence[str], goals: Sequence[str]) -> _Maze:
    """A complaint ends in the maze's notes, since a place often fails for the way that the file was read."""
    try:
        given = [
            tuple(dict.fromkeys(maze.cell_at(place, role) for place in places))
            for role, places in (("start", starts), ("goal", goals))
        ]
        maze = replace(maze, starts=given[0] or maze.starts, goals=given[1] or maze.goals)
        if missing := [role for role, cells in (("start", maze.starts), ("goal", maze.goals)) if not cells]:
            options = " and ".join(f"--{role}" for role in missing) + ", or --scenario" * (
                maze.format == "movingai"
            )
            raise InputError(
                f"it shows no {' and no '.join(missing)}; give {options} (a place is like {maze.example_place})"
            )
    except InputError as error:
        raise InputError(". Note: ".join([str(error), *maze.notes])) from error
    return maze


def read_maze(data: bytes, folder: Path = Path(), kind: Format | None = None) -> Maze:
    """`folder` is where a ROS map's image is looked for."""

    def read_beside(name: str) -> bytes:
        """The path is often that of the machine which saved the map."""
        paths = folder / name, folder / name.replace("\\", "/"), folder / PureWindowsPath(name).name
        return _read_file(str(next(filter(os.path.isfile, paths), paths[0])))

    return read_format(data, read_beside, kind)


def scenario_file(scenario: str) -> str:
    return _ROWS.sub("", scenario)


def scenario_ends(scenario: str, source: str, maze: Maze) -> list[tuple[int, str, str, str]]:
    """For each row that FILE, FILE:3, FILE:1-20,25 or FILE:all names: its number, start, goal and own such name."""
    match, file = _ROWS.search(scenario), scenario_file(scenario)
    spans = match[1] if match else "1"
    if not match and re.search(r":[\d,:-]*$", scenario):
        raise InputError(f"the scenario {scenario}: write its rows as in FILE:3, FILE:1-50,70 or FILE:all")
    try:
        rows, found = scenario_rows(lines_of(_read_file(file))), []
        for each in spans.replace("all", f"1-{max(len(rows), 1)}").split(","):
            first, last = int(each.partition("-")[0]), int(each.rpartition("-")[2])
            if first > last:
                raise InputError(f"write the rows {each} as {last}-{first}")
            for row in range(first, last + 1):
                ends = read_scenario(rows, row, source, (maze.width, maze.height))
                found.append((row, *ends, f"{file}:{row}" if match else file))
        return found
    except InputError as error:
        raise InputError(f"the scenario {file}: {error}") from error


def generator_of(source: str) -> tuple[str, int, int]:
    """Its kind, and the width and height of its mazes."""
    kind, _, size = source.lower().partition(":")
    match = re.fullmatch(r"([1-9]\d{0,17})[x×]([1-9]\d{0,17})", size)
    try:
        if not match:
            raise InputError(f"write the size as WIDTHxHEIGHT, each at least 1, as in {kind}:20x20")
        check_size(int(match[1]), int(match[2]))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return kind, int(match[1]), int(match[2])


def likely_nodes(source: str, loops: float, placement: NodePlacement) -> float:
    """Of a generated maze, judged from a small one of its kind, because a large one takes minutes to make."""
    kind, width, height = generator_of(source)
    if placement == "cells" or width * height <= _SAMPLE_SIDE**2:
        return width * height  # the most that there can be
    sample = generate(kind, min(width, _SAMPLE_SIDE), min(height, _SAMPLE_SIDE), 0, loops)
    return sample.junctions / sample.cells * width * height


def _read_file(source: str) -> bytes:
    path = EXAMPLES.get(source, Path(source))
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
            if len(data) <= MAX_FILE_BYTES:
                return data
    except ValueError as error:
        raise InputError("this is not a file's name") from error
    except OSError as error:
        generators = ", ".join(f"{kind}:WxH" for kind in GENERATORS)
        hint = f"; built in are {generators}, {', '.join(EXAMPLES)}" if ":" in source else ""
        raise InputError(f"{error.strerror}{hint}") from error
    raise InputError("the file is past the limit of 256 MiB")
