"""Loops over the cells of a maze, which a study repeats for every seed."""

import sys
from collections.abc import Callable
from typing import Generic, TypeVar, TypeVarTuple

from sim_harness.interrupts import held_back

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


class HotLoop(Generic[*_Arguments, _Result]):
    """Plain Python, which runs compiled in a process that has loaded Numba anyway. Its helpers are in its own file."""

    def __init__(self, plain: Callable[[*_Arguments], _Result]) -> None:
        self._plain = plain
        self._compiled: Callable[[*_Arguments], _Result] | None = None

    def __call__(self, *arguments: *_Arguments) -> _Result:
        if self._compiled:
            return self._compiled(*arguments)
        if not sys.modules.get("numba"):
            return self._plain(*arguments)
        with held_back():
            from sim_harness.compiling import compile_now

            compiled = self._compiled = compile_now(self._plain, None)
            result: _Result = compiled(*arguments)
        return result
