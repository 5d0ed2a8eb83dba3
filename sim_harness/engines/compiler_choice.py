"""Compiling takes seconds and saves them, so it is weighed here against the work to be done. No move depends on it.

The costs are rough, and were measured on one machine. Only their ratios matter.
"""

import math
from collections.abc import Collection, Iterable
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from agent_client.policies.interface import Policy
from agent_client.policies.mixed import members_of
from agent_client.policies.state import sizes_of
from sim_harness.compiling.hot_loops import compile_hot_loops
from sim_harness.runs.options import DEFAULT_LEGS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policies import Baseline, fits_kernel, is_built_in
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.system.extras import needs_extra
from sim_harness.system.interrupts import deferred_interrupts

# A *large* rule carries arrays, as `signpost` does. Python takes this long for each robot and cell of the maze.
_LARGE_RULE_S, _CAIRN_S, _OTHER_RULE_S = 50e-6, 15e-6, 150e-6  # poorer rules make more visits
_SHARE_OF_LARGE_RULE, _SHARE_OF_OTHER_RULE = 0.7, 0.1  # of that time. The rest is the agent's and the node's
_COMPILE_KERNEL_S, _COMPILE_LARGE_RULE_S, _COMPILE_OTHER_RULE_S = 6.0, 16.0, 2.0
_CELLS_PER_STEP = 2  # a swarm takes about half as many steps as its maze has cells
_LOAD_S = 0.55  # Numba itself, and code from its cache


class Job(NamedTuple):
    """A job is what must be compiled for some runs."""

    snapshot: Snapshot
    task: str
    needs_kernel: bool

    @classmethod
    def of(cls, snapshot: Snapshot, options: RunOptions) -> "Job":
        return cls(snapshot, options.task, fits_kernel(snapshot.shared_copy(), options))


def work_of(options: RunOptions, cells: int) -> float:
    """Return the size of a run, in robots times cells. A robot that runs out of steps meets only some of the cells."""
    legs = options.legs or DEFAULT_LEGS if options.task == "ferry" else 1
    cells_each = min(cells * legs, _CELLS_PER_STEP * (options.max_steps or math.inf))
    return cells_each * options.robots * options.waves


def seconds_saved(policy: Policy, options: RunOptions, cells: int) -> float:
    """Estimate how much sooner one run ends if it is compiled."""
    if _is_large(policy):
        python_s, rules_share = _LARGE_RULE_S, _SHARE_OF_LARGE_RULE
    else:
        python_s, rules_share = _CAIRN_S if options.policy == "cairn" else _OTHER_RULE_S, _SHARE_OF_OTHER_RULE
    share = 1 if options.engine == "compiled" and fits_kernel(policy, options) else rules_share
    return work_of(options, cells) * python_s * share


def compiling_pays(jobs: Collection[Job], saved_s: float) -> bool:
    """Tell whether doing these jobs takes less time than it saves. Numba is loaded only if it may."""
    return saved_s > _LOAD_S and bool(find_spec("numba")) and saved_s > _LOAD_S + _seconds_to_compile(jobs)


def job_for(plan: Plan) -> Job | None:
    """Return what one run needs compiled. Robots that talk to daemons call a built-in rule so, if that saves time."""
    options = plan.options
    if plan.snapshot:
        return Job(plan.snapshot, options.task, plan.uses_kernel)
    if options.engine != "daemons" or not is_built_in(options.policy) or isinstance(plan.policy, Baseline):
        return None
    saved_s = seconds_saved(plan.policy, options, plan.maze.cells)
    if saved_s <= _LOAD_S:  # even the snapshot would be wasted
        return None
    job = Job(_built_in_snapshot(options.policy), options.task, needs_kernel=False)
    return job if compiling_pays([job], saved_s) else None


def compile_ahead(jobs: Collection[Job]) -> None:
    """Compile what is not in the cache, and show the wait. Workers that start later find it there."""
    from sim_harness.system.progress import showing_wait

    if not (expected_s := _seconds_to_compile(jobs)):
        return
    from sim_harness.engines.compiled.kernel.loading import load_kernel
    from sim_harness.engines.compiled.policy_compiler import compile_policy

    names = ", ".join(dict.fromkeys(job.snapshot.name for job in jobs))
    with showing_wait(f"Compiling {names} (Ctrl-C twice to stop)", expected_s):
        for rule, task in _rules_of(jobs):
            compile_policy(rule, task)
        if any(job.needs_kernel for job in jobs):
            load_kernel()


def load_compiled() -> None:
    """Import the compiled engine, which is slow. From then on, mazes are made and laid out by compiled code too."""
    compile_hot_loops()
    with deferred_interrupts():
        import sim_harness.engines.compiled.engine  # noqa: F401


def members_in(snapshot: Snapshot) -> list[Snapshot]:
    """Return a snapshot of each rule of a mixed swarm, all of which are built in, or else the snapshot itself."""
    names = snapshot.name.split("+") if snapshot.is_built_in else ()
    return list(map(_built_in_snapshot, names)) if len(names) > 1 else [snapshot]


@cache
def _built_in_snapshot(name: str) -> Snapshot:
    return Snapshot.take(name)


def _rules_of(jobs: Iterable[Job]) -> Iterable[tuple[Snapshot, str]]:
    """Return each distinct rule with a task of it. Only a ferry may have a rule of its own."""
    rules = {}
    for job in jobs:
        for snapshot in members_in(job.snapshot):
            rules[snapshot, snapshot.shared_copy().for_task(job.task)] = snapshot, job.task
    return rules.values()


def _seconds_to_compile(jobs: Collection[Job]) -> float:
    with needs_extra("the compiled engine"), deferred_interrupts():
        from sim_harness.engines.compiled.kernel.loading import is_kernel_cached
        from sim_harness.engines.compiled.policy_compiler import is_cached

    seconds = _COMPILE_KERNEL_S if any(job.needs_kernel for job in jobs) and not is_kernel_cached() else 0
    for rule, task in _rules_of(jobs):
        if not is_cached(rule, task):
            seconds += _COMPILE_LARGE_RULE_S if _is_large(rule.shared_copy()) else _COMPILE_OTHER_RULE_S
    return seconds


def _is_large(policy: Policy) -> bool:
    return any(sizes_of(each.carried) for each in members_of(policy))
