"""The kernel is a fast copy of the simulation: it does the work of the agent, the node and the clock, on arrays.

Begin with waves.py, which has the main loop. This file compiles that for the types of the tables.
"""

from typing import Any

from numba import from_dtype, typeof, types
from numba.typed import Dict

from agent_client.policies.interface import Visit
from sim_harness.compiling.jit import compile_now
from sim_harness.engines.compiled import memory_layout, tables
from sim_harness.engines.compiled.kernel import waves
from sim_harness.engines.compiled.policy_compiler import SIGNATURE
from sim_harness.engines.compiled.tables import (
    KernelSettings,
    Node,
    PolicyTables,
    RobotState,
    Scratch,
    WaveState,
    Words,
)


def _new_saved_private() -> dict[int, Words]:
    return Dict.empty(types.int64, _WORDS)  # type: ignore[no-any-return]


def _record(kind: type) -> Any:
    return from_dtype(memory_layout.dtype_of(kind))


_WORDS, _WORDS_2D, _FIELDS = types.int64[::1], types.int64[:, ::1], _record(memory_layout.FieldRecord)[::1]
_BATCH = [_record(kind)[::1] for kind in (WaveState, Node, tables.Exit, tables.Change)]
_SAVED = types.DictType(types.int64, _WORDS)
_SCRATCH = _WORDS, _WORDS, _record(Visit)[::1], types.float64[::1], _WORDS_2D, types.uint8[:, ::1], _SAVED
_SIGNATURE = (
    types.FunctionType(SIGNATURE),
    typeof(KernelSettings(*(kind() for kind in KernelSettings.__annotations__.values()))),
    types.NamedTuple([*_BATCH, _record(RobotState)[:, ::1]], tables.Batch),
    types.NamedTuple([_WORDS, _WORDS, _WORDS, _FIELDS, _FIELDS, _WORDS_2D], PolicyTables),
    types.NamedTuple(_SCRATCH, Scratch),
)
new_saved_private = compile_now(_new_saved_private, _SAVED())
advance = compile_now(waves.advance, _SIGNATURE)
