"""Making or growing a site's folder. Whatever exists keeps its identity and its key."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from deploy.fleet.site.bundles import write_bundles
from deploy.fleet.site.inventory import Inventory, InventoryFile, Placement
from deploy.fleet.site.keys import Keyring
from deploy.fleet.site.labels import label_sheet
from deploy.fleet.site.trial_records import Trials
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.site import DEFAULT_DIRECTIONS
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import saved_maze_in, whole_file
from sim_harness.system.atomic_write import write_atomically


class Wishes(NamedTuple):
    boards: int = 0
    robots: int = 0
    new_keys: bool = False
    unit: str | None = None
    scale: float | None = None
    hosted_at: str | None = None


def set_up(
    site: Path, maze: Maze | None, placements: Sequence[Placement], wishes: Wishes
) -> tuple[Inventory, bool]:
    """Also tells whether the maze has been rebuilt, so that the boards have new places."""
    file = InventoryFile(site, create=True)
    if not file.path.exists() and (site / "bundles").exists():
        raise InputError(
            f"{file.path} is missing, and a new one would give the boards in {site / 'bundles'} other identities; "
            "restore it, or use a new folder"
        )
    before, earlier = file.read(), saved_maze_in(site)
    name, content = whole_file(maze) if maze else ("", b"")
    is_rebuilt = False
    if maze and earlier:
        is_rebuilt = _walls(maze) != _walls(load_maze(str(earlier), needs_ends=False))
    elif maze:
        is_rebuilt = not {each.place for each in before.node} <= {None, *(each.place for each in placements)}
    if (
        maze
        and (not file.read().node or is_rebuilt)
        and (isinstance(maze, Graph) or not file.read().directions)
    ):
        file.document["directions"] = [] if isinstance(maze, Graph) else list(DEFAULT_DIRECTIONS)
    if is_rebuilt:
        file.place_anew(placements)
    file.grow_boards(wishes.boards, () if is_rebuilt else placements)
    file.grow_robots(wishes.robots)
    if placements:
        names = {board.place: board.name for board in file.read().node}
        for role in ("start", "goal"):
            file.document[role] = [names[each.place] for each in placements if role in each.role]
    file.document.update(
        {key: value for key in ("unit", "scale") if (value := getattr(wishes, key)) is not None}
    )
    if wishes.hosted_at:
        file.host_at(wishes.hosted_at)
    elif not before.mdns:
        file.host_beside(before.node)
    inventory = file.read()
    floor = maze or (load_maze(str(earlier), needs_ends=False) if earlier else None)
    places = {board.eui64: board.place for board in inventory.node}
    for role, ends in (("start", inventory.start), ("goal", inventory.goal)):
        try:
            for node in map(inventory.find_end, ends):
                if floor and (place := places.get(str(node))):
                    floor.cell_at(place, "place")
        except InputError as error:
            raise InputError(f"{file.path}: {role}: {error}") from None
    secrets = Keyring(site).gather(inventory, wishes.new_keys)
    if is_rebuilt or (maze and earlier and earlier.read_bytes() != content):
        Trials(site).keep_floor(earlier, before)
    file.save()
    if maze:
        write_atomically(site / name, content)
        if earlier and earlier.name != name:
            earlier.unlink()
    write_bundles(site, inventory, secrets)
    write_atomically(site / "labels.html", label_sheet(inventory))
    return inventory, is_rebuilt


def has_earlier_skeleton(site: Path, maze: Maze, placements: Sequence[Placement]) -> bool:
    """Tell whether the site was made from this very map before release 0.7, which placed its nodes otherwise."""
    file = saved_maze_in(site)
    if not (file and isinstance(maze, Grid) and maze.lengths):
        return False
    earlier = load_maze(str(file), needs_ends=False)
    if not isinstance(earlier, Grid) or earlier.lengths:
        return False
    places = {board.place for board in InventoryFile(site).read().node}
    is_same_map = (earlier.solid, earlier.frame) == (maze.solid, maze.frame)
    has_same_ends = (earlier.starts, earlier.goals) == (maze.starts, maze.goals)
    return is_same_map and has_same_ends and all(each.place in places for each in placements)


def _walls(maze: Maze) -> object:
    return (maze.names, maze.edges) if isinstance(maze, Graph) else (maze.width, maze.sides)
