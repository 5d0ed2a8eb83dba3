"""A plan of where the boards go: a table that `waycairn fleet init` reads, and a picture."""

import csv
import io
import math
import re
from itertools import dropwhile
from pathlib import Path

from deploy.fleet.site.inventory import Placement
from node_daemon.protocol.errors import InputError
from sim_harness.drawing.shapes import INK, Disc, Label, Picture, Point, Stroke
from sim_harness.mazes.layout import Layout, Maze, NodePlacement
from sim_harness.mazes.readers.delimited_rows import Row, split_rows
from sim_harness.mazes.readers.formats import lines_of
from sim_harness.system.spreadsheets import csv_cell
from sim_harness.viewer.floor import floor_of

_COLOURS = {"": "#0072b2", "start": INK, "goal": "#009e73"}
_MAX_SPREAD = 1000  # past this many nodes, numbers stay where they fall


def role_of(layout: Layout, node: int) -> str:
    return " ".join(role for role, ends in (("start", layout.starts), ("goal", layout.goals)) if node in ends)


def plan_table(maze: Maze, layout: Layout) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["node", "place", "exits", "role"])
    for node, cell in enumerate(layout.cell):
        writer.writerow(
            [
                node + 1,
                csv_cell(maze.place(cell)),
                " ".join(map(str, layout.labels(node))),
                role_of(layout, node),
            ]
        )
    return text.getvalue().encode()


def read_plan(path: Path) -> list[Placement]:
    """By rising number, or in the table's order if it has no column `node`."""
    try:
        return _placements(split_rows(lines_of(path.read_bytes())))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _placements(rows: list[Row]) -> list[Placement]:
    header, *rows = list(dropwhile(lambda row: "place" not in map(str.lower, row[1]), rows)) or [(1, [])]
    columns, placements = [name.lower() for name in header[1]], dict[str, Placement]()
    lines = dict[int, int]()  # of each node
    for line, fields in (row for row in rows if not row[1][0].startswith("# ")):
        facts = dict(zip(columns, fields, strict=False))
        place, role = facts.get("place", "").removeprefix("'"), facts.get("role", "").lower()
        if not place or place in placements or len(fields) > len(columns):
            raise InputError(f"line {line}: expected a place of its own, under the heading `place`")
        if re.fullmatch(r"#(NAME\?|[A-Z/0]+!|N/A)|Err:\d+", place):
            raise InputError(
                f"line {line}: a spreadsheet has turned the place into {place}; type it with a ' in front"
            )
        if set(role.split()) - {"start", "goal"}:
            raise InputError(f"line {line}: a role is start, goal, both or nothing")
        number = None
        if "node" in columns:
            if not (match := re.fullmatch(r"[nN]?0*([1-9]\d{0,8})([.,]0+)?", facts.get("node", ""))):
                raise InputError(
                    f"line {line}: expected the board's number, from 1, under the heading `node`"
                )
            number = int(match[1])
            if lines.setdefault(number, line) != line:
                raise InputError(f"lines {lines[number]} and {line} are both for node {number}")
        placements[place] = Placement(place, role, number)
    if not placements:
        raise InputError("the plan lists nothing under a heading `place`")
    return sorted(placements.values(), key=lambda each: each.number or 0)


def plan_picture(maze: Maze, layout: Layout, placement: NodePlacement) -> Picture:
    floor = floor_of(maze, placement)
    picture = Picture.round(floor.outline, 1.5 * floor.unit)
    picture.title = f"{len(layout):,} boards. The start is black and the goal green."
    picture.shapes += floor.shapes()
    size = min(
        max(picture.width, picture.height) / 55, 0.42 * floor.unit if len(layout) > 150 else 0.6 * floor.unit
    )
    for node, cell in enumerate(layout.cell):
        ways = (floor.way(maze.place(cell), label) for label in layout.labels(node))
        picture.shapes += [Stroke(way, "#9fd0f0", size / 3) for way in ways if way]
    taken: list[Point] = []
    for node in sorted(range(len(layout)), key=lambda node: not role_of(layout, node)):
        if point := floor.point(maze.place(layout.cell[node])):
            colour, number = _COLOURS[role_of(layout, node).partition(" ")[0]], str(node + 1)
            shown = _clear_of(taken, point, size) if len(layout) <= _MAX_SPREAD else point
            if shown != point:
                picture.shapes += [Stroke([point, shown], colour, size / 6), Disc(point, size / 4, colour)]
            point = shown
            picture.shapes += [
                Disc(point, size, colour),
                Label(point, number, size * min(1.3, 2.7 / len(number)), "#ffffff"),
            ]
    return picture


def _clear_of(taken: list[Point], point: Point, radius: float) -> Point:
    """The nearest spot, on a spiral, where a number hides no other. It is added to `taken`."""
    nearby = [other for other in taken if math.dist(other, point) < 9 * radius]
    for turn in range(40):
        reach = radius * (1.5 + turn / 8) if turn else 0
        spot = point[0] + reach * math.cos(2.4 * turn), point[1] + reach * math.sin(2.4 * turn)
        if all(math.dist(other, spot) >= 1.9 * radius for other in nearby):
            break
    taken.append(spot)
    return spot
