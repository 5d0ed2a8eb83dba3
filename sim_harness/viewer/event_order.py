"""Putting in order a log whose robots kept no common time: a free-running one, or a real trial's.

A robot may be at a node at a later step than another, and yet have been counted first. The node's memory then shows
both from the earlier step, since the second visit's receipt includes the first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from sim_harness.runs.events import Event
from sim_harness.runs.receipts import Replay

_RANKS = {"node": -1, "counted": 1}


def in_order(log: Iterable[Event]) -> list[Event]:
    """By step, but the nodes first. Each visit gains the step at which it is `counted`, and an event of that name."""
    events: list[Any] = [dict(event) for event in log]
    _keep_to_sequence(events)
    replay, wipes, since = Replay(), Counter[str](), dict[str, float]()
    by_memory = defaultdict[tuple[str, int, float], list[Any]](list)
    for event in events:
        if event.get("kind") == "wipe":
            replay.wipe(node := event["node"])
            wipes[node], since[node] = wipes[node] + 1, event["step"]
        elif event["event"] == "visit":
            event["receipt"], event["counted"] = replay.receipt(event), event["step"]
            if event["receipt"]:
                by_memory[event["node"], wipes[event["node"]], since.get(event["node"], 0)].append(event)
    for (*_, wiped_at), visits in by_memory.items():
        visits.sort(key=lambda visit: visit["receipt"]["revision"])
        for visit, later in zip(visits[-2::-1], visits[:0:-1], strict=True):
            visit["counted"] = min(visit["counted"], later["counted"])
        for visit in visits:
            visit["counted"] = max(visit["counted"], wiped_at)
            events.append({"event": "counted", "step": visit["counted"], "visit": visit})
    return sorted(events, key=_moment)


def _moment(event: Event) -> tuple[bool, float, int, int]:
    return event["event"] != "node", event["step"], _RANKS.get(event["event"], 0), event.get("seq", 0)


def _keep_to_sequence(events: list[Any]) -> None:
    """A watcher's times are a little uncertain, but it knows the order of each robot's visits."""
    latest: dict[tuple[int, int], float] = {}
    for visit in sorted((each for each in events if "seq" in each), key=lambda visit: visit["seq"]):
        run = visit["robot"], visit["run"]
        visit["step"] = latest[run] = max(visit["step"], latest.get(run, 0))
