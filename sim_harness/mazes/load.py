"""From what a user types as MAZE to a maze: a file, a generator or an example. Files are told apart by content."""

import re
from collections.abc import Sequence
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.drawing import is_drawing, read_drawing
from sim_harness.mazes.generators import GENERATORS, generate
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.wall_lists import is_binary, is_numbers, read_binary, read_numbers

MAX_FILE_BYTES = 256 * 2**20
EXAMPLES = {
    f"example:{path.stem}": path for path in sorted(Path(__file__).with_name("examples").glob("*.txt"))
}


def is_generator(source: str) -> bool:
    return ":" in source and source.partition(":")[0].lower() in GENERATORS


def load_maze(
    source: str, *, seed: int = 0, loops: float = 0, starts: Sequence[str] = (), goals: Sequence[str] = ()
) -> Grid:
    try:
        if is_generator(source):
            maze = _generate(source, seed, loops)
        elif loops:
            raise InputError("--loops applies to generated mazes, such as dfs:20x20, and not to files")
        else:
            maze = read_maze(_read_file(source))
        return maze.with_places(starts, goals)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def read_maze(data: bytes) -> Grid:
    if is_binary(data):
        return read_binary(data)
    if b"\0" in data:
        raise InputError("this is neither UTF-8 text nor a 256-byte binary maze; save a text maze as UTF-8")
    lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace"))
    if not any(line.strip() for line in lines):
        raise InputError("the file is empty")
    if is_drawing(lines):
        return read_drawing(lines)
    if is_numbers(lines):
        return read_numbers(lines)
    raise InputError("this is not a micromouse drawing, a 256-byte binary maze or a list of X Y N E S W")


def _generate(source: str, seed: int, loops: float) -> Grid:
    kind, _, size = source.lower().partition(":")
    match = re.fullmatch(r"([1-9]\d{0,17})[x×]([1-9]\d{0,17})", size)
    if not match:
        raise InputError(f"write the size as WIDTHxHEIGHT, each at least 1, as in {kind}:20x20")
    return generate(kind, int(match[1]), int(match[2]), seed, loops)


def _read_file(source: str) -> bytes:
    path = EXAMPLES.get(source, Path(source))
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
            if len(data) <= MAX_FILE_BYTES:
                return data
    except OSError as error:
        generators = ", ".join(f"{kind}:WxH" for kind in GENERATORS)
        hint = f"; built in are {generators}, {', '.join(EXAMPLES)}" if ":" in source else ""
        raise InputError(f"{error.strerror}{hint}") from error
    raise InputError("the file is past the limit of 256 MiB")
