"""Reading robots' journals, and checking them against what the nodes counted."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_client.agent import Ending
from agent_client.trial.journal import Entry, Header
from node_daemon.protocol.errors import InputError, first_problem
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from node_daemon.protocol.release import VERSION
from sim_harness.runs.visit_audit import miscounts

_HEADER, _ENTRY = TypeAdapter(Header), TypeAdapter(Entry)
_FILE_NAME = re.compile(r"robot-(?P<robot>\d{1,10})-(?P<run>[0-9a-f]{1,16})\.jsonl")


@dataclass(frozen=True)
class RobotRun:
    """One run of a robot's program, as its journal or a watcher has it."""

    header: Header
    entries: list[Entry]
    damage: str | None = None
    """This says why the journal could not be read to its end."""
    gaps: Collection[int] = ()
    """These are the indexes of the entries before which a watcher has missed visits."""

    @property
    def ending(self) -> Ending | None:
        return self.entries[-1]["ending"] if self.entries else None

    @property
    def halt_reason(self) -> str | None:
        """Say why the robot halted of its own accord, if it did."""
        last = self.entries[-1] if self.entries else self.header
        if self.ending == "halted":
            return last.get("halted") or self.entries[-1]["reason"] or "it gave no reason"
        return None if self.ending else last.get("halted")

    @property
    def trial(self) -> int | None:
        """Give the last trial that the robot knew, since its first node may have been a spare."""
        return self.entries[-1]["trial"] if self.entries else self.header["trial"]

    def legs(self) -> Iterator[tuple[Entry, Entry]]:
        """Give each pair of visits between which the robot drove, and made no other visit."""
        for index, (before, entry) in enumerate(pairwise(self.entries), 1):
            if index not in self.gaps and not entry["restarted"]:
                yield before, entry


def read_journals(sources: Sequence[Path], names: Mapping[int, str]) -> tuple[list[RobotRun], list[str]]:
    """Read the runs, and say what is wrong with each file that cannot be put down to a robot.

    A folder stands for the journals anywhere below it. Of two copies of one, the longer counts. A journal that has
    lost its header is known by its file's name, and by `names`, which are the robots' by their numbers.
    """
    runs, headless, strays = [], {}, []
    for path in _files_in(sources):
        lines, damage = _read(path)
        if lines:
            runs.append(RobotRun(lines[0], lines[1:], damage))
        elif match := _FILE_NAME.fullmatch(path.name):
            headless[int(match["robot"]), int(match["run"], 16)] = damage
        elif path in sources and path.stat().st_size:
            raise InputError(damage)
        else:
            strays.append(f"{damage}; it is left out")
    runs.sort(key=lambda run: (len(run.entries), not run.damage, bool(run.halt_reason)))
    unique = {(run.header["robot"], run.header["run"]): run for run in runs}
    for (robot, number), damage in headless.items():
        if (robot, number) not in unique:
            header = bare_header(names.get(robot, f"robot {robot}"), robot, number)
            header["serial"] = _unused_serial(robot, unique.values())
            unique[robot, number] = RobotRun(header, [], damage)
    return [unique[key] for key in sorted(unique)], strays


def bare_header(name: str, robot: int, run: int) -> Header:
    """Make the header of a run whose own is not to be had."""
    known = {"journal": 1, "version": VERSION, "name": name, "robot": robot, "run": run}
    return _HEADER.validate_python({**known, "policy": "", "params": {}})


def _files_in(sources: Sequence[Path]) -> Iterator[Path]:
    for source in sources:
        if source.is_dir():
            # macOS leaves a hidden `._` file beside each one that it copies to a memory card.
            yield from sorted(source.rglob("[!.]*.jsonl"))
        else:
            yield source


def _unused_serial(robot: int, runs: Iterable[RobotRun]) -> int:
    """An empty journal has taken up a serial number too, so the gap shows when it was written."""
    used = {run.header["serial"] for run in runs if run.header["robot"] == robot}
    return next(serial for serial in count(1) if serial not in used)


def runs_of_trial(
    runs: Sequence[RobotRun],
    trial: int,
    nodes: Collection[str],
    robots: Collection[tuple[str, int]],
    newest: int,
) -> list[RobotRun]:
    """Those that visited these nodes in it, and those of these robots that failed before any node had answered."""

    def is_own(run: RobotRun) -> bool:
        if any(entry["answered"] for entry in run.entries):
            return any(entry["node"] in nodes for entry in run.entries)
        return (run.header["name"], run.header["robot"]) in robots

    def likely_trial(run: RobotRun) -> int:
        """Give the last trial that the robot missed before its next run, or else that of the run before."""
        others = [each for each in own if each.trial and each.header["robot"] == run.header["robot"]]
        serial = run.header["serial"] or math.inf
        before = [each.trial or 0 for each in others if (each.header["serial"] or 0) < serial]
        after = [each.trial or 0 for each in others if (each.header["serial"] or 0) > serial]
        return max([*before, min(after) - 1 if after else newest])

    own = list(filter(is_own, runs))
    return [run for run in own if (run.trial or likely_trial(run)) == trial]


def _read(path: Path) -> tuple[list[Any], str | None]:
    """Read a journal's lines as far as they are sound, and say what is wrong with the next."""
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


def disagreements(runs: Sequence[RobotRun], nodes: Mapping[EUI64, Routing]) -> Iterator[tuple[EUI64, str]]:
    entries = [entry for run in runs for entry in run.entries]
    # A board may have been swapped between an arrival and its departure.
    swapped = {entry["node"] for entry in entries if entry.get("forgotten")}
    yield from _refusals([entry for entry in entries if entry["node"] not in swapped], nodes)
    unfinished = sum(run.ending is None for run in runs)
    for each in miscounts(entries, nodes.values(), unrecorded=unfinished):
        cause = "is a journal missing?" if each.counted > each.recorded else "has it lost its store?"
        yield EUI64.parse(each.node), f"{each.told('the journals')}; {cause}"


def _refusals(entries: Sequence[Entry], nodes: Mapping[EUI64, Routing]) -> Iterator[tuple[EUI64, str]]:
    """A node that answers arrivals and counts no departures could not store them, even if it is well again now."""
    answered = [entry for entry in entries if entry["answered"]]
    visits = Counter(entry["node"] for entry in answered)
    unacknowledged = Counter(entry["node"] for entry in answered if not entry["acknowledged"])
    for node, routing in nodes.items():
        if (missed := min(visits[str(node)] - routing["revision"], unacknowledged[str(node)])) > 0:
            yield (
                node,
                f"it answered {missed} visits that it did not count; was its disk full, or its link down?",
            )
