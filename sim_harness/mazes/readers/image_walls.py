"""Which of a picture's colours are walls. A picture may allow several answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import grey_closing, uniform_filter

from sim_harness.mazes.image_io import Mask, Pixels, Spot
from sim_harness.mazes.readers.image_ends import coloured_spots

_NOISE = 32  # the most by which a pixel of the page may differ from it


class Inking(NamedTuple):
    walls: Mask
    green: list[Spot]
    red: list[Spot]
    notes: list[str]
    is_inverted: bool = False
    """The darker colour is open."""


def inkings(colours: NDArray[np.uint8], inverted: bool | None) -> Iterator[Inking]:
    """The likeliest first. With `inverted` None, the darker colour is tried as open too."""
    lighter, darker = _two_colours(colours)
    painted, green, red = coloured_spots(colours, [lighter, darker])
    notes = []
    if painted.any() and not (green and red):
        notes.append("green and red are taken as open floor; if they are walls, give --format image-plain")
    if not inverted:
        # Not the paint's blur on a dark wall.
        is_paint = painted & (np.maximum(colours[..., 0], colours[..., 1]) > 110)
        ink = _ink_on(lighter, colours) & ~is_paint
        black = (_contrast(colours, darker) < 2 * _NOISE) & ~is_paint
        choices = [Inking(ink, green, red, notes)]
        # The floor may have many colours.
        if darker.max() < 2 * _NOISE and np.count_nonzero(ink & ~black) > 0.2 * np.count_nonzero(~black):
            note = "only what is black is taken as wall; if not, give --format image-plain"
            choices.insert(0 if np.mean(black) > 0.5 else 1, Inking(black, green, red, [note]))
        yield from choices
    sample = colours.reshape(-1, 3)[:: 1 + colours.size // 300_000]
    is_two_tone = np.mean(np.minimum(_contrast(sample, lighter), _contrast(sample, darker)) < _NOISE) > 0.75
    if inverted is None and is_two_tone:
        notes = [*notes, "the darker colour is taken as open; if the lighter is, give --format image"]
    elif not inverted:
        return
    is_paint = painted & (colours[..., 2] < 150)
    yield Inking(_ink_on(darker, colours) & ~is_paint, green, red, notes, is_inverted=True)


def _two_colours(colours: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The commonest colour, and the commonest of those unlike it. The lighter comes first."""

    def commonest(sample: NDArray[np.uint8]) -> NDArray[np.uint8]:
        bins = (sample // 32).astype(np.int64) @ (64, 8, 1)
        return np.asarray(np.median(sample[bins == np.bincount(bins).argmax()], axis=0), dtype=np.uint8)

    sample = colours.reshape(-1, 3)
    sample = sample[np.random.default_rng(0).integers(len(sample), size=200_000)]
    first = commonest(sample)
    contrast = _contrast(sample, first)
    unlike = sample[contrast > max(_NOISE, np.percentile(contrast, 99.5) / 3)]
    pair = (
        first,
        commonest(unlike) if len(unlike) else np.where(first.mean() < 128, 255, 0).repeat(3).astype(np.uint8),
    )
    darker, lighter = sorted(pair, key=lambda colour: float(colour @ (0.3, 0.6, 0.1)))
    return lighter, darker


def _contrast(colours: NDArray[np.uint8], page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The largest difference in red, green or blue."""
    differences = (
        np.abs(np.arange(256) - int(level)).astype(np.uint8)[colours[..., band]]
        for band, level in enumerate(page)
    )
    return np.asarray(np.maximum.reduce(list(differences)))


def _ink_on(page: NDArray[np.uint8], colours: NDArray[np.uint8]) -> Mask:
    """What is nearer to the walls' colour than to the page's. The walls are most of what stands out."""
    contrast = _contrast(colours, page)
    counts = np.bincount(contrast.ravel(), minlength=256)[_NOISE:].cumsum()
    walls = _NOISE + int(np.searchsorted(counts, 0.75 * counts[-1]))
    return np.asarray(contrast > 0.45 * walls)


def in_even_light(pixels: Pixels) -> Pixels:
    """A photo's paper fades from one side to the other, where a drawing's changes in steps or not at all."""
    if min(pixels.greys.shape) < 100 or np.count_nonzero(np.bincount(pixels.greys.ravel())) < 64:
        return pixels
    size = max(pixels.greys.shape) // 16
    paper = grey_closing(pixels.greys, size)
    dim, bright = np.percentile(paper[::8, ::8], (5, 95))
    shades = np.histogram(paper[::8, ::8], 6, (dim, bright + 1))[0]
    is_grey = np.median(np.ptp(pixels.colours[::8, ::8], axis=2)) < 2 * _NOISE
    if bright - dim < _NOISE or shades.min() < 0.03 * shades.sum() or not is_grey:
        return pixels
    gain = 255 / np.maximum(uniform_filter(paper, size // 2), 40, dtype=np.float32)
    colours, greys = (
        np.minimum(each, 255).astype(np.uint8)
        for each in (pixels.colours * gain[..., None], pixels.greys * gain)
    )
    return pixels._replace(colours=colours, greys=greys)
