"""This module reads the maps of the MovingAI benchmarks, and their scenarios, which list starts and goals."""

import re
from pathlib import PureWindowsPath

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.coordinates import CoordinateFrame
from sim_harness.mazes.grid import Grid, check_size

_OPEN, _BLOCKED = b".GSgs", b"@OTWotw"
_SCENARIO_ROW = re.compile(r"\d+[\s,;]+(.+?)" + r"[\s,;]+(\d{1,9})" * 6 + r"[\s,;]+[\d.,eE+]+")


class OtherMapError(InputError):
    """A scenario's row is not for the map at hand."""


def is_movingai(lines: list[str]) -> bool:
    head = [line.strip().lower() for line in lines[:20]]
    return "map" in head and any("height" in line for line in head)


def read_movingai(lines: list[str]) -> Grid:
    """Read a header with the height and the width, the line `map`, and then a character for each cell."""
    top = next((index for index, line in enumerate(lines) if line.strip().lower() == "map"), 0)
    header = dict(re.findall(r"(?m)^\s*(height|width)\s+([1-9]\d{0,17})\s*$", "\n".join(lines[:top]).lower()))
    if len(header) < 2:
        raise InputError("the lines above `map` must give a height and a width")
    height, width = int(header["height"]), int(header["width"])
    check_size(width, height)
    body = enumerate(lines[top + 1 :], top + 2)
    rows = [(number, line.strip().encode()) for number, line in body if line.strip()]
    for number, row in rows[:height]:
        if unknown := row.translate(None, _OPEN + _BLOCKED).decode():
            raise InputError(f"line {number}: {unknown[0]!r} is no kind of terrain; use . G S @ O T W")
        if len(row) != width:
            raise InputError(f"line {number}: {len(row)} cells, but the map is {width} wide")
    if len(rows) < height:
        raise InputError(f"the map is {height} high and has {len(rows)} rows; is the file cut short?")
    for number, row in rows[height:]:
        if not row.translate(None, _OPEN + _BLOCKED):
            raise InputError(f"line {number}: the map has more rows than its height, {height}")
    terrain = np.frombuffer(b"".join(row for _, row in rows[:height]), dtype=np.uint8).reshape(height, width)
    return Grid.of_open_cells("movingai", np.isin(terrain, list(_OPEN)), CoordinateFrame("top-left"))


def scenario_rows(lines: list[str]) -> list[tuple[int, str]]:
    """Return a scenario's rows, each with its line's number, without a spreadsheet's quotes and empty cells."""
    rows = [(number, line.replace('"', "").strip(" \t,;")) for number, line in enumerate(lines, 1)]
    return [(number, row) for number, row in rows if row and not row.lower().startswith("version")]


def read_scenario(rows: list[tuple[int, str]], row: int, map_name: str, size: object) -> tuple[str, str]:
    """Return the start and the goal of a row, counted from 1. It must be for this map and its (width, height)."""
    if not 1 <= row <= len(rows):
        raise InputError(f"it has rows 1 to {len(rows)}, and no row {row}")
    number, line = rows[row - 1]
    if not (match := _SCENARIO_ROW.fullmatch(line)):
        columns = "bucket, map, width, height, start x and y, goal x and y, length"
        raise InputError(f"line {number}: expected {columns}")
    name, width, height, start_x, start_y, goal_x, goal_y = match.groups()
    has_same_name = PureWindowsPath(name).stem.lower() == PureWindowsPath(map_name).stem.lower()
    if not has_same_name or (int(width), int(height)) != size:
        raise OtherMapError(f"line {number} is for another map: {name}, {width}x{height}")
    return f"{start_x},{start_y}", f"{goal_x},{goal_y}"
