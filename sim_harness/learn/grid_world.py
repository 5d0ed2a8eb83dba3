"""A maze as the learners meet it, with all of its dynamics in two tables.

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
from sim_harness.mazes.load import generator_of, is_generator, load_maze
from sim_harness.mazes.squares import squares_of

MAX_CELLS = 250_000
MAX_STATES = 2_000_000

Projectile = Literal["none", "unseen", "seen"]

WALL = -1
UNDER_WAY, GOAL, HIT = 0, 1, 2
REWARDS = (-0.01, 1.0, -10.0)  # for entering a state, by its ending
ENDINGS = ("limit", "goal", "hit")  # an episode that stops while under way has run out of steps
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # the actions are a grid's directions: clockwise from north


class World:
    """Episodes begin at the maze's first start."""

    def __init__(self, maze: object, projectile: Projectile = "none") -> None:
        self.maze = _checked(maze)
        if projectile not in get_args(Projectile):
            raise InputError(f"the projectile is none, unseen or seen, not {projectile!r}")
        self.projectile = projectile
        self.open = squares_of(self.maze)
        self.ys, self.xs = np.nonzero(self.open)
        self.column = self.maze.width
        self.period = 1 if projectile == "none" else 4 * self.maze.height
        if len(self.xs) * self.period > MAX_STATES:
            raise InputError(
                f"with the projectile this maze has {len(self.xs) * self.period:,} states, past the limit of "
                f"{MAX_STATES:,}; use a smaller maze"
            )
        # A learner observes `state // blur`, which drops the phase unless the projectile is seen.
        self.blur = 1 if projectile == "seen" else self.period

        self._numbers = np.full(self.open.shape, WALL, dtype=np.int32)
        self._numbers[self.open] = np.arange(len(self.xs))
        self.start = self._square_of(self.maze.starts[0]) * self.period
        self.after = self._transitions()
        self.ending = self._endings()

    @property
    def observations(self) -> int:
        return len(self.after) // self.blur

    @property
    def shortest(self) -> int | None:
        """In steps, whatever the projectile does."""
        moves = replace(self.maze, lengths=None).shortest  # a learner takes as long for any move
        return None if moves is None else 2 * int(moves)

    def first_state(self, random: np.random.Generator) -> int:
        """The phase is drawn, because parity keeps half of all phases from ever hitting."""
        return self.start + (int(random.integers(self.period)) if self.period > 1 else 0)

    def place(self, state: int) -> tuple[int, int]:
        """The square's x and y. Cell x,y is square 2x+1,2y+1."""
        square = state // self.period
        return int(self.xs[square]), int(self.ys[square])

    def projectile_place(self, state: int) -> tuple[int, int]:
        return self.column, int(self._projectile_row(state % self.period))

    def _projectile_row(self, phase: Any) -> Any:
        return np.minimum(phase, self.period - phase)

    def _square_of(self, cell: int) -> int:
        y, x = divmod(cell, self.maze.width)
        return int(self._numbers[2 * y + 1, 2 * x + 1])

    def _transitions(self) -> NDArray[np.int32]:
        """[state, action]: the next state, or WALL."""
        beside = np.stack([self._numbers[self.ys + dy, self.xs + dx] for dx, dy in _STEPS], axis=1)[:, None]
        phases = (np.arange(self.period)[:, None] + 1) % self.period
        return np.where(beside == WALL, WALL, beside * self.period + phases).reshape(-1, 4).astype(np.int32)

    def _endings(self) -> NDArray[np.int8]:
        """[state]: UNDER_WAY, GOAL or HIT. A hit on the goal's square is a hit."""
        ending = np.full((len(self.xs), self.period), UNDER_WAY, dtype=np.int8)
        ending[[self._square_of(cell) for cell in self.maze.goals]] = GOAL
        if self.projectile != "none":
            rows = self._projectile_row(np.arange(self.period))
            ending[(self.xs == self.column)[:, None] & (self.ys[:, None] == rows)] = HIT
        return ending.reshape(-1)


def load_for_learners(source: str, **options: Any) -> Maze:
    """Like `load_maze`, but a maze that would be too large is not generated first."""
    if is_generator(source):
        _, width, height = generator_of(source)
        _check_size(width, height, width * height)
    return load_maze(source, **options)


def _check_size(width: int, height: int, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"a maze of {width}x{height} is past the learners' limit of {MAX_CELLS:,} cells")


def _checked(maze: object) -> Grid:
    if not isinstance(maze, Grid):
        raise InputError("the learners need a maze of square cells, and this one is a graph")
    _check_size(maze.width, maze.height, maze.cells)
    if not maze.starts or not maze.goals:
        raise InputError("the maze needs a start and a goal; give --start and --goal")
    if maze.starts[0] in maze.goals:
        raise InputError(f"the start {maze.place(maze.starts[0])} is a goal, so there is nothing to learn")
    return replace(maze, starts=maze.starts[:1])
