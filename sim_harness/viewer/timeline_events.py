"""What the timeline marks: arrivals, back-offs, faults and boards in trouble. looks.py names the kinds."""

from collections import Counter
from typing import TypedDict

from sim_harness.drawing.shapes import Point
from sim_harness.runs.events import Event, VisitEvent
from sim_harness.viewer.node_graph import Chart

_LASTING = ("dead-nodes", "blocked", "wipe", "no-tag", "lost-robots", "silent", "unwell")
_PLENTIFUL, _MOST_OF_A_KIND = ("drop", "duplicate", "delay", "back-off"), 10_000
_TICKS_IN_SIGHT = 4


class Happening(TypedDict):
    step: float
    until: float | None
    """From then on it is off the map. None if it lasts."""
    kind: str
    robot: int | None
    node: int | None
    point: Point | None
    """Of its sign on the map, if it has one."""
    detail: str
    """A board's warning, or the exit that a wrong turn took."""


class Happenings:
    def __init__(self, chart: Chart, tick: float) -> None:
        self.rows: list[Happening] = []
        self._chart, self._tick = chart, tick
        self._counts = Counter[str]()
        self._backing: set[int] = set()
        self._troubles: dict[int, Happening] = {}

    def add_visit(self, visit: VisitEvent, node: int, has_body: bool) -> None:
        step, robot = visit["step"], visit["robot"]
        if visit["at_goal"] and not self._counts["touch"]:
            self._add(step, "touch", robot, node)
        if visit["ending"]:
            self._add(step, "arrival" if visit["ending"] == "arrived" else "gave-up", robot, node)
        if visit.get("blocked") and not has_body:
            self._add(step, "back-off", robot, node)

    def add_move(self, event: Event) -> None:
        """Backing off lasts until the robot moves forward again."""
        if event["state"] == "backs" and event["robot"] not in self._backing:
            self._backing.add(event["robot"])
            self._add(event["step"], "back-off", event["robot"], None)
        elif event["state"] == "moves":
            self._backing.discard(event["robot"])

    def add_fault(self, event: Event, node: int) -> None:
        floor, known = self._chart.floor, self._chart.nodes[node]
        point = known["point"]
        if event["kind"] == "blocked" and (way := floor.way(known["place"], event["exit"])):
            beyond = min(int(event["depth"]) + 1, len(way) - 1)
            point = (way[beyond - 1][0] + way[beyond][0]) / 2, (way[beyond - 1][1] + way[beyond][1]) / 2
        is_at_robot = event["kind"] == "lost-robots"
        detail = str(event["exit"]) if event["kind"] == "wrong-turn" else ""
        self._add(
            event["step"],
            str(event["kind"]),
            event.get("robot"),
            node,
            None if is_at_robot else point,
            detail,
        )

    def add_stop(self, event: Event) -> None:
        self._add(event["step"], "stop", None, None)

    def add_board(self, event: Event, node: int) -> None:
        if earlier := self._troubles.pop(node, None):
            earlier["until"] = float(event["step"])
        if event["state"] != "well":
            point, warning = self._chart.nodes[node]["point"], str(event["warning"] or "")
            self._add(event["step"], str(event["state"]), None, node, point, warning)
            self._troubles[node] = self.rows[-1]

    def _add(
        self,
        step: float,
        kind: str,
        robot: int | None,
        node: int | None,
        point: Point | None = None,
        detail: str = "",
    ) -> None:
        self._counts[kind] += 1
        if kind not in _PLENTIFUL or self._counts[kind] <= _MOST_OF_A_KIND:
            until = None if kind in _LASTING else step + _TICKS_IN_SIGHT * self._tick
            self.rows.append(
                Happening(
                    step=float(step),
                    until=until,
                    kind=kind,
                    robot=robot,
                    node=node,
                    point=point,
                    detail=detail,
                )
            )
