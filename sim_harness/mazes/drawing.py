"""The micromouse drawing, read and written: lines of posts and lines of cells, four characters to a cell."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, centre, check_size, join_sides

_POSTS = "o+."
_TOP_WALL = re.compile(r"\s*[o+.](?:[-=_]{3}[o+.]|   [o+.])+\s*")
_POST_LINE = re.compile(r"\s*[o+.][-=_ ]{3}[o+.]")
_SPACE = ord(" ")

_Line = tuple[int, str]  # its number in the file, and its text
_Characters = NDArray[np.uint32]


def is_drawing(lines: list[str]) -> bool:
    return any(_POST_LINE.match(line) for line in lines)


def read_drawing(lines: list[str]) -> Grid:
    rows = _cut_out(lines)
    numbers = [number for number, _ in rows]
    text = "".join(row for _, row in rows).encode("utf-32-le")
    characters = np.frombuffer(text, dtype="<u4").reshape(len(rows), -1)
    _check_alignment(characters, numbers)
    _check_outer_wall(characters, numbers)

    rising = characters[::-1]
    north_open, east_open = rising[2::2, 2::4] == _SPACE, rising[1::2, 4::4] == _SPACE
    height, width = north_open.shape
    starts, goals = (_marked(rising, letters) for letters in ("Ss", "Gg"))
    if len(starts) > 1:
        first, second = sorted(numbers[-2 - 2 * (cell // width)] for cell in starts)[:2]
        raise InputError(
            f"lines {first} and {second}: two cells are marked S; for several entrances, use --start"
        )
    sides = join_sides(north_open, east_open)
    return Grid("micromouse-drawing", width, height, sides, starts or (0,), goals or centre(width, height))


def _cut_out(lines: list[str]) -> list[_Line]:
    """The drawing's lines, all of one length, without the title, notes, indent and blank lines round them."""
    written = [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]
    posts = [index for index, (_, line) in enumerate(written) if _POST_LINE.match(line)]
    top, bottom = posts[0], posts[-1]
    number, wall = written[top]
    if not _TOP_WALL.fullmatch(wall):
        raise InputError(f"line {number}: the top wall must be posts with three characters between them")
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
    rows = []
    for index, (number, line) in enumerate(written[top : bottom + 1]):
        if "\t" in line[indent:]:
            raise InputError(f"line {number}: a tab has no fixed width; use spaces in a drawing")
        if bool(_POST_LINE.match(line)) != (index % 2 == 0):
            expected = "cells" if index % 2 else "posts"
            raise InputError(f"line {number}: expected a line of {expected}; a file holds one whole drawing")
        if len(line) != len(wall) or line[:indent].strip():
            raise InputError(
                f"line {number}: {len(line)} characters, but the top wall has {len(wall)}; "
                "each line must reach the outer wall and end there"
            )
        rows.append((number, line[indent:].replace("\xa0", " ")))
    return rows


def _check_alignment(characters: _Characters, numbers: list[int]) -> None:
    """A wall or a mark that is off its place would otherwise be lost without a word."""
    problems = np.zeros(characters.shape, dtype=np.uint8)
    problems[::2, ::4] = ~np.isin(characters[::2, ::4], [ord(post) for post in _POSTS + " "])
    misplaced = np.isin(characters[1::2], [ord(character) for character in "|SsGg"])
    misplaced[:, 2::4] = characters[1::2, 2::4] == ord("|")
    misplaced[:, ::4] &= characters[1::2, ::4] != ord("|")
    problems[1::2] = misplaced
    if problems.any():
        row, column = divmod(int(problems.argmax()), characters.shape[1])
        expected = "walls go under the posts, S and G midway between" if row % 2 else "expected a post"
        found = chr(characters[row, column])
        raise InputError(
            f"line {numbers[row]}: {found!r} at character {column + 1} is out of place; {expected}"
        )


def _check_outer_wall(characters: _Characters, numbers: list[int]) -> None:
    for row in (0, -1):
        if (characters[row, 2::4] == _SPACE).any():
            raise InputError(f"line {numbers[row]}: the outer wall has a gap, or the file is cut short")
    for row in np.flatnonzero(characters[1::2, 0] == _SPACE).tolist():
        raise InputError(f"line {numbers[2 * row + 1]}: the outer wall has a gap on the left")


def _marked(rising: _Characters, letters: str) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.isin(rising[1::2, 2::4], [ord(letter) for letter in letters])).tolist())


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
