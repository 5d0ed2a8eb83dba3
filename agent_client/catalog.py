"""Policies and parameters are read here as users type them. A policy is built in, or their own as `module:Name`.

Several, as in `signpost+cairn`, make a mixed swarm.
"""

import importlib
import sys

from agent_client.policies import baselines, cairn, paper, signpost
from agent_client.policies.interface import Policy
from agent_client.policies.mixed import MixedPolicy, members_of
from node_daemon.protocol.errors import InputError

DEFAULT_POLICY = "signpost"
BUILT_IN = {
    "cairn": cairn.CAIRN,
    "signpost": signpost.SIGNPOST,
    "paper": paper.PAPER,
    "paper-no-uturn": paper.PAPER_NO_UTURN,
    "random": baselines.RANDOM,
    "walk": baselines.WALK,
    "aco": baselines.ACO,
    "hybrid": baselines.HYBRID,
    "lrv": baselines.LRV,
    "rotor": baselines.ROTOR,
    "tremaux": baselines.TREMAUX,
}


def policy_name(policy: str | Policy) -> str:
    """Name a policy for a run's records. If a module holds the policy, `find_policy` finds it by that name."""
    if isinstance(policy, str):
        return policy
    if not isinstance(policy, Policy):
        raise InputError(f"policy: give a name or a Policy, as in Policy(choose), and not {policy!r:.60}")
    if isinstance(policy, MixedPolicy):
        return "+".join(map(policy_name, policy.members))
    scopes = [("", BUILT_IN)]
    for module in (getattr(policy.choose, "__module__", ""), "__main__"):
        if module in sys.modules:
            scopes.append((f"{module}:", vars(sys.modules[module])))
    for prefix, scope in scopes:
        for name, value in scope.items():
            if value is policy and not name.startswith("_"):  # a notebook's own names for its last results
                return prefix + name
    return f"{getattr(policy.choose, '__name__', 'policy')}()"


def find_policy(name: str | Policy) -> Policy:
    """Return the built-in policy of this name, or import the user's own from `module:Name`."""
    if isinstance(name, Policy):
        return name
    if name in BUILT_IN:
        return BUILT_IN[name]
    if "+" in name:
        return MixedPolicy.of([find_policy(each.strip()) for each in name.split("+")])
    module, _, attribute = name.rpartition(":")
    if not module:
        known = ", ".join(BUILT_IN)
        raise InputError(f"there is no policy {name!r}; choose from {known}, or give module:Name")
    if "" not in sys.path:
        sys.path.append("")  # the current folder, last so that it cannot shadow a library
    # Python trusts its bytecode after an edit that keeps a file's size, within the same second.
    usual_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        policy = getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except Exception as error:
        raise InputError(f"cannot load the policy {name}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = usual_setting
    if not isinstance(policy, Policy):
        raise InputError(f"{name} is not a Policy; wrap the function, as in Policy(choose)")
    return policy


def policy_for_task(policy: Policy, name: str, task: str) -> Policy:
    """Return the policy that carries out the task. If it knows no such task, say what to do about that."""
    try:
        return policy.for_task(task)
    except InputError as error:
        able = ", ".join(each for each, rule in BUILT_IN.items() if task in rule.tasks)
        advice = f". Take one of {able}, or add it to the `tasks` of a rule of your own" if able else ""
        raise InputError(f"--task {task}: {name}: {error}{advice}") from None


def mix(*policies: str | Policy) -> Policy:
    """Return a policy that deals these rules to the robots in turn, as `--policy A+B` does."""
    if not policies:
        raise InputError("give the rules to mix")
    return MixedPolicy.of([member for each in policies for member in members_of(find_policy(each))])


def parse_lists(option: str, pairs: list[str] | None) -> dict[str, list[float]]:
    """Parse an option's `NAME=1,2` pairs. The lists of a name that is given twice are joined."""
    lists: dict[str, list[float]] = {}
    for pair in pairs or ():
        name, _, values = pair.partition("=")
        try:
            lists.setdefault(name.strip(), []).extend(map(float, values.split(",")))
        except ValueError:
            raise InputError(f"{option} {pair}: write NAME=NUMBER, with a point for decimals") from None
    return lists


def parse_values(option: str, pairs: list[str] | None) -> dict[str, float]:
    """Parse an option's `NAME=NUMBER` pairs, which may give each name one number only."""
    lists = parse_lists(option, pairs)
    for name, values in lists.items():
        if len(values) > 1:
            raise InputError(f"{option} {name}: give one number, once, with a point for decimals")
    return {name: value for name, (value,) in lists.items()}
