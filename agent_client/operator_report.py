"""What a robot tells the operator with each departure. A node passes it on unread, and never to a robot."""

from typing import Annotated, Literal

import msgpack
from pydantic import BaseModel, Field

from agent_client.drivers.interface import Sighting
from node_daemon.protocol.errors import printable
from node_daemon.protocol.messages import Battery, ExitLabel

Ending = Literal["arrived", "no-goal", "stopped", "halted"]
_Distance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_MOST_LETTERS = 100


class Report(BaseModel):
    """As the watcher reads it. Keys mean what they do in a journal, and a robot may leave out any."""

    entry: ExitLabel | None = None
    distance: _Distance = 0
    travelled: _Distance | None = None
    """Since its program started, so that a visit which no node listed is not lost from the sum."""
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


class Reporter:
    def __init__(self, policy: str, counts_cells: bool) -> None:
        self._about = {"policy": printable(policy)[:_MOST_LETTERS], "counts_cells": bool(counts_cells)}
        self._travelled = 0.0

    def name_journal(self, serial: int, history: int) -> None:
        """Pass on these keys of the journal's header, by which a watcher tells a robot from its twin."""
        self._about |= {"serial": serial, "history": history}

    def report(self, sighting: Sighting, at_goal: bool, reason: str, ending: Ending | None) -> bytes:
        self._travelled += float(sighting.distance)
        facts = {
            "entry": None if sighting.entry is None else int(sighting.entry),
            "distance": float(sighting.distance),
            "travelled": self._travelled,
            "blocked": bool(sighting.blocked),
            "restarted": bool(sighting.restarted),
            "at_goal": bool(at_goal),
            "battery": None if sighting.battery is None else min(max(0.0, float(sighting.battery)), 100.0),
            "reason": printable(reason)[:_MOST_LETTERS],
            "ending": ending,
        }
        packed: bytes = msgpack.packb(facts | self._about)
        return packed
