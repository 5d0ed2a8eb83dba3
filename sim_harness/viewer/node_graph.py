"""The node graph holds the nodes and passages that a run has met, with their points on the floor. It only grows.

A leg is a passage travelled from one end: 2 * its number, plus 1 against the order of its points. So `leg // 2` is the
passage, and `leg ^ 1` is the leg back. -1 stands for none.
"""

from array import array
from typing import Any

from sim_harness.drawing.shapes import Point
from sim_harness.viewer.floor import Floor, point_toward


class NodeGraph:
    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.nodes: list[dict[str, Any]] = []
        self.passages: list[tuple[Point, ...]] = []
        self.exit_columns = {name: array("i") for name in ("exit_node", "exit_label", "exit_leg")}
        self._numbers: dict[object, int] = {}  # nodes by EUI-64, place or point, and passages by their points
        self._legs: dict[tuple[int, int], int] = {}
        self._steps: dict[int, float] = {}  # of each passage that the floor knows

    def node(self, eui64: str | None, place: str | None = None, step: float | None = None) -> int:
        """Find or add a node, which was met at `step` if given. A junction without a node is known by its place."""
        number = self._numbers.get(eui64 or place, self._numbers.get(place or None))
        if number is None:
            number = self._add_node(str(place or ""), self.floor.point(place or ""))
        known = self.nodes[number]
        if step is not None and (known["met_at"] is None or step < known["met_at"]):
            known.update(eui64=str(eui64), met_at=float(step))
        self._numbers[eui64 or place] = self._numbers[place or eui64] = number
        return number

    def dead_reckon(self, origin: int | None, label: int | None, distance: float) -> Point:
        """Work out where a robot has come to from its move alone."""
        if origin is None:
            return 0, 0
        if (leg := self.leg(origin, label)) >= 0:
            return self.points(leg)[-1]
        length = distance if label is None else distance or 1
        return point_toward(self.nodes[origin]["point"] or (0, 0), label or 0, length)

    def junction_at(self, point: Point) -> int:
        """Find or add the node at a point."""
        if point not in self._numbers:
            found = [number for number, node in enumerate(self.nodes) if node["point"] == point]
            self._numbers[point] = found[0] if found else self._add_node("", point)
        return self._numbers[point]

    def _add_node(self, place: str, point: Point | None) -> int:
        self.nodes.append({"eui64": None, "place": place, "point": point, "met_at": None})
        return len(self.nodes) - 1

    def points(self, leg: int) -> tuple[Point, ...]:
        passage = self.passages[leg // 2]
        return passage[::-1] if leg % 2 else passage

    def steps(self, leg: int) -> float:
        """Return how long a leg is. Without a maze to tell, each of its segments counts as a step."""
        return self._steps.get(leg // 2) or len(self.passages[leg // 2]) - 1

    def leg(self, node: int, label: int | None) -> int:
        """Return the leg that leaves by an exit, and add it to the graph if only the floor knows it."""
        if label is None:
            return -1
        if (node, label) not in self._legs and (
            path := self.floor.exit_path(self.nodes[node]["place"], label)
        ):
            leg = self._leg_along(path.points)
            self._add_exit(node, label, leg)
            self._steps[leg // 2] = path.steps
        return self._legs.get((node, label), -1)

    def leg_between(self, origin: int, label: int, node: int, entry: int, distance: float) -> int:
        """Return the leg that a robot travelled. `entry` decides, since `label` is not true after a wrong turn."""
        start, end = self.nodes[origin]["point"], self.nodes[node]["point"]
        has_maze = bool(self.floor.outline)
        if (back := self.leg(node, entry)) >= 0:
            path = self.points(back)
            if origin == node:
                went_round_loop = entry != label and path != path[::-1]
                went_to_end = distance >= len(path) - 1 or distance != int(distance) or went_round_loop
                if not (path[-1] == start and went_to_end):  # it turned back in a closed passage
                    stub = list(path[: max(1, int(distance) // 2) + 1])
                    return self._leg_along(stub + stub[-2::-1])
            if path[-1] == start or has_maze:
                return back ^ 1
        if (meant := self.leg(origin, label)) >= 0 and self.points(meant)[-1] == end and has_maze:
            return meant
        turning_point = [point_toward(start, label, (distance or 1) / 2)] if origin == node else []
        leg = self._leg_along([start, *turning_point, end])
        self._add_exit(node, entry, leg ^ 1)
        self._add_exit(origin, label, leg)
        return leg

    def leg_past_junction(self, origin: int, label: int, node: int, entry: int) -> int:
        """Return the leg of a robot that passed one junction of which nobody told."""
        out, back = self.leg(origin, label), self.leg(node, entry)
        if min(out, back) < 0 or self.points(out)[-1] != self.points(back)[-1]:
            return -1
        return self._leg_along([*self.points(out), *self.points(back)[-2::-1]])

    def _add_exit(self, node: int, label: int, leg: int) -> None:
        if (node, label) not in self._legs:
            self._legs[node, label] = leg
            for column, value in zip(self.exit_columns.values(), (node, label, leg), strict=True):
                column.append(value)

    def _leg_along(self, path: list[Point]) -> int:
        is_reversed = path[::-1] < path
        passage = tuple(path[::-1] if is_reversed else path)
        leg = 2 * self._numbers.setdefault(passage, len(self.passages))
        if leg // 2 == len(self.passages):
            self.passages.append(passage)
        return leg + 1 if is_reversed else leg
