"""Policies and parameters as users type them. A policy is a built-in one, or their own as `module:Name`."""

import importlib
import re
import sys

from agent_client.policies import ants, cairn, paper, peers, signpost, walks
from agent_client.policies.interface import OLD_NAMES, OLD_STYLE, Policy
from node_daemon.protocol.errors import InputError

DEFAULT_POLICY = "cairn"
BUILT_IN = {
    "cairn": cairn.CAIRN,
    "signpost": signpost.SIGNPOST,
    "paper": paper.PAPER,
    "paper-no-uturn": paper.PAPER_NO_UTURN,
    "random": walks.RANDOM,
    "walk": walks.WALK,
    "aco": ants.ACO,
    "hybrid": ants.HYBRID,
    "lrv": peers.LRV,
    "rotor": peers.ROTOR,
    "tremaux": peers.TREMAUX,
}
_OLD_NAME = re.compile(f"(^name|Policy.* argument) '({'|'.join(OLD_NAMES)})'")


def name_of(policy: str | Policy) -> str:
    """For the record. Where a module holds the policy, this is a name by which `find_policy` finds it."""
    if isinstance(policy, str):
        return policy
    if not isinstance(policy, Policy):
        raise InputError(f"policy: give a name or a Policy, as in Policy(choose), and not {policy!r:.60}")
    scopes = [("", BUILT_IN)]
    for module in (getattr(policy.choose, "__module__", ""), "__main__"):
        scopes += [(f"{module}:", vars(sys.modules[module]))] if module in sys.modules else []
    for prefix, scope in scopes:
        for name, value in scope.items():
            if value is policy and not name.startswith("_"):  # a notebook's own names for its last results
                return prefix + name
    return f"{getattr(policy.choose, '__name__', 'policy')}()"


def find_policy(name: str | Policy) -> Policy:
    if isinstance(name, Policy):
        return name
    if name in BUILT_IN:
        return BUILT_IN[name]
    module, _, attribute = name.rpartition(":")
    if not module:
        raise InputError(
            f"there is no policy {name!r}; choose from {', '.join(BUILT_IN)}, or give module:Name"
        )
    if "" not in sys.path:
        sys.path.append("")  # the current folder, last so that it cannot shadow a library
    # Python trusts its bytecode after an edit that keeps a file's size, within the same second.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        policy = getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except Exception as error:
        if str(error) == OLD_STYLE or _OLD_NAME.search(str(error)):
            raise InputError(f"{name}: {OLD_STYLE}") from error
        raise InputError(f"cannot load the policy {name}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = usual
    if not isinstance(policy, Policy):
        raise InputError(f"{name} is not a Policy; wrap the function, as in Policy(choose)")
    return policy


def parse_lists(option: str, pairs: list[str] | None) -> dict[str, list[float]]:
    """The values of a name that is given twice add up."""
    lists: dict[str, list[float]] = {}
    for pair in pairs or ():
        name, _, values = pair.partition("=")
        try:
            lists.setdefault(name.strip(), []).extend(map(float, values.split(",")))
        except ValueError:
            raise InputError(f"{option} {pair}: write NAME=NUMBER, with a point for decimals") from None
    return lists


def parse_values(option: str, pairs: list[str] | None) -> dict[str, float]:
    lists = parse_lists(option, pairs)
    for name, values in lists.items():
        if len(values) > 1:
            raise InputError(f"{option} {name}: give one number, once, with a point for decimals")
    return {name: value for name, (value,) in lists.items()}
