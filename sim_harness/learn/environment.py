"""Importing this module registers the learners' world as the Gymnasium environment `waycairn/Maze-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.spaces import Discrete

from node_daemon.protocol.errors import InputError, path_errors_as_input_errors
from sim_harness.learn.grid_world import (
    ENDINGS,
    REWARDS,
    UNDER_WAY,
    WALL,
    Projectile,
    World,
    load_for_learners,
)
from sim_harness.learn.settings import TrainingSettings
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.load import with_ends
from sim_harness.mazes.squares import METADATA, check_render_mode, render_squares, square_of
from sim_harness.runs.plan import course_of
from sim_harness.runs.python_arguments import PathLike, options_from, path_from

ENVIRONMENT_ID = "waycairn/Maze-v0"
_MAZE_OPTIONS = ("loops", "start", "goal", "format", "scenario", "nodes", "robot_radius")
_Number = int | np.integer[Any]


class MazeEnv(gymnasium.Env[_Number, _Number]):
    """Actions 0 to 3 are north, east, south and west, and `info["action_mask"]` says which are open.

    A move into a wall costs a step and moves nothing, not even the projectile: the built-in learners
    cannot wait for it to pass, so an agent cannot either.
    """

    metadata = METADATA

    @path_errors_as_input_errors()
    def __init__(
        self,
        maze: PathLike | Grid = "dfs:5x5",
        maze_seed: int = 0,
        projectile: Projectile = "none",
        max_steps: int | None = None,
        render_mode: str | None = None,
        **maze_options: Any,
    ) -> None:
        self.world = World(_load_maze(maze, maze_seed, maze_options), projectile)
        if self.world.shortest is None:
            raise InputError("the goal cannot be reached from the start")
        self.render_mode = check_render_mode(render_mode)
        self.max_steps = TrainingSettings.checked(max_steps=max_steps).max_steps
        self.observation_space = Discrete(self.world.observations)
        self.action_space = Discrete(4)
        self._state: int | None = None
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.world.first_state(self.np_random)
        self._steps = 0
        return self.world.observe(self._state), self._info(self._state)

    def step(self, action: _Number) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise ResetNeeded("call reset() before step()")
        if not self.action_space.contains(action):
            raise InvalidAction(f"an action is 0, 1, 2 or 3, not {action!r}")
        ending = UNDER_WAY
        if (state := int(self.world.next_state[self._state, int(action)])) != WALL:
            self._state = state
            ending = int(self.world.ending[state])
        self._steps += 1
        terminated = ending != UNDER_WAY
        truncated = not terminated and self._steps >= self.max_steps
        info = self._info(self._state)
        if terminated or truncated:
            info["ending"] = ENDINGS[ending]
        return self.world.observe(self._state), REWARDS[ending], terminated, truncated, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        world, maze = self.world, self.world.maze
        state = world.start if self._state is None else self._state
        signs = {"S": [square_of(cell, maze.width) for cell in maze.starts]}
        signs["G"] = [square_of(cell, maze.width) for cell in maze.goals]
        signs["R"] = [world.place(state)]
        if world.projectile != "none":
            signs["*"] = [world.projectile_place(state)]
        return render_squares(self.render_mode, world.open, signs)

    def _info(self, state: int) -> dict[str, Any]:
        """Return the info of a reset or a step, and print the maze if it is rendered for a human."""
        if self.render_mode == "human":
            self.render()
        mask = (self.world.next_state[state] != WALL).astype(np.int8)
        return {"action_mask": mask, "square": self.world.place(state)}


def _load_maze(maze: PathLike | Grid, seed: int, given: dict[str, Any]) -> Maze:
    """Load the maze with all its open cells, or only its skeleton if that or a robot's radius is asked for."""
    if unknown := given.keys() - _MAZE_OPTIONS:
        known = ", ".join(_MAZE_OPTIONS)
        raise InputError(f"there is no option {min(unknown)!r}; those of the maze are {known}")
    options = options_from(seed=seed, **given)
    if len(options.start) > 1:
        raise InputError("a learner has one start")
    if isinstance(maze, Grid):
        loaded: Maze = with_ends(maze, options.start, options.goal)
    else:
        loaded = load_for_learners(str(path_from(maze, "maze")), options.seed, options)
    return course_of(loaded, options).maze if options.nodes == "skeleton" or options.robot_radius else loaded


gymnasium.register(ENVIRONMENT_ID, entry_point=f"{__name__}:MazeEnv")
