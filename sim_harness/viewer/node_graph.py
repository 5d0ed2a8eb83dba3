"""The nodes and passages that a run has met, with their places on the floor. It only ever grows.

A leg is a passage's number and a direction: 2 * passage, plus 1 against the order of its points. -1 is none.
"""

from array import array
from typing import Any

from sim_harness.drawing.shapes import Point
from sim_harness.viewer.floor import Floor, toward


class Chart:
    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.nodes: list[dict[str, Any]] = []
        self.passages: list[tuple[Point, ...]] = []
        self.ways = {name: array("i") for name in ("way_node", "way_label", "way_leg")}
        """Each exit whose leg is known."""
        self._numbers: dict[object, int] = {}
        self._legs: dict[tuple[int, int], int] = {}

    def node(self, eui64: str | None, place: str | None, step: float | None = None) -> int:
        """A junction without a node is known by its place. With `step`, a robot or the watcher has met it then."""
        number = self._numbers.get(eui64 or place, self._numbers.get(place) if place else None)
        if number is None:
            number = self._add_node(str(place or ""), self.floor.point(place or ""))
        known = self.nodes[number]
        if step is not None and (known["dropped"] is None or step < known["dropped"]):
            known.update(eui64=str(eui64), dropped=float(step))
        self._numbers[eui64 or place] = self._numbers[place or eui64] = number
        return number

    def reckon(self, origin: int | None, label: int | None, distance: float) -> Point:
        """Where a robot has come to, if only its move tells."""
        if origin is None:
            return 0, 0
        if label is not None and (leg := self.leg(origin, label)) >= 0:
            return self.points(leg)[-1]
        return toward(self.nodes[origin]["point"] or (0, 0), label or 0, distance or (label is not None))

    def junction_at(self, point: Point) -> int:
        if point not in self._numbers:
            there = (number for number, node in enumerate(self.nodes) if node["point"] == point)
            number = next(there, None)
            self._numbers[point] = self._add_node("", point) if number is None else number
        return self._numbers[point]

    def _add_node(self, place: str, point: Point | None) -> int:
        self.nodes.append({"eui64": None, "place": place, "point": point, "dropped": None})
        return len(self.nodes) - 1

    def points(self, leg: int) -> tuple[Point, ...]:
        return self.passages[leg // 2][:: -1 if leg % 2 else 1]

    def leg(self, node: int, label: int) -> int:
        if (node, label) not in self._legs and (way := self.floor.way(self.nodes[node]["place"], label)):
            self._set_leg(node, label, self._leg_along(way))
        return self._legs.get((node, label), -1)

    def leg_between(self, origin: int, label: int, node: int, entry: int, distance: float) -> int:
        """By the exit that the robot really came in by, which after a wrong turn is not the one that it meant."""
        start, end = self.nodes[origin]["point"], self.nodes[node]["point"]
        if (back := self.leg(node, entry)) >= 0:
            way = self.points(back)
            is_whole = way[-1] == start and (
                distance >= len(way) - 1 or distance != int(distance) or (entry != label and way != way[::-1])
            )
            if is_whole or (origin != node and (way[-1] == start or self.floor.outline)):
                return back ^ 1
            if origin == node:  # a passage that has been closed
                stub = list(way[: max(1, int(distance) // 2) + 1])
                return self._leg_along(stub + stub[-2::-1])
        if (meant := self.leg(origin, label)) >= 0 and self.points(meant)[-1] == end and self.floor.outline:
            return meant
        middle = [toward(start, label, (distance or 1) / 2)] if origin == node else []
        leg = self._leg_along([start, *middle, end])
        for each, way_out in (((node, entry), leg ^ 1), ((origin, label), leg)):
            if each not in self._legs:
                self._set_leg(*each, way_out)
        return leg

    def leg_by_way_of_another(self, origin: int, label: int, node: int, entry: int) -> int:
        """Past one junction that nobody told of."""
        out, back = self.leg(origin, label), self.leg(node, entry)
        if min(out, back) < 0 or self.points(out)[-1] != self.points(back)[-1]:
            return -1
        return self._leg_along([*self.points(out), *self.points(back)[-2::-1]])

    def _set_leg(self, node: int, label: int, leg: int) -> None:
        self._legs[node, label] = leg
        for column, value in zip(self.ways.values(), (node, label, leg), strict=True):
            column.append(value)

    def _leg_along(self, way: list[Point]) -> int:
        backward = way[::-1] < way
        passage = tuple(way[::-1] if backward else way)
        if passage not in self._numbers:
            self._numbers[passage] = len(self.passages)
            self.passages.append(passage)
        return 2 * self._numbers[passage] + backward
