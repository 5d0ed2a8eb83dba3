"""These formats list the four sides of each cell: the micromouse binary, the mms numbers, and pyamaze's CSV."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import ALL_SIDES, EAST, NORTH, SOUTH, WEST, Grid, centre, check_size
from sim_harness.mazes.readers.delimited_rows import split_rows

_SEPARATOR = re.compile(r"[\s,;]+")
_NUMBERS_ONLY = re.compile(r"[\s,;]*-?\d[-\d\s,;.]*")
_SIX_NUMBERS = re.compile(r"\s*\d+(?:[\s,;]+\d+){5}[\s,;]*")
_PYAMAZE_CELL = re.compile(r"\(?\s*([1-9]\d{0,8})\s*,\s*([1-9]\d{0,8})\s*\)?")
_SIDE_BY_LETTER = {"n": NORTH, "e": EAST, "s": SOUTH, "w": WEST}
_MMS_COLUMNS = ["x", "y", *_SIDE_BY_LETTER]

_ByCell = dict[tuple[int, int], int]


def is_binary(data: bytes) -> bool:
    """Detect a binary maze by its bytes, which are all below 16. Of text, only pure white space is like that."""
    return bool(data) and max(data[:257]) < 16 and (len(data) == 256 or bool(data.strip()))


def read_binary(data: bytes) -> Grid:
    """Read a 16x16 maze that has a byte of wall bits for each cell, column by column."""
    if len(data) != 256:
        raise InputError(f"a binary maze has 256 bytes, and this file has {len(data)}")
    walls = np.frombuffer(data, dtype=np.uint8).reshape(16, 16).T
    return _build_grid("micromouse-binary", walls, {}, CoordinateFrame())


def is_numbers(lines: list[str]) -> bool:
    """Detect lines of X Y N E S W. A grid of 0 and 1 may be six wide too, but its first two columns repeat."""
    table = [_SEPARATOR.split(line.lower()) for line in _clean_lines(lines[:400]) if line]
    if any(set(fields) >= set(_MMS_COLUMNS) for fields in table):
        return True
    numeric = [fields for fields in table if len(fields) == 6 and all(map(str.isdecimal, fields))]
    cells = [(x, y) for x, y, *walls in numeric if all(len(wall) == 1 for wall in walls)]
    if not cells or 4 * len(set(cells)) < 3 * len(cells) or 3 * len(cells) < len(table) - 6:
        return False  # too many cells repeat, or too few lines are cells
    xs, ys = map(set, zip(*cells, strict=True))
    return bool((xs | ys) - {"0", "1"}) or len(set(cells)) == len(cells) == len(xs) * len(ys)


def _clean_lines(lines: list[str]) -> list[str]:
    """Remove comments, and the quotes and decimals of a spreadsheet."""
    return [re.sub(r'#.*|"|(?<=\d)(\.0+)?([eE]\+0+)?\b', "", line).strip(" \t,;") for line in lines]


def read_numbers(lines: list[str]) -> Grid:
    """Read lines of X Y N E S W, with 1 for a wall. A title, a header and notes may stand above and below them."""
    lines = _clean_lines(lines)
    cell_lines = [number for number, line in enumerate(lines, 1) if _SIX_NUMBERS.fullmatch(line)]
    if not cell_lines:
        raise InputError("no line has six whole numbers, X Y N E S W")
    columns = _MMS_COLUMNS
    walls, line_of = _ByCell(), _ByCell()
    for number, line in enumerate(lines, 1):
        fields = _SEPARATOR.split(line.strip().lower())
        if not walls and sorted(fields) == sorted(_MMS_COLUMNS):
            columns = fields
        elif _SIX_NUMBERS.fullmatch(line):
            cell, bits = _parse_mms_cell(dict(zip(columns, fields, strict=True)), number)
            _add_cell(walls, line_of, number, cell, bits)
        elif line.strip():  # it must be a title or a note, and no damaged cell
            is_among_cells = cell_lines[0] < number < cell_lines[-1]
            is_numeric = (walls or len(fields) > 3) and _NUMBERS_ONLY.fullmatch(line)
            if is_among_cells or is_numeric or sum(map(str.isdecimal, fields)) >= 5:
                raise InputError(f"line {number}: expected six whole numbers, X Y N E S W")

    width, height = max(x for x, _ in walls) + 1, max(y for _, y in walls) + 1
    check_size(width, height)
    if len(walls) < width * height:
        x, y = next((x, y) for x in range(width) for y in range(height) if (x, y) not in walls)
        raise InputError(f"cell {x},{y} of this {width}x{height} maze has no line; is the file cut short?")
    table = np.array([[walls[x, y] for x in range(width)] for y in range(height)], dtype=np.uint8)
    try:
        return _build_grid("mms-numbers", table, line_of, CoordinateFrame())
    except InputError as error:
        hint = " (if it is a grid of 0 and 1, give --format grid)" if max(width, height) <= 2 else ""
        raise InputError(f"{error}{hint}") from None


def _parse_mms_cell(fields: dict[str, str], number: int) -> tuple[tuple[int, int], int]:
    """Return the x and y of a line's cell, and its wall bits."""
    if max(len(fields["x"]), len(fields["y"])) > 9:
        raise InputError(f"line {number}: this cell is past the limit of 25 million cells")
    if any(fields[letter] not in ("0", "1") for letter in _SIDE_BY_LETTER):
        raise InputError(f"line {number}: a wall is 0 or 1")
    bits = sum(side for letter, side in _SIDE_BY_LETTER.items() if fields[letter] == "1")
    return (int(fields["x"]), int(fields["y"])), bits


def _add_cell(walls: _ByCell, line_of: _ByCell, number: int, cell: tuple[int, int], bits: int) -> None:
    """Record a cell's wall bits and its line's number. A cell may be repeated, but only with the same walls."""
    if walls.setdefault(cell, bits) != bits:
        raise InputError(f"lines {line_of[cell]} and {number} give cell {cell[0]},{cell[1]} different walls")
    line_of[cell] = number


def _pyamaze_header_index(lines: list[str]) -> int | None:
    for index, line in enumerate(lines[:40]):
        words = set(re.findall(r"\w+", line.lower()))
        if words >= {"cell", *_SIDE_BY_LETTER} and len(words) < 9:
            return index
    return None


def is_pyamaze(lines: list[str]) -> bool:
    return _pyamaze_header_index(lines) is not None


def read_pyamaze(lines: list[str]) -> Grid:
    """Read a row for each cell, with 1 for an open side. The start is at the bottom right, and the goal opposite."""
    if (top := _pyamaze_header_index(lines)) is None:
        raise InputError("no line names the columns cell, E, W, N and S")
    blanked = [""] * top + ["" if line.lstrip().startswith("#") else line for line in lines[top:]]
    (_, names), *rows = split_rows(blanked) or [(0, [])]
    header = [name.lower() for name in names]
    walls, line_of = _ByCell(), _ByCell()  # by row and column, from 1,1 at the top left
    for number, fields in rows:
        values = dict(zip(header, fields, strict=False))
        cell = _PYAMAZE_CELL.fullmatch(values.get("cell", ""))
        has_sides = all(values.get(letter) in ("0", "1", "0.0", "1.0") for letter in _SIDE_BY_LETTER)
        if len(fields) > len(header) or not cell or not has_sides:
            expected = 'a cell such as "(1, 1)", and 0 or 1 for each of E, W, N and S'
            raise InputError(f"line {number}: expected {expected}")
        bits = sum(side for letter, side in _SIDE_BY_LETTER.items() if values[letter] in ("0", "0.0"))
        _add_cell(walls, line_of, number, (int(cell[1]), int(cell[2])), bits)
    if not walls:
        raise InputError("the table has no cells; is the file cut short?")
    height, width = map(max, zip(*walls, strict=True))
    check_size(width, height)
    if len(walls) < width * height:
        problem = f"only {len(walls)} of the {height}x{width} cells have a line"
        raise InputError(f"{problem}; is the file cut short?")
    table = np.array([[walls[height - y, x + 1] for x in range(width)] for y in range(height)], np.uint8)
    line_of = {(column - 1, height - row): number for (row, column), number in line_of.items()}
    grid = _build_grid("pyamaze", table, line_of, CoordinateFrame("row-column"))
    return replace(grid, starts=(width - 1,), goals=((height - 1) * width,))


def _build_grid(kind: str, walls: NDArray[np.uint8], line_of: _ByCell, frame: CoordinateFrame) -> Grid:
    """Check that neighbours agree on the wall bits [y, x], and build a grid that runs from 0,0 to its centre."""
    height, width = walls.shape
    padded = np.pad(walls, 1, constant_values=ALL_SIDES)
    for name, side, facing, neighbours in (
        ("north", NORTH, SOUTH, padded[2:, 1:-1]),
        ("east", EAST, WEST, padded[1:-1, 2:]),
        ("south", SOUTH, NORTH, padded[:-2, 1:-1]),
        ("west", WEST, EAST, padded[1:-1, :-2]),
    ):
        if len(mismatches := np.argwhere((walls & side == 0) & (neighbours & facing != 0))):
            x, y = mismatches[0, ::-1].tolist()
            cause = "but the cell there has a wall"
            if {NORTH: y == height - 1, EAST: x == width - 1, SOUTH: y == 0, WEST: x == 0}[side]:
                cause = "through the outer wall; is the file cut short?"
            line = f"line {line_of[x, y]}: " if line_of else ""
            raise InputError(f"{line}cell {frame.name(x, y, height)} is open to the {name}, {cause}")
    return Grid(kind, width, height, (ALL_SIDES - walls).tobytes(), (0,), centre(width, height), frame)
