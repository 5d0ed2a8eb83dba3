"""The go/no-go check."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from deploy.fleet.control.operator import Operator
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Status
from node_daemon.protocol.release import VERSION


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
            yield f"trial {number} on {operator.names(nodes)}, but the newest is {trial}; {cure}"
    yield from shared_bundles(operator)
    if stale := operator.with_other_robot_keys:
        yield f"other robot keys than the inventory's on {operator.names(stale)}; install their bundles again"

    if before_start:
        return
    current = [status for status in statuses.values() if status["trial"] == trial]
    if not any(status["goal"] for status in current):
        yield f"no node is the goal of trial {trial}; run `waycairn fleet start`"
    if any(status["stopped"] for status in current):
        yield f"trial {trial} has been stopped; run `waycairn fleet start`"


def shared_bundles(operator: Operator) -> Iterator[str]:
    for robot, copies in Counter(each.robot for each in operator.waiting).items():
        if copies > 1:
            name = operator.robot_name(robot)
            yield f"duplicate: {copies} robots are waiting with the bundle of {name}; give each its own"


def remarks(operator: Operator) -> Iterator[str]:
    """What is worth knowing, and no reason to hold the robots back."""
    if old := [node for node, status in operator.statuses.items() if not status.get("note_bytes")]:
        yield f"no room for a note on {operator.names(old)}, so `signpost` leaves no sketch there; upgrade to use it"
    if (trial := operator.newest_trial + 1) != operator.next_trial:
        yield passed_over(trial, operator.next_trial)


def passed_over(trial: int, instead: int) -> str:
    return f"a robot has been in trial {trial} before its start, as with --trial {trial}; the next is trial {instead}"


def _grouped(statuses: dict[EUI64, Status], key: str) -> dict[object, list[EUI64]]:
    groups = defaultdict(list)
    for node, status in statuses.items():
        groups[dict(status)[key]].append(node)
    return groups
