"""A camera reads the ArUco markers on a site's labels, with OpenCV. docs/reference/labels.md describes them.

A missed label costs little, since the next picture comes soon. A label that is taken for another misleads the robot.
So no bit of a marker is corrected, and one that OpenCV has found counts only if all of it is in plain sight.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from agent_client.drivers.camera_encodings import brightness_of
from agent_client.drivers.interface import DriverError
from node_daemon.protocol.site import RobotBundle

_PICTURE_PIXELS = 240  # along the longer side. Shrunk to this, a blurred edge is sharp enough for OpenCV
_LEAST_SIDE_SHARE = 1 / 12  # of the picture's longer side
_LEAST_ASPECT = 0.7  # a square that is seen at 45 degrees is this much shorter than it is wide
_MARKER_CELLS = 7  # along a side, with the black border
_CELL_PIXELS = 6
_LEAST_CONTRAST = (
    0.2  # between a marker's darkest white and its lightest black, as a share of its whole range
)

_aruco: Any = cv2.aruco  # its functions differ from release to release


class LabelReader:
    """A reader gives the name of the node whose label is near the robot. It keeps nothing between pictures."""

    def __init__(self, bundle: RobotBundle) -> None:
        self._tags = bundle.tag_table()
        self._names = {node.eui64: node.tags[0] for node in bundle.nodes if node.tags}
        self._detect, self._draw = _aruco_functions()

    def read(self, image: Any) -> str | None:
        """Read anything that has the fields of a sensor_msgs/Image. Raise DriverError if they make no picture."""
        return self._read_brightness(brightness_of(image))

    def read_compressed(self, data: Any) -> str | None:
        """Read the `data` of a sensor_msgs/CompressedImage. Raise DriverError if it is no picture."""
        octets = np.frombuffer(bytes(data), np.uint8)
        picture = None
        with suppress(cv2.error):
            picture = cv2.imdecode(octets, cv2.IMREAD_REDUCED_GRAYSCALE_2 | cv2.IMREAD_ANYDEPTH)
        if picture is None:
            raise DriverError(f"the camera's compressed image of {octets.size} bytes is no whole JPEG or PNG")
        return self._read_brightness(picture)

    def _read_brightness(self, brightness: NDArray[Any]) -> str | None:
        """Return the name on the label that is nearest to the middle of the picture."""
        picture = _shrink(brightness)
        outlines, numbers, _ = self._detect(picture)
        if numbers is None:
            return None
        middle = np.array(picture.shape[::-1]) / 2
        seen = []
        for outline, number in zip(outlines, numbers.ravel().tolist(), strict=True):
            corners = outline.reshape(4, 2)
            node = self._tags.find(str(number))
            if node and _is_near(corners, picture) and _is_whole(corners, picture, self._draw(number)):
                seen.append((np.linalg.norm(corners.mean(axis=0) - middle), self._names[node]))
        return min(seen)[1] if seen else None


def _aruco_functions() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return one function that finds the markers in a picture, and one that draws a marker with a pixel a cell."""
    dictionary = _aruco.getPredefinedDictionary(_aruco.DICT_5X5_1000)
    if hasattr(_aruco, "ArucoDetector"):
        settings = _strict(_aruco.DetectorParameters())
        detect, draw = _aruco.ArucoDetector(dictionary, settings).detectMarkers, _aruco.generateImageMarker
    else:  # Ubuntu 22.04 and 24.04 have OpenCV from before 4.7
        settings = _strict(_aruco.DetectorParameters_create())
        detect = partial(_aruco.detectMarkers, dictionary=dictionary, parameters=settings)
        draw = _aruco.drawMarker
    return detect, lambda number: draw(dictionary, number, _MARKER_CELLS)


def _strict(settings: Any) -> Any:
    settings.errorCorrectionRate = 0
    settings.minMarkerPerimeterRate = 3 * _LEAST_SIDE_SHARE  # saves the time for specks on the floor
    settings.minDistanceToBorder = 1
    settings.adaptiveThreshWinSizeMin = 13  # a window must be wider than a blurred edge
    settings.adaptiveThreshWinSizeMax = 53
    settings.adaptiveThreshWinSizeStep = 20
    settings.perspectiveRemovePixelPerCell = _CELL_PIXELS
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.34  # blur leaves only a cell's middle pure
    return settings


def _shrink(brightness: NDArray[Any]) -> NDArray[Any]:
    """Return a small picture of 8 bits with full contrast. Skipping pixels first keeps a large one cheap."""
    stride = max(1, max(brightness.shape) // (2 * _PICTURE_PIXELS))
    sampled = brightness[::stride, ::stride].astype(np.float32)
    scale = _PICTURE_PIXELS / max(sampled.shape)
    height, width = (max(1, round(side * scale)) for side in sampled.shape)
    small = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def _is_near(corners: NDArray[Any], picture: NDArray[Any]) -> bool:
    """Tell whether a marker is large, and seen from above. One far down the corridor looks small or flat."""
    top_left, top_right, bottom_right, bottom_left = corners
    across = (top_right - top_left + bottom_right - bottom_left) / 2
    down = (bottom_left - top_left + bottom_right - top_right) / 2
    longest, shortest = np.linalg.svd([across, down], compute_uv=False)
    return bool(shortest >= _LEAST_ASPECT * longest and shortest >= _LEAST_SIDE_SHARE * max(picture.shape))


def _is_whole(corners: NDArray[Any], picture: NDArray[Any], marker: NDArray[Any]) -> bool:
    """Tell whether each white cell of the marker and its margin is clearly lighter than each black cell.

    OpenCV rounds every grey to black or white, and so now and then finds a marker in a speckled floor tile.
    """
    is_white = np.pad(marker > 0, 1, constant_values=True)
    cells = len(is_white)
    square = np.array([(1, 1), (cells - 1, 1), (cells - 1, cells - 1), (1, cells - 1)], np.float32)
    transform = cv2.getPerspectiveTransform(corners, square * _CELL_PIXELS - 0.5)
    size = cells * _CELL_PIXELS
    upright = cv2.warpPerspective(picture, transform, (size, size), borderMode=cv2.BORDER_REPLICATE)
    middles = upright.reshape(cells, _CELL_PIXELS, cells, _CELL_PIXELS)[:, 2:-2, :, 2:-2].mean(axis=(1, 3))
    gap = middles[is_white].min() - middles[~is_white].max()
    return bool(gap > _LEAST_CONTRAST * np.ptp(middles))
