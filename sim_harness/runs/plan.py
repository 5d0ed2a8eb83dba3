"""Options resolved against a maze. Bad input is found here, before anything starts or is written."""

from dataclasses import dataclass
from typing import Self

from agent_client.policies.catalog import find_policy
from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.load import load_maze
from sim_harness.mazes.site import Site, place_nodes
from sim_harness.runs.options import MAX_DAEMONS, RunOptions


@dataclass(frozen=True)
class Plan:
    options: RunOptions
    """With the starts, goals, parameters and step limit filled in."""
    maze: Grid
    site: Site
    policy: Policy
    max_steps: int

    @classmethod
    def of(cls, options: RunOptions) -> Self:
        policy = find_policy(options.policy)
        params = policy.settle(options.params)
        maze = load_maze(
            options.maze, seed=options.seed, loops=options.loops, starts=options.start, goals=options.goal
        )
        site = place_nodes(maze, options.nodes)
        if options.engine == "daemons" and len(site) > MAX_DAEMONS:
            raise InputError(
                f"{len(site):,} nodes are past the limit of {MAX_DAEMONS:,} daemons in a run; use --engine memory"
            )
        max_steps = options.max_steps or max(200 * (maze.shortest or 0), 4 * maze.passages, 1000)
        settled = {
            "start": tuple(map(maze.place, maze.starts)),
            "goal": tuple(map(maze.place, maze.goals)),
            "params": params,
            "max_steps": max_steps,
        }
        return cls(options.model_copy(update=settled), maze, site, policy, max_steps)
