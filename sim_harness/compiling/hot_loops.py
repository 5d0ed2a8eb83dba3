"""A study repeats some loops over a maze's cells for every seed, so those are compiled along with the rest."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from typing_extensions import TypeVarTuple, Unpack

from sim_harness.system.extras import needs_extra
from sim_harness.system.interrupts import deferred_interrupts

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_is_compiling = False


def compile_hot_loops() -> None:
    """Run hot loops compiled from now on. That pays in a process that loads compiled code anyway."""
    global _is_compiling
    with needs_extra("the compiled engine"), deferred_interrupts():
        import numba  # noqa: F401
    _is_compiling = True


def is_compiling() -> bool:
    return _is_compiling


class HotLoop(Generic[Unpack[_Arguments], _Result]):
    """This wraps a plain function, which runs compiled if `is_compiling`. Its helpers must be in its own file."""

    def __init__(
        self, plain: Callable[[Unpack[_Arguments]], _Result], stand_ins: Mapping[Any, Any] | None = None
    ) -> None:
        """`stand_ins` are compiled in place of the helpers that are their keys."""
        self._plain, self._stand_ins = plain, stand_ins
        self._compiled: Callable[[Unpack[_Arguments]], _Result] | None = None

    def __call__(self, *arguments: Unpack[_Arguments]) -> _Result:
        if not is_compiling():
            return self._plain(*arguments)
        if self._compiled:
            return self._compiled(*arguments)
        with deferred_interrupts():
            from sim_harness.compiling.jit import compile_now

            compiled = self._compiled = compile_now(self._plain, None, self._stand_ins)
            result: _Result = compiled(*arguments)
        return result
