"""Where the robots' own program runs in Python, as with bodies, it can still call the compiled rule.

The runner packs a view into machine words, lets the rule edit those, and unpacks them again. What the robot carries
stays packed from its first visit to its last.
"""

import struct
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from agent_client.policies.interface import Choice, Policy, Visit
from agent_client.policies.state import State, fields_of, sizes_of
from agent_client.policy_runner import PolicyRunner, View
from node_daemon.protocol.messages import MAX_EXITS
from sim_harness.engines.compiled.memory_layout import WORD, words_of
from sim_harness.engines.compiled.policy_compiler import (
    ONLY_CHOOSE,
    RULE_ERRORS,
    compile_policy,
    explain_failure,
)
from sim_harness.runs.policy_snapshot import Snapshot

_CODES: dict[type, str] = {float: "d", bool: "?7x"}  # any other field is a "q"
_GIVES_WAY_AT = WORD * list(fields_of(Visit)).index("gives_way")


class _Packing:
    """A packing copies the fields of one class of state to words, and back. Its Numbers are left to the caller."""

    def __init__(self, kind: type[State]) -> None:
        fields = fields_of(kind)
        self._names = tuple(fields)
        self._enums = [
            (index, each) for index, each in enumerate(fields.values()) if issubclass(each.kind, Enum)
        ]
        self._struct = struct.Struct("".join(_CODES.get(each.kind, "q") for each in fields.values()))
        self._values_of = (
            itemgetter(*fields) if len(fields) > 1 else lambda values: [values[each] for each in fields]
        )
        self.size = self._struct.size

    def pack(self, state: State, words: memoryview, offset: int) -> None:
        values = self._values_of(state.__dict__)
        if self._enums:
            values = list(values)
            for index, _ in self._enums:
                values[index] = values[index].value
        self._struct.pack_into(words, offset, *values)

    def unpack(self, state: State, words: memoryview, offset: int) -> None:
        values = state.__dict__
        values.update(zip(self._names, self._struct.unpack_from(words, offset), strict=True))
        for _, field in self._enums:
            values[field.name] = field.kind(values[field.name])


_packing_of = lru_cache(maxsize=256)(_Packing)


@lru_cache(maxsize=64)
def _blank_carried(policy: Policy) -> Any:
    return words_of(policy.carried())


class CompiledRunner(PolicyRunner):
    def __init__(self, snapshot: Snapshot, task: str, policy: Policy, params: Mapping[str, float]) -> None:
        """Run `policy`, which is the snapshot's rule for this task."""
        super().__init__(policy, params)
        self._name, self._rule = snapshot.name, compile_policy(snapshot, task)
        self._visit, self._exits, self._own = map(_packing_of, (Visit, policy.exit, policy.node))
        # The words of one view: the visit, the node, its note, and the exits.
        self._node_at = self._visit.size
        self._note_at = self._node_at + self._own.size
        self._exits_at = self._note_at + WORD * sum(sizes_of(policy.node).values())
        view_words = np.zeros((self._exits_at + MAX_EXITS * self._exits.size) // WORD, np.int64)
        self._arrays = view_words, _blank_carried(policy).copy(), words_of(self._params)
        self._view_at, self._carried_at, self._params_at = (each.ctypes.data for each in self._arrays)
        self._words = view_words.data.cast("B")

    def _new_carried(self) -> State:
        return State()  # nobody but the rule sees it

    def choose(self, view: View) -> Choice:
        if not view.exits:
            return super().choose(view)
        words = self._words
        self._visit.pack(view.visit, words, 0)
        self._own.pack(view.node, words, self._node_at)
        words[self._note_at : self._exits_at] = view.note_before
        for row, exit in enumerate(view.exits):
            self._exits.pack(exit, words, self._exits_at + row * self._exits.size)
        return self._ask(view, ONLY_CHOOSE)

    def commit(self, view: View, row: int, gives_way: bool) -> None:
        self._words[_GIVES_WAY_AT] = gives_way
        self._ask(view, row)

    def _ask(self, view: View, asked: int) -> Choice:
        """Call the rule, and unpack those parts of the view that it has changed."""
        words, size, at = self._words, self._exits.size, self._view_at
        end = self._exits_at + len(view.exits) * size
        before = words[:end].tobytes()
        places = (
            at,
            at + self._exits_at,
            len(view.exits),
            at + self._node_at,
            self._carried_at,
            self._params_at,
        )
        try:
            choice: Choice = self._rule(*places, asked)
        except RULE_ERRORS as error:
            raise explain_failure(self._name, error) from error
        after = words[:end].tobytes()
        if after[self._node_at : self._note_at] != before[self._node_at : self._note_at]:
            self._own.unpack(view.node, words, self._node_at)
        for exit, start in zip(view.exits, range(self._exits_at, end, size), strict=True):
            if after[start : start + size] != before[start : start + size]:
                self._exits.unpack(exit, words, start)
        return choice

    def _note_after(self, view: View) -> bytes:
        return bytes(self._words[self._note_at : self._exits_at]) if view.exits else view.note_before
