import waycairn

result = waycairn.run("dfs:10x10", robots=5, engine="memory")
print(result.last_arrival / result.shortest, result.folder.path)


import networkx

result = waycairn.run(networkx.grid_2d_graph(6, 6), start=(0, 0), goal=(5, 5), engine="memory")
print(result.outcome, result.arrived, result.mean_arrival)


study = waycairn.study("dfs:10x10", policies=["cairn", "lrv"], loops=[0, 0.1, 0.2], seeds=50)
print(max(run.last_arrival for run in study.runs))
for line in study.lines:
    print(
        line.policy,
        line.swept["loops"],
        line.last_arrival.value,
        line.last_arrival.low,
        line.last_arrival.high,
    )
study.plot("loops.pdf", y="last")
