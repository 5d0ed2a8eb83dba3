"""Compiling a policy's own source. Rules and their helpers need no Numba themselves."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba import float64, int64
from numba.extending import register_jitable

from agent_client.policies.interface import Rule

_VECTOR, _MATRIX = float64[::1], float64[:, ::1]
SIGNATURE = int64(_VECTOR, _MATRIX, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
_ALLOCATING = (".paper", ".ants")  # these build lists. The others run faster without reference counts


def is_built_in(rule: Rule) -> bool:
    return getattr(rule, "__module__", "").startswith("agent_client.policies.")


@cache
def compile_rule(rule: Rule) -> Any:
    """None for a user's rule that Numba cannot compile.

    Only built-in rules are cached between starts. The cache would miss an edit to a helper in another file.
    """
    _register_helpers(rule)
    if is_built_in(rule):
        counted = rule.__module__.endswith(_ALLOCATING)
        return numba.njit(SIGNATURE, cache=True, error_model="numpy", _nrt=counted)(rule)
    try:
        return numba.njit(SIGNATURE, boundscheck=True)(rule)
    except Exception:  # Numba has no common base for what it raises
        return None


@cache
def _register_helpers(function: Callable[..., Any]) -> None:
    if not inspect.isfunction(function):
        return
    for name in function.__code__.co_names:
        helper = function.__globals__.get(name)
        if inspect.isfunction(helper) and helper.__module__ == function.__module__ and helper is not function:
            _register(helper)


@cache
def _register(helper: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, boundscheck=not is_built_in(helper))(helper)
    _register_helpers(helper)
