"""The go/no-go check tells from the operator's survey whether the robots can be released."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from deploy.fleet.control.operator import Operator
from node_daemon.protocol.release import VERSION


def go_or_no_go(operator: Operator) -> tuple[bool, list[str]]:
    """Return whether the site is ready, and the lines of the report."""
    inventory, trial = operator.inventory, operator.newest_trial
    starts = set(map(inventory.find, inventory.start))
    ready = [each.robot for each in operator.waiting if each.node in starts or not starts]
    problems = list(_problems(operator, before_start=bool(ready)))
    lines = []
    if ready and operator.trials.newest and not any(each["stopped"] for each in operator.statuses.values()):
        lines.append(f"trial {trial} has not been stopped; `start --again` lets robots join it")
    lines += [*describe_waiting(operator), *_remarks(operator), *problems]
    if problems:
        return False, [*lines, "NO-GO"]
    names = ", ".join(map(inventory.robot_name, ready))
    state = f"ready; `waycairn fleet start` sends off {names}" if ready else f"in trial {trial}"
    return True, [*lines, f"GO: {len(operator.boards)} boards are {state}"]


def describe_waiting(operator: Operator) -> Iterator[str]:
    """Say where each robot waits, and at which of those nodes it waits in vain because the node missed the start."""
    name_of, trial, statuses = operator.inventory.name_of, operator.newest_trial, operator.statuses
    for each in operator.waiting:
        battery = "" if each.battery is None else f", battery {each.battery:.0f}%"
        yield f"{operator.inventory.robot_name(each.robot)} is waiting at {name_of(each.node)}{battery}"
    if not any(status["stopped"] for status in statuses.values() if status["trial"] == trial):
        for node in sorted({each.node for each in operator.waiting if statuses[each.node]["trial"] < trial}):
            yield f"{name_of(node)} has missed trial {trial}; `waycairn fleet start --again` lets them join it"


def describe_shared_bundles(operator: Operator) -> Iterator[str]:
    for robot, copies in Counter(each.robot for each in operator.waiting).items():
        if copies > 1:
            name = operator.inventory.robot_name(robot)
            yield f"duplicate: {copies} robots are waiting with the bundle of {name}; give each its own"


def describe_skipped_trial(trial: int, instead: int) -> str:
    return f"a robot has been in trial {trial} before its start, as with --trial {trial}; the next is trial {instead}"


def _problems(operator: Operator, before_start: bool) -> Iterator[str]:
    """Yield each reason not to release the robots, with its cure. `before_start`, the boards need be in no trial."""
    inventory, statuses, trial = operator.inventory, operator.statuses, operator.newest_trial
    if operator.missing:
        yield f"missing: {inventory.names_of(operator.missing)}"
    if not inventory.mdns and not all(board.address for board in inventory.in_use):
        yield "with mdns = false, the inventory must give every node an `address`"
    for node, error in operator.errors.items():
        yield f"{inventory.name_of(node)}: {error}"
    yield from operator.warnings
    for node, daemons in operator.boards.items():
        if len(daemons) > 1:
            addresses = " and ".join(each.address for each in daemons)
            yield f"duplicate: {inventory.name_of(node)} answers from {addresses}; switch one board off"
    for version, names in _names_by(operator, "version").items():
        if version != VERSION:
            yield f"version {version} on {names}, but {VERSION} here; install the same everywhere"
    for number, names in _names_by(operator, "trial").items():
        if number != trial and not before_start:
            yield f"trial {number} on {names}, but the newest is {trial}; run `waycairn fleet start --again`"
    yield from describe_shared_bundles(operator)
    if stale := operator.nodes_with_stale_keys:
        yield f"other robot keys than the inventory's on {inventory.names_of(stale)}; install their bundles again"
    if not before_start:
        current = [status for status in statuses.values() if status["trial"] == trial]
        if not any(status["goal"] for status in current):
            yield f"no node is the goal of trial {trial}; run `waycairn fleet start`"
        if any(status["stopped"] for status in current):
            yield f"trial {trial} has been stopped; run `waycairn fleet start`"


def _remarks(operator: Operator) -> Iterator[str]:
    """Yield what is worth knowing, but is no reason to hold the robots back."""
    old = (node for node, status in operator.statuses.items() if not status.get("note_bytes"))
    if names := operator.inventory.names_of(old):
        yield f"no room for a note on {names}, so robots get no sketch there and may take longer; upgrade"
    if operator.next_trial != operator.newest_trial + 1:
        yield describe_skipped_trial(operator.newest_trial + 1, operator.next_trial)


def _names_by(operator: Operator, key: str) -> dict[object, str]:
    """Group the nodes by one key of their status, and return each group's names."""
    groups = defaultdict(list)
    for node, status in operator.statuses.items():
        groups[status.get(key)].append(node)
    return {value: operator.inventory.names_of(nodes) for value, nodes in groups.items()}
