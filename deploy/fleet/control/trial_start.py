"""A trial starts in two rounds: every board begins it, and then each is told to release the robots that wait there."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence

from deploy.fleet.control.health_check import describe_shared_bundles, describe_skipped_trial
from deploy.fleet.control.operator import Operator
from deploy.fleet.site.inventory import UNLISTED
from deploy.fleet.site.trial_records import TrialRecord
from node_daemon.protocol.errors import InputError, WaycairnError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.notices import build_notice, goal_token


def choose_starts_and_goals(
    operator: Operator, trial: int | None, start_names: Sequence[str], goal_names: Sequence[str]
) -> tuple[set[EUI64], set[EUI64]]:
    """Return the starts and goals: those named, or else those of this trial's earlier start, or the inventory's."""
    record = operator.trials.read(trial) if trial else None
    defaults = record or operator.inventory
    goals = set(map(operator.inventory.find_end, goal_names or defaults.goal))
    starts = set(map(operator.inventory.find_end, start_names or defaults.start))
    if not (goals and starts):
        raise InputError("name the nodes at both ends, as in --start n01 --goal n20")
    return starts, goals


def choose_trial(operator: Operator, wanted: int | None, warn: Callable[[str], object]) -> int:
    """Return the number of the trial to start: the `wanted` one, if that can be started, or else the next."""
    trial = wanted or operator.next_trial
    if trial in operator.stray_trials:
        raise InputError(f"--trial: {describe_skipped_trial(trial, operator.next_trial)}")
    if not wanted and trial != operator.newest_trial + 1:
        warn(describe_skipped_trial(operator.newest_trial + 1, trial))
    for problem in describe_shared_bundles(operator):
        warn(problem)
    if any(status["stopped"] and status["trial"] == wanted for status in operator.statuses.values()):
        raise InputError(f"trial {trial} has been stopped; `waycairn fleet start` alone begins the next")
    return trial


async def start_trial(operator: Operator, trial: int, starts: set[EUI64], goals: set[EUI64]) -> set[EUI64]:
    """Start the trial, and return the nodes that have begun it. Raise unless the starts and goals are among them."""
    inventory, keys, why = operator.inventory, operator.keys, operator.why_unconfirmed
    if absent := sorted((goals | starts) - set(operator.statuses)):
        raise WaycairnError(f"NO TRIAL WAS STARTED: the start or goal is missing ({why(*absent)})")
    robots = Counter(each.robot for each in operator.waiting if each.node in starts)
    if earlier := operator.trials.read(trial):
        robots |= Counter(earlier.robots)
    # These nodes were off when a key was revoked, or have an old bundle and a new store.
    stale = set(operator.nodes_with_stale_keys)
    for key in keys.revoked(inventory):
        await operator.ask_all("revoke", stale, key=key)

    begun = await operator.ask_all("begin", trial=trial, goal=lambda node: node in goals)
    if absent := sorted((goals | starts) - set(begun)):
        raise WaycairnError(f"TRIAL {trial} IS NOT READY: {why(*absent)}")
    if stopped := inventory.names_of(node for node, routing in begun.items() if routing["stopped"]):
        reason = f"it is stopped on {stopped}; run `waycairn fleet start` again"
        raise WaycairnError(f"TRIAL {trial} IS NOT READY: {reason}")
    start, goal = sorted(map(str, starts)), sorted(map(str, goals))
    record = TrialRecord(trial=trial, start=start, goal=goal, robots=sorted(robots.elements()))
    operator.trials.save(
        record.model_copy(update={"earlier_goals": earlier.earlier_goals if earlier else []})
    )

    notice = _notice_of(operator, trial, goals)
    # The starts come last, so that every other node has the notice before a robot sets off.
    await operator.ask_all("release", set(begun) - starts, trial=trial, start=False, notice=notice)
    released = await operator.ask_all("release", starts, trial=trial, start=True, notice=notice)
    if robots and (absent := sorted(starts - set(released))):
        raise WaycairnError(f"trial {trial} has begun, but the robots still wait: {why(*absent)}")
    return set(begun)


async def move_goal(operator: Operator, goals: set[EUI64]) -> tuple[int, set[EUI64]]:
    """Make these nodes the goals of the trial that is under way. Return that trial, and the nodes that confirm."""
    why, trial = operator.why_unconfirmed, operator.newest_trial
    record = operator.trials.read(trial)
    if not record or any(each["stopped"] and each["trial"] == trial for each in operator.statuses.values()):
        raise InputError("no trial is under way; `waycairn fleet start SITE --goal NODE` begins one")
    goal = sorted(map(str, goals))
    if starts := set(goal).intersection(record.start):
        raise InputError(f"{operator.inventory.names_of(starts)} is a start, and cannot be the goal")
    old_goals = set(map(EUI64.parse, record.goal))
    if absent := sorted(goals - set(operator.statuses)):
        raise WaycairnError(f"THE GOAL HAS NOT MOVED: {why(*absent)}")
    if goal != record.goal:
        moved = {"goal": goal, "earlier_goals": [*record.earlier_goals, record.goal]}
        operator.trials.save(record.model_copy(update=moved))
    # The new goals come first, so that the maze is never without one.
    confirmed = set(await operator.ask_all("begin", goals, trial=trial, goal=True))
    confirmed.update(await operator.ask_all("begin", set(operator.boards) - goals, trial=trial, goal=False))
    notice = _notice_of(operator, trial, goals)
    await operator.ask_all("release", confirmed, trial=trial, start=False, notice=notice)
    if absent := sorted((goals | old_goals) - confirmed):
        raise WaycairnError(f"THE GOAL HAS MOVED ONLY IN PART; repeat the command: {why(*absent)}")
    return trial, confirmed


def _notice_of(operator: Operator, trial: int, goals: set[EUI64]) -> bytes:
    """Make the notice by which robots tell a spare board that it is a goal."""
    names = {EUI64.parse(board.eui64): board.name for board in operator.inventory.node}
    secret_of = operator.keys.secret
    tokens = (goal_token(secret_of(names.get(node, UNLISTED)), node, trial) for node in sorted(goals))
    return build_notice(tokens, secrets.token_bytes)
