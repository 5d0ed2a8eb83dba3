"""The history of a run is a set of columns and tables, made from its events. In a column, -1 stands for none.

All that takes judgement is decided here and in motion.py. The page and the exports only look up the rows up to a step.
Columns only grow, so a live page can be sent just their new rows.
"""

import base64
from array import array
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from agent_client.bearings import rotate
from agent_client.policies.interface import Paint
from agent_client.policies.state import Shown
from node_daemon.protocol.messages import Receipt
from node_daemon.protocol.receipts import marks_written
from node_daemon.protocol.trial import WHOLE_NODE
from sim_harness.runs.events import SCAN_BEAMS, Event
from sim_harness.runs.receipt_replay import ReceiptReplay
from sim_harness.viewer.motion import AT_THE_GOAL, BACKING_OFF, STOPPED, UNDER_WAY, WAITING, Span, Track
from sim_harness.viewer.node_graph import NodeGraph
from sim_harness.viewer.timeline_events import Timeline

SEALED, TRAIL = 0, 1
_PAINT_KINDS = {Shown.SEALED.value: SEALED, Shown.TRAIL.value: TRAIL}
_STATES_BY_ENDING = {None: UNDER_WAY, "arrived": AT_THE_GOAL}
_STATES = {"waits": WAITING, "backs": BACKING_OFF} | dict.fromkeys(("enters", "moves", "leaves"), UNDER_WAY)
_LANE_OFFSET = 0.22  # cells to the right of the middle
_MAX_NOTE_BYTES = 32 * 2**20  # later notes are taken for empty

# Each column has a type code of the `array` module.
_COLUMNS = (
    # These have a row for each visit. `true_node` is where the robot stood, if it read another node's tag.
    {"step": "d", "robot": "i", "node": "i", "true_node": "i", "came_by": "i", "marks_end": "i"}
    | {"exits": "i", "entry": "i", "returned": "i", "left": "i", "reason": "i"}
    | {"state": "B", "answered": "B", "acknowledged": "B", "blocked": "B"}
    # The node's receipt gives its revision, N of the exit left by, and γ of the one returned from. Else they are 0.
    | {"revision": "i", "n_left": "i", "gamma_returned": "i"}
    # Only event_order.py gives the step at which a visit was `counted`, and only a watcher gives the `battery`.
    | {"counted": "d", "battery": "b"}
    # Only a ferry's visit says whether it leaves `homeward`. There is a `trip_step` for the end of each of its legs.
    | {"homeward": "B", "trip_step": "d"}
    # These have a row for each mark sent, and for each note.
    | {"mark_kept": "B", "mark_exit": "i", "mark_name": "i", "mark_value": "d"}
    | {"note_visit": "i", "note_end": "i", "note_kept": "B", "note_bytes": "B"}
    # These have a row for each move of a body. Only wheels have a heading, and SCAN_BEAMS bytes of scan.
    | {"body_step": "d", "body_state": "B", "body_x": "f", "body_y": "f", "body_heading": "f"}
    | {"body_scan": "B"}
    # These have a row for each span. It replaces those of its robot's earlier rows that do not start before it.
    | {"span_robot": "i", "span_start": "d", "span_state": "B", "span_leg": "i", "span_duration": "d"}
    | {"span_progress": "d", "span_from_body": "i", "span_to_body": "i", "span_node": "i"}
    # These have a row for each time that a mark starts (+1) or stops (-1) painting a passage as sealed or as trail.
    | {"paint_step": "d", "paint_passage": "i", "paint_kind": "B", "paint_change": "b"}
)


def _true_visit(visit: Any) -> Any:
    """Return the visit with true bearings and its true distance, where the simulator has said that they differ."""
    if "true_distance" in visit:
        visit = visit | {"distance": visit["true_distance"]}
    if back := -visit.get("turned", 0):
        visit = visit | {"exits": [rotate(label, back) for label in visit["exits"]]}
        visit |= {
            key: rotate(visit[key], back) for key in ("entry", "returned", "left") if visit[key] is not None
        }
        if receipt := visit["receipt"]:
            rejected = [(rotate(label, back), name) for label, name in receipt["rejected"]]
            visit["receipt"] = receipt | {"rejected": rejected}
    return visit


class History:
    def __init__(self, graph: NodeGraph, paints: Mapping[str, Paint], tick: float, is_real: bool) -> None:
        self._graph, self._paints, self.timeline = graph, paints, Timeline(graph, tick)
        self._is_real = is_real
        self.columns: dict[str, array[Any]] = {name: array(code) for name, code in _COLUMNS.items()}
        self.columns |= graph.exit_columns
        self.tables: dict[str, list[Any]] = {"exit_lists": [], "texts": [], "waiting": []}
        self.tables |= {"nodes": graph.nodes, "passages": graph.passages, "timeline": self.timeline.events}
        self.tracks = defaultdict[int, Track](partial(Track, self.columns, graph, is_real))
        self.last_step: float = 0
        self._settled_visits: dict[int, int] = {}  # for each robot that has had an event since `add_spans`
        self._table_rows: dict[object, int] = {}
        self._painted = defaultdict[int, set[tuple[int, str]]](set)  # for each node, exits with their marks
        self._last_seq: dict[tuple[int, int], int] = {}
        self._replay = ReceiptReplay()

    def add(self, event: Any) -> None:
        """Add the next event, by step. Call `add_spans` after the last of a batch."""
        graph, step = self._graph, event["step"]
        if step > self.last_step:
            self.last_step = step
        match event["event"]:
            case "visit":
                self._add_visit(_true_visit(event))
            case "counted":
                visit = _true_visit(event["visit"])
                self._paint_marks(visit, visit["receipt"], step)
            case "body" | "pose":
                self._add_body_move(event)
            case "node":
                node = graph.node(event["node"], event["place"], step)
                if "name" in event:
                    graph.nodes[node]["name"] = str(event["name"])
            case "fault":
                self._add_fault(event, graph.node(event["node"], event.get("place")))
            case "change":
                self.timeline.add_change(event)
            case "leg":
                self.columns["trip_step"].append(step)
            case "board":
                self.timeline.add_board(event, graph.node(event["node"]))
            case "stop":
                self.timeline.add(step, "stop", robot=None, node=None)
            case "waiting":
                facts = {name: event[name] for name in ("step", "robot", "battery")}
                self.tables["waiting"].append({**facts, "node": graph.node(event["node"])})
            case "gone":
                self.tables["waiting"].append({"step": step, "robot": event["robot"], "node": None})

    def add_spans(self) -> None:
        """Append the spans that are new or have changed since the last call."""
        for robot, settled in self._settled_visits.items():
            spans = self.tracks[robot].spans(settled)
            self.columns["span_robot"].extend([robot] * len(spans))
            for name, values in zip(Span._fields, zip(*spans, strict=True), strict=False):
                self.columns[f"span_{name}"].extend(values)
        self._settled_visits.clear()

    def _track_to_change(self, robot: int) -> Track:
        """Return the robot's track, and note from which visit on its spans must be made again."""
        if robot not in self._settled_visits:
            self._settled_visits[robot] = self.tracks[robot].settled_visits()
        return self.tracks[robot]

    def _add_fault(self, event: Event, node: int) -> None:
        if event["kind"] == "lost-robots":
            self._add_loss(event["step"], event["robot"], node)
            return
        self.timeline.add_fault(event, node)
        if event["kind"] == "wipe":
            self._replay.wipe(event["node"])
            for label, name in sorted(self._painted[node]):
                self._set_paint(event["step"], node, label, name, is_on=False)

    def _add_loss(self, step: float, robot: int, last_node: int) -> None:
        """Stop a robot where it is, and list it at that place. Of a real one, only its last node is known."""
        track, place = self._track_to_change(robot), None
        track.lost_at = float(step)
        if track.body_rows:
            row = track.body_rows[-1]
            place = self._graph.floor.place_at((self.columns["body_x"][row], self.columns["body_y"][row]))
        elif not self._is_real and (spans := track.spans(track.settled_visits())):
            place = self._graph.floor.place_at(track.pose_in(spans[-1], step).point)
        self.timeline.add(step, "lost-robots", robot, last_node, place=place)

    def _add_body_move(self, event: Event) -> None:
        floor = self._graph.floor
        if event["event"] == "pose":
            scan = base64.b64decode(event["scan"])
            if len(scan) != SCAN_BEAMS:
                raise ValueError
            self.columns["body_scan"].frombytes(scan)
            self.columns["body_heading"].append(event["heading"])
            x, y = event["x"], floor.rows - event["y"]
        else:
            x, y = floor.point(event["place"]) or (0, 0)
            ahead_x, ahead_y = floor.point(event["lane"] or event["place"]) or (x, y)
            x, y = x - _LANE_OFFSET * (ahead_y - y), y + _LANE_OFFSET * (ahead_x - x)
        self._track_to_change(event["robot"]).body_rows.append(len(self.columns["body_step"]))
        self._append(body_step=event["step"], body_state=_STATES[event["state"]], body_x=x, body_y=y)
        self.timeline.add_body_move(event, (x, y))

    def _add_visit(self, visit: Any) -> None:
        columns, track = self.columns, self._track_to_change(visit["robot"])
        here = self._locate_visit(visit, track)
        self.timeline.add_visit(visit, here, has_body=bool(track.body_rows))
        self._add_receipt(visit, self._replay.receipt(visit))
        if "note" in visit or not self._graph.floor.has_compass:  # the page then shows untaken exits too
            for label in visit["exits"]:
                self._graph.leg(here, label)
        if "turned" in visit and visit["receipt"] and visit["receipt"]["revision"] == 1:
            self._graph.nodes[here]["turned"] = visit["turned"]  # sketches name its exits as this visitor did
        if "leaves_at" in visit:
            track.leaves_at[len(columns["step"])] = float(visit["leaves_at"])
        track.visits.append(len(columns["step"]))
        track.exit_taken, track.leg_taken = visit["left"], self._graph.leg(here, visit["left"])

        columns["step"].append(visit["step"])
        columns["robot"].append(visit["robot"])
        columns["exits"].append(self._intern("exit_lists", tuple(visit["exits"])))
        columns["reason"].append(self._intern("texts", str(visit.get("reason", ""))))
        columns["state"].append(_STATES_BY_ENDING.get(visit["ending"], STOPPED))
        columns["answered"].append(bool(visit["answered"]))
        columns["acknowledged"].append(bool(visit["acknowledged"]))
        columns["blocked"].append(bool(visit.get("blocked")))
        columns["homeward"].append(bool(visit.get("homeward")))
        for name in ("entry", "returned", "left"):
            columns[name].append(-1 if visit[name] is None else visit[name])
        if "battery" in visit:
            columns["battery"].append(-1 if visit["battery"] is None else round(visit["battery"]))

    def _locate_visit(self, visit: Any, track: Track) -> int:
        """Record the visit's node and the leg that led there, and return the node at which the robot stood."""
        graph, exit_taken, entry = self._graph, track.exit_taken, visit["entry"]
        previous = track.true_node_of(track.visits[-1]) if track.visits else None
        tag_node = graph.node(visit["node"], None, visit["step"]) if visit["node"] else None
        here = graph.node(None, visit["place"]) if "place" in visit else tag_node
        if here is None:
            here = graph.junction_at(graph.dead_reckon(previous, exit_taken, visit["distance"]))
        elif graph.nodes[here]["point"] is None:
            graph.nodes[here]["point"] = graph.dead_reckon(previous, exit_taken, visit["distance"])

        came_by, missed = -1, self._count_missed_visits(visit)
        if previous is not None and exit_taken is not None and entry is not None:
            if missed == 0:
                came_by = graph.leg_between(previous, exit_taken, here, entry, visit["distance"])
            elif missed == 1:
                came_by = graph.leg_past_junction(previous, exit_taken, here, entry)
        # Without a maze to show them, the start and the goal are lettered from the visits.
        if not graph.floor.outline and (visit["at_goal"] or (entry is None and not missed)):
            graph.nodes[here]["letter"] = "G" if visit["at_goal"] else "S"
        read_wrong_tag = tag_node is not None and tag_node != here
        self.columns["node"].append(tag_node if read_wrong_tag else here)
        self.columns["true_node"].append(here if read_wrong_tag else -1)
        self.columns["came_by"].append(came_by)
        return here

    def _count_missed_visits(self, visit: Event) -> int:
        """Count the robot's visits just before this one that a watcher missed, because no node counted them."""
        if "seq" not in visit:
            return 0
        run = visit["robot"], visit["run"]
        missed: int = visit["seq"] - self._last_seq.get(run, 0) - 1
        self._last_seq[run] = visit["seq"]
        return missed

    def _add_receipt(self, visit: Any, receipt: Receipt | None) -> None:
        """Record what the robot wrote, and what the node kept and counted."""
        columns, labels, left, returned = self.columns, visit["exits"], visit["left"], visit["returned"]
        columns["revision"].append(receipt["revision"] if receipt else 0)
        columns["n_left"].append(receipt["n"][labels.index(left)] if receipt and left is not None else 0)
        gamma = receipt["gamma"][labels.index(returned)] if receipt and returned is not None else 0
        columns["gamma_returned"].append(gamma)

        rejected = set(map(tuple, receipt["rejected"])) if receipt else ()
        for label, name, value in marks_written(visit):
            columns["mark_kept"].append(receipt is not None and (label, name) not in rejected)
            columns["mark_exit"].append(label)
            columns["mark_name"].append(self._intern("texts", name))
            columns["mark_value"].append(value)
        columns["marks_end"].append(len(columns["mark_exit"]))
        if "note" in visit:
            if len(columns["note_bytes"]) < _MAX_NOTE_BYTES:
                columns["note_bytes"].frombytes(base64.b64decode(visit["note"]))
            columns["note_kept"].append(bool(receipt and receipt.get("note_kept")))
            self._append(note_visit=len(columns["step"]), note_end=len(columns["note_bytes"]))
        if "counted" in visit:  # an event of that name paints its marks
            columns["counted"].append(visit["counted"])
        elif receipt:
            self._paint_marks(visit, receipt, visit["step"])

    def _paint_marks(self, visit: Any, receipt: Receipt, step: float) -> None:
        """Paint passages, or take their paint off, by the marks that the node kept."""
        if self._paints.keys().isdisjoint(visit["marks"]):
            return
        node, rejected = self._graph.node(visit["node"]), set(map(tuple, receipt["rejected"]))
        for label, name, value in marks_written(visit):
            if label != WHOLE_NODE and name in self._paints and (label, name) not in rejected:
                self._set_paint(step, node, label, name, is_on=value != self._paints[name]["unless"])

    def _set_paint(self, step: float, node: int, label: int, name: str, is_on: bool) -> None:
        was_on = (label, name) in self._painted[node]
        if is_on != was_on and (leg := self._graph.leg(node, label)) >= 0:
            self._painted[node] ^= {(label, name)}
            kind = _PAINT_KINDS[self._paints[name]["shown"]]
            change = 1 if is_on else -1
            self._append(paint_step=step, paint_passage=leg // 2, paint_kind=kind, paint_change=change)

    def _append(self, **row: Any) -> None:
        for name, value in row.items():
            self.columns[name].append(value)

    def _intern(self, table: str, item: object) -> int:
        """Return the item's row in the table, adding it if it is new."""
        if item not in self._table_rows:
            self._table_rows[item] = len(self.tables[table])
            self.tables[table].append(item)
        return self._table_rows[item]
