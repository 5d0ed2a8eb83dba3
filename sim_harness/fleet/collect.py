"""The journals of a real trial, checked against its nodes and written as the run folder that a simulation writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.fleet.doubts import impossibilities
from sim_harness.fleet.journals import RobotRun, disagreements, read_journals, runs_of_trial
from sim_harness.fleet.operator import Operator
from sim_harness.fleet.results import Setting, visits_of
from sim_harness.fleet.swaps import mark_forgotten
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.viewer.export import export
from sim_harness.viewer.page import PAGE_NAME
from sim_harness.viewer.recording import Recording


async def collect(
    operator: Operator, site: Path, journals: Sequence[Path], trial: int, out: Path | None
) -> tuple[RunFolder, Summary]:
    inventory, nodes = operator.inventory, await operator.read(trial)
    own = {(robot.name, robot.number) for robot in inventory.robot}
    runs = runs_of_trial(
        read_journals(journals), trial, set(map(str, operator.boards)), own, operator.newest_trial
    )
    entries = [entry for run in runs for entry in run.entries]
    if not entries and not any(routing["revision"] for routing in nodes.values()):
        raise InputError(f"neither the boards nor the journals hold a visit of trial {trial}")
    swapped = mark_forgotten(entries, nodes, trial)

    setting = Setting(
        operator, site, trial, [str(node) for node, routing in nodes.items() if routing["goal"]]
    )
    ruler, names = setting.ruler(runs), setting.names(runs)
    unheard = [name for number, name in names.items() if all(run.header["robot"] != number for run in runs)]
    visits, summary = visits_of(runs, ruler), setting.summary(runs, ruler, nodes)
    summary["swapped"] = sorted(map(inventory.name_of, swapped))
    summary["problems"] = [
        *(f"{operator.names([node])} was not read" for node in operator.boards if node not in nodes),
        *operator.warnings,
        *(f"{operator.names([node])}, {text}" for node, text in disagreements(runs, nodes)),
        *([] if entries else [f"no journal is of trial {trial}"]),
        *(
            f"{name} was waiting at the start, and no journal of it is here; it counts as lost"
            for name in unheard
        ),
        *_broken_off(runs),
        *impossibilities(summary, names, visits, setting.inventory, ruler),
    ]

    paints = next((run.header["paints"] for run in runs if run.header["paints"] is not None), None)
    with RunFolder.create(setting.options(runs, ruler), paints, setting.maze, out) as folder:
        seen = set()
        for visit in visits:
            if visit["node"] and visit["node"] not in seen:
                seen.add(visit["node"])
                folder.log(setting.node_event(visit["step"], visit["node"]))
            folder.log(visit)
        folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
    export([Recording(folder)], folder.path / PAGE_NAME)
    return folder, summary


def _broken_off(runs: Sequence[RobotRun]) -> Iterator[str]:
    ended = {run.header["robot"] for run in runs if run.ending}
    for name in sorted({run.header["name"] for run in runs if run.header["robot"] not in ended}):
        yield f"the journal of {name} breaks off, so it counts as lost; has it failed, or is it still driving?"
