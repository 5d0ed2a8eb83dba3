"""The route that the swarm learned, read from the nodes' routing data by an observer."""

from collections.abc import Iterator, Mapping

from node_daemon.protocol.messages import Routing
from sim_harness.mazes.layout import passages_from, stops_of
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.runs.plan import Plan


def learned_route(plan: Plan, nodes: Mapping[int, Routing]) -> list[tuple[int, int]] | None:
    """The shortest way to a goal over exits by which a robot left and never came back (N + γ > 0).

    The last exits of any robot that arrived form such a way. The route is a list of (node, exit).
    """
    layout = plan.layout
    used_starts = layout.starts[: plan.options.robots]

    def ways(node: int, _: object) -> Iterator[tuple[float, int, int]]:
        if routing := nodes.get(node):
            for label, n, gamma in zip(routing["exits"], routing["n"], routing["gamma"], strict=True):
                if n + gamma > 0 and label in layout.labels(node):
                    each = layout.exit_labelled(node, label)
                    yield layout.length[each], layout.target[each], each

    came_by = {}
    for _, node, each in nearest_first(
        len(layout), ((start, -1) for start in used_starts), ways, sort_ties=True
    ):
        came_by[node] = each
        if node in layout.goals:
            route = []
            while (each := came_by[node]) >= 0:
                node = layout.origin(each)
                route.append((node, each))
            return route[::-1]
    return None


def route_cells(plan: Plan, route: list[tuple[int, int]]) -> list[int]:
    """Every cell that the route enters."""
    layout, stops = plan.layout, stops_of(plan.maze, plan.placement)
    ways = (
        list(passages_from(plan.maze, layout.cell[node], stops))[each - layout.first_exit[node]]
        for node, each in route
    )
    return [cell for way in ways for cell in way.cells]
