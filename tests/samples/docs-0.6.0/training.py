import waycairn

env = waycairn.swarm_env(maze="kruskal:5x5", robots=3, faults={"wipe": 0.1})
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    env.step(None if terminated or truncated else env.action_space(agent).sample(observation["action_mask"]))
print(env.summary["outcome"], env.summary["distance"])


class Exit(waycairn.Exit):
    entered: int = 0


fields = waycairn.Fields(exit=Exit)
env = waycairn.swarm_env(maze="dfs:6x6", loops=0.1, robots=4, fields=fields)


def least_used(observation):
    visit, exits = observation["observation"]["visit"], observation["observation"]["exits"]
    if visit["at_goal"]:
        return fields.max_exits
    entered = exits["entered"].copy()
    if visit["entry"] != waycairn.NONE:
        entered[visit["entry"]] += 1
    rows = observation["action_mask"][:-1].nonzero()[0]
    return {"exit": rows[(exits["n"] + entered)[rows].argmin()], "exits": {"entered": entered}}


LeastUsed = fields.policy(least_used)
print(waycairn.run("kruskal:6x6", policy=LeastUsed).last_arrival)


env = waycairn.swarm_env(maze="dfs:6x6", robots=4, like="cairn")
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    env.step(None if terminated or truncated else env.rule(observation))
print(env.summary["last_arrival"])
