"""This module reads the robots' journals, and picks out the runs that belong to one trial."""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_client.operator_report import Ending
from agent_client.trial.journal import STOPPED, Header, JournalEntry
from deploy.fleet.site.inventory import Inventory
from node_daemon.protocol.errors import InputError, first_problem
from node_daemon.protocol.release import VERSION

_HEADER, _ENTRY = TypeAdapter(Header), TypeAdapter(JournalEntry)
_FILE_NAME = re.compile(r"robot-(?P<robot>\d{1,10})-(?P<run>[0-9a-f]{1,16})\.jsonl")


@dataclass(frozen=True)
class RobotRun:
    """This is one run of a robot's program, as its journal or a watcher has it. Each entry is a visit."""

    header: Header
    entries: list[JournalEntry]
    damage: str | None = None  # why the journal could not be read to its end
    gaps: Collection[int] = ()  # the indexes of the entries before which a watcher has missed visits

    @property
    def ending(self) -> Ending | None:
        if not self.entries:
            return None
        if self.entries[-1].get("halted") == STOPPED:
            return "stopped"
        return self.entries[-1]["ending"]

    @property
    def halt_reason(self) -> str | None:
        """Say why the robot halted of its own accord, if it did."""
        last = self.entries[-1] if self.entries else self.header
        if self.ending == "halted":
            return last.get("halted") or self.entries[-1]["reason"] or "it gave no reason"
        return None if self.ending else last.get("halted")

    @property
    def trial(self) -> int | None:
        """Return the last trial that the robot knew of, since its first node may have been a spare."""
        return self.entries[-1]["trial"] if self.entries else self.header["trial"]

    def legs(self) -> Iterator[tuple[JournalEntry, JournalEntry]]:
        """Yield each pair of visits between which the robot drove, and made no other visit."""
        for index, (before, entry) in enumerate(pairwise(self.entries), 1):
            if index not in self.gaps and not entry["restarted"]:
                yield before, entry


def read_journals(sources: Sequence[Path], inventory: Inventory) -> tuple[list[RobotRun], list[str]]:
    """Return the runs, and what is wrong with each file that cannot be attributed to a robot.

    A folder stands for the journals anywhere below it. Of two copies of one, the longer counts. A journal that has
    lost its header is known by its file's name.
    """
    files: list[Path] = []
    for source in sources:
        # macOS leaves a hidden `._` file beside each one that it copies to a memory card.
        files += sorted(source.rglob("[!.]*.jsonl")) if source.is_dir() else [source]
    runs, headerless, problems = [], {}, []
    for path in files:
        lines, damage = _read_lines(path)
        if lines:
            runs.append(RobotRun(lines[0], lines[1:], damage))
        elif match := _FILE_NAME.fullmatch(path.name):
            headerless[int(match["robot"]), int(match["run"], 16)] = damage
        elif path in sources and path.stat().st_size:
            raise InputError(damage)  # a file that the user has named must be a journal
        else:
            problems.append(f"{damage}; it is left out")
    return _one_per_run(runs, headerless, inventory), problems


def _one_per_run(
    runs: list[RobotRun], headerless: dict[tuple[int, int], str | None], inventory: Inventory
) -> list[RobotRun]:
    """Keep the best copy of each run, and add an empty run for each journal of which only the damage is known."""
    runs.sort(key=lambda run: (len(run.entries), not run.damage, bool(run.halt_reason)))  # the best copy last
    unique = {(run.header["robot"], run.header["run"]): run for run in runs}
    for (robot, run_id), damage in headerless.items():
        if (robot, run_id) not in unique:
            # An empty journal has taken up a serial number too, so the first unused one shows when it was written.
            used = {run.header["serial"] for run in unique.values() if run.header["robot"] == robot}
            header = minimal_header(inventory, robot, run_id)
            header["serial"] = next(serial for serial in count(1) if serial not in used)
            unique[robot, run_id] = RobotRun(header, [], damage)
    return [unique[key] for key in sorted(unique)]


def minimal_header(inventory: Inventory, robot: int, run: int) -> Header:
    """Make a header for a run whose own is not available."""
    known = {"journal": 1, "version": VERSION, "robot": robot, "run": run, "policy": "", "params": {}}
    return _HEADER.validate_python({**known, "name": inventory.robot_name(robot)})


def runs_of_trial(
    runs: Sequence[RobotRun], trial: int, inventory: Inventory, nodes: Collection[str], newest_trial: int
) -> list[RobotRun]:
    """Return the runs that visited these nodes in this trial, and those that failed in it before any node answered."""

    def is_of_this_site(run: RobotRun) -> bool:
        if any(entry["answered"] for entry in run.entries):
            return any(entry["node"] in nodes for entry in run.entries)
        return inventory.robot_names.get(run.header["robot"]) == run.header["name"]

    def guess_trial(run: RobotRun) -> int:
        """Return the last trial that the robot missed before its next run, or else the trial of the run before."""
        others = [each for each in own if each.trial and each.header["robot"] == run.header["robot"]]
        serial = run.header["serial"] or math.inf
        before = [each.trial or 0 for each in others if (each.header["serial"] or 0) < serial]
        after = [each.trial or 0 for each in others if (each.header["serial"] or 0) > serial]
        last_missed = min(after) - 1 if after else newest_trial
        return max([*before, last_missed])

    own = list(filter(is_of_this_site, runs))
    return [run for run in own if (run.trial or guess_trial(run)) == trial]


def _read_lines(path: Path) -> tuple[list[Any], str | None]:
    """Return a journal's header and entries as far as they are sound, and what is wrong with the next line."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines(keepends=True)
    parsed: list[Any] = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                parsed.append((_ENTRY if parsed else _HEADER).validate_python(json.loads(line)))
        except ValidationError as error:
            return parsed, f"{path}: line {number} is not from a journal: {first_problem(error)}"
        except ValueError:
            if line.endswith("\n") or not parsed:  # else the robot lost power in the middle of its last line
                return parsed, f"{path}: line {number} is not JSON"
    if not parsed:
        return parsed, f"{path}: the journal is empty, as after a full disk"
    return parsed, None
