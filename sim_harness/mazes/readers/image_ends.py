"""Green and red in a picture: the marks of its ends, or a route that somebody has drawn in."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from skimage import measure, morphology
from skimage.color import rgb2hsv

from sim_harness.mazes.image_io import Spot

_VIVID = 60  # by which green or red must outweigh the other two
_MOST_MARKS = 4


def coloured_spots(
    colours: NDArray[np.uint8], taken: Sequence[NDArray[np.uint8]]
) -> tuple[NDArray[np.bool_], list[Spot], list[Spot]]:
    """All that is painted so, with its blurred edge, and the green and the red marks. `taken` are walls and page."""
    painted, spots = np.zeros(colours.shape[:2], dtype=bool), list[list[Spot]]()
    if _has_many_colours(colours):
        return painted, [], []
    for band in (1, 0):
        vivid = _lead(colours, band) > _VIVID
        if not vivid.any() or any(_lead(colour, band) > _VIVID / 2 for colour in taken):
            spots.append([])
            continue
        painted |= morphology.dilation(vivid, morphology.disk(2)) & (_lead(colours, band) > _VIVID / 6)
        spots.append(_marks_in(vivid))
    return painted, *spots  # type: ignore[return-value]


def _has_many_colours(colours: NDArray[np.uint8]) -> bool:
    """In a rainbow, green and red mean nothing."""
    stride = max(1, max(colours.shape) // 500)
    sample = colours[::stride, ::stride].reshape(-1, 3)
    sample = sample[np.ptp(sample, axis=1) > _VIVID]
    hues = (
        np.bincount((rgb2hsv(sample)[:, 0] * 12).astype(int) % 12, minlength=12)
        if len(sample)
        else np.zeros(12)
    )
    is_large = len(sample) > 0.03 * colours[::stride, ::stride, 0].size
    return bool(is_large and np.count_nonzero(hues > len(sample) / 30) >= 6)


def _lead(colours: NDArray[np.uint8], band: int) -> NDArray[np.int16]:
    """How far one of red and green outweighs the other two, less as the colour tends to orange or yellow."""
    own, other, blue = (colours[..., each].astype(np.int16) for each in (band, 1 - band, 2))
    return np.asarray(own - np.maximum(other, blue) - (np.maximum(other - blue, 0) if band == 0 else 0))


def _marks_in(vivid: NDArray[np.bool_]) -> list[Spot]:
    """The letters of a word count as one mark. A long line is none."""
    reach = max(vivid.shape) // 100
    blobs = measure.regionprops(
        measure.label(morphology.isotropic_dilation(vivid, reach) if reach else vivid)
    )
    largest = max(blob.area for blob in blobs)
    blobs = [blob for blob in blobs if 2 * blob.area >= largest]
    if len(blobs) > _MOST_MARKS or any(max(blob.image.shape) > max(vivid.shape) / 4 for blob in blobs):
        return []
    return [(round(blob.centroid[0]), round(blob.centroid[1])) for blob in blobs]
