"""This module reads and writes a maze drawn in text, where lines of posts (`+---+`) and of cells (`| S |`) alternate.

The drawing is cut out of the file and becomes an array of characters, with the bottom row first. The *pitch* is the
number of characters from one post to the next, so each wall is looked for at a known place in that array.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import gcd

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, Mask, centre, check_size, join_sides
from sim_harness.mazes.readers.end_marks import LETTERS, Cells, marked_ends

_OUTER_WALL = re.compile(r"\s*[o+.](?=.*[-=_][o+.])[-=_ o+.SGABEFsgabef]*[o+.]\s*")
_POST_LINE = re.compile(
    r"\s*[o+.][-=_ ]{3}[o+.]"  # the usual first cell
    r"|\s*\+[-=_ SGABEFsgabef]+[+|]"  # a first cell of any width, perhaps with a mark
    r"|\s*[o+.|][-=_ o+.]*--[-=_ o+.|]*$"  # nothing but posts and walls
    r"|\s*[o+.] +[o+.]\s*$"  # only the two outer posts
)
_START_ARROWS = "><^V→←↑↓"
_START_WORDS = ("s", "a", "start", "entrance")
_GOAL_WORDS = ("e", "f", "g", "b", "end", "exit", "finish", "goal")
_CUT_SHORT = "is the file cut short?"

_Line = tuple[int, str]  # its number in the file, and its text
_Characters = NDArray[np.uint32]


def _box_character_in_ascii(code: int) -> str:
    name = unicodedata.name(chr(code))
    if " AND " in name:  # as in DOWN AND RIGHT
        return "+"
    if name.endswith("VERTICAL"):
        return "|"
    return "-" if "HORIZONTAL" in name else "+"


_TO_ASCII = {ord("\xa0"): " "} | {code: _box_character_in_ascii(code) for code in range(0x2500, 0x2580)}


def _normalise(lines: list[str]) -> list[str]:
    """Turn box-drawing characters into ASCII, and add the posts to a drawing that has none at all."""
    lines = [line.translate(_TO_ASCII) for line in lines]
    barred = [index for index, line in enumerate(lines) if "|" in line]
    if len(barred) < 2 or any(map(_POST_LINE.match, lines)) or barred[0] == 0 or barred[-1] == len(lines) - 1:
        return lines
    bars = {match.start() for index in barred for match in re.finditer(r"\|", lines[index])}
    left, right = min(bars), max(bars)
    pitch = gcd(*(bar - left for bar in bars))
    between = range(barred[0] - 1, barred[-1] + 2, 2)
    if pitch < 2 or "-" not in lines[between[0]] or any(lines[index].strip(" -\t") for index in between):
        return lines
    for index in between:
        row = list(lines[index].rstrip().ljust(right + 1))
        row[left : right + 1 : pitch] = "+" * ((right - left) // pitch + 1)
        lines[index] = "".join(row)
    return lines


def is_drawing(lines: list[str]) -> bool:
    """Detect a drawing by an outer wall, unless the text is a grid of `#` and `.`, whose rows can look like one."""
    head = _normalise(lines[:400])
    is_grid_of_dots = any("##" in line and line.rstrip().endswith("#") and "." in line for line in head)
    return any(map(_OUTER_WALL.fullmatch, head)) and not is_grid_of_dots


def read_drawing(lines: list[str], allow_gaps: bool = False) -> Grid:
    """Read a drawing. Its ends are its marks, or else two gaps in its outer wall, or else 0,0 and the centre."""
    lines = _normalise(lines)
    rows = _cut_out_drawing(lines)
    numbers = [number for number, _ in rows]
    text = "".join(row for _, row in rows).upper().encode("utf-32-le", errors="replace")
    if len(text) != 4 * len(rows) * len(rows[0][1]):
        raise InputError("a letter in the drawing is wider than one character")
    top_down = np.frombuffer(text, dtype="<u4").reshape(len(rows), -1)
    pitch = _find_pitch(rows)
    _check_alignment(top_down, numbers, pitch)

    characters = top_down[::-1]
    is_letter = _is_any_of(characters, LETTERS)
    # In the place of an inner wall, a letter is a wall.
    is_letter[2:-2:2] = is_letter[1::2, pitch:-1:pitch] = False
    is_blank = (characters == ord(" ")) | is_letter
    # These say which horizontal and which vertical walls are missing, the outer ones included.
    horizontal = is_blank[::2, pitch // 2 :: pitch] & is_blank[::2, (pitch + 1) // 2 :: pitch]
    vertical = is_blank[1::2, ::pitch]
    height, width = len(vertical), horizontal.shape[1]
    gaps = _cells_behind_gaps(horizontal, vertical, numbers, allow_gaps)
    horizontal[-1] = vertical[:, -1] = False
    sides = join_sides(horizontal[1:], vertical[:, 1:])

    found = {each: _cells_of(is_letter & (characters == ord(each)), pitch, width, height) for each in LETTERS}
    starts, goals, unused = marked_ends(found)
    known_marks = set(LETTERS) - set(unused)
    if not starts and (starts := _lone_mark(characters, _START_ARROWS, pitch)):
        known_marks.update(_START_ARROWS)
    if not goals and (goals := _lone_mark(characters, "X", pitch)):
        known_marks.add("X")
    if len(starts) > 1:
        first, second = sorted(numbers[-2 - 2 * (cell // width)] for cell in starts)[:2]
        problem = "two cells are marked S; for several entrances, use --start"
        raise InputError(f"lines {first} and {second}: {problem}")
    if _is_labelled_backward(lines, numbers):
        gaps.reverse()
    starts = starts or tuple(gap for gap in gaps if gap not in goals)[:1]
    goals = goals or tuple(gap for gap in gaps if gap not in starts)[-1:]
    grid = Grid("micromouse-drawing", width, height, sides, starts or (0,), goals or centre(width, height))
    return grid if starts and goals else _note_unknown_mark(grid, rows, known_marks)


def _note_unknown_mark(grid: Grid, rows: list[_Line], known_marks: set[str]) -> Grid:
    """Add a note if some other character stands in just one cell, since it may have been meant as an end."""
    for mark, times in Counter(re.findall(r"[^\s|]", "".join(row for _, row in rows[1::2]))).items():
        if times == 1 and mark.upper() not in known_marks:
            ends = f"the start is {grid.place(grid.starts[0])} and the goal {grid.place(grid.goals[0])}"
            note = f"{mark!r} is no mark that Waycairn knows, so unless you give them, {ends}"
            return replace(grid, notes=(note,))
    return grid


def _lines_between_outer_walls(lines: list[str]) -> list[_Line]:
    """Return the lines from the top wall to the bottom wall, without the blank ones."""
    written = [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]
    posts = [index for index, (_, line) in enumerate(written) if _POST_LINE.match(line)]
    if not posts:
        raise InputError("no line has posts, as in +---+---+")
    top, bottom = posts[0], posts[-1]
    number, wall = written[top]
    if not _OUTER_WALL.fullmatch(wall) and not re.fullmatch(r"\s*\+ +\+", wall):
        raise InputError(f"line {number}: the top wall must be posts with dashes between them")
    for outside, side in ((top - 1, "top"), (bottom + 1, "bottom")):
        if 0 <= outside < len(written) and written[outside][1].lstrip().startswith("|"):
            raise InputError(f"line {written[outside][0]}: the drawing has no {side} wall; {_CUT_SHORT}")
    if top == bottom:
        raise InputError(f"line {number}: the drawing ends after its top wall; {_CUT_SHORT}")
    return written[top : bottom + 1]


def _cut_out_drawing(lines: list[str]) -> list[_Line]:
    """Return the drawing's lines without their indent, all of one length. Posts and cells must alternate."""
    drawn = _lines_between_outer_walls(lines)
    _, wall = drawn[0]
    indent = len(wall) - len(wall.lstrip())
    check_size((len(wall) - indent) // 4, (len(drawn) - 1) // 2)
    rows: list[_Line] = []
    for number, line in drawn:
        if "\t" in line[indent:]:
            raise InputError(f"line {number}: a tab has no fixed width; use spaces in a drawing")
        has_posts, expects_cells = _POST_LINE.match(line), len(rows) % 2 == 1
        if expects_cells and has_posts:
            if number == rows[-1][0] + 1 or " " not in line.strip() + rows[-1][1]:
                raise InputError(f"line {number}: expected a line of cells; a file holds one whole drawing")
            rows.append((number - 1, " " * (len(wall) - indent)))  # a row with a gap at each end, and no wall
        elif not expects_cells and not has_posts and not re.fullmatch(r"\s*\|[ |+]*", line):
            raise InputError(f"line {number}: expected a line of posts; a file holds one whole drawing")
        if outside := line[:indent].strip():
            raise InputError(f"line {number}: {outside!r} stands outside the outer wall; remove it")
        # A gap on the right loses its spaces. A wall that stands off its place is caught later.
        if len(line) > len(wall) or (len(line) < len(wall) and len(rows) % 2 == 0):
            problem = f"{len(line)} characters, but the top wall has {len(wall)}"
            raise InputError(f"line {number}: {problem}; each line must reach the outer wall and end there")
        rows.append((number, line.ljust(len(wall))[indent:]))
    if len(rows) % 2 == 0:
        raise InputError(f"line {rows[-1][0]}: expected a line of cells; a file holds one whole drawing")
    return rows


def _find_pitch(rows: list[_Line]) -> int:
    """Find the pitch from the posts of the outer walls or, if those leave posts out, from all walls."""
    posts = [match.start() for _, row in (rows[0], rows[-1]) for match in re.finditer(r"[o+.]", row)]
    if len(posts) < 6 or len(set(np.diff(sorted(set(posts))))) > 1:
        posts += [match.start() for _, row in rows[::2] for match in re.finditer(r"[o+]", row)]
    pitch = gcd(*posts)
    finer = gcd(pitch, *(match.start() for _, row in rows[1::2] for match in re.finditer(r"\|", row)))
    if pitch > 5 and finer > 1:
        pitch = finer
    if pitch < 2:
        raise InputError(f"line {rows[0][0]}: the posts of the drawing are not evenly spaced")
    has_only_corners = pitch == len(rows[0][1]) - 1
    return 4 if has_only_corners and pitch % 4 == 0 else pitch


def _is_any_of(characters: _Characters, signs: str) -> Mask:
    return np.isin(characters, list(map(ord, signs)))


def _check_alignment(top_down: _Characters, numbers: list[int], pitch: int) -> None:
    """Refuse a wall or a mark that is off its place, since it would otherwise be lost without a word."""
    post_lines, cell_lines = top_down[::2], top_down[1::2]
    offsets = np.arange(top_down.shape[1]) % pitch
    takes_mark = (offsets == pitch // 2) | (offsets == (pitch + 1) // 2)
    takes_mark[[0, -1]] = True
    is_wrong = np.zeros(top_down.shape, dtype=bool)
    is_wrong[::2, ::pitch] = ~_is_any_of(post_lines[:, ::pitch], "O+. -=_|")
    is_wrong[::2] |= (post_lines == ord("+")) & (offsets > 0)
    is_wrong[1::2] = ((cell_lines == ord("|")) & (offsets > 0)) | (_is_any_of(cell_lines, "SG") & ~takes_mark)
    if is_wrong.any():
        row, column = divmod(int(is_wrong.argmax()), top_down.shape[1])
        expected = "walls go under the posts, S and G midway between" if row % 2 else "expected a post"
        found = f"{chr(top_down[row, column])!r} at character {column + 1}"
        raise InputError(f"line {numbers[row]}: {found} is out of place; {expected}")


def _cells_behind_gaps(horizontal: Mask, vertical: Mask, numbers: list[int], allow_gaps: bool) -> list[int]:
    """Return the cell behind each gap in the outer wall: those at the top first, then left, right and bottom."""
    height, width = len(vertical), horizontal.shape[1]
    # Each gap has its cell, its line's number, and the words for its side.
    top = [((height - 1) * width + x, numbers[0], "") for x in np.flatnonzero(horizontal[-1]).tolist()]
    bottom = [(x, numbers[-1], "") for x in np.flatnonzero(horizontal[0]).tolist()]
    gaps = list(top)
    for x, side in ((0, " on the left"), (-1, " on the right")):
        ys = np.flatnonzero(vertical[:, x]).tolist()[::-1]
        gaps += [(y * width + x % width, numbers[-2 - 2 * y], side) for y in ys]
    gaps += bottom
    # Two gaps are a start and a goal, unless they are in one line of posts, as any inner line may have.
    if gaps and not allow_gaps and (len(gaps) != 2 or gaps in (top, bottom)):
        _, number, side = gaps[-1]
        problem = f"the outer wall has a gap{side}, so the file may be damaged or cut short"
        raise InputError(f"line {number}: {problem}; if it is whole, give --format micromouse-drawing")
    return [cell for cell, _, _ in gaps]


def _is_labelled_backward(lines: list[str], numbers: list[int]) -> bool:
    """Return whether a word above the drawing calls the first gap the goal, or one below calls the last the start."""
    above = lines[numbers[0] - 2] if numbers[0] > 1 else ""
    below = lines[numbers[-1]] if numbers[-1] < len(lines) else ""
    return above.strip().lower() in _GOAL_WORDS or below.strip().lower() in _START_WORDS


def _cells_of(is_mark: Mask, pitch: int, width: int, height: int) -> Cells:
    """Return the cells in which these characters stand. A mark in a gap of the outer wall is on the cell behind it."""
    rows, columns = np.nonzero(is_mark)
    cells = np.minimum(rows // 2, height - 1) * width + np.minimum(columns // pitch, width - 1)
    return tuple(sorted(set(cells.tolist())))


def _lone_mark(characters: _Characters, signs: str, pitch: int) -> Cells:
    """Find the one cell with any of these signs. Several of them draw a route, and mark nothing."""
    is_sign = _is_any_of(characters, signs)
    is_sign[::2] = is_sign[:, ::pitch] = False  # where walls and posts stand
    cells = _cells_of(is_sign, pitch, characters.shape[1] // pitch, len(characters) // 2)
    return cells if len(cells) == 1 else ()


def write_drawing(grid: Grid, fill: Mapping[int, str] | None = None) -> str:
    """Draw the maze with its first start and its goals marked, and one character of `fill` in other cells."""
    canvas = np.full((2 * grid.height + 1, 4 * grid.width + 2), ord(" "), dtype=np.uint8)
    canvas[0] = ord("-")
    for offset in (1, 2, 3):
        canvas[2::2, offset:-1:4][grid.side_array & NORTH == 0] = ord("-")
    canvas[1::2, 0] = ord("|")
    canvas[1::2, 4::4][grid.side_array & EAST == 0] = ord("|")
    canvas[::2, ::4] = ord("+")
    canvas[:, -1] = ord("\n")
    for cell, character in {**(fill or {}), grid.starts[0]: "S", **dict.fromkeys(grid.goals, "G")}.items():
        canvas[2 * (cell // grid.width) + 1, 4 * (cell % grid.width) + 2] = ord(character)
    return canvas[::-1].tobytes().decode()
