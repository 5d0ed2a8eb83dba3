"""`fleet watch` as a test starts it, and what it must have in common with the journals."""

import json
import re
from collections import defaultdict
from pathlib import Path

from sim_harness.runs.folder import RunFolder
from tests.fleet.namespaces import await_line

WATCH = ("fleet", "watch", "site", "--no-browser", "--json")
_OF_A_VISIT = (
    "node exits entry distance blocked returned left reason marks node_marks receipt at_goal ending trial"
)
_FIGURES = (
    "outcome robots arrived lost first_arrival mean_arrival last_arrival shortest visits scale policy swapped"
)


def address_of(watcher):
    return re.search(r"http\S+", await_line(watcher, "The viewer is at"))[0]


def result_of(watcher):
    return json.loads(await_line(watcher, '"outcome"'))


def visits_in(summary):
    visits = defaultdict(list)
    for event in RunFolder(Path(summary["folder"])).events():
        if event["event"] == "visit":
            visits[event["robot"]].append(event)
    return visits


def told_by(summary):
    """A watcher writes a visit down when it hears of it, which may be after the robot's next."""
    visits = {
        robot: [
            {key: visit[key] for key in _OF_A_VISIT.split()} | {"note": visit.get("note")}
            for visit in sorted(each, key=lambda visit: visit.get("seq", 0))
        ]
        for robot, each in visits_in(summary).items()
    }
    nodes = {node["node"]: node for node in RunFolder(Path(summary["folder"])).nodes()}
    return {key: summary[key] for key in _FIGURES.split()}, visits, nodes
