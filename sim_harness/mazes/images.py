"""Mazes as pictures, and ROS occupancy maps."""

import io
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from node_daemon.protocol.errors import InputError, first_problem
from sim_harness.extras import needs
from sim_harness.mazes.frames import Frame
from sim_harness.mazes.grid import EAST, NORTH, Grid, check_size

_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|II\*\0|MM\0\*|RIFF.{4}WEBP|P[1-6]\s+(#|\d+\s+\d)",
    re.DOTALL,
)
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_ENDS_KEY = "waycairn"
_UNKNOWN_GREY = 205


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def _greys(data: bytes) -> tuple[NDArray[np.uint8], dict[Any, Any]]:
    """Each pixel's mean of red, green and blue over white, top row first, and what else the file says."""
    with needs("reading an image"):
        from PIL import Image
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            check_size(*image.size)
            if image.mode.startswith("I"):
                return (np.asarray(image) >> 8).astype(np.uint8), image.info
            flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(flat.convert("RGB").convert("L", (1 / 3, 1 / 3, 1 / 3, 0))), image.info
    except Image.DecompressionBombError as error:
        raise InputError("the image is past the limit of 25 million cells or pixels") from error
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError("the image is damaged or cut short") from error


def read_image(data: bytes) -> tuple[Grid, dict[str, list[str]]]:
    """The maze, and its start and goal where the picture shows them."""
    greys, info = _greys(data)
    light, notes = greys >= 128, list[str]()
    ends: dict[str, list[str]] = {}
    if _ENDS_KEY in info:
        ends = {role: re.findall(rf"{role} (\d+,\d+)", info[_ENDS_KEY]) for role in ("start", "goal")}
    elif not light.all():
        rows, columns = (np.flatnonzero(~light.all(axis=axis)) for axis in (1, 0))
        top, bottom = 0, len(light) - 1
        if rows[0] and columns[0] and rows[-1] < bottom and columns[-1] < light.shape[1] - 1:
            top, bottom, inside = rows[0], rows[-1], np.zeros_like(light)
            inside[top : bottom + 1, columns[0] : columns[-1] + 1] = True
            light = light & inside
            notes.append("the light margin round the walls is taken as outside the maze")
        for role, row in (("start", top), ("goal", bottom)):
            gap = np.flatnonzero(light[row])
            if len(gap) and gap[-1] - gap[0] == len(gap) - 1:
                ends[role] = [f"{gap[len(gap) // 2]},{row}"]
    in_blocks = np.count_nonzero(light[1:, 1:] & light[1:, :-1] & light[:-1, 1:] & light[:-1, :-1])
    grid = Grid.of_open_cells("image", light, Frame("top-left"))
    return replace(grid, wide=bool(3 * in_blocks > np.count_nonzero(light)), notes=tuple(notes)), ends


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


class _RosMap(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str
    resolution: Annotated[float, Field(ge=1e-6)]
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: Annotated[float, Field(ge=0, le=1)]
    free_thresh: Annotated[float, Field(ge=0, le=1)]
    mode: Literal["trinary", "scale"] = "trinary"


def is_ros_map(lines: list[str]) -> bool:
    return any(re.match(r"\s*(image|resolution|free_thresh)\s*:", line) for line in lines[:200])


def read_ros_map(text: str, read_beside: Callable[[str], bytes]) -> Grid:
    with needs("reading a ROS map"):
        import yaml
    try:
        if len(text) > 65_536 or any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InputError("a map's YAML has at most 64 KiB and no aliases")
        settings = _RosMap.model_validate_json(json.dumps(yaml.safe_load(text), default=str))
    except ValidationError as error:
        raise InputError(first_problem(error)) from error
    except (yaml.YAMLError, TypeError, RecursionError) as error:
        raise InputError(f"the YAML is damaged: {' '.join(str(error).split())}") from error
    try:
        greys, _ = _greys(read_beside(settings.image))
    except InputError as error:
        raise InputError(f"its image {settings.image}: {error}") from error
    shades = np.arange(256) / 255
    is_free = (shades if settings.negate else 1 - shades) <= settings.free_thresh
    grid = Grid.of_open_cells("ros", is_free[greys], Frame("metres", settings.resolution, settings.origin))
    unknown = np.count_nonzero(greys == _UNKNOWN_GREY) if is_free[_UNKNOWN_GREY] else 0
    note = (
        f"{unknown:,} unknown pixels (grey 205) count as free, because free_thresh is {settings.free_thresh}"
    )
    return replace(grid, wide=True, notes=(note,) if unknown else ())
