"""The *limit* of a run keeps its search, and lets the news of the goal spread in all directions at a robot's speed.

Each robot that the news reaches at a node takes the true shortest way from there. No herald can beat that.
"""

import networkx

from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.summary import Tally


def distances_to_goal(layout):
    """Return each node's distance to the nearest goal, by its EUI-64 as the event log writes it."""
    graph = networkx.MultiGraph()
    for number, target in enumerate(layout.target):
        graph.add_edge(layout.origin(number), target, weight=layout.length[number])
    distances = networkx.multi_source_dijkstra_path_length(graph, layout.goals)
    return {str(node_eui64(node)): distance for node, distance in distances.items()}


def limit_of(case):
    """Return the first, mean and last arrival at the limit of this case of a sweep, and its shortest route."""
    plan, events = case[0].plan(case[1]), []
    run_engine(plan, Tally(), events.append, None)
    visits = [event for event in events if event["event"] == "visit"]
    found = min(visit["step"] for visit in visits if visit["at_goal"])
    distances, arrivals = distances_to_goal(plan.layout), {}
    for visit in visits:
        distance = distances[visit["node"]]
        if visit["step"] >= found + distance:
            arrivals.setdefault(visit["robot"], visit["step"] + distance)
    return found, sum(arrivals.values()) / len(arrivals), max(arrivals.values()), plan.shortest
