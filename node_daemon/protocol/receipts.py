"""A receipt records what a node made of one departure, as its reply shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from node_daemon.protocol.messages import Depart, Receipt, Routing
from node_daemon.protocol.trial import WHOLE_NODE


def marks_written(visit: Mapping[str, Any]) -> Iterator[tuple[int, str, float]]:
    """Yield the exit (or WHOLE_NODE), name and value of each mark that a departure, or its record, sets."""
    for name, number in visit["node_marks"].items():
        yield WHOLE_NODE, name, number
    for name, values in visit["marks"].items():
        for label, value in zip(visit["exits"], values, strict=True):
            if value is not None:
                yield label, name, value


def receipt_of(depart: Depart, reply: Routing) -> Receipt:
    """Build a departure's receipt. The reply to a repeat may already hold later visits, and then has their revision."""
    rows = {label: row for row, label in enumerate(reply["exits"])}

    def stored(label: int, name: str) -> float | None:
        if label == WHOLE_NODE:
            return reply["node_marks"].get(name)
        if name in reply["marks"] and label in rows:
            return reply["marks"][name][rows[label]]
        return None

    receipt: Receipt = {
        "revision": reply["revision"],
        "n": [reply["n"][rows[label]] if label in rows else 0 for label in depart["exits"]],
        "gamma": [reply["gamma"][rows[label]] if label in rows else 0 for label in depart["exits"]],
        "rejected": [
            (label, name) for label, name, value in marks_written(depart) if stored(label, name) != value
        ],
    }
    if "note" in depart:
        receipt["note_kept"] = reply.get("note") == depart["note"]
    if "instance" in reply:
        receipt["instance"] = reply["instance"]
    return receipt
