"""This module tells whether code names a means to read a file, the clock or the environment, which no digest covers.

It goes by names alone, and errs on the side of doubt: a false alarm only costs a repeated run.
"""

import dis
from types import CodeType

WAYCAIRN = ("node_daemon", "agent_client", "sim_harness", "waycairn")

# These libraries are pure, but for the readers below.
_MATHEMATICS = ("math", "cmath", "statistics", "random", "numpy", "numba")
_SCIPY = ("scipy.special", "scipy.linalg", "scipy.stats", "scipy.spatial")
_CONTAINERS = ("collections", "itertools", "heapq", "bisect", "array", "copy", "re")
_LANGUAGE = ("builtins", "operator", "functools", "enum", "typing", "types", "dataclasses", "abc", "logging")
_IN_ANY_PICKLE = ("cloudpickle", "copyreg", "future", "reprlib", "thread")
_IN_ANY_MODULE = ("frozen_importlib", "frozen_importlib_external")
_PURE = (*WAYCAIRN, *_MATHEMATICS, *_SCIPY, *_CONTAINERS, *_LANGUAGE, *_IN_ANY_PICKLE, *_IN_ANY_MODULE)

_NUMPY_INPUT = {"load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap", "NpzFile"}
_BUILTIN_INPUT = {"open", "input"}
READERS = _NUMPY_INPUT | _BUILTIN_INPUT
LOOKUPS_BY_STRING = {"globals", "eval", "exec", "__import__"}
"""These reach globals that no code names, and that a copy therefore lacks."""


def is_pure(library: str) -> bool:
    """Tell whether a module is, or is part of, a library whose results depend on their arguments alone."""
    name = ".".join(part.strip("_") for part in library.split("."))  # `_operator` is the C half of `operator`
    return any(f"{name}.".startswith(f"{each}.") for each in _PURE)


def impure_names_in(code: CodeType) -> set[str]:
    """Find the readers and lookups that the code names. An attribute that is called `open` is not the builtin."""
    builtins = _arguments_of("LOAD_GLOBAL", code) & (_BUILTIN_INPUT | LOOKUPS_BY_STRING)
    return builtins | _NUMPY_INPUT.intersection(code.co_names)


def imports_in(code: CodeType) -> set[str]:
    """Name the modules that the code imports while it runs. `from . import x` gives the empty name."""
    return _arguments_of("IMPORT_NAME", code)


def _arguments_of(operation: str, code: CodeType) -> set[str]:
    return {each.argval for each in dis.get_instructions(code) if each.opname == operation}
