"""Compiling a function with Numba, as it and its data are now.

Numba takes global values for constants, and its cache notices only an edit to the function's own file. So the
function is compiled from a fresh copy, whose name in the cache holds the digest of its code and data.
"""

from collections.abc import Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from sim_harness.compiling.pickling import contents_of, is_own
from sim_harness.system.interrupts import held_back


def compile_now(function: Any, signature: Any, stand_ins: Mapping[Any, Any] | None = None) -> Any:
    """Kept between starts. Its helpers need no Numba themselves."""
    digest = contents_of((function, *(stand_ins or {}).values()), function.__module__).digest
    return Copier(stand_ins=stand_ins).compile(function, signature, digest)


class Copier:
    """Copies a function with the helpers and data that it names, in whichever files those are."""

    def __init__(self, boundscheck: bool = False, stand_ins: Mapping[Any, Any] | None = None) -> None:
        self.files: set[str] = set()
        """Those of the helpers."""
        self._boundscheck, self._stand_ins = boundscheck, stand_ins or {}
        self._helpers: dict[FunctionType, Any] = {}

    def compile(self, function: Any, signature: Any, digest: str | None, **names: Any) -> Any:
        """With a digest, the result is kept between starts. `names` replace globals of the function."""
        twin, cache = _twin(function), bool(digest)
        self._fill(twin)
        twin.__globals__.update(names)
        twin.__qualname__ += f"_{digest}"
        try:
            numba.njit(cache=cache)(twin)
        except RuntimeError:  # no folder for the cache can be written
            cache = False
        with held_back():
            return numba.njit(signature, cache=cache, boundscheck=self._boundscheck)(twin)

    def helper(self, function: Any) -> Any:
        if is_jitted(function):
            return function
        if not isinstance(function, FunctionType):
            raise TypeError(f"Numba takes plain functions only, and no {type(function).__name__}")
        function = self._stand_ins.get(function, function)
        if function not in self._helpers:
            twin = _twin(function)
            self._helpers[function] = numba.njit(twin, forceinline=True, boundscheck=self._boundscheck)
            self.files.add(function.__code__.co_filename)
            self._fill(twin)
        return self._helpers[function]

    def _fill(self, twin: FunctionType) -> None:
        names, scope = _names(twin.__code__), twin.__globals__
        for name in names & scope.keys():
            scope[name] = self._copy(scope[name], names - {name}, twin.__module__)
        for cell in twin.__closure__ or ():
            cell.cell_contents = self._copy(cell.cell_contents, names, twin.__module__)

    def _copy(self, value: Any, names: set[str], home: str) -> Any:
        if isinstance(value, np.ndarray):
            return value.copy()  # a large one is compiled in by its address
        if isinstance(value, ModuleType) and is_own(value.__name__, home):
            module = ModuleType(value.__name__)
            for name in names & vars(value).keys():
                setattr(module, name, self._copy(vars(value)[name], names - {name}, home))
            return module
        return (
            self.helper(value)
            if isinstance(value, FunctionType) and is_own(value.__module__, home)
            else value
        )


def _twin(function: FunctionType) -> FunctionType:
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    twin = FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)
    twin.__module__ = function.__module__
    return twin


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
