"""A study can run many pairs of start and goal on one maze: the rows of scenarios, or random ones."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import scenario_ends
from sim_harness.mazes.readers.movingai import OtherMapError
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import placement_of
from sim_harness.system.extras import needs_extra

_SAMPLED_CELLS = 20  # the largest region is looked for from this many random cells


class Pair(NamedTuple):
    number: int
    start: str
    goal: str
    scenario: str | None = None


def scenario_pairs(scenarios: Sequence[str], source: str, maze: Maze) -> list[Pair]:
    """Return the pairs of those scenarios that are for this map. It is an error if none is."""
    pairs, errors = list[Pair](), []
    for scenario in scenarios:
        try:
            pairs += [Pair(*ends) for ends in scenario_ends(scenario, source, maze)]
        except InputError as error:
            if not isinstance(error.__cause__, OtherMapError):
                raise
            errors.append(error)
    if not pairs:
        raise errors[0]
    return list(dict.fromkeys(pairs))


def random_pairs(count: int, maze: Maze, variants: Sequence[RunOptions]) -> list[Pair]:
    """Draw pairs, apart from any end that is given. Each is seeded by its number, so that a study can be extended."""
    given = variants[0]
    if given.start and given.goal:
        raise InputError("--pairs draws the start, the goal or both, so leave out --start or --goal")
    taken = {maze.cell_at(place, "start" if given.start else "goal") for place in given.start or given.goal}
    cells = [cell for cell in _largest_region(maze, variants) if cell not in taken]
    if len(cells) < 2:
        raise InputError("--pairs: robots have too few connected places to draw from")
    draws = {number: Random(f"pair {number}").sample(cells, 2) for number in range(1, count + 1)}
    return [Pair(number, maze.place(start), maze.place(goal)) for number, (start, goal) in draws.items()]


def _largest_region(maze: Maze, variants: Sequence[RunOptions]) -> Sequence[int]:
    """Return the cells of the largest region in which the largest robot can get everywhere."""
    radii = {variant.robot_radius for variant in variants if placement_of(maze, variant) == "skeleton"}
    if isinstance(maze, Grid) and maze.solid and not maze.thinned and radii - {0}:
        with needs_extra("--nodes skeleton"):
            from sim_harness.mazes.clearance import largest_region, with_default_robot
        radius = max(with_default_robot(maze)[1] if each is None else each for each in radii)
        return largest_region(maze, radius / maze.frame.resolution)
    if isinstance(maze, Grid) and not any(maze.sides) and not maze.solid:  # yet to be generated
        return range(maze.cells)
    openings = maze.sides if isinstance(maze, Grid) else maze.halves_from
    open_cells = [cell for cell, opening in enumerate(openings) if opening]
    largest, seen = list[int](), set[int]()
    for cell in Random(0).choices(open_cells, k=_SAMPLED_CELLS) if open_cells else ():
        if cell not in seen:
            seen.update(region := maze.connected_to([cell]))
            largest = max(largest, region, key=len)
    return largest
