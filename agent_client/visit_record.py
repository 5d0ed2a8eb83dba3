"""Event logs and journals record a visit in the same form. docs/reference/run-folder.md lists the keys."""

import base64
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from typing_extensions import NotRequired, TypedDict

from agent_client.agent import Decision
from agent_client.bearings import rotate, rotate_sighting
from agent_client.drivers.interface import Sighting
from agent_client.operator_report import Ending
from node_daemon.protocol.messages import MarkWrites, Receipt, Routing
from node_daemon.protocol.receipts import receipt_of
from node_daemon.protocol.site import WrittenEUI64


class VisitRecord(TypedDict):
    """A record's lists run parallel to `exits`. Up to release 0.3, it had none of the keys with a default."""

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
    note: NotRequired[str]  # in base64
    answered: bool
    acknowledged: bool
    receipt: Annotated[Receipt | None, Field(default=None)]
    at_goal: bool
    ending: Ending | None
    homeward: NotRequired[bool]  # of a ferry, as it leaves


def encode_note(note: bytes) -> str:
    return base64.b64encode(note).decode()


@dataclass(slots=True)
class CompletedVisit:
    sighting: Sighting
    decision: Decision
    answered: bool
    """This is true if the node answered the arrival."""
    reply: Routing | None
    """This is the node's answer to the departure."""

    @property
    def acknowledged(self) -> bool:
        """Tell whether the node answered the departure, in which case the visit has counted."""
        return self.reply is not None

    def record(self) -> VisitRecord:
        """Return the visit's record, in which exits have the labels that the node was told."""
        decision = self.decision
        sighting = rotate_sighting(self.sighting, decision.correction)
        depart = decision.depart
        record: VisitRecord = {
            "node": decision.node.hex(":") if decision.node else None,
            "exits": depart["exits"] if depart else sorted(sighting.exits),
            "entry": sighting.entry,
            "distance": sighting.distance,
            "blocked": sighting.blocked,
            "returned": decision.returned,
            "left": None if decision.exit is None else rotate(decision.exit, decision.correction),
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
            record["note"] = encode_note(depart["note"])
        if decision.homeward is not None:
            record["homeward"] = decision.homeward
        return record
