"""Many pairs of start and goal on one maze: the rows of scenarios, or random ones."""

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
from sim_harness.system.extras import needs

_TRIED_CELLS = 20


class Pair(NamedTuple):
    number: int
    start: str
    goal: str
    scenario: str | None = None


def scenario_pairs(scenarios: Sequence[str], source: str, maze: Maze) -> list[Pair]:
    """Of several scenarios, those for other maps are passed over."""
    pairs, complaints = list[Pair](), []
    for scenario in scenarios:
        try:
            pairs += [Pair(*each) for each in scenario_ends(scenario, source, maze)]
        except InputError as error:
            if not isinstance(error.__cause__, OtherMapError):
                raise
            complaints.append(error)
    if not pairs:
        raise complaints[0]
    return list(dict.fromkeys(pairs))


def random_pairs(count: int, maze: Maze, variants: Sequence[RunOptions]) -> list[Pair]:
    """A pair depends on its number alone, so that a study can be extended. An end that is given stays."""
    given = variants[0]
    if given.start and given.goal:
        raise InputError("--pairs draws the start, the goal or both, so leave out --start or --goal")
    kept = {maze.cell_at(place, "start" if given.start else "goal") for place in (*given.start, *given.goal)}
    cells = [cell for cell in _cells_for(maze, variants) if cell not in kept]
    if len(cells) < 2:
        raise InputError("--pairs: robots have too few connected places to draw from")
    return [
        Pair(number, *map(maze.place, Random(f"pair {number}").sample(cells, 2)))
        for number in range(1, count + 1)
    ]


def _cells_for(maze: Maze, variants: Sequence[RunOptions]) -> Sequence[int]:
    """The largest region in which the largest robot can get everywhere."""
    radii = {each.robot_radius for each in variants if placement_of(maze, each) == "skeleton"}
    if isinstance(maze, Grid) and maze.solid and not maze.thinned and radii - {0}:
        with needs("--nodes skeleton"):
            from sim_harness.mazes.clearance import largest_room, with_default_robot
        radius = max(with_default_robot(maze)[1] if each is None else each for each in radii)
        return largest_room(maze, radius / maze.frame.resolution)
    if isinstance(maze, Grid) and not any(maze.sides) and not maze.solid:  # yet to be generated
        return range(maze.cells)
    joined = [
        cell for cell, ways in enumerate(maze.sides if isinstance(maze, Grid) else maze.leaving) if ways
    ]
    largest, seen = list[int](), set[int]()
    for cell in Random(0).choices(joined, k=_TRIED_CELLS) if joined else ():
        if cell not in seen:
            seen.update(region := maze.connected_to([cell]))
            largest = max(largest, region, key=len)
    return largest
