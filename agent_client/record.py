"""The one record of a visit, for event logs and journals alike. docs/run-folder.md lists the keys."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from agent_client.agent import Decision, Ending
from agent_client.drivers.interface import Sighting
from node_daemon.protocol.messages import Depart, MarkWrites, Routing
from node_daemon.protocol.site import WrittenEUI64
from node_daemon.protocol.trial import WHOLE_NODE


class Receipt(TypedDict):
    """What the node held once it had counted the visit."""

    revision: int
    n: list[int]
    gamma: list[int]
    rejected: list[tuple[int, str]]
    """The exit and the name of each mark that it did not keep, because another robot had written there since."""
    note_kept: NotRequired[bool]
    """If the robot sent one."""
    instance: NotRequired[int]
    """Of a real node's daemon. It tells the visits that one board counted from those of its spare."""


class VisitRecord(TypedDict):
    """The lists run parallel to `exits`. Up to release 0.3, a record had none of the keys with a default."""

    node: WrittenEUI64 | None
    exits: list[int]
    entry: int | None
    distance: Annotated[int | float, Field(ge=0, allow_inf_nan=False)]
    blocked: Annotated[bool, Field(default=False)]
    returned: int | None
    left: int | None
    reason: Annotated[str, Field(default="")]
    marks: MarkWrites
    node_marks: dict[str, float]
    note: NotRequired[str]
    """If the robot sent one, in base64."""
    answered: bool
    acknowledged: bool
    receipt: Annotated[Receipt | None, Field(default=None)]
    at_goal: bool
    ending: Ending | None


def writes(visit: VisitRecord | Depart) -> Iterator[tuple[int, str, float]]:
    """Each mark that the robot sent: its exit or WHOLE_NODE, its name and its value."""
    for name, number in visit["node_marks"].items():
        yield WHOLE_NODE, name, number
    for name, values in visit["marks"].items():
        for label, value in zip(visit["exits"], values, strict=True):
            if value is not None:
                yield label, name, value


def written_note(note: bytes) -> str:
    return base64.b64encode(note).decode()


def receipt_of(depart: Depart, reply: Routing) -> Receipt:
    """The answer to a repeated departure may already hold later visits, and then has their revision."""
    rows = {label: row for row, label in enumerate(reply["exits"])}

    def held(label: int, name: str) -> float | None:
        if label == WHOLE_NODE:
            return reply["node_marks"].get(name)
        return reply["marks"][name][rows[label]] if name in reply["marks"] and label in rows else None

    receipt: Receipt = {
        "revision": reply["revision"],
        "n": [reply["n"][rows[label]] if label in rows else 0 for label in depart["exits"]],
        "gamma": [reply["gamma"][rows[label]] if label in rows else 0 for label in depart["exits"]],
        "rejected": [(label, name) for label, name, value in writes(depart) if held(label, name) != value],
    }
    if "note" in depart:
        receipt["note_kept"] = reply.get("note") == depart["note"]
    if "instance" in reply:
        receipt["instance"] = reply["instance"]
    return receipt


@dataclass(slots=True)
class Visit:
    """What happened at one node."""

    sighting: Sighting
    decision: Decision
    answered: bool
    """The node answered the arrival."""
    reply: Routing | None
    """Its answer to the departure."""

    @property
    def acknowledged(self) -> bool:
        """If so, the visit has counted."""
        return self.reply is not None

    def record(self) -> VisitRecord:
        sighting, decision, depart = self.sighting, self.decision, self.decision.depart
        record: VisitRecord = {
            "node": decision.node.hex(":") if decision.node else None,
            "exits": depart["exits"] if depart else sorted(sighting.exits),
            "entry": sighting.entry,
            "distance": sighting.distance,
            "blocked": sighting.blocked,
            "returned": decision.returned,
            "left": decision.exit,
            "reason": decision.reason,
            "marks": depart["marks"] if depart else {},
            "node_marks": depart["node_marks"] if depart else {},
            "answered": self.answered,
            "acknowledged": self.acknowledged,
            "receipt": receipt_of(depart, self.reply) if depart and self.reply else None,
            "at_goal": decision.at_goal,
            "ending": decision.ending,
        }
        if depart and "note" in depart:
            record["note"] = written_note(depart["note"])
        return record
