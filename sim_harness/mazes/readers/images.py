"""A maze in a picture is read by trying each guess at which colours are walls, until a start is joined to a goal."""

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, Mask, count_open_blocks
from sim_harness.mazes.image_io import Pixel, read_raster
from sim_harness.mazes.readers.ros_maps import looks_like_ros_map, read_bare_ros_map
from sim_harness.system.extras import needs_extra

if TYPE_CHECKING:
    from sim_harness.mazes.readers.image_colours import Segmentation
    from sim_harness.mazes.readers.image_outline import Interior

_Ends = tuple[list[Pixel], list[Pixel]]  # the starts and the goals


def read_image(data: bytes, kind: str | None) -> Grid:
    """Read a picture in an image format of docs/reference/maze-formats.md. With `kind` None, it decides which."""
    raster = read_raster(data)
    with needs_extra("reading a picture"):
        from sim_harness.mazes.readers.image_colours import correct_lighting, segmentations
        from sim_harness.mazes.readers.image_outline import find_interior
    corrected = correct_lighting(raster) if kind in (None, "image") else raster
    if kind == "image-map" or (kind is None and corrected is raster and looks_like_ros_map(raster)):
        return read_bare_ros_map(raster)
    if kind == "image-plain" or (raster.ends is not None and kind != "image-inverted"):
        ends = _stored_pixels(raster.ends, "start"), _stored_pixels(raster.ends, "goal")
        return _build_grid(raster.greys >= 128, ends, [])
    inverted = None if kind is None else kind == "image-inverted"
    unsolved = []
    for guess in segmentations(corrected.colours, inverted):
        interior = find_interior(guess.walls, raster.is_lossy)
        notes = list(guess.notes)
        if interior.has_margin:
            notes.append("what lies round the outer wall is left out; --format image-plain keeps it")
        starts, goals = ends = _choose_ends(guess, interior, notes)
        is_joined = {interior.regions[each] for each in starts} & {interior.regions[each] for each in goals}
        if is_joined and starts != goals and interior.is_open.any():
            return _build_grid(interior.is_open, ends, notes)
        if kind or not guess.is_inverted:  # unasked, only a route is reason enough to invert
            unsolved.append((interior.is_mostly_connected, interior.is_open, ends, notes))
    _, is_open, ends, notes = max(unsolved, key=lambda each: each[0])  # the first that is connected, if any
    if kind is None:
        notes.append("the lighter colour is taken as open; if the darker is, give --format image-inverted")
    return _build_grid(is_open, ends, notes)


def _stored_pixels(text: str | None, role: str) -> list[Pixel]:
    """Return the starts or the goals that `write_png` has stored in an image."""
    return [(int(y), int(x)) for x, y in re.findall(role + r" (\d{1,9}),(\d{1,9})", text or "")]


def _build_grid(is_open: Mask, ends: _Ends, notes: list[str]) -> Grid:
    grid = Grid.of_open_cells("image", is_open, CoordinateFrame("top-left"))
    starts = tuple(grid.cell_at(f"{column},{row}", "start") for row, column in ends[0])
    goals = tuple(grid.cell_at(f"{column},{row}", "goal") for row, column in ends[1])
    # One room is enough, such as the finish box of a maze of thin lines.
    wide = count_open_blocks(is_open, 3) or 3 * count_open_blocks(is_open, 2) > np.count_nonzero(is_open)
    return replace(grid, starts=starts, goals=goals, wide=bool(wide), notes=tuple(notes))


def _choose_ends(guess: "Segmentation", interior: "Interior", notes: list[str]) -> _Ends:
    """Take green marks as starts and red ones as goals. Gaps in the outer wall stand in for missing marks."""
    starts = list(filter(None, map(interior.nearest_open, guess.green_marks)))
    goals = list(filter(None, map(interior.nearest_open, guess.red_marks)))
    if bool(starts) != bool(goals):  # marks of one colour only
        marks = starts + goals
        if len(marks) == 1:  # the farthest gap is the other end
            gaps = sorted(set(interior.gaps) - {*marks}, key=lambda gap: math.dist(gap, marks[0]))
            return starts or gaps[-1:], goals or gaps[-1:]
        marks = sorted(set(marks), key=sum)
        if len(marks) == 2 and len(interior.gaps) != 2:  # both ends in one colour
            return marks[:1], marks[1:]
    elif starts and set(starts).isdisjoint(goals):
        return starts, goals
    if len(interior.gaps) > 2:
        notes.append(f"its outer wall seems to have {len(interior.gaps)} gaps")
    return _ends_by_gaps(interior.gaps, interior.is_open)


def _ends_by_gaps(gaps: list[Pixel], is_open: Mask) -> _Ends:
    """Take two gaps as start and goal. Of more, only one that is alone in the top or in the bottom wall counts."""
    if len(gaps) in (0, 2):
        return gaps[:1], gaps[1:]
    rows = np.flatnonzero(is_open.any(axis=1))
    top = [gap for gap in gaps if gap[0] == rows[0]]
    bottom = [gap for gap in gaps if gap[0] == rows[-1]]
    if len(gaps) == 1 and not bottom:
        return gaps, []
    starts = top if len(top) == 1 else []
    goals = bottom if len(bottom) == 1 else []
    return starts, goals
