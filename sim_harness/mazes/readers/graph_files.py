"""This module reads and writes GraphML, and reads Nav2's route graphs, which are GeoJSON."""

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
from sim_harness.mazes.graph import Graph, Point, undeclared_node_error
from sim_harness.mazes.readers.networkx_graphs import from_attributes

_GRAPHML = "http://graphml.graphdrawing.org/xmlns"
_OUR_KEYS = {
    "x": {"for": "node", "attr.name": "x", "attr.type": "double"},
    "y": {"for": "node", "attr.name": "y", "attr.type": "double"},
    "role": {"for": "node", "attr.name": "role", "attr.type": "string"},
    "length": {"for": "edge", "attr.name": "length", "attr.type": "double"},
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_graphml(data: bytes) -> Graph:
    """Read a GraphML file through NetworkX. The nodes whose `role` says so are the starts and goals."""
    from networkx import NetworkXError  # only graphs need it
    from networkx.readwrite.graphml import GraphMLReader

    root = _parse_xml(data)
    # In a file from `write_graphml`, opposite edges have been merged already.
    is_ours = [key.get("id") for key in root.iter(f"{{{_GRAPHML}}}key")] == list(_OUR_KEYS)
    directed = _prepare_for_networkx(root)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader = GraphMLReader(force_multigraph=True)  # given the tree, which saves parsing it again
            network = reader.make_graph(root.find(".//{*}graph"), *reader.find_graphml_keys(root))
    except (NetworkXError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the GraphML is damaged: {error}") from error
    nodes = {name: network.graph["node_default"] | own for name, own in network.nodes(data=True)}
    in_file_order = sorted(network.edges(keys=True, data=True), key=lambda edge: edge[2])
    edges = [(one, other, network.graph["edge_default"] | own) for one, other, _, own in in_file_order]
    graph = from_attributes("graphml", nodes, edges, network.graph, directed, merge_opposites=not is_ours)
    roles = list(map(_roles_of, nodes.values()))
    starts = tuple(number for number, words in enumerate(roles) if "start" in words)
    goals = tuple(number for number, words in enumerate(roles) if "goal" in words)
    graph = replace(graph, starts=starts, goals=goals)
    return _as_yed_shows_it(graph) if any(key.get("yfiles.type") for key in root) else graph


def _roles_of(node: dict[str, Any]) -> list[str]:
    return " ".join(str(value) for name, value in node.items() if name.lower() == "role").lower().split()


def _prepare_for_networkx(root: ElementTree.Element) -> bool:
    """Check and edit the tree so that NetworkX drops and invents nothing. Return whether the graph is directed."""
    if not root.tag.startswith(f"{{{_GRAPHML}}}"):  # the namespace is missing, or spelt another way
        for element in root.iter():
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
            raise InputError("a node has no id" if name is None else f"node {name!r} is declared twice")
    for key in root.findall("{*}key"):
        key.attrib |= {"attr.type": "string", "attr.name": key.get("attr.name", key.get("id", ""))}
        if key.get("for", "all") == "all":
            key.set("for", "edge")
    # The order of the edges numbers the exits, so each edge gets its place in the file for an id.
    for number, edge in enumerate(root.findall(".//{*}edge")):
        if not {edge.get("source"), edge.get("target")} <= declared.keys():
            raise undeclared_node_error(edge.get("source"), edge.get("target"))
        edge.attrib = {"id": str(number), "source": edge.attrib["source"], "target": edge.attrib["target"]}
    directed = graphs[0].get("edgedefault") == "directed"
    graphs[0].set("edgedefault", "directed")
    return directed


def _as_yed_shows_it(graph: Graph) -> Graph:
    """Flip a yEd graph's y, which runs down, and make its labels the names if they are unique."""
    labels = {number: " ".join(label.split()) for label, number in graph.aliases if label not in graph.names}
    names = tuple(labels.get(number, name) for number, name in enumerate(graph.names))
    points = graph.points and tuple((x, -y) for x, y in graph.points)
    if len(set(names)) < len(names):
        return replace(graph, points=points)
    return replace(graph, names=names, points=points, aliases=tuple(zip(graph.names, count())))


def _parse_xml(data: bytes) -> ElementTree.Element:
    """Parse XML, after a first pass that refuses entities, since a small file could expand without bound."""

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
    for name, declaration in _OUR_KEYS.items():
        ElementTree.SubElement(root, "key", {"id": name, **declaration})
    body = ElementTree.SubElement(root, "graph", edgedefault="undirected")

    def add_data(element: ElementTree.Element, **values: object) -> None:
        for key, value in values.items():
            ElementTree.SubElement(element, "data", key=key).text = str(value)

    for index, name in enumerate(graph.names):
        node = ElementTree.SubElement(body, "node", id=name)
        if graph.points:
            add_data(node, x=graph.points[index][0], y=graph.points[index][1])
        roles = [role for role, ends in (("start", graph.starts), ("goal", graph.goals)) if index in ends]
        if roles:
            add_data(node, role=" ".join(roles))
    for one, other, length in graph.edges:
        edge = ElementTree.SubElement(body, "edge", source=graph.names[one], target=graph.names[other])
        add_data(edge, length=length)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _node_name(value: object) -> str:
    """Return a JSON id as a name, in which 3.0 is the same as 3."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_route_graph(document: dict[str, Any]) -> Graph:
    """Read a Nav2 route graph. Coordinates are metres, whatever the file declares, and every edge is straight."""
    points: dict[str, Point] = {}
    links = []
    features: list[Any] = document["features"] if isinstance(document["features"], list) else [None]
    for number, feature in enumerate(features, 1):
        try:
            properties, geometry = feature["properties"], feature["geometry"]
            if geometry["type"] != "Point":
                links.append((_node_name(properties["startid"]), _node_name(properties["endid"])))
                continue
            name = _node_name(properties["id"])
            x, y = map(float, geometry["coordinates"][:2])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            problem = "is neither a point with an id nor a line with startid and endid"
            raise InputError(f"feature {number} {problem}") from error
        if points.setdefault(name, (x, y)) != (x, y):
            raise InputError(f"feature {number}: node {name!r} is declared twice")
    edges = ((a, b, math.dist(points[a], points[b]) if {a, b} <= points.keys() else None) for a, b in links)
    return Graph.build("nav2-route", points, edges, directed=True)
