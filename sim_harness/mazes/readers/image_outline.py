"""This module finds a picture's maze, apart from margins, frames and captions, and the gaps in its outer wall.

`walls` is the picture's whole foreground. A *component* is a connected piece of it, and a mask's *border* is those of
its pixels that touch its outside. An outline is accepted if enough of its border lies on the foreground.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, morphology

from sim_harness.mazes.grid import Mask
from sim_harness.mazes.image_io import Pixel

_LEAST_WALL_SHARE = 0.6
_MOST_COMPONENTS = 200


@dataclass(frozen=True)
class Interior:
    """The interior is the floor within a maze's outer wall."""

    is_open: Mask
    regions: NDArray[np.int32]
    """Two open pixels have the same region if they are connected."""
    gaps: list[Pixel]
    """These are the middles of the gaps in the outer wall, the top one first, or else the left one."""
    has_margin: bool

    @property
    def is_mostly_connected(self) -> bool:
        """Return whether one region holds over nine tenths of the floor."""
        sizes = np.bincount(self.regions[self.is_open], minlength=1)
        return bool(sizes.max() > 0.9 * sizes.sum())

    def nearest_open(self, mark: Pixel) -> Pixel | None:
        """Return the open pixel that a mark stands for: its own, or a gap or floor beside it. A far mark has none."""
        if self.is_open[mark]:
            return mark
        floor = np.argwhere(self.is_open)
        for choices, share_of_size in ((np.array(self.gaps), 0.2), (floor, 0.03)):
            distances = np.linalg.norm(choices.reshape(-1, 2) - mark, axis=1)
            if len(distances) and distances.min() < share_of_size * np.ptp(floor, axis=0).max():
                row, column = choices[distances.argmin()].tolist()
                return row, column
        return None


def find_interior(walls: Mask, is_lossy: bool) -> Interior:
    """Find the maze's floor and gaps. Frames round it are peeled off, if that reveals an outer wall with two gaps."""
    if is_lossy and np.mean(~walls[:-2, :-2] & ~walls[2:, 2:] & ~walls[1:-1, 1:-1]) > 0.5 * np.mean(~walls):
        # The corridors are too wide for walls of one or two pixels, so those are specks from compression.
        components = measure.label(walls)
        walls = walls & (np.bincount(components.ravel()) > 2)[components]
    found = _interior_within(walls, _enclosed_area(walls))
    while len(found.gaps) != 2 and (frame := _find_frame(walls)) is not None:
        walls = walls & ~frame
        area = _enclosed_area(walls)
        if area is not None and len((unframed := _interior_within(walls, area)).gaps) == 2:
            return unframed
    return found


def _interior_within(walls: Mask, area: Mask | None) -> Interior:
    """Find the floor and the gaps within `area`. With None there is no outer wall, and only a blank margin is cut."""
    if area is None:
        area = np.ones_like(walls)
        if walls.any() and not (walls & _border(area)).any():
            area = _rectangle(walls.any(axis=1), walls.any(axis=0))
    is_open = area & ~walls
    has_margin = not area.all()
    border = _border(area)
    regions = measure.label(is_open, connectivity=1)
    sizes = np.bincount(regions.ravel())
    is_large = sizes > max(1, sizes[1:].max(initial=0) / 50)
    is_large[0] = False
    if has_margin:  # a small region on the border is a notch in the outer wall
        is_on_border = np.zeros_like(is_large)
        is_on_border[regions[border]] = True
        is_open &= ~(is_on_border & ~is_large)[regions]
    openings = measure.regionprops(measure.label(border & is_large[regions]))
    gaps = [tuple(each.coords[len(each.coords) // 2].tolist()) for each in openings]
    rows = np.flatnonzero(area.any(axis=1))
    gaps.sort(key=lambda gap: (gap[0] != rows[0], gap[0] == rows[-1], sum(gap)))
    return Interior(is_open, regions, gaps, has_margin)


def _enclosed_area(walls: Mask) -> Mask | None:
    """Return the maze's outer wall with all that it encloses: the whole picture, a rectangle or a convex hull."""
    whole = np.ones_like(walls)
    is_thick = min(walls.shape) > 2 and _wall_share(whole[2:, 2:], walls[1:-1, 1:-1]) >= 0.9
    if _wall_share(whole, walls) > 0.9 and not is_thick:
        return whole  # a wall one pixel thick, with no margin
    if not walls.any() or (maze := _maze_components(walls)) is None:
        return None
    per_row, per_column = maze.sum(axis=1), maze.sum(axis=0)
    is_long_row = per_row >= 0.5 * np.count_nonzero(per_column)
    is_long_column = per_column >= 0.5 * np.count_nonzero(per_row)
    if is_long_row.any() and is_long_column.any():
        box = _rectangle(is_long_row, is_long_column)
        share, left_out = _wall_share(box, walls), np.count_nonzero(maze & ~box)
        if share > _LEAST_WALL_SHARE and left_out < 0.1 * np.count_nonzero(maze):
            return _shrink_onto(box, walls) if share < 0.85 and left_out else box
    hull = _shrink_onto(morphology.convex_hull_image(maze, offset_coordinates=False) | maze, walls)
    return hull if hull.any() and _wall_share(hull, walls) > _LEAST_WALL_SHARE / 2 else None


def _shrink_onto(area: Mask, walls: Mask) -> Mask:
    """Erode an area while that puts more of its border on the walls, so that no route leads round the outside."""
    while True:
        smaller = area & ~_border(area)
        if not smaller.any() or _wall_share(smaller, walls) <= _wall_share(area, walls) + 0.01:
            return area
        area = smaller


def _maze_components(walls: Mask) -> Mask | None:
    """Return the component with the longest border, and the other parts of its outer wall, which gaps have cut off.

    Return None if they are a solid lump, or one of several shapes, as on a floor with obstacles.
    """
    labels = measure.label(walls)
    perimeters = np.bincount(labels[_border(walls)], minlength=labels.max() + 1)
    order = (np.argsort(-perimeters[1:], kind="stable")[:_MOST_COMPONENTS] + 1).tolist()
    slices = ndimage.find_objects(labels)
    boxes = {label: np.array([(axis.start, axis.stop) for axis in slices[label - 1]]) for label in order}
    chosen = order[:1]
    bounds = boxes.pop(order[0])
    while near := [label for label, box in boxes.items() if _is_part_of_maze(box, bounds)]:
        for box in map(boxes.pop, near):
            bounds = np.column_stack((np.minimum(bounds, box)[:, 0], np.maximum(bounds, box)[:, 1]))
        chosen += near
    size, areas = np.diff(bounds).ravel(), np.bincount(labels.ravel())
    for label, box in boxes.items():
        if (np.diff(box).ravel() > size / 3).all() and 0.05 < areas[label] / np.diff(box).prod() < 0.9:
            return None  # another large shape, which is neither a thin frame nor a solid bar
    return None if areas[chosen].sum() > 0.9 * size.prod() else np.isin(labels, chosen)


def _is_part_of_maze(box: Any, bounds: Any) -> bool:
    """Return whether a component is large, and overlaps the maze or is in line with it, unlike a letter or a bar."""
    size = bounds[:, 1] - bounds[:, 0]  # a bounding box has a row for each axis: where it starts and stops
    distance = np.maximum(box[:, 0] - bounds[:, 1], bounds[:, 0] - box[:, 1]).max()
    is_in_line = (np.abs(box - bounds).max(axis=1) <= 1 + size / 100).any()
    is_large = (box[:, 1] - box[:, 0]).max() > size.max() / 6
    return bool(is_large and (distance < 0 or (is_in_line and distance < size.max() / 3)))


def _find_frame(walls: Mask) -> Mask | None:
    """Return the outermost component, if it is a plain rectangular ring round others."""
    labels = measure.label(walls)
    slices = ndimage.find_objects(labels)
    if len(slices) < 2:
        return None
    ring: Mask = labels == 1 + int(np.argmax([walls[each].size for each in slices]))
    holes = measure.regionprops(measure.label(ndimage.binary_fill_holes(ring) & ~ring, connectivity=1))
    hole = max(holes, key=lambda each: each.area, default=None)
    return ring if hole and hole.extent > 0.95 and (walls & ~ring)[hole.slice].any() else None


def _rectangle(in_row: Any, in_column: Any) -> Mask:
    """Return the smallest rectangle that spans the rows and the columns which are set in these two arrays."""
    rows, columns = np.flatnonzero(in_row), np.flatnonzero(in_column)
    box = np.zeros((len(in_row), len(in_column)), dtype=bool)
    box[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] = True
    return box


def _wall_share(area: Mask, walls: Mask) -> float:
    """Return the share of an area's border that lies on walls."""
    return float(np.mean(walls[_border(area)]))


def _border(mask: Mask) -> Mask:
    padded = np.pad(mask, 1)
    return mask & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])
