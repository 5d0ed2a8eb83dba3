"""This module draws a recording at one step, with a title and a legend. static/scene.js draws the same on the page."""

import cmath
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from agent_client.pilot.robot_spec import BURGER_RADIUS_M
from sim_harness.drawing.shapes import INK, PAPER, Box, Disc, Label, Picture, Point, Shape, Stroke
from sim_harness.viewer.history import SEALED, TRAIL
from sim_harness.viewer.motion import (
    AT_THE_GOAL,
    BACKING_OFF,
    LOST,
    STATES,
    STOPPED,
    UNDER_WAY,
    WAITING,
)
from sim_harness.viewer.outcome import outcome_of, time_in_words
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.style import EVENT_KINDS, SIZES, UNKNOWN_KIND

_ROBOT_COLOUR, _FAULT_COLOUR, _STOPPED_COLOUR = "#e69f00", "#b0276e", "#9aa7b3"
_HOMEWARD_COLOUR = "#cc79a7"
_LAYER_COLOURS = {"sealed": "#d9dde3", "traffic": "#9fd0f0", "trail": "#009e73"}  # from the bottom up
_CORE_COLOURS = {WAITING: PAPER, BACKING_OFF: INK}
_MAX_NAMED_NODES = 40
_ROOM_FOR_A_NUMBER_PX = 6  # of a robot's radius
_LEGEND_MARKER = 3.2  # at this size a robot fills its square in the legend
_GOLDEN_ANGLE = 2.4


class DrawnRobot(NamedTuple):
    number: int
    state: int
    is_homeward: bool
    point: Point
    covered: Sequence[Point]
    heading: float | None


class FrameDrawer:
    """This class draws one run at any step."""

    def __init__(self, recording: Recording, label: str, pixels: float = 640) -> None:
        """Take the run, its title, and about how many pixels wide it will be drawn."""
        self._recording, self._label, self._pixels = recording, label, pixels
        self._marker = recording.floor.marker
        self._outcome = outcome_of(recording)
        self._walls = recording.floor.shapes()
        tracks = recording.history.tracks
        self._spans = {number: tracks[number].spans() for number in dict.fromkeys(recording.columns["robot"])}

    def at(self, step: float) -> Picture:
        """Draw the run at a step. Past its end, it stays as it was then."""
        floor, step = self._recording.floor, min(step, self._outcome["end"])
        nodes = [node for node in self._recording.tables["nodes"] if node["point"]]
        met = [node for node in nodes if node["met_at"] is not None and node["met_at"] <= max(step, 0)]
        robots, icon_marker = self.robots(step), max(self._marker, 0.7 * floor.unit)
        picture = Picture.round([*floor.outline, *(node["point"] for node in nodes)], floor.unit)
        picture.title = f"{self._label}\n{self._caption(step, robots)}"
        shapes = picture.shapes
        shapes += [*self._walls, *self._passage_strokes(step, robots)]
        shapes += [Disc(node["point"], SIZES["node"] * self._marker, INK) for node in met]
        events = self.events(step)
        goals = [each["point"] for each in events if each["kind"] == "goal"] or floor.goals
        for letter, points, colour in (("S", floor.starts, INK), ("G", goals, _LAYER_COLOURS["trail"])):
            for point in [*points, *(node["point"] for node in met if node.get("letter") == letter)]:
                shapes.append(Disc(point, SIZES["end"] * icon_marker, colour))
                shapes.append(Label(point, letter, 0.5 * icon_marker, PAPER))
        if self._recording.shows_node_names and len(nodes) <= _MAX_NAMED_NODES:
            shapes += _node_names(met, self._marker, picture)
        pixel = max(picture.width, picture.height) / self._pixels
        for robot in robots:
            shapes += self._robot_shapes(robot, pixel)
        shapes += _icons_side_by_side([each for each in events if each["kind"] != "goal"], icon_marker)
        return picture

    def legend(self, end: float) -> dict[str, list[Shape]]:
        """Return a sample, by name, of each thing that this run has had by the step `end`."""
        columns, middle = self._recording.columns, (0, 0)
        legend = {"robot": _round_robot(middle, UNDER_WAY, _LEGEND_MARKER)}
        if self._recording.task == "ferry":
            legend["homeward"] = _round_robot(middle, UNDER_WAY, _LEGEND_MARKER, _HOMEWARD_COLOUR)
        legend["node"] = [Disc(middle, 0.35, INK)]
        states = {span.state for spans in self._spans.values() for span in spans if span.start <= end}
        for state in sorted(states & {WAITING, BACKING_OFF, STOPPED}):
            legend[STATES[state]] = _round_robot(middle, state, _LEGEND_MARKER)
        line = [(-0.6, 0), (0.6, 0)]
        legend["travelled"] = [Stroke(line, _LAYER_COLOURS["traffic"], 0.7)]
        paints = columns["paint_kind"][: bisect_right(columns["paint_step"], end)]
        for layer, paint, width in (("sealed", SEALED, 1.2), ("trail", TRAIL, 0.8)):
            if paint in paints:
                legend[layer] = [Stroke(line, _LAYER_COLOURS[layer], width)]
        kinds = {event["kind"] for event in self._recording.tables["timeline"] if event["step"] <= end}
        for name, kind in EVENT_KINDS.items():
            if name in kinds and (kind.is_fault or name in ("close", "open")):
                legend[kind.name] = _icon(middle, name, _LEGEND_MARKER)
        return legend

    def robots(self, step: float) -> list[DrawnRobot]:
        """Return the robots that have been released by this step."""
        robots, columns = [], self._recording.columns
        for number, spans in self._spans.items():
            if started := bisect_right(spans, step, key=lambda span: span.start):
                track, span = self._recording.history.tracks[number], spans[started - 1]
                last_visit = track.visits[
                    bisect_right(track.visits, step, key=columns["step"].__getitem__) - 1
                ]
                is_homeward = bool(columns["homeward"][last_visit])
                robots.append(DrawnRobot(number, span.state, is_homeward, *track.pose_in(span, step)))
        return robots

    def passages(self, step: float) -> dict[int, tuple[str, int]]:
        """Return the layer and the count of journeys of each passage that has been travelled or is painted."""
        columns = self._recording.columns
        legs = columns["came_by"][: bisect_right(columns["step"], step)]
        traffic = Counter(leg // 2 for leg in legs if leg >= 0)
        paint = {SEALED: Counter[int](), TRAIL: Counter[int]()}
        for row in range(bisect_right(columns["paint_step"], step)):
            paint[columns["paint_kind"][row]][columns["paint_passage"][row]] += columns["paint_change"][row]
        layers = dict.fromkeys(traffic, "traffic")
        layers |= dict.fromkeys(+paint[SEALED], "sealed") | dict.fromkeys(+paint[TRAIL], "trail")
        return {passage: (layer, traffic[passage]) for passage, layer in layers.items()}

    def events(self, step: float) -> list[dict[str, Any]]:
        """Return the timeline's events that have an icon on the map at this step."""
        timeline = self._recording.tables["timeline"]
        begun = (each for each in timeline if each["point"] and each["step"] <= step)
        return [each for each in begun if each["until"] is None or step < each["until"]]

    def _caption(self, step: float, robots: list[DrawnRobot]) -> str:
        arrived, verdict = sum(robot.state == AT_THE_GOAL for robot in robots), self._outcome["words"]
        tally = f"{arrived:,} of {self._outcome['robot_count']:,} at the goal"
        if self._recording.task == "ferry":
            tally = f"{bisect_right(self._recording.columns['trip_step'], step):,} legs driven"
        elif self._recording.task == "cover":
            tally = f"{sum(robot.state == STOPPED for robot in robots):,} of {self._outcome['robot_count']:,} done"
        if step < self._outcome["end"] or self._recording.is_growing:
            return f"{time_in_words(self._recording, step).capitalize()}: {tally}"
        return verdict if "arrived" in verdict or "drove" in verdict else f"{verdict}: {tally}"

    def _passage_strokes(self, step: float, robots: list[DrawnRobot]) -> list[Stroke]:
        lines: dict[str, list[tuple[Sequence[Point], float]]] = {layer: [] for layer in _LAYER_COLOURS}
        for passage, (layer, journeys) in sorted(self.passages(step).items()):
            width = SIZES[layer]
            if layer == "traffic":
                width += SIZES["growth"] * min(SIZES["doublings"], int(math.log2(journeys)))
            lines[layer].append((self._recording.tables["passages"][passage], width))
        lines["traffic"] += [(robot.covered, SIZES["traffic"]) for robot in robots if robot.covered]
        return [
            Stroke(points, colour, width * self._marker)
            for layer, colour in _LAYER_COLOURS.items()
            for points, width in lines[layer]
        ]

    def _robot_shapes(self, robot: DrawnRobot, pixel: float) -> list[Shape]:
        options = self._recording.options
        if robot.state == AT_THE_GOAL:
            return []
        if robot.state == LOST:
            return _icon(robot.point, "lost-robots", self._marker)
        colour = _HOMEWARD_COLOUR if robot.is_homeward else _ROBOT_COLOUR
        if robot.heading is not None:
            centre, radius = robot.point, BURGER_RADIUS_M / options["cell_size"]
            shapes = _wheeled_robot(centre, robot.heading, robot.state, radius, colour)
        else:
            scatter = 0 if options.get("bodies") else SIZES["scatter"] * self._marker  # so that a crowd shows
            moved = complex(*robot.point) + cmath.rect(scatter, robot.number * _GOLDEN_ANGLE)
            centre, radius = (moved.real, moved.imag), SIZES["robot"] * self._marker
            shapes = _round_robot(centre, robot.state, self._marker, colour)
        if radius >= _ROOM_FOR_A_NUMBER_PX * pixel:
            number = str(robot.number)
            size = radius * min(1.2, 2.6 / len(number))
            shapes.append(Label(centre, number, size, PAPER if robot.state == BACKING_OFF else INK))
        return shapes


def _round_robot(centre: Point, state: int, marker: float, colour: str = _ROBOT_COLOUR) -> list[Shape]:
    outline = Disc(centre, (SIZES["robot"] + SIZES["outline"]) * marker, INK)
    hull = Disc(centre, SIZES["robot"] * marker, _STOPPED_COLOUR if state == STOPPED else colour)
    core = [Disc(centre, SIZES["core"] * marker, _CORE_COLOURS[state])] if state in _CORE_COLOURS else []
    return [outline, hull, *core]


def _wheeled_robot(centre: Point, heading: float, state: int, radius: float, colour: str) -> list[Shape]:
    """Draw a robot of the physics engine. `heading` is in degrees clockwise from north."""

    def at(ahead: float, right: float) -> Point:
        offset = complex(ahead, right) * cmath.rect(radius, math.radians(heading - 90))
        return centre[0] + offset.real, centre[1] + offset.imag

    wheels = [Stroke([at(-0.35, side), at(0.35, side)], INK, 0.36 * radius) for side in (0.78, -0.78)]
    nose = Stroke([centre, at(0.9, 0)], INK, 0.2 * radius)
    core = Disc(centre, 0.55 * radius, _CORE_COLOURS.get(state, colour))
    return [Disc(centre, radius, colour), *wheels, nose, core]


def _node_names(nodes: list[dict[str, Any]], marker: float, picture: Picture) -> list[Shape]:
    """Write each node's name on a blank, on its side toward the middle. Leave out a name that would cover another."""
    size = max(picture.width, picture.height) / 45
    blanks: list[Box] = []
    labels = []
    for node in nodes:
        (x, y), name = node["point"], node.get("name", node["place"])
        half_width = 0.3 * size * len(name)
        side = 1 if x < picture.left + picture.width / 2 else -1
        x += side * (0.3 * marker + half_width)
        y += 0.3 * marker
        blank = Box((x - half_width, y - size / 2), (x + half_width, y + size / 2), PAPER)
        if not any(map(blank.overlaps, blanks)):
            blanks.append(blank)
            labels.append(Label((x, y), name, size, INK))
    return [*blanks, *labels]


def _icons_side_by_side(events: list[dict[str, Any]], marker: float) -> list[Shape]:
    kinds_at = defaultdict[Point, list[str]](list)
    for point, kind in dict.fromkeys((event["point"], event["kind"]) for event in events):
        kinds_at[point].append(kind)
    shapes: list[Shape] = []
    for (x, y), kinds in kinds_at.items():
        for rank, kind in enumerate(kinds):
            shapes += _icon((x + (2 * rank + 1 - len(kinds)) * SIZES["icon"] * marker, y), kind, marker)
    return shapes


def _icon(centre: Point, kind: str, marker: float) -> list[Shape]:
    size, icon = SIZES["icon"] * marker, EVENT_KINDS.get(kind, UNKNOWN_KIND).icon()
    lines = [[(centre[0] + size * x, centre[1] + size * y) for x, y in line] for line in icon]
    halo: list[Shape] = [Stroke(line, PAPER, 0.8 * size) for line in lines]
    return halo + [Stroke(line, _FAULT_COLOUR, 0.36 * size) for line in lines]
