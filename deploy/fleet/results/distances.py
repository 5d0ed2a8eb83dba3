"""A lab's robots count metres, or ticks of a wheel, or nothing. This module converts that into steps of the maze."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import median

from agent_client.trial.journal import JournalEntry
from deploy.fleet.results.journals import RobotRun
from deploy.fleet.results.trial_setup import TrialSetup
from sim_harness.mazes.graph import round_length


class DistanceConverter:
    """A scale is a robot's distance for one step of the maze. The inventory's is used, or else the fitted one."""

    def __init__(self, setup: TrialSetup, runs: Iterable[RobotRun] = ()) -> None:
        """Fit scales to the passages that these runs drove: one for all robots together, and one for each."""
        self._setup = setup
        ratios = defaultdict[int, list[float]](list)
        for run in runs:
            for index, entry in enumerate([] if run.header["counts_cells"] else run.entries):
                # After a gap, a distance is that of several passages.
                if index not in run.gaps and entry["distance"] and (length := self._entry_length(entry)):
                    ratios[run.header["robot"]].append(entry["distance"] / length)
        self.fitted_scale = _rounded_median(chain(*ratios.values())) if ratios else None
        self.scale_by_robot = {robot: _rounded_median(own) for robot, own in ratios.items()}
        self.scale = (setup.inventory.scale or self.fitted_scale) if setup.maze else None

    def steps_of_run(self, run: RobotRun) -> Iterator[float]:
        """Yield the steps driven before each visit. Without an odometer, or after a reboot, the maze supplies them."""
        scale = 1 if run.header["counts_cells"] else self.scale or 1
        for before, entry in zip([None, *run.entries], run.entries, strict=False):
            if entry["distance"]:
                yield round_length(entry["distance"] / scale)
            else:
                yield self._entry_length(entry) or self._departure_length(before, entry)

    def steps_of_visit(self, entry: JournalEntry, counts_cells: bool) -> float:
        """Return the steps driven before one visit, while the robot's other visits are not yet known."""
        scale = 1 if counts_cells else self.scale
        if scale and entry["distance"]:
            return round_length(entry["distance"] / scale)
        return self._entry_length(entry) or entry["distance"]

    def _entry_length(self, entry: JournalEntry) -> float:
        """Return the length of the passage that the robot came in by, or 0 if that is not known."""
        destination = self._setup.destination(entry["node"], entry["entry"])
        return destination.length if destination and not entry["blocked"] else 0

    def _departure_length(self, before: JournalEntry | None, entry: JournalEntry) -> float:
        """Return the length of the passage that the robot left by `before`, or 0 if it may not have driven that."""
        if before is None or entry["restarted"] or entry["node"] in (None, before["node"]):
            return 0
        destination = self._setup.destination(before["node"], before["left"])
        return destination.length if destination else 0


def _rounded_median(ratios: Iterable[float]) -> float:
    return float(f"{median(ratios):.4g}")
