"""A site keeps its own record of each trial that it has started, `trials/N.json`, which outlasts any board."""

from itertools import count
from pathlib import Path
from typing import Literal

from deploy.fleet.site.inventory import Inventory
from node_daemon.protocol.site import FrozenModel, WrittenEUI64, parse_settings
from sim_harness.system.atomic_write import write_atomically


class TrialRecord(FrozenModel):
    """A record says how a trial was started. Its last four fields are set only once the maze has been rebuilt."""

    format: Literal[1] = 1
    trial: int
    start: list[WrittenEUI64]
    goal: list[WrittenEUI64]
    earlier_goals: list[list[WrittenEUI64]] = []  # where the goal was before each time that it was moved
    robots: list[int] = []  # those that waited at a start; two with one bundle give its number twice
    places: dict[str, str] | None = None  # where the boards stood, by EUI-64
    maze: str | None = None  # the name of the file in `trials/` that holds the trial's maze
    unit: str | None = None
    scale: float | None = None


class TrialRecords:
    def __init__(self, site: Path) -> None:
        self._folder = site / "trials"

    @property
    def newest(self) -> int | None:
        return max(self._numbers(), default=None)

    def read(self, trial: int) -> TrialRecord | None:
        path = self._folder / f"{trial}.json"
        return parse_settings(TrialRecord, path.read_bytes(), path) if path.exists() else None

    def save(self, record: TrialRecord) -> None:
        self._folder.mkdir(exist_ok=True)
        text = record.model_dump_json(indent=1, exclude=set() if record.earlier_goals else {"earlier_goals"})
        write_atomically(self._folder / f"{record.trial}.json", text + "\n")

    def archived_maze(self, record: TrialRecord) -> Path | None:
        return self._folder / Path(record.maze).name if record.maze else None

    def archive_maze(self, maze: Path | None, inventory: Inventory) -> None:
        """Keep the maze and the boards' places before a rebuild, so that the trials so far can still be collected."""
        name = None
        if maze:
            self._folder.mkdir(exist_ok=True)
            names = (f"maze-{number}{maze.suffix}" for number in count(1))
            name = next(each for each in names if not (self._folder / each).exists())
            write_atomically(self._folder / name, maze.read_bytes())
        places = {board.eui64: board.place for board in inventory.node if board.place}
        archived = {"places": places, "maze": name, "unit": inventory.unit, "scale": inventory.scale}
        for record in map(self.read, self._numbers()):
            if record and record.places is None:
                self.save(record.model_copy(update=archived))

    def _numbers(self) -> list[int]:
        return [int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal()]
