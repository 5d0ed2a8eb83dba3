"""The timeline lists a run's arrivals, waits, changes, faults and boards in trouble. style.py has each kind."""

from collections import Counter
from typing import Any

from sim_harness.drawing.shapes import Point, interpolate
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
_FREQUENT_KINDS = ("drop", "duplicate", "delay", "wait", "held-up", "back-off")
_MAX_OF_A_FREQUENT_KIND = 10_000
_TICKS_SHOWN = 4
_CREEP_STEPS = 0.5  # a robot with wheels that drives for less than this is still in the same wait
_KINDS_BY_ENDING = {"arrived": "arrival", "done": "done"}


class Timeline:
    def __init__(self, graph: NodeGraph, tick: float) -> None:
        self.events: list[dict[str, Any]] = []
        self._graph, self._tick = graph, tick
        self._counts = Counter[str]()
        self._backing_robots: set[int] = set()
        self._backed_since_visit: set[int] = set()
        self._last_points: dict[int, Point] = {}
        self._last_waits: dict[int, tuple[float, dict[str, Any]]] = {}  # by robot: when, and its cause
        self._trouble_by_node: dict[int, dict[str, Any]] = {}
        self._lasting_changes: list[dict[str, Any]] = []
        self.revisions = 0
        """So many times has an event been edited after it was added."""

    def add(self, step: float, kind: str, robot: int | None, node: int | None, **more: Any) -> None:
        """Add an event. With a `point`, its icon is on the map from `step` to `until`, or for good if that is None.

        An event may also have the `place` of a robot between nodes, the `exit` that it concerns, the `cause` of a wait
        and the `other` robot in it, and a fault's `scale` or `degrees`. A `detail` is a board's warning.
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
        if visit.get("blocked") and robot not in self._backed_since_visit:
            kind = "held-up" if has_body else "back-off"  # without a body, nothing tells how far it got
            self.add(step, kind, robot, node, **self._cause_of_last_wait(robot))
        self._backed_since_visit.discard(robot)
        self._last_waits.pop(robot, None)
        if "leaves_at" in visit and not (has_body or visit["ending"]):
            self.add(step, "wait", robot, node, cause="gate")

    def add_body_move(self, event: Event, point: Point) -> None:
        """Note when a robot begins to wait, or to back off, which lasts until it moves forward again."""
        step, robot, state = event["step"], event["robot"], event["state"]
        if state == "waits":
            self._add_wait(event, point)
        elif state == "backs" and robot not in self._backing_robots:
            self._backing_robots.add(robot)
            self._backed_since_visit.add(robot)
            place = self._graph.floor.place_at(self._last_points.get(robot, point))  # where it turns round
            self.add(step, "back-off", robot, None, place=place, **self._cause_of_last_wait(robot))
        elif state == "moves":
            self._backing_robots.discard(robot)
        self._last_points[robot] = point

    def _add_wait(self, event: Event, point: Point) -> None:
        """Add a wait, unless it goes on from the robot's last. Wheels tell of one at every scan."""
        step, robot = event["step"], event["robot"]
        cause = {name: event[name] for name in ("cause", "other") if name in event}
        last_step, last_cause = self._last_waits.get(robot, (0, None))
        self._last_waits[robot] = step, cause
        goes_on = event["event"] == "pose" and cause == last_cause and step - last_step < _CREEP_STEPS
        if not goes_on and cause.get("cause") != "look":
            self.add(step, "wait", robot, None, place=self._graph.floor.place_at(point), **cause)

    def _cause_of_last_wait(self, robot: int) -> dict[str, Any]:
        _, cause = self._last_waits.get(robot, (0, {}))
        return cause if cause.get("cause") in ("robot", "obstacle") else {}

    def add_fault(self, event: Event, node: int) -> None:
        kind, known = str(event["kind"]), self._graph.nodes[node]
        point = known["point"]
        if kind == "blocked" and (path := self._graph.floor.exit_path(known["place"], event["exit"])):
            beyond = min(int(event["depth"]) + 1, len(path.points) - 1)
            point = interpolate(path.points[beyond - 1], path.points[beyond], 0.5)
        details = {name: event[name] for name in ("exit", "scale", "degrees") if name in event}
        self.add(event["step"], kind, event.get("robot"), node, point=point, **details)

    def add_change(self, event: Event) -> None:
        """Add a change of the maze. It ends the closure of the same passage, or the earlier goals."""
        step, kind, floor = event["step"], str(event["kind"]), self._graph.floor
        point = floor.point(event["place"])
        if kind != "goal" and (path := floor.exit_path(event["place"], event["exit"])):
            points = path.points
            ends = min(points, points[::-1]) if points[0] != points[-1] else points[: len(points) // 2 + 1]
            point = interpolate(ends[(len(ends) - 1) // 2], ends[len(ends) // 2], 0.5)
        for each in self._lasting_changes:
            is_same_passage = each["kind"] == "close" and kind != "goal" and each["point"] == point
            if is_same_passage or (each["kind"] == kind == "goal" and each["step"] < step):
                each["until"] = float(step)
                self.revisions += 1
        details = {name: event[name] for name in ("place", "exit") if name in event}
        self.add(step, kind, robot=None, node=None, point=point, **details)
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
