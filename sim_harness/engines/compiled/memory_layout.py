"""Compiled code keeps a policy's fields in 64-bit words: one each, in the order declared, and then its Numbers."""

import struct
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np
from numba import typeof, types

from agent_client.policies.interface import Policy
from agent_client.policies.state import State, fields_of, sizes_of
from node_daemon.protocol.messages import MAX_EXITS, MAX_MARK_VALUE
from node_daemon.protocol.trial import WHOLE_NODE

WORD = 8  # bytes
# The table `watch` has these rows, and a column for each word of a block. A word raises its ALARM unless its bits
# under MASK lie from LOW to LOW + SPAN.
MASK, LOW, SPAN, ALARM = range(4)
UNFIT_MARK, HAS_PRIVATE = 0x01, 0x80  # the alarms: a mark is out of range, a private field is not blank
_ALL_BITS = -1
# Without its sign, a float is ordered as its bits are, and infinity and NaN come last.
_FLOAT_MARK_RANGE = 2**63 - 1, 0, np.float64(MAX_MARK_VALUE).view(np.int64)
_INT_MARK_RANGE = _ALL_BITS, -MAX_MARK_VALUE, 2 * MAX_MARK_VALUE


def dtype_of(kind: type[State]) -> Any:
    """Return the NumPy type of a record with the class's fields."""
    fields = fields_of(kind).values()
    layout: Any = {
        "names": [field.name for field in fields],
        "formats": [field.kind if field.kind in (float, bool) else np.int64 for field in fields],
        "offsets": range(0, WORD * len(fields), WORD),
        "itemsize": WORD * len(fields),
    }
    return np.dtype(layout, align=True)


def record_of(kind: type[State], numbers_type: Any = types.NestedArray) -> Any:
    """Return the Numba type of such a record. An enum stays one, so that `is` means what it does in Python."""
    members = []
    for index, field in enumerate(fields_of(kind).values()):
        # Numba tells records apart by their text, and two enums may share a name.
        title = str(id(field.kind)) if issubclass(field.kind, Enum) else None
        members.append((field.name, {"type": typeof(field.default), "offset": WORD * index, "title": title}))
    words = len(members)
    for name, size in sizes_of(kind).items():
        numbers = numbers_type(types.int64, (size,))
        members.append((name, {"type": numbers, "offset": WORD * words, "title": None}))
        words += size
    return types.Record(members, WORD * words, aligned=True)


def words_of(state: State) -> Any:
    """Pack a state's values into an array of words. Its Numbers are all 0."""
    fields = fields_of(type(state)).values()
    values = (getattr(state, field.name) for field in fields)
    codes = "".join("d" if field.kind is float else "q" for field in fields)
    packed = struct.pack(codes, *(value.value if isinstance(value, Enum) else value for value in values))
    return np.frombuffer(packed + bytes(WORD * sum(sizes_of(type(state)).values())), np.int64).copy()


class FieldRecord(State):
    word: int = 0  # where the field lies in a block
    is_float: bool = False
    blank: int = 0  # the bits of its starting value


class BlockLayout:
    """A node's *block* has the words of the node's own fields, then its note, and then the words of each exit.

    The tables here are by rising word, for a node of the most exits. A smaller node uses their beginning.
    """

    def __init__(self, policy: Policy) -> None:
        blank_node, blank_exit = words_of(policy.node()), words_of(policy.exit())
        self.blank_carried = words_of(policy.carried())
        self.node_words, self.exit_words = len(blank_node), len(blank_exit)
        self.note = slice(len(fields_of(policy.node)), self.node_words)
        blank = self.blank_block = np.concatenate([blank_node, np.tile(blank_exit, MAX_EXITS)])
        self.names: dict[int, tuple[int, str]] = {}  # by word: the row or WHOLE_NODE, and the mark's name
        self.watch = np.zeros((ALARM + 1, len(blank)), np.int64)
        self._marks, private = [], []
        exit_marks = policy.exit_marks
        parts = [(WHOLE_NODE, 0, fields_of(policy.node), policy.node_marks)]
        for row in range(MAX_EXITS):
            parts.append((row, self.node_words + row * self.exit_words, fields_of(policy.exit), exit_marks))
        for row, first_word, fields, marks in parts:
            for word, field in enumerate(fields.values(), first_word):
                is_float = field.kind is float
                if field.name in marks:
                    self.names[word] = row, field.name
                    self._marks.append((word, is_float, int(blank[word])))
                    self.watch[:, word] = *(_FLOAT_MARK_RANGE if is_float else _INT_MARK_RANGE), UNFIT_MARK
                elif field.private:
                    private.append((word, is_float, blank[word]))
                    self.watch[:, word] = _ALL_BITS, blank[word], 0, HAS_PRIVATE
        self.marks: Any = np.array(self._marks, dtype_of(FieldRecord))
        self.private: Any = np.array(private, dtype_of(FieldRecord))

    def block_in(self, memory: Any, node: int, exits: range) -> Any:
        """Return the slice of the kernel's memory that is the block of the node with these exits."""
        start = node * self.node_words + exits.start * self.exit_words
        return memory[start : start + self.node_words + len(exits) * self.exit_words]

    def edited_marks(self, block: Any) -> Iterator[tuple[int, str, float]]:
        """Yield the row or WHOLE_NODE, the name and the value of each mark that is not at its starting value."""
        words, floats = block.tolist(), block.view(np.float64).tolist()
        for word, is_float, blank in self._marks:
            if word >= len(words):
                break
            if words[word] != blank:
                yield *self.names[word], floats[word] if is_float else words[word]


block_layout_of = lru_cache(maxsize=64)(BlockLayout)
