"""This module builds a maze's walls in metres, from its south-west corner, for robots with wheels.

A wall is given by its *faces*: straight pieces of its surface, each from a start to an end, with the free space on the
left. Points are complex numbers.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sim_harness.mazes.grid import EAST, NORTH, SOUTH, WEST, Grid

WALL_M = 0.02
"""The walls between cells are this thick."""
Faces = NDArray[np.complex128]
"""Each row is the start and the end of a face."""
_OUTLINE_PIXELS = 0.45  # an outline may stray so far, which keeps every pixel of wall


def cell_centre(maze: Grid, cell: int, cell_m: float) -> complex:
    return complex(cell % maze.width + 0.5, cell // maze.width + 0.5) * cell_m


def wall_faces(maze: Grid, cell_m: float, stray_m: float = 0) -> Faces:
    """Return the faces of a map's walls, or of the thin walls between a maze's cells.

    With `stray_m`, a map's outlines may stray that far from its pixels, and so need fewer faces.
    """
    outlines = _map_outlines(maze, cell_m, stray_m) if maze.thinned else _thin_outlines(maze, cell_m)
    return np.array([face for outline in outlines for face in pairwise(outline)], complex).reshape(-1, 2)


def _map_outlines(maze: Grid, cell_m: float, stray_m: float) -> Iterator[list[complex]]:
    """Yield each closed outline of the space that is joined to a start. Space that nobody has mapped counts as wall."""
    from skimage.measure import approximate_polygon, find_contours, label

    regions = label(maze.open_cells, connectivity=1)
    is_floor = np.pad(np.isin(regions, regions.flat[list(maze.starts)]), 1)
    for contour in find_contours(is_floor, 0.5, fully_connected="low", positive_orientation="low"):
        most_pixels = min(stray_m / cell_m, np.ptp(contour, axis=0).min() / 4)  # or a post would vanish
        rows, columns = approximate_polygon(contour, max(_OUTLINE_PIXELS, most_pixels)).T
        yield ((columns - 0.5 + 1j * (rows - 0.5)) * cell_m).tolist()


def _thin_outlines(maze: Grid, cell_m: float) -> Iterator[list[complex]]:
    """Yield the outline of each thin wall, clockwise."""
    for start, end in thin_walls(maze, cell_m):
        low, high = start - (1 + 1j) * WALL_M / 2, end + (1 + 1j) * WALL_M / 2
        yield [low, complex(low.real, high.imag), high, complex(high.real, low.imag), low]


def thin_walls(maze: Grid, cell_m: float) -> Iterator[tuple[complex, complex]]:
    """Yield the corners between which each straight run of wall stands, in a maze of cells."""
    for is_level, before, after in ((True, SOUTH, NORTH), (False, WEST, EAST)):
        sides, is_floor = maze.side_array, maze.open_cells
        if not is_level:
            sides, is_floor = sides.T, is_floor.T
        is_wall = np.pad((sides & before == 0) & is_floor, ((0, 1), (1, 1)))
        is_wall[1:, 1:-1] |= (sides & after == 0) & is_floor
        run_ends = np.argwhere(np.diff(is_wall, axis=1))  # in pairs: where a wall starts, and where it stops
        for (line, first), (_, last) in run_ends.reshape(-1, 2, 2).tolist():
            ends = (complex(each, line) if is_level else complex(line, each) for each in (first, last))
            start, end = (each * cell_m for each in ends)
            yield start, end
