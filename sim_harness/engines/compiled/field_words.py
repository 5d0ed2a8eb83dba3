"""A policy's fields in machine words, one each, in the order of their declaration. Its rows of Numbers follow."""

import struct
from enum import Enum
from typing import Any

import numpy as np
from numba import typeof, types

from agent_client.policies.state import State, fields_of, sizes_of

WORD = 8


def dtype_of(kind: type[State]) -> Any:
    fields = fields_of(kind).values()
    layout: Any = {
        "names": [field.name for field in fields],
        "formats": [field.kind if field.kind in (float, bool) else np.int64 for field in fields],
        "offsets": range(0, WORD * len(fields), WORD),
        "itemsize": WORD * len(fields),
    }
    return np.dtype(layout, align=True)


def record_of(kind: type[State]) -> Any:
    """As Numba would read `dtype_of`, but an enum stays one, so that `is` means what it does in Python."""
    members = []
    for index, field in enumerate(fields_of(kind).values()):
        # Numba tells records apart by their text, and two enums may share a name.
        title = str(id(field.kind)) if issubclass(field.kind, Enum) else None
        members.append((field.name, {"type": typeof(field.default), "offset": WORD * index, "title": title}))
    words = len(members)
    for name, size in sizes_of(kind).items():
        members.append(
            (name, {"type": types.NestedArray(types.int64, (size,)), "offset": WORD * words, "title": None})
        )
        words += size
    return types.Record(members, WORD * words, aligned=True)


def words_of(state: State) -> Any:
    fields = fields_of(type(state)).values()
    values = (getattr(state, field.name) for field in fields)
    codes = "".join("d" if field.kind is float else "q" for field in fields)
    packed = struct.pack(codes, *(value.value if isinstance(value, Enum) else value for value in values))
    return np.frombuffer(packed + bytes(WORD * sum(sizes_of(type(state)).values())), np.int64).copy()
