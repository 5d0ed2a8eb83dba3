"""Telling a file's format from its content, and reading it."""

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
    micromouse,
    movingai,
    pyamaze,
    ros_maps,
    simulator_worlds,
    text_drawings,
    text_grids,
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
_READERS: dict[str, Callable[[list[str]], Maze]] = {
    "micromouse-drawing": partial(text_drawings.read_drawing, is_whole=True),
    "mms-numbers": micromouse.read_numbers,
    "pyamaze": pyamaze.read_pyamaze,
    "movingai": movingai.read_movingai,
    "grid": partial(text_grids.read_text_grid, ones_open=False),
    "grid-inverted": partial(text_grids.read_text_grid, ones_open=True),
    "edge-list": partial(edge_lists.read_edge_list, has_header=False),
    "edge-list-header": partial(edge_lists.read_edge_list, has_header=True),
}
_RECOGNISED = (  # the most particular first
    (movingai.is_movingai, movingai.read_movingai),
    (text_drawings.is_drawing, text_drawings.read_drawing),
    (pyamaze.is_pyamaze, pyamaze.read_pyamaze),
    (micromouse.is_numbers, micromouse.read_numbers),
    (text_grids.is_text_grid, text_grids.read_text_grid),
)


def lines_of(data: bytes) -> list[str]:
    return re.split(r"\r\n?|\n", data.decode("utf-8-sig", errors="replace"))


def read_format(data: bytes, read_beside: Callable[[str], bytes], kind: Format | None) -> Maze:
    """`kind` overrules the content. `read_beside` gives a file that this one names."""
    if kind.startswith("image") if kind else image_io.is_image(data):
        return images.read_image(data, kind)
    if kind == "micromouse-binary" if kind else micromouse.is_binary(data):
        return micromouse.read_binary(data)
    if b"\0" in data:
        raise InputError(
            "this is not UTF-8 text, an image or a 256-byte binary maze; save a text maze as UTF-8"
        )
    lines = ["" if line.startswith("```") else line for line in lines_of(data)]
    text = "\n".join(lines)
    if not text.strip():
        raise InputError("the file is empty")
    simulator_worlds.refuse_worlds(text)
    if kind in _READERS:
        return _READERS[kind](lines)
    if kind == "graphml" if kind else re.match(r"\s*<", text) and "<graphml" in text[:100_000]:
        return graph_files.read_graphml(data)
    if kind == "nav2-route" if kind else re.match(r'\s*\{\s*"', text):
        return _read_json(text)
    if kind == "ros" or ros_maps.is_ros_map(lines):
        return ros_maps.read_ros_map(lines, read_beside)
    is_markup = re.match(r"\s*<([?!]|svg|html)", text)
    for recognises, read in () if is_markup else _RECOGNISED:
        if recognises(lines):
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
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON is damaged or cut short: {error}") from error
    if isinstance(document, dict) and OWN_FORMAT_KEY in document:
        return read_own_grid(document)
    if not isinstance(document, dict) or "features" not in document:
        raise InputError(
            "of JSON, Waycairn reads Nav2 route graphs and grids; write another graph as GraphML"
        )
    return graph_files.read_route_graph(document)
