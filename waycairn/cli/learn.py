"""`waycairn learn` solves a maze with one of the second paper's single-robot methods."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress
from typer import Option

from node_daemon.protocol.errors import InputError, printable
from sim_harness.learn.grid_world import Projectile, World, load_for_learners
from sim_harness.learn.settings import TrainingSettings
from sim_harness.runs.folder import new_folder
from sim_harness.runs.options import RunOptions
from sim_harness.system.extras import needs_extra
from sim_harness.system.interrupts import deferred_interrupts
from waycairn.cli import options as shared

_METHOD_HELP = "q-learning, sarsa, multi-sarsa or wall-follower."
_PROJECTILE_HELP = "Send a projectile up and down the middle column."
_OUT_HELP = "The new folder. Default: runs/learn-DATE-TIME."


def _setting(name: str, metavar: str, summary: str) -> Any:
    """Make the option for a field of TrainingSettings. Its help names the field's default."""
    return Option(metavar=metavar, help=f"{summary} Default: {TrainingSettings.model_fields[name].default}.")


def learn(
    maze: shared.Maze,
    method: Annotated[str | None, _setting("method", "NAME", _METHOD_HELP)] = None,
    episodes: Annotated[int | None, _setting("episodes", "N", "For each learner.")] = None,
    alpha: Annotated[float | None, _setting("alpha", "RATE", "The learning rate.")] = None,
    discount: Annotated[float | None, _setting("discount", "SHARE", "The weight of the next step.")] = None,
    epsilon: Annotated[float | None, _setting("epsilon", "SHARE", "The chance of a random move.")] = None,
    max_steps: Annotated[int | None, _setting("max_steps", "N", "The limit of an episode.")] = None,
    learners: Annotated[int | None, _setting("learners", "N", "How many multi-sarsa trains.")] = None,
    merge: Annotated[str | None, _setting("merge", "max|average|weighted", "How they share tables.")] = None,
    merge_every: Annotated[int | None, _setting("merge_every", "N", "Episodes between merges.")] = None,
    projectile: Annotated[bool, Option("--projectile", help=_PROJECTILE_HELP)] = False,
    phase: Annotated[bool, Option("--phase", help="Put the projectile's phase in the state.")] = False,
    start: Annotated[str | None, Option(metavar="PLACE", help="X,Y.")] = None,
    goal: shared.Goal = None,
    kind: shared.FormatName = None,
    loops: shared.Loops = 0,
    seed: shared.Seed = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    as_json: shared.Json = False,
) -> None:
    """Train a learner on a maze, or follow its wall, and plot the learning curve and the route."""
    team = {"learners": learners, "merge": merge, "merge_every": merge_every}
    training = {"episodes": episodes, "alpha": alpha, "discount": discount, "epsilon": epsilon}
    training["max_steps"] = max_steps
    settings = TrainingSettings.checked(method=method, seed=seed, **training, **team)
    trains = settings.method != "wall-follower"
    if settings.method != "multi-sarsa":
        _refuse_given(team, "applies to --method multi-sarsa only")
    if not trains:
        reason = "does not apply to the wall follower, which does not learn"
        _refuse_given({**training, "phase": phase or None}, reason)
    mode = _projectile_mode(projectile, phase)
    given = RunOptions.checked(start=None if start is None else [start], goal=goal, loops=loops, format=kind)
    grid = load_for_learners(maze, seed, given)
    shared.say_notes(maze, grid.notes)
    world = World(grid, mode)
    with needs_extra("waycairn learn"), deferred_interrupts():
        from sim_harness.learn.solution import solve
        from sim_harness.learn.training import check_trainable

    if trains:
        check_trainable(world)
    folder = new_folder(out)
    quiet = as_json or not trains or not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=quiet) as progress:
        task = progress.add_task("Training", total=settings.episodes)
        solution = solve(world, settings, lambda: progress.advance(task))
    solution.save(folder, {"maze": maze, "loops": loops})
    summary = {"maze": maze, **solution.summary(), "folder": str(folder)}
    lines = [solution.verdict(), *_details(summary), f"Saved in {printable(str(folder))}"]
    typer.echo(json.dumps(summary) if as_json else "\n".join(lines))
    raise typer.Exit(0 if solution.route.arrived else 1)


def _refuse_given(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def _projectile_mode(projectile: bool, phase: bool) -> Projectile:
    if projectile:
        return "seen" if phase else "unseen"
    if phase:
        raise InputError("--phase is the projectile's phase; add --projectile")
    return "none"


def _details(summary: dict[str, Any]) -> list[str]:
    """Return the sentences that follow the verdict: how the routes of all phases ended, and how the episodes did."""
    lines = []
    if summary["projectile"] != "none":
        routes = summary["routes"]
        endings = f"{routes['goal']} arrive, {routes['hit']} are hit, {routes['circle']} go in a circle"
        lines.append(f"Over the projectile's {sum(routes.values())} first phases: {endings}.")
    if "episodes" in summary:
        hits = f" and {summary['hit_rate']:.0%} in a hit" if summary["projectile"] != "none" else ""
        lines.append(
            f"Of {summary['episodes']:,} episodes, {summary['goal_rate']:.0%} ended at the goal{hits}."
        )
    return lines
