"""A NetworkX graph as a maze."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import Graph, Point
from sim_harness.mazes.readers.edge_lengths import lengths_of

Facts = Mapping[Any, Any]
_EARTH_RADIUS_M = 6_371_009


def from_networkx(network: Any) -> Graph:
    """A node's name is its `str`. One that is a tuple may also be given as a place is, like 0,0."""
    nodes = {str(node): facts for node, facts in network.nodes(data=True)}
    if len(nodes) < len(network):
        raise InputError("two nodes of the graph have the same name as text")
    edges = [(str(one), str(other), facts) for one, other, facts in network.edges(data=True)]
    graph = from_facts("networkx", nodes, edges, network.graph, directed=network.is_directed())
    tuples = ((node, number) for number, node in enumerate(network) if isinstance(node, tuple))
    return replace(graph, aliases=(*graph.aliases, *((",".join(map(str, node)), at) for node, at in tuples)))


def from_facts(
    kind: str,
    nodes: Mapping[str, Facts],
    edges: Sequence[tuple[str, str, Facts]],
    about: Facts,
    **options: bool,
) -> Graph:
    """From the attributes of nodes, edges and the whole. `options` are those of `Graph.build`."""
    notes = list[str]()
    nodes = {name: {str(key).lower(): value for key, value in facts.items()} for name, facts in nodes.items()}
    lengths = lengths_of([facts for _, _, facts in edges], notes)
    on_earth = "4326" in str(about.get("crs", "")) or not any(
        {"x", "pos"} & facts.keys() for facts in nodes.values()
    )
    points = {name: _point(name, facts) for name, facts in nodes.items()}
    missing = lengths.count(None)
    if missing and all(point and all(map(math.isfinite, point)) for point in points.values()):
        measure = _on_earth if on_earth else math.dist
        lengths = [
            measure(points[one], points[other]) if length is None else length  # type: ignore[arg-type]
            for (one, other, _), length in zip(edges, lengths, strict=True)
        ]
        notes.append(
            f"the coordinates give {missing:,} edges their length{', in metres' if on_earth else ''}"
        )
    elif 0 < missing < len(edges):
        notes.append(f"{missing:,} edges have no length, and are taken as 1 long")
    named = [(one, other, length) for (one, other, _), length in zip(edges, lengths, strict=True)]
    graph = Graph.build(kind, points, named, **options)
    labels = {
        name: str(facts.get("label") or facts.get("name") or "").strip() for name, facts in nodes.items()
    }
    times = Counter(labels.values())
    aliases = tuple(
        (label, number) for number, label in enumerate(labels.values()) if label and times[label] == 1
    )
    return replace(graph, aliases=aliases, notes=(*notes, *graph.notes))


def _point(name: str, facts: Facts) -> Point | None:
    for keys in (("x", "y"), ("lon", "lat"), ("longitude", "latitude")):
        if all(facts.get(key) not in ("", None) for key in keys):
            pair = [facts[key] for key in keys]
            break
    else:
        pair = facts.get("pos")  # type: ignore[assignment]
        if pair is None or isinstance(pair, str):
            return None
    try:
        return float(pair[0]), float(pair[1])
    except (TypeError, ValueError, LookupError):
        raise InputError(f"node {name!r} is at {str(pair)[:60]}, which is not two numbers") from None


def _on_earth(one: Point, other: Point) -> float:
    """The haversine formula, for longitudes and latitudes."""
    east, north, other_east, other_north = map(math.radians, (*one, *other))
    across = math.cos(north) * math.cos(other_north) * math.sin((other_east - east) / 2) ** 2
    return (
        2 * _EARTH_RADIUS_M * math.asin(min(1, abs(math.sin((other_north - north) / 2) ** 2 + across)) ** 0.5)
    )
