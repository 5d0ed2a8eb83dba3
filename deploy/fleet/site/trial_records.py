"""The site's own record of each trial that it has started, `trials/N.json`, which outlasts any board."""

from itertools import count
from pathlib import Path
from typing import Literal

from deploy.fleet.site.inventory import Inventory
from node_daemon.protocol.site import Settings, WrittenEUI64, parse_settings
from sim_harness.system.atomic_write import write_atomically


class Started(Settings):
    format: Literal[1] = 1
    trial: int
    start: list[WrittenEUI64]
    goal: list[WrittenEUI64]
    robots: list[int] = []
    """The numbers of those that were waiting at a start. Two robots with one bundle give its number twice."""
    places: dict[str, str] | None = None
    """By EUI-64, once the maze has been rebuilt: where the boards stood."""
    maze: str | None = None
    """The name of the file in this folder that then holds the maze."""
    unit: str | None = None
    scale: float | None = None


class Trials:
    def __init__(self, site: Path) -> None:
        self._folder = site / "trials"

    @property
    def newest(self) -> int | None:
        return max(
            (int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal()), default=None
        )

    def read(self, trial: int) -> Started | None:
        path = self._folder / f"{trial}.json"
        return parse_settings(Started, path.read_bytes(), path) if path.exists() else None

    def keep(self, started: Started) -> None:
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._folder / f"{started.trial}.json", started.model_dump_json(indent=1) + "\n")

    def maze_of(self, started: Started) -> Path | None:
        return self._folder / Path(started.maze).name if started.maze else None

    def keep_floor(self, maze: Path | None, inventory: Inventory) -> None:
        """Before the maze is rebuilt, so that the trials so far can still be collected."""
        name, places = None, {each.eui64: each.place for each in inventory.node if each.place}
        if maze:
            self._folder.mkdir(exist_ok=True)
            names = (f"maze-{number}{maze.suffix}" for number in count(1))
            name = next(each for each in names if not (self._folder / each).exists())
            write_atomically(self._folder / name, maze.read_bytes())
        for path in self._folder.glob("*.json"):
            if path.stem.isdecimal() and (started := self.read(int(path.stem))) and started.places is None:
                floor = {"places": places, "maze": name, "unit": inventory.unit, "scale": inventory.scale}
                self.keep(started.model_copy(update=floor))
