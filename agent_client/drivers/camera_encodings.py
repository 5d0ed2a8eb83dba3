"""This module finds each pixel's brightness in a sensor_msgs/Image, in the encodings that camera drivers give."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_client.drivers.interface import DriverError


class _Layout(NamedTuple):
    """A pixel has `channels` numbers of `depth_bytes` each. The one at `brightness` is its grey, luma or green."""

    channels: int
    brightness: int
    depth_bytes: int = 1
    planes: float = 1
    """The whole image is this many times as large as its first plane, if planes of colour follow that."""


_BAYER_ORDERS = ("rggb", "bggr", "gbrg", "grbg")
_LAYOUTS = {
    **dict.fromkeys(("mono8", "8uc1", *(f"bayer_{order}8" for order in _BAYER_ORDERS)), _Layout(1, 0)),
    **dict.fromkeys(("mono16", *(f"bayer_{order}16" for order in _BAYER_ORDERS)), _Layout(1, 0, 2)),
    **dict.fromkeys(("rgb8", "bgr8", "8uc3"), _Layout(3, 1)),
    **dict.fromkeys(("rgba8", "bgra8", "bgrx8", "8uc4"), _Layout(4, 1)),
    **dict.fromkeys(("argb8", "xrgb8"), _Layout(4, 2)),
    **dict.fromkeys(("rgb16", "bgr16"), _Layout(3, 1, 2)),
    **dict.fromkeys(("rgba16", "bgra16"), _Layout(4, 1, 2)),
    **dict.fromkeys(("yuv422", "uyvy"), _Layout(2, 1)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Layout(2, 0)),
    **dict.fromkeys(("nv12", "nv21"), _Layout(1, 0, planes=1.5)),
    "nv24": _Layout(1, 0, planes=3),
}


def brightness_of(image: Any) -> NDArray[Any]:
    """Return the brightness in rows and columns, without copying the image. Raise DriverError if it is no picture."""
    encoding, width, height, step = image.encoding.lower(), image.width, image.height, image.step
    if encoding not in _LAYOUTS:
        known = ", ".join(_LAYOUTS)
        raise DriverError(
            f"the camera's images are in the encoding {image.encoding!r}; set it to one of {known}"
        )
    channels, brightness, depth_bytes, planes = _LAYOUTS[encoding]
    data = memoryview(bytes(image.data) if isinstance(image.data, list) else image.data)
    if data.nbytes == step * height and step >= width * planes:
        step = int(step / planes)  # some drivers count the planes of colour into the step
    if min(width, height) < 1 or step < width * channels * depth_bytes or data.nbytes < step * height:
        raise DriverError(
            f"the camera's image of {data.nbytes} bytes, with {image.step} to a row, "
            f"does not hold {width}×{height} pixels of {image.encoding}"
        )
    number_type = np.dtype(f"u{depth_bytes}").newbyteorder(">" if image.is_bigendian else "<")
    strides = (step, channels * depth_bytes)
    pixels: NDArray[Any] = np.ndarray((height, width), number_type, data, brightness * depth_bytes, strides)
    if encoding.startswith("bayer"):
        return pixels[::2, ::2]  # these all have the same colour
    return pixels
