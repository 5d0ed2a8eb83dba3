"""ROS occupancy maps: a YAML file and the picture that it names. Space that nobody has mapped is never free."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
)

from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.image_io import Pixels, read_pixels
from sim_harness.system.extras import needs

_UNKNOWN_GREY, _FREE_GREY = 205, 254  # as map savers write them
_LOSSY_SPREAD = 20
_KEY = re.compile(
    r"""(?:^\s*|[{,]\s*)["']?(image|resolution|origin|negate|free_thresh|occupied_thresh)["']?\s*:"""
)
_Share = Annotated[FiniteFloat, Field(ge=0, le=1)]
_Yaw = Annotated[
    float, AfterValidator(lambda yaw: yaw if math.isfinite(yaw) else 0.0)
]  # old savers write -nan


class _Settings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    image: str
    resolution: Annotated[FiniteFloat, Field(ge=1e-6)]
    origin: tuple[FiniteFloat, FiniteFloat, _Yaw]
    negate: bool
    occupied_thresh: _Share
    free_thresh: _Share
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())] = (
        "trinary"
    )


def is_ros_map(lines: list[str]) -> bool:
    keys = {key for line in lines[:200] for key in _KEY.findall(line[:1000])}
    return len(keys) > 2 or bool(keys & {"free_thresh", "occupied_thresh"})


def read_ros_map(lines: list[str], read_beside: Callable[[str], bytes]) -> Grid:
    settings = _read_settings("\n".join("" if line.startswith("%") else line.expandtabs() for line in lines))
    try:
        pixels = read_pixels(read_beside(settings.image))
    except InputError as error:
        raise InputError(f"its image {settings.image}: {error}") from error
    shades = np.arange(256)
    occupancy = (
        shades / 100 if settings.mode == "raw" else shades / 255 if settings.negate else 1 - shades / 255
    )
    is_wall = (occupancy >= settings.occupied_thresh) & (occupancy <= 1)
    is_free = (occupancy <= settings.free_thresh) & ~is_wall
    unknown = 255 - _UNKNOWN_GREY if settings.negate and settings.mode != "raw" else _UNKNOWN_GREY
    is_free &= abs(shades - unknown) > (_LOSSY_SPREAD if pixels.is_lossy else 0)
    frame = CoordinateFrame("metres", settings.resolution, settings.origin)
    return _map_of("ros", pixels, is_free, is_wall, frame)


def _read_settings(text: str) -> _Settings:
    with needs("reading a ROS map"):
        import yaml
    try:
        if len(text) > 65_536 or any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InputError("a map's YAML has at most 64 KiB and no aliases")
        document: Any = json.loads(json.dumps(yaml.safe_load(text), default=str))
        return _Settings.model_validate(document)
    except ValidationError as error:
        raise InputError(first_problem(error)) from error
    except (yaml.YAMLError, TypeError, RecursionError) as error:
        raise InputError(f"the YAML is damaged: {' '.join(str(error).split())}") from error


def is_saved_map(pixels: Pixels) -> bool:
    """Whether a picture has a map saver's grey for unknown space, beside walls and free space."""
    shares = np.bincount(pixels.greys[pixels.is_opaque], minlength=256) / pixels.greys.size
    if not (shares[:64].any() and shares[250:].any()):
        return False
    if shares[[0, _UNKNOWN_GREY, _FREE_GREY, 255]].sum() > 0.999 and shares[_UNKNOWN_GREY]:
        return True
    if not pixels.is_opaque.all() and not pixels.is_lossy and shares[_FREE_GREY] > 0.01:
        return True  # scale mode
    if shares[_UNKNOWN_GREY - 2 : _UNKNOWN_GREY + 3].sum() <= 0.01 or min(pixels.greys.shape) <= 2:
        return False
    grey = (pixels.colours.min(axis=2) >= _UNKNOWN_GREY - 2) & (pixels.greys <= _UNKNOWN_GREY + 2)
    return bool(
        np.mean(grey[:-2, :-2] & grey[2:, 2:] & grey[2:, :-2] & grey[:-2, 2:]) > 0.01
    )  # areas, not edges


def read_saved_map(pixels: Pixels) -> Grid:
    """A map saver's picture without its YAML. Places are pixels."""
    shades = np.arange(256)
    grid = _map_of(
        "image-map", pixels, shades > _UNKNOWN_GREY + _LOSSY_SPREAD, shades < 90, CoordinateFrame("top-left")
    )
    return replace(
        grid,
        notes=("it is taken as a robot's map, whose grey is unknown space; if not, give --format image",),
    )


def _map_of(
    kind: str, pixels: Pixels, is_free: NDArray[np.bool_], is_wall: NDArray[np.bool_], frame: CoordinateFrame
) -> Grid:
    """The two tables are by shade of grey."""
    free, wall = (table[pixels.greys] & pixels.is_opaque for table in (is_free, is_wall))
    if not free.any() and not pixels.is_opaque.all():
        raise InputError(
            "the map has no free space: what is transparent counts as unknown, so paint the floor white"
        )
    return replace(Grid.of_open_cells(kind, free, frame), wide=True, unknown=(~free & ~wall)[::-1].tobytes())
