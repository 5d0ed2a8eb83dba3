"""The timeline lists a run's arrivals, back-offs, changes, faults and boards in trouble. style.py has each kind."""

from collections import Counter
from typing import Any

from sim_harness.drawing.shapes import interpolate
from sim_harness.runs.events import Event
from sim_harness.viewer.node_graph import NodeGraph

_LASTING_KINDS = (
    "dead-nodes",
    "blocked",
    "wipe",
    "no-tag",
    "lost-robots",
    "silent",
    "unwell",
    "close",
    "goal",
)
_FREQUENT_KINDS = ("drop", "duplicate", "delay", "back-off")
_MAX_OF_A_FREQUENT_KIND = 10_000
_TICKS_SHOWN = 4
_KINDS_BY_ENDING = {"arrived": "arrival", "done": "done"}


class Timeline:
    def __init__(self, graph: NodeGraph, tick: float) -> None:
        self.events: list[dict[str, Any]] = []
        self._graph, self._tick = graph, tick
        self._counts = Counter[str]()
        self._backing_robots: set[int] = set()
        self._trouble_by_node: dict[int, dict[str, Any]] = {}
        self._lasting_changes: list[dict[str, Any]] = []
        self.revisions = 0
        """So many times has an event been edited after it was added."""

    def add(self, step: float, kind: str, robot: int | None, node: int | None, **more: Any) -> None:
        """Add an event. With a `point`, its icon is on the map from `step` to `until`, or for good if that is None.

        A `detail` is a board's warning, or the exit that a wrong turn took.
        """
        self._counts[kind] += 1
        if kind not in _FREQUENT_KINDS or self._counts[kind] <= _MAX_OF_A_FREQUENT_KIND:
            until = None if kind in _LASTING_KINDS else step + _TICKS_SHOWN * self._tick
            event = {"step": float(step), "until": until, "kind": kind, "robot": robot, "node": node}
            self.events.append({**event, "point": None, "detail": "", **more})

    def add_visit(self, visit: Event, node: int, has_body: bool) -> None:
        step, robot = visit["step"], visit["robot"]
        if visit["at_goal"] and not self._counts["touch"]:
            self.add(step, "touch", robot, node)
        if visit["ending"] and not (
            visit["ending"] == "stopped" and "homeward" in visit
        ):  # so a ferry's work ends
            self.add(step, _KINDS_BY_ENDING.get(visit["ending"], "gave-up"), robot, node)
        if visit.get("blocked") and not has_body:
            self.add(step, "back-off", robot, node)

    def add_body_move(self, event: Event) -> None:
        """Note when a robot begins to back off, which lasts until it moves forward again."""
        if event["state"] == "backs" and event["robot"] not in self._backing_robots:
            self._backing_robots.add(event["robot"])
            self.add(event["step"], "back-off", event["robot"], node=None)
        elif event["state"] == "moves":
            self._backing_robots.discard(event["robot"])

    def add_fault(self, event: Event, node: int) -> None:
        kind, known = str(event["kind"]), self._graph.nodes[node]
        point = None if kind == "lost-robots" else known["point"]  # a lost robot is itself drawn as the icon
        if kind == "blocked" and (path := self._graph.floor.exit_path(known["place"], event["exit"])):
            beyond = min(int(event["depth"]) + 1, len(path) - 1)
            point = interpolate(path[beyond - 1], path[beyond], 0.5)
        detail = str(event["exit"]) if kind == "wrong-turn" else ""
        self.add(event["step"], kind, event.get("robot"), node, point=point, detail=detail)

    def add_change(self, event: Event) -> None:
        """Add a change of the maze. It ends the closure of the same passage, or the earlier goals."""
        step, kind, floor = event["step"], str(event["kind"]), self._graph.floor
        point = floor.point(event["place"])
        if kind != "goal" and (path := floor.exit_path(event["place"], event["exit"])):
            ends = min(path, path[::-1]) if path[0] != path[-1] else path[: len(path) // 2 + 1]
            point = interpolate(ends[(len(ends) - 1) // 2], ends[len(ends) // 2], 0.5)
        for each in self._lasting_changes:
            is_same_passage = each["kind"] == "close" and kind != "goal" and each["point"] == point
            if is_same_passage or (each["kind"] == kind == "goal" and each["step"] < step):
                each["until"] = float(step)
                self.revisions += 1
        self.add(step, kind, robot=None, node=None, point=point, detail=str(event["place"]))
        self._lasting_changes = [
            each for each in (*self._lasting_changes, self.events[-1]) if not each["until"]
        ]

    def add_board(self, event: Event, node: int) -> None:
        """End the board's earlier trouble, and add its new one unless it is well."""
        if earlier := self._trouble_by_node.pop(node, None):
            earlier["until"] = float(event["step"])
        if event["state"] != "well":
            point, warning = self._graph.nodes[node]["point"], str(event["warning"] or "")
            self.add(event["step"], str(event["state"]), robot=None, node=node, point=point, detail=warning)
            self._trouble_by_node[node] = self.events[-1]
