"""The lines of a run's event log. docs/run-folder.md lists their keys."""

from typing import Any

from agent_client.robot import Visit
from node_daemon.protocol.eui64 import EUI64

Event = dict[str, Any]


def node_event(step: int, node: EUI64, place: str) -> Event:
    return {"event": "node", "step": step, "node": str(node), "place": place}


def visit_event(step: int, robot: int, visit: Visit) -> Event:
    sighting, decision, depart = visit.sighting, visit.decision, visit.decision.depart
    return {
        "event": "visit",
        "step": step,
        "robot": robot,
        "node": decision.node.hex(":") if decision.node else None,
        "exits": depart["exits"] if depart else sorted(sighting.exits),
        "entry": sighting.entry,
        "distance": sighting.distance,
        "returned": decision.returned,
        "left": decision.exit,
        "marks": depart["marks"] if depart else {},
        "node_marks": depart["node_marks"] if depart else {},
        "answered": visit.answered,
        "acknowledged": visit.acknowledged,
        "at_goal": decision.at_goal,
        "ending": decision.ending,
    }
