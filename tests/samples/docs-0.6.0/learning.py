import gymnasium

env = gymnasium.make("sim_harness.learn.environment:waycairn/Maze-v0", maze="dfs:4x4", projectile="seen")
observation, info = env.reset(seed=0)
while "ending" not in info:
    action = env.action_space.sample(mask=info["action_mask"])
    observation, reward, terminated, truncated, info = env.step(action)
print(info["ending"])
