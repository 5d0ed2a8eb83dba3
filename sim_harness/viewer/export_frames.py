"""A recording at one step, as a picture with its title and key. static/scene.js draws the same on the page."""

import math
from collections import defaultdict

from sim_harness.drawing.shapes import INK, PAPER, Disc, Label, Picture, Point, Shape, Stroke
from sim_harness.viewer.history import BODY_STATES
from sim_harness.viewer.moment import Moments, Robot
from sim_harness.viewer.outcome import outcome_of, time_in_words
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.style import KINDS, SIZES, UNKNOWN_KIND
from sim_harness.viewer.wheels import wheeled_robot

_ROBOT, _FAULT, _STOPPED = "#e69f00", "#b0276e", "#9aa7b3"
_LAYERS = {"sealed": "#d9dde3", "traffic": "#9fd0f0", "trail": "#009e73"}
_CORES = {"waiting": PAPER, "backing off": INK}
_MOST_NAMED = 40
_IN_THE_KEY = 3.2  # the mark at which a robot fills its box


class Frames:
    def __init__(self, recording: Recording, label: str) -> None:
        self._recording, self._label, self._mark = recording, label, recording.floor.mark
        self._moments, self._outcome = Moments(recording), outcome_of(recording)
        self._walls = recording.floor.shapes()

    def at(self, step: float) -> Picture:
        """Past its end, a run stays as it was then."""
        recording, floor, mark = self._recording, self._recording.floor, self._mark
        step = min(step, self._outcome["end"])
        nodes = [node for node in recording.tables["nodes"] if node["point"]]
        picture = Picture.round([*floor.outline, *(node["point"] for node in nodes)], floor.unit)
        robots, shapes = self._moments.robots(step), picture.shapes
        shapes += [*self._walls, *self._passages(step, robots)]
        met = [node for node in nodes if node["dropped"] is not None and node["dropped"] <= max(step, 0)]
        shapes += [Disc(node["point"], SIZES["node"] * mark, INK) for node in met]
        for letter, points in (("S", floor.starts), ("G", floor.goals)):
            for point in [*points, *(node["point"] for node in met if node.get("letter") == letter)]:
                shapes += _end(point, letter, max(mark, 0.7 * floor.unit))
        if recording.names_nodes and len(nodes) <= _MOST_NAMED:
            shapes += [_name(node["point"], node.get("name", node["place"]), mark, picture) for node in met]
        for robot in robots:
            shapes += self._robot(robot)
        kinds_at, size = defaultdict[Point, dict[str, None]](dict), max(mark, 0.7 * floor.unit)
        for sign in self._moments.signs(step):
            kinds_at[sign["point"] or (0, 0)][sign["kind"]] = None
        for (x, y), kinds in kinds_at.items():
            for rank, kind in enumerate(kinds):  # side by side
                shapes += _sign((x + (2 * rank + 1 - len(kinds)) * SIZES["sign"] * size, y), kind, size)
        arrived, outcome = sum(robot.state == "at the goal" for robot in robots), self._outcome
        tally = f"{arrived:,} of {outcome['size']:,} at the goal"
        if step < outcome["end"] or recording.is_growing:
            picture.title = f"{self._label}\n{time_in_words(recording, step).capitalize()}: {tally}"
        else:
            picture.title = f"{self._label}\n{outcome['words']}" + f": {tally}" * (
                "arrived" not in outcome["words"]
            )
        return picture

    def key(self) -> dict[str, list[Shape]]:
        """Only what this run has."""
        columns, middle = self._recording.columns, (0, 0)
        key = {"robot": _plain_robot(middle, "under way", _IN_THE_KEY)}
        key["node"] = [Disc(middle, 0.35, INK)]
        for state, name in (("waits", "waiting"), ("backs", "backing off")):
            if BODY_STATES.index(state) in columns["body_state"]:
                key[name] = _plain_robot(middle, name, _IN_THE_KEY)
        for layer, kind, width in (("traffic", None, 0.7), ("sealed", 0, 1.2), ("trail", 1, 0.8)):
            if kind is None or kind in columns["paint_kind"]:
                key["travelled" if kind is None else layer] = [
                    Stroke([(-0.6, 0), (0.6, 0)], _LAYERS[layer], width)
                ]
        kinds = {each["kind"] for each in self._recording.tables["happenings"]}
        key |= {"gave up": _plain_robot(middle, "stopped", _IN_THE_KEY)} if "gave-up" in kinds else {}
        faults = (kind for kind in KINDS if kind in kinds and KINDS[kind].is_fault)
        return key | {KINDS[kind].name: _sign(middle, kind, _IN_THE_KEY) for kind in faults}

    def _passages(self, step: float, robots: list[Robot]) -> list[Stroke]:
        layers: dict[str, list[Stroke]] = {layer: [] for layer in _LAYERS}
        for passage, (layer, count) in sorted(self._moments.passages(step).items()):
            width = SIZES[layer]
            width += (
                SIZES["growth"] * min(SIZES["doublings"], count.bit_length() - 1) if layer == "traffic" else 0
            )
            points = self._recording.tables["passages"][passage]
            layers[layer].append(Stroke(points, _LAYERS[layer], width * self._mark))
        width = SIZES["traffic"] * self._mark
        layers["traffic"] += [
            Stroke(robot.behind, _LAYERS["traffic"], width) for robot in robots if robot.behind
        ]
        return [stroke for strokes in layers.values() for stroke in strokes]

    def _robot(self, robot: Robot) -> list[Shape]:
        options, (x, y) = self._recording.options, robot.point
        if robot.state == "at the goal":
            return []
        if robot.state == "lost":
            return _sign(robot.point, "lost-robots", self._mark)
        if robot.heading is not None:
            core = _CORES.get(robot.state, _ROBOT)
            return [*wheeled_robot(robot.point, robot.heading, options["cell_size"], _ROBOT, core)]
        apart = 0 if options.get("bodies") else SIZES["apart"] * self._mark  # so that a crowd looks like one
        point = x + apart * math.cos(robot.number * 2.4), y + apart * math.sin(robot.number * 2.4)
        return _plain_robot(point, robot.state, self._mark)


def _plain_robot(point: Point, state: str, mark: float) -> list[Shape]:
    hull = Disc(point, SIZES["robot"] * mark, _STOPPED if state == "stopped" else _ROBOT)
    core = [Disc(point, SIZES["core"] * mark, _CORES[state])] if state in _CORES else []
    return [Disc(point, (SIZES["robot"] + SIZES["outline"]) * mark, INK), hull, *core]


def _end(point: Point, letter: str, mark: float) -> list[Shape]:
    disc = Disc(point, SIZES["end"] * mark, INK if letter == "S" else _LAYERS["trail"])
    return [disc, Label(point, letter, 0.5 * mark, PAPER)]


def _name(point: Point, name: str, mark: float, picture: Picture) -> Label:
    """On the side toward the middle, where there is room."""
    size = max(picture.width, picture.height) / 45
    side = 1 if point[0] < picture.left + picture.width / 2 else -1
    return Label(
        (point[0] + side * (0.3 * mark + 0.3 * size * len(name)), point[1] + 0.3 * mark), name, size, INK
    )


def _sign(point: Point, kind: str, mark: float) -> list[Shape]:
    size = SIZES["sign"] * mark
    lines = [
        [(point[0] + size * x, point[1] + size * y) for x, y in line]
        for line in KINDS.get(kind, UNKNOWN_KIND).sign
    ]
    return [
        Stroke(line, colour, width * size)
        for colour, width in ((PAPER, 0.8), (_FAULT, 0.36))
        for line in lines
    ]
