"""Runs laid out as the kernel's tables, and those read back as tallies.

A call of the kernel costs as much as a small run, so many runs share one.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from agent_client.policies.interface import NONE
from node_daemon.protocol.codec import compact
from node_daemon.protocol.errors import InputError
from sim_harness.engines.compiled import kernel
from sim_harness.engines.compiled.field_words import words_of
from sim_harness.engines.compiled.node_block import block_of
from sim_harness.engines.compiled.policy_compiler import compile_policy
from sim_harness.mazes.layout import Layout, eui64_number
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, Wave
from sim_harness.system.interrupts import held_back
from sim_harness.world.random_streams import stream_seed

_VISITS_PER_CALL, _LOGGED_PER_CALL = 2_000_000, 20_000
_SMALL_SWARM = 100


class Heat(NamedTuple):
    """One of the runs that differ only by their seed, and by the maze that it makes."""

    seed: int
    layout: Layout
    max_steps: int
    tally: Tally


class CompiledSwarms:
    def __init__(self, plan: Plan, heats: Sequence[Heat]) -> None:
        self._plan, self._heats, self._block = plan, heats, block_of(plan.policy)
        node_counts = np.array([len(heat.layout.first_exit) for heat in heats])
        exit_counts = np.array([len(heat.layout.target) for heat in heats])
        self._first_node, self._first_exit = (each.cumsum() - each for each in (node_counts, exit_counts))
        self._run_of_exit = np.arange(len(heats), dtype=np.int32).repeat(exit_counts)
        self._lay_out([heat.layout for heat in heats])
        numbers = np.arange(len(self.nodes)) - self._first_node.repeat(node_counts)
        self.nodes["eui64"] = eui64_number(numbers.astype(np.uint64))
        self._line_up(node_counts)
        self._most_nodes, block = node_counts.max(), self._block
        words = (node_counts - 1) * block.node_words + exit_counts * block.exit_words
        self.memory = np.empty(words.max(), np.int64)

    def _lay_out(self, layouts: list[Layout]) -> None:
        def joined(name: str) -> Any:
            if all(each is layouts[0] for each in layouts):
                return np.tile(getattr(layouts[0], name), len(layouts))
            return np.concatenate([np.asarray(getattr(each, name)) for each in layouts])

        first_exit, target, back = joined("first_exit"), joined("target"), joined("back")
        self.nodes, self.exits = np.zeros(len(first_exit), kernel.NODE), np.zeros(len(target), kernel.EXIT)
        self.nodes["first_exit"] = first_exit
        firsts = zip(self._first_node.tolist(), layouts, strict=True)
        self.nodes["is_goal"][[first + goal for first, layout in firsts for goal in layout.goals]] = 1
        self.exits["target"], self.exits["length"], self.exits["label"] = (
            target,
            joined("length"),
            joined("label"),
        )
        self.exits["entry"] = back - first_exit[target + self._first_node[self._run_of_exit]]
        self._back = back + self._first_exit[self._run_of_exit]

    def _line_up(self, node_counts: Any) -> None:
        options, heats = self._plan.options, self._heats
        waves = self._waves = np.zeros((len(heats), options.waves), kernel.WAVE)
        waves["first_node"], waves["end_node"] = self._first_node[:, None], node_counts.cumsum()[:, None]
        waves["first_exit"], waves["first_robot"] = (
            self._first_exit[:, None],
            np.arange(options.waves) * options.robots,
        )
        waves["max_steps"], waves["first_arrival"] = [[heat.max_steps] for heat in heats], -1
        robots = self._robots = np.zeros((*waves.shape, options.robots), kernel.ROBOT)
        count = options.waves * options.robots
        robots["node"], robots["entry"] = np.resize(heats[0].layout.starts, robots.shape[1:]), NONE
        first_draws = _kept_draws if count <= _SMALL_SWARM else _first_draws
        draws = b"".join(first_draws(heat.seed, count) for heat in heats)
        robots["draws"] = np.frombuffer(draws, ">i8").reshape(robots.shape)

    def run(self, take_logs: Callable[..., None] | None = None) -> None:
        """The tallies are brought up to date now and then, for another thread to show."""
        plan, options, block = self._plan, self._plan.options, self._block
        rule, state = compile_policy(plan.snapshot), words_of(plan.policy.params(**options.params))
        state = np.concatenate([block.blank_carried, state])
        sizes = options.swarm_size, len(block.blank_carried), block.note.stop - block.note.start
        pace = _LOGGED_PER_CALL if take_logs else _VISITS_PER_CALL, bool(take_logs), options.release_interval
        settings = np.array([(*sizes, plan.policy.has_labels, *pace)], kernel.SETTINGS)
        tables = self._waves.ravel(), self.nodes, self.exits, self._robots.reshape(-1, options.robots)
        given = (block.blank_node, block.blank_exit, state), (block.marks, block.private, block.watch)
        scratch = (
            *(self.memory, np.zeros(1, kernel.VISIT), np.empty(options.robots)),
            *(
                np.empty((options.robots, len(state)), np.int64),
                np.zeros((self._most_nodes, options.robots), np.uint8),
            ),
        )
        with held_back():
            private, over = kernel.new_private(), False
        while not over:
            try:
                with held_back():
                    over, logs = kernel.advance(rule, settings, tables, *given, scratch, private)
            except (ValueError, IndexError, ZeroDivisionError) as error:
                raise InputError(
                    f"the policy {options.policy} failed when compiled: {error}; --engine memory shows the line"
                ) from error
            if take_logs:
                take_logs(*logs)
            self._count()
        self._count_coverage()

    def _count(self) -> None:
        waves, robots, visits = self._waves, self._robots, self.nodes["visits"]
        has_stopped = robots["ending"] < 0
        is_home = has_stopped & (self.nodes["is_goal"][robots["node"] + self._first_node[:, None, None]] > 0)
        of_waves = (
            *(waves["stage"], waves["released"], waves["first_arrival"], is_home.all(axis=2), is_home),
            *(robots["step"] - waves["released"][..., None], robots["distance"]),
        )
        of_runs = (
            *(
                np.add.reduceat(visits, self._first_node),
                np.add.reduceat(visits > 0, self._first_node, dtype=int),
            ),
            *((has_stopped & ~is_home).sum(axis=(1, 2)), robots["step"].max(axis=(1, 2))),
        )
        each_wave = zip(
            *(each.reshape(waves.size, *each.shape[2:]).tolist() for each in of_waves), strict=True
        )
        for heat, *counts in zip(self._heats, *(each.tolist() for each in of_runs), strict=True):
            tally, begun, distance = heat.tally, [], 0.0
            for _ in range(waves.shape[1]):
                stage, released, touched, are_home, homes, steps, distances = next(each_wave)
                if stage != kernel.WAITING:
                    rested = dict(enumerate(steps) if are_home else compress(enumerate(steps), homes))
                    begun.append(Wave(released, touched - released if touched >= 0 else None, rested))
                    distance += math.fsum(distances)
            tally.visits, tally.node_count, tally.gave_up, step = counts
            tally.waves, tally.distance, tally.step = begun, distance, compact(step)

    def _count_coverage(self) -> None:
        walked, length = self.exits["walked"] > 0, self.exits["length"]
        covered, total = (
            np.bincount(self._run_of_exit, weights, len(self._heats)).tolist()
            for weights in (length * (walked | walked[self._back]), length)
        )
        for heat, part, whole in zip(self._heats, covered, total, strict=True):
            heat.tally.coverage = part / (whole or 1)


def _first_draws(seed: int, robots: int) -> bytes:
    return b"".join([stream_seed(seed, "robot", number).to_bytes(8) for number in range(robots)])


_kept_draws = lru_cache(maxsize=2**15)(_first_draws)  # a study has the same seeds for each maze
