"""A function or a policy is pickled here with all its code and data, to copy it and to take its digest.

The program's own modules are pickled by value, and a library only by its name. Whatever runs from the copy can use
nothing of the program's that the copy lacks, so the digest covers it. What it cannot cover is a file, the clock or
the environment, and `purity.py` tells when code may read those.
"""

import functools
import io
import marshal
import sys
from contextlib import ExitStack
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from sim_harness.compiling import purity

_COMPILED_PACKAGES = "agent_client.policies.", "sim_harness.engines.compiled.kernel."
_compiled_helpers: dict[str, Any] = {}


def is_own(module: str, home: str) -> bool:
    """Tell whether a module is part of the program that starts in the module `home`, and no library."""
    package = module.partition(".")[0]
    if package in purity.WAYCAIRN:
        # All policies must see the same classes.
        is_shared = module.endswith((".interface", ".state", ".mixed"))
        return module == home or (module.startswith(_COMPILED_PACKAGES) and not is_shared)
    if package in sys.stdlib_module_names:
        return False
    if package == home.partition(".")[0]:
        return True
    return "-packages" not in _file_of(module) and "-packages" not in _file_of(package)


def source_of(module: str) -> bytes:
    """Read a module's file. The main script counts as empty, since it also holds what calls the policy."""
    file = Path(_file_of(module))
    return file.read_bytes() if module != "__main__" and file.is_file() else b""


class Contents(NamedTuple):
    """This tells what a pickled function or policy consists of."""

    digest: str
    modules: list[str]  # the program's own
    outside: str | None  # something that it uses, and that may change without the digest showing it
    can_be_copied: bool  # False if it imports one of the program's modules, or looks up a global by a string


def contents_of(root: object, home: str) -> Contents:
    """Digest the pickle of `root`, the source files behind it and the versions of its libraries."""
    pickler = _DigestPickler(home)
    digest = blake2b(pickler.dumps(root), digest_size=12)
    modules = sorted(pickler.modules)
    for module in modules:
        digest.update(source_of(module))
    for library in sorted({each.partition(".")[0] for each in pickler.libraries}):
        digest.update(str(getattr(sys.modules.get(library), "__version__", "")).encode())
    outside = pickler.impure.union(each for each in pickler.libraries if not purity.is_pure(each))
    return Contents(digest.hexdigest(), modules, min(outside, default=None), pickler.can_be_copied)


def pickled(root: object, home: str, digest: str) -> bytes:
    """Pickle `root`, whose digest is given, so that it can be loaded where its files are not."""
    return _CopyPickler(home, digest).dumps(root)


class _OwnCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """This pickles each module of the program by value, as it comes upon it."""

    def __init__(self, home: str) -> None:
        self._file = io.BytesIO()
        self._home = home
        self._registrations = ExitStack()
        self.modules: set[str] = set()
        self.libraries: set[str] = set()
        super().__init__(self._file)

    def dumps(self, root: object) -> bytes:
        with self._registrations:
            self.dump(root)
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        # A cached function would go by its name, and bring what it computed from earlier data.
        if hasattr(type(value), "cache_clear"):
            return functools.cache, (value.__wrapped__,)
        if isinstance(value, ModuleType):
            self._register_module(value.__name__)
        elif isinstance(value, FunctionType | type):
            self._register_module(value.__module__ or "")
        return super().reducer_override(value)

    def _register_module(self, name: str) -> None:
        """Note a module as a library, or else as the program's own, which is then pickled by value."""
        if name in self.modules or name not in sys.modules:
            return
        if not is_own(name, self._home):
            self.libraries.add(name)
            return
        self.modules.add(name)
        if name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._registrations.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])


class _CopyPickler(_OwnCodePickler):
    """This makes a pickle whose loading leaves the user's own classes and compiled functions as they are."""

    def __init__(self, home: str, digest: str) -> None:
        super().__init__(home)
        self._digest = digest
        self._names: dict[object, str] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which errors need
            return marshal.loads, (marshal.dumps(value),)
        # Numba's own pickle would bring machine code, which has earlier data compiled in.
        if _is_from_numba(value) and hasattr(value, "py_func"):
            return _compiled_helper, (self._stable_name(value), value.py_func, *_numba_settings(value))
        reduced = super().reducer_override(value)
        if _is_class_by_value(value, reduced):
            # Under cloudpickle's own name for it, loading would overwrite the user's class with this copy's data.
            make, (*definition, _, extra), *state = reduced
            return make, (*definition, self._stable_name(value), extra), *state
        return reduced

    def _stable_name(self, value: object) -> str:
        """Name a class or a function by the digest, so that only copies of the same data share the name."""
        return self._names.setdefault(value, f"{self._digest} {len(self._names)}")


class _DigestPickler(_OwnCodePickler):
    """This leaves out what differs from one process to the next. The result is never loaded."""

    def __init__(self, home: str) -> None:
        super().__init__(home)
        self.impure: set[str] = set()
        self.can_be_copied = True

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # equal strings may or may not be one object
            return value.encode(errors="backslashreplace")
        if type(value) in (set, frozenset):
            return "set", sorted(value, key=repr)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self._check_names(value)
            names = value.co_names, value.co_varnames
            handlers = getattr(value, "co_exceptiontable", b"")  # Python 3.10 has them in the code itself
            return tuple, ((value.co_code, value.co_consts, handlers, *names),)
        if _is_from_numba(value) and hasattr(value, "__wrapped__"):
            return tuple, ((value.__wrapped__, str(_numba_settings(value))),)
        if isinstance(value, FunctionType | BuiltinFunctionType | type):
            self._register_module(value.__module__ or "")
            self.impure |= {value.__name__} & purity.READERS
        reduced = super().reducer_override(value)
        if _is_class_by_value(value, reduced):
            make, (*definition, _, _), (members, _), *_ = reduced
            members.pop("__slotnames__", None)  # left by earlier pickling
            return make, tuple(definition), members
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            _, _, (_, attributes), *_ = reduced
            attributes.pop("_cloudpickle_submodules", None)  # these depend on what has been imported so far
        return reduced

    def _check_names(self, code: CodeType) -> None:
        """Note what the code may read from outside, and whether it reaches something that a copy would lack."""
        names, imports = purity.impure_names_in(code), purity.imports_in(code)
        self.impure |= names
        self.libraries |= {name or "a relative import" for name in imports}
        imports_own_code = not all(self._is_library(name.partition(".")[0]) for name in imports)
        if imports_own_code or names & purity.LOOKUPS_BY_STRING:
            self.can_be_copied = False

    def _is_library(self, package: str) -> bool:
        """Tell whether a package, which need not be loaded yet, is installed and not the program's own."""
        if package in ("", "__main__", self._home.partition(".")[0]):
            return False
        if package in sys.stdlib_module_names or package in purity.WAYCAIRN:
            return True
        return "-packages" in (getattr(find_spec(package), "origin", None) or "")


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def _is_class_by_value(value: Any, reduced: Any) -> bool:
    """Tell whether cloudpickle has reduced a class to its definition and members, and not to its name."""
    return isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2


def _is_from_numba(value: Any) -> bool:
    return str(type(value).__module__).startswith("numba.")


def _numba_settings(function: Any) -> tuple[list[Any] | None, dict[str, Any]]:
    """Give the signatures to which a user has bound a compiled function, if any, and its options."""
    is_bound = not getattr(function, "_can_compile", True)
    signatures = list(function.nopython_signatures) if is_bound else None
    return signatures, getattr(function, "targetoptions", {})


def _compiled_helper(name: str, function: Any, signatures: Any, options: dict[str, Any]) -> Any:
    """Compile a user's own Numba function, once in each process for each state of its data."""
    import numba

    if name not in _compiled_helpers:
        _compiled_helpers[name] = numba.jit(signatures, **options)(function)
    return _compiled_helpers[name]
