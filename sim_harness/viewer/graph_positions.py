"""This module places a graph's points. Coordinates run right and down, and the median edge is two units long."""

from collections import Counter

import numpy as np

from sim_harness.drawing.shapes import Point
from sim_harness.mazes.graph import Graph
from sim_harness.viewer.graph_layout import lay_out

_LOOP_CORNERS = (0.25 - 0.4j, -0.8j, -0.25 - 0.4j)


def positions_of(graph: Graph) -> list[Point]:
    points = np.array(graph.points, dtype=float) * (1, -1) if graph.points else lay_out(graph)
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
