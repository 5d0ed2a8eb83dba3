"""A plan shows where the boards go, as a table that `waycairn fleet init` reads and as a picture."""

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
from sim_harness.mazes.readers.formats import decode_lines
from sim_harness.system.spreadsheets import csv_cell
from sim_harness.viewer.floor import floor_of

_COLOURS = {"": "#0072b2", "start": INK, "start goal": INK, "goal": "#009e73"}
_MAX_SPREAD = 1000  # past this many nodes, numbers stay where they fall, even if they overlap
_GOLDEN_ANGLE_RAD = 2.4


def placements_of(maze: Maze, layout: Layout) -> list[Placement]:
    return [Placement(maze.place(cell), _role_of(layout, node)) for node, cell in enumerate(layout.cell)]


def _role_of(layout: Layout, node: int) -> str:
    return " ".join(role for role, ends in (("start", layout.starts), ("goal", layout.goals)) if node in ends)


def plan_table(maze: Maze, layout: Layout) -> bytes:
    """Return the plan as CSV, with a row for each board."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["node", "place", "exits", "role"])
    for node, placement in enumerate(placements_of(maze, layout)):
        exits = " ".join(map(str, layout.labels(node)))
        writer.writerow([node + 1, csv_cell(placement.place), exits, placement.role])
    return text.getvalue().encode()


def read_plan(path: Path) -> list[Placement]:
    """Read a plan's table. The result is in the order of its column `node`, or of its rows if it has none."""
    try:
        return _parse_plan(split_rows(decode_lines(path.read_bytes())))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_plan(rows: list[Row]) -> list[Placement]:
    """Parse the rows below the header, which is the first row that has a field `place`."""
    rows = list(dropwhile(lambda row: "place" not in map(str.lower, row[1]), rows))
    columns = [name.lower() for name in rows[0][1]] if rows else []
    placements: dict[str, Placement] = {}
    line_of_number: dict[int, int] = {}
    for line, fields in rows[1:]:
        if fields[0].startswith("# "):
            continue
        cells = dict(zip(columns, fields, strict=False))
        place = cells.get("place", "").removeprefix("'")
        role = cells.get("role", "").lower()
        if not place or place in placements or len(fields) > len(columns):
            raise InputError(f"line {line}: expected a place of its own, under the heading `place`")
        if re.fullmatch(r"#(NAME\?|[A-Z/0]+!|N/A)|Err:\d+", place):
            reason = f"a spreadsheet has turned the place into {place}; type it with a ' in front"
            raise InputError(f"line {line}: {reason}")
        if set(role.split()) - {"start", "goal"}:
            raise InputError(f"line {line}: a role is start, goal, both or nothing")
        number = _parse_number(cells.get("node", ""), line) if "node" in columns else None
        if number and line_of_number.setdefault(number, line) != line:
            raise InputError(f"lines {line_of_number[number]} and {line} are both for node {number}")
        placements[place] = Placement(place, role, number)
    if not placements:
        raise InputError("the plan lists nothing under a heading `place`")
    return sorted(placements.values(), key=lambda each: each.number or 0)


def _parse_number(text: str, line: int) -> int:
    """Parse a board's number, which may be written as 7, n07 or, by a spreadsheet, 7.0."""
    if match := re.fullmatch(r"[nN]?0*([1-9]\d{0,8})([.,]0+)?", text):
        return int(match[1])
    raise InputError(f"line {line}: expected the board's number, from 1, under the heading `node`")


def plan_picture(maze: Maze, layout: Layout, placement: NodePlacement) -> Picture:
    """Draw the maze with its passages, and a numbered disc for each board."""
    floor = floor_of(maze, placement)
    picture = Picture.round(floor.outline, 1.5 * floor.unit)
    picture.title = f"{len(layout):,} boards. The start is black and the goal green. Robots start facing up."
    picture.shapes += floor.shapes()
    largest_radius = (0.42 if len(layout) > 150 else 0.6) * floor.unit
    radius = min(max(picture.width, picture.height) / 55, largest_radius)
    for node, cell in enumerate(layout.cell):
        passages = (floor.exit_path(maze.place(cell), label) for label in layout.labels(node))
        picture.shapes += [Stroke(each.points, "#9fd0f0", radius / 3) for each in passages if each]
    spots: list[Point] = []
    # The start and the goal come first, so that their discs are not the ones that move aside.
    for node in sorted(range(len(layout)), key=lambda node: not _role_of(layout, node)):
        if point := floor.point(maze.place(layout.cell[node])):
            colour, number = _COLOURS[_role_of(layout, node)], str(node + 1)
            spot = _free_spot(point, radius, spots) if len(layout) <= _MAX_SPREAD else point
            spots.append(spot)
            if spot != point:
                picture.shapes += [Stroke([point, spot], colour, radius / 6), Disc(point, radius / 4, colour)]
            font_size = radius * min(1.3, 2.7 / len(number))
            picture.shapes += [Disc(spot, radius, colour), Label(spot, number, font_size, "#ffffff")]
    return picture


def _free_spot(point: Point, radius: float, taken: list[Point]) -> Point:
    """Return the first spot, on a spiral out from `point`, where a disc hides none of those at the `taken` spots."""
    nearby = [other for other in taken if math.dist(other, point) < 9 * radius]
    for turn in range(40):
        reach = radius * (1.5 + turn / 8) if turn else 0
        angle = _GOLDEN_ANGLE_RAD * turn
        spot = point[0] + reach * math.cos(angle), point[1] + reach * math.sin(angle)
        if all(math.dist(other, spot) >= 1.9 * radius for other in nearby):
            break
    return spot
