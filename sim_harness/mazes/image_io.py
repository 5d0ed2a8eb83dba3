"""An image file as arrays, and a grid as a PNG."""

import io
import re
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import EAST, NORTH, Grid, check_size
from sim_harness.system.extras import needs

_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|II\*\0|MM\0\*|RIFF.{4}WEBP|P[1-6]\s+(#|\d+\s+\d)",
    re.DOTALL,
)
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_ENDS_KEY = "waycairn"

Mask = NDArray[np.bool_]
Spot = tuple[int, int]  # row and column


class Pixels(NamedTuple):
    """Top row first."""

    colours: NDArray[np.uint8]
    """[row, column, red green blue], over a page that shows what is opaque."""
    greys: NDArray[np.uint8]
    """The mean of the three."""
    is_opaque: NDArray[np.bool_]
    is_lossy: bool
    ends: str | None
    """What `write_png` noted."""


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def read_pixels(data: bytes) -> Pixels:
    with needs("reading an image"):
        from PIL import Image, ImageOps
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            check_size(*image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            layer = upright.convert("RGBA")
            is_opaque = np.asarray(layer.getchannel("A")) == 255
            is_white_ink = not is_opaque.all() and np.asarray(layer)[is_opaque].min(initial=255) > 200
            page = Image.new("RGBA", layer.size, "black" if is_white_ink and is_opaque.any() else "white")
            flat = Image.alpha_composite(page, layer).convert("RGB")
            greys = np.asarray(flat.convert("L", (1 / 3, 1 / 3, 1 / 3, 0)))
            is_lossy = image.format in ("JPEG", "MPO", "WEBP")
            return Pixels(np.asarray(flat), greys, is_opaque, is_lossy, image.info.get(_ENDS_KEY))
    except Image.DecompressionBombError as error:
        raise InputError("the image is past the limit of 25 million cells or pixels") from error
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        cause = (
            "the image is damaged or cut short" if is_image(data) else "this is no image that Waycairn reads"
        )
        raise InputError(cause) from error


def write_png(grid: Grid) -> bytes:
    """A pixel per cell, or where walls stand between cells, a pixel per cell, wall and post."""
    with needs("writing an image"):
        from PIL import Image, PngImagePlugin
    scale = 1 if grid.solid else 2
    if grid.solid:
        light = grid.open_cells
    else:
        check_size(2 * grid.width + 1, 2 * grid.height + 1)
        sides = np.frombuffer(grid.sides, dtype=np.uint8).reshape(grid.height, grid.width)
        light = np.zeros((2 * grid.height + 1, 2 * grid.width + 1), dtype=bool)
        light[1::2, 1::2], light[2::2, 1::2], light[1::2, 2::2] = True, sides & NORTH, sides & EAST
    ends = [
        f"{role} {cell % grid.width * scale + scale - 1},{len(light) - (cell // grid.width + 1) * scale}"
        for role, cells in (("start", grid.starts), ("goal", grid.goals))
        for cell in cells
    ]
    notes, file = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text(_ENDS_KEY, "; ".join(ends))
    Image.fromarray(light[::-1]).save(file, "PNG", pnginfo=notes)
    return file.getvalue()
