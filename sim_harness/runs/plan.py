"""Options resolved against a maze. Bad input is found here, before anything starts or is written."""

import math
from dataclasses import dataclass
from typing import Any, Self

from agent_client.catalog import find_policy
from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError
from sim_harness.extras import needs
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.site import Maze, NodePlacement, Site, place_nodes
from sim_harness.mazes.skeleton import thin
from sim_harness.runs.options import MAX_DAEMONS, RunOptions

_MAX_COMPILED_MEMOS = 4 * 2**30  # it sets a byte aside for each robot at each node
_QUEUE_ALLOWANCE = 20  # steps per robot: bodies go in, and through each narrow place, one at a time


def resolve_policy(name: str) -> Policy | None:
    return None if name == "radio" else find_policy(name)


def load_named_maze(options: RunOptions) -> Maze:
    ends: dict[str, Any] = {"starts": options.start, "goals": options.goal, "scenario": options.scenario}
    return load_maze(options.maze, seed=options.seed, loops=options.loops, **ends)


def course_of(maze: Maze, options: RunOptions) -> tuple[Maze, NodePlacement]:
    """The passages that robots will follow, and where the nodes stand on them."""
    placement = options.nodes or ("skeleton" if isinstance(maze, Grid) and maze.wide else "junctions")
    if placement == "skeleton" and isinstance(maze, Grid) and maze.solid:
        return thin(maze, options.robot_radius), placement
    if options.robot_radius:
        raise InputError("--robot-radius applies to --nodes skeleton, on a map or an image")
    return maze, placement


def _default_step_limit(options: RunOptions, maze: Maze) -> int:
    cells = max(200 * (maze.shortest or 0), 4 * maze.total_length, 1000)
    if options.bodies:
        cells += _QUEUE_ALLOWANCE * options.robots
    slowest_cell = 1 / (1 - options.speed_spread) + 2 * options.turn_time + options.visit_time
    return math.ceil(cells * slowest_cell) + (options.robots - 1) * options.release_interval


def _can_compile(options: RunOptions, policy: Policy | None, nodes: int) -> bool:
    if (
        policy is None
        or options.is_physical
        or options.faults
        or options.node_supply is not None
        or nodes * options.robots > _MAX_COMPILED_MEMOS
    ):
        return False
    with needs("the compiled engine"):
        from sim_harness.engines.compiled.rules import compile_rule
    return compile_rule(policy.decide) is not None


@dataclass(frozen=True)
class Plan:
    options: RunOptions
    """With the starts, goals, parameters and step limit filled in."""
    maze: Maze
    """With `skeleton`, only the centre lines are left of it."""
    placement: NodePlacement
    site: Site
    policy: Policy | None
    """None for `radio`, which is no policy that a robot could run."""
    max_steps: int

    @classmethod
    def of(cls, options: RunOptions, maze: Maze | None = None) -> Self:
        """`maze` is that of the options, if it has been loaded already."""
        policy = resolve_policy(options.policy)
        if policy is None and options.params:
            raise InputError("radio has no parameters")
        params = policy.settle(options.params) if policy else {}
        maze, placement = course_of(maze or load_named_maze(options), options)
        if options.is_physical and not isinstance(maze, Grid):
            raise InputError("bodies, speeds, times and odometry errors need a maze of cells, not a graph")
        site = place_nodes(maze, placement)
        if options.engine == "daemons" and len(site) > MAX_DAEMONS:
            raise InputError(
                f"{len(site):,} nodes are past the limit of {MAX_DAEMONS:,} daemons in a run; use --engine memory"
            )
        max_steps = options.max_steps or _default_step_limit(options, maze)
        settled: dict[str, object] = {
            "start": tuple(map(maze.place, maze.starts)),
            "goal": tuple(map(maze.place, maze.goals)),
            "nodes": placement,
            "params": params,
            "max_steps": max_steps,
        }
        if options.engine == "compiled" and not _can_compile(options, policy, len(site)):
            settled["engine"] = "memory"
        return cls(options.model_copy(update=settled), maze, placement, site, policy, max_steps)

    def place(self, node: int) -> str:
        return self.maze.place(self.site.cell[node])
