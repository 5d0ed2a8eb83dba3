"""A text grid is a maze typed as a block of characters or numbers, one to a cell. `#` or 1 is a wall.

It may also be a table, or an array copied from a program. Every form is first reduced to one character per cell.
"""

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
from sim_harness.mazes.grid import Grid, Mask, check_size
from sim_harness.mazes.readers.end_marks import LETTERS, marked_ends, outer_wall_gaps

_WALLS, _OPEN = "#█▓■%1X*@W", " .0O_-·░"
_LIST_PUNCTUATION = re.compile(r"""[,;\t\[\]{}()"']""")
_BRACKETS = re.compile(r"""[\[\]{}()"']""")
_ASSIGNMENT_OR_DECIMALS = re.compile(r"^[^=]*=\s*[\w.]*(?=[\[{(])|(?<=\d)(\.0+)?([eE]\+0+)?\b")
_BETWEEN_LISTS = re.compile(r"(?<=[\]}])\s*,?\s*(?=[\[{])")
_DROP_CELL_LETTERS = str.maketrans("", "", "XWOxwo")
# Some files have two characters to a cell, to make the cells look square.
_DOUBLED = re.compile(rf"(?:(.)\1|[{LETTERS}][ .]|[ .][{LETTERS}])*[{LETTERS}]?")
_PRIVATE_USE = 0xE000  # Unicode's private characters, which stand for marks such as 200

_Line = tuple[int, str]  # its number in the file, and a character per cell


def is_text_grid(lines: list[str]) -> bool:
    """Detect a grid by at least a third of the first lines being rows, which hold little but walls and open cells."""
    rows = [cells for _, cells in _extract_rows([line[:1000] for line in lines[:400]])]
    counts = Counter("".join(rows))
    wall = _wall_character(counts)
    known = sum(counts[each] for each in wall + _OPEN)
    strays = counts.total() - known
    written = sum(bool(line.strip()) for line in lines[:400])
    has_cells = len(rows) > 1 and counts[wall] + counts["0"] > 1 and strays <= max(2, known // 10)
    return has_cells and 3 * len(rows) >= written


def read_text_grid(lines: list[str], ones_open: bool | None = None) -> Grid:
    """Read a grid. In one of 0 and 1 without `ones_open`, the wall is 1, unless the file casts doubt on that."""
    width = median_low([len(row) for _, row in _extract_rows(lines[:30])] or [0])
    check_size(width, sum(len(line) >= width > 0 for line in lines))  # before the slow part
    rows = _make_rectangular(_extract_rows(lines), lines)
    text = "".join(row for _, row in rows)
    cells = np.frombuffer(text.encode("utf-32-le"), dtype="<U1").reshape(len(rows), -1)
    characters, times = np.unique(cells, return_counts=True)
    counts = Counter(dict(zip(characters.tolist(), times.tolist(), strict=True)))
    wall = _wall_character(counts)
    marks = counts.keys() - {*_OPEN, wall}
    if counts["O"] == 1:
        marks.add("O")
    for mark in sorted(marks):
        if counts[mark] > 1 and mark not in LETTERS:
            number, _ = rows[int(np.argwhere(cells == mark)[0, 0])]
            shown = repr(mark) if mark.isprintable() else "a field"
            problem = f"is not the wall, {wall!r}, nor an open cell, a start or a goal"
            raise InputError(f"line {number}: {shown} {problem}")
    grid = _build_grid(cells, cells != ("0" if ones_open else wall), marks)
    if wall != "1" or ones_open is not None:
        return grid
    _refuse_ambiguous_bits(cells, grid, marks)
    return replace(grid, notes=(*grid.notes, "0 is taken as open; if 1 is, give --format grid-inverted"))


def _refuse_ambiguous_bits(cells: NDArray[np.str_], grid: Grid, marks: set[str]) -> None:
    """Refuse a block of 0 and 1 that may as well be a list of edges, an adjacency matrix or an inverted grid."""
    height, width = cells.shape
    if width <= 3 and height < 3 and not marks:
        raise InputError("this may be a grid or a list of edges; give --format grid or --format edge-list")
    is_symmetric = height == width > 3 and (cells == cells.T).all()
    if is_symmetric and (cells.diagonal() == "0").all() and (cells == "1").any(axis=1).all():
        advice = "give --format grid, or write the graph as a list of edges"
        raise InputError(f"this may be a grid or an adjacency matrix; {advice}")
    rim = np.concatenate((cells[0], cells[-1], cells[:, 0], cells[:, -1]))
    is_unsolved = bool(grid.starts and grid.goals) and grid.shortest is None
    if np.mean(rim == "1") < 0.7 and is_unsolved and _build_grid(cells, cells != "0", marks).shortest:
        advice = "give --format grid-inverted if they are open, or --format grid if 0 is"
        raise InputError(f"only the 1s join its ends; {advice}")


def _build_grid(cells: NDArray[np.str_], is_open: Mask, marks: set[str]) -> Grid:
    """Build the grid with the ends that its marks show. Gaps in the outer wall stand in for missing marks."""
    grid = Grid.of_open_cells("grid", is_open, CoordinateFrame("top-left"))
    found = {mark: tuple(np.flatnonzero(cells[::-1] == mark).tolist()) for mark in sorted(marks)}
    starts, goals, unused = marked_ends(found)
    notes = []
    for mark in unused:
        shown = mark if mark.isprintable() else "mark"
        notes.append(f"the {shown} at {grid.place(found[mark][0])} is taken as an open cell")
    gaps = [(len(cells) - 1 - row) * grid.width + column for row, column in outer_wall_gaps(is_open)]
    unmarked = tuple(gap for gap in gaps if gap not in starts + goals)
    if not (starts or goals) and len(unmarked) == 2 and min(is_open.shape) > 2:
        starts, goals = unmarked[:1], unmarked[1:]
    elif (starts or goals) and len(unmarked) == 1:
        starts, goals = starts or unmarked, goals or unmarked
    return replace(grid, starts=starts, goals=goals, notes=tuple(notes))


def _wall_character(counts: Counter[str]) -> str:
    """Return the commonest of the characters for walls. Among zeros with hardly any wall, it is 1."""
    wall = max(_WALLS, key=counts.__getitem__)
    return wall if counts[wall] > 1 or not counts["0"] else "1"


def _extract_rows(lines: list[str]) -> list[_Line]:
    """Return the lines that hold no words, each reduced to one character per cell."""
    rows = []
    for number, line in enumerate(lines, 1):
        line = _ASSIGNMENT_OR_DECIMALS.sub("", line.rstrip().replace("\xa0", " "))
        for part in _BETWEEN_LISTS.split(line):
            has_word = re.search(r"[^\W\d_]{3}", part.translate(_DROP_CELL_LETTERS))  # three letters running
            if _has_content(part) and not has_word:
                rows.append((number, part.upper()))
    rows = _drop_size_lines(rows)
    if 2 * sum(bool(_LIST_PUNCTUATION.search(row.strip())) for _, row in rows) > len(rows):
        return [(number, _join_fields(row)) for number, row in rows]
    block = textwrap.dedent("\n".join(row for _, row in rows)).split("\n") if rows else []
    if _wall_character(Counter("".join(block))) == "1" and "0" in "".join(block):
        block = [_join_fields(row) for row in block]
    elif not "".join(row[1::2] for row in block).strip():  # a space follows each cell
        block = [row[::2] for row in block]
    elif len(block) > 2 and all(map(_DOUBLED.fullmatch, block)):
        block = ["".join(max(pair, key=str.isalpha) for pair in re.findall("..?", row)) for row in block]
    return [(number, row) for (number, _), row in zip(rows, block, strict=True)]


def _has_content(line: str) -> bool:
    """Return whether a line holds more than brackets, quotes and separators."""
    return bool(_BRACKETS.sub("", line).strip(" \t,;"))


def _drop_size_lines(rows: list[_Line]) -> list[_Line]:
    """Drop the height and the width, with which many files start, on one line or two."""
    for count in (2, 1):
        head = " ".join(row for _, row in rows[:count])
        is_size = re.fullmatch(r"\s*\d+([\s,;X]+\d+)?[\s,;]*", head)
        if is_size and len(rows) > count + 1 and str(len(rows) - count) in re.findall(r"\d+", head):
            return rows[count:]
    return rows


def _join_fields(row: str) -> str:
    """Reduce a row such as `[1, 0, 1]` or `'#', ' '` to one character per field."""
    quoted = re.findall(r"""["']([^"']*)["']""", row)
    if quoted and not re.search(r"\w", re.sub(r"""["'][^"']*["']""", "", row)):
        return "".join(quoted)
    row = _BRACKETS.sub("", row).strip(" ")
    fields = re.split(r" *[,;\t] *", row) if _LIST_PUNCTUATION.search(row) else row.split()
    if len(fields) == 1:
        return fields[0]
    return "".join(map(_field_character, fields)).rstrip()


def _field_character(field: str) -> str:
    """Return the character for a field. An empty field is a blank cell, and one of several characters is some mark."""
    if len(field) > 1:
        return chr(_PRIVATE_USE + zlib.crc32(field.encode()) % 6000)
    return field or " "


def _make_rectangular(rows: list[_Line], lines: list[str]) -> list[_Line]:
    """Check that the rows form one whole grid, and restore the spaces that editors trim, even whole rows of them."""
    if not rows:
        raise InputError("no line is a row of cells")
    width = max(len(row) for _, row in rows)
    check_size(width, len(rows))
    used = set("".join(row for _, row in rows))
    first, last = rows[0][0], rows[-1][0]
    for number in (first - 1, last + 1):  # a row with one bad cell must not pass for a title
        line = "".join(lines[number - 1 : number]).upper()
        cells = _join_fields(line) if _LIST_PUNCTUATION.search(line) or "0" in used else line.strip()
        if abs(len(cells) - width) <= 1 and sum(cell in used for cell in cells) >= max(2, 0.7 * width):
            raise InputError(f"line {number} is like a row of the grid, but holds something that is no cell")
    skipped = sorted(set(range(first, last)) - {number for number, _ in rows})
    for number in skipped:
        if _has_content(lines[number - 1]):
            raise InputError(f"line {number} is no row of cells; a file holds one whole grid")
    if "0" in used or "." in used or " " not in used:  # open cells are no spaces, so nothing was trimmed
        usual = Counter(len(row) for _, row in rows).most_common(1)[0][0]
        for number, row in rows:
            if len(row) != usual or ("0" in used and " " in row):
                filled = len(row.replace(" ", ""))
                raise InputError(f"line {number}: {filled} cells, but other rows have {usual}")
    elif len(skipped) < len(rows) - 1 and any(row[0] == " " or len(row) < width for _, row in rows[1:-1]):
        # The grid has no outer wall, so a blank line is a row of open cells.
        rows = sorted(rows + [(number, "") for number in skipped])
    return [(number, row.ljust(width)) for number, row in rows]
