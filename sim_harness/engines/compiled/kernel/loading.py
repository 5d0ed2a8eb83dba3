"""The kernel is compiled here for the types of its tables, or loaded from Numba's cache."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numba import from_dtype, typeof, types
from numba.typed import Dict

from agent_client.policies.interface import Visit
from sim_harness.compiling.jit import compile_now, digest_of, is_on_disk
from sim_harness.engines.compiled import tables
from sim_harness.engines.compiled.kernel import waves
from sim_harness.engines.compiled.memory_layout import FieldRecord, dtype_of
from sim_harness.engines.compiled.policy_compiler import SIGNATURE

_WORDS, _WORDS_2D = types.int64[::1], types.int64[:, ::1]
_SAVED_PRIVATE = types.DictType(types.int64, _WORDS)


class Kernel(NamedTuple):
    advance: Callable[..., Any]
    new_saved_private: Callable[[], tables.SavedPrivate]


@cache
def load_kernel() -> Kernel:
    return Kernel(compile_now(waves.advance, _signature()), compile_now(_new_saved_private, _SAVED_PRIVATE()))


def is_kernel_cached() -> bool:
    return is_on_disk(waves.advance, digest_of(waves.advance))


def _new_saved_private() -> tables.SavedPrivate:
    return Dict.empty(types.int64, _WORDS)  # type: ignore[no-any-return]


def _signature() -> tuple[Any, ...]:
    """Return the types of the arguments of `waves.advance`."""

    def record(kind: type) -> Any:
        return from_dtype(dtype_of(kind))

    settings = tables.KernelSettings(*(kind() for kind in tables.KernelSettings.__annotations__.values()))
    batch = [
        record(kind)[::1]
        for kind in (tables.WaveState, tables.Node, tables.Exit, tables.Wipe, tables.Obstacle, tables.Change)
    ]
    fields = record(FieldRecord)[::1]
    scratch = _WORDS, _WORDS, _WORDS, record(Visit)[::1], types.float64[::1], _WORDS_2D, types.uint8[:, ::1]
    return (
        types.FunctionType(SIGNATURE),
        typeof(settings),
        types.NamedTuple([*batch, record(tables.RobotState)[:, ::1]], tables.Batch),
        types.NamedTuple([_WORDS, _WORDS, fields, fields, _WORDS_2D], tables.PolicyTables),
        types.NamedTuple(scratch, tables.Scratch),
        _SAVED_PRIVATE,
    )
