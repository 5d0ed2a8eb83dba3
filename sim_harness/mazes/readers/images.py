"""A maze in a picture: the first way to read it that joins a start to a goal."""

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, open_squares
from sim_harness.mazes.image_io import Mask, Spot, read_pixels
from sim_harness.mazes.readers.ros_maps import is_saved_map, read_saved_map
from sim_harness.system.extras import needs

if TYPE_CHECKING:
    from sim_harness.mazes.readers.image_walls import Inking


class _Reading(NamedTuple):
    is_open: Mask
    starts: list[Spot]
    goals: list[Spot]
    is_solved: bool
    """It shows both ends, and they are joined."""
    is_in_one_piece: bool
    notes: list[str]


def read_image(data: bytes, kind: str | None) -> Grid:
    """`kind` is one of the image formats in docs/mazes.md, or None to tell from the picture."""
    pixels = read_pixels(data)
    with needs("reading a picture"):
        from sim_harness.mazes.readers.image_walls import in_even_light, inkings
    even = in_even_light(pixels) if kind in (None, "image") else pixels
    if kind == "image-map" or (kind is None and even is pixels and is_saved_map(pixels)):
        return read_saved_map(pixels)
    if kind == "image-plain" or (pixels.ends is not None and kind != "image-inverted"):
        starts, goals = (
            [(int(y), int(x)) for x, y in re.findall(rf"{role} (\d{{1,9}}),(\d{{1,9}})", pixels.ends or "")]
            for role in ("start", "goal")
        )
        return _grid_of(_Reading(pixels.greys >= 128, starts, goals, True, True, []))
    unsolved = []
    for inking in inkings(even.colours, None if kind is None else kind == "image-inverted"):
        reading = _read(inking, pixels.is_lossy)
        if reading.is_solved:
            return _grid_of(reading)
        if kind or not inking.is_inverted:  # unasked, only a route is reason enough to invert
            unsolved.append(reading)
    best = next((each for each in unsolved if each.is_in_one_piece), unsolved[0])
    hint = "the lighter colour is taken as open; if the darker is, give --format image-inverted"
    return _grid_of(best._replace(notes=best.notes + [hint] * (kind is None)))


def _grid_of(reading: _Reading) -> Grid:
    is_open = reading.is_open
    grid = Grid.of_open_cells("image", is_open, CoordinateFrame("top-left"))
    starts, goals = (
        tuple(grid.cell_at(f"{column},{row}", role) for row, column in spots)
        for role, spots in (("start", reading.starts), ("goal", reading.goals))
    )
    # One room is enough, such as the finish box of a maze of thin lines.
    wide = bool(open_squares(is_open, 3) or 3 * open_squares(is_open, 2) > np.count_nonzero(is_open))
    return replace(grid, starts=starts, goals=goals, wide=wide, notes=tuple(reading.notes))


def _read(inking: "Inking", is_lossy: bool) -> _Reading:
    from sim_harness.mazes.readers.image_outline import survey

    floor = survey(inking.walls, is_lossy)
    notes = list(inking.notes)
    if floor.has_margin:
        notes.append("what lies round the outer wall is left out; --format image-plain keeps it")
    starts, goals = (
        [found for spot in spots if (found := floor.nearest_open(spot))]
        for spots in (inking.green, inking.red)
    )
    if bool(starts) != bool(goals) and len(starts + goals) > 1:  # both ends in one colour, or no marks at all
        marks = sorted(set(starts + goals), key=sum)
        starts, goals = (marks[:1], marks[1:]) if len(marks) == 2 and len(floor.gaps) != 2 else ([], [])
    if bool(starts) != bool(goals):
        gaps = sorted(
            set(floor.gaps) - {*starts, *goals}, key=lambda gap: math.dist(gap, (starts + goals)[0])
        )
        starts, goals = starts or gaps[-1:], goals or gaps[-1:]
    elif not starts or not set(starts).isdisjoint(goals):
        starts, goals = _ends_by_gaps(floor.gaps, floor.is_open)
        notes += [f"its outer wall seems to have {len(floor.gaps)} gaps"] * (len(floor.gaps) > 2)
    is_solved = not {floor.regions[spot] for spot in starts}.isdisjoint(floor.regions[spot] for spot in goals)
    is_solved &= starts != goals and bool(floor.is_open.any())
    return _Reading(floor.is_open, starts, goals, is_solved, floor.is_in_one_piece, notes)


def _ends_by_gaps(gaps: list[Spot], is_open: Mask) -> tuple[list[Spot], list[Spot]]:
    """Of more than two, only one that is alone in the top wall counts, and one that is alone in the bottom wall."""
    if len(gaps) in (0, 2):
        return gaps[:1], gaps[1:]
    top, bottom = (
        [gap for gap in gaps if gap[0] == row] for row in np.flatnonzero(is_open.any(axis=1))[[0, -1]]
    )
    if len(gaps) == 1 and not bottom:
        return gaps, []
    return top * (len(top) == 1), bottom * (len(bottom) == 1)
