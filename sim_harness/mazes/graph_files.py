"""GraphML and Nav2 route graphs."""

import math
import re
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import Graph, Point

_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_graphml(data: bytes) -> tuple[Graph, dict[str, list[str]]]:
    """The graph, and the nodes whose `role` says start or goal."""
    root = _parse_xml(data)
    graphs = root.findall(".//{*}graph")
    if len(graphs) != 1 or root.find(".//{*}hyperedge") is not None:
        raise InputError("a GraphML file must hold exactly one graph, without nested graphs or hyperedges")
    keys = root.findall("{*}key")
    names = {key.get("id"): key.get("attr.name", key.get("id", "")).lower() for key in keys}

    def attributes(element: ElementTree.Element, kind: str) -> dict[str, str]:
        own = [key for key in keys if key.get("for", "all") in (kind, "all")]
        found = {names[key.get("id")]: text for key in own if (text := key.findtext("{*}default"))}
        return found | {
            names.get(each.get("key"), ""): each.text or "" for each in element.findall("{*}data")
        }

    points: dict[str, Point | None] = {}
    roles: dict[str, list[str]] = {"start": [], "goal": []}
    for node in graphs[0].findall("{*}node"):
        name, facts = node.get("id", ""), attributes(node, "node")
        if name in points:
            raise InputError(f"node {name!r} is declared twice")
        located = "x" in facts and "y" in facts
        points[name] = (_number(facts["x"], name), _number(facts["y"], name)) if located else None
        for role in roles.keys() & facts.get("role", "").split():
            roles[role].append(name)
    edges = []
    for edge in graphs[0].findall("{*}edge"):
        one, other, facts = edge.get("source", ""), edge.get("target", ""), attributes(edge, "edge")
        length = facts.get("length", facts.get("weight"))
        edges.append((one, other, None if length is None else _number(length, one)))
    return Graph.build("graphml", points, edges, graphs[0].get("edgedefault") == "directed"), roles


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


def _number(text: str, node: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text[:40]!r}, at node {node!r}, is not a number") from None


def write_graphml(graph: Graph) -> bytes:
    if any(_NOT_XML.search(name) for name in graph.names):
        raise InputError("a node's name holds a control character, which XML cannot")
    root = ElementTree.Element("graphml", xmlns=_GRAPHML)
    for name, owner, kind in (
        ("x", "node", "double"),
        ("y", "node", "double"),
        ("role", "node", "string"),
        ("length", "edge", "double"),
    ):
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
