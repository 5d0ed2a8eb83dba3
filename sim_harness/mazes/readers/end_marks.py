"""How a maze shows its ends: by letters, or by two gaps in its outer wall."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

Cells = tuple[int, ...]
LETTERS = "SGABEF"
ARROWS = "><^V→←↑↓"
"""In a drawing, an arrow shows where the robot starts."""


def ends_marked(found: Mapping[str, Cells]) -> tuple[Cells, Cells, list[str]]:
    """The starts, the goals, and the marks that are neither. An E without an S may be an entrance."""
    present = {mark for mark, cells in found.items() if cells}
    pair = next((pair for pair in ("SG", "SF", "SE", "AB", "G", "F") if present.issuperset(pair)), "SG")
    pair = pair.rjust(2, "S")
    return found.get(pair[0], ()), found.get(pair[1], ()), sorted(present - set(pair))


def gaps_in(is_open: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The middle of each open stretch of the rim, as row and column from the top left, in reading order."""
    bottom, right = len(is_open) - 1, is_open.shape[1] - 1
    rim = [
        *((0, column) for column in range(right)),
        *((row, right) for row in range(bottom)),
        *((bottom, column) for column in range(right, 0, -1)),
        *((row, 0) for row in range(bottom, 0, -1)),
    ]
    first_wall = next((index for index, place in enumerate(rim) if not is_open[place]), 0)
    stretches = groupby(rim[first_wall:] + rim[:first_wall], is_open.__getitem__)
    gaps = [sorted(places) for is_gap, places in stretches if is_gap]
    if 2 * sum(map(len, gaps)) > len(rim):  # that is no outer wall
        return []
    return sorted(gap[len(gap) // 2] for gap in gaps)
