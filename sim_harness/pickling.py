"""Copying a function or a policy with all its code and data, and taking the digest of that copy.

The program's own modules are pickled by value, and a library only by its name. Whatever runs from the copy can use
nothing of the program's that the copy lacks, so the digest covers it without any analysis of the code. What it cannot
cover is a file, the clock or the environment. So any mention of a means to reach those is a reason for doubt.
"""

import dis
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

_WAYCAIRN = ("node_daemon", "agent_client", "sim_harness", "waycairn")
# What these libraries give depends on their arguments alone, but for the readers below.
_PURE = (
    *_WAYCAIRN,
    *(
        "builtins",
        "math",
        "cmath",
        "operator",
        "itertools",
        "functools",
        "collections",
        "heapq",
        "bisect",
        "array",
    ),
    *(
        "statistics",
        "enum",
        "typing",
        "types",
        "dataclasses",
        "abc",
        "copy",
        "copyreg",
        "re",
        "random",
        "logging",
    ),
    *("numpy", "numba", "scipy.special", "scipy.linalg", "scipy.stats", "scipy.spatial"),
    *("cloudpickle", "future", "frozen_importlib", "frozen_importlib_external", "reprlib", "thread"),
)
_READERS = {"load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap", "NpzFile"}
_IMPURE_BUILTINS = {"open", "input"}
_REACHING_PAST_A_COPY = {"globals", "eval", "exec", "__import__"}
_compiled_helpers: dict[str, Any] = {}


def is_own(module: str, home: str) -> bool:
    """Tell whether a module is part of the program that starts in the module `home`, and no library."""
    package = module.partition(".")[0]
    if package in _WAYCAIRN:
        is_rule = module.startswith("agent_client.policies.") and not module.endswith(
            (".interface", ".state")
        )
        return is_rule or module == home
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
    digest: str
    modules: list[str]
    """These are the program's own."""
    outside: str | None
    """This names something that it uses, and that may change without the digest showing it."""
    can_be_copied: bool
    """It cannot if a function imports one of the program's modules, or looks up a global by a string."""


def contents_of(root: object, home: str) -> Contents:
    """Digest the pickle of `root`, the source files behind it and the versions of its libraries."""
    pickler = _DigestPickler(home)
    digest = blake2b(pickler.dumps(root), digest_size=12)
    for module in sorted(pickler.modules):
        digest.update(source_of(module))
    for library in sorted({each.partition(".")[0] for each in pickler.libraries}):
        digest.update(str(getattr(sys.modules.get(library), "__version__", "")).encode())
    outside = pickler.impure.union(each for each in pickler.libraries if not _is_pure(each))
    return Contents(
        digest.hexdigest(), sorted(pickler.modules), min(outside, default=None), pickler.can_be_copied
    )


def pickled(root: object, home: str, digest: str) -> bytes:
    """Pickle `root`, whose digest is given, so that it can be loaded where its files are not."""
    return _CopyPickler(home, digest).dumps(root)


class _OwnCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """This pickles each module of the program by value, as it comes upon it."""

    def __init__(self, home: str) -> None:
        self._file, self._home = io.BytesIO(), home
        self._registrations = ExitStack()
        self.modules: set[str] = set()
        self.libraries: set[str] = set()
        super().__init__(self._file)

    def dumps(self, root: object) -> bytes:
        with self._registrations:
            self.dump(root)
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if hasattr(
            type(value), "cache_clear"
        ):  # it would go by its name, with what it computed from earlier data
            return functools.cache, (value.__wrapped__,)
        if isinstance(value, ModuleType):
            self._meet(value.__name__)
        elif isinstance(value, FunctionType | type):
            self._meet(value.__module__ or "")
        return super().reducer_override(value)

    def _meet(self, name: str) -> None:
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
    def __init__(self, home: str, digest: str) -> None:
        super().__init__(home)
        self._digest = digest
        self._named: dict[object, str] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which errors need
            return marshal.loads, (marshal.dumps(value),)
        if _is_numbas(value) and hasattr(
            value, "py_func"
        ):  # it would bring code that has earlier data compiled in
            return _compiled_helper, (self._name(value), value.py_func, *_numba_settings(value))
        reduced = super().reducer_override(value)
        if _is_class_by_value(value, reduced):
            # Under cloudpickle's own name for it, loading would overwrite the user's class with this copy's data.
            make, (*definition, _, extra), *state = reduced
            return make, (*definition, self._name(value), extra), *state
        return reduced

    def _name(self, value: object) -> str:
        return self._named.setdefault(value, f"{self._digest} {len(self._named)}")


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
            self._note_names(value)
            names = value.co_names, value.co_varnames
            return tuple, ((value.co_code, value.co_consts, value.co_exceptiontable, *names),)
        if _is_numbas(value) and hasattr(value, "__wrapped__"):
            return tuple, ((value.__wrapped__, str(_numba_settings(value))),)
        if isinstance(value, FunctionType | BuiltinFunctionType | type):
            self._meet(value.__module__ or "")
            self.impure |= {value.__name__} & (_READERS | _IMPURE_BUILTINS)
        reduced = super().reducer_override(value)
        if _is_class_by_value(value, reduced):
            make, (*definition, _, _), (members, _), *_ = reduced
            members.pop("__slotnames__", None)  # left by earlier pickling
            return make, tuple(definition), members
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            reduced[2][1].pop(
                "_cloudpickle_submodules", None
            )  # whichever parts of a library are loaded so far
        return reduced

    def _note_names(self, code: CodeType) -> None:
        self.impure |= _READERS.intersection(code.co_names)
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname == "LOAD_GLOBAL" and name in _IMPURE_BUILTINS | _REACHING_PAST_A_COPY:
                self.impure.add(name)
                self.can_be_copied &= name not in _REACHING_PAST_A_COPY
            elif instruction.opname == "IMPORT_NAME":
                self.libraries.add(name or "a relative import")
                self.can_be_copied &= self._is_library(name.partition(".")[0])

    def _is_library(self, package: str) -> bool:
        is_known = package in (*sys.stdlib_module_names, *_WAYCAIRN) or _is_installed(package)
        return is_known and package != self._home.partition(".")[0]


def _is_pure(library: str) -> bool:
    name = ".".join(part.strip("_") for part in library.split("."))  # `_operator` is the C half of `operator`
    return any(f"{name}.".startswith(f"{each}.") for each in _PURE)


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def _is_installed(package: str) -> bool:
    spec = find_spec(package) if package and package != "__main__" else None
    return bool(spec and "-packages" in (spec.origin or ""))


def _is_class_by_value(value: Any, reduced: Any) -> bool:
    return isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2


def _is_numbas(value: Any) -> bool:
    return str(type(value).__module__).startswith("numba.")


def _numba_settings(function: Any) -> tuple[list[Any] | None, dict[str, Any]]:
    """Give the signatures to which a user has bound a compiled function, if any, and its options."""
    is_bound = not getattr(function, "_can_compile", True)
    return list(function.nopython_signatures) if is_bound else None, getattr(function, "targetoptions", {})


def _compiled_helper(name: str, function: Any, signatures: Any, options: dict[str, Any]) -> Any:
    """Compile a user's own Numba function, once in each process for each state of its data."""
    import numba

    if name not in _compiled_helpers:
        _compiled_helpers[name] = numba.jit(signatures, **options)(function)
    return _compiled_helpers[name]
