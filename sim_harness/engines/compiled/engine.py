"""The engine lays runs out as the kernel's tables, calls the kernel, and reads the tables back as tallies.

A call of the kernel costs as much as a small run, so many runs share one. For the same reason, the tables are filled
and read a whole column at a time.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from agent_client.policies.interface import NONE, TASKS, Visit
from node_daemon.protocol.codec import compact
from node_daemon.protocol.messages import MAX_EXITS
from sim_harness.engines.compiled import tables
from sim_harness.engines.compiled.kernel.loading import load_kernel
from sim_harness.engines.compiled.kernel.log import Log
from sim_harness.engines.compiled.memory_layout import block_layout_of, dtype_of, words_of
from sim_harness.engines.compiled.policy_compiler import RULE_ERRORS, compile_policy, explain_failure
from sim_harness.faults.schedule import FaultSchedule
from sim_harness.mazes.graph import round_length
from sim_harness.mazes.layout import Layout, eui64_number
from sim_harness.runs.changes import Timetable
from sim_harness.runs.events import EventSink
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, Wave, measure_task
from sim_harness.system.interrupts import deferred_interrupts
from sim_harness.world.random_streams import stream_seed

_VISITS_PER_CALL, _LOGGED_PER_CALL = 2_000_000, 20_000
_MOST_CACHED_ROBOTS = 100


class BatchRun(NamedTuple):
    """This is one of a batch of runs that differ only by their seed, and by the maze that it makes."""

    seed: int
    layout: Layout
    max_steps: float
    tally: Tally
    plan: Plan | None = None
    """The run's own plan is needed unless it is a plain search without faults."""
    faults: FaultSchedule | None = None

    @classmethod
    def of(cls, plan: Plan, tally: Tally, log: EventSink | None = None) -> "BatchRun":
        faults = FaultSchedule(plan, log) if plan.options.faults else None
        return cls(plan.options.seed, plan.layout, plan.max_steps, tally, plan, faults)


class CompiledBatch:
    """This makes a batch of runs of one plan on the compiled engine, and fills in the tally of each."""

    def __init__(self, plan: Plan, runs: Sequence[BatchRun]) -> None:
        self._plan, self._runs = plan, runs
        block = self._block = block_layout_of(plan.policy)
        node_counts = self._node_counts = np.array([len(run.layout.first_exit) for run in runs])
        exit_counts = np.array([len(run.layout.target) for run in runs])
        self._node_offsets = node_counts.cumsum() - node_counts
        self._exit_offsets = exit_counts.cumsum() - exit_counts
        self._run_of_exit = np.arange(len(runs), dtype=np.int32).repeat(exit_counts)
        self._fill_nodes_and_exits([run.layout for run in runs])
        self._fill_waves_and_robots()
        self._fill_changes()
        self._fill_faults()
        words = (node_counts - 1) * block.node_words + exit_counts * block.exit_words
        self.memory = np.empty(words.max(), np.int64)

    def _fill_nodes_and_exits(self, layouts: list[Layout]) -> None:
        """Join the layouts into one table of nodes and one of exits, whose numbers still count within each run."""

        def joined(name: str) -> Any:
            if all(each is layouts[0] for each in layouts):
                return np.tile(getattr(layouts[0], name), len(layouts))
            return np.concatenate([np.asarray(getattr(each, name)) for each in layouts])

        first_exit, target, back = joined("first_exit"), joined("target"), joined("back")
        self.nodes: Any = np.zeros(len(first_exit), dtype_of(tables.Node))
        self.nodes["first_exit"] = first_exit
        firsts = zip(self._node_offsets.tolist(), layouts, strict=True)
        self.nodes["is_goal"][[first + goal for first, layout in firsts for goal in layout.goals]] = True
        numbers = np.arange(len(self.nodes)) - self._node_offsets.repeat(self._node_counts)
        self.nodes["eui64"] = eui64_number(numbers.astype(np.uint64))
        self.exits: Any = np.zeros(len(target), dtype_of(tables.Exit))
        self.exits["target"], self.exits["walked_at"] = target, tables.NEVER
        self.exits["length"], self.exits["label"] = joined("length"), joined("label")
        self.exits["entry"] = back - first_exit[target + self._node_offsets[self._run_of_exit]]
        self._back_in_batch = back + self._exit_offsets[self._run_of_exit]

    def _fill_waves_and_robots(self) -> None:
        """Make the table of waves, by run and wave, and that of robots, by run, wave and robot."""
        options, runs = self._plan.options, self._runs
        self._waves: Any = np.zeros((len(runs), options.waves), dtype_of(tables.WaveState))
        self._waves["first_node"] = self._node_offsets[:, None]
        self._waves["end_node"] = self._node_counts.cumsum()[:, None]
        self._waves["first_exit"] = self._exit_offsets[:, None]
        self._waves["first_robot"] = np.arange(options.waves) * options.robots
        self._waves["max_steps"] = [[run.max_steps] for run in runs]
        self._waves["first_arrival"] = -1
        self.robots: Any = np.zeros((*self._waves.shape, options.robots), dtype_of(tables.RobotState))
        self.robots["node"] = np.resize(runs[0].layout.starts, (options.waves, options.robots))
        self.robots["home"] = self.robots["node"]
        self.robots["entry"], self.robots["arrival"] = NONE, -1
        count = options.waves * options.robots
        seeds_of = _cached_robot_seeds if count <= _MOST_CACHED_ROBOTS else _robot_seeds
        seeds = b"".join(seeds_of(run.seed, count) for run in runs)
        self.robots["random_state"] = np.frombuffer(seeds, ">i8").reshape(self.robots.shape)

    def _fill_changes(self) -> None:
        """Make the table of changes. Its first record never comes, and serves all runs that have none."""
        never = tables.NEVER, 0, NONE, False
        records: list[tuple[float, int, int, bool]] = [never]
        for index, run in enumerate(self._runs):
            if run.plan and run.plan.timetable.changes:
                self._waves["next_change"][index] = len(records)
                records += [*_change_records(run.plan.timetable), never]
        self._changes: Any = np.array(records, dtype_of(tables.Change))

    def _fill_faults(self) -> None:
        """Make the tables of wipes and obstacles, and tell each robot when it will be lost."""
        has_faults = bool(self._plan.options.faults)
        self.wipes: Any = np.zeros(len(self.nodes) * has_faults, dtype_of(tables.Wipe))
        self._obstacles: Any = np.zeros(len(self.exits) * has_faults, dtype_of(tables.Obstacle))
        self.wipes["step"] = self._obstacles["step"] = self.robots["lost_at"] = tables.NEVER
        for index, run in enumerate(self._runs if has_faults else ()):
            assert run.faults
            for node, step in run.faults.wipes.items():
                self.wipes["step"][self._node_offsets[index] + node] = step
            for exit, closure in run.faults.closures.items():
                self._obstacles[self._exit_offsets[index] + exit] = tuple(closure)
            for robot, step in run.faults.losses.items():
                self.robots["lost_at"][index].flat[robot] = step

    def run(self, take_log: Callable[[Log], None] | None = None) -> None:
        """Make all the runs. The tallies are brought up to date now and then, for another thread to show."""
        assert self._plan.snapshot
        rule = compile_policy(self._plan.snapshot, self._plan.options.task)
        kernel = load_kernel()
        arguments = self._kernel_arguments(is_logging=take_log is not None)
        with deferred_interrupts():
            saved_private = kernel.new_saved_private()
        is_over = False
        while not is_over:
            try:
                with deferred_interrupts():
                    is_over, log = kernel.advance(rule, *arguments, saved_private)
            except RULE_ERRORS as error:
                raise explain_failure(self._plan.options.policy, error) from error
            if take_log:
                take_log(log)
            self._update_tallies()
        self._count_coverage()
        if self._plan.options.faults:
            self._count_faults()
        if self._plan.options.task != "search":
            self._measure_tasks()

    def _kernel_arguments(self, is_logging: bool) -> tuple[Any, ...]:
        """Return what `kernel.advance` takes after the rule: the settings and its three tuples of tables."""
        policy, options, block = self._plan.policy, self._plan.options, self._block
        state = np.concatenate([block.blank_carried, words_of(policy.params(**options.params))])
        settings = tables.KernelSettings(
            swarm_size=options.swarm_size,
            task=TASKS[options.task].value,
            release_interval=float(options.release_interval),
            visits_per_call=_LOGGED_PER_CALL if is_logging else _VISITS_PER_CALL,
            is_logging=is_logging,
            has_labels=policy.has_labels,
            has_faults=bool(options.faults),
            node_words=block.node_words,
            note_words=block.note.stop - block.note.start,
            exit_words=block.exit_words,
            carried_words=len(block.blank_carried),
            state_words=len(state),
        )
        scratch = tables.Scratch(
            self.memory,
            before=np.empty(block.watch.shape[1], np.int64),
            seen_rows=np.empty(MAX_EXITS, np.int64),
            visit=np.zeros(1, dtype_of(Visit)),
            due=np.empty(options.robots),
            states=np.empty((options.robots, len(state)), np.int64),
            left_by=np.zeros((self._node_counts.max(), options.robots), np.uint8),
        )
        robots = self.robots.reshape(-1, options.robots)
        batch = tables.Batch(
            self._waves.ravel(), self.nodes, self.exits, self.wipes, self._obstacles, self._changes, robots
        )
        fixed = tables.PolicyTables(block.blank_block, state, block.marks, block.private, block.watch)
        return settings, batch, fixed, scratch

    def _update_tallies(self) -> None:
        """Read each run's counts, and the arrivals of each wave that has begun, into the run's tally."""
        waves, robots = self._waves, self.robots
        is_lost = robots["ending"] == tables.LOST
        has_stopped = (robots["ending"] < 0) & ~is_lost
        has_arrived = robots["arrival"] >= 0
        visits = np.add.reduceat(self.nodes["visits"], self._node_offsets).tolist()
        node_counts = np.add.reduceat(self.nodes["visits"] > 0, self._node_offsets, dtype=int).tolist()
        gave_up = (has_stopped & ~has_arrived).sum(axis=(1, 2)).tolist()
        steps = robots["step"].max(axis=(1, 2)).tolist()
        for index, tally in enumerate(run.tally for run in self._runs):
            tally.visits, tally.node_count = visits[index], node_counts[index]
            tally.gave_up, tally.step = gave_up[index], compact(steps[index])

        has_begun = waves["stage"] != tables.WAITING
        columns = (
            has_begun.nonzero()[0],
            waves["released"][has_begun],
            waves["first_arrival"][has_begun],
            (robots["arrival"] - waves["released"][..., None])[has_begun],
            has_arrived[has_begun],
            robots["distance"][has_begun],
            is_lost.sum(axis=2)[has_begun],
        )
        begun: list[list[Wave]] = [[] for _ in self._runs]
        totals = [0.0] * len(self._runs)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for index, released, first, stops, arrived, distances, lost in rows:
            rested = dict(compress(enumerate(stops), arrived))
            begun[index].append(Wave(released, first - released if first >= 0 else None, rested, lost))
            totals[index] += math.fsum(distances)
        for run, run_waves, total in zip(self._runs, begun, totals, strict=True):
            run.tally.waves, run.tally.distance = run_waves, total

    @property
    def last_visits(self) -> list[float]:
        """Return the step of each run's last visit."""
        return list(self._waves["last_visit"].max(axis=1).tolist())

    def _count_faults(self) -> None:
        for run, last_visit in zip(self._runs, self.last_visits, strict=True):
            assert run.faults
            run.faults.strike_due(last_visit)
            run.tally.struck = dict(run.faults.struck)
            if "lost-robots" in run.tally.struck:
                run.tally.struck["lost-robots"] = sum(wave.lost for wave in run.tally.waves)

    def _count_coverage(self) -> None:
        """Set each run's coverage: the share of its passages, by length, that were walked from either end."""
        is_walked, length = self.exits["walked_at"] < tables.NEVER, self.exits["length"]
        walked_length = length * (is_walked | is_walked[self._back_in_batch])
        covered = np.bincount(self._run_of_exit, walked_length, len(self._runs)).tolist()
        total = np.bincount(self._run_of_exit, length, len(self._runs)).tolist()
        for run, part, whole in zip(self._runs, covered, total, strict=True):
            run.tally.coverage = part / (whole or 1)

    def _measure_tasks(self) -> None:
        for run, (robots,), first_exit in zip(self._runs, self.robots, self._exit_offsets, strict=True):
            assert run.plan
            run.tally.legs = int(robots["legs"].sum())
            latest = enumerate(map(round_length, robots["latest_leg"].tolist()))
            run.tally.last_legs = dict(compress(latest, robots["legs"]))
            walked_at = self.exits["walked_at"][first_exit : first_exit + len(run.layout.target)]
            timetable = run.faults.with_closures(run.plan.timetable) if run.faults else run.plan.timetable
            measure_task(run.plan, run.tally, timetable, dict(enumerate(walked_at.tolist())))


def _change_records(timetable: Timetable) -> Iterator[tuple[float, int, int, bool]]:
    """Yield the rows of `tables.Change` that lead from each period to the next."""
    layout = timetable.layout
    for before, period in pairwise([Timetable(layout).at(0), *timetable.periods]):
        for node in before.goals ^ period.goals:
            yield period.step, node, NONE, node in period.goals
        for exit in sorted(before.closed ^ period.closed):
            yield period.step, layout.origin(exit), exit, exit in period.closed


def _robot_seeds(seed: int, robots: int) -> bytes:
    """Return the first state of each robot's random stream, as 8 big-endian bytes."""
    return b"".join([stream_seed(seed, "robot", number).to_bytes(8, "big") for number in range(robots)])


_cached_robot_seeds = lru_cache(maxsize=2**15)(_robot_seeds)  # a study has the same seeds for each maze
