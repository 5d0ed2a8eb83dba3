"""The lines of a run's event log. docs/run-folder.md lists their keys."""

from typing import Any

from agent_client.robot import Visit
from node_daemon.protocol.eui64 import EUI64

Event = dict[str, Any]


def node_event(step: float, node: EUI64, place: str) -> Event:
    return {"event": "node", "step": step, "node": str(node), "place": place}


def visit_event(step: float, robot: int, visit: Visit) -> Event:
    return {"event": "visit", "step": step, "robot": robot, **visit.record()}
