"""Turning the visits that nodes list into the runs that the robots' journals would give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgpack

from agent_client.operator_report import Ending, Report
from agent_client.trial.journal import Entry
from agent_client.visit_record import written_note
from deploy.fleet.results.distances import Ruler
from deploy.fleet.results.journals import RobotRun, bare_header
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Listed


@dataclass(frozen=True)
class Seen:
    """A visit as a node has listed it."""

    node: EUI64
    instance: int
    listed: Listed
    at_s: float
    """This is by the watcher's clock."""

    @property
    def trial(self) -> int:
        return self.listed["depart"]["trial"]

    @property
    def robot(self) -> int:
        return self.listed["depart"]["robot"]

    @property
    def seq(self) -> int:
        return self.listed["depart"]["seq"]

    @cached_property
    def report(self) -> Report:
        try:
            return Report.model_validate(msgpack.unpackb(self.listed["depart"].get("report", b"")))
        except ValueError:
            return Report()

    def exit_with(self, vector: Sequence[int]) -> int | None:
        """Give the exit that the departure's r or e names."""
        return next(
            (label for label, value in zip(self.listed["depart"]["exits"], vector, strict=False) if value),
            None,
        )


def run_of(name: str, visits: Sequence[Seen], ruler: Ruler) -> RobotRun:
    """`visits` are those of one run that the watcher has heard of, in their order."""
    first = visits[0]
    report = next((each.report for each in visits if each.report.policy), first.report)
    header = bare_header(name, first.robot, first.listed["depart"]["run"])
    header["policy"], header["counts_cells"] = report.policy, report.counts_cells
    header["serial"], header["history"] = report.serial, report.history
    header["trial"] = first.trial

    entries, gaps = [], set()
    seq, travelled, began_s = 0, 0.0, first.at_s
    for index, (before, seen) in enumerate(zip([None, *visits], visits, strict=False)):
        is_after_gap = seen.seq > seq + 1
        entry = entry_of(seen, None if is_after_gap else before, ruler)
        if is_after_gap:
            gaps.add(index)
            if seen.report.travelled:  # the distance then covers the visits that no node told of
                entry["distance"] = max(seen.report.distance, seen.report.travelled - travelled)
        if seen.report.restarted:
            began_s = seen.at_s
        entry["time_s"] = round(max(0, seen.at_s - began_s), 3)
        seq, travelled = seen.seq, seen.report.travelled or 0
        entries.append(entry)
    return RobotRun(header, entries, gaps=gaps)


def entry_of(seen: Seen, before: Seen | None, ruler: Ruler) -> Entry:
    """Make the journal's entry of a visit. `before` is the robot's visit just before it, if that is known."""
    listed, depart, report = seen.listed, seen.listed["depart"], seen.report
    at_goal = listed["goal"] if report.at_goal is None else report.at_goal
    left = seen.exit_with(depart["e"])
    entry: Entry = {
        "node": depart["node"].hex(":"),
        "exits": depart["exits"],
        "entry": report.entry,
        "distance": report.distance,
        "blocked": report.blocked,
        "returned": seen.exit_with(depart["r"]),
        "left": left,
        "reason": report.reason,
        "marks": depart["marks"],
        "node_marks": depart["node_marks"],
        "answered": "report" in depart or depart["revision"] > 0 or listed["receipt"]["revision"] == 1,
        "acknowledged": True,
        "receipt": listed["receipt"],
        "at_goal": at_goal,
        "ending": _ending(seen, at_goal) if left is None else None,
        "trial": depart["trial"],
        "time_s": 0,
        "restarted": report.restarted,
        "tag": None,
    }
    if "note" in depart:
        entry["note"] = written_note(depart["note"])
    if before and "entry" not in report.model_fields_set:
        _infer_way_in(entry, before, ruler)
    return entry


def _ending(seen: Seen, at_goal: bool) -> Ending:
    if seen.report.ending:
        return seen.report.ending
    if at_goal:
        return "arrived"
    return "stopped" if seen.listed.get("stopped", True) else "halted"


def _infer_way_in(entry: Entry, before: Seen, ruler: Ruler) -> None:
    """For a robot that does not report its way in, take it from the maze and from its last departure."""
    origin = str(before.node)
    passage = ruler.passage(origin, before.exit_with(before.listed["depart"]["e"]))
    if origin == entry["node"] and entry["returned"] is None:  # a way that was blocked earns no r
        entry["blocked"] = True
    elif passage and passage.to == entry["node"]:
        entry["entry"] = passage.entry
