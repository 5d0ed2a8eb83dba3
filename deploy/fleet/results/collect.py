"""`fleet collect` checks a trial's journals against its nodes, and writes the run folder that a simulation would.

After that, `fleet forget` may free the nodes of the trial.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from agent_client.trial.journal import JournalEntry
from deploy.fleet.control.operator import Operator
from deploy.fleet.results.journals import RobotRun, read_journals, runs_of_trial
from deploy.fleet.results.roster import TrialRobot
from deploy.fleet.results.trial_result import TrialResult, write_replay
from deploy.fleet.results.trial_setup import TrialSetup
from node_daemon.protocol.errors import InputError, WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing
from sim_harness.runs.folder import RunFolder
from sim_harness.runs.summary import Summary
from sim_harness.runs.visit_audit import miscounts

_MAX_LINES_PER_CAUSE = 4


async def collect_trial(
    operator: Operator, journals: Sequence[Path], trial: int, out: Path | None
) -> tuple[RunFolder, Summary]:
    inventory, name_of = operator.inventory, operator.inventory.name_of
    nodes = await operator.ask_all("read", trial=trial)
    all_runs, unreadable_files = read_journals(journals, inventory)
    runs = runs_of_trial(all_runs, trial, inventory, set(map(str, operator.boards)), operator.newest_trial)
    entries = [entry for run in runs for entry in run.entries]
    if not entries and not any(routing["revision"] for routing in nodes.values()):
        raise InputError(f"neither the boards nor the journals hold a visit of trial {trial}")
    swapped = _mark_forgotten(entries, nodes, trial)

    flagged_goals = [str(node) for node, routing in nodes.items() if routing["goal"]]
    setup = TrialSetup(operator.site, inventory, trial, flagged_goals)
    result = TrialResult(setup, runs, nodes)
    problems = [
        *(f"{name_of(node)} was not read" for node in operator.boards if node not in nodes),
        *operator.warnings,
        *(f"a journal of {run.header['name']} cannot be read: {run.damage}" for run in runs if run.damage),
        *unreadable_files,
        *([] if entries else [f"no journal is of trial {trial}"]),
        *(_describe_lost(robot) for robot in result.robots if robot.is_lost),
        *_shorten(f"{name_of(node)}, {text}" for node, text in _disagreements(runs, nodes)),
    ]
    summary = result.summary(swapped, problems)

    paints = next((run.header["paints"] for run in runs if run.header["paints"] is not None), None)
    with RunFolder.create(result.options, paints, setup.maze, out) as folder:
        logged_nodes = set()
        for visit in result.visits:
            if visit["node"] and visit["node"] not in logged_nodes:
                logged_nodes.add(visit["node"])
                folder.log(setup.node_event(visit["step"], visit["node"]))
            folder.log(visit)
        for event in result.task_events:
            folder.log(event)
        folder.finish(summary, (routing for routing in nodes.values() if routing["revision"]))
    write_replay(folder)
    return folder, summary


def collected_trial(folder: RunFolder) -> int:
    """Return the number of the trial that `collect_trial` wrote to this folder. Refuse any other folder."""
    path, trial = folder.path, folder.options().get("trial")
    if trial is None or folder.summary() is None:
        raise InputError(f"{path} is not a whole collected trial")
    if folder.options().get("watched"):
        raise InputError(f"{path} is only what the watcher saw; `waycairn fleet collect` the trial first")
    return int(trial)


async def forget_trial(operator: Operator, trial: int, folder: RunFolder) -> Collection[EUI64]:
    """Make the nodes forget a trial, unless any may hold visits that the folder lacks. Return those that confirm."""
    collected = {node["node"]: node["revision"] for node in folder.nodes()}
    nodes = await operator.ask_all("read", trial=trial)
    if unread := [node for node, daemons in operator.boards.items() if node not in nodes or len(daemons) > 1]:
        raise WaycairnError(
            f"nothing was forgotten: {operator.inventory.names_of(unread)} could not be read. Every board must "
            "answer, and only once; take one that is gone for good out of the inventory"
        )
    for node, routing in nodes.items():
        if (more := routing["revision"] - collected.get(str(node), 0)) > 0:
            reason = f"{operator.inventory.name_of(node)} holds {more} visits that the run folder lacks"
            raise WaycairnError(f"nothing was forgotten: {reason}; collect trial {trial} again")
    return await operator.ask_all("forget", trial=trial)


def _mark_forgotten(
    entries: Iterable[JournalEntry], nodes: Mapping[EUI64, Routing], trial: int
) -> set[EUI64]:
    """Set `forgotten` on each visit that another store or trial counted. Return the nodes whose store has changed."""
    by_node = defaultdict(list)
    for entry in entries:
        if entry["node"] and (receipt := entry["receipt"]):
            if entry["trial"] != trial:  # its first node was a spare
                entry["forgotten"] = True
            elif "instance" in receipt:
                by_node[EUI64.parse(entry["node"])].append((entry, receipt["instance"], receipt["revision"]))
    swapped = set()
    for node in by_node.keys() & nodes.keys():
        revisions = defaultdict(list)
        for _, instance, revision in by_node[node]:
            revisions[instance].append(revision)
        foreign = _instances_of_other_stores(revisions, nodes[node])
        for entry, instance, _ in by_node[node]:
            if instance in foreign:
                entry["forgotten"] = True
                swapped.add(node)
    return swapped


def _instances_of_other_stores(revisions: Mapping[int, list[int]], now: Routing) -> set[int]:
    """Return the daemons of a node that did not write its present store, given the revisions that each counted.

    A restarted daemon has a new instance, and goes on from the revision of the one before. So this follows that chain
    back from the present daemon, and returns those that do not fit into it.
    """
    rest = dict(revisions)
    chain_start = min(rest.pop(now.get("instance", -1), [now["revision"] + 1]))
    while earlier := [instance for instance in rest if max(rest[instance]) < chain_start]:
        predecessor = max(earlier, key=lambda instance: max(rest[instance]))
        chain_start = min(rest.pop(predecessor))
    return set(rest)


def _disagreements(runs: Sequence[RobotRun], nodes: Mapping[EUI64, Routing]) -> Iterator[tuple[EUI64, str]]:
    """Yield each node whose counts differ from the journals', with a text that ends in "; " and the likely cause."""
    entries = [entry for run in runs for entry in run.entries]
    # A node that answers arrivals and counts no departures could not store them, even if it is well again now.
    # That does not hold for a board that was swapped, perhaps between an arrival and its departure.
    swapped = {entry["node"] for entry in entries if entry.get("forgotten")}
    answered = [entry for entry in entries if entry["answered"] and entry["node"] not in swapped]
    visits = Counter(entry["node"] for entry in answered)
    unacknowledged = Counter(entry["node"] for entry in answered if not entry["acknowledged"])
    for node, routing in nodes.items():
        if (missed := min(visits[str(node)] - routing["revision"], unacknowledged[str(node)])) > 0:
            cause = "was its disk full, or its link down?"
            yield node, f"it answered {missed} visits that it did not count; {cause}"
    unfinished = sum(run.ending is None for run in runs)
    for each in miscounts(entries, nodes.values(), unrecorded=unfinished):
        cause = "is a journal missing?" if each.counted > each.recorded else "has it lost its store?"
        yield EUI64.parse(each.node), f"{each.describe('the journals')}; {cause}"


def _shorten(disagreements: Iterable[str]) -> Iterator[str]:
    """Yield the first few of each cause, since one missing journal disagrees with every node that its robot passed."""
    by_cause = defaultdict[str, list[str]](list)
    for line in sorted(disagreements):
        by_cause[line.rpartition("; ")[2]].append(line)
    for cause, lines in by_cause.items():
        yield from lines[:_MAX_LINES_PER_CAUSE]
        if more := len(lines[_MAX_LINES_PER_CAUSE:]):
            yield f"{more} more of the nodes' counts disagree in that way; {cause}"


def _describe_lost(robot: TrialRobot) -> str:
    if not robot.runs:
        return f"{robot.name} was waiting at the start, and no journal of it is here; it counts as lost"
    return f"the journal of {robot.name} breaks off, so it counts as lost; has it failed, or is it still driving?"
