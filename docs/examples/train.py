"""This program trains a routing policy with NumPy alone.

`python train.py` saves weights.npy. After that, every command takes the policy as `--policy train:Trained`.
"""

from pathlib import Path

import numpy as np

import waycairn

WEIGHTS_FILE = Path(__file__).with_name("weights.npy")
ROBOTS = 4
FEATURE_COUNT = 6


class Exit(waycairn.Exit):
    # This mark counts the robots that have come in by the exit.
    entered: int = 0
    # Each robot counts for itself how often it has come in or left by the exit.
    my_uses: waycairn.Private[int] = 0


FIELDS = waycairn.Fields(exit=Exit)
STOP = FIELDS.max_exits


def act(weights, observation):
    """Score each exit, draw one with softmax odds, and return it with the updated fields."""
    visit = observation["observation"]["visit"]
    exits = observation["observation"]["exits"]
    if visit["at_goal"]:
        return STOP

    rows = np.arange(FIELDS.max_exits)
    is_entry = rows == visit["entry"]
    has_robots_beyond = exits["n"] + exits["gamma"] > 0
    counts = [exits["n"], -exits["gamma"], exits["entered"], exits["my_uses"]]
    features = np.array([is_entry, has_robots_beyond, *np.log1p(counts)])
    scores = weights @ features

    # The mask's last entry is for stopping.
    is_exit = observation["action_mask"][:-1]
    cumulative_odds = np.cumsum(np.exp(scores - scores.max()) * is_exit)
    chosen = np.searchsorted(cumulative_odds, visit["random_1"] * cumulative_odds[-1], side="right")

    entered = exits["entered"].copy()
    my_uses = exits["my_uses"].copy()
    entered[is_entry] += 1
    my_uses[is_entry] += 1
    my_uses[chosen] += 1
    return {"exit": chosen, "exits": {"entered": entered, "my_uses": my_uses}}


def episode_reward(weights, env, seed):
    """Return the sum of all robots' rewards in the maze of this seed."""
    env.reset(seed=seed)
    total = 0
    for _ in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        total += reward
        env.step(None if terminated or truncated else act(weights, observation))
    return total


def mean_reward(weights, env, seeds):
    return np.mean([episode_reward(weights, env, seed) for seed in seeds])


def train(rounds=8, candidates=20, mazes=3):
    """Return weights found by the cross-entropy method.

    Each round tries many random weights on the same new mazes. The next round draws near the best quarter of them.
    """
    env = waycairn.swarm_env(maze="kruskal:6x6", loops=0.1, robots=ROBOTS, max_steps=150, fields=FIELDS)
    random = np.random.default_rng(0)
    mean = np.zeros(FEATURE_COUNT)
    spread = np.full(FEATURE_COUNT, 2.0)
    for number in range(rounds):
        tried = random.normal(mean, spread, (candidates, FEATURE_COUNT))
        seeds = range(number * mazes, (number + 1) * mazes)
        rewards = np.array([mean_reward(weights, env, seeds) for weights in tried])
        best = tried[np.argsort(-rewards)[: candidates // 4]]
        mean = best.mean(axis=0)
        # The added spread keeps the search from narrowing too soon.
        spread = best.std(axis=0) + 0.3
        print(f"round {number + 1}: a robot arrives after {-rewards.mean() / ROBOTS:.0f} steps")
    return mean


if __name__ == "__main__":
    np.save(WEIGHTS_FILE, train())
elif WEIGHTS_FILE.exists():
    WEIGHTS = np.load(WEIGHTS_FILE)
    Trained = FIELDS.policy(lambda observation: act(WEIGHTS, observation))
