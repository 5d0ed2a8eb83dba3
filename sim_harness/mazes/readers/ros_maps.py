"""A ROS occupancy map is a YAML file and the picture that it names. Space that nobody has mapped is never free."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, Mask
from sim_harness.mazes.image_io import Raster, read_raster
from sim_harness.system.extras import needs_extra

_UNKNOWN_GREY, _FREE_GREY = 205, 254  # as map savers write them
_LOSSY_SPREAD = 20
_KEY_NAMES = "image|resolution|origin|negate|free_thresh|occupied_thresh"
_KEY = re.compile(rf"""(?:^\s*|[{{,]\s*)["']?({_KEY_NAMES})["']?\s*:""")
_Share = Annotated[FiniteFloat, Field(ge=0, le=1)]
# Old map savers write -nan for the yaw.
_Yaw = Annotated[float, AfterValidator(lambda yaw: yaw if math.isfinite(yaw) else 0.0)]
_Mode = Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())]


class _Settings(BaseModel, coerce_numbers_to_str=True):
    image: str
    resolution: Annotated[FiniteFloat, Field(ge=1e-6)]
    origin: tuple[FiniteFloat, FiniteFloat, _Yaw]
    negate: bool
    occupied_thresh: _Share
    free_thresh: _Share
    mode: _Mode = "trinary"


def is_ros_map(lines: list[str]) -> bool:
    keys = {key for line in lines[:200] for key in _KEY.findall(line[:1000])}
    return len(keys) > 2 or bool(keys & {"free_thresh", "occupied_thresh"})


def read_ros_map(lines: list[str], read_beside: Callable[[str], bytes]) -> Grid:
    """Read a map from the lines of its YAML. `read_beside` returns the content of the image that they name."""
    settings = _read_settings("\n".join("" if line.startswith("%") else line.expandtabs() for line in lines))
    try:
        raster = read_raster(read_beside(settings.image))
    except InputError as error:
        raise InputError(f"its image {settings.image}: {error}") from error
    shades = np.arange(256)
    if settings.mode == "raw":
        occupancy, unknown_grey = shades / 100, _UNKNOWN_GREY
    elif settings.negate:
        occupancy, unknown_grey = shades / 255, 255 - _UNKNOWN_GREY
    else:
        occupancy, unknown_grey = 1 - shades / 255, _UNKNOWN_GREY
    is_wall = (occupancy >= settings.occupied_thresh) & (occupancy <= 1)
    is_free = (occupancy <= settings.free_thresh) & ~is_wall
    is_free &= abs(shades - unknown_grey) > (_LOSSY_SPREAD if raster.is_lossy else 0)
    frame = CoordinateFrame("metres", settings.resolution, settings.origin)
    return _build_map("ros", raster, is_free, is_wall, frame)


def _read_settings(text: str) -> _Settings:
    """Parse and check the YAML. Aliases are refused, since a small file could expand without bound."""
    with needs_extra("reading a ROS map"):
        import yaml
    try:
        if len(text) > 65_536 or any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InputError("a map's YAML has at most 64 KiB and no aliases")
        as_json = json.dumps(yaml.safe_load(text), default=str)  # turns YAML's dates and the like into text
        return _Settings.model_validate(json.loads(as_json))
    except ValidationError as error:
        raise InputError(first_problem(error)) from error
    except (yaml.YAMLError, TypeError, RecursionError) as error:
        raise InputError(f"the YAML is damaged: {' '.join(str(error).split())}") from error


def looks_like_ros_map(raster: Raster) -> bool:
    """Return whether a picture has a map saver's grey for unknown space, beside walls and free space."""
    shares = np.bincount(raster.greys[raster.is_opaque], minlength=256) / raster.greys.size  # of each grey
    if not (shares[:64].any() and shares[250:].any()):  # it lacks black walls or white floor
        return False
    if shares[[0, _UNKNOWN_GREY, _FREE_GREY, 255]].sum() > 0.999 and shares[_UNKNOWN_GREY]:
        return True
    if not raster.is_opaque.all() and not raster.is_lossy and shares[_FREE_GREY] > 0.01:
        return True  # in scale mode, unknown space is transparent
    # The picture may have been compressed or resized, so greys near the unknown one count too.
    if shares[_UNKNOWN_GREY - 2 : _UNKNOWN_GREY + 3].sum() <= 0.01 or min(raster.greys.shape) <= 2:
        return False
    # The grey must fill areas, and not only blur the edges of walls.
    grey = (raster.colours.min(axis=2) >= _UNKNOWN_GREY - 2) & (raster.greys <= _UNKNOWN_GREY + 2)
    return bool(np.mean(grey[:-2, :-2] & grey[2:, 2:] & grey[2:, :-2] & grey[:-2, 2:]) > 0.01)


def read_bare_ros_map(raster: Raster) -> Grid:
    """Read a map saver's picture without its YAML. Places are then pixels."""
    shades = np.arange(256)
    is_free, is_wall = shades > _UNKNOWN_GREY + _LOSSY_SPREAD, shades < 90
    grid = _build_map("image-map", raster, is_free, is_wall, CoordinateFrame("top-left"))
    note = "it is taken as a robot's map, whose grey is unknown space; if not, give --format image"
    return replace(grid, notes=(note,))


def _build_map(kind: str, raster: Raster, is_free: Mask, is_wall: Mask, frame: CoordinateFrame) -> Grid:
    """Build a map's grid. `is_free` and `is_wall` say what each of the 256 greys means; any other is unknown."""
    free = is_free[raster.greys] & raster.is_opaque
    wall = is_wall[raster.greys] & raster.is_opaque
    if not free.any() and not raster.is_opaque.all():
        reason = "what is transparent counts as unknown, so paint the floor white"
        raise InputError(f"the map has no free space: {reason}")
    return replace(Grid.of_open_cells(kind, free, frame), wide=True, unknown=(~free & ~wall)[::-1].tobytes())
