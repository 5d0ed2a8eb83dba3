"""A `World` is a maze as the learners meet it. Two tables hold all of its dynamics: `next_state` and `ending`.

A passage is a square like a cell, so W×H cells lie on (2W+1)×(2H+1) squares and a move between cells is two
steps. Only open squares are numbered. A state is `square * period + phase`, where the phase says how far the
projectile has come on its way up and down the middle column. Without a projectile the period is 1.
"""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import is_generator, load_maze, parse_generator
from sim_harness.mazes.squares import square_of, squares_of
from sim_harness.runs.options import RunOptions

MAX_CELLS = 250_000
MAX_STATES = 2_000_000

Projectile = Literal["none", "unseen", "seen"]

WALL = -1
UNDER_WAY, GOAL, HIT = 0, 1, 2
REWARDS = (-0.01, 1.0, -10.0)  # for entering a state, by its ending
ENDINGS = ("limit", "goal", "hit")  # an episode that stops while under way has run out of steps
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # the actions are a grid's directions: clockwise from north


class World:
    """Episodes begin at the maze's first start. The projectile is absent, or its phase is unseen or seen."""

    def __init__(self, maze: object, projectile: Projectile = "none") -> None:
        self.maze = _checked_grid(maze)
        if projectile not in get_args(Projectile):
            raise InputError(f"the projectile is none, unseen or seen, not {projectile!r}")
        self.projectile = projectile
        self.open = squares_of(self.maze)
        self.ys, self.xs = np.nonzero(self.open)
        self.middle_column = self.maze.width
        self.period = 1 if projectile == "none" else 4 * self.maze.height
        if (states := len(self.xs) * self.period) > MAX_STATES:
            problem = f"with the projectile this maze has {states:,} states, past the limit of {MAX_STATES:,}"
            raise InputError(f"{problem}; use a smaller maze")
        self.states_per_observation = 1 if projectile == "seen" else self.period

        self._numbers = np.full(self.open.shape, WALL, dtype=np.int32)
        self._numbers[self.open] = np.arange(len(self.xs))
        self.start = self._square_number(self.maze.starts[0]) * self.period
        self.next_state = self._transitions()
        self.ending = self._endings()

    @property
    def observations(self) -> int:
        return len(self.next_state) // self.states_per_observation

    def observe(self, state: int) -> int:
        """Return what a learner sees of a state: its square, with the phase only if the projectile is seen."""
        return state // self.states_per_observation

    @property
    def shortest(self) -> int | None:
        """Return the steps of the shortest route, whatever the projectile does."""
        moves = replace(self.maze, lengths=None).shortest  # a learner takes as long for any move
        return None if moves is None else 2 * int(moves)

    def first_state(self, random: np.random.Generator) -> int:
        """Return the start with a random phase, because parity keeps half of all phases from ever hitting."""
        return self.start + (int(random.integers(self.period)) if self.period > 1 else 0)

    def place(self, state: int) -> tuple[int, int]:
        """Return the x and y of the state's square. Cell x,y is square 2x+1,2y+1."""
        square = state // self.period
        return int(self.xs[square]), int(self.ys[square])

    def projectile_place(self, state: int) -> tuple[int, int]:
        return self.middle_column, int(self._projectile_row(state % self.period))

    def _projectile_row(self, phase: Any) -> Any:
        return np.minimum(phase, self.period - phase)

    def _square_number(self, cell: int) -> int:
        x, y = square_of(cell, self.maze.width)
        return int(self._numbers[y, x])

    def _transitions(self) -> NDArray[np.int32]:
        """Return the next state, or WALL, by [state, action]."""
        neighbours = np.stack([self._numbers[self.ys + dy, self.xs + dx] for dx, dy in _STEPS], axis=1)
        neighbours = neighbours[:, None]  # [square, phase, action]
        next_phases = (np.arange(self.period)[:, None] + 1) % self.period
        states = np.where(neighbours == WALL, WALL, neighbours * self.period + next_phases)
        return states.reshape(-1, 4).astype(np.int32)

    def _endings(self) -> NDArray[np.int8]:
        """Return UNDER_WAY, GOAL or HIT for each state. A hit on the goal's square is a hit."""
        ending = np.full((len(self.xs), self.period), UNDER_WAY, dtype=np.int8)
        ending[[self._square_number(cell) for cell in self.maze.goals]] = GOAL
        if self.projectile != "none":
            rows = self._projectile_row(np.arange(self.period))
            ending[(self.xs == self.middle_column)[:, None] & (self.ys[:, None] == rows)] = HIT
        return ending.reshape(-1)


def load_for_learners(source: str, seed: int, options: RunOptions) -> Maze:
    """Load a maze, but refuse one that would be too large before it is generated."""
    if is_generator(source):
        _, width, height = parse_generator(source)
        _check_size(width, height, width * height)
    ends: dict[str, Any] = {"starts": options.start, "goals": options.goal, "scenario": options.scenario}
    return load_maze(source, seed=seed, loops=options.loops, kind=options.format, **ends)


def _check_size(width: int, height: int, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"a maze of {width}x{height} is past the learners' limit of {MAX_CELLS:,} cells")


def _checked_grid(maze: object) -> Grid:
    """Return the maze with only its first start, or refuse one on which there is no learning."""
    if not isinstance(maze, Grid):
        raise InputError("the learners need a maze of square cells, and this one is a graph")
    _check_size(maze.width, maze.height, maze.cells)
    if not maze.starts or not maze.goals:
        raise InputError("the maze needs a start and a goal; give --start and --goal")
    if maze.starts[0] in maze.goals:
        raise InputError(f"the start {maze.place(maze.starts[0])} is a goal, so there is nothing to learn")
    return replace(maze, starts=maze.starts[:1])
