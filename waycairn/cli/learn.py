"""`waycairn learn`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress

from node_daemon.protocol.errors import InputError, printable
from sim_harness.learn.grid_world import World, load_for_learners
from sim_harness.learn.settings import Settings
from sim_harness.runs.folder import new_folder
from sim_harness.runs.options import RunOptions
from sim_harness.system.extras import needs
from sim_harness.system.interrupts import held_back
from waycairn.cli import options as shared


def _setting(name: str, metavar: str, summary: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{summary} Default: {Settings.model_fields[name].default}.")


def learn(
    maze: Annotated[str, typer.Argument(metavar="MAZE", help=shared.MAZE_HELP)],
    method: Annotated[
        str | None, _setting("method", "NAME", "q-learning, sarsa, multi-sarsa or wall-follower.")
    ] = None,
    episodes: Annotated[int | None, _setting("episodes", "N", "For each learner.")] = None,
    alpha: Annotated[float | None, _setting("alpha", "RATE", "The learning rate.")] = None,
    discount: Annotated[float | None, _setting("discount", "SHARE", "The weight of the next step.")] = None,
    epsilon: Annotated[float | None, _setting("epsilon", "SHARE", "The chance of a random move.")] = None,
    max_steps: Annotated[int | None, _setting("max_steps", "N", "The limit of an episode.")] = None,
    learners: Annotated[int | None, _setting("learners", "N", "How many multi-sarsa trains.")] = None,
    merge: Annotated[str | None, _setting("merge", "max|average|weighted", "How they share tables.")] = None,
    merge_every: Annotated[int | None, _setting("merge_every", "N", "Episodes between merges.")] = None,
    projectile: Annotated[
        bool, typer.Option("--projectile", help="Send a projectile up and down the middle column.")
    ] = False,
    phase: Annotated[bool, typer.Option("--phase", help="Put the projectile's phase in the state.")] = False,
    start: Annotated[str | None, typer.Option(metavar="PLACE", help="X,Y.")] = None,
    goal: shared.Goal = None,
    kind: shared.FormatName = None,
    loops: shared.Loops = 0,
    seed: shared.Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The new folder. Default: runs/learn-DATE-TIME.")
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Train a learner on a maze, or follow its wall, and plot the learning curve and the route."""
    team = {"learners": learners, "merge": merge, "merge_every": merge_every}
    rule = {
        "episodes": episodes,
        "alpha": alpha,
        "discount": discount,
        "epsilon": epsilon,
        "max_steps": max_steps,
    }
    settings = Settings.checked(method=method, seed=seed, **rule, **team)
    trains = settings.method != "wall-follower"
    if settings.method != "multi-sarsa":
        _refuse(team, "applies to --method multi-sarsa only")
    if not trains:
        _refuse({**rule, "phase": phase or None}, "does not apply to the wall follower, which does not learn")
    if phase and not projectile:
        raise InputError("--phase is the projectile's phase; add --projectile")
    places = RunOptions.checked(
        start=[start] if start is not None else None, goal=goal, loops=loops, format=kind
    )
    grid = load_for_learners(
        maze, seed=seed, loops=places.loops, starts=places.start, goals=places.goal, kind=places.format
    )
    shared.say_notes(maze, grid.notes)
    world = World(grid, "seen" if phase else "unseen" if projectile else "none")
    with needs("waycairn learn"), held_back():
        from sim_harness.learn.solve import solve
        from sim_harness.learn.training import check_trainable

    if trains:
        check_trainable(world, settings)
    folder = new_folder(out)
    quiet = as_json or not trains or not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=quiet) as progress:
        task = progress.add_task("Training", total=settings.episodes)
        solution = solve(world, settings, lambda: progress.advance(task))
    solution.save(folder, {"maze": maze, "loops": loops})
    facts = solution.facts()
    if as_json:
        typer.echo(json.dumps({"maze": maze, **facts, "folder": str(folder)}))
    else:
        typer.echo("\n".join([solution.verdict(), *_details(facts), f"Saved in {printable(str(folder))}"]))
    raise typer.Exit(0 if solution.route.arrived else 1)


def _refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def _details(facts: dict[str, Any]) -> list[str]:
    lines = []
    if facts["projectile"] != "none":
        routes = facts["routes"]
        lines.append(
            f"Over the projectile's {sum(routes.values())} first phases: {routes['goal']} arrive, "
            f"{routes['hit']} are hit, {routes['circle']} go in a circle."
        )
    if "episodes" in facts:
        hits = f" and {facts['hit_rate']:.0%} in a hit" if facts["projectile"] != "none" else ""
        lines.append(f"Of {facts['episodes']:,} episodes, {facts['goal_rate']:.0%} ended at the goal{hits}.")
    return lines
