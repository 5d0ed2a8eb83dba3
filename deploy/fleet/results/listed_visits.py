"""This module turns the visits that nodes list into the runs that the robots' journals would give."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import msgpack

from agent_client.operator_report import Ending, Report
from agent_client.trial.journal import JournalEntry
from agent_client.visit_record import encode_note
from deploy.fleet.results.journals import RobotRun, minimal_header
from deploy.fleet.results.trial_setup import TrialSetup
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import ListedDeparture


class ListedVisit:
    """This is a visit as the daemon `instance` of a node has listed it. `at_s` is by the watcher's clock."""

    def __init__(self, node: EUI64, instance: int, listed: ListedDeparture, at_s: float) -> None:
        self.node, self.instance, self.listed, self.at_s = node, instance, listed, at_s
        self.depart = depart = listed["depart"]
        self.trial = depart["trial"]
        self.robot, self.run, self.seq = depart["robot"], depart["run"], depart["seq"]

    @cached_property
    def report(self) -> Report:
        try:
            return Report.model_validate(msgpack.unpackb(self.depart.get("report", b"")))
        except ValueError:  # a robot need not send one
            return Report()

    def exit_marked_in(self, vector: Sequence[int]) -> int | None:
        """Return the exit at which one of the departure's vectors is set: `e` for leaving, `r` for returning."""
        return next(compress(self.depart["exits"], vector), None)


def run_of(visits: Sequence[ListedVisit], setup: TrialSetup) -> RobotRun:
    """Make a run from those of its visits that the watcher has heard of, which are given in their order."""
    first = visits[0]
    report = next((visit.report for visit in visits if visit.report.policy), first.report)
    header = minimal_header(setup.inventory, first.robot, first.run)
    header.update({"policy": report.policy, "counts_cells": report.counts_cells, "trial": first.trial})
    header.update({"serial": report.serial, "history": report.history, "task": report.task})

    entries, gaps = [], set()
    previous: ListedVisit | None = None
    began_s = first.at_s
    for index, visit in enumerate(visits):
        is_after_gap = visit.seq > (previous.seq if previous else 0) + 1
        entry = entry_of(visit, None if is_after_gap else previous, setup)
        if is_after_gap:
            gaps.add(index)
        if is_after_gap and visit.report.travelled:  # the distance then covers the visits that no node listed
            travelled_before = previous.report.travelled if previous else None
            entry["distance"] = max(visit.report.distance, visit.report.travelled - (travelled_before or 0))
        if visit.report.restarted:
            began_s = visit.at_s
        entry["time_s"] = round(max(0, visit.at_s - began_s), 3)
        entries.append(entry)
        previous = visit
    return RobotRun(header, entries, gaps=gaps)


def entry_of(visit: ListedVisit, previous: ListedVisit | None, setup: TrialSetup) -> JournalEntry:
    """Make the journal's entry of a visit. `previous` is the robot's visit just before it, if that is known."""
    listed, depart, report = visit.listed, visit.depart, visit.report
    at_goal = listed["goal"] if report.at_goal is None else report.at_goal
    left = visit.exit_marked_in(depart["e"])
    entry: JournalEntry = {
        "node": depart["node"].hex(":"),
        "exits": depart["exits"],
        "entry": report.entry,
        "distance": report.distance,
        "blocked": report.blocked,
        "returned": visit.exit_marked_in(depart["r"]),
        "left": left,
        "reason": report.reason,
        "marks": depart["marks"],
        "node_marks": depart["node_marks"],
        "answered": "report" in depart or depart["revision"] > 0 or listed["receipt"]["revision"] == 1,
        "acknowledged": True,
        "receipt": listed["receipt"],
        "at_goal": at_goal,
        "ending": _ending(visit, at_goal) if left is None else None,
        "trial": depart["trial"],
        "time_s": 0,
        "restarted": report.restarted,
        "tag": None,
    }
    if "note" in depart:
        entry["note"] = encode_note(depart["note"])
    if report.homeward is not None:
        entry["homeward"] = report.homeward
    if previous and "entry" not in report.model_fields_set:
        # The robot does not report the exit that it came in by, so the maze and its last departure must tell.
        origin = str(previous.node)
        destination = setup.destination(origin, previous.exit_marked_in(previous.depart["e"]))
        if origin == entry["node"] and entry["returned"] is None:  # a blocked passage earns no r
            entry["blocked"] = True
        elif destination and destination.node == entry["node"]:
            entry["entry"] = destination.entry
    return entry


def _ending(visit: ListedVisit, at_goal: bool) -> Ending:
    """Say why a robot left by no exit."""
    if visit.report.ending:
        return visit.report.ending
    if at_goal:
        return "arrived"
    return "stopped" if visit.listed.get("stopped", True) else "halted"
