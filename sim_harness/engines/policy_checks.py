"""A user's policy is tried on short runs before it is trusted: it must repeat its moves, and keep them compiled.

A robot's moves must follow from the seed, and from nothing that another robot or an earlier run has left in memory.
So a short run is made three times: with one copy of the policy, with that copy again, and with a copy for each robot.
"""

import pickle
import random
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from agent_client.policies.interface import Policy, Visit
from agent_client.policies.mixed import MixedPolicy, params_of
from node_daemon.protocol.errors import InputError
from sim_harness.engines.dispatch import naming_the_run, run_engine
from sim_harness.runs.events import Event
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policies import is_built_in
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Tally

_IN_MEMORY = {"engine": "memory", "free_running": False, "prestart": False}
_SMALL_RUN = RunOptions(maze="kruskal:4x4", loops=0.2, robots=4, max_steps=100, engine="memory")
"""Even a poor rule reaches the goal here, which the beginning of a run in a large maze does not."""
_ADVICE_ON_DRAWS = "use visit.random_1 and visit.random_2, which follow --seed"
_ADVICE = f"Keep its state in `carried` or in marks, never in a global or an object, and {_ADVICE_ON_DRAWS}"


def check_repeatable(plan: Plan, snapshot: Snapshot | None = None) -> None:
    """Raise InputError if the policy draws random numbers of its own, or keeps state outside its classes."""
    if is_built_in(plan.options.policy):
        return
    snapshot = snapshot or plan.snapshot or Snapshot.take(plan.policy, plan.options.policy)
    if isinstance(mixed := snapshot.policy(), MixedPolicy):
        for name, member in zip(snapshot.name.split("+"), mixed.members, strict=False):
            params = params_of(member, plan.options.params)
            options = plan.options.model_copy(update={"policy": name, "params": params})
            check_repeatable(replace(plan, options=options), Snapshot.take(member, name))
        return
    objection = _objection(_beginning_of(plan, robots=5, passages=60), snapshot)
    with suppress(Exception):  # a policy that is made for one maze may fail on another in any way
        small = {"params": plan.options.params, "robots": min(plan.options.robots, _SMALL_RUN.robots)}
        options = _SMALL_RUN.model_copy(update={"policy": snapshot.name, "task": plan.options.task, **small})
        objection = objection or _objection(Plan.of(options, policy=snapshot), snapshot)
    if objection:
        raise InputError(f"the policy {snapshot.name} {objection}")


def _objection(plan: Plan, snapshot: Snapshot) -> str | None:
    """Make the run three times, and say why the policy is not repeatable, or return None if it is."""
    with_one_copy = replace(plan, policy=snapshot.policy(), snapshot=None)
    first = _events_of(with_one_copy)
    generators = _shared_generators()
    second = _events_of(with_one_copy)
    # A rare draw may change no move of a short run. One that seeds the generator first leaves it the same both times.
    for name, state in _shared_generators().items():
        if state != generators.get(name, state):
            return f"draws from {name}, so its runs could not be repeated; {_ADVICE_ON_DRAWS}"
    if difference := _first_difference(first, second, ignored="reason"):
        return f"does not repeat its run: {difference}. {_ADVICE}"
    apart = _events_of(
        replace(with_one_copy, policy=_with_a_copy_for_each_robot(snapshot, plan.options.task))
    )
    if difference := _first_difference(first, apart, ignored="reason"):
        return f"shares memory between robots: with a copy for each, {difference}. {_ADVICE}"
    return None


def _shared_generators() -> dict[str, bytes]:
    """Give the state of each generator that a library keeps for the whole process."""
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy()
    return {name: pickle.dumps(state) for name, state in states.items()}


def _with_a_copy_for_each_robot(snapshot: Snapshot, task: str) -> Policy:
    copies = defaultdict[int, Policy](lambda: snapshot.policy().for_task(task))

    def by_robot(step: str) -> Any:
        def call(*arguments: Any) -> Any:
            visit: Visit = arguments[-5]  # `commit` has the row before it
            return getattr(copies[visit.robot], step)(*arguments)

        return call

    steps = [step for step in ("take_in", "choose", "commit") if getattr(copies[0], step)]
    return replace(copies[0], **{step: by_robot(step) for step in steps})


def objection_to_compiling(plan: Plan) -> str | None:
    """Say why a user's policy cannot run compiled, if so. Numba differs from Python on `2 ** -1`, overflow and ties."""
    if not plan.snapshot or plan.snapshot.is_built_in:
        return None
    short = _beginning_of(plan, robots=10, passages=300)
    # A policy that fails in Python raises its error here.
    expected = _events_of(replace(short, policy=plan.snapshot.policy(), snapshot=None))
    try:
        difference = _first_difference(expected, _events_of(short))
    except InputError as error:
        return str(error)
    if not difference:
        return None
    advice = "docs/reference/policy-api.md lists the usual causes"
    return f"the policy {plan.snapshot.name} does not mean the same compiled: {difference}. {advice}"


def _beginning_of(plan: Plan, robots: int, passages: int) -> Plan:
    """Cut a run down to its first few robots, each of which has time for about so many passages."""
    lengths = plan.layout.length
    steps = min(plan.max_steps, passages * sum(lengths) / max(len(lengths), 1))
    swarm = {"robots": min(plan.options.robots, robots), "size_hint": plan.options.swarm_size, "waves": 1}
    options = plan.options.model_copy(update=swarm | _IN_MEMORY)
    return replace(plan, options=options, max_steps=max(1, round(steps)))


def _events_of(plan: Plan) -> list[Event]:
    events: list[Event] = []
    with naming_the_run(plan):
        run_engine(plan, Tally(), events.append, None)
    return events


def _first_difference(expected: list[Event], found: list[Event], ignored: str = "") -> str | None:
    """Describe the first value in which two runs' events differ, but for those of the `ignored` key."""
    for ours, theirs in zip_longest(expected, found, fillvalue=dict[str, object]()):
        for key in (*ours, *theirs):
            if key != ignored and ours.get(key) != theirs.get(key):
                return f"at step {(ours or theirs)['step']}, `{key}` is {theirs.get(key)!r} and not {ours.get(key)!r}"
    return None
