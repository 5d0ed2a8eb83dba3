"""This program trains a routing policy with Stable-Baselines3: pip install sb3-contrib

`python ppo.py` saves the model. After that, every command takes the policy as `--policy ppo:Trained`.
"""

from pathlib import Path

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import waycairn

MODEL_FILE = Path(__file__).with_name("ppo.zip")

if __name__ == "__main__":
    options = {"maze": "kruskal:6x6", "loops": 0.1, "robots": 2, "max_steps": 200}
    envs = make_vec_env(waycairn.flat_swarm_env, n_envs=8, env_kwargs=options)
    settings = {"n_steps": 256, "batch_size": 256, "learning_rate": 1e-3, "gamma": 1, "ent_coef": 0.02}
    MaskablePPO("MlpPolicy", envs, seed=0, **settings).learn(100_000).save(MODEL_FILE)
else:
    Trained = waycairn.model_policy(MaskablePPO.load(MODEL_FILE))
