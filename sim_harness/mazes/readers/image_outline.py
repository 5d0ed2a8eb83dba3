"""Finding the maze among a picture's ink, apart from margins, frames and captions, and the gaps in its outer wall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, morphology

from sim_harness.mazes.image_io import Mask, Spot

_WALLED = 0.6  # the share of an outline that must be wall
_MOST_PIECES = 200


@dataclass(frozen=True)
class Survey:
    is_open: Mask
    regions: NDArray[np.int32]
    """Equal where two open pixels are joined."""
    gaps: list[Spot]
    """The middle of each, the top one first, or else the left one."""
    has_margin: bool

    @property
    def is_in_one_piece(self) -> bool:
        sizes = np.bincount(self.regions[self.is_open], minlength=1)
        return bool(sizes.max() > 0.9 * sizes.sum())

    def nearest_open(self, spot: Spot) -> Spot | None:
        """A mark beside the maze stands for the gap or floor that it is next to. One that is far off is none of its."""
        if self.is_open[spot]:
            return spot
        floor = np.argwhere(self.is_open)
        for choices, share in ((np.array(self.gaps), 0.2), (floor, 0.03)):
            apart = np.linalg.norm(choices.reshape(-1, 2) - spot, axis=1)
            if len(apart) and apart.min() < share * np.ptp(floor, axis=0).max():
                row, column = choices[apart.argmin()].tolist()
                return row, column
        return None


def survey(ink: Mask, is_lossy: bool) -> Survey:
    if is_lossy and np.mean(~ink[:-2, :-2] & ~ink[2:, 2:] & ~ink[1:-1, 1:-1]) > 0.5 * np.mean(~ink):
        pieces = measure.label(ink)
        ink = (
            ink & (np.bincount(pieces.ravel()) > 2)[pieces]
        )  # specks, where corridors are too wide for such walls
    found = _survey_within(ink, _inside(ink))
    unframed = ink
    while len(found.gaps) != 2 and (frame := _frame_of(unframed)) is not None:
        unframed = unframed & ~frame
        inner = _inside(unframed)
        if inner is not None and len((other := _survey_within(unframed, inner)).gaps) == 2:
            return other
    return found


def _survey_within(ink: Mask, inside: Mask | None) -> Survey:
    if inside is None:  # no outer wall
        inside = np.ones_like(ink)
        if ink.any() and not (ink & _rim(inside)).any():
            inside = _box(ink.shape, *(np.flatnonzero(ink.any(axis=axis))[[0, -1]] for axis in (1, 0)))
    is_open, has_margin = inside & ~ink, not inside.all()
    regions = measure.label(is_open, connectivity=1)
    sizes, rim = np.bincount(regions.ravel()), _rim(inside)
    is_room = sizes > max(1, sizes[1:].max(initial=0) / 50)
    is_room[0] = False
    if has_margin:  # notches in the outer wall
        is_notch = np.zeros_like(is_room)
        is_notch[regions[rim]] = True
        is_open &= ~(is_notch & ~is_room)[regions]
    openings = measure.regionprops(measure.label(rim & is_room[regions]))
    gaps = [tuple(each.coords[len(each.coords) // 2].tolist()) for each in openings]
    rows = np.flatnonzero(inside.any(axis=1))
    return Survey(
        is_open,
        regions,
        sorted(gaps, key=lambda gap: (gap[0] != rows[0], gap[0] == rows[-1], sum(gap))),
        has_margin,
    )


def _inside(ink: Mask) -> Mask | None:
    """What the maze's outer wall encloses, with that wall."""
    whole = np.ones_like(ink)
    if (
        np.mean(ink[_rim(whole)]) > 0.9
        and np.mean(ink[1:-1, 1:-1][_rim(whole[2:, 2:])] if min(ink.shape) > 2 else 0) < 0.9
    ):
        return whole  # a wall one pixel thick, with no margin
    if not ink.any():
        return None
    if (walls := _walls_of_maze(ink)) is None:
        return None
    rows, columns = (walls.sum(axis=axis) for axis in (1, 0))
    spans = [
        np.flatnonzero(each >= 0.5 * np.count_nonzero(other))
        for each, other in ((rows, columns), (columns, rows))
    ]
    if all(map(len, spans)):
        box = _box(ink.shape, *(span[[0, -1]] for span in spans))
        if np.mean(ink[_rim(box)]) > _WALLED and np.count_nonzero(walls & ~box) < 0.1 * np.count_nonzero(
            walls
        ):
            return _tightened(box, ink) if np.mean(ink[_rim(box)]) < 0.85 and (walls & ~box).any() else box
    hull = _tightened(morphology.convex_hull_image(walls, offset_coordinates=False) | walls, ink)
    return hull if hull.any() and np.mean(ink[_rim(hull)]) > _WALLED / 2 else None


def _tightened(inside: Mask, ink: Mask) -> Mask:
    """Drawn in for as long as that puts more of its rim on the wall, so that no way leads round the outside."""
    while (smaller := inside & ~_rim(inside)).any() and np.mean(ink[_rim(smaller)]) > np.mean(
        ink[_rim(inside)]
    ) + 0.01:
        inside = smaller
    return inside


def _walls_of_maze(ink: Mask) -> Mask | None:
    """The piece of ink with the longest edge, and the other pieces of its outer wall, which its gaps have cut off.

    None if they are a lump, or one of several shapes, as on a floor with obstacles.
    """
    labels = measure.label(ink)
    edges = np.bincount(labels[_rim(ink)], minlength=labels.max() + 1)
    order = np.argsort(-edges[1:], kind="stable")[:_MOST_PIECES] + 1
    slices = ndimage.find_objects(labels)
    boxes = {
        label: np.array([(each.start, each.stop) for each in slices[label - 1]]) for label in order.tolist()
    }
    chosen, bounds = [int(order[0])], boxes.pop(int(order[0]))
    while near := [label for label, box in boxes.items() if _belongs(box, bounds)]:
        for label in near:
            box = boxes.pop(label)
            bounds = np.column_stack((np.minimum(bounds, box)[:, 0], np.maximum(bounds, box)[:, 1]))
        chosen += near
    walls, size, areas = np.isin(labels, chosen), np.diff(bounds).ravel(), np.bincount(labels.ravel())
    has_rival = any(
        (np.diff(box).ravel() > size / 3).all() and 0.05 < areas[label] / np.diff(box).prod() < 0.9
        for label, box in boxes.items()
    )
    return None if has_rival or np.count_nonzero(walls) > 0.9 * size.prod() else walls


def _belongs(box: Any, bounds: Any) -> bool:
    """Each has a row per axis: where it starts and stops. A letter is too small, and a rule or a bar is out of line."""
    size = bounds[:, 1] - bounds[:, 0]
    apart = np.maximum(box[:, 0] - bounds[:, 1], bounds[:, 0] - box[:, 1])
    in_line = np.abs(box - bounds).max(axis=1) <= 1 + size / 100
    is_large = (box[:, 1] - box[:, 0]).max() > size.max() / 6
    return bool(is_large and (apart.max() < 0 or (in_line.any() and apart.max() < size.max() / 3)))


def _frame_of(ink: Mask) -> Mask | None:
    """The outermost piece of ink, if it is a plain ring round others."""
    labels = measure.label(ink)
    slices = ndimage.find_objects(labels)
    if len(slices) < 2:
        return None
    ring: Mask = labels == 1 + int(np.argmax([ink[each].size for each in slices]))
    holes = measure.regionprops(measure.label(ndimage.binary_fill_holes(ring) & ~ring, connectivity=1))
    hole = max(holes, key=lambda each: each.area, default=None)
    return ring if hole and hole.extent > 0.95 and (ink & ~ring)[hole.slice].any() else None


def _box(shape: tuple[int, ...], rows: Any, columns: Any) -> Mask:
    box = np.zeros(shape, dtype=bool)
    box[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1] = True
    return box


def _rim(mask: Mask) -> Mask:
    padded = np.pad(mask, 1)
    return mask & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])
