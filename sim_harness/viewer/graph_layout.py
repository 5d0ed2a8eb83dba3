"""Where to draw a graph's points. Coordinates run right and down, and a typical edge is two units long."""

from collections import Counter

import networkx
import numpy as np

from sim_harness.drawing.shapes import Point
from sim_harness.mazes.graph import Graph

_PIVOTS = 24
_MOST_ON_SPRINGS = 450  # their cost grows with the square, and NetworkX wants SciPy from 500
_CROWDED = 0.9


def positions_of(graph: Graph) -> list[Point]:
    points = np.array(graph.points, dtype=float) * (1, -1) if graph.points else _laid_out(graph)
    return [(x, y) for x, y in _to_scale(points, graph).round(3).tolist()]


def lines_of(graph: Graph, points: list[Point]) -> list[list[Point]]:
    """For each edge. One that joins the same points as an earlier one bends aside, and a loop is a diamond."""
    lines, earlier = [], Counter[frozenset[int]]()
    for one, other, _ in graph.edges:
        rank = earlier[frozenset((one, other))]
        earlier[frozenset((one, other))] += 1
        start, end = (complex(*points[each]) for each in sorted((one, other)))
        bends = []
        if one == other:
            bends = [start + corner * 1j ** (1.5 * rank) for corner in (0.25 - 0.4j, -0.8j, -0.25 - 0.4j)]
        elif rank:
            bends = [(start + end) / 2 + (end - start) * 0.18j * (-1) ** rank * ((rank + 1) // 2)]
        lines.append([points[one], *((round(z.real, 3), round(z.imag, 3)) for z in bends), points[other]])
    return lines


def usual_gap(points: list[Point]) -> float:
    """From a point to the nearest other, by a sample."""
    distinct = np.unique(np.array(points) @ (1, 1j))
    sample = distinct[:: 1 + len(distinct) // 100]
    return (
        float(np.median([np.partition(abs(distinct - each), 1)[1] for each in sample]))
        if len(distinct) > 1
        else 1
    )


def _to_scale(points: np.ndarray, graph: Graph) -> np.ndarray:
    ends = np.array([edge[:2] for edge in graph.edges], dtype=int).reshape(-1, 2)
    lengths = np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)
    typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
    return np.asarray((points - points.min(axis=0)) * 2 / typical)


def _laid_out(graph: Graph) -> np.ndarray:
    """Distances alone suit what is flat, such as streets. They fold the branches of a tree onto each other."""
    points = _to_scale(_by_distances(graph), graph)
    if (
        len(np.unique(points.round(), axis=0))
        >= (1 if graph.cells <= _MOST_ON_SPRINGS else _CROWDED) * graph.cells
    ):
        return points
    network = networkx.empty_graph(graph.cells)
    network.add_edges_from(edge[:2] for edge in graph.edges)
    if graph.cells <= _MOST_ON_SPRINGS:
        laid = networkx.spring_layout(
            network, pos=dict(enumerate(_in_rings(network))), iterations=150, seed=0
        )
        return np.array([laid[point] for point in range(graph.cells)])
    return _in_rings(network)


def _in_rings(network: networkx.Graph) -> np.ndarray:
    """NetworkX's layers, from the middle of each part outward, bent into rings."""
    ends = [
        list(networkx.bfs_tree(network, min(part)))[-1] for part in networkx.connected_components(network)
    ]
    longest = (
        networkx.shortest_path(network, end, list(networkx.bfs_tree(network, end))[-1]) for end in ends
    )
    layers = list(networkx.bfs_layers(network, [path[len(path) // 2] for path in longest]))
    points = np.zeros((len(network), 2))
    radii = np.arange(len(layers)) + (len(layers[0]) > 1)
    for layer, radius in zip(layers, radii, strict=True):
        angles = 2 * np.pi * (np.arange(len(layer)) + 0.5) / len(layer)
        points[layer] = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return points


def _by_distances(graph: Graph) -> np.ndarray:
    """Pivot MDS (Brandes and Pich): the plane that best keeps the distances to a few far-flung points."""
    columns, nearest = [], np.full(graph.cells, np.inf)
    for _ in range(min(_PIVOTS, graph.cells)):
        found = graph.distances([int(nearest.argmax())])
        column = np.full(graph.cells, 1.05 * max(found.values()) or 1.0)
        column[list(found)] = list(found.values())
        columns.append(column**2)
        nearest = np.minimum(nearest, column)
    squares = np.array(columns).T
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    axes, weights, _ = np.linalg.svd(np.pad(centred, ((0, 1), (0, 1))), full_matrices=False)
    plane = axes[:-1, :2] * np.sqrt(weights[:2])
    # Twin dead ends are equally far from everything, and would hide each other.
    jitter = np.random.default_rng(0).normal(size=plane.shape) * np.ptp(plane) * 0.002
    return np.asarray(plane + jitter)
