"""The roster says which robots took part in a trial, given the runs of their programs.

Runs under one robot's number are normally one robot that was put back and started again, and its distances add up.
But a bundle may have been copied to a second robot. Such twins are told apart, so that neither hides the other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from agent_client.trial.journal import JournalEntry
from deploy.fleet.results.journals import RobotRun


@dataclass
class TrialRobot:
    """This is one physical robot. Its runs' distances add up in their order, and the last tells how it ended."""

    number: int
    name: str
    runs: list[RobotRun]
    twin_of: str | None = None  # the name of the robot whose bundle it shares

    @property
    def entries(self) -> list[JournalEntry]:
        return [entry for run in self.runs for entry in run.entries]

    @property
    def halt_reason(self) -> str | None:
        return self.runs[-1].halt_reason if self.runs else None

    @property
    def is_lost(self) -> bool:
        return not (self.runs and (self.runs[-1].ending or self.halt_reason))

    @property
    def came_after_stop(self) -> bool:
        """Tell whether it found the trial stopped at its very first visit."""
        return not self.departures and any(run.ending == "stopped" and not run.gaps for run in self.runs)

    @property
    def departures(self) -> int:
        """Count the times that it set off."""
        put_back = sum(entry["restarted"] for run in self.runs for entry in run.entries[1:])
        return sum(map(_has_set_off, self.runs)) + put_back


def robots_of(runs: Sequence[RobotRun], expected: Sequence[tuple[int, str]]) -> list[TrialRobot]:
    """List the robots that made these runs or were `expected`, by number and name. A twin gets an unused number."""
    names = dict(expected) | {run.header["robot"]: run.header["name"] for run in runs}
    waiting = Counter(number for number, _ in expected)
    unused_numbers = count(max(names, default=0) + 1)
    robots = []
    for number, name in sorted(names.items()):
        own = [run for run in runs if run.header["robot"] == number]
        first, *others = _split_among_robots(own, max(1, waiting[number]))
        robots.append(TrialRobot(number, name, first))
        for copy, twins_runs in enumerate(others, 2):
            robots.append(TrialRobot(next(unused_numbers), f"{name} ({copy})", twins_runs, twin_of=name))
    return robots


def bundle_problems(robots: Sequence[TrialRobot]) -> Iterator[str]:
    """Name the bundles that several robots have used, or may have."""
    for name, twins in Counter(robot.twin_of for robot in robots if robot.twin_of).items():
        cause = f"{twins + 1} robots used the bundle of {name}, or one robot ran twice from start to end"
        yield f"{cause}; they count apart. Give each robot its own bundle"
    for robot in robots:
        starts = sum(bool(run.entries) for run in robot.runs)
        if starts > 1 and not _are_consecutive(robot.runs):
            doubt = "or do several robots share its bundle?"
            yield f"{robot.name} was started {starts} times, and counts as one robot that was put back; {doubt}"


def _split_among_robots(runs: list[RobotRun], fewest: int) -> list[list[RobotRun]]:
    """Split one number's runs among as few robots as can have made them, but at least `fewest`."""
    shares: list[list[RobotRun]] = [[] for _ in range(fewest)]
    for run in sorted(runs, key=lambda run: (not run.entries, run.header["serial"] or 0, run.header["run"])):
        possible = [share for share in shares if all(_may_be_one_robot(run, other) for other in share)]
        if possible:
            min(possible, key=len).append(run)
        else:
            shares.append([run])
    # A robot that has arrived stays so, and a run without a visit says nothing of how the robot ended.
    return [sorted(share, key=lambda run: (run.ending == "arrived", bool(run.entries))) for share in shares]


def _has_set_off(run: RobotRun) -> bool:
    return any(entry["left"] is not None for entry in run.entries)


def _may_be_one_robot(one: RobotRun, other: RobotRun) -> bool:
    if not (one.entries and other.entries):
        return True
    return _may_follow(one, other) or _may_follow(other, one)


def _may_follow(earlier: RobotRun, later: RobotRun) -> bool:
    """Tell whether a robot may have made one run after the other. One that has arrived does not set off again."""
    if earlier.ending == "arrived" and _has_set_off(later):
        return False
    first, second = earlier.header["serial"], later.header["serial"]
    if first and second and first >= second:
        return False
    before, after = _revisions(earlier), _revisions(later)
    return all(max(before[store]) <= min(after[store]) for store in before.keys() & after.keys())


def _revisions(run: RobotRun) -> dict[object, list[int]]:
    """List the revisions at which each daemon counted the run's visits. They show who came first, with no clock."""
    revisions: dict[object, list[int]] = defaultdict(list)
    for entry in run.entries:
        if receipt := entry["receipt"]:
            revisions[entry["node"], entry["trial"], receipt.get("instance")].append(receipt["revision"])
    return revisions


def _are_consecutive(runs: Sequence[RobotRun]) -> bool:
    """Tell whether each run found the journal of the one before in its folder, as on one robot."""
    # A header's `history` is the XOR of the ids of the runs whose journals were there already.
    headers = sorted((run.header for run in runs), key=lambda header: header["serial"] or 0)
    return all(
        before["history"] is not None and after["history"] == before["history"] ^ before["run"]
        for before, after in pairwise(headers)
    )
