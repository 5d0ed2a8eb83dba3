"""A network sees a visit as one vector, and answers with one number. See docs/reference/swarm-environment.md.

Training and a real robot both go through this, so a model meets the same vectors in each.
"""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_client.policies.interface import TASKS, Policy, Task
from agent_client.policy_arrays import Fields, Observation
from node_daemon.protocol.errors import InputError

_PER_EXIT, _PER_VISIT = 6, 3


def vector_size(max_exits: int) -> int:
    return _PER_EXIT * max_exits + _PER_VISIT


def as_vector(observation: Observation) -> NDArray[np.float32]:
    """Return what a robot knows here as numbers of about the size of 1.

    A count is given by the logarithm of its lead over the least of the node's, so that it means the same late in a run.
    """
    visit, exits = (observation["observation"][group] for group in ("visit", "exits"))
    rows = _rows_as_shown(observation)
    departures, returns = exits["n"][rows], -exits["gamma"][rows]
    counts = np.array([departures, returns, departures - returns])
    per_exit = np.zeros((_PER_EXIT, len(exits["n"])))
    per_exit[:3, : len(rows)] = np.ones(len(rows)), rows == visit["entry"], rows == visit["last_exit"]
    per_exit[3:, : len(rows)] = np.log1p(
        counts - counts.min(axis=1, keepdims=True, initial=counts.max(initial=0))
    )
    per_visit = np.log1p(visit["distance"]), visit["at_goal"], visit.get("homeward", 0)
    return np.concatenate([*per_exit, per_visit], dtype=np.float32)


def _rows_as_shown(observation: Observation) -> NDArray[np.int64]:
    """Return the exits' rows, from a random one on. A network would else learn that goals lie to the north-east."""
    count = int(observation["action_mask"][:-1].sum())
    first = int(observation["observation"]["visit"]["random_2"] * count)
    return np.roll(np.arange(count), -first)


def forced_row(observation: Observation) -> int | None:
    """Return the row that stops a robot, if it has no choice: at the goal of a search, or where there is no exit."""
    visit, is_exit = observation["observation"]["visit"], observation["action_mask"][:-1]
    has_found = visit["at_goal"] and visit.get("task", Task.SEARCH.value) == Task.SEARCH.value
    return len(is_exit) if has_found or not is_exit[0] else None


def row_of(action: int, observation: Observation) -> int:
    """Return the row that an action stands for. One that the mask forbids counts on round the exits that there are."""
    rows, mask = _rows_as_shown(observation), observation["action_mask"]
    wants_to_stop = action == len(mask) - 1 and mask[action]
    return action if wants_to_stop else int(rows[action % len(rows)])


def model_policy(model: Any) -> Policy:
    """Return a policy that asks a model of Stable-Baselines3 which was trained in `flat_swarm_env`."""
    try:
        max_exits = int(model.action_space.n) - 1
        fits = model.observation_space.shape == (vector_size(max_exits),)
    except AttributeError:
        fits = False
    if not fits:
        raise InputError(f"give a model that was trained in flat_swarm_env, and not {model!r:.60}")
    if hasattr(model.policy, "lstm_actor"):
        raise InputError(
            "a recurrent model cannot be a policy, since in training one memory served all robots"
        )
    return Fields(max_exits=max_exits, tasks=tuple(TASKS)).policy(_Actor(model.policy))


class _Actor:
    """An actor chooses as the network did in training. It draws with the visit's number, so that a run repeats."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._has_odds = hasattr(network, "get_distribution")
        self._takes_masks = "action_masks" in inspect.signature(network.predict).parameters
        self.__name__ = "model"

    def __call__(self, observation: Observation) -> int:
        if (forced := forced_row(observation)) is not None:
            return forced
        vector = as_vector(observation)
        if not self._has_odds:  # as DQN has not
            return row_of(int(self._network.predict(vector, deterministic=True)[0]), observation)
        masks = {"action_masks": observation["action_mask"].astype(bool)} if self._takes_masks else {}
        distribution = self._network.get_distribution(self._network.obs_to_tensor(vector)[0], **masks)
        odds = np.cumsum(distribution.distribution.probs[0].tolist())
        draw = observation["observation"]["visit"]["random_1"] * odds[-1]
        return row_of(int(np.searchsorted(odds, draw, side="right")), observation)
