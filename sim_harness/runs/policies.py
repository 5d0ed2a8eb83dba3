"""A simulation takes any policy that a robot can run, and also the baseline `radio`."""

from typing import NoReturn

from agent_client.catalog import BUILT_IN, find_policy, policy_for_task
from agent_client.policies.interface import TASKS, Policy
from agent_client.policies.mixed import MixedPolicy, members_of
from agent_client.policies.state import NUMBER_BYTES, sizes_of
from agent_client.traffic import check_can_give_way
from node_daemon.protocol.errors import InputError
from sim_harness.runs.options import RunOptions, check_physics_options

BASELINE = "radio"
_MAX_CARRIED_BYTES = 2 * 2**30
_KERNEL_FAULTS = (
    "wipe",
    "lost-robots",
    "blocked",
)  # which befall the world, and no robot's senses or messages


class Baseline(Policy):
    """This baseline sees more than a robot may, so the engine chooses for it: see engines/shared_map.py."""


def _by_radio(*_: object) -> NoReturn:
    raise InputError("radio is a yardstick for simulations, and no robot can run it")


RADIO = Baseline(_by_radio, can_give_way=False, tasks=tuple(TASKS))


def resolve_policy(policy: str | Policy) -> Policy:
    if isinstance(policy, str) and policy != BASELINE and BASELINE in policy.split("+"):
        raise InputError(f"{BASELINE} is a yardstick, and cannot be part of a mixed swarm")
    return RADIO if policy == BASELINE else find_policy(policy)


def check_policy_options(policy: Policy, options: RunOptions) -> None:
    """Raise InputError unless the options suit both the engine and this policy."""
    check_physics_options(options)
    for member in members_of(policy_for_task(policy, options.policy, options.task)):
        _check_rule(member, options)


def _check_rule(policy: Policy, options: RunOptions) -> None:
    carried_bytes = NUMBER_BYTES * sum(sizes_of(policy.carried).values())
    if carried_bytes * options.robots > _MAX_CARRIED_BYTES:
        kib = carried_bytes // 1024
        most = _MAX_CARRIED_BYTES // carried_bytes
        raise InputError(f"robots: each of {options.policy} carries {kib:,} KiB, so the limit is {most:,}")
    if options.faults and isinstance(policy, Baseline):
        raise InputError(f"--fault: {options.policy} is a yardstick for runs without faults")
    try:
        if options.bodies:
            check_can_give_way(policy)
    except InputError as error:
        option = "--engine physics" if options.engine == "physics" else "--bodies"
        raise InputError(f"{option}: {options.policy}: {error}") from None


def wants_compiling(policy: Policy, options: RunOptions) -> bool:
    """Tell whether the run is for the compiled engine. It leaves `radio`, and mixes with a user's rule, to `memory`."""
    is_own_mix = isinstance(policy, MixedPolicy) and not is_built_in(options.policy)
    return options.engine == "compiled" and not (isinstance(policy, Baseline) or is_own_mix)


def fits_kernel(policy: Policy, options: RunOptions) -> bool:
    """Tell whether the whole run can be compiled. Otherwise only its rule can, which the robots' own program calls."""
    has_other_faults = any(rate for kind, rate in options.faults.items() if kind not in _KERNEL_FAULTS)
    needs_agent = has_other_faults or options.is_physical or options.node_supply is not None
    return not (needs_agent or isinstance(policy, MixedPolicy))


def is_built_in(policy: str) -> bool:
    return policy == BASELINE or all(each in BUILT_IN for each in policy.split("+"))
