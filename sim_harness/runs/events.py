"""An event is one line of a run's event log. docs/reference/run-folder.md lists the keys."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from typing_extensions import NotRequired

from agent_client.visit_record import VisitRecord

SCAN_BEAMS, SCAN_UNIT_M = 120, 0.015
"""A pose's scan has a byte for each beam."""

Event = Mapping[str, Any]
EventSink = Callable[[Event], object]


class VisitEvent(VisitRecord):
    event: Literal["visit"]
    step: float
    robot: int
    place: NotRequired[str]
    """The place says where the robot really stood, if it read no tag there or a wrong one."""
    turned: NotRequired[int]
    """Each label in this visit is this many degrees more than the true bearing."""
    true_distance: NotRequired[float]
    """This is given if the robot's odometer is wrong."""
    leaves_at: NotRequired[float]
    """A robot that is shut in waits until this step."""


def change_event(step: float, verb: str, place: str, **details: int) -> dict[str, Any]:
    """Say that the goal moves to this place, or that the passage of its `exit` closes or opens."""
    return {"event": "change", "step": step, "kind": verb, "place": place, **details}


def node_event(step: float, node: str, place: str) -> Event:
    return {"event": "node", "step": step, "node": node, "place": place}
