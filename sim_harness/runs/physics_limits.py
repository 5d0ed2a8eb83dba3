"""What the physics engine can run."""

from agent_client.pilot.build import BURGER_RADIUS_M, narrowest_corridor_m
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.runs.options import WALL_M, RunOptions

MAX_CELLS, MAX_ROBOTS = 10_000, 100
_FAULTS = ("drop", "duplicate", "delay")
_OF_OTHER_ENGINES = ("speed_spread", "turn_time", "visit_time", "odometry_error", "node_supply")


def check_wheels(options: RunOptions) -> None:
    if options.engine != "physics":
        if options.cell_size is not None or options.imperfection != 1:
            raise InputError("--cell-size and --imperfection need --engine physics")
        return
    for name in _OF_OTHER_ENGINES:
        if getattr(options, name) != RunOptions.model_fields[name].default:
            raise InputError(f"--{name.replace('_', '-')} does not apply to the physics engine")
    if others := options.faults.keys() - _FAULTS:
        raise InputError(
            f"--fault: the physics engine has {', '.join(_FAULTS)} and --imperfection, but no {min(others)}"
        )
    least_m = narrowest_corridor_m(BURGER_RADIUS_M, options.bodies) + WALL_M
    if (options.cell_size or 0) < least_m - 1e-9:
        raise InputError(
            f"--cell-size: with --bodies {options.bodies}, a cell must be at least {least_m:g} m"
        )
    if options.robots > MAX_ROBOTS:
        raise InputError(f"--robots: {options.robots:,} is past the physics engine's limit of {MAX_ROBOTS}")


def check_floor(maze: Maze) -> None:
    if not isinstance(maze, Grid) or maze.wide or maze.thinned:
        raise InputError(
            "the physics engine needs a maze of cells whose corridors are one cell wide, not a graph or a map"
        )
    if len(maze.sides) > MAX_CELLS:
        raise InputError(f"{len(maze.sides):,} cells are past the physics engine's limit of {MAX_CELLS:,}")
