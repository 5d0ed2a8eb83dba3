"""A run's events as columns with their geometry worked out, for the page and for pictures.

It only ever grows, so a live page can be sent what is new. A leg is a passage's number and a direction:
2 * passage, plus 1 against the order of its points. -1 stands for none, in legs and in labels.
"""

import base64
import json
import math
from array import array
from functools import cached_property
from typing import Any, cast

from agent_client.catalog import BUILT_IN, DEFAULT_POLICY
from agent_client.policies.state import Shown
from agent_client.record import Receipt, writes
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.trial import WHOLE_NODE
from sim_harness.mazes.load import load_maze
from sim_harness.pictures import Point
from sim_harness.runs.events import SCAN_BEAMS, Event, VisitEvent
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.replay import Replay
from sim_harness.viewer.floor import Floor, floor_of, toward

MAX_VISITS = 2_000_000
ANSWERED, ACKNOWLEDGED, AT_GOAL, ARRIVED, ENDED = (1 << bit for bit in range(5))
SEALED, TRAIL = 0, 1
_PAINTS = {Shown.SEALED.value: SEALED, Shown.TRAIL.value: TRAIL}
BODY_STATES = ("enters", "moves", "waits", "backs", "leaves")
_MESSAGE_FAULTS = ("drop", "duplicate", "delay")
_MAX_MESSAGE_FAULTS = 20_000
_MAX_NOTE_BYTES = 32 * 2**20

_COLUMNS = {
    "step": "d",
    "distance": "f",
    "flags": "B",
    "exits": "i",
    "marks_end": "i",
    **dict.fromkeys(("robot", "node", "entry", "returned", "left", "came_by", "went_by"), "i"),
    # From the node's receipt, or else 0: its revision, N of the exit left by, and γ of the one returned from
    **dict.fromkeys(("revision", "n_left", "gamma_returned"), "i"),
    # Only for visits that sent a note
    "note_visit": "i",
    "note_end": "i",
    "note_kept": "B",
    "note_bytes": "B",
    # Each exit whose leg is known
    **dict.fromkeys(("way_node", "way_label", "way_leg"), "i"),
    "mark_kept": "B",
    "mark_exit": "i",
    "mark_name": "i",
    "mark_value": "d",
    "body_step": "d",
    "body_robot": "i",
    "body_x": "f",
    "body_y": "f",
    "body_state": "B",
    # Only on the physics engine. Each pose has SCAN_BEAMS bytes of scan
    "body_heading": "f",
    "body_scan": "B",
    "paint_visit": "i",
    "paint_passage": "i",
    "paint_kind": "B",
    "paint_change": "b",
}


class Recording:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.options = folder, folder.options()
        self.maze = None
        self.floor = Floor()
        if maze_file := folder.maze_file():
            self.maze = load_maze(str(maze_file), starts=self.options["start"], goals=self.options["goal"])
            self.floor = floor_of(self.maze, self.options.get("nodes", "junctions"))
        self.columns: dict[str, array[Any]] = {name: array(kind) for name, kind in _COLUMNS.items()}
        self.tables: dict[str, list[Any]] = {
            name: [] for name in ("nodes", "passages", "exit_lists", "names", "faults")
        }
        self.summary: dict[str, Any] | None = None
        self.cut_short = False
        self._offset = 0
        self._numbers: dict[tuple[str, object], int] = {}
        self._legs: dict[tuple[int, int], int] = {}
        self._last: dict[int, tuple[int, int | None]] = {}  # each robot's node, and the exit that it left by
        self._painted: dict[int, set[tuple[int, str]]] = {}  # each node's painted exits, with the mark
        self._replay, paints = Replay(), folder.paints()
        self._paints = BUILT_IN[DEFAULT_POLICY].paints if paints is None else paints

    @cached_property
    def tick(self) -> float:
        """The least time worth showing: a step, or less with wheels. On a graph, by its mean edge."""
        if self.options.get("cell_size"):
            return 0.25
        usual = self.maze.total_length / self.maze.passages if self.maze and self.maze.passages else 1
        return 10.0 ** math.floor(math.log10(usual))

    def catch_up(self) -> None:
        """Read the whole lines that have been added to the event log."""
        summary, path = self.folder.summary(), self.folder.path / "events.jsonl"
        with path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                visits, places, beams = (
                    len(self.columns[name]) for name in ("step", "body_step", "body_scan")
                )
                self.cut_short = max(visits, places // 4, beams // 24) >= MAX_VISITS
                if self.cut_short or not line.endswith(b"\n"):
                    break
                try:
                    if line.strip():
                        self._add(json.loads(line))
                except (ValueError, LookupError, TypeError, OverflowError) as error:
                    raise InputError(f"{path}: the event at byte {self._offset} is damaged") from error
                self._offset += len(line)
        self.summary = summary

    def _add(self, event: Event) -> None:
        if event["event"] == "visit":
            self._add_visit(cast(VisitEvent, event))
        elif event["event"] == "body":
            self._add_body(event)
        elif event["event"] == "pose":
            self._add_pose(event)
        elif event["event"] == "node":
            self._node(event["node"], event["place"], event["step"])
        elif event["event"] == "fault":
            node = self._node(event["node"], event.get("place"), None)
            if event["kind"] == "wipe":
                self._replay.wipe(event["node"])
                for label, name in sorted(self._painted.get(node, ())):
                    self._paint(node, label, name, False)
            if event["kind"] not in _MESSAGE_FAULTS or len(self.tables["faults"]) < _MAX_MESSAGE_FAULTS:
                self.tables["faults"].append(self._fault(event, node))

    def _add_body(self, event: Event) -> None:
        x, y = self.floor.point(event["place"]) or (0, 0)
        ahead_x, ahead_y = self.floor.point(event["lane"] or event["place"]) or (x, y)
        point = x - 0.22 * (ahead_y - y), y + 0.22 * (ahead_x - x)  # keeping to the right
        self._add_to_track(event, point)

    def _add_pose(self, event: Event) -> None:
        scan = base64.b64decode(event["scan"])
        if len(scan) != SCAN_BEAMS:
            raise ValueError
        self._add_to_track(event, (event["x"], self.floor.outline[1][1] - event["y"]))
        self.columns["body_heading"].append(event["heading"])
        self.columns["body_scan"].frombytes(scan)

    def _add_to_track(self, event: Event, point: Point) -> None:
        row = event["step"], event["robot"], *point, BODY_STATES.index(event["state"])
        for name, value in zip(
            ("body_step", "body_robot", "body_x", "body_y", "body_state"), row, strict=True
        ):
            self.columns[name].append(value)

    def _fault(self, event: Event, node: int) -> dict[str, Any]:
        place = self.tables["nodes"][node]["place"]
        point = self.floor.point(place)
        if event["kind"] == "blocked" and (way := self.floor.way(place, event["exit"])):
            beyond = min(int(event["depth"]) + 1, len(way) - 1)
            point = (way[beyond - 1][0] + way[beyond][0]) / 2, (way[beyond - 1][1] + way[beyond][1]) / 2
        facts = {"step": float(event["step"]), "kind": str(event["kind"]), "robot": event.get("robot")}
        return {**facts, "node": node, "point": point, "visit": len(self.columns["step"])}

    def _add_visit(self, visit: VisitEvent) -> None:
        columns, robot, entry = self.columns, visit["robot"], visit["entry"]
        # With a place, the robot read no tag there or a wrong one.
        node = self._node(visit["node"], None, visit["step"]) if visit["node"] else None
        here = self._node(None, visit.get("place"), None) if node is None or "place" in visit else node
        node = here if node is None else node
        origin, label = self._last.get(robot, (here, None))
        if self.tables["nodes"][here]["point"] is None:
            known = self.tables["nodes"][origin]["point"] or (0, 0)
            self.tables["nodes"][here]["point"] = toward(
                known, label or 0, visit["distance"] or (label is not None)
            )
        came_by = (
            -1
            if entry is None or label is None
            else self._leg_between(origin, label, here, entry, visit["distance"])
        )
        self._last[robot] = here, visit["left"]

        receipt = self._replay.receipt(visit)
        self._add_writes(visit, node, receipt)
        if "note" in visit:
            self._add_note(visit, here, bool(receipt and receipt.get("note_kept")))
        bits = (
            visit["answered"],
            visit["acknowledged"],
            visit["at_goal"],
            visit["ending"] == "arrived",
            visit["ending"],
        )
        left, returned, labels = visit["left"], visit["returned"], visit["exits"]
        row = {
            "step": visit["step"],
            "distance": visit["distance"],
            "robot": robot,
            "entry": -1 if entry is None else entry,
            "returned": -1 if returned is None else returned,
            "left": -1 if left is None else left,
            "revision": receipt["revision"] if receipt else 0,
            "n_left": receipt["n"][labels.index(left)] if receipt and left is not None else 0,
            "gamma_returned": receipt["gamma"][labels.index(returned)]
            if receipt and returned is not None
            else 0,
            "flags": sum(1 << bit for bit, is_set in enumerate(bits) if is_set),
            "exits": self._number("exit_lists", tuple(visit["exits"])),
            "marks_end": len(columns["mark_exit"]),
            "node": node,
            "came_by": came_by,
            "went_by": -1 if left is None else self._leg(here, left),
        }
        for name, value in row.items():
            columns[name].append(value)

    def _add_writes(self, visit: VisitEvent, node: int, receipt: Receipt | None) -> None:
        rejected = set(map(tuple, receipt["rejected"])) if receipt else ()
        for label, name, value in writes(visit):
            is_kept = receipt is not None and (label, name) not in rejected
            self.columns["mark_kept"].append(is_kept)
            self.columns["mark_exit"].append(label)
            self.columns["mark_name"].append(self._number("names", name))
            self.columns["mark_value"].append(value)
            is_painted = is_kept and label != WHOLE_NODE and name in self._paints
            if (
                receipt
                and is_painted
                and self._replay.is_latest(visit["node"], label, name, receipt["revision"])
            ):
                self._paint(node, label, name, value != self._paints[name]["unless"])

    def _add_note(self, visit: VisitEvent, here: int, is_kept: bool) -> None:
        """Past the limit, a note is taken for an empty one."""
        columns = self.columns
        if len(columns["note_bytes"]) < _MAX_NOTE_BYTES:
            columns["note_bytes"].frombytes(base64.b64decode(visit["note"]))
        columns["note_visit"].append(len(columns["step"]))
        columns["note_end"].append(len(columns["note_bytes"]))
        columns["note_kept"].append(is_kept)
        for label in visit["exits"]:
            self._leg(here, label)

    def _number(self, table: str, item: object) -> int:
        if (table, item) not in self._numbers:
            self._numbers[table, item] = len(self.tables[table])
            self.tables[table].append(item)
        return self._numbers[table, item]

    def _node(self, eui64: str | None, place: str | None, step: float | None) -> int:
        """A junction without a node is known by its place."""
        nodes = self.tables["nodes"]
        number = self._numbers.get(
            ("nodes", eui64 or place), self._numbers.get(("nodes", place)) if place else None
        )
        if number is None:
            number = len(nodes)
            nodes.append(
                {
                    "eui64": None,
                    "place": str(place or ""),
                    "point": self.floor.point(place or ""),
                    "dropped": None,
                }
            )
        if step is not None and nodes[number]["dropped"] is None:
            nodes[number].update(eui64=str(eui64), dropped=float(step))
        self._numbers["nodes", eui64 or place] = self._numbers["nodes", place or eui64] = number
        return number

    def _leg(self, node: int, label: int) -> int:
        if (node, label) not in self._legs and (
            way := self.floor.way(self.tables["nodes"][node]["place"], label)
        ):
            self._set_leg(node, label, self._leg_along(way))
        return self._legs.get((node, label), -1)

    def _set_leg(self, node: int, label: int, leg: int) -> None:
        self._legs[node, label] = leg
        for name, value in (("way_node", node), ("way_label", label), ("way_leg", leg)):
            self.columns[name].append(value)

    def _leg_along(self, way: list[Point]) -> int:
        backward = way[::-1] < way
        return 2 * self._number("passages", tuple(way[::-1] if backward else way)) + backward

    def _leg_between(self, origin: int, label: int, node: int, entry: int, distance: float) -> int:
        """By the exit that the robot really came in by, which after a wrong turn is not the one that it meant."""
        start, end = self.tables["nodes"][origin]["point"], self.tables["nodes"][node]["point"]
        if (back := self._leg(node, entry)) >= 0:
            way = self.tables["passages"][back // 2][:: -1 if back % 2 else 1]
            if way[-1] == start and (origin != node or distance >= len(way) - 1 or distance != int(distance)):
                return back ^ 1
            if origin == node:  # a passage that has been closed
                stub = list(way[: max(1, int(distance) // 2) + 1])
                return self._leg_along(stub + stub[-2::-1])
        middle = [toward(start, label, (distance or 1) / 2)] if origin == node else []
        leg = self._leg_along([start, *middle, end])
        if (node, entry) not in self._legs:
            self._set_leg(node, entry, leg ^ 1)
        return leg

    def _paint(self, node: int, label: int, name: str, on: bool) -> None:
        painted = self._painted.setdefault(node, set())
        if on != ((label, name) in painted) and (leg := self._leg(node, label)) >= 0:
            painted ^= {(label, name)}
            row = len(self.columns["step"]), leg // 2, _PAINTS[self._paints[name]["shown"]], 1 if on else -1
            for column, value in zip(("visit", "passage", "kind", "change"), row, strict=True):
                self.columns[f"paint_{column}"].append(value)
