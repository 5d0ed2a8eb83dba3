"""Trains a routing policy with NumPy alone. `python train.py` saves weights.npy, and `train:Trained` then uses it."""

from pathlib import Path

import numpy as np

import waycairn

SAVED = Path(__file__).with_name("weights.npy")


class Exit(waycairn.Exit):
    entered: int = 0  # a mark: how many robots have come in by it
    my_uses: waycairn.Private[int] = 0


FIELDS = waycairn.Fields(exit=Exit)


def act(weights, observation):
    """Draws an exit by its score, and counts the way in and the way out."""
    visit, exits = observation["observation"]["visit"], observation["observation"]["exits"]
    if visit["at_goal"]:
        return FIELDS.max_exits  # stop
    rows = np.arange(FIELDS.max_exits)
    came_in = rows == visit["entry"]
    counts = [exits["n"], -exits["gamma"], exits["entered"], exits["my_uses"]]
    scores = weights @ np.array([came_in, exits["n"] + exits["gamma"] > 0, *np.log1p(counts)])
    odds = np.cumsum(np.exp(scores - scores.max()) * observation["action_mask"][:-1])
    row = np.searchsorted(odds, visit["random_1"] * odds[-1], side="right")
    marks = {"entered": exits["entered"] + came_in, "my_uses": exits["my_uses"] + came_in + (rows == row)}
    return {"exit": row, "exits": marks}


def reward_of(weights, env, seed):
    env.reset(seed=seed)
    total = 0
    for _ in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        total += reward
        env.step(None if terminated or truncated else act(weights, observation))
    return total


def train(rounds=8, candidates=20, mazes=3):
    """The cross-entropy method: try many weights on the same new mazes, and go on from the best quarter."""
    env = waycairn.swarm_env(maze="kruskal:6x6", loops=0.1, robots=4, max_steps=150, fields=FIELDS)
    random, mean, spread = np.random.default_rng(0), np.zeros(6), np.full(6, 2.0)
    for number in range(rounds):
        tried = random.normal(mean, spread, (candidates, 6))
        seeds = range(number * mazes, (number + 1) * mazes)
        rewards = np.array([np.mean([reward_of(each, env, seed) for seed in seeds]) for each in tried])
        best = tried[np.argsort(-rewards)[: candidates // 4]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.3
        print(f"round {number + 1}: a robot arrives after {-rewards.mean() / 4:.0f} steps")
    return mean


if __name__ == "__main__":
    np.save(SAVED, train())
elif SAVED.exists():
    WEIGHTS = np.load(SAVED)
    Trained = FIELDS.policy(lambda observation: act(WEIGHTS, observation))
