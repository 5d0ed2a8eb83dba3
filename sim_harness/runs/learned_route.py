"""An observer reads the route that the swarm learned from the nodes' routing data."""

from collections.abc import Iterator, Mapping

from node_daemon.protocol.messages import Routing
from sim_harness.mazes.layout import passages_from
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.runs.plan import Plan


def learned_route(plan: Plan, nodes: Mapping[int, Routing]) -> list[tuple[int, int]] | None:
    """Return the shortest route to a goal over exits by which a robot left and never came back (N + γ > 0).

    The last exits of any robot that arrived form such a route. It is a list of (node, exit).
    """
    layout, goals = plan.layout, plan.timetable.periods[-1].goals

    def onward(node: int, _: object) -> Iterator[tuple[float, int, int]]:
        if routing := nodes.get(node):
            for label, n, gamma in zip(routing["exits"], routing["n"], routing["gamma"], strict=True):
                if n + gamma > 0 and label in layout.labels(node):
                    exit = layout.exit_labelled(node, label)
                    yield layout.length[exit], layout.target[exit], exit

    used_starts = [(start, -1) for start in layout.starts[: plan.options.robots]]  # reached by no exit
    came_by = {}
    for _, node, exit in nearest_first(len(layout), used_starts, onward, sort_ties=True):
        came_by[node] = exit
        if node in goals:
            route = []
            while (exit := came_by[node]) >= 0:
                node = layout.origin(exit)
                route.append((node, exit))
            return route[::-1]
    return None


def route_cells(plan: Plan, route: list[tuple[int, int]]) -> list[int]:
    """Return every cell that the route enters."""
    stops = set(plan.layout.cell)
    cells: list[int] = []
    for node, exit in route:
        passages = list(passages_from(plan.maze, plan.layout.cell[node], stops))
        cells += passages[exit - plan.layout.first_exit[node]].cells
    return cells
