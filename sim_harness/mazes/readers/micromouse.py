"""Formats that list each cell's four walls: the micromouse binary and the mms numbers."""

import re

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import EAST, NORTH, SOUTH, WEST, Grid, centre, check_size

_SEPARATOR = re.compile(r"[\s,;]+")
_NUMBERS_ONLY = re.compile(r"[\s,;]*-?\d[-\d\s,;.]*")
_CELL_LINE = re.compile(r"\s*\d+(?:[\s,;]+\d+){5}[\s,;]*")
_COLUMNS = ["x", "y", "n", "e", "s", "w"]


def is_binary(data: bytes) -> bool:
    """Wall bytes are all below 16. Only a file of nothing but white space shares that with text."""
    return bool(data) and max(data[:257]) < 16 and (len(data) == 256 or bool(data.strip()))


def read_binary(data: bytes) -> Grid:
    if len(data) != 256:
        raise InputError(f"a binary maze has 256 bytes, and this file has {len(data)}")
    return from_walls(
        "micromouse-binary", np.frombuffer(data, dtype=np.uint8).reshape(16, 16).T, {}, CoordinateFrame()
    )


def is_numbers(lines: list[str]) -> bool:
    """A grid of 0 and 1 may be six wide too, but its first two columns repeat themselves."""
    table = [_SEPARATOR.split(line.lower()) for line in _plain(lines[:400]) if line]
    if any(set(fields) >= set(_COLUMNS) for fields in table):
        return True
    cells = [
        tuple(fields[:2])
        for fields in table
        if len(fields) == 6 and all(len(each) < 2 for each in fields[2:]) and all(map(str.isdecimal, fields))
    ]
    if not cells or 4 * len(set(cells)) < 3 * len(cells) or 3 * len(cells) < len(table) - 6:
        return False
    xs, ys = map(set, zip(*cells, strict=True))
    return bool((xs | ys) - {"0", "1"}) or len(set(cells)) == len(cells) == len(xs) * len(ys)


def _plain(lines: list[str]) -> list[str]:
    """Without comments, and without the quotes and decimals of a spreadsheet."""
    return [re.sub(r'#.*|"|(?<=\d)(\.0+)?([eE]\+0+)?\b', "", line).strip(" \t,;") for line in lines]


def read_numbers(lines: list[str]) -> Grid:
    """A title, a header and notes may stand above and below the cells, and `#` starts a comment."""
    lines = _plain(lines)
    rows = [index for index, line in enumerate(lines) if _CELL_LINE.fullmatch(line)]
    if not rows:
        raise InputError("no line has six whole numbers, X Y N E S W")
    columns = _COLUMNS
    walls: dict[tuple[int, int], int] = {}
    numbers: dict[tuple[int, int], int] = {}
    for index, line in enumerate(lines):
        fields = _SEPARATOR.split(line.strip().lower())
        if not walls and sorted(fields) == sorted(_COLUMNS):
            columns = fields
        elif _CELL_LINE.fullmatch(line):
            x, y, bits = _read_cell(dict(zip(columns, fields, strict=True)), index + 1)
            if walls.setdefault((x, y), bits) != bits:
                raise InputError(f"lines {numbers[x, y]} and {index + 1} give cell {x},{y} different walls")
            numbers[x, y] = index + 1
        elif sum(map(str.isdecimal, fields)) >= 5 or (
            line.strip()
            and (rows[0] < index < rows[-1] or ((walls or len(fields) > 3) and _NUMBERS_ONLY.fullmatch(line)))
        ):
            raise InputError(f"line {index + 1}: expected six whole numbers, X Y N E S W")

    width, height = max(x for x, _ in walls) + 1, max(y for _, y in walls) + 1
    check_size(width, height)
    if len(walls) < width * height:
        x, y = next((x, y) for x in range(width) for y in range(height) if (x, y) not in walls)
        raise InputError(f"cell {x},{y} of this {width}x{height} maze has no line; is the file cut short?")
    table = np.zeros((height, width), dtype=np.uint8)
    for (x, y), bits in walls.items():
        table[y, x] = bits
    try:
        return from_walls("mms-numbers", table, numbers, CoordinateFrame())
    except InputError as error:
        hint = " (if it is a grid of 0 and 1, give --format grid)" if max(width, height) <= 2 else ""
        raise InputError(f"{error}{hint}") from None


def _read_cell(fields: dict[str, str], number: int) -> tuple[int, int, int]:
    if max(len(fields["x"]), len(fields["y"])) > 9:
        raise InputError(f"line {number}: this cell is past the limit of 25 million cells")
    if any(fields[side] not in ("0", "1") for side in "nesw"):
        raise InputError(f"line {number}: a wall is 0 or 1")
    return (
        int(fields["x"]),
        int(fields["y"]),
        sum(int(fields[side]) << way for way, side in enumerate("nesw")),
    )


def from_walls(
    kind: str, walls: NDArray[np.uint8], lines: dict[tuple[int, int], int], frame: CoordinateFrame
) -> Grid:
    height, width = walls.shape
    ringed = np.pad(walls, 1, constant_values=15)
    for name, side, facing, neighbours in (
        ("north", NORTH, SOUTH, ringed[2:, 1:-1]),
        ("east", EAST, WEST, ringed[1:-1, 2:]),
        ("south", SOUTH, NORTH, ringed[:-2, 1:-1]),
        ("west", WEST, EAST, ringed[1:-1, :-2]),
    ):
        for y, x in np.argwhere((walls & side == 0) & (neighbours & facing != 0))[:1].tolist():
            outer = {NORTH: y == height - 1, EAST: x == width - 1, SOUTH: y == 0, WEST: x == 0}[side]
            cause = (
                "through the outer wall; is the file cut short?" if outer else "but the cell there has a wall"
            )
            line = f"line {lines[x, y]}: " if lines else ""
            raise InputError(f"{line}cell {frame.name(x, y, height)} is open to the {name}, {cause}")
    return Grid(
        kind, width, height, (15 - walls).astype(np.uint8).tobytes(), (0,), centre(width, height), frame
    )
