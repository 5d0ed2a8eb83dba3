"""A robot sends the operator a report with each departure. A node passes it on unread, and never to a robot."""

from typing import Annotated, Literal

import msgpack
from pydantic import BaseModel, Field

from agent_client.drivers.interface import Sighting
from agent_client.policies.interface import TaskName
from node_daemon.protocol.errors import printable
from node_daemon.protocol.messages import Battery, ExitLabel

Ending = Literal["arrived", "no-goal", "stopped", "halted", "done"]
_Distance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_MAX_LETTERS = 100


class Report(BaseModel):
    """The watcher reads a report with this model. Its keys are those of a journal, and a robot may leave out any."""

    entry: ExitLabel | None = None
    distance: _Distance = 0
    travelled: _Distance | None = None
    """This distance counts from the program's start, so a visit that no node listed is not lost from the sum."""
    blocked: bool = False
    restarted: bool = False
    at_goal: bool | None = None
    battery: Battery | None = None
    reason: str = ""
    ending: Ending | None = None
    policy: str = ""
    counts_cells: bool = False
    serial: int | None = None
    history: int | None = None
    task: TaskName = "search"
    homeward: bool | None = None


class Reporter:
    def __init__(self, policy: str, counts_cells: bool, serial: int, history: int, task: str) -> None:
        """Take `serial` and `history` from the journal's header. By them a watcher tells a robot from its twin."""
        self._fixed = {"policy": printable(policy)[:_MAX_LETTERS], "counts_cells": bool(counts_cells)}
        self._fixed |= {"serial": serial, "history": history, "task": task}
        self._travelled = 0.0

    def report(
        self, sighting: Sighting, at_goal: bool, reason: str, ending: Ending | None, homeward: bool | None
    ) -> bytes:
        """Add the sighting to the distance travelled, and return the visit's packed `Report`."""
        self._travelled += float(sighting.distance)
        facts = {
            "entry": None if sighting.entry is None else int(sighting.entry),
            "distance": float(sighting.distance),
            "travelled": self._travelled,
            "blocked": bool(sighting.blocked),
            "restarted": bool(sighting.restarted),
            "at_goal": bool(at_goal),
            "battery": None if sighting.battery is None else min(max(0.0, float(sighting.battery)), 100.0),
            "reason": printable(reason)[:_MAX_LETTERS],
            "ending": ending,
            "homeward": homeward,
        }
        packed: bytes = msgpack.packb(facts | self._fixed)
        return packed
