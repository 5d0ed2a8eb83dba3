"""This module places a graph's points. Coordinates run right and down, and the median edge is two units long."""

from collections import Counter

import networkx
import numpy as np

from sim_harness.drawing.shapes import Point
from sim_harness.mazes.graph import Graph

_PIVOTS = 24
_MAX_POINTS_ON_SPRINGS = 450  # their cost grows with the square, and NetworkX wants SciPy from 500
_MIN_DISTINCT_SHARE = 0.9
_LOOP_CORNERS = (0.25 - 0.4j, -0.8j, -0.25 - 0.4j)


def positions_of(graph: Graph) -> list[Point]:
    points = np.array(graph.points, dtype=float) * (1, -1) if graph.points else _lay_out(graph)
    return [(x, y) for x, y in _rescale(points, graph).round(3).tolist()]


def edge_lines(graph: Graph, points: list[Point]) -> list[list[Point]]:
    """Return each edge's line. A loop is a diamond, and parallel edges bend to each side in turn."""
    lines = []
    edges_between = Counter[frozenset[int]]()
    for one, other, _ in graph.edges:
        rank = edges_between[frozenset((one, other))]
        edges_between[frozenset((one, other))] += 1
        start, end = (complex(*points[each]) for each in sorted((one, other)))  # 1j is a quarter turn
        bends = []
        if one == other:
            bends = [start + corner * 1j ** (1.5 * rank) for corner in _LOOP_CORNERS]
        elif rank:
            bends = [(start + end) / 2 + (end - start) * 0.18j * (-1) ** rank * ((rank + 1) // 2)]
        lines.append([points[one], *((round(z.real, 3), round(z.imag, 3)) for z in bends), points[other]])
    return lines


def median_gap(points: list[Point]) -> float:
    """Estimate the median distance from a point to the nearest other, from a sample."""
    distinct = np.unique([complex(*point) for point in points])
    if len(distinct) < 2:
        return 1
    sample = distinct[:: 1 + len(distinct) // 100]
    return float(np.median([np.partition(abs(distinct - each), 1)[1] for each in sample]))


def _rescale(points: np.ndarray, graph: Graph) -> np.ndarray:
    ends = np.array([edge[:2] for edge in graph.edges], dtype=int).reshape(-1, 2)
    lengths = np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)
    median = np.median(lengths[lengths > 0]) if lengths.any() else 1
    return np.asarray((points - points.min(axis=0)) * 2 / median)


def _lay_out(graph: Graph) -> np.ndarray:
    """Place the points by distances, which suits streets. If they overlap, as in a tree, use rings and springs."""
    points = _rescale(_layout_by_distances(graph), graph)
    is_small = graph.cells <= _MAX_POINTS_ON_SPRINGS
    if len(np.unique(points.round(), axis=0)) >= graph.cells * (1 if is_small else _MIN_DISTINCT_SHARE):
        return points
    network = networkx.empty_graph(graph.cells)
    network.add_edges_from(edge[:2] for edge in graph.edges)
    rings = _layout_in_rings(network)
    if not is_small:
        return rings
    relaxed = networkx.spring_layout(network, pos=dict(enumerate(rings)), iterations=150, seed=0)
    return np.array([relaxed[point] for point in range(graph.cells)])


def _layout_in_rings(network: networkx.Graph) -> np.ndarray:
    """Put the points on rings, by how many edges they are from the middle of a long route through their component."""
    middles = []
    for component in networkx.connected_components(network):
        *_, end = networkx.bfs_tree(network, min(component))
        *_, other_end = networkx.bfs_tree(network, end)
        route = networkx.shortest_path(network, end, other_end)
        middles.append(route[len(route) // 2])
    points = np.zeros((len(network), 2))
    for radius, layer in enumerate(networkx.bfs_layers(network, middles), start=1 if len(middles) > 1 else 0):
        angles = 2 * np.pi * (np.arange(len(layer)) + 0.5) / len(layer)
        points[layer] = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return points


def _layout_by_distances(graph: Graph) -> np.ndarray:
    """Find the plane that best keeps the distances to a few far-flung points, by pivot MDS (Brandes and Pich)."""
    columns = []
    to_nearest_pivot = np.full(graph.cells, np.inf)
    for _ in range(min(_PIVOTS, graph.cells)):
        reached = graph.distances([int(to_nearest_pivot.argmax())])
        column = np.full(graph.cells, 1.05 * max(reached.values()) or 1.0)  # for points out of reach
        column[list(reached)] = list(reached.values())
        columns.append(column**2)
        to_nearest_pivot = np.minimum(to_nearest_pivot, column)
    squares = np.array(columns).T
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    axes, weights, _ = np.linalg.svd(np.pad(centred, ((0, 1), (0, 1))), full_matrices=False)
    plane = axes[:-1, :2] * np.sqrt(weights[:2])
    # Twin dead ends are equally far from everything, and would hide each other.
    jitter = np.random.default_rng(0).normal(size=plane.shape) * np.ptp(plane) * 0.002
    return np.asarray(plane + jitter)
