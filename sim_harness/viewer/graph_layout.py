"""This module finds places for the points of a graph that has no coordinates. A place is a complex number here.

Two layouts are made, and the one whose edges cross less is kept. The layout by distances suits mazes and streets.
Rings suit a bushy tree, whose leaves the plane has no room for at their true distances.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sim_harness.mazes.graph import Graph
from sim_harness.mazes.shortest_routes import nearest_first

# A point keeps its distances to so many pivots and neighbours, and to fewer in a large graph.
_MOST_PIVOTS, _MOST_NEIGHBOURS, _FEWEST_OF_EACH, _MAX_DISTANCES_OF_EACH = 48, 32, 8, 400_000
_SHORTEST, _LONGEST = 0.75, 1.4  # times the median edge, so that no triangle is drawn flat
_MAX_ROUNDS, _MAX_PULLS = 200, 100_000_000  # a large graph gets fewer rounds
_PULL, _MOMENTUM = 0.7, 0.9
_MAX_COMPARED_EDGE_PAIRS = 1_000_000


def lay_out(graph: Graph) -> np.ndarray:
    """Return a row of x and y for each point."""
    ends = np.array([edge[:2] for edge in graph.edges], dtype=int).reshape(-1, 2)
    layouts = _layout_by_distances(graph), _layout_in_rings(graph)
    best = min(layouts, key=lambda places: count_crossings(places[ends]))
    return np.column_stack([best.real, best.imag]).astype(float)


def count_crossings(edges: np.ndarray) -> int:
    """Count the pairs of edges that cross, given a row of two ends for each. A large graph is judged by a sample."""
    sample = edges[:: 1 + len(edges) ** 2 // _MAX_COMPARED_EDGE_PAIRS]

    def straddles(lines: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Tell, for each line and each other edge, whether that edge's ends lie on both sides of the line."""
        origins, directions = lines[:, :1], (lines[:, 1:] - lines[:, :1]).conj()
        one, other = ((directions * (others[:, end] - origins)).imag for end in (0, 1))
        return np.asarray(one * other < -1e-9)

    return int((straddles(sample, edges) & straddles(edges, sample).T).sum()) // 2


class _Distances:
    """Distances are along the edges, in units of the median one. Extreme lengths are tamed, so that all edges show."""

    def __init__(self, graph: Graph) -> None:
        self.size = graph.cells
        self._affordable = max(_FEWEST_OF_EACH, _MAX_DISTANCES_OF_EACH // graph.cells)
        lengths = np.array([graph.steps(2 * index) for index in range(graph.passages)] or [1])
        tamed = np.clip(lengths / np.median(lengths), _SHORTEST, _LONGEST).tolist()
        self._onward = [
            [(tamed[half // 2], graph.end_of(half), None) for half in halves] for halves in graph.halves_from
        ]

    def nearest(self, origin: int) -> Iterator[tuple[float, int, None]]:
        return nearest_first(self.size, [(origin, None)], lambda point, _: self._onward[point])

    def to_pivots(self) -> tuple[list[int], np.ndarray]:
        """Pick far-flung points as pivots. Return them, and a row for each point with its distances to them."""
        pivots, columns = [], []
        to_nearest_pivot = np.full(self.size, np.inf)
        for _ in range(min(_MOST_PIVOTS, self._affordable, self.size)):
            pivots.append(int(to_nearest_pivot.argmax()))
            distances, reached, _ = zip(*self.nearest(pivots[-1]), strict=True)
            column = np.full(self.size, 1.05 * distances[-1] or 1.0)  # for points out of reach
            column[list(reached)] = distances
            columns.append(column)
            to_nearest_pivot = np.minimum(to_nearest_pivot, column)
        return pivots, np.array(columns).T

    def to_neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a row for each point with the points nearest to it, and one with its distances to them."""
        count = min(_MOST_NEIGHBOURS, self._affordable)
        neighbours = np.zeros((self.size, count), int)
        distances = np.zeros((self.size, count))  # a distance of 0 pads a row
        for point in range(self.size):
            lengths, found, _ = zip(*islice(self.nearest(point), count), strict=True)
            neighbours[point, : len(found)] = found
            distances[point, : len(found)] = lengths
        return neighbours, distances


def _layout_by_distances(graph: Graph) -> np.ndarray:
    """Keep each point at its true distance from its neighbours and from a few pivots, as nearly as the plane allows.

    This is the sparse stress model of Ortmann, Klimenta and Brandes. A pivot stands in for the points round it.
    """
    distances = _Distances(graph)
    pivots, to_pivots = distances.to_pivots()
    neighbours, to_neighbours = distances.to_neighbours()
    region_sizes = np.bincount(to_pivots.argmin(axis=1), minlength=len(pivots))
    is_far = to_pivots > to_neighbours.max(axis=1, keepdims=True)
    points_stood_for = np.hstack([to_neighbours > 0, is_far * np.minimum(region_sizes, to_pivots)])

    partners = np.hstack([neighbours, np.tile(pivots, (graph.cells, 1))])
    wanted = np.hstack([to_neighbours, to_pivots]).astype(np.float32)
    weights = points_stood_for / (wanted**2 + 1e-9)
    weights = (weights / (weights.sum(axis=1, keepdims=True) + 1e-9)).astype(np.float32)

    places = _first_guess(pivots, to_pivots).astype(np.complex64)
    velocities = np.zeros_like(places)
    for _ in range(min(_MAX_ROUNDS, _MAX_PULLS // wanted.size)):
        offsets = places[:, None] - places[partners]
        pulls = offsets * (weights * (wanted / (abs(offsets) + 1e-6) - 1))
        velocities = _MOMENTUM * velocities + _PULL * pulls.sum(axis=1)
        places += velocities
    return places.astype(complex)


def _first_guess(pivots: list[int], to_pivots: np.ndarray) -> np.ndarray:
    """Find the plane that best keeps the distances to the pivots, by pivot MDS (Brandes and Pich)."""
    squares = to_pivots**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    axes, weights, _ = np.linalg.svd(np.pad(centred, ((0, 1), (0, 1))), full_matrices=False)
    places = (axes[:-1, :2] * np.sqrt(weights[:2])) @ [1, 1j]
    places *= to_pivots.sum() / (abs(places[:, None] - places[pivots]).sum() or 1)
    # Twin dead ends are equally far from everything, and would never part.
    jitter = np.random.default_rng(0).normal(size=(len(places), 2)) @ [0.1, 0.1j]
    return np.asarray(places + jitter)


def _layout_in_rings(graph: Graph) -> np.ndarray:
    """Put the points on rings, by how many edges they are from the middle of a long route through their component."""
    import networkx  # which takes a tenth of a second, and which a maze of cells does without

    network = networkx.empty_graph(graph.cells)
    network.add_edges_from(edge[:2] for edge in graph.edges)
    middles = []
    for component in networkx.connected_components(network):
        *_, end = networkx.single_source_shortest_path_length(network, min(component))
        *_, other_end = networkx.single_source_shortest_path_length(network, end)
        route = networkx.shortest_path(network, end, other_end)
        middles.append(route[len(route) // 2])
    places = np.zeros(graph.cells, complex)
    for radius, layer in enumerate(networkx.bfs_layers(network, middles), start=1 if len(middles) > 1 else 0):
        places[layer] = radius * np.exp(2j * np.pi * (np.arange(len(layer)) + 0.5) / len(layer))
    return places
