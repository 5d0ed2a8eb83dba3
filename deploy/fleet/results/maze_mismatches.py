"""Each function here describes one kind of conflict between the robots' visits and the site's maze or its scale."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from agent_client.trial.journal import JournalEntry
from deploy.fleet.results.distances import DistanceConverter
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.trial_setup import TrialSetup
from sim_harness.mazes.grid import Grid
from sim_harness.runs.events import Event

_ODOMETRY_ERROR = 0.1  # the share by which a sound odometer may fall short
_CUT_CORNERS = 0.3  # the same on a map, whose shortest route keeps to the middle of wide corridors
_SCALE_ERROR = 0.2
_MAX_NAMED = 4


def wrong_scales(converter: DistanceConverter, setup: TrialSetup, names: Mapping[int, str]) -> Iterator[str]:
    """Report an inventory's scale that fits no robot's distances, or else each robot whose own scale differs."""
    listed, fitted = setup.inventory.scale, converter.fitted_scale
    own_scales = converter.scale_by_robot.values()
    if listed and fitted and all(abs(own / listed - 1) > _SCALE_ERROR for own in own_scales):
        yield f"the inventory's scale is {listed:g}, but the robots' distances fit {fitted:g}"
        return
    for robot, own in sorted(converter.scale_by_robot.items()):
        if converter.scale and abs(own / converter.scale - 1) > _SCALE_ERROR:
            yield f"the scale is {converter.scale:g}, but the distances of {names[robot]} fit {own:g}"


def early_arrivals(
    visits: list[Event], shortest: float | None, setup: TrialSetup, names: Mapping[int, str]
) -> Iterator[str]:
    is_map = isinstance(setup.maze, Grid) and setup.maze.thinned
    least_share = 1 - (_CUT_CORNERS if is_map else _ODOMETRY_ERROR)
    first_at_goal = {visit["robot"]: visit["step"] for visit in reversed(visits) if visit["at_goal"]}
    for robot, step in sorted(first_at_goal.items()):
        if shortest and step < least_share * shortest:
            yield (
                f"{names[robot]} was at the goal after {step:.4g} steps, and the shortest route is "
                f"{shortest:.4g}; was it put down elsewhere, or is the maze or the scale another?"
            )


def misplaced_labels(visits: list[Event], setup: TrialSetup) -> Iterator[str]:
    """Report each node at which none of several visits saw the exits that the maze has there."""
    seen = defaultdict(list)
    for visit in visits:
        seen[visit["node"]].append(set(visit["exits"]))
    for node in sorted(seen.keys() - {None}):
        expected = setup.exits_at(node)
        if expected and len(seen[node]) > 1 and expected not in seen[node]:
            name = setup.inventory.name_of(node)
            yield f"no robot saw the maze's exits at {name}; is its label in the right place, or the maze another?"


def unknown_tags(runs: Sequence[RobotRun], setup: TrialSetup) -> Iterator[str]:
    """Report tags that name no node, if they may be those of nodes that nobody visited. A position is no tag."""
    entries = [entry for run in runs for entry in run.entries]
    tags = {entry["tag"] for entry in entries if entry["tag"] and not entry["node"]}
    named = sorted(repr(tag) for tag in tags if not re.fullmatch(r"-?\d+,-?\d+", tag))
    visited = {entry["node"] for entry in entries}
    if named and any(board.eui64 not in visited for board in setup.inventory.in_use):
        yield f"robots read tags that name no node: {', '.join(named[:_MAX_NAMED])}; is a marker mistyped?"


def missing_passages(runs: Sequence[RobotRun], setup: TrialSetup) -> Iterator[str]:
    """Report drives that the maze does not allow. Swapped labels may show the same exits, but not neighbours."""
    name_of = setup.inventory.name_of
    legs = set()
    for run in runs:
        for before, entry in run.legs():
            if not _fits_maze(before, entry, setup):
                legs.add(f"from {name_of(str(before['node']))} to {name_of(str(entry['node']))}")
    if legs:
        named = ", ".join(sorted(legs)[:_MAX_NAMED])
        if len(legs) > _MAX_NAMED:
            named += f" and {len(legs) - _MAX_NAMED} more"
        yield f"robots drove where the maze has no such passage: {named}; is a label in the wrong place, or misread?"


def _fits_maze(before: JournalEntry, entry: JournalEntry, setup: TrialSetup) -> bool:
    """Tell whether the maze allows a drive from one visit to the next, or cannot judge it."""
    origin, end = before["node"], entry["node"]
    if origin == end or not (setup.exits_at(origin) and setup.exits_at(end)):
        return True
    # A robot may have taken another exit than it meant to, or mistaken its entry. That changes no result, unless
    # this is the goal or the maze must stand in for its odometer.
    is_slip_harmless = bool(entry["distance"]) and not entry["at_goal"]
    forward, backward = setup.destination(origin, before["left"]), setup.destination(end, entry["entry"])
    if forward and forward.node == end:
        return entry["entry"] in (None, forward.entry) or is_slip_harmless
    return backward is not None and backward.node == origin and is_slip_harmless
