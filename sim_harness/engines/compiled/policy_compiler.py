# mypy: allow-untyped-decorators
"""A policy's own source is compiled into one function of addresses, so that one kernel serves every policy.

Built-in and users' rules are compiled alike, with their indexes checked.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from numba import carray, types
from numba.extending import intrinsic

from agent_client.policies.interface import NO_GOAL, NONE, Visit
from node_daemon.protocol.errors import InputError
from sim_harness.compiling.jit import Copier
from sim_harness.engines.compiled.memory_layout import record_of
from sim_harness.runs.policy_snapshot import Snapshot

SIGNATURE = types.Tuple((types.int64, types.unicode_type))(*[types.int64] * 6)

# Each policy's copy of `_visit` has its own values of these.
take_in = choose = commit = VISIT = EXIT = NODE = CARRIED = PARAMS = cast(Any, None)


@intrinsic
def _pointer(_: Any, address: Any, record: Any) -> Any:
    """Cast an address to a pointer to a record. Unlike `ndarray.view`, this allows enums, and counts no references."""
    pointer = types.CPointer(record.instance_type)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, record), generate


def _visit(visit_at: int, exits_at: int, degree: int, node_at: int, carried_at: int, params_at: int) -> Any:
    """Call the policy's three steps on the records at these addresses, and return its row and its reason."""
    visit = carray(_pointer(visit_at, VISIT), 1)[0]
    exits = carray(_pointer(exits_at, EXIT), degree)
    node = carray(_pointer(node_at, NODE), 1)[0]
    carried = carray(_pointer(carried_at, CARRIED), 1)[0]
    params = carray(_pointer(params_at, PARAMS), 1)[0]
    take_in(visit, exits, node, carried, params)
    row, reason = choose(visit, exits, node, carried, params)
    if row == NONE or not NO_GOAL <= (row | 0) < degree:  # the `|` does not compile unless the row is an int
        raise ValueError("it returned neither REST, NO_GOAL nor a row of `exits`")
    if row >= 0:
        commit(row, visit, exits, node, carried, params)
    return row, reason


def _nothing(*_: Any) -> None:
    """Stand in for a step that the policy does without."""


@lru_cache(maxsize=64)
def compile_policy(snapshot: Snapshot, task: str = "search") -> Any:
    """Compile `_visit` for a policy. Only built-in ones are cached on disk, since a user's may differ at each start."""
    policy, copier = snapshot.shared_copy().for_task(task), Copier(boundscheck=True)
    digest = snapshot.digest if policy is snapshot.shared_copy() else f"{snapshot.digest}_{task}"
    try:
        names = {"VISIT": record_of(Visit)}
        for role in ("exit", "node", "carried", "params"):
            names[role.upper()] = record_of(getattr(policy, role))
        for step in ("take_in", "choose", "commit"):
            names[step] = copier.helper(getattr(policy, step) or _nothing)
        return copier.compile(_visit, SIGNATURE, digest if snapshot.is_built_in else None, **names)
    except Exception as error:  # Numba has no common base for what it raises
        cause = _short_cause(error, copier.files - {__file__})
        raise InputError(f"the policy {snapshot.name} does not compile: {cause}") from error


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
