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
            if run.header["counts_cells"]:  # its distances are steps already
                continue
            for index, visit in enumerate(run.entries):
                # After a gap, a distance is that of several passages.
                if index not in run.gaps and visit["distance"] and (length := self._arrival_length(visit)):
                    ratios[run.header["robot"]].append(visit["distance"] / length)
        self.fitted_scale = _rounded_median(chain(*ratios.values())) if ratios else None
        self.scale_by_robot = {robot: _rounded_median(own) for robot, own in ratios.items()}
        self.scale = (setup.inventory.scale or self.fitted_scale) if setup.maze else None

    def steps_of_run(self, run: RobotRun) -> Iterator[float]:
        """Yield each visit's steps since the previous one. Without an odometer, or after a reboot, the maze tells."""
        scale = 1 if run.header["counts_cells"] else self.scale or 1
        for before, visit in zip([None, *run.entries], run.entries, strict=False):
            if visit["distance"]:
                yield round_length(visit["distance"] / scale)
            else:
                yield self._arrival_length(visit) or self._departure_length(before, visit)

    def steps_of_visit(self, visit: JournalEntry, counts_cells: bool) -> float:
        """Return the steps driven since the previous visit, while the robot's other visits are not yet known."""
        scale = 1 if counts_cells else self.scale
        if scale and visit["distance"]:
            return round_length(visit["distance"] / scale)
        return self._arrival_length(visit) or visit["distance"]

    def _arrival_length(self, visit: JournalEntry) -> float:
        """Return the length of the passage that the robot came in by, or 0 if that is not known."""
        destination = self._setup.destination(visit["node"], visit["entry"])
        return destination.length if destination and not visit["blocked"] else 0

    def _departure_length(self, before: JournalEntry | None, visit: JournalEntry) -> float:
        """Return the length of the passage that the robot left by `before`, or 0 if it may not have driven that."""
        if before is None or visit["restarted"] or visit["node"] in (None, before["node"]):
            return 0
        destination = self._setup.destination(before["node"], before["left"])
        return destination.length if destination else 0


def _rounded_median(ratios: Iterable[float]) -> float:
    return float(f"{median(ratios):.4g}")
