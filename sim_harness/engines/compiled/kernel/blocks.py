"""The kernel reads and writes the nodes' memory here.

No message is sent. Each node has a block of machine words in `memory` (memory_layout.py), which the policy edits in
place through memory addresses. The block also has slots for *private* fields, which are one robot's own notes on that
node. Those slots are blank between visits: the visitor's values are swapped in before the policy runs, and out after.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit

from agent_client.policies.interface import NO_GOAL, NONE, REST, Choice
from node_daemon.protocol.trial import add_visit
from sim_harness.engines.compiled import memory_layout
from sim_harness.engines.compiled.memory_layout import ALARM, LOW, MASK, SPAN, WORD
from sim_harness.engines.compiled.tables import Exits, KernelSettings, Node, Nodes, Words

Fields = Sequence[memory_layout.FieldRecord]
Rule = Callable[[int, int, int, int, int, int], Choice]
Addresses = tuple[int, int, int]  # of the visit, of `memory` and of the robots' states

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[int], int], np.uint64)  # Numba need not test such an index for being negative
jitted_add_visit = njit(add_visit, inline="always")


class Span(NamedTuple):
    """A span tells where a node's exits lie in their table, and where its block lies in `memory`."""

    first_exit: int
    degree: int
    start: int
    size: int


def span_of(nodes: Nodes, here: int, settings: KernelSettings) -> Span:
    first_exit = nodes[unsigned(here)].first_exit
    degree = nodes[unsigned(here + 1)].first_exit - first_exit
    start = here * settings.node_words + first_exit * settings.exit_words
    return Span(first_exit, degree, start, settings.node_words + degree * settings.exit_words)


def blank_memory(memory: Words, nodes: Nodes, blank_node: Words, blank_exit: Words) -> None:
    word = 0
    for here in range(len(nodes) - 1):
        for value in blank_node:
            memory[unsigned(word)] = value
            word += 1
        for _ in range(nodes[here + 1].first_exit - nodes[here].first_exit):
            for value in blank_exit:
                memory[unsigned(word)] = value
                word += 1


def fill_exits(memory: Words, exits: Exits, span: Span, last_row: int, settings: KernelSettings) -> None:
    """Count the robot's return, and copy N, γ and the labels into the block. The policy cannot change the originals."""
    if last_row != NONE:
        exit = exits[unsigned(span.first_exit + last_row)]
        exit.n, exit.gamma = jitted_add_visit(exit.n, exit.gamma, -1, 0)
    word = span.start + settings.node_words
    exit_words, has_labels = settings.exit_words, settings.has_labels
    for row in range(span.degree):
        exit = exits[unsigned(span.first_exit + row)]
        memory[unsigned(word)], memory[unsigned(word + 1)] = exit.n, exit.gamma
        if has_labels:
            memory[unsigned(word + 2)] = exit.label
        word += exit_words


def swap_private(saved: dict[int, Words], key: int, memory: Words, span: Span, private: Fields) -> None:
    """Exchange the block's private words with those saved under `key`, which are blank at first."""
    own = saved.get(key)
    if own is None:
        own = saved[key] = np.array([each.blank for each in private[: span.size] if each.word < span.size])
    for index in range(len(own)):
        word = unsigned(span.start + private[index].word)
        own[index], memory[word] = memory[word], own[index]


def copy_block(copy: Words, memory: Words, span: Span) -> None:
    for word in range(span.size):
        copy[word] = memory[span.start + word]


def call_rule(
    rule: Rule, bases: Addresses, number: int, node: Node, span: Span, sizes: KernelSettings
) -> Choice:
    """Let the policy decide for the robot of this number, and return its row and its reason."""
    if span.degree == 0:
        return (REST, "at the goal") if node.is_goal else (NO_GOAL, "walled in")
    visit_at, memory_at, states_at = bases
    node_at = memory_at + WORD * span.start
    exits_at = node_at + WORD * sizes.node_words
    carried_at = states_at + WORD * number * sizes.state_words
    params_at = carried_at + WORD * sizes.carried_words
    return rule(visit_at, exits_at, span.degree, node_at, carried_at, params_at)


def alarms_of(memory: Words, span: Span, watch: Words) -> int:
    """Return the bits UNFIT_MARK, if a mark is out of range, and HAS_PRIVATE, if a private word is not blank."""
    alarms = 0
    for word in range(span.size):  # without branches, the processor takes many words at once
        excess = (memory[unsigned(span.start + word)] & watch[MASK, word]) - watch[LOW, word]
        is_outside = unsigned(excess) > unsigned(watch[SPAN, word])
        alarms |= watch[ALARM, word] & -int(is_outside)  # -1 has all bits set
    return alarms
