"""Mazes typed as a block of characters or numbers, one to a cell: `#` or 1 is a wall."""

import re
import textwrap
import zlib
from collections import Counter
from dataclasses import replace
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, check_size
from sim_harness.mazes.readers.end_marks import LETTERS, ends_marked, gaps_in

_WALLS, _OPEN = "#█▓■%1X*@W", " .0O_-·░"
_LISTED = re.compile(r"""[,;\t\[\]{}()"']""")
_BRACKETS = re.compile(r"""[\[\]{}()"']""")
_CELL_LETTERS = str.maketrans("", "", "XWOxwo")
_DOUBLED = re.compile(
    rf"(?:(.)\1|[{LETTERS}][ .]|[ .][{LETTERS}])*+[{LETTERS}]?"
)  # to make the cells look square
_MARKS = 0xE000  # private characters, which stand for marks such as 200
_Line = tuple[int, str]  # its number in the file, and a character per cell


def is_text_grid(lines: list[str]) -> bool:
    rows = [cells for _, cells in _rows([line[:1000] for line in lines[:400]])]
    counts = Counter("".join(rows))
    wall = _wall_of(counts)
    known = sum(counts[each] for each in wall + _OPEN)
    strays = counts.total() - known
    written = sum(bool(line.strip()) for line in lines[:400])
    has_cells = len(rows) > 1 and counts[wall] + counts["0"] > 1 and strays <= max(2, known // 10)
    return has_cells and 3 * len(rows) >= written


def read_text_grid(lines: list[str], ones_open: bool | None = None) -> Grid:
    """`ones_open` says which of 0 and 1 is the wall. Without it, that is 1 unless the file casts doubt on it."""
    width = median_low([len(row) for _, row in _rows(lines[:30])] or [0])
    check_size(width, sum(len(line) >= width > 0 for line in lines))  # before the slow part
    rows = _rectangle(_rows(lines), lines)
    cells = np.frombuffer("".join(row for _, row in rows).encode("utf-32-le"), dtype="<U1").reshape(
        len(rows), -1
    )
    counts = Counter(
        {str(each): int(times) for each, times in zip(*np.unique(cells, return_counts=True), strict=True)}
    )
    wall = _wall_of(counts)
    is_binary = wall == "1"
    marks = counts.keys() - {*_OPEN, wall} | {each for each in "O" if counts[each] == 1}
    for mark in sorted(marks):
        if counts[mark] > 1 and mark not in "SGABEF":
            number = rows[int(np.argwhere(cells == mark)[0, 0])][0]
            shown = repr(mark) if mark.isprintable() else "a field"
            raise InputError(
                f"line {number}: {shown} is not the wall, {wall!r}, nor an open cell, a start or a goal"
            )
    grid = _grid_of(cells, cells != ("0" if ones_open else wall), marks)
    if not is_binary or ones_open is not None:
        return grid
    if doubt := _doubt(cells, grid, marks):
        raise InputError(doubt)
    return replace(grid, notes=(*grid.notes, "0 is taken as open; if 1 is, give --format grid-inverted"))


def _doubt(cells: NDArray[np.str_], grid: Grid, marks: set[str]) -> str | None:
    if cells.shape[1] <= 3 and not marks and len(cells) < 3:
        return "this may be a grid or a list of edges; give --format grid or --format edge-list"
    is_square = len(cells) == cells.shape[1] > 3
    if (
        is_square
        and (cells == cells.T).all()
        and (cells.diagonal() == "0").all()
        and (cells == "1").any(axis=1).all()
    ):
        return "this may be a grid or an adjacency matrix; give --format grid, or write the graph as a list of edges"
    rim = np.concatenate((cells[0], cells[-1], cells[:, 0], cells[:, -1]))
    is_unsolved = bool(grid.starts and grid.goals) and grid.shortest is None
    if np.mean(rim == "1") < 0.7 and is_unsolved and _grid_of(cells, cells != "0", marks).shortest:
        return "only the 1s join its ends; give --format grid-inverted if they are open, or --format grid if 0 is"
    return None


def _grid_of(cells: NDArray[np.str_], is_open: NDArray[np.bool_], marks: set[str]) -> Grid:
    grid = Grid.of_open_cells("grid", is_open, CoordinateFrame("top-left"))
    found = {mark: tuple(np.flatnonzero(cells[::-1] == mark).tolist()) for mark in sorted(marks)}
    starts, goals, unused = ends_marked(found)
    notes = [
        f"the {mark if mark.isprintable() else 'mark'} at {grid.place(found[mark][0])} is taken as an open cell"
        for mark in unused
    ]
    gaps = [(len(cells) - 1 - row) * grid.width + column for row, column in gaps_in(is_open)]
    if not (starts or goals) and len(gaps) == 2 and min(is_open.shape) > 2:
        starts, goals = (gaps[0],), (gaps[1],)
    elif (
        bool(starts) != bool(goals) and len(spare := [gap for gap in gaps if gap not in starts + goals]) == 1
    ):
        starts, goals = starts or (spare[0],), goals or (spare[0],)
    return replace(grid, starts=starts, goals=goals, notes=tuple(notes))


def _wall_of(counts: Counter[str]) -> str:
    wall = max(_WALLS, key=counts.__getitem__)
    return wall if counts[wall] > 1 or not counts["0"] else "1"


def _rows(lines: list[str]) -> list[_Line]:
    """The lines that hold no words, without what separates their cells."""
    rows = []
    for number, line in enumerate(lines, 1):
        line = re.sub(
            r"^[^=]*=\s*[\w.]*(?=[\[{(])|(?<=\d)(\.0+)?([eE]\+0+)?\b", "", line.rstrip().replace("\xa0", " ")
        )
        for part in re.split(r"(?<=[\]}])\s*,?\s*(?=[\[{])", line):
            if _BRACKETS.sub("", part).strip(" \t,;") and not _has_words(part):
                rows.append((number, part.upper()))
    rows = _without_size(rows)
    if 2 * sum(bool(_LISTED.search(row.strip())) for _, row in rows) > len(rows):
        return [(number, _unlisted(row)) for number, row in rows]
    block = textwrap.dedent("\n".join(row for _, row in rows)).split("\n") if rows else []
    if _wall_of(Counter("".join(block))) == "1" and "0" in "".join(block):
        block = [_unlisted(row) for row in block]
    elif not "".join(row[1::2] for row in block).strip():
        block = [row[::2] for row in block]
    elif len(block) > 2 and all(map(_DOUBLED.fullmatch, block)):
        block = [
            "".join(max(row[at : at + 2], key=str.isalpha) for at in range(0, len(row), 2)) for row in block
        ]
    return [(number, row) for (number, _), row in zip(rows, block, strict=True)]


def _has_words(line: str) -> bool:
    """Three letters running, those that cells are made of aside."""
    return bool(re.search(r"[^\W\d_]{3}", line.translate(_CELL_LETTERS)))


def _without_size(rows: list[_Line]) -> list[_Line]:
    """Many files start with the height and the width, on one line or two."""
    for lines in (2, 1):
        head = " ".join(row for _, row in rows[:lines])
        sizes = re.findall(r"\d+", head) if re.fullmatch(r"\s*\d+([\s,;X]+\d+)?[\s,;]*", head) else []
        if len(rows) > lines + 1 and str(len(rows) - lines) in sizes:
            return rows[lines:]
    return rows


def _unlisted(row: str) -> str:
    """An empty field is a blank cell, and one of several characters is some mark."""
    quoted = re.findall(r"""["']([^"']*)["']""", row)
    if quoted and not re.search(r"\w", re.sub(r"""["'][^"']*["']""", "", row)):
        return "".join(quoted)
    row = _BRACKETS.sub("", row).strip(" ")
    fields = re.split(r" *[,;\t] *", row) if _LISTED.search(row) else row.split()
    if len(fields) == 1:
        return fields[0]
    return "".join(
        " " if not field else field if len(field) == 1 else chr(_MARKS + zlib.crc32(field.encode()) % 6000)
        for field in fields
    ).rstrip()


def _rectangle(rows: list[_Line], lines: list[str]) -> list[_Line]:
    """Editors trim the spaces that end a line, and so a whole row of them."""
    if not rows:
        raise InputError("no line is a row of cells")
    text, width = "".join(row for _, row in rows), max(len(row) for _, row in rows)
    check_size(width, len(rows))
    numbers = {number for number, _ in rows}
    between = [number for number in range(rows[0][0], rows[-1][0]) if number not in numbers]
    for number in (rows[0][0] - 1, rows[-1][0] + 1):  # a row with one bad cell must not pass for a title
        line = "".join(lines[number - 1 : number]).upper()
        cells = _unlisted(line) if _LISTED.search(line) or "0" in text else line.strip()
        if abs(len(cells) - width) <= 1 and sum(map(set(text).__contains__, cells)) >= max(2, 0.7 * width):
            raise InputError(f"line {number} is like a row of the grid, but holds something that is no cell")
    for number in between:
        if _BRACKETS.sub("", lines[number - 1]).strip(" \t,;"):
            raise InputError(f"line {number} is no row of cells; a file holds one whole grid")
    if "0" in text or " " not in text or "." in text:
        usual = Counter(len(row) for _, row in rows).most_common(1)[0][0]
        for number, row in rows:
            if len(row) != usual or ("0" in text and " " in row):
                raise InputError(
                    f"line {number}: {len(row.replace(' ', ''))} cells, but other rows have {usual}"
                )
    elif len(between) < len(rows) - 1 and any(row[0] == " " or len(row) < width for _, row in rows[1:-1]):
        rows = sorted(rows + [(number, "") for number in between])
    return [(number, row.ljust(width)) for number, row in rows]
