"""The kernel reads and writes the nodes' memory here.

No message is sent. Each node has a block of machine words in `memory` (memory_layout.py), which the policy edits in
place through memory addresses. The block also has slots for *private* fields, which are one robot's own notes on that
node. Those slots are blank between visits: the visitor's values are swapped in before the policy runs, and out after.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit

from agent_client.policies.interface import NO_GOAL, REST, Choice
from node_daemon.protocol.trial import add_visit
from sim_harness.engines.compiled.memory_layout import ALARM, LOW, MASK, SPAN, WORD
from sim_harness.engines.compiled.policy_compiler import CHOOSE_AND_COMMIT
from sim_harness.engines.compiled.tables import Node, SavedPrivate, World

Rule = Callable[[int, int, int, int, int, int, int], Choice]

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[int], int], np.uint64)  # Numba need not test such an index for being negative
_add_visit = njit(add_visit, inline="always")


class Span(NamedTuple):
    """A span tells where a node's exits lie in their table, and where its block lies in `memory`."""

    first_exit: int
    degree: int
    start: int
    size: int


def span_of(world: World, here: int) -> Span:
    sizes = world.settings
    first_exit = world.nodes[unsigned(here)].first_exit
    degree = world.nodes[unsigned(here + 1)].first_exit - first_exit
    start = here * sizes.node_words + first_exit * sizes.exit_words
    return Span(first_exit, degree, start, sizes.node_words + degree * sizes.exit_words)


def first_word_of(world: World, span: Span, row: int) -> int:
    """Return where in `memory` the words of one of the node's exits begin."""
    return span.start + world.settings.node_words + row * world.settings.exit_words


def blank_block(world: World, span: Span) -> None:
    memory, blank = world.scratch.memory, world.policy.blank_block
    for word in range(span.size):
        memory[unsigned(span.start + word)] = blank[word]


def wipe(world: World, span: Span) -> None:
    blank_block(world, span)
    for exit in world.exits[span.first_exit : span.first_exit + span.degree]:
        exit.n = exit.gamma = 0


def count_visit(world: World, span: Span, row: int, r: int, e: int) -> None:
    exit = world.exits[unsigned(span.first_exit + row)]
    exit.n, exit.gamma = _add_visit(exit.n, exit.gamma, r, e)


def show_counts(world: World, span: Span) -> None:
    """Copy N, γ and the labels into the block, so that the policy cannot change the originals."""
    memory = world.scratch.memory
    for row in range(span.degree):
        exit, word = world.exits[unsigned(span.first_exit + row)], first_word_of(world, span, row)
        memory[unsigned(word)] = exit.n
        memory[unsigned(word + 1)] = exit.gamma
        if world.settings.has_labels:
            memory[unsigned(word + 2)] = exit.label


def swap_private(world: World, saved: SavedPrivate, number: int, span: Span) -> None:
    """Exchange the block's private words with those that are saved for this robot there, which are blank at first."""
    memory, private = world.scratch.memory, world.policy.private
    key = world.robots[number].node * len(world.robots) + number
    own = saved.get(key)
    if own is None:
        own = saved[key] = np.array([each.blank for each in private[: span.size] if each.word < span.size])
    for index in range(len(own)):
        word = unsigned(span.start + private[index].word)
        own[index], memory[word] = memory[word], own[index]


def call_rule(world: World, rule: Rule, number: int, node: Node, span: Span, degree: int) -> Choice:
    """Let the policy choose among the block's first `degree` exits for the robot of this number."""
    if degree == 0:
        return (REST, "at the goal") if node.is_goal else (NO_GOAL, "walled in")
    scratch, sizes = world.scratch, world.settings
    node_at = signed(scratch.memory.ctypes.data) + WORD * span.start
    exits_at = node_at + WORD * sizes.node_words
    carried_at = signed(scratch.states.ctypes.data) + WORD * number * sizes.state_words
    params_at = carried_at + WORD * sizes.carried_words
    visit_at = signed(scratch.visit.ctypes.data)
    return rule(visit_at, exits_at, degree, node_at, carried_at, params_at, CHOOSE_AND_COMMIT)


def alarms_of(world: World, span: Span) -> int:
    """Return the bits UNFIT_MARK, if a mark is out of range, and HAS_PRIVATE, if a private word is not blank."""
    if not (len(world.policy.marks) or len(world.policy.private)):
        return 0
    memory, watch = world.scratch.memory, world.policy.watch
    alarms = 0
    for word in range(span.size):  # without branches, the processor takes many words at once
        excess = (memory[unsigned(span.start + word)] & watch[MASK, word]) - watch[LOW, word]
        is_outside = unsigned(excess) > unsigned(watch[SPAN, word])
        alarms |= watch[ALARM, word] & -int(is_outside)  # -1 has all bits set
    return alarms
