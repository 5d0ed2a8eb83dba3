"""The journals of a real trial, checked against its nodes and written as the run folder that a simulation writes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from deploy.fleet.control.operator import Operator
from deploy.fleet.results.journals import RobotRun, disagreements, read_journals, runs_of_trial
from deploy.fleet.results.roster import TrialRobot
from deploy.fleet.results.swapped_boards import mark_forgotten
from deploy.fleet.results.trial_setting import Setting
from deploy.fleet.results.verdict import Verdict
from node_daemon.protocol.errors import InputError
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording

_MOST_DISAGREEMENTS = 4


async def collect(
    operator: Operator, site: Path, journals: Sequence[Path], trial: int, out: Path | None
) -> tuple[RunFolder, Summary]:
    inventory, nodes = operator.inventory, await operator.read(trial)
    names = {robot.number: robot.name for robot in inventory.robot}
    all_runs, strays = read_journals(journals, names)
    own = {(name, number) for number, name in names.items()}
    runs = runs_of_trial(all_runs, trial, set(map(str, operator.boards)), own, operator.newest_trial)
    entries = [entry for run in runs for entry in run.entries]
    if not entries and not any(routing["revision"] for routing in nodes.values()):
        raise InputError(f"neither the boards nor the journals hold a visit of trial {trial}")
    swapped = mark_forgotten(entries, nodes, trial)

    flagged = [str(node) for node, routing in nodes.items() if routing["goal"]]
    setting = Setting(site, inventory, trial, flagged)
    verdict = Verdict(setting, runs, nodes)
    problems = [
        *(f"{operator.names([node])} was not read" for node in operator.boards if node not in nodes),
        *operator.warnings,
        *_damaged(runs),
        *strays,
        *([] if entries else [f"no journal is of trial {trial}"]),
        *_lost(verdict.robots),
        *_first_few([f"{operator.names([node])}, {text}" for node, text in disagreements(runs, nodes)]),
    ]
    summary = verdict.summary(swapped, problems)

    paints = next((run.header["paints"] for run in runs if run.header["paints"] is not None), None)
    with RunFolder.create(verdict.options, paints, setting.maze, out) as folder:
        seen = set()
        for visit in verdict.visits:
            if visit["node"] and visit["node"] not in seen:
                seen.add(visit["node"])
                folder.log(setting.node_event(visit["step"], visit["node"]))
            folder.log(visit)
        folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
    export([Recording(folder)], folder.path / PAGE_NAME)
    return folder, summary


def _first_few(disagreements: list[str]) -> Iterator[str]:
    """Give the first few of each cause, since one missing journal disagrees with every node that its robot passed."""
    by_cause = defaultdict[str, list[str]](list)
    for line in sorted(disagreements):
        by_cause[line.rpartition("; ")[2]].append(line)
    for cause, lines in by_cause.items():
        yield from lines[:_MOST_DISAGREEMENTS]
        if more := len(lines[_MOST_DISAGREEMENTS:]):
            yield f"{more} more of the nodes' counts disagree in that way; {cause}"


def _damaged(runs: Sequence[RobotRun]) -> Iterator[str]:
    for run in runs:
        if run.damage:
            yield f"a journal of {run.header['name']} cannot be read: {run.damage}"


def _lost(robots: Sequence[TrialRobot]) -> Iterator[str]:
    for robot in robots:
        if not robot.runs:
            yield f"{robot.name} was waiting at the start, and no journal of it is here; it counts as lost"
        elif robot.is_lost:
            yield (
                f"the journal of {robot.name} breaks off, so it counts as lost; "
                "has it failed, or is it still driving?"
            )
