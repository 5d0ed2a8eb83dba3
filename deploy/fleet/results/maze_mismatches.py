"""Where the robots' visits contradict the site's maze or its scale."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from agent_client.trial.journal import Entry
from deploy.fleet.results.distances import Ruler
from deploy.fleet.results.roster import TrialRobot
from deploy.fleet.site.inventory import Inventory
from sim_harness.runs.events import Event

_ODOMETRY_ERROR = 0.1  # the share by which a sound odometer may fall short
_SCALE_ERROR = 0.2
_MOST_NAMED = 4


def wrong_scales(ruler: Ruler, inventory: Inventory, names: Mapping[int, str]) -> Iterator[str]:
    if inventory.scale and ruler.measured and abs(ruler.measured / inventory.scale - 1) > _SCALE_ERROR:
        yield f"the inventory's scale is {inventory.scale:g}, but the robots' distances fit {ruler.measured:g}"
        return
    for robot, own in sorted(ruler.by_robot.items()):
        if ruler.scale and abs(own / ruler.scale - 1) > _SCALE_ERROR:
            yield f"the scale is {ruler.scale:g}, but the distances of {names[robot]} fit {own:g}"


def early_arrivals(visits: list[Event], shortest: float | None, names: Mapping[int, str]) -> Iterator[str]:
    touched = {visit["robot"]: visit["step"] for visit in reversed(visits) if visit["at_goal"]}
    for robot, step in sorted(touched.items()):
        if shortest and step < (1 - _ODOMETRY_ERROR) * shortest:
            yield (
                f"{names[robot]} was at the goal after {step:.4g} steps, and the shortest route is "
                f"{shortest:.4g}; was it put down elsewhere, or is the maze or the scale another?"
            )


def misplaced_labels(visits: list[Event], ruler: Ruler, inventory: Inventory) -> Iterator[str]:
    seen = defaultdict(list)
    for visit in visits:
        seen[visit["node"]].append(set(visit["exits"]))
    for node in sorted(seen.keys() - {None}):
        built = ruler.exits_at(node)
        if built and len(seen[node]) > 1 and built not in seen[node]:
            name = inventory.name_of(node)
            yield f"no robot saw the maze's exits at {name}; is its label in the right place, or the maze another?"


def missing_passages(robots: Sequence[TrialRobot], ruler: Ruler, inventory: Inventory) -> Iterator[str]:
    """Two labels that have changed places may show the same exits, but not the same neighbours."""
    legs = {
        f"from {inventory.name_of(str(before['node']))} to {inventory.name_of(str(entry['node']))}"
        for robot in robots
        for run in robot.runs
        for before, entry in run.legs()
        if not _fits_maze(before, entry, ruler)
    }
    if legs:
        named = ", ".join(sorted(legs)[:_MOST_NAMED])
        if len(legs) > _MOST_NAMED:
            named += f" and {len(legs) - _MOST_NAMED} more"
        yield f"robots drove where the maze has no such passage: {named}; is a label in the wrong place, or misread?"


def _fits_maze(before: Entry, entry: Entry, ruler: Ruler) -> bool:
    if before["node"] == entry["node"] or not (
        ruler.exits_at(before["node"]) and ruler.exits_at(entry["node"])
    ):
        return True
    out, back = ruler.passage(before["node"], before["left"]), ruler.passage(entry["node"], entry["entry"])
    if out and out.to == entry["node"]:
        return entry["entry"] in (None, out.entry) or bool(entry["distance"] and not entry["at_goal"])
    # It may have taken another exit than it meant to. That changes no result, unless this is the goal or the
    # maze must stand in for its odometer.
    return bool(back and back.to == before["node"] and entry["distance"] and not entry["at_goal"])
