"""This module saves a maze without loss for a run folder or a site, and converts one for other programs."""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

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


def lossless_file(maze: Maze) -> tuple[str, bytes]:
    """Return the name and the content of a file from which the maze reads back unchanged, with its coordinates."""
    if isinstance(maze, Graph):
        return "maze.graphml", write_graphml(maze)
    if not maze.solid and maze.frame == CoordinateFrame():
        return "maze.txt", write_drawing(maze).encode()
    packed = {name: base64.b64encode(zlib.compress(getattr(maze, name) or b"")).decode() for name in _PACKED}
    fields = {name: value for name, value in asdict(maze).items() if name != "unknown"}
    return "maze.json", json.dumps({OWN_FORMAT_KEY: 1, **fields, **packed, "notes": []}).encode()


def saved_maze_in(folder: Path) -> Path | None:
    """Return the file that `lossless_file` has named in this folder, if there is one."""
    return next(filter(Path.exists, (folder / f"maze.{kind}" for kind in ("txt", "json", "graphml"))), None)


def read_own_grid(document: dict[str, Any]) -> Grid:
    """Read and check a grid that `lossless_file` has saved as JSON."""
    if document.pop(OWN_FORMAT_KEY) != 1:
        raise InputError("this maze was written by a newer release: upgrade Waycairn")
    with suppress(KeyError, TypeError, ValueError, zlib.error):
        document.setdefault("lengths", "")  # before release 0.7, every passage was 1 long
        for name in _PACKED:
            packed = base64.b64decode(document[name])
            document[name] = zlib.decompressobj().decompress(packed, MAX_CELLS) or None
        grid = TypeAdapter(Grid).validate_python(document)
        check_size(grid.width, grid.height)
        north, east = grid.side_array & NORTH > 0, grid.side_array & EAST > 0
        has_outer_wall = not north[-1].any() and not east[:, -1].any()
        cells_agree = join_sides(north, east) == grid.sides and grid.open_cells.size
        lengths_fit = not grid.lengths or (len(grid.lengths) == grid.passages and 0 not in grid.lengths)
        ends_fit = all(0 <= cell < len(grid.sides) for cell in grid.starts + grid.goals)
        if has_outer_wall and cells_agree and lengths_fit and ends_fit:
            return grid
    raise InputError("this saved maze is damaged")


def convert(maze: Maze, suffix: str) -> bytes:
    """Return the content of a file with this suffix that holds the maze."""
    if suffix == ".graphml":
        return write_graphml(maze if isinstance(maze, Graph) else _as_graph(maze))
    if suffix not in (".txt", ".png"):
        raise InputError(
            "the new file's name must end in .txt (a micromouse drawing), .graphml, .png or .sdf"
        )
    if isinstance(maze, Graph):
        raise InputError("a graph has no cells, so it can be written only as .graphml")
    return write_png(maze) if suffix == ".png" else write_drawing(maze).encode()


def _as_graph(grid: Grid) -> Graph:
    cells = np.flatnonzero(grid.open_cells).tolist()
    number = {cell: index for index, cell in enumerate(cells)}
    edges = tuple((number[a], number[b], float(grid.length_along((a, b)))) for a, b in grid.passage_ends())
    points = tuple((cell % grid.width, cell // grid.width) for cell in cells)
    starts = tuple(number[cell] for cell in grid.starts)
    goals = tuple(number[cell] for cell in grid.goals)
    return Graph(grid.format, tuple(map(grid.place, cells)), edges, points, starts, goals)
