# mypy: allow-untyped-decorators
"""A policy's own source is compiled into one function of addresses, so that one kernel serves every policy.

Built-in and users' rules are compiled alike, with their indexes checked.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from numba import carray, types

from agent_client.policies.interface import NO_GOAL, NONE, Visit
from node_daemon.protocol.errors import InputError
from sim_harness.compiling.jit import Copier, is_on_disk
from sim_harness.engines.compiled.memory_layout import record_of
from sim_harness.engines.compiled.numba_extensions import ForwardNumbers, pointer_to
from sim_harness.runs.policy_snapshot import Snapshot

SIGNATURE = types.Tuple((types.int64, types.unicode_type))(*[types.int64] * 7)
RULE_ERRORS = ValueError, IndexError, ZeroDivisionError
CHOOSE_AND_COMMIT, ONLY_CHOOSE = -1, -2
"""A compiled rule is asked for one of these, or else only to commit to a row."""

# Each policy's copy of `_visit` has its own values of these.
take_in = choose = commit = VISIT = EXIT = NODE = CARRIED = PARAMS = cast(Any, None)


def _visit(
    visit_at: int, exits_at: int, degree: int, node_at: int, carried_at: int, params_at: int, asked: int
) -> Any:
    """Call the policy's steps on the records at these addresses, and return its row and its reason."""
    visit = carray(pointer_to(visit_at, VISIT), 1)[0]
    exits = carray(pointer_to(exits_at, EXIT), degree)
    node = carray(pointer_to(node_at, NODE), 1)[0]
    carried = carray(pointer_to(carried_at, CARRIED), 1)[0]
    params = carray(pointer_to(params_at, PARAMS), 1)[0]
    row, reason = asked, ""
    if asked < 0:
        take_in(visit, exits, node, carried, params)
        row, reason = choose(visit, exits, node, carried, params)
    if row == NONE or not NO_GOAL <= (row | 0) < degree:  # the `|` does not compile unless the row is an int
        raise ValueError("it returned neither REST, NO_GOAL nor a row of `exits`")
    if row >= 0 and asked != ONLY_CHOOSE:
        commit(row, visit, exits, node, carried, params)
    return row, reason


def _nothing(*_: Any) -> None:
    """Stand in for a step that the policy does without."""


def compile_policy(snapshot: Snapshot, task: str = "search") -> Any:
    """Return `_visit` for a policy. Its tasks share one, unless they have rules of their own."""
    policy = snapshot.shared_copy()
    return _compile(snapshot, None if policy.for_task(task) is policy else task)


@lru_cache(maxsize=64)
def _compile(snapshot: Snapshot, own_task: str | None) -> Any:
    """Compile `_visit` for a policy. Only built-in ones are cached on disk, since a user's may differ at each start."""
    policy, copier = snapshot.shared_copy(), Copier(boundscheck=True)
    task = own_task or next(each for each in policy.tasks if policy.for_task(each) is policy)
    policy = policy.for_task(task)
    try:
        names = {"VISIT": record_of(Visit)}
        for role in ("exit", "node", "carried", "params"):
            names[role.upper()] = record_of(
                getattr(policy, role), ForwardNumbers if snapshot.is_built_in else types.NestedArray
            )
        for step in ("take_in", "choose", "commit"):
            names[step] = copier.helper(getattr(policy, step) or _nothing)
        return copier.compile(_visit, SIGNATURE, _cache_key(snapshot, task), **names)
    except Exception as error:  # Numba has no common base for what it raises
        cause = _short_cause(error, copier.files - {__file__})
        raise InputError(f"the policy {snapshot.name} does not compile: {cause}") from error


def is_cached(snapshot: Snapshot, task: str) -> bool:
    """Tell whether `compile_policy` would only have to load its result."""
    key = _cache_key(snapshot, task)
    return key is not None and is_on_disk(_visit, key)


def _cache_key(snapshot: Snapshot, task: str) -> str | None:
    if not snapshot.is_built_in:
        return None
    policy = snapshot.shared_copy()
    return snapshot.digest if policy.for_task(task) is policy else f"{snapshot.digest}_{task}"


def _short_cause(error: Exception, files: set[str]) -> str:
    """Cut Numba's long report down to its reason, and the innermost line that lies in one of the policy's files."""
    report = re.sub(r"\x1b\[[\d;]*m|Failed in nopython mode pipeline .*", "", str(error))  # colours, preamble
    report = re.sub(r"<function (\w+) at \w+>", r"\1", report)
    report = re.sub(r"Record\((\w+\[.*?\],?)*;\d+;True\)", "fields", report)
    reason = re.match(r"\s*(.*(?:\s+>>> .*)?)", report)
    words = " ".join(reason[1].split()).rstrip(".") if reason else type(error).__name__
    for file, line in re.findall(r'(?:File "|During: .* at )(.*?)(?:", line | \()(\d+)', report):
        if known := next((each for each in files if Path(each).resolve() == Path(file).resolve()), None):
            return f"{known}, line {line}: {words}"
    return words


def explain_failure(policy_name: str, error: Exception) -> InputError:
    """Turn one of the RULE_ERRORS, which have no traceback into the policy, into advice."""
    return InputError(
        f"the policy {policy_name} failed when compiled: {error}; --engine memory shows the line"
    )
