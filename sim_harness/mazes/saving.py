"""Writing a maze: for other programs, or whole for a run folder or a site."""

import base64
import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import EAST, MAX_CELLS, NORTH, Grid, check_size, join_sides
from sim_harness.mazes.image_io import write_png
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.readers.graph_files import write_graphml
from sim_harness.mazes.readers.text_drawings import write_drawing

OWN_FORMAT_KEY = "waycairn_grid"
_PACKED = ("sides", "solid", "lengths")


def whole_file(maze: Maze) -> tuple[str, bytes]:
    """A file's name and content, from which the maze reads back with its frame."""
    if isinstance(maze, Graph):
        return "maze.graphml", write_graphml(maze)
    if not maze.solid and maze.frame == CoordinateFrame():
        return "maze.txt", write_drawing(maze).encode()
    packed = {name: base64.b64encode(zlib.compress(getattr(maze, name) or b"")).decode() for name in _PACKED}
    facts = {name: value for name, value in asdict(maze).items() if name != "unknown"}
    return "maze.json", json.dumps({OWN_FORMAT_KEY: 1, **facts, **packed, "notes": []}).encode()


def saved_maze_in(folder: Path) -> Path | None:
    return next(filter(Path.exists, (folder / f"maze.{kind}" for kind in ("txt", "json", "graphml"))), None)


def read_own_grid(document: dict[str, Any]) -> Grid:
    if document.pop(OWN_FORMAT_KEY) != 1:
        raise InputError("this maze was written by a newer release: upgrade Waycairn")
    try:
        document.setdefault("lengths", "")  # before release 0.7, every passage was 1 long
        for name in _PACKED:
            document[name] = (
                zlib.decompressobj().decompress(base64.b64decode(document[name]), MAX_CELLS) or None
            )
        grid = TypeAdapter(Grid).validate_python(document)
        check_size(grid.width, grid.height)
        sides = np.frombuffer(grid.sides, dtype=np.uint8).reshape(grid.height, grid.width)
        closed = not (sides[-1] & NORTH).any() and not (sides[:, -1] & EAST).any()
        sound = (
            closed and join_sides(sides & NORTH > 0, sides & EAST > 0) == grid.sides and grid.open_cells.size
        )
        is_measured = not grid.lengths or (len(grid.lengths) == grid.passages and 0 not in grid.lengths)
        if sound and is_measured and all(0 <= cell < sides.size for cell in grid.starts + grid.goals):
            return grid
    except (ValidationError, KeyError, TypeError, ValueError, zlib.error):
        pass
    raise InputError("this saved maze is damaged")


def convert(maze: Maze, suffix: str) -> bytes:
    if suffix == ".graphml":
        return write_graphml(maze if isinstance(maze, Graph) else _as_graph(maze))
    if suffix not in (".txt", ".png"):
        raise InputError("the new file's name must end in .txt (a micromouse drawing), .graphml or .png")
    if isinstance(maze, Graph):
        raise InputError("a graph has no cells, so it can be written only as .graphml")
    return write_png(maze) if suffix == ".png" else write_drawing(maze).encode()


def _as_graph(grid: Grid) -> Graph:
    cells = np.flatnonzero(grid.open_cells).tolist()
    number = {cell: index for index, cell in enumerate(cells)}
    steps = ((NORTH, grid.width), (EAST, 1))
    return Graph(
        grid.format,
        tuple(map(grid.place, cells)),
        tuple(
            (number[cell], number[cell + step], float(grid.length_along((cell, cell + step))))
            for cell in cells
            for side, step in steps
            if grid.sides[cell] & side
        ),
        tuple((cell % grid.width, cell // grid.width) for cell in cells),
        *(tuple(number[cell] for cell in ends) for ends in (grid.starts, grid.goals)),  # type: ignore[arg-type]
    )
