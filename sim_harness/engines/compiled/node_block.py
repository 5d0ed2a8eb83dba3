"""Where a policy's fields lie in the kernel's block of words for one node."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from agent_client.policies.interface import Policy
from agent_client.policies.state import fields_of
from node_daemon.protocol.messages import MAX_EXITS, MAX_MARK_VALUE
from node_daemon.protocol.trial import WHOLE_NODE
from sim_harness.engines.compiled import kernel
from sim_harness.engines.compiled.field_words import words_of

# Without its sign, a float is ordered as its bits are, and infinity and NaN come last.
_REAL_MARK = 2**63 - 1, 0, np.float64(MAX_MARK_VALUE).view(np.int64)
_WHOLE_MARK = -1, -MAX_MARK_VALUE, 2 * MAX_MARK_VALUE


class Block:
    def __init__(self, policy: Policy) -> None:
        self.blank_node, self.blank_exit = words_of(policy.node()), words_of(policy.exit())
        self.blank_carried = words_of(policy.carried())
        self.node_words, self.exit_words = len(self.blank_node), len(self.blank_exit)
        self.note = slice(len(fields_of(policy.node)), self.node_words)
        fields = {word: (WHOLE_NODE, each) for word, each in enumerate(fields_of(policy.node).values())}
        of_exits = ((row, each) for row in range(MAX_EXITS) for each in fields_of(policy.exit).values())
        fields |= enumerate(of_exits, self.node_words)
        self.names = {word: (row, field.name) for word, (row, field) in fields.items()}
        """Of each word outside the note, with its row or WHOLE_NODE."""
        blank = np.concatenate([self.blank_node, np.tile(self.blank_exit, MAX_EXITS)])
        table = np.array(
            [(word, each.kind is float, blank[word]) for word, (_, each) in fields.items()], kernel.FIELD
        )
        of_node, of_exit = policy.node_marks, policy.exit_marks
        self.marks = table[
            [name in (of_node if row == WHOLE_NODE else of_exit) for row, name in self.names.values()]
        ]
        self.private = table[[field.private for _, field in fields.values()]]
        self.watch = np.zeros((4, len(blank)), np.int64)
        for word, is_real, _ in self.marks:
            self.watch[:, word] = *(_REAL_MARK if is_real else _WHOLE_MARK), kernel.UNFIT_MARK
        for word, _, blank in self.private:
            self.watch[:, word] = -1, blank, 0, kernel.HAS_PRIVATE
        self._marks: list[tuple[int, int, int]] = self.marks.tolist()

    def of_node(self, memory: Any, node: int, exits: range) -> Any:
        start = node * self.node_words + exits.start * self.exit_words
        return memory[start : start + self.node_words + len(exits) * self.exit_words]

    def edited_marks(self, block: Any) -> Iterator[tuple[int, str, float]]:
        words, reals = block.tolist(), block.view(np.float64).tolist()
        for word, is_real, blank in self._marks:
            if word >= len(words):
                break
            if words[word] != blank:
                yield *self.names[word], reals[word] if is_real else words[word]


block_of = lru_cache(maxsize=64)(Block)
