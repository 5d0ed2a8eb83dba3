"""Mazes kept as tables: edge lists and pyamaze's CSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.frames import Frame
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import Grid, check_size
from sim_harness.mazes.wall_lists import from_walls

Row = tuple[int, list[str]]  # its line's number, and its fields
_PYAMAZE = {"cell", "n", "e", "s", "w"}
_COLUMN_NAMES = (
    {"source", "from", "start", "startid", "src", "u", "node1"},
    {"target", "to", "end", "endid", "dst", "v", "node2"},
    {"length", "weight", "distance", "dist", "cost", "len"},
)


def split_rows(lines: list[str]) -> list[Row]:
    """Split by whichever of semicolon, tab and comma most lines hold, or else by spaces. `#` starts a comment."""
    written = [
        (number, line.rstrip().lstrip(" "))
        for number, line in enumerate(lines, 1)
        if line.strip()[:1] not in ("", "#")
    ]
    delimiter = next(
        (each for each in ";\t," if 2 * sum(each in line for _, line in written) > len(written)), " "
    )
    for number, line in enumerate(lines, 1):
        if written and number > written[0][0] and re.match(r"\s*#[^\s#]", line) and delimiter in line.strip():
            raise InputError(
                f"line {number} may be a comment or a row; put a space after the #, or quote the field"
            )
    rows = []
    for number, line in written:
        try:
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(f"line {number}: its quotes are not paired") from error
        fields = [normalize("NFC", field.strip()) for field in fields]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            rows.append((number, fields))
    return rows


def is_pyamaze(rows: list[Row]) -> bool:
    return any({field.lower() for field in fields} >= _PYAMAZE for _, fields in rows[:20])


def read_pyamaze(rows: list[Row]) -> Grid:
    top = next(
        index for index, (_, fields) in enumerate(rows) if {field.lower() for field in fields} >= _PYAMAZE
    )
    header = [field.lower() for field in rows[top][1]]
    walls, lines = dict[tuple[int, int], int](), dict[tuple[int, int], int]()
    for number, fields in rows[top + 1 :]:
        facts = dict(zip(header, fields, strict=False))
        cell = re.fullmatch(r"\(?\s*([1-9]\d{0,8})\s*,\s*([1-9]\d{0,8})\s*\)?", facts.get("cell", ""))
        if (
            len(fields) > len(header)
            or not cell
            or any(facts.get(side) not in ("0", "1", "0.0", "1.0") for side in "nesw")
        ):
            raise InputError(
                f'line {number}: expected a cell such as "(1, 1)", and 0 or 1 for each of E, W, N and S'
            )
        place, bits = (
            (int(cell[1]), int(cell[2])),
            sum((facts[side][0] == "0") << way for way, side in enumerate("nesw")),
        )
        if walls.setdefault(place, bits) != bits:
            raise InputError(
                f"lines {lines[place]} and {number} give cell {place[0]},{place[1]} different walls"
            )
        lines[place] = number
    if not walls:
        raise InputError("the table has no cells; is the file cut short?")
    height, width = map(max, zip(*walls, strict=True))
    check_size(width, height)
    if len(walls) < width * height:
        raise InputError(
            f"only {len(walls)} of the {height}x{width} cells have a line; is the file cut short?"
        )
    table = np.zeros((height, width), dtype=np.uint8)
    for (row, column), bits in walls.items():
        table[height - row, column - 1] = bits
    numbers = {(column - 1, height - row): number for (row, column), number in lines.items()}
    grid = from_walls("pyamaze", table, numbers, Frame("row-column"))
    return replace(grid, starts=(width - 1,), goals=((height - 1) * width,))


def is_edge_list(rows: list[Row]) -> bool:
    return 2 * sum(len(fields) in (2, 3) for _, fields in rows) > len(rows) or _header(rows) is not None


def _header(rows: list[Row]) -> tuple[int, list[int]] | None:
    """Its row, and the columns of the two ends and of the length, if it has one."""
    for index, (_, fields) in enumerate(rows[:20]):
        words = [re.sub(r"[\s_]|\(.*\)", "", field.lower()) for field in fields]
        found = [
            next((column for column, word in enumerate(words) if word in names), -1)
            for names in _COLUMN_NAMES
        ]
        if min(found[:2]) >= 0 and (index == 0 or len(rows[0][1]) != len(fields)):
            if found[2] < 0 and len(fields) > 2:
                raise InputError(
                    f"line {rows[index][0]}: no column is called length; rename or remove the others"
                )
            return index, [column for column in found if column >= 0]
    return None


def read_edge_list(rows: list[Row]) -> Graph:
    if header := _header(rows):
        width, columns, rows = len(rows[header[0]][1]), header[1], rows[header[0] + 1 :]
    else:
        width = len(rows[len(rows) // 2][1])
        columns = list(range(min(width, 3)))
        numbered = [all(field.isdecimal() for field in fields[:2]) for _, fields in rows]
        if len(rows) > 2 and not numbered[0] and all(numbered[1:]):
            raise InputError(
                f"line {rows[0][0]} may be a header or an edge; call its columns source and target, or remove it"
            )
    edges = list(_edges(rows, width, columns))
    graph = Graph.build("edge-list", {name: None for edge in edges for name in edge[:2]}, edges)
    spellings: dict[str, str] = {}
    for name in graph.names:  # names are not declared here, so a slip of the finger makes a new node
        if (twin := spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            return replace(graph, notes=(f"{twin!r} and {name!r} look alike, and are taken as two nodes",))
    return graph


def _edges(rows: list[Row], width: int, columns: list[int]) -> Iterator[tuple[str, str, float | None]]:
    for number, fields in rows:
        if (
            not max(*columns, 1) < len(fields) <= width
            or len(columns) < 2
            or not all(fields[column] for column in columns)
        ):
            raise InputError(
                f"line {number}: expected {max(width, 2)} filled fields, and found {sum(map(bool, fields))}"
            )
        one, other, *length = (fields[column] for column in columns)
        if length and re.fullmatch(r"[1-9]\d{0,2},\d{3}", length[0]):
            raise InputError(
                f"line {number}: the comma in {length[0]} may mark decimals or thousands; use a point"
            )
        try:
            yield one, other, float(length[0].replace(",", ".")) if length else None
        except ValueError:
            raise InputError(f"line {number}: the length {length[0][:40]!r} is not a number") from None
