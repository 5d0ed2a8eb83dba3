"""This module makes a maze of a NetworkX graph, by finding lengths and coordinates among its attributes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import Graph, Point

_Attributes = Mapping[Any, Any]
_EARTH_RADIUS_M = 6_371_009
_LENGTH_WORDS = ("length", "len", "distance", "dist", "weight", "cost")  # the likeliest first
_BLANK = ("", None)


def from_networkx(network: Any) -> Graph:
    """Convert a NetworkX graph. A node's name is its `str`, and a tuple may also be given like a place, as 0,0."""
    nodes = {str(node): attributes for node, attributes in network.nodes(data=True)}
    if len(nodes) < len(network):
        raise InputError("two nodes of the graph have the same name as text")
    edges = [(str(one), str(other), attributes) for one, other, attributes in network.edges(data=True)]
    graph = from_attributes("networkx", nodes, edges, network.graph, network.is_directed())
    places = [(",".join(map(str, node)), at) for at, node in enumerate(network) if isinstance(node, tuple)]
    return replace(graph, aliases=(*graph.aliases, *places))


def from_attributes(
    kind: str,
    nodes: Mapping[str, _Attributes],
    edges: Sequence[tuple[str, str, _Attributes]],
    whole: _Attributes,
    directed: bool,
    merge_opposites: bool = True,
) -> Graph:
    """Build a graph from the attributes of its nodes, its edges and the whole. Unique labels become aliases."""
    notes: list[str] = []
    nodes = {name: {str(key).lower(): value for key, value in node.items()} for name, node in nodes.items()}
    lengths = edge_lengths([attributes for _, _, attributes in edges], notes)
    points: dict[str, Any] = {name: _coordinates_of(name, node) for name, node in nodes.items()}
    missing = lengths.count(None)
    if missing and all(point and all(map(math.isfinite, point)) for point in points.values()):
        has_xy = any("x" in node or "pos" in node for node in nodes.values())
        in_degrees = "4326" in str(whole.get("crs", "")) or not has_xy  # EPSG:4326 is longitude and latitude
        measure, unit = (_haversine_m, ", in metres") if in_degrees else (math.dist, "")
        for index, (one, other, _) in enumerate(edges):
            if lengths[index] is None:
                lengths[index] = measure(points[one], points[other])
        notes.append(f"the coordinates give {missing:,} edges their length{unit}")
    elif 0 < missing < len(edges):
        notes.append(f"{missing:,} edges have no length, and are taken as 1 long")
    named = [(one, other, length) for (one, other, _), length in zip(edges, lengths, strict=True)]
    graph = Graph.build(kind, points, named, directed, merge_opposites)
    labels = [str(node.get("label") or node.get("name") or "").strip() for node in nodes.values()]
    times = Counter(labels)
    aliases = tuple((label, number) for number, label in enumerate(labels) if label and times[label] == 1)
    return replace(graph, aliases=aliases, notes=(*notes, *graph.notes))


def _coordinates_of(name: str, node: _Attributes) -> Point | None:
    """Return a node's x and y, or its longitude and latitude, or its `pos`, if it has any."""
    pair = node.get("pos")
    for keys in (("x", "y"), ("lon", "lat"), ("longitude", "latitude")):
        if all(node.get(key) not in _BLANK for key in keys):
            pair = [node[key] for key in keys]
            break
    if pair is None or isinstance(pair, str):
        return None
    try:
        return float(pair[0]), float(pair[1])
    except (TypeError, ValueError, LookupError):
        raise InputError(f"node {name!r} is at {str(pair)[:60]}, which is not two numbers") from None


def _haversine_m(one: Point, other: Point) -> float:
    """Return the distance on the Earth between two points, each a longitude and a latitude."""
    lon, lat, other_lon, other_lat = map(math.radians, (*one, *other))
    along = math.sin((other_lat - lat) / 2) ** 2
    across = math.cos(lat) * math.cos(other_lat) * math.sin((other_lon - lon) / 2) ** 2
    return 2 * _EARTH_RADIUS_M * math.asin(min(1, abs(along + across)) ** 0.5)


def length_key(names: Iterable[Any]) -> Any:
    """Return the name that most likely stands for a length, such as `Distance (m)`, or None."""
    ranked = []
    for index, name in enumerate(names):
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())  # camelCase too
        for rank, word in enumerate(_LENGTH_WORDS):
            if word in words:
                ranked.append((rank, len(str(name)), index, name))
    return min(ranked)[-1] if ranked else None


def edge_lengths(edges: Sequence[_Attributes], notes: list[str]) -> list[float | None]:
    """Find each edge's length among its attributes. A missing `weight` is 1, as in NetworkX and Gephi."""
    names = dict.fromkeys(name for edge in edges for name, value in edge.items() if value not in _BLANK)
    key = length_key(names)
    if key is not None:
        return [_length_under(key, edge) for edge in edges]
    labels = [str(edge.get("label", "")) for edge in edges]  # which is where a drawing has its lengths
    if lengths := _lengths_in_labels(labels):
        notes.append("the edges' labels are taken as their lengths")
        return lengths
    if any(re.search(r"\d", label) for label in labels):
        notes.append("the edges' labels are not all numbers in one unit, so they are not taken as lengths")
    for name in names:
        is_numeric = all(_as_number(edge.get(name)) is not None for edge in edges)
        if is_numeric and not str(name).lower().endswith(("id", "key")):
            notes.append(f"the edges' {name!r} is not taken as their length; if it is, call it length")
            break
    return [None] * len(edges)


def _length_under(key: Any, edge: _Attributes) -> float | None:
    if (value := edge.get(key)) in _BLANK:
        return 1.0 if str(key).lower() == "weight" else None
    if (length := _as_number(value)) is None:
        raise InputError(f"an edge's {key} is {str(value)[:40]!r}, which is not a number")
    return length


def _lengths_in_labels(labels: list[str]) -> list[float | None]:
    """Return the labels as numbers if each is like `2.5`, `2,5` or `2.5 m`, in one unit. Otherwise return none."""
    found = [re.fullmatch(r"\s*(\d*\.\d+|\d+(?:,\d\d?)?)\s*([^\W\d]*)\s*", label) for label in labels]
    matches = [match for match in found if match]
    is_uniform = len(matches) == len(labels) and len({match[2] for match in matches} - {""}) <= 1
    return [float(match[1].replace(",", ".")) for match in matches] if is_uniform else []


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
