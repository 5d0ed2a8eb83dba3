"""Whether a user's policy gives the same run every time, judged by what it does.

A robot's moves must follow from the seed, and from nothing that another robot or an earlier run has left in memory.
So a short run is made three times: with one copy of the policy, with that copy again, and with a copy for each robot.
"""

import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from agent_client.policies.interface import Policy, Visit
from node_daemon.protocol.errors import InputError
from sim_harness.engines.short_runs import beginning_of, events_of, first_difference
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot, is_built_in

_ROBOTS, _PASSAGES = 5, 60
_SMALL_RUN = RunOptions(maze="kruskal:4x4", loops=0.2, robots=4, max_steps=100, engine="memory")
"""Even a poor rule reaches the goal here, which the beginning of a run in a large maze does not."""
_ADVICE_ON_DRAWS = "use visit.random_1 and visit.random_2, which follow --seed"
_ADVICE = f"Keep its state in `carried` or in marks, never in a global or an object, and {_ADVICE_ON_DRAWS}"


def check_repeatable(plan: Plan, snapshot: Snapshot | None = None) -> None:
    """Raise InputError if the policy draws random numbers of its own, or keeps state outside its classes."""
    if is_built_in(plan.options.policy):
        return
    snapshot = snapshot or plan.snapshot or Snapshot.take(plan.policy, plan.options.policy)
    objection = _objection(beginning_of(plan, _ROBOTS, _PASSAGES), snapshot)
    with suppress(Exception):  # a policy that is made for one maze may fail on another in any way
        small = {"params": plan.options.params, "robots": min(plan.options.robots, _SMALL_RUN.robots)}
        options = _SMALL_RUN.model_copy(update={"policy": snapshot.name, **small})
        objection = objection or _objection(Plan.of(options, policy=snapshot), snapshot)
    if objection:
        raise InputError(f"the policy {snapshot.name} {objection}")


def _objection(plan: Plan, snapshot: Snapshot) -> str | None:
    with_one_copy = replace(plan, policy=snapshot.policy(), snapshot=None)
    first = events_of(with_one_copy)
    generators = _shared_generators()
    second = events_of(with_one_copy)
    # A rare draw may change no move of a short run. One that seeds the generator first leaves it the same both times.
    for name, state in _shared_generators().items():
        if state != generators.get(name, state):
            return f"draws from {name}, so its runs could not be repeated; {_ADVICE_ON_DRAWS}"
    if difference := first_difference(first, second, ignored="reason"):
        return f"does not repeat its run: {difference}. {_ADVICE}"
    apart = events_of(replace(with_one_copy, policy=_with_a_copy_for_each_robot(snapshot)))
    if difference := first_difference(first, apart, ignored="reason"):
        return f"shares memory between robots: with a copy for each, {difference}. {_ADVICE}"
    return None


def _shared_generators() -> dict[str, bytes]:
    """Give the state of each generator that a library keeps for the whole process."""
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy()
    return {name: pickle.dumps(state) for name, state in states.items()}


def _with_a_copy_for_each_robot(snapshot: Snapshot) -> Policy:
    copies = defaultdict[int, Policy](snapshot.policy)

    def by_robot(step: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            visit: Visit = arguments[-5]  # `commit` has the row before it
            return getattr(copies[visit.robot], step)(*arguments)

        return call

    steps: dict[str, Any] = {
        step: by_robot(step) for step in ("take_in", "choose", "commit") if getattr(copies[0], step)
    }
    return replace(copies[0], **steps)
