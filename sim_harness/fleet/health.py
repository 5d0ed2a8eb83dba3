"""The go/no-go check."""

from collections import defaultdict
from collections.abc import Iterator

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Status
from node_daemon.protocol.release import VERSION
from node_daemon.protocol.site import fingerprint
from sim_harness.fleet.operator import Operator


def problems(operator: Operator, before_start: bool) -> Iterator[str]:
    """Each reason not to release the robots, with its cure. Waiting robots need no trial `before_start`."""
    statuses, trial = operator.statuses, operator.newest_trial
    if operator.missing:
        yield f"missing: {operator.names(operator.missing)}"
    if not operator.inventory.mdns and not all(board.address for board in operator.inventory.in_use):
        yield "with mdns = false, the inventory must give every node an `address`"
    for node, error in operator.errors.items():
        yield f"{operator.names([node])}: {error}"
    yield from operator.warnings
    for node, daemons in operator.boards.items():
        if len(daemons) > 1:
            addresses = " and ".join(each.address for each in daemons)
            yield f"duplicate: {operator.names([node])} answers from {addresses}; switch one board off"

    for version, nodes in _grouped(statuses, "version").items():
        if version != VERSION:
            yield f"version {version} on {operator.names(nodes)}, but {VERSION} here; install the same everywhere"
    for number, nodes in _grouped(statuses, "trial").items():
        if number != trial and not before_start:
            cure = "run `waycairn fleet start --again`"
            yield f"trial {number} on {operator.names(nodes)}, but {trial} elsewhere; {cure}"
    expected = fingerprint(operator.keys.robot_keys(operator.inventory))
    if stale := [node for node, status in statuses.items() if status["robot_keys"] != expected]:
        yield f"other robot keys than the inventory's on {operator.names(stale)}; install their bundles again"

    if before_start:
        return
    current = [status for status in statuses.values() if status["trial"] == trial]
    if not any(status["goal"] for status in current):
        yield f"no node is the goal of trial {trial}; run `waycairn fleet start`"
    if any(status["stopped"] for status in current):
        yield f"trial {trial} has been stopped; run `waycairn fleet start`"


def remarks(operator: Operator) -> Iterator[str]:
    """What is worth knowing, and no reason to hold the robots back."""
    if old := [node for node, status in operator.statuses.items() if not status.get("note_bytes")]:
        yield f"no room for a note on {operator.names(old)}, so `signpost` leaves no sketch there; upgrade to use it"


def _grouped(statuses: dict[EUI64, Status], key: str) -> dict[object, list[EUI64]]:
    groups = defaultdict(list)
    for node, status in statuses.items():
        groups[dict(status)[key]].append(node)
    return groups
