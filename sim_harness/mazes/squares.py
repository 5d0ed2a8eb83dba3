"""The learning environments see a maze as squares, one for each cell, wall and post, and render it so."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, Mask, interleave

METADATA = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 8}
_PIXELS = 480  # of the longer side, unless it has more squares
_COLOURS = {
    "#": (51, 51, 51),
    " ": (255, 255, 255),
    "S": (0, 158, 115),
    "G": (230, 159, 0),
    "R": (0, 114, 178),
    "*": (213, 94, 0),
}


def check_render_mode(mode: str | None) -> str | None:
    if mode not in (None, "ansi", "rgb_array", "human"):
        raise InputError(f"render_mode is ansi, rgb_array, human or None, and not {mode!r}")
    return mode


def square_of(cell: int, width: int) -> tuple[int, int]:
    """Return the x and y of a cell's square."""
    return 2 * (cell % width) + 1, 2 * (cell // width) + 1


def render_squares(mode: str | None, is_open: Mask, signs: Mapping[str, Iterable[tuple[int, int]]]) -> Any:
    """Return the squares as pixels ("rgb_array") or as text ("ansi"), or print them ("human").

    `signs` has the x and y of the starts, goals, robots and projectile, by their letters. Later ones lie on top.
    """
    letters = np.where(is_open, " ", "#")
    for letter, squares in signs.items():
        for x, y in squares:
            letters[y, x] = letter
    if mode == "rgb_array":
        pixels = np.zeros((*letters.shape, 3), np.uint8)
        for letter, colour in _COLOURS.items():
            pixels[letters[::-1] == letter] = colour
        scale = max(1, _PIXELS // max(letters.shape))
        return pixels.repeat(scale, axis=0).repeat(scale, axis=1)
    text = "".join("".join(row) + "\n" for row in letters[::-1])
    if mode == "human":
        print(text)
    return text if mode == "ansi" else None


def squares_of(maze: Grid) -> Mask:
    """Return which squares are open, by [y, x]. A cell with four walls is wall, unless it is a start or a goal."""
    sides = maze.side_array
    cells = sides != 0
    cells.flat[[*maze.starts, *maze.goals]] = True
    return interleave(cells, sides & NORTH, sides & EAST)
