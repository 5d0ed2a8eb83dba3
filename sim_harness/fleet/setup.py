"""Making or growing a site's folder. Whatever exists keeps its identity and its key."""

from pathlib import Path

from sim_harness.fleet.bundles import write_bundles
from sim_harness.fleet.inventory import Inventory, InventoryFile
from sim_harness.fleet.labels import label_sheet
from sim_harness.mazes.drawing import write_drawing
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.site import place_nodes


def set_up(site: Path, maze: Grid | None, boards: int, robots: int) -> Inventory:
    file = InventoryFile(site, create=True)
    file.grow_boards(boards, [maze.place(cell) for cell in place_nodes(maze).cell] if maze else [])
    file.grow_robots(robots)
    if maze:
        names = {board.place: board.name for board in file.read().node}
        for role, cells in (("start", maze.starts), ("goal", maze.goals)):
            file.document[role] = [names[place] for place in map(maze.place, cells) if place in names]
    file.save()
    if maze:
        (site / "maze.txt").write_text(write_drawing(maze), "utf-8")
    inventory = file.read()
    write_bundles(site, inventory)
    (site / "labels.html").write_text(label_sheet(inventory), "utf-8")
    return inventory
