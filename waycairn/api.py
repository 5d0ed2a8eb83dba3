"""`waycairn.run` and `waycairn.swarm_env`."""

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from agent_client.catalog import DEFAULT_POLICY, name_of
from agent_client.fields import Fields
from agent_client.policies.interface import Policy
from node_daemon.protocol.errors import InputError, bad_paths
from sim_harness.runs.folder import check_unused
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import resolve_policy
from sim_harness.runs.python_arguments import MazeLike, PathLike, maze_name, options_from, path_from
from sim_harness.runs.summary import Tally
from sim_harness.simulate import Result, open_run, record
from sim_harness.system.extras import needs

if TYPE_CHECKING:
    from sim_harness.swarm_env.environment import SwarmEnv


@bad_paths()
def run(
    maze: MazeLike = "example:contest",
    *,
    policy: str | Policy = DEFAULT_POLICY,
    out: PathLike | None = None,
    events: bool = True,
    **options: Any,
) -> Result:
    """Send a swarm through a maze, as `waycairn run` does, and with its options."""
    name, graph = maze_name(maze)
    settled = options_from(maze=name, policy=name_of(policy), **options)
    folder = None if out is None else path_from(out, "out")
    check_unused(folder)
    plan = Plan.of(
        settled, None if graph is None else load_named_maze(settled, graph), resolve_policy(policy)
    )
    log_notes(name, plan.notes)
    return record(plan, open_run(plan, folder), Tally(), events)


def swarm_env(
    maze: MazeLike = "example:contest",
    robots: int = 10,
    *,
    fields: Fields | None = None,
    like: str | Policy | None = None,
    render_mode: str | None = None,
    **options: Any,
) -> "SwarmEnv":
    """A PettingZoo environment in which each step is one visit. It takes the options of `run`."""
    if sys.version_info >= (3, 15) and not find_spec("pettingzoo"):
        raise InputError("swarm_env needs PettingZoo, which the sim extra installs only up to Python 3.14")
    with needs("swarm_env"):
        from sim_harness.swarm_env.environment import SwarmEnv
    return SwarmEnv(maze, fields, like, render_mode, {"robots": robots, **options})
