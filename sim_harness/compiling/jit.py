"""A function is compiled with Numba here, as it and its data are at that moment.

Numba takes global values for constants, and its cache notices only an edit to the function's own file. So the
function is compiled from a fresh copy, whose name in the cache holds the digest of its code and data.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from sim_harness.compiling.pickling import contents_of, is_own
from sim_harness.system.interrupts import deferred_interrupts


def compile_now(function: Any, signature: Any, stand_ins: Mapping[Any, Any] | None = None) -> Any:
    """Compile a function and its plain helpers, and cache it on disk. `stand_ins` replace the helpers that key them."""
    # Python never calls the copies of the helpers, so they need no wrappers, which are slow to compile.
    copier = Copier(stand_ins, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return copier.compile(function, signature, digest_of(function, *(stand_ins or {}).values()))


def digest_of(function: Any, *helpers: Any) -> str:
    return contents_of((function, *helpers), function.__module__).digest


def is_on_disk(function: Any, digest: str) -> bool:
    """Tell whether Numba's cache has the function under this digest, from after its file was last changed."""
    try:
        folder = Path(numba.njit(cache=True)(function).stats.cache_path)
    except RuntimeError:  # no folder for the cache can be written
        return False
    changed_at = Path(function.__code__.co_filename).stat().st_mtime
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    return any(index.stat().st_mtime >= changed_at for index in folder.glob(f"*_{digest}-*.{python}.nbi"))


class Copier:
    """A copier compiles a copy of a function, with the helpers and data that it names, in whichever files those are."""

    def __init__(self, stand_ins: Mapping[Any, Any] | None = None, **helper_options: bool) -> None:
        self.files: set[str] = set()  # the source files of the helpers
        self._stand_ins = stand_ins or {}
        self._helper_options = helper_options
        self._helpers: dict[FunctionType, Any] = {}

    def compile(self, function: Any, signature: Any, digest: str | None, **names: Any) -> Any:
        """Compile a copy of the function, in which `names` replace globals. With a digest, it is cached on disk."""
        copy = _shallow_copy(function)
        self._copy_references(copy)
        copy.__globals__.update(names)
        copy.__qualname__ += f"_{digest}"
        cache = bool(digest)
        try:
            numba.njit(cache=cache)(copy)
        except RuntimeError:  # no folder for the cache can be written
            cache = False
        boundscheck = self._helper_options.get("boundscheck", False)
        with deferred_interrupts():
            return numba.njit(signature, cache=cache, boundscheck=boundscheck)(copy)

    def helper(self, function: Any) -> Any:
        """Return a copy of the function for compiled code to call, which Numba inlines."""
        if is_jitted(function):
            return function
        if not isinstance(function, FunctionType):
            raise TypeError(f"Numba takes plain functions only, and no {type(function).__name__}")
        function = self._stand_ins.get(function, function)
        if function not in self._helpers:
            copy = _shallow_copy(function)
            self._helpers[function] = numba.njit(copy, forceinline=True, **self._helper_options)
            self.files.add(function.__code__.co_filename)
            self._copy_references(copy)
        return self._helpers[function]

    def _copy_references(self, function: FunctionType) -> None:
        """Replace the globals that the function names, and the values of its closure, with copies."""
        names, scope = _names_in(function.__code__), function.__globals__
        for name in names & scope.keys():
            scope[name] = self._copy_value(scope[name], names - {name}, function.__module__)
        for cell in function.__closure__ or ():
            cell.cell_contents = self._copy_value(cell.cell_contents, names, function.__module__)

    def _copy_value(self, value: Any, names: set[str], home: str) -> Any:
        """Copy an array, or a function or a module of the program's own. Of a module, only `names` are copied."""
        if isinstance(value, np.ndarray):
            return value.copy()  # a large one is compiled in by its address
        if isinstance(value, ModuleType) and is_own(value.__name__, home):
            module = ModuleType(value.__name__)
            for name in names & vars(value).keys():
                setattr(module, name, self._copy_value(vars(value)[name], names - {name}, home))
            return module
        if isinstance(value, FunctionType) and is_own(value.__module__, home):
            return self.helper(value)
        return value


def _shallow_copy(function: FunctionType) -> FunctionType:
    """Copy a function, so that its globals and its closure can be edited without touching the original's."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)
    copy.__module__ = function.__module__
    return copy


def _names_in(code: CodeType) -> set[str]:
    """Return the globals and attributes that the code names, also in its inner functions."""
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(*map(_names_in, inner))
