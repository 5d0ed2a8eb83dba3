"""A text maze shows its ends, which are its starts and goals, by letters or by two gaps in its outer wall."""

from collections.abc import Mapping
from itertools import groupby

from sim_harness.mazes.grid import Mask

Cells = tuple[int, ...]
LETTERS = "SGABEF"


def marked_ends(cells_by_mark: Mapping[str, Cells]) -> tuple[Cells, Cells, list[str]]:
    """Return the starts, the goals, and the marks that are neither. A lone E is no goal, as it may be an entrance."""
    present = {mark for mark, cells in cells_by_mark.items() if cells}
    start, goal = ("S", "G") if "G" in present else ("S", "F")
    for pair in (("S", "G"), ("S", "F"), ("S", "E"), ("A", "B")):
        if present.issuperset(pair):
            start, goal = pair
            break
    return cells_by_mark.get(start, ()), cells_by_mark.get(goal, ()), sorted(present - {start, goal})


def outer_wall_gaps(is_open: Mask) -> list[tuple[int, int]]:
    """Return the middle of each open stretch of the rim, as row and column from the top left, in reading order."""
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
