"""This module writes a site's folder, with a bundle for each board and robot. Each keeps its identity and key."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from deploy.fleet.site.inventory import OPERATOR, UNLISTED, Inventory, InventoryFile, Placement
from deploy.fleet.site.keys import PRIVATE, Keyring
from deploy.fleet.site.labels import label_sheet
from deploy.fleet.site.places import places_and_mouths, scale_in_metres
from deploy.fleet.site.trial_records import TrialRecords
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.site import DEFAULT_DIRECTIONS, SECRET_FILE, KnownNode, NodeBundle, RobotBundle
from sim_harness.mazes.graph import Graph
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.saving import lossless_file, saved_maze_in
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.system.atomic_write import write_atomically


class SiteOptions(NamedTuple):
    """These are the options of `fleet init`. The counts of boards and robots are minimums."""

    boards: int
    robots: int
    new_keys: bool
    unit: str | None
    scale: float | None
    hosted_at: str | None


def plan_site(maze: str, placements: Sequence[Placement], options: dict[str, Any]) -> Plan:
    """Load a site's maze and plan its nodes. The start and goal are the placements', unless `options` give others."""
    ends = {role: options[role] or _places_with(role, placements) for role in ("start", "goal")}
    plan = Plan.of(RunOptions.checked(maze=maze, engine="memory", **options | ends), boards=True)
    if plan.maze.shortest is None:
        reason = f"{maze}: the goal cannot be reached from the start"
        raise InputError(". Note: ".join([reason, *plan.maze.notes]))
    return plan


def write_site(
    site: Path, maze: Maze | None, placements: Sequence[Placement], options: SiteOptions
) -> tuple[Inventory, bool]:
    """Make or update the folder. Return its inventory, and whether the maze was rebuilt, so that boards must move."""
    file = InventoryFile(site, create=True)
    if not file.path.exists() and (site / "bundles").exists():
        raise InputError(
            f"{file.path} is missing, and a new one would give the boards in {site / 'bundles'} other identities; "
            "restore it, or use a new folder"
        )
    old_inventory, old_maze_file = file.read(), saved_maze_in(site)
    old_maze = _saved_maze(site)
    maze_name, maze_content = lossless_file(maze) if maze else ("", b"")
    is_rebuilt = maze is not None and _is_rebuilt(maze, placements, old_maze, old_inventory)
    if maze and (is_rebuilt or not old_inventory.node):
        if isinstance(maze, Graph):
            file.document["directions"] = []
        elif not old_inventory.directions:
            file.document["directions"] = list(DEFAULT_DIRECTIONS)
    if is_rebuilt:
        file.reassign_places(placements)
    file.grow_boards(options.boards, () if is_rebuilt else placements)
    file.number_labels()
    file.grow_robots(options.robots)
    _apply_settings(file, placements, options, old_inventory)
    inventory = file.read()
    _check_ends(inventory, maze or old_maze, file.path)
    secrets = Keyring(site).find_or_make_secrets(inventory, options.new_keys)

    # Nothing is written until everything has been checked.
    if is_rebuilt or (maze and old_maze_file and old_maze_file.read_bytes() != maze_content):
        TrialRecords(site).archive_maze(old_maze_file, old_inventory)
    file.save()
    if maze:
        write_atomically(site / maze_name, maze_content)
        if old_maze_file and old_maze_file.name != maze_name:
            old_maze_file.unlink()
    _write_bundles(site, inventory, secrets, maze or old_maze)
    write_atomically(site / "labels.html", label_sheet(inventory))
    return inventory, is_rebuilt


def revoke_robot(site: Path, name: str) -> None:
    """Mark a robot as revoked in the inventory, and take its key out of the nodes' bundles."""
    file = InventoryFile(site)
    file.revoke(name)
    secrets = Keyring(site).find_or_make_secrets(file.read())
    file.save()
    _write_bundles(site, file.read(), secrets, _saved_maze(site))


def has_earlier_skeleton(site: Path, maze: Maze, placements: Sequence[Placement]) -> bool:
    """Tell whether the site was made from this very map before release 0.7, which placed its nodes otherwise."""
    if not (isinstance(maze, Grid) and maze.lengths):
        return False
    earlier = _saved_maze(site)
    if not isinstance(earlier, Grid) or earlier.lengths:
        return False
    places = {board.place for board in InventoryFile(site).read().node}
    is_same_map = (earlier.solid, earlier.frame) == (maze.solid, maze.frame)
    has_same_ends = (earlier.starts, earlier.goals) == (maze.starts, maze.goals)
    return is_same_map and has_same_ends and all(each.place in places for each in placements)


def has_mouths(site: Path) -> bool:
    """Tell whether any board's bundle holds its exits, as on a map."""
    return any(b'"mouths"' in file.read_bytes() for file in site.glob("bundles/*/node.json"))


def _saved_maze(site: Path) -> Maze | None:
    file = saved_maze_in(site)
    return load_maze(str(file), needs_ends=False) if file else None


def _write_bundles(site: Path, inventory: Inventory, secrets: Mapping[str, bytes], maze: Maze | None) -> None:
    """Save the secret keys, and write every bundle and Ansible's list of hosts."""
    keys, folder = Keyring(site), site / "bundles"
    if not (site / ".gitignore").exists():
        write_atomically(site / ".gitignore", "/keys/\n/bundles/\n/stores/\n")
    keys.save(inventory, secrets)
    folder.mkdir(mode=0o700, exist_ok=True)

    def write(file: str, bundle: NodeBundle | RobotBundle) -> None:
        (folder / bundle.name).mkdir(mode=0o700, exist_ok=True)
        write_atomically(folder / bundle.name / file, bundle.model_dump_json(indent=1) + "\n", PRIVATE)
        write_atomically(folder / bundle.name / SECRET_FILE, secrets[bundle.name] + b"\n", PRIVATE)

    operators, robots = [keys.public(OPERATOR)], keys.robot_keys(inventory)
    cells = {}
    for board in inventory.in_use:
        with suppress(InputError):  # a place that somebody has added to the inventory
            if maze and board.place:
                cells[board.eui64] = maze.cell_at(board.place, "board")
    starts = [str(inventory.find(name)) for name in inventory.start]
    places, mouths = places_and_mouths(maze, cells, starts, scale_in_metres(inventory.scale, inventory.unit))
    known = []
    for node in inventory.node:
        settings = NodeBundle(name=node.name, eui64=node.eui64, operators=operators, robots=robots)
        write("node.json", settings.model_copy(update={"mouths": mouths.get(node.eui64)}))
        key = keys.public(node.name)
        known.append(KnownNode(eui64=node.eui64, tags=node.tags, key=key, address=node.address))
    write("node.json", NodeBundle(name=UNLISTED, eui64=None, operators=operators, robots=robots))

    operator = RobotBundle(
        name=OPERATOR,
        swarm_size=len(robots),
        directions=inventory.directions,
        mdns=inventory.mdns,
        nodes=known,
        unlisted_key=keys.public(UNLISTED),
        places=places,
    )
    write("robot.json", operator)
    for robot in inventory.active_robots:
        write("robot.json", operator.model_copy(update={"name": robot.name, "number": robot.number}))

    hosts = {node.name: {"ansible_host": node.host or f"{node.name}.local"} for node in inventory.in_use}
    write_atomically(folder / "hosts.json", json.dumps({"nodes": {"hosts": hosts}}, indent=1) + "\n", PRIVATE)


def _is_rebuilt(maze: Maze, placements: Sequence[Placement], old_maze: Maze | None, old: Inventory) -> bool:
    """Tell whether the walls have changed or, for a site without a maze, whether some board's place is gone."""
    if old_maze:
        return _walls(maze) != _walls(old_maze)
    return not {board.place for board in old.node} <= {None, *(each.place for each in placements)}


def _apply_settings(
    file: InventoryFile, placements: Sequence[Placement], options: SiteOptions, old: Inventory
) -> None:
    """Set the inventory's start, goal, unit, scale and addresses."""
    if placements:
        names = {board.place: board.name for board in file.read().node}
        for role in ("start", "goal"):
            file.document[role] = [names[place] for place in _places_with(role, placements)]
    for key, value in (("unit", options.unit), ("scale", options.scale)):
        if value is not None:
            file.document[key] = value
    if options.hosted_at:
        file.host_at(options.hosted_at)
    elif not old.mdns:
        file.host_beside(old.node)


def _check_ends(inventory: Inventory, maze: Maze | None, source: Path) -> None:
    """Refuse a start or goal that is unknown, idle or outside the maze."""
    for role, names in (("start", inventory.start), ("goal", inventory.goal)):
        try:
            for node in map(inventory.find_end, names):
                if maze and (place := inventory.place_of(node)):
                    maze.cell_at(place, "place")
        except InputError as error:
            raise InputError(f"{source}: {role}: {error}") from None


def _places_with(role: str, placements: Sequence[Placement]) -> list[str]:
    return [each.place for each in placements if role in each.role]


def _walls(maze: Maze) -> object:
    return (maze.names, maze.edges) if isinstance(maze, Graph) else (maze.width, maze.sides)
