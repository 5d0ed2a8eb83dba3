"""This module tells a file's format from its content, and calls the reader for that format."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from node_daemon.protocol.errors import InputError
from sim_harness.mazes import image_io
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.readers import (
    edge_lists,
    graph_files,
    images,
    movingai,
    ros_maps,
    text_drawings,
    text_grids,
    wall_tables,
)
from sim_harness.mazes.saving import OWN_FORMAT_KEY, read_own_grid

Format = Literal[
    "micromouse-drawing",
    "micromouse-binary",
    "mms-numbers",
    "pyamaze",
    "movingai",
    "grid",
    "grid-inverted",
    "edge-list",
    "edge-list-header",
    "graphml",
    "nav2-route",
    "ros",
    "image",
    "image-inverted",
    "image-map",
    "image-plain",
]
_TEXT_READERS: dict[str, Callable[[list[str]], Maze]] = {
    "micromouse-drawing": partial(text_drawings.read_drawing, allow_gaps=True),
    "mms-numbers": wall_tables.read_numbers,
    "pyamaze": wall_tables.read_pyamaze,
    "movingai": movingai.read_movingai,
    "grid": partial(text_grids.read_text_grid, ones_open=False),
    "grid-inverted": partial(text_grids.read_text_grid, ones_open=True),
    "edge-list": partial(edge_lists.read_edge_list, has_header=False),
    "edge-list-header": partial(edge_lists.read_edge_list, has_header=True),
}
_DETECTORS = (  # the most particular first
    (movingai.is_movingai, movingai.read_movingai),
    (text_drawings.is_drawing, text_drawings.read_drawing),
    (wall_tables.is_pyamaze, wall_tables.read_pyamaze),
    (wall_tables.is_numbers, wall_tables.read_numbers),
    (text_grids.is_text_grid, text_grids.read_text_grid),
)
_MAP_IT = "let a robot map it there, as with slam_toolbox, save the map with map_saver_cli, and give its YAML"
_LIST_IT = "write its edges as a list, with the two nodes and the length on each line, or as GraphML"
# These files describe a robot's world but are no maze. Each has its signature, its name, and what to do instead.
_WORLDS = (
    (r"<sdf[\s>]", "a Gazebo world", _MAP_IT),
    (r"\A\s*#VRML_SIM", "a Webots world", _MAP_IT),
    (r'\bbitmap\s+"', "a Stage world", "give the picture that it names as its bitmap"),
    (r'"lifVersion"\s*:', "a LIF layout", _LIST_IT),
)


def decode_lines(data: bytes) -> list[str]:
    """Decode UTF-8, with or without a byte-order mark, and split it at any kind of line ending."""
    return re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace"))


def read_format(data: bytes, read_beside: Callable[[str], bytes], kind: Format | None) -> Maze:
    """Read a file in the format `kind`, or else in the one that it seems to have. `read_beside` reads its image."""
    if (kind or "").startswith("image") or (not kind and image_io.is_image(data)):
        return images.read_image(data, kind)
    if kind == "micromouse-binary" or (not kind and wall_tables.is_binary(data)):
        return wall_tables.read_binary(data)
    if b"\0" in data:
        advice = "save a text maze as UTF-8"
        raise InputError(f"this is not UTF-8 text, an image or a 256-byte binary maze; {advice}")
    lines = ["" if line.startswith("```") else line for line in decode_lines(data)]  # Markdown's fences
    text = "\n".join(lines)
    if not text.strip():
        raise InputError("the file is empty")
    for signature, name, advice in _WORLDS:
        if re.search(signature, text[:20_000]):
            raise InputError(f"this is {name}, which Waycairn does not read; {advice}")
    if kind in _TEXT_READERS:
        return _TEXT_READERS[kind](lines)
    if kind == "graphml" or (not kind and re.match(r"\s*<", text) and "<graphml" in text[:100_000]):
        return graph_files.read_graphml(data)
    if kind == "nav2-route" or (not kind and re.match(r'\s*\{\s*"', text)):
        return _read_json(text)
    if kind == "ros" or ros_maps.is_ros_map(lines):
        return ros_maps.read_ros_map(lines, read_beside)
    is_markup = re.match(r"\s*<([?!]|svg|html)", text)
    for detects, read in _DETECTORS:
        if not is_markup and detects(lines):
            return read(lines)
    if "\ufffd" in text:
        number = text[: text.index("\ufffd")].count("\n") + 1
        raise InputError(f"line {number} is not UTF-8; save the file as UTF-8")
    if not is_markup and edge_lists.is_edge_list(lines):
        return edge_lists.read_edge_list(lines)
    raise InputError(
        "this is not a micromouse drawing, nor a grid, map, image, table or graph that Waycairn reads; if it is meant "
        "to be one, name it with --format to learn what is wrong. Save another kind of graph as GraphML"
    )


def _read_json(text: str) -> Maze:
    """Read a grid that Waycairn has saved, or a Nav2 route graph."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON is damaged or cut short: {error}") from error
    if isinstance(document, dict) and OWN_FORMAT_KEY in document:
        return read_own_grid(document)
    if not isinstance(document, dict) or "features" not in document:
        advice = "write another graph as GraphML"
        raise InputError(f"of JSON, Waycairn reads Nav2 route graphs and grids; {advice}")
    return graph_files.read_route_graph(document)
