"""pyamaze's CSV: a row per cell, with its open sides."""

import re
from dataclasses import replace

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, check_size
from sim_harness.mazes.readers.delimited_rows import split_rows
from sim_harness.mazes.readers.micromouse import from_walls

_PYAMAZE = {"cell", "n", "e", "s", "w"}


def _header_in(lines: list[str]) -> int | None:
    words = (set(re.findall(r"\w+", line.lower())) for line in lines[:40])
    return next((index for index, each in enumerate(words) if each >= _PYAMAZE and len(each) < 9), None)


def is_pyamaze(lines: list[str]) -> bool:
    return _header_in(lines) is not None


def read_pyamaze(lines: list[str]) -> Grid:
    if (top := _header_in(lines)) is None:
        raise InputError("no line names the columns cell, E, W, N and S")
    (_, names), *rows = split_rows(
        [""] * top + ["" if line.lstrip().startswith("#") else line for line in lines[top:]]
    ) or [(0, [])]
    header = [name.lower() for name in names]
    walls, line_of = dict[tuple[int, int], int](), dict[tuple[int, int], int]()
    for number, fields in rows:
        facts = dict(zip(header, fields, strict=False))
        cell = re.fullmatch(r"\(?\s*([1-9]\d{0,8})\s*,\s*([1-9]\d{0,8})\s*\)?", facts.get("cell", ""))
        if (
            len(fields) > len(header)
            or not cell
            or any(facts.get(side) not in ("0", "1", "0.0", "1.0") for side in "nesw")
        ):
            raise InputError(
                f'line {number}: expected a cell such as "(1, 1)", and 0 or 1 for each of E, W, N and S'
            )
        place, bits = (
            (int(cell[1]), int(cell[2])),
            sum((facts[side][0] == "0") << way for way, side in enumerate("nesw")),
        )
        if walls.setdefault(place, bits) != bits:
            raise InputError(
                f"lines {line_of[place]} and {number} give cell {place[0]},{place[1]} different walls"
            )
        line_of[place] = number
    if not walls:
        raise InputError("the table has no cells; is the file cut short?")
    height, width = map(max, zip(*walls, strict=True))
    check_size(width, height)
    if len(walls) < width * height:
        raise InputError(
            f"only {len(walls)} of the {height}x{width} cells have a line; is the file cut short?"
        )
    table = np.zeros((height, width), dtype=np.uint8)
    for (row, column), bits in walls.items():
        table[height - row, column - 1] = bits
    numbers = {(column - 1, height - row): number for (row, column), number in line_of.items()}
    grid = from_walls("pyamaze", table, numbers, CoordinateFrame("row-column"))
    return replace(grid, starts=(width - 1,), goals=((height - 1) * width,))
