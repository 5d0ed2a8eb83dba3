"""The one account of what happened, as columns in the order of their steps. -1 stands for none.

All that takes judgement is settled here. The page and the exports only look up the rows up to a step.
"""

import base64
from array import array
from collections.abc import Mapping
from typing import Any, cast

from agent_client.policies.interface import Paint
from agent_client.policies.state import Shown
from node_daemon.protocol.messages import Receipt
from node_daemon.protocol.receipts import writes
from node_daemon.protocol.trial import WHOLE_NODE
from sim_harness.drawing.shapes import Point
from sim_harness.runs.events import SCAN_BEAMS, Event, VisitEvent
from sim_harness.runs.receipts import Replay
from sim_harness.viewer.node_graph import Chart
from sim_harness.viewer.timeline_events import Happenings

ANSWERED, ACKNOWLEDGED, AT_GOAL, ARRIVED, ENDED, BLOCKED = (1 << bit for bit in range(6))
SEALED, TRAIL = 0, 1
BODY_STATES = ("enters", "moves", "waits", "backs", "leaves")
_PAINTS = {Shown.SEALED.value: SEALED, Shown.TRAIL.value: TRAIL}
_MAX_NOTE_BYTES = 32 * 2**20

_COLUMNS = {
    # For each visit
    "step": "d",
    "flags": "B",
    **dict.fromkeys(("robot", "node", "exits", "reason", "marks_end"), "i"),
    **dict.fromkeys(("entry", "returned", "left", "came_by", "went_by"), "i"),
    # From the node's receipt, or else 0: its revision, N of the exit left by, and γ of the one returned from
    **dict.fromkeys(("revision", "n_left", "gamma_returned"), "i"),
    "counted": "d",  # only where ordering.py gives it
    "battery": "b",  # only in a watched trial
    # For each visit at which the robot stood elsewhere than at the node that it visited
    **dict.fromkeys(("astray_visit", "astray_at"), "i"),
    # For each mark sent, and each note
    "mark_kept": "B",
    "mark_exit": "i",
    "mark_name": "i",
    "mark_value": "d",
    "note_visit": "i",
    "note_end": "i",
    "note_kept": "B",
    "note_bytes": "B",
    # For each move of a body. Only wheels have a heading, and SCAN_BEAMS bytes of scan
    "body_step": "d",
    "body_robot": "i",
    "body_x": "f",
    "body_y": "f",
    "body_state": "B",
    "body_heading": "f",
    "body_scan": "B",
    # For each coat of paint that a passage gains or loses
    "paint_step": "d",
    "paint_passage": "i",
    "paint_kind": "B",
    "paint_change": "b",
}


class Account:
    def __init__(self, chart: Chart, paints: Mapping[str, Paint], tick: float) -> None:
        self._chart, self._paints, self._happenings = chart, paints, Happenings(chart, tick)
        self.columns: dict[str, array[Any]] = {
            name: array(kind) for name, kind in _COLUMNS.items()
        } | chart.ways
        self.tables: dict[str, list[Any]] = {
            "nodes": chart.nodes,
            "passages": chart.passages,
            "happenings": self._happenings.rows,
            **{name: [] for name in ("exit_lists", "texts", "waiting")},
        }
        self.last_step: float = 0
        self._numbers: dict[object, int] = {}
        self._last: dict[int, tuple[int, int | None]] = {}  # each robot's node, and the exit that it left by
        self._painted: dict[int, set[tuple[int, str]]] = {}  # each node's painted exits, with the mark
        self._seqs: dict[tuple[int, int], int] = {}
        self._replay = Replay()

    def add(self, event: Event) -> None:
        kind, chart = event["event"], self._chart
        self.last_step = max(self.last_step, event["step"])
        if kind == "visit":
            self._add_visit(cast(VisitEvent, event))
        elif kind == "counted":
            self._paint_marks(event["visit"], event["visit"]["receipt"], event["step"])
        elif kind == "body":
            self._add_body(event)
        elif kind == "pose":
            self._add_pose(event)
        elif kind == "node":
            node = chart.node(event["node"], event["place"], event["step"])
            chart.nodes[node] |= {"name": str(event["name"])} if "name" in event else {}
        elif kind == "fault":
            self._add_fault(event, chart.node(event["node"], event.get("place")))
        elif kind == "board":
            self._happenings.add_board(event, chart.node(event["node"], None))
        elif kind == "stop":
            self._happenings.add_stop(event)
        elif kind == "waiting":
            facts = {name: event[name] for name in ("step", "robot", "battery")}
            self.tables["waiting"].append({**facts, "node": chart.node(event["node"], None)})
        elif kind == "gone":
            self.tables["waiting"].append({"step": event["step"], "robot": event["robot"], "node": None})

    def _add_fault(self, event: Event, node: int) -> None:
        self._happenings.add_fault(event, node)
        if event["kind"] == "wipe":
            self._replay.wipe(event["node"])
            for label, name in sorted(self._painted.get(node, ())):
                self._paint(event["step"], node, label, name, False)

    def _add_body(self, event: Event) -> None:
        floor = self._chart.floor
        x, y = floor.point(event["place"]) or (0, 0)
        ahead_x, ahead_y = floor.point(event["lane"] or event["place"]) or (x, y)
        self._add_to_track(
            event, (x - 0.22 * (ahead_y - y), y + 0.22 * (ahead_x - x))
        )  # keeping to the right

    def _add_pose(self, event: Event) -> None:
        scan = base64.b64decode(event["scan"])
        if len(scan) != SCAN_BEAMS:
            raise ValueError
        self._add_to_track(event, (event["x"], self._chart.floor.outline[1][1] - event["y"]))
        self.columns["body_heading"].append(event["heading"])
        self.columns["body_scan"].frombytes(scan)

    def _add_to_track(self, event: Event, point: Point) -> None:
        state = BODY_STATES.index(event["state"])
        self._append(
            body_step=event["step"],
            body_robot=event["robot"],
            body_x=point[0],
            body_y=point[1],
            body_state=state,
        )
        self._happenings.add_move(event)

    def _add_visit(self, visit: VisitEvent) -> None:
        chart, robot, entry = self._chart, visit["robot"], visit["entry"]
        left, returned, labels = visit["left"], visit["returned"], visit["exits"]
        origin, label = self._last.get(robot, (None, None))
        node, here = self._places(visit, origin, label)
        came_by, missed = -1, self._missed_before(visit)
        if origin is not None and entry is not None and label is not None:
            if not missed:
                came_by = chart.leg_between(origin, label, here, entry, visit["distance"])
            elif missed == 1:
                came_by = chart.leg_by_way_of_another(origin, label, here, entry)
        if not chart.floor.outline and (visit["at_goal"] or (entry is None and not missed)):
            chart.nodes[here]["letter"] = "G" if visit["at_goal"] else "S"
        self._last[robot] = here, left
        self._happenings.add_visit(visit, here, has_body=len(self.columns["body_step"]) > 0)

        receipt = self._replay.receipt(visit)
        self._add_writes(visit, receipt)
        if "counted" in visit:
            self._append(counted=visit.get("counted"))
        elif receipt:
            self._paint_marks(visit, receipt, visit["step"])
        if "battery" in visit:
            battery: Any = visit.get("battery")
            self._append(battery=-1 if battery is None else round(battery))
        if here != node:
            self._append(astray_visit=len(self.columns["step"]), astray_at=here)
        if "note" in visit or not chart.floor.has_compass:  # the page then shows exits that nobody has taken
            for each in labels:
                chart.leg(here, each)
        bits = visit["answered"], visit["acknowledged"], visit["at_goal"], visit["ending"] == "arrived"
        self._append(
            step=visit["step"],
            robot=robot,
            node=node,
            flags=sum(
                1 << bit
                for bit, is_set in enumerate((*bits, visit["ending"], visit.get("blocked")))
                if is_set
            ),
            exits=self._number("exit_lists", tuple(labels)),
            reason=self._number("texts", str(visit.get("reason", ""))),
            marks_end=len(self.columns["mark_exit"]),
            entry=-1 if entry is None else entry,
            returned=-1 if returned is None else returned,
            left=-1 if left is None else left,
            came_by=came_by,
            went_by=-1 if left is None else chart.leg(here, left),
            revision=receipt["revision"] if receipt else 0,
            n_left=receipt["n"][labels.index(left)] if receipt and left is not None else 0,
            gamma_returned=receipt["gamma"][labels.index(returned)]
            if receipt and returned is not None
            else 0,
        )

    def _missed_before(self, visit: Mapping[str, Any]) -> int:
        """A watcher does not hear of visits that no node counted."""
        if "seq" not in visit:
            return 0
        run = visit["robot"], visit["run"]
        before, self._seqs[run] = self._seqs.get(run, 0), visit["seq"]
        return int(visit["seq"] - before - 1)

    def _places(self, visit: VisitEvent, origin: int | None, label: int | None) -> tuple[int, int]:
        """The node that the robot visited, and where it stood. They differ if it read a wrong tag."""
        chart = self._chart
        node = chart.node(visit["node"], None, visit["step"]) if visit["node"] else None
        here = chart.node(None, visit["place"]) if "place" in visit else node
        if here is None:
            here = chart.junction_at(chart.reckon(origin, label, visit["distance"]))
        elif chart.nodes[here]["point"] is None:
            chart.nodes[here]["point"] = chart.reckon(origin, label, visit["distance"])
        return here if node is None else node, here

    def _add_writes(self, visit: VisitEvent, receipt: Receipt | None) -> None:
        columns, rejected = self.columns, set(map(tuple, receipt["rejected"])) if receipt else ()
        for label, name, value in writes(visit):
            columns["mark_kept"].append(receipt is not None and (label, name) not in rejected)
            columns["mark_exit"].append(label)
            columns["mark_name"].append(self._number("texts", name))
            columns["mark_value"].append(value)
        if "note" in visit:
            if len(columns["note_bytes"]) < _MAX_NOTE_BYTES:  # later ones are taken for empty
                columns["note_bytes"].frombytes(base64.b64decode(visit["note"]))
            is_kept = bool(receipt and receipt.get("note_kept"))
            self._append(
                note_visit=len(columns["step"]), note_end=len(columns["note_bytes"]), note_kept=is_kept
            )

    def _paint_marks(self, visit: VisitEvent, receipt: Receipt, step: float) -> None:
        if self._paints.keys().isdisjoint(visit["marks"]):
            return
        node, rejected = self._chart.node(visit["node"], None), set(map(tuple, receipt["rejected"]))
        for label, name, value in writes(visit):
            if label != WHOLE_NODE and name in self._paints and (label, name) not in rejected:
                self._paint(step, node, label, name, value != self._paints[name]["unless"])

    def _paint(self, step: float, node: int, label: int, name: str, on: bool) -> None:
        painted = self._painted.setdefault(node, set())
        if on != ((label, name) in painted) and (leg := self._chart.leg(node, label)) >= 0:
            painted ^= {(label, name)}
            kind = _PAINTS[self._paints[name]["shown"]]
            self._append(
                paint_step=step, paint_passage=leg // 2, paint_kind=kind, paint_change=1 if on else -1
            )

    def _append(self, **row: Any) -> None:
        for name, value in row.items():
            self.columns[name].append(value)

    def _number(self, table: str, item: object) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self.tables[table])
            self.tables[table].append(item)
        return self._numbers[item]
