"""A policy as it is at one moment, with its data, for other processes and for the compiler."""

import functools
import io
import marshal
import pickle
import secrets
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any, Self

import cloudpickle

from agent_client.catalog import BUILT_IN, name_of
from agent_client.policies.interface import Policy, Visit
from agent_client.policies.state import fields_of, sizes_of
from node_daemon.protocol.errors import InputError
from sim_harness.reach import Reach, fixed_signatures
from sim_harness.runs.policies import resolve_policy

_helpers: dict[str, Any] = {}
_sources: dict[str, tuple[object, bytes]] = {}  # by module: the import that loaded it, and its file then


@dataclass(frozen=True)
class Snapshot:
    name: str
    digest: str
    """The same for two snapshots only if the policy's code and data are."""
    kept: bytes | Policy = field(compare=False, repr=False)
    """Pickled, unless it cannot be copied. It then runs only in this process."""
    outside: str | None = field(compare=False)
    """What it uses that may change unseen. The digest is then like no other."""

    @classmethod
    def take(cls, given: str | Policy, name: str | None = None) -> Self:
        policy, name = resolve_policy(given), name or name_of(given)
        kinds = Visit, policy.exit, policy.node, policy.carried, policy.params
        declared = [(fields_of(kind), sizes_of(kind)) for kind in kinds]
        reach = Reach((policy, declared), name.rpartition(":")[0].removesuffix(".py"))
        if reach.random:
            raise InputError(
                f"the policy {name} draws from {reach.random}, so its runs could not be repeated; use visit.random_1 "
                "and visit.random_2, which follow --seed"
            )
        modules = [sys.modules[each] for each in reach.modules if each in sys.modules and each != "__main__"]
        for module in modules:
            _check_unedited(module)
        outside = "an import of its own" if reach.imports_late else reach.outside
        digest = secrets.token_hex(12) if outside else reach.digest
        return cls(
            name, digest, policy if reach.imports_late else _pickled(policy, modules) or policy, outside
        )

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    def policy(self) -> Policy:
        """A copy, so that nothing that one run does to it reaches the next."""
        copy: Policy = pickle.loads(self.kept) if isinstance(self.kept, bytes) else self.kept
        return copy

    def declared(self) -> Policy:
        """One copy for all who only read or compile it."""
        return _declared(self)


_declared = functools.lru_cache(maxsize=64)(Snapshot.policy)


def _check_unedited(module: Any) -> None:
    """Python goes on running a module as it was imported."""
    file = Path(getattr(module, "__file__", None) or "")
    if file.is_file() and not module.__name__.startswith("agent_client."):
        source = file.read_bytes()
        spec, imported = _sources.get(module.__name__, (None, source))
        if spec is module.__spec__ and source != imported:
            raise InputError(
                f"{file} has changed since it was imported; call importlib.reload on the module {module.__name__}"
            )
        _sources[module.__name__] = module.__spec__, source


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which errors need
            return marshal.loads, (marshal.dumps(value),)
        # These wrappers would bring along, or look up by name, what they computed from earlier data.
        if hasattr(type(value), "cache_clear"):
            return functools.cache, (value.__wrapped__,)
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            digest = Reach(value, value.py_func.__module__).digest
            return _jitted, (digest, value.py_func, fixed_signatures(value), value.targetoptions)
        return super().reducer_override(value)


def _jitted(digest: str, function: Any, signatures: Any, options: dict[str, Any]) -> Any:
    """A user's own compiled helper, compiled once in each process for each state of its data."""
    import numba

    if digest not in _helpers:
        _helpers[digest] = numba.jit(signatures, **options)(function)
    return _helpers[digest]


def _pickled(policy: Policy, modules: list[Any]) -> bytes | None:
    file = io.BytesIO()
    with ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(file).dump(policy)
            pickle.loads(file.getvalue())
        except Exception:  # any object's own pickling may fail in any way
            return None
    return file.getvalue()
