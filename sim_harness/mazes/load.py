"""Loading turns what a user types as MAZE into a maze. That may be a file, a generator or an example."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.generators import GENERATORS, generate
from sim_harness.mazes.grid import Grid, check_size
from sim_harness.mazes.layout import Maze, NodePlacement
from sim_harness.mazes.readers.formats import Format, decode_lines, read_format
from sim_harness.mazes.readers.movingai import read_scenario, scenario_rows

_Maze = TypeVar("_Maze", bound=Maze)
_MAX_FILE_BYTES = 256 * 2**20
_SAMPLE_SIDE = 60
# A scenario's name may end in its rows, as in `:1-20,25`.
_ROWS = re.compile(r"(?<=.):(all|\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*)$")
_EXAMPLE_FILES = sorted(Path(__file__).with_name("examples").glob("*.txt"))
EXAMPLES = {f"example:{path.stem}": path for path in _EXAMPLE_FILES}


@contextmanager
def _prefix_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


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
    """Generate or read a maze. The given starts and goals overrule the scenario's, which overrule the maze's own."""
    if is_generator(source):
        blank_grid(source, starts, goals, kind)  # generating takes long, so a bad place is refused first
    with _prefix_errors(source):
        if is_generator(source):
            maze: Maze = generate(*parse_generator(source), seed, loops)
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


def blank_grid(generator: str, starts: Sequence[str], goals: Sequence[str], kind: Format | None) -> Grid:
    """Return a grid that has the size, starts and goals of a generator's mazes, but no passages."""
    name, width, height = parse_generator(generator)
    with _prefix_errors(generator):
        if kind:
            raise InputError("--format applies to files, and not to generated mazes")
        cells = width * height
        return with_ends(Grid(name, width, height, bytes(cells), (0,), (cells - 1,)), starts, goals)


def with_ends(maze: _Maze, starts: Sequence[str], goals: Sequence[str]) -> _Maze:
    """Return the maze with the given places in place of its own starts and goals, and check that it has both."""
    try:
        start_cells = tuple(dict.fromkeys(maze.cell_at(place, "start") for place in starts))
        goal_cells = tuple(dict.fromkeys(maze.cell_at(place, "goal") for place in goals))
        maze = replace(maze, starts=start_cells or maze.starts, goals=goal_cells or maze.goals)
        if missing := [role for role, cells in (("start", maze.starts), ("goal", maze.goals)) if not cells]:
            advice = "give " + " and ".join(f"--{role}" for role in missing)
            if maze.format == "movingai":
                advice += ", or --scenario"
            advice += f" (a place is like {maze.example_place})"
            raise InputError(f"it shows no {' and no '.join(missing)}; {advice}")
    except InputError as error:  # a place often fails because of how the file was read, which the notes tell
        raise InputError(". Note: ".join([str(error), *maze.notes])) from error
    return maze


def read_maze(data: bytes, folder: Path = Path(), kind: Format | None = None) -> Maze:
    """Read a maze from a file's content. `folder` is where a ROS map's image is looked for."""

    def read_beside(name: str) -> bytes:
        """Read the first variant of this path that exists, since it is often from the machine that saved the map."""
        paths = folder / name, folder / name.replace("\\", "/"), folder / PureWindowsPath(name).name
        return _read_file(str(next(filter(os.path.isfile, paths), paths[0])))

    return read_format(data, read_beside, kind)


def scenario_file(scenario: str) -> str:
    """Return the FILE of a scenario such as FILE:3."""
    return _ROWS.sub("", scenario)


def scenario_ends(scenario: str, source: str, maze: Maze) -> list[tuple[int, str, str, str]]:
    """Return (row, start, goal, FILE:row) for each row that FILE, FILE:3, FILE:1-20,25 or FILE:all selects."""
    match = _ROWS.search(scenario)
    if not match and re.search(r":[\d,:-]*$", scenario):
        raise InputError(f"the scenario {scenario}: write its rows as in FILE:3, FILE:1-50,70 or FILE:all")
    file = scenario_file(scenario)
    spans = match[1] if match else "1"
    found = []
    with _prefix_errors(f"the scenario {file}"):
        rows = scenario_rows(decode_lines(_read_file(file)))
        for span in spans.replace("all", f"1-{max(len(rows), 1)}").split(","):
            first, last = int(span.partition("-")[0]), int(span.rpartition("-")[2])
            if first > last:
                raise InputError(f"write the rows {span} as {last}-{first}")
            for row in range(first, last + 1):
                start, goal = read_scenario(rows, row, source, (maze.width, maze.height))
                found.append((row, start, goal, f"{file}:{row}" if match else file))
    return found


def parse_generator(source: str) -> tuple[str, int, int]:
    """Split a generator such as `dfs:20x10` into its kind, width and height."""
    kind, _, size = source.lower().partition(":")
    match = re.fullmatch(r"([1-9]\d{0,17})[x×]([1-9]\d{0,17})", size)
    with _prefix_errors(source):
        if not match:
            raise InputError(f"write the size as WIDTHxHEIGHT, each at least 1, as in {kind}:20x20")
        check_size(int(match[1]), int(match[2]))
    return kind, int(match[1]), int(match[2])


def estimate_node_count(source: str, loops: float, placement: NodePlacement) -> float:
    """Estimate a generated maze's nodes from a small maze of its kind, because a large one takes minutes to make."""
    kind, width, height = parse_generator(source)
    if placement == "cells" or width * height <= _SAMPLE_SIDE**2:
        return width * height  # the most that there can be
    sample = generate(kind, min(width, _SAMPLE_SIDE), min(height, _SAMPLE_SIDE), 0, loops)
    return sample.junctions / sample.cells * width * height


def _read_file(source: str) -> bytes:
    """Return the content of a file or a built-in example, if it is within the limit of size."""
    path = EXAMPLES.get(source, Path(source))
    try:
        if path.stat().st_size <= _MAX_FILE_BYTES:
            with path.open("rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)  # a pipe has no size
            if len(data) <= _MAX_FILE_BYTES:
                return data
    except ValueError as error:
        raise InputError("this is not a file's name") from error
    except OSError as error:
        generators = ", ".join(f"{kind}:WxH" for kind in GENERATORS)
        hint = f"; built in are {generators}, {', '.join(EXAMPLES)}" if ":" in source else ""
        raise InputError(f"{error.strerror}{hint}") from error
    raise InputError("the file is past the limit of 256 MiB")
