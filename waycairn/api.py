"""These functions simulate from Python. Each imports its own part of the harness, so that none loads another's."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from agent_client.catalog import DEFAULT_POLICY, policy_name
from agent_client.policies.interface import Policy
from agent_client.policy_arrays import Fields
from node_daemon.protocol.errors import InputError, path_errors_as_input_errors
from sim_harness.runs.plan import Plan, load_named_maze, log_notes
from sim_harness.runs.policies import resolve_policy
from sim_harness.runs.python_arguments import MazeLike, MazeSet, PathLike, maze_name, options_from, path_from
from sim_harness.runs.summary import Summary, Tally
from sim_harness.system.extras import needs_extra

if TYPE_CHECKING:
    from sim_harness.simulate import Result
    from sim_harness.study.run import Study
    from sim_harness.swarm_env.environment import SwarmEnv
    from sim_harness.swarm_env.flat import FlatSwarmEnv


@path_errors_as_input_errors()
def run(
    maze: MazeLike = "example:contest",
    *,
    policy: str | Policy = DEFAULT_POLICY,
    out: PathLike | None = None,
    events: bool = True,
    **options: Any,
) -> "Result":
    """Send a swarm through a maze, as `waycairn run` does, and with its options."""
    from sim_harness.runs.folder import check_unused
    from sim_harness.simulate import open_run, record

    name, graph = maze_name(maze)
    run_options = options_from(maze=name, policy=policy_name(policy), **options)
    folder = None if out is None else path_from(out, "out")
    check_unused(folder)
    graph_maze = None if graph is None else load_named_maze(run_options, graph)
    plan = Plan.of(run_options, graph_maze, resolve_policy(policy))
    log_notes(name, plan.notes)
    return record(plan, open_run(plan, folder), Tally(), events)


@path_errors_as_input_errors()
def study(
    mazes: MazeLike | Sequence[MazeSet] | Mapping[str, MazeSet],
    *,
    policies: str | Policy | Sequence[str | Policy] | Mapping[str, str | Policy] = (),
    names: Mapping[str, str] | None = None,
    params: Mapping[str, float | Sequence[float]] | None = None,
    faults: Mapping[str, float | Sequence[float]] | None = None,
    seeds: int = 1,
    pairs: int | None = None,
    arrivals: bool = False,
    csv: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    watch: Callable[[Iterable[Summary], int], Iterable[Summary]] = lambda rows, _: rows,
    **options: Any,
) -> "Study":
    """Run every combination, as `waycairn study` does, and with its options. An existing `csv` is continued."""
    from sim_harness.study.run import StudyRunner

    options.update(params=params, faults=faults, seeds=seeds, pairs=pairs, arrivals=arrivals, names=names)
    return StudyRunner(mazes, policies, csv, workers=workers, scheduler=scheduler, **options).run(watch)


@path_errors_as_input_errors()
def read_study(*files: PathLike | Sequence[PathLike], names: Mapping[str, str] | None = None) -> "Study":
    """Return a study of the rows in these CSV files, of this release or an earlier one. Nothing is run."""
    from sim_harness.study.run import load_study

    return load_study(files, names)


def swarm_env(
    maze: MazeLike = "example:contest",
    robots: int = 10,
    *,
    fields: Fields | None = None,
    like: str | Policy | None = None,
    render_mode: str | None = None,
    **options: Any,
) -> "SwarmEnv":
    """Make a PettingZoo environment in which each step is one visit. It takes the options of `run`."""
    if sys.version_info >= (3, 15) and not find_spec("pettingzoo"):
        raise InputError("swarm_env needs PettingZoo, which the sim extra installs only up to Python 3.14")
    with needs_extra("swarm_env"):
        from sim_harness.swarm_env.environment import SwarmEnv
    return SwarmEnv(maze, fields, like, render_mode, {"robots": robots, **options})


def flat_swarm_env(
    maze: MazeLike = "example:contest", robots: int = 10, *, render_mode: str | None = None, **options: Any
) -> "FlatSwarmEnv":
    """Make a Gymnasium environment in which one policy chooses for all robots. It takes the options of `run`."""
    swarm = swarm_env(maze, robots, render_mode=render_mode, **options)
    from sim_harness.swarm_env.flat import FlatSwarmEnv

    return FlatSwarmEnv(swarm)
