"""What a node made of one departure, as its answer shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from node_daemon.protocol.messages import Depart, Receipt, Routing
from node_daemon.protocol.trial import WHOLE_NODE


def writes(visit: Mapping[str, Any]) -> Iterator[tuple[int, str, float]]:
    """Each mark of a departure, or of its record: its exit or WHOLE_NODE, its name and its value."""
    for name, number in visit["node_marks"].items():
        yield WHOLE_NODE, name, number
    for name, values in visit["marks"].items():
        for label, value in zip(visit["exits"], values, strict=True):
            if value is not None:
                yield label, name, value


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
