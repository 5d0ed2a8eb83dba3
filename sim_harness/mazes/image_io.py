"""This module decodes an image file into arrays, and encodes a grid as a PNG."""

import io
import re
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, Mask, check_size, interleave
from sim_harness.system.extras import needs_extra

# These are the first bytes of each of the formats.
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|II\*\0|MM\0\*|RIFF.{4}WEBP|P[1-6]\s+(#|\d+\s+\d)",
    re.DOTALL,
)
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_ENDS_KEY = "waycairn"

Pixel = tuple[int, int]  # row and column


class Raster(NamedTuple):
    """A raster is a decoded image, with the top row first."""

    colours: NDArray[np.uint8]
    """The colours are indexed [row, column, channel], and lie on a background against which opaque pixels show."""
    greys: NDArray[np.uint8]
    """A pixel's grey is the mean of its red, green and blue."""
    is_opaque: Mask
    is_lossy: bool
    ends: str | None
    """`write_png` stores the starts and goals in the image as text, such as `start 1,5; goal 5,1`."""


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def read_raster(data: bytes) -> Raster:
    """Decode an image, turn it upright, and fill in what is transparent: with black behind light lines, else white."""
    with needs_extra("reading an image"):
        from PIL import Image, ImageOps
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), "r", _FORMATS)
            check_size(*image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16 bits of grey
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            layer = upright.convert("RGBA")
            is_opaque = np.asarray(layer.getchannel("A")) == 255
            is_light = is_opaque.any() and not is_opaque.all() and np.asarray(layer)[is_opaque].min() > 200
            background = Image.new("RGBA", layer.size, "black" if is_light else "white")
            flat = Image.alpha_composite(background, layer).convert("RGB")
            greys = np.asarray(flat.convert("L", (1 / 3, 1 / 3, 1 / 3, 0)))
            is_lossy = image.format in ("JPEG", "MPO", "WEBP")
            return Raster(np.asarray(flat), greys, is_opaque, is_lossy, image.info.get(_ENDS_KEY))
    except Image.DecompressionBombError as error:
        raise InputError("the image is past the limit of 25 million cells or pixels") from error
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        if is_image(data):
            raise InputError("the image is damaged or cut short") from error
        raise InputError("this is no image that Waycairn reads") from error


def write_png(grid: Grid) -> bytes:
    """Draw a grid with a pixel per cell or, where walls stand between cells, a pixel per cell, wall and post."""
    with needs_extra("writing an image"):
        from PIL import Image, PngImagePlugin
    scale = 1 if grid.solid else 2
    white = grid.open_cells
    if not grid.solid:
        check_size(2 * grid.width + 1, 2 * grid.height + 1)
        white = interleave(white, grid.side_array & NORTH, grid.side_array & EAST)
    ends = []
    for role, cells in (("start", grid.starts), ("goal", grid.goals)):
        for row, column in (divmod(cell, grid.width) for cell in cells):
            ends.append(f"{role} {(column + 1) * scale - 1},{len(white) - (row + 1) * scale}")
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text(_ENDS_KEY, "; ".join(ends))
    Image.fromarray(white[::-1]).save(file := io.BytesIO(), "PNG", pnginfo=metadata)
    return file.getvalue()
