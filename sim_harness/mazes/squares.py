"""What the environments' `render` gives: a maze of squares, as text or as pixels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid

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


def checked_mode(mode: str | None) -> str | None:
    if mode not in (None, "ansi", "rgb_array", "human"):
        raise InputError(f"render_mode is ansi, rgb_array, human or None, and not {mode!r}")
    return mode


def square_of(cell: int, width: int) -> tuple[int, int]:
    return 2 * (cell % width) + 1, 2 * (cell // width) + 1


def rendered(
    mode: str | None, is_open: NDArray[np.bool_], signs: Mapping[str, Iterable[tuple[int, int]]]
) -> Any:
    """`signs` has the x and y of the starts, goals, robots and projectile, by their letters. Later ones lie on top."""
    letters = np.where(is_open, " ", "#")
    for letter, squares in signs.items():
        for x, y in squares:
            letters[y, x] = letter
    if mode == "rgb_array":
        pixels, side = np.zeros((*letters.shape, 3), np.uint8), max(1, _PIXELS // max(letters.shape))
        for letter, colour in _COLOURS.items():
            pixels[letters[::-1] == letter] = colour
        return pixels.repeat(side, axis=0).repeat(side, axis=1)
    text = "".join("".join(row) + "\n" for row in letters[::-1])
    if mode == "human":
        print(text)
    return text if mode == "ansi" else None


def squares_of(maze: Grid) -> NDArray[np.bool_]:
    """[y, x]. A closed cell is wall, unless it is the start or a goal."""
    sides = np.frombuffer(maze.sides, dtype=np.uint8)
    cells = sides != 0
    cells[[*maze.starts, *maze.goals]] = True
    shape = maze.height, maze.width
    squares = np.zeros((2 * maze.height + 1, 2 * maze.width + 1), dtype=np.bool_)
    squares[1::2, 1::2] = cells.reshape(shape)
    squares[2::2, 1::2] = (sides & NORTH).reshape(shape)
    squares[1::2, 2::2] = (sides & EAST).reshape(shape)
    return squares
