"""This module thresholds a picture's colours into wall and floor, and finds green and red marks on it.

A picture may allow several answers, so each is offered as a segmentation. Green and red paint counts as floor: it
marks the start and the goal, or it is a route that somebody has drawn in.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import grey_closing, uniform_filter
from skimage import measure, morphology
from skimage.color import rgb2hsv

from sim_harness.mazes.grid import Mask
from sim_harness.mazes.image_io import Pixel, Raster

_Colours = NDArray[np.uint8]  # one or many, with red, green and blue on the last axis
_RED, _GREEN, _BLUE = range(3)
_NOISE = 32  # the most by which a pixel of the background may differ from it
_VIVID = 60  # by which green or red must outweigh the other two
_MOST_MARKS = 4


class Segmentation(NamedTuple):
    """A segmentation is one guess at which pixels are walls. In an inverted one, the darker colour is open."""

    walls: Mask
    green_marks: list[Pixel]
    red_marks: list[Pixel]
    notes: list[str]
    is_inverted: bool = False


def segmentations(colours: _Colours, inverted: bool | None) -> Iterator[Segmentation]:
    """Yield the plausible segmentations, the likeliest first. With `inverted` None, an inverted one is tried too."""
    lighter, darker = _main_colours(colours)
    painted, green, red = _find_paint(colours, [lighter, darker])
    notes = []
    if painted.any() and not (green and red):
        notes.append("green and red are taken as open floor; if they are walls, give --format image-plain")
    if not inverted:
        # The blur of paint on a dark wall is still wall.
        is_paint = painted & (np.maximum(colours[..., _RED], colours[..., _GREEN]) > 110)
        walls = _foreground(colours, lighter) & ~is_paint
        black = (_contrast(colours, darker) < 2 * _NOISE) & ~is_paint
        choices = [Segmentation(walls, green, red, notes)]
        # The floor may have many colours.
        if darker.max() < 2 * _NOISE and np.count_nonzero(walls & ~black) > 0.2 * np.count_nonzero(~black):
            note = "only what is black is taken as wall; if not, give --format image-plain"
            choices.insert(0 if np.mean(black) > 0.5 else 1, Segmentation(black, green, red, [note]))
        yield from choices
    sample = colours.reshape(-1, 3)[:: 1 + colours.size // 300_000]
    is_two_tone = np.mean(np.minimum(_contrast(sample, lighter), _contrast(sample, darker)) < _NOISE) > 0.75
    if inverted is None and is_two_tone:
        notes = [*notes, "the darker colour is taken as open; if the lighter is, give --format image"]
    elif not inverted:
        return
    is_paint = painted & (colours[..., _BLUE] < 150)
    yield Segmentation(_foreground(colours, darker) & ~is_paint, green, red, notes, is_inverted=True)


def _main_colours(colours: _Colours) -> list[_Colours]:
    """Return the commonest colour and the commonest of those unlike it, the lighter of the two first."""
    sample = colours.reshape(-1, 3)
    sample = sample[np.random.default_rng(0).integers(len(sample), size=200_000)]
    first = _commonest_colour(sample)
    contrast = _contrast(sample, first)
    unlike = sample[contrast > max(_NOISE, np.percentile(contrast, 99.5) / 3)]
    white_or_black = np.full(3, 255 if first.mean() < 128 else 0, dtype=np.uint8)
    second = _commonest_colour(unlike) if len(unlike) else white_or_black
    return sorted((first, second), key=lambda colour: float(colour @ (0.3, 0.6, 0.1)))[::-1]


def _commonest_colour(sample: _Colours) -> _Colours:
    bins = (sample // 32).astype(np.int64) @ (64, 8, 1)  # eight levels of each channel
    return np.asarray(np.median(sample[bins == np.bincount(bins).argmax()], axis=0), dtype=np.uint8)


def _contrast(colours: _Colours, reference: _Colours) -> NDArray[np.uint8]:
    """Return each pixel's largest difference from the reference colour in red, green or blue."""
    tables = [np.abs(np.arange(256) - int(level)).astype(np.uint8) for level in reference]
    return np.asarray(np.maximum.reduce([tables[channel][colours[..., channel]] for channel in range(3)]))


def _foreground(colours: _Colours, background: _Colours) -> Mask:
    """Return the pixels nearer to the walls' colour than to the background. The walls are most of what stands out."""
    contrast = _contrast(colours, background)
    counts = np.bincount(contrast.ravel(), minlength=256)[_NOISE:].cumsum()
    wall_contrast = _NOISE + int(np.searchsorted(counts, 0.75 * counts[-1]))
    return np.asarray(contrast > 0.45 * wall_contrast)


def _find_paint(colours: _Colours, main_colours: list[_Colours]) -> tuple[Mask, list[Pixel], list[Pixel]]:
    """Return all green and red paint with its blurred edge, the green marks, and the red marks."""
    painted = np.zeros(colours.shape[:2], dtype=bool)
    if _is_rainbow(colours):
        return painted, [], []
    marks = {}
    for channel in (_GREEN, _RED):
        dominance = _dominance(colours, channel)
        vivid = dominance > _VIVID
        is_wall_or_floor = any(_dominance(colour, channel) > _VIVID / 2 for colour in main_colours)
        if vivid.any() and not is_wall_or_floor:
            painted |= morphology.dilation(vivid, morphology.disk(2)) & (dominance > _VIVID / 6)
            marks[channel] = _mark_centres(vivid)
    return painted, marks.get(_GREEN, []), marks.get(_RED, [])


def _is_rainbow(colours: _Colours) -> bool:
    """Return whether much of the picture is vivid in half of all hues, so that green and red mean nothing."""
    stride = max(1, max(colours.shape) // 500)
    sample = colours[::stride, ::stride].reshape(-1, 3)
    vivid = sample[np.ptp(sample, axis=1) > _VIVID]
    if len(vivid) <= 0.03 * len(sample):
        return False
    hues = np.bincount((rgb2hsv(vivid)[:, 0] * 12).astype(int) % 12)
    return bool(np.count_nonzero(hues > len(vivid) / 30) >= 6)


def _dominance(colours: _Colours, channel: int) -> NDArray[np.int16]:
    """Return how far red or green outweighs the other two channels. Red counts less as it tends to orange or yellow."""
    red, green, blue = (colours[..., each].astype(np.int16) for each in range(3))
    if channel == _GREEN:
        return np.asarray(green - np.maximum(red, blue))
    return np.asarray(red - np.maximum(green, blue) - np.maximum(green - blue, 0))


def _mark_centres(vivid: Mask) -> list[Pixel]:
    """Return the centres of the largest blobs. The letters of a word count as one mark, and a long line as none."""
    if reach := max(vivid.shape) // 100:
        vivid = morphology.isotropic_dilation(vivid, reach)
    blobs = measure.regionprops(measure.label(vivid))
    largest = max(blob.area for blob in blobs)
    blobs = [blob for blob in blobs if 2 * blob.area >= largest]
    if len(blobs) > _MOST_MARKS or any(max(blob.image.shape) > max(vivid.shape) / 4 for blob in blobs):
        return []
    return [(round(blob.centroid[0]), round(blob.centroid[1])) for blob in blobs]


def correct_lighting(raster: Raster) -> Raster:
    """Even out the light on a photo, whose paper fades from side to side. Return any other image itself."""
    if min(raster.greys.shape) < 100 or np.count_nonzero(np.bincount(raster.greys.ravel())) < 64:
        return raster
    size = max(raster.greys.shape) // 16
    paper = grey_closing(raster.greys, size)
    dim, bright = np.percentile(paper[::8, ::8], (5, 95))
    histogram = np.histogram(paper[::8, ::8], 6, (dim, bright + 1))[0]
    changes_in_steps = histogram.min() < 0.03 * histogram.sum()  # as a drawing's background does
    is_grey = np.median(np.ptp(raster.colours[::8, ::8], axis=2)) < 2 * _NOISE
    if bright - dim < _NOISE or changes_in_steps or not is_grey:
        return raster
    gain = 255 / np.maximum(uniform_filter(paper, size // 2), 40, dtype=np.float32)
    colours = np.minimum(raster.colours * gain[..., None], 255).astype(np.uint8)
    return raster._replace(colours=colours, greys=np.minimum(raster.greys * gain, 255).astype(np.uint8))
