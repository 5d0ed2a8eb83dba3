"""A plan is a run's options, resolved against its maze. Bad input is found here, before anything is started."""

import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from typing_extensions import Self

from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError, printable
from node_daemon.protocol.site import MAX_NODES
from sim_harness.compiling.hot_loops import compile_hot_loops
from sim_harness.mazes.graph import round_length
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Layout, Maze, NodePlacement, loop_passages, place_nodes
from sim_harness.mazes.load import estimate_node_count, is_generator, load_maze, with_ends
from sim_harness.mazes.readers.networkx_graphs import from_networkx
from sim_harness.runs.changes import (
    Timetable,
    later_goal_cells,
    listed_changes,
    ways_to,
    with_regular_closures,
)
from sim_harness.runs.options import DEFAULT_LEGS, RunOptions
from sim_harness.runs.physics_scale import cell_size_m, check_physics_maze
from sim_harness.runs.policies import check_policy_options, fits_kernel, resolve_policy, wants_compiling
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.system.extras import needs_extra

_log = logging.getLogger(__name__)

FILLED_IN = ("start", "goal", "nodes", "robot_radius", "max_steps", "cell_size", "legs")
"""A plan takes the defaults of these options from the maze."""
BOARD_LIMIT = f"the limit of {MAX_NODES:,} boards"
_DAEMON_LIMIT = f"the limit of {MAX_NODES:,} daemons in a run; use --engine memory"
_MAX_KERNEL_BYTES = 4 * 2**30  # the kernel sets a byte aside for each robot at each node
_PHYSICS_ALLOWANCE = 2  # for turning and braking
_COVER_ALLOWANCE = 4  # times all passages: a robot may search them all, and then check them
_QUEUE_ALLOWANCE = 20  # steps per robot: bodies go in, and through each narrow place, one at a time


def log_notes(source: str, notes: Iterable[str], say: Callable[[str], object] = _log.warning) -> None:
    for note in notes:
        say(printable(f"note: {source}: {note}"))


def load_named_maze(options: RunOptions, graph: Any = None, needs_ends: bool = True) -> Maze:
    """Load the maze that the options name. A NetworkX `graph` is the maze itself, and `options.maze` its name."""
    if graph is not None:
        if options.loops or options.scenario or options.format:
            raise InputError("loops, scenario and format do not apply to a NetworkX graph")
        maze: Maze = from_networkx(graph)
    else:
        given: dict[str, Any] = {"starts": options.start, "goals": options.goal, "scenario": options.scenario}
        given |= {"seed": options.seed, "loops": options.loops, "kind": options.format}
        needs_goal = options.task != "cover" or bool(options.goal or options.scenario)
        maze = load_maze(options.maze, needs_ends=needs_ends and needs_goal, **given)
        if needs_goal:
            return maze
    if not needs_ends:
        return maze
    goal = options.goal
    if options.task == "cover" and not (goal or maze.goals):
        # Nobody will look for it, so it may be the start.
        goal = options.start[:1] or tuple(map(maze.place, maze.starts[:1]))
    return with_ends(maze, options.start, goal)


class Course(NamedTuple):
    """A course holds the passages that robots will follow, and says where the nodes stand on them."""

    maze: Maze
    placement: NodePlacement
    robot_radius: float = 0


def placement_of(maze: Maze, options: RunOptions) -> NodePlacement:
    is_wide = isinstance(maze, Grid) and (maze.wide or (maze.solid and options.robot_radius))
    return options.nodes or ("skeleton" if is_wide else "junctions")


def course_of(maze: Maze, options: RunOptions) -> Course:
    """Choose where nodes stand. For `skeleton`, thin a map to the centre lines along which the robot fits."""
    placement = placement_of(maze, options)
    if placement == "skeleton" and isinstance(maze, Grid) and maze.solid and not maze.thinned:
        with needs_extra("--nodes skeleton"):
            from sim_harness.mazes.clearance import with_default_robot
            from sim_harness.mazes.skeleton import thin
        radius = options.robot_radius
        if radius is None:
            maze, radius = with_default_robot(maze)
        return Course(thin(maze, radius), placement, radius)
    if options.robot_radius and not (isinstance(maze, Grid) and maze.thinned):
        raise InputError("--robot-radius applies to --nodes skeleton, on a map or an image")
    return Course(maze, placement)


def lay_out(options: RunOptions, maze: Maze | None, limit: str | None) -> tuple[Course, Layout]:
    """Place the nodes. If `limit` is given, refuse more than MAX_NODES in those words, as early as possible."""
    if limit and maze is None and is_generator(options.maze):
        likely = estimate_node_count(options.maze, options.loops, options.nodes or "junctions")
        if likely > 1.5 * MAX_NODES:
            raise InputError(f"{options.maze}: about {float(f'{likely:.2g}'):,.0f} nodes are past {limit}")
    place = _place_nodes_cached if maze else _place_nodes
    course, layout = place(maze or load_named_maze(options), options.nodes, options.robot_radius, bool(limit))
    if options.engine == "physics":
        check_physics_maze(course.maze)
    if limit and len(layout) > MAX_NODES:
        raise InputError(f"{options.maze}: its nodes are past {limit}")
    return course, layout


def _place_nodes(
    maze: Maze, nodes: NodePlacement | None, radius: float | None, is_limited: bool
) -> tuple[Course, Layout]:
    course = course_of(maze, RunOptions(nodes=nodes, robot_radius=radius))
    return course, place_nodes(course.maze, course.placement, MAX_NODES if is_limited else None)


_place_nodes_cached = lru_cache(maxsize=4)(_place_nodes)  # a study comes back to a maze for every seed


def shortest_for(robots: int, maze: Maze) -> float | None:
    """Return the shortest route's length from an entrance in use. Robots take them in turn, and may leave some."""
    if robots < len(maze.starts):
        maze = replace(maze, starts=maze.starts[:robots])
    return maze.shortest


def step_limit(options: RunOptions, maze: Maze) -> int:
    """Return the given limit, or else a generous one for this maze, swarm and engine."""
    if options.max_steps:
        return options.max_steps
    mean_passage = maze.total_length / max(maze.passages, 1) or 1
    least = 1000 * min(1, mean_passage)  # a graph's unit may be large
    cells = max(200 * (shortest_for(options.robots, maze) or 0), 4 * maze.total_length, least)
    if options.bodies:
        cells += _QUEUE_ALLOWANCE * options.robots
    if options.engine == "physics":
        cells *= _PHYSICS_ALLOWANCE
    if options.task == "cover":
        cells += _COVER_ALLOWANCE * maze.total_length
    steps_per_cell = 1 / (1 - options.speed_spread) + 2 * options.turn_time + options.visit_time  # at worst
    return math.ceil(cells * steps_per_cell) + (options.robots - 1) * options.release_interval


def _listed_timetable(options: RunOptions, course: Course, layout: Layout) -> Timetable:
    """Return the changes that the options list, on a layout that also has a node wherever the goal will be."""
    maze, changes = course.maze, []
    if options.changes:
        if later_goals := later_goal_cells(options.changes, maze):
            goals = tuple(dict.fromkeys([*maze.goals, *later_goals]))
            layout = place_nodes(replace(maze, goals=goals), course.placement)
            first_goals = frozenset(node for node in layout.goals if layout.cell[node] in maze.goals)
            layout = replace(layout, goals=first_goals)
        changes = listed_changes(options.changes, maze, layout)
    return Timetable(layout, changes)


def _first_shortest(options: RunOptions, maze: Maze, timetable: Timetable) -> float | None:
    """Return the length of the shortest route as it is at the first step at which there is one."""
    if not timetable.changes:
        return shortest_for(options.robots, maze)
    for period in timetable.periods:
        ways = ways_to(timetable.layout, period.goals, period.closed)
        if lengths := [ways[each][0] for each in timetable.layout.starts[: options.robots] if each in ways]:
            return round_length(min(lengths))
    return None


def _check_task(options: RunOptions, timetable: Timetable, shortest: float | None) -> None:
    starts = timetable.layout.starts[: options.robots]
    for period in timetable.periods if options.task == "ferry" else ():
        if not period.goals.isdisjoint(starts):
            cause = f", where --changes puts it at step {period.step:,}" if period.step else ""
            raise InputError(f"--task ferry: the goal may not be at a start{cause}")
    if options.change_every and not shortest:
        raise InputError("--change-every: it needs a route from the start to a goal, and this maze has none")


@dataclass(frozen=True)
class Plan:
    options: RunOptions
    """The options have their starts, goals, parameters and step limit filled in."""
    maze: Maze
    """With `skeleton`, only the centre lines are left of the maze."""
    placement: NodePlacement
    layout: Layout
    policy: Policy
    """This is the policy for the run's task."""
    max_steps: float
    snapshot: Snapshot | None
    """The compiled engine compiles this snapshot. It is None on any other engine."""
    timetable: Timetable
    shortest: float | None
    counts_bytes: bool
    """Nobody does if the compiled engine was asked for, whether or not that makes the run."""

    @classmethod
    def of(
        cls,
        options: RunOptions,
        maze: Maze | None = None,
        policy: Policy | Snapshot | None = None,
        boards: bool = False,
        may_compile: bool = True,
    ) -> Self:
        """Check and resolve the options. Give their `maze` and `policy` if at hand, and `boards` for real nodes.

        Unless it `may_compile`, a run for the compiled engine goes to `memory`.
        """
        given_snapshot = None
        if isinstance(policy, Snapshot):
            given_snapshot = policy
            policy = policy.shared_copy()
        policy = policy or resolve_policy(options.policy)
        params = policy.resolve_params(options.params)
        check_policy_options(policy, options)
        snapshot = None
        if may_compile and wants_compiling(policy, options):
            snapshot = given_snapshot or Snapshot.take(policy, options.policy)
            if maze is None:
                compile_hot_loops()  # before they make the maze

        limit = _DAEMON_LIMIT if options.engine == "daemons" else None
        (maze, placement, radius), layout = lay_out(options, maze, BOARD_LIMIT if boards else limit)
        if options.is_physical and not isinstance(maze, Grid):
            raise InputError("bodies, speeds, times and odometry errors need a maze of cells, not a graph")
        if options.faults.get("turned") and not isinstance(maze, Grid):
            raise InputError("--fault: turned needs a maze of cells, since a graph's exits have no bearings")
        if not snapshot and given_snapshot and not given_snapshot.is_built_in:
            policy = given_snapshot.policy()  # Python will run it, so it needs a copy of its own

        timetable = _listed_timetable(options, Course(maze, placement), layout)
        shortest = _first_shortest(options, maze, timetable)
        _check_task(options, timetable, shortest)
        max_steps: float = step_limit(options, maze)
        legs = None
        if options.task == "ferry":
            legs = options.legs or (None if options.max_steps else DEFAULT_LEGS)
        if legs and shortest:
            max_steps = min(round_length(legs * shortest), options.max_steps or 2**52)
        if options.change_every and shortest:
            interval, random = options.change_every * shortest, Random(f"changes {options.seed}")
            timetable = with_regular_closures(timetable, interval, max_steps * options.waves, random)
        if options.task == "cover":
            closures = [change for change in timetable.changes if change.verb != "goal"]
            timetable = Timetable(replace(timetable.layout, goals=frozenset()), closures)
        resolved = {
            "legs": legs,
            "start": tuple(map(maze.place, maze.starts)),
            "goal": tuple(map(maze.place, maze.goals)),
            "nodes": placement,
            "robot_radius": float(radius),
            "params": params,
            "max_steps": math.ceil(max_steps),
            "engine": "memory" if options.engine == "compiled" and not snapshot else options.engine,
        }
        if options.engine == "physics" and isinstance(maze, Grid):
            resolved["cell_size"] = cell_size_m(maze, options)
        counts_bytes = options.engine != "compiled"
        options, policy = options.model_copy(update=resolved), policy.for_task(options.task)
        return cls(
            options,
            maze,
            placement,
            timetable.layout,
            policy,
            max_steps,
            snapshot,
            timetable,
            shortest,
            counts_bytes,
        )

    @property
    def uses_kernel(self) -> bool:
        is_small_enough = len(self.layout) * self.options.robots <= _MAX_KERNEL_BYTES
        return bool(self.snapshot) and is_small_enough and fits_kernel(self.policy, self.options)

    @property
    def is_worth_running(self) -> bool:
        return self.shortest is not None or self.options.search_anyway or self.options.task == "cover"

    @property
    def notes(self) -> list[str]:
        """Return notes that tell the user how the maze was read, and which options come to nothing on it."""
        notes = list(self.maze.notes)
        if self.options.faults.get("blocked") and not loop_passages(self.layout):
            notes.append("the fault blocked closes only passages that lie on a loop, and this maze has none")
        if self.options.change_every and not self.timetable.changes:
            notes.append("--change-every closes nothing: the run is too short, or the route has no way round")
        last_step = self.max_steps * self.options.waves
        if late := sum(change.step > last_step for change in self.timetable.changes):
            notes.append(f"--changes: the run ends by step {last_step:,}, before {late:,} of the changes")
        if self.options.bodies and self.options.robot_radius and self.options.engine != "physics":
            notes.append(
                "a body fills one cell whatever the robot's radius, so wider robots would crowd more"
            )
        return notes

    def place(self, node: int) -> str:
        return self.maze.place(self.layout.cell[node])
