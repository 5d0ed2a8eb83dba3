"""This module orders a log whose robots kept no common time: a free-running one, or a real trial's.

A robot may be at a node at a later step than another, and yet have been counted first. The node's memory then shows
both from the earlier step, since the second visit's receipt includes the first.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from sim_harness.runs.events import Event
from sim_harness.runs.receipt_replay import ReceiptReplay


def in_order(log: Iterable[Event]) -> list[Event]:
    """Sort the events by step, nodes first. Each visit gains the step when it is `counted`, and an event so named."""
    events: list[Any] = [dict(event) for event in log]
    _make_steps_follow_sequence(events)
    replay = ReceiptReplay()
    wipe_steps = defaultdict[str, tuple[float, ...]](lambda: (0,))
    visits_by_memory = defaultdict[Any, list[Any]](list)  # a wipe gives a node a new memory
    for event in events:
        if event.get("kind") == "wipe":
            replay.wipe(event["node"])
            wipe_steps[event["node"]] += (event["step"],)
        elif event["event"] == "visit":
            event.update(receipt=replay.receipt(event), counted=event["step"])
            if event["receipt"]:
                visits_by_memory[event["node"], wipe_steps[event["node"]]].append(event)
    for (_, wipes), visits in visits_by_memory.items():
        visits.sort(key=lambda visit: visit["receipt"]["revision"])
        for later, earlier in pairwise(reversed(visits)):
            earlier["counted"] = min(earlier["counted"], later["counted"])
        for visit in visits:
            visit["counted"] = max(visit["counted"], wipes[-1])
            events.append({"event": "counted", "step": visit["counted"], "visit": visit})
    return sorted(events, key=_sort_key)


def _sort_key(event: Event) -> tuple[bool, float, bool, int]:
    return event["event"] != "node", event["step"], event["event"] == "counted", event.get("seq", 0)


def _make_steps_follow_sequence(events: list[Any]) -> None:
    """Delay any visit that precedes its robot's last. A watcher's times are a little uncertain, but `seq` is not."""
    latest: dict[tuple[int, int], float] = {}
    for visit in sorted((each for each in events if "seq" in each), key=lambda visit: visit["seq"]):
        run = visit["robot"], visit["run"]
        visit["step"] = latest[run] = max(visit["step"], latest.get(run, 0))
