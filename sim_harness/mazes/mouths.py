"""A node on a map tells each of its exits by its *mouth*: a point of the exit's middle line, in sight of the node.

Lengths are in cells here, and a point is a complex number.
"""

import cmath
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.messages import Mouths
from sim_harness.mazes.clearance import Clearance, clearance_of
from sim_harness.mazes.grid import Grid
from sim_harness.mazes.layout import passages_from

_FURTHEST_M = 1.5  # a mouth that is far off tells a robot its heading better
_PAST_JUNCTION = 1.4  # clearances from its node to a mouth, unless the passage or the sight ends sooner
_CLEAR = 0.7  # the straight way to a mouth has this share of the least clearance that the middle line has


def mouths_of(maze: Grid, nodes: Iterable[int], cell_m: float, yaw_rad: float = 0) -> dict[int, Mouths]:
    """Return the mouths of the nodes that stand in these cells, by cell."""
    stops, clearance = set(nodes), clearance_of(maze.open_cells)
    mouths: dict[int, Mouths] = {node: [] for node in stops}
    for node in stops:
        for passage in passages_from(maze, node, stops):
            offset = _mouth([node, *passage.cells], clearance, _FURTHEST_M / cell_m)
            offset *= cmath.rect(1000 * cell_m, yaw_rad)
            mouths[node].append([passage.label, round(offset.real), round(offset.imag)])
    return mouths


def _mouth(line: list[int], clearance: Clearance, furthest: float) -> complex:
    """Return the offset of a far cell of a line's beginning, midway between parallel walls if one is."""
    rows, columns = np.divmod(line, clearance.shape[1])
    points, room = columns + 1j * rows, clearance[rows, columns]
    distances = np.abs(points - points[0])
    is_past_junction = distances >= _PAST_JUNCTION * np.maximum.accumulate(room)
    last = 1
    while last + 1 < len(line) and not (is_past_junction[last] and distances[last] >= furthest):
        way = np.linspace(points[0], points[last + 1], last + 2)
        if _sample(clearance, way).min() < _CLEAR * room[: last + 2].min() - 0.5:
            break
        last += 1
    # A passage that ends in sight is told by its end.
    candidates = range(last, 0, -1) if last + 1 < len(line) else ()
    midway = (each for each in candidates if is_past_junction[each] and _is_midway(points[each], clearance))
    return complex(points[next(midway, distances[: last + 1].argmax())] - points[0])


def _is_midway(point: complex, clearance: Clearance) -> bool:
    """Tell whether the clearance falls as fast as it can on two opposite sides of a point."""
    room = float(_sample(clearance, np.array(point)))
    steps = 0.7 * room * np.exp(1j * np.linspace(0, np.pi, 16))
    return bool(
        (
            np.maximum(_sample(clearance, point + steps), _sample(clearance, point - steps))
            < 0.32 * room + 0.4
        ).any()
    )


def _sample(clearance: Clearance, points: NDArray[np.complex128]) -> Clearance:
    samples: Clearance = clearance[points.imag.round().astype(int), points.real.round().astype(int)]
    return samples
