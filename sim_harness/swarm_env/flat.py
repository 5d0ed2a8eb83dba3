"""The flat view offers the swarm as one Gymnasium agent, which chooses for whichever robot is at a node."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from agent_client.flat_policy import as_vector, forced_row, row_of, vector_size
from node_daemon.protocol.errors import InputError
from sim_harness.mazes.squares import METADATA
from sim_harness.swarm_env.environment import SwarmEnv

_LARGEST_LOGARITHM = 50  # of any count or distance
_Vector = NDArray[np.float32]


class FlatSwarmEnv(gymnasium.Env[_Vector, Any]):
    """A step's reward is what all robots have earned since the step before, for each robot of the swarm."""

    metadata = METADATA

    def __init__(self, swarm: SwarmEnv) -> None:
        if swarm.fields.writable:
            raise InputError("the flat view's only action is the exit; to write fields, use swarm_env")
        max_exits = swarm.fields.max_exits
        self._swarm = swarm
        self._is_over = True
        self.render_mode = swarm.render_mode
        self.observation_space = spaces.Box(0, _LARGEST_LOGARITHM, (vector_size(max_exits),), np.float32)
        self.action_space = spaces.Discrete(max_exits + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[_Vector, dict[str, Any]]:
        """Begin the run with this seed. Without one, draw it, so that environments side by side meet other mazes."""
        super().reset(seed=seed)
        self._swarm.reset(int(self.np_random.integers(2**32, 2**63 - 1)) if seed is None else seed)
        self._is_truncated = False
        self._reward = 0.0
        self._advance_to_choice()
        if self._is_over:
            raise InputError("the run ends before any robot has a choice to make")
        return as_vector(self._observation), {}

    def action_masks(self) -> NDArray[np.bool_]:
        """Tell which actions make sense now, under the name by which MaskablePPO asks."""
        return np.asarray(self._observation["action_mask"], bool)

    def step(self, action: Any) -> tuple[_Vector, float, bool, bool, dict[str, Any]]:
        if self._is_over:
            raise ResetNeeded("call reset() before step(), and after an episode's end")
        if not self.action_space.contains(action):
            raise InputError(
                f"an action is a whole number below {len(self.action_masks())}, and not {action!r:.60}"
            )
        self._swarm.step(row_of(int(action), self._observation))
        self._advance_to_choice()
        reward, self._reward = self._reward / len(self._swarm.possible_agents), 0.0
        info: dict[str, Any] = {"summary": self._swarm.summary} if self._is_over else {}
        is_truncated = self._is_over and self._is_truncated
        return as_vector(self._observation), reward, self._is_over and not is_truncated, is_truncated, info

    def _advance_to_choice(self) -> None:
        """Act for the robots that have stopped or have no choice, and gather the rewards, until one must choose."""
        swarm = self._swarm
        while swarm.agents:
            observation, reward, terminated, truncated, _ = swarm.last()
            self._reward += reward
            self._is_truncated |= truncated
            if terminated or truncated:
                swarm.step(None)
            elif (forced := forced_row(observation)) is not None:
                swarm.step(forced)
            else:
                self._observation = observation
                break
        self._is_over = not swarm.agents

    def render(self) -> Any:
        return self._swarm.render()

    def close(self) -> None:
        self._swarm.close()
        self._is_over = True
