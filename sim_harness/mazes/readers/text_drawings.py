"""A maze drawn in text, read and written: lines of posts, and between them lines of cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import gcd

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, centre, check_size, join_sides
from sim_harness.mazes.readers.end_marks import ARROWS, LETTERS, Cells, ends_marked

_POSTS = "o+."
_WALL = re.compile(r"\s*[o+.](?=.*[-=_][o+.])[-=_ o+.SGABEFsgabef]*[o+.]\s*")
_POST_LINE = re.compile(
    r"\s*[o+.][-=_ ]{3}[o+.]|\s*\+[-=_ SGABEFsgabef]+[+|]|\s*[o+.|][-=_ o+.]*--[-=_ o+.|]*$|\s*[o+.] +[o+.]\s*$"
)
_SPACE = ord(" ")

_Line = tuple[int, str]  # its number in the file, and its text
_Characters = NDArray[np.uint32]


def _in_ascii(character: str) -> str:
    name = unicodedata.name(character)
    return (
        "+" if " AND " in name else "|" if name.endswith("VERTICAL") else "-" if "HORIZONTAL" in name else "+"
    )


_PLAIN = {0xA0: " "} | {code: _in_ascii(chr(code)) for code in range(0x2500, 0x2580)}


def _plain(lines: list[str]) -> list[str]:
    """In ASCII, and with posts if it has none at all."""
    lines = [line.translate(_PLAIN) for line in lines]
    sides = [index for index, line in enumerate(lines) if "|" in line]
    if len(sides) < 2 or any(map(_POST_LINE.match, lines)) or not 0 < sides[0] <= sides[-1] < len(lines) - 1:
        return lines
    bars = {match.start() for index in sides for match in re.finditer(r"\|", lines[index])}
    pitch, between = gcd(*(bar - min(bars) for bar in bars)), range(sides[0] - 1, sides[-1] + 2, 2)
    if pitch < 2 or "-" not in lines[between[0]] or any(lines[index].strip(" -\t") for index in between):
        return lines
    for index in between:
        row = list(lines[index].rstrip().ljust(max(bars) + 1))
        row[min(bars) : max(bars) + 1 : pitch] = "+" * ((max(bars) - min(bars)) // pitch + 1)
        lines[index] = "".join(row)
    return lines


def is_drawing(lines: list[str]) -> bool:
    top = _plain(lines[:400])
    return any(map(_WALL.fullmatch, top)) and not any(
        "##" in line and "#" in line.strip()[-1:] and "." in line for line in top
    )


def read_drawing(lines: list[str], is_whole: bool = False) -> Grid:
    """Two gaps in the outer wall are its ends. Others suggest a damaged file, and are let pass only with `is_whole`."""
    rows = _cut_out(lines := _plain(lines))
    numbers = [number for number, _ in rows]
    text = "".join(row for _, row in rows).upper().encode("utf-32-le", errors="replace")
    if len(text) != 4 * len(rows) * len(rows[0][1]):
        raise InputError("a letter in the drawing is wider than one character")
    characters = np.frombuffer(text, dtype="<u4").reshape(len(rows), -1)
    pitch = _pitch(rows)
    _check_alignment(characters, numbers, pitch)

    rising = characters[::-1]
    is_letter = np.isin(rising, list(map(ord, LETTERS)))
    is_letter[2:-2:2] = is_letter[1::2, pitch:-1:pitch] = False  # there a letter is a wall
    blank = (rising == _SPACE) | is_letter
    across = blank[::2, pitch // 2 :: pitch] & blank[::2, (pitch + 1) // 2 :: pitch]
    upright = blank[1::2, ::pitch]
    height, width = len(upright), across.shape[1]
    gaps = _gaps(across, upright, numbers, is_whole)
    across[-1], upright[:, -1] = False, False

    found = {
        letter: _cells_at(is_letter & (rising == ord(letter)), pitch, width, height) for letter in LETTERS
    }
    starts, goals, unused = ends_marked(found)
    used = set(LETTERS) - set(unused)
    arrow, cross = (_lone_mark(rising, signs, pitch) for signs in (ARROWS, "X"))
    if arrow and not starts:
        starts = arrow
        used.update(ARROWS)
    if cross and not goals:
        goals = cross
        used.add("X")
    if len(starts) > 1:
        first, second = sorted(numbers[-2 - 2 * (cell // width)] for cell in starts)[:2]
        raise InputError(
            f"lines {first} and {second}: two cells are marked S; for several entrances, use --start"
        )
    if len(gaps) == 2 or (gaps and is_whole):
        gaps = gaps[::-1] if _is_labelled_backward(lines, numbers) else gaps
        spare = [gap for gap in gaps if gap not in starts + goals]
        starts = starts or tuple(spare[:1])
        goals = goals or tuple(gap for gap in spare if gap not in starts)[-1:]
    sides = join_sides(across[1:], upright[:, 1:])
    grid = Grid("micromouse-drawing", width, height, sides, starts or (0,), goals or centre(width, height))
    letters = Counter(re.findall(r"[^\s|]", "".join(row for _, row in rows[1::2])))
    strays = [letter for letter, times in letters.items() if times == 1 and letter.upper() not in used]
    if strays and not (starts and goals):
        ends = f"the start is {grid.place(grid.starts[0])} and the goal {grid.place(grid.goals[0])}"
        return replace(
            grid, notes=(f"{strays[0]!r} is no mark that Waycairn knows, so unless you give them, {ends}",)
        )
    return grid


def _cut_out(lines: list[str]) -> list[_Line]:
    """The drawing's lines, all of one length, without the title, notes, indent and blank lines round them."""
    written = [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]
    posts = [index for index, (_, line) in enumerate(written) if _POST_LINE.match(line)]
    if not posts:
        raise InputError("no line has posts, as in +---+---+")
    top, bottom = posts[0], posts[-1]
    number, wall = written[top]
    if not _WALL.fullmatch(wall) and not re.fullmatch(r"\s*\+ +\+", wall):
        raise InputError(f"line {number}: the top wall must be posts with dashes between them")
    if top and written[top - 1][1].lstrip().startswith("|"):
        raise InputError(f"line {written[top - 1][0]}: the drawing has no top wall; is the file cut short?")
    if bottom + 1 < len(written) and written[bottom + 1][1].lstrip().startswith("|"):
        raise InputError(
            f"line {written[bottom + 1][0]}: the drawing has no bottom wall; is the file cut short?"
        )
    if top == bottom:
        raise InputError(f"line {number}: the drawing ends after its top wall; is the file cut short?")

    indent = len(wall) - len(wall.lstrip())
    check_size((len(wall) - indent) // 4, (bottom - top) // 2)
    rows: list[_Line] = []
    for number, line in written[top : bottom + 1]:
        if "\t" in line[indent:]:
            raise InputError(f"line {number}: a tab has no fixed width; use spaces in a drawing")
        has_posts, between = bool(_POST_LINE.match(line)), len(rows) % 2 == 1
        if has_posts and between and number > rows[-1][0] + 1 and " " in line.strip() + rows[-1][1]:
            rows.append((number - 1, " " * (len(wall) - indent)))  # a row with a gap at each end, and no wall
        elif has_posts == between and not (not between and re.fullmatch(r"\s*\|[ |+]*", line)):
            expected = "cells" if between else "posts"
            raise InputError(f"line {number}: expected a line of {expected}; a file holds one whole drawing")
        if line[:indent].strip():
            raise InputError(
                f"line {number}: {line[:indent].strip()!r} stands outside the outer wall; remove it"
            )
        # A gap on the right loses its spaces. A wall that stands off its place is caught later.
        if len(line) > len(wall) or (len(line) < len(wall) and len(rows) % 2 == 0):
            raise InputError(
                f"line {number}: {len(line)} characters, but the top wall has {len(wall)}; "
                "each line must reach the outer wall and end there"
            )
        rows.append((number, line.ljust(len(wall))[indent:]))
    if len(rows) % 2 == 0:
        raise InputError(f"line {rows[-1][0]}: expected a line of cells; a file holds one whole drawing")
    return rows


def _pitch(rows: list[_Line]) -> int:
    """The characters from one post to the next, by the outer walls or, if those leave posts out, by all walls."""
    posts = [match.start() for _, row in (rows[0], rows[-1]) for match in re.finditer(r"[o+.]", row)]
    if len(posts) < 6 or len(set(np.diff(sorted(set(posts))))) > 1:
        posts += [match.start() for _, row in rows[::2] for match in re.finditer(r"[o+]", row)]
    pitch = gcd(*posts)
    finer = gcd(pitch, *(match.start() for _, row in rows[1::2] for match in re.finditer(r"\|", row)))
    pitch = finer if pitch > 5 and finer > 1 else pitch
    if pitch < 2:
        raise InputError(f"line {rows[0][0]}: the posts of the drawing are not evenly spaced")
    return 4 if pitch == len(rows[0][1]) - 1 and pitch % 4 == 0 else pitch


def _check_alignment(characters: _Characters, numbers: list[int], pitch: int) -> None:
    """A wall or a mark that is off its place would otherwise be lost without a word."""
    problems = np.zeros(characters.shape, dtype=np.uint8)
    problems[::2, ::pitch] = ~np.isin(characters[::2, ::pitch], [ord(post) for post in "O+. -=_|"])
    offsets = np.arange(characters.shape[1]) % pitch
    problems[::2] |= (characters[::2] == ord("+")) & (offsets > 0)
    is_centre = (offsets == pitch // 2) | (offsets == (pitch + 1) // 2)
    is_centre[[0, -1]] = True
    problems[1::2] = (characters[1::2] == ord("|")) & (offsets > 0)
    problems[1::2] |= np.isin(characters[1::2], [ord("S"), ord("G")]) & ~is_centre
    if problems.any():
        row, column = divmod(int(problems.argmax()), characters.shape[1])
        expected = "walls go under the posts, S and G midway between" if row % 2 else "expected a post"
        found = chr(characters[row, column])
        raise InputError(
            f"line {numbers[row]}: {found!r} at character {column + 1} is out of place; {expected}"
        )


def _gaps(
    across: NDArray[np.bool_], upright: NDArray[np.bool_], numbers: list[int], is_whole: bool
) -> list[int]:
    """The cell behind each gap in the outer wall: those at the top first, then left, right and bottom."""
    height, width = len(upright), across.shape[1]
    gaps = [((height - 1) * width + x, numbers[0], "") for x in np.flatnonzero(across[-1]).tolist()]
    for x, side in ((0, " on the left"), (-1, " on the right")):
        rows = np.flatnonzero(upright[:, x]).tolist()[::-1]
        gaps += [(y * width + x % width, numbers[-2 - 2 * y], side) for y in rows]
    gaps += [(x, numbers[-1], "") for x in np.flatnonzero(across[0]).tolist()]
    at_one_end = (
        len(gaps) == 2 and gaps[0][1:] == gaps[1][1:] and not gaps[0][2]
    )  # as any inner line may have
    if gaps and not is_whole and (len(gaps) != 2 or at_one_end):
        _, number, side = gaps[-1]
        raise InputError(
            f"line {number}: the outer wall has a gap{side}, so the file may be damaged or cut short; if it is whole, "
            "give --format micromouse-drawing"
        )
    return [cell for cell, _, _ in gaps]


def _is_labelled_backward(lines: list[str], numbers: list[int]) -> bool:
    """Whether a word above the drawing calls the first gap the goal, or one below calls the last the start."""
    above, below = (
        "".join(lines[max(at, 0) : at + 1]).strip().lower() for at in (numbers[0] - 2, numbers[-1])
    )
    return above in ("e", "f", "g", "b", "end", "exit", "finish", "goal") or below in (
        "s",
        "a",
        "start",
        "entrance",
    )


def _cells_at(marks: NDArray[np.bool_], pitch: int, width: int, height: int) -> Cells:
    """A mark in a gap of the outer wall is on the cell behind it."""
    places = np.argwhere(marks).tolist()
    return tuple(
        sorted(
            {min(row // 2, height - 1) * width + min(column // pitch, width - 1) for row, column in places}
        )
    )


def _lone_mark(rising: _Characters, signs: str, pitch: int) -> Cells:
    """Find the one cell with any of these signs. Several of them draw a route, and mark nothing."""
    is_sign = np.isin(rising, list(map(ord, signs)))
    is_sign[::2] = False  # on a line of posts
    is_sign[:, ::pitch] = False
    cells = _cells_at(is_sign, pitch, rising.shape[1] // pitch, len(rising) // 2)
    return cells if len(cells) == 1 else ()


def write_drawing(grid: Grid, fill: Mapping[int, str] | None = None) -> str:
    """The maze with its first start and its goals marked, and one character of `fill` in other cells."""
    sides = np.frombuffer(grid.sides, dtype=np.uint8).reshape(grid.height, grid.width)
    canvas = np.full((2 * grid.height + 1, 4 * grid.width + 2), _SPACE, dtype=np.uint8)
    canvas[0] = ord("-")
    for offset in (1, 2, 3):
        canvas[2::2, offset:-1:4][sides & NORTH == 0] = ord("-")
    canvas[1::2, 0] = ord("|")
    canvas[1::2, 4::4][sides & EAST == 0] = ord("|")
    canvas[::2, ::4] = ord("+")
    canvas[:, -1] = ord("\n")
    for cell, character in {**(fill or {}), grid.starts[0]: "S", **dict.fromkeys(grid.goals, "G")}.items():
        canvas[2 * (cell // grid.width) + 1, 4 * (cell % grid.width) + 2] = ord(character)
    return canvas[::-1].tobytes().decode()
