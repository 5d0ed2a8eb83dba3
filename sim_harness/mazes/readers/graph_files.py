"""GraphML and Nav2 route graphs."""

import math
import re
import warnings
from collections import Counter
from dataclasses import replace
from itertools import count
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import Graph, Point
from sim_harness.mazes.readers.networkx_graphs import from_facts

_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_OUR_KEYS = (
    ("x", "node", "double"),
    ("y", "node", "double"),
    ("role", "node", "string"),
    ("length", "edge", "double"),
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_graphml(data: bytes) -> Graph:
    """The nodes whose `role` says so are the starts and goals."""
    from networkx import NetworkXError  # only graphs need it
    from networkx.readwrite.graphml import GraphMLReader

    root = _parse_xml(data)
    is_ours = [key.get("id") for key in root.iter(f"{{{_GRAPHML}}}key")] == [name for name, _, _ in _OUR_KEYS]
    directed = _prepare(root)
    try:
        with warnings.catch_warnings(action="ignore"):
            reader = GraphMLReader(force_multigraph=True)  # given the tree, which saves parsing it again
            network = reader.make_graph(root.find(".//{*}graph"), *reader.find_graphml_keys(root))
    except (
        NetworkXError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(f"the GraphML is damaged: {error}") from error
    nodes = {name: network.graph["node_default"] | facts for name, facts in network.nodes(data=True)}
    edges = [
        (one, other, network.graph["edge_default"] | facts)
        for one, other, _, facts in sorted(network.edges(keys=True, data=True), key=lambda edge: edge[2])
    ]
    graph = from_facts("graphml", nodes, edges, network.graph, directed=directed, is_settled=is_ours)
    starts, goals = (
        tuple(number for number, facts in enumerate(nodes.values()) if role in _role(facts))
        for role in ("start", "goal")
    )
    graph = replace(graph, starts=starts, goals=goals)
    return _as_yed_shows_it(graph) if any(key.get("yfiles.type") for key in root) else graph


def _role(facts: dict[str, Any]) -> list[str]:
    return [
        word for name, value in facts.items() if name.lower() == "role" for word in str(value).lower().split()
    ]


def _prepare(root: ElementTree.Element) -> bool:
    """Keep NetworkX from dropping or inventing anything, and say whether the graph is directed.

    The order of the edges numbers the exits, so each edge gets its place in the file for an id.
    """
    for element in () if root.tag.startswith(f"{{{_GRAPHML}}}") else root.iter():
        element.tag = re.sub(r"^(\{[^}]*graphdrawing[^}]*\})?(?=\w)", f"{{{_GRAPHML}}}", element.tag)
    graphs, nodes = root.findall(".//{*}graph"), root.findall(".//{*}node")
    groups = [node for node in nodes if node.get("yfiles.foldertype")]
    if len(graphs) != 1 + len(groups) or root.find(".//{*}hyperedge") is not None:
        raise InputError("a GraphML file must hold exactly one graph, without nested graphs or hyperedges")
    for group in groups:
        group.set("yfiles.foldertype", "group")
    declared = Counter(node.get("id") for node in nodes)
    for name, times in declared.items():
        if times > 1 or name is None:
            raise InputError(f"node {name!r} is declared twice" if name is not None else "a node has no id")
    for key in root.findall("{*}key"):
        key.attrib |= {"attr.type": "string", "attr.name": key.get("attr.name", key.get("id", ""))}
        if key.get("for", "all") == "all":
            key.set("for", "edge")
    for number, edge in enumerate(root.findall(".//{*}edge")):
        if not {edge.get("source"), edge.get("target")} <= declared.keys():
            ends = f"from {edge.get('source')!r} to {edge.get('target')!r}"
            raise InputError(f"the edge {ends} names a node that the file does not declare")
        edge.attrib = {"id": str(number), "source": edge.attrib["source"], "target": edge.attrib["target"]}
    directed = graphs[0].get("edgedefault") == "directed"
    graphs[0].set("edgedefault", "directed")
    return directed


def _as_yed_shows_it(graph: Graph) -> Graph:
    """Its labels are the names, and its y runs down."""
    labels = {number: " ".join(label.split()) for label, number in graph.aliases if label not in graph.names}
    names = tuple(labels.get(number, name) for number, name in enumerate(graph.names))
    points = graph.points and tuple((x, -y) for x, y in graph.points)
    if len(set(names)) < len(names):
        return replace(graph, points=points)
    return replace(graph, names=names, points=points, aliases=tuple(zip(graph.names, count())))


def _parse_xml(data: bytes) -> ElementTree.Element:
    def refuse(*_: object) -> None:
        raise InputError("the file defines XML entities, which could expand past the limit of 256 MiB")

    screen = expat.ParserCreate()
    screen.EntityDeclHandler = refuse
    try:
        screen.Parse(data.lstrip(), True)
        return ElementTree.fromstring(data.lstrip())
    except (expat.ExpatError, ElementTree.ParseError, LookupError) as error:
        raise InputError(f"the XML is damaged or cut short: {error}") from error


def write_graphml(graph: Graph) -> bytes:
    if any(_NOT_XML.search(name) for name in graph.names):
        raise InputError("a node's name holds a control character, which XML cannot")
    root = ElementTree.Element("graphml", xmlns=_GRAPHML)
    for name, owner, kind in _OUR_KEYS:
        ElementTree.SubElement(root, "key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind})
    body = ElementTree.SubElement(root, "graph", edgedefault="undirected")

    def add(tag: str, attributes: dict[str, str], facts: dict[str, object]) -> None:
        element = ElementTree.SubElement(body, tag, attributes)
        for key, value in facts.items():
            if value != "":
                ElementTree.SubElement(element, "data", key=key).text = str(value)

    for index, name in enumerate(graph.names):
        role = " ".join(
            role for role, ends in (("start", graph.starts), ("goal", graph.goals)) if index in ends
        )
        add(
            "node",
            {"id": name},
            {**dict(zip("xy", graph.points[index] if graph.points else (), strict=False)), "role": role},
        )
    for one, other, length in graph.edges:
        add("edge", {"source": graph.names[one], "target": graph.names[other]}, {"length": length})
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return written + b"\n"


def _id(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_route_graph(document: dict[str, Any]) -> Graph:
    """Coordinates are metres, whatever the file declares, and an edge is the straight line between its nodes."""
    points: dict[str, Point] = {}
    links = []
    features: list[Any] = document["features"] if isinstance(document["features"], list) else [None]
    for number, feature in enumerate(features, 1):
        try:
            facts = feature["properties"]
            if feature["geometry"]["type"] != "Point":
                links.append((_id(facts["startid"]), _id(facts["endid"])))
                continue
            name, (x, y) = _id(facts["id"]), map(float, feature["geometry"]["coordinates"][:2])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"feature {number} is neither a point with an id nor a line with startid and endid"
            ) from error
        if points.setdefault(name, (x, y)) != (x, y):
            raise InputError(f"feature {number}: node {name!r} is declared twice")
    edges = (
        (a, b, math.dist(points[a], points[b]) if a in points and b in points else None) for a, b in links
    )
    return Graph.build("nav2-route", points, edges, directed=True)
