"""Graphs as a line per edge: two names and perhaps a length, or what NetworkX's `write_edgelist` writes."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from unicodedata import normalize

from node_daemon.protocol.errors import InputError
from sim_harness.mazes.graph import Graph, NamedEdge
from sim_harness.mazes.readers.delimited_rows import Row, split_rows
from sim_harness.mazes.readers.edge_lengths import length_key, lengths_of

_ENDS = (
    {"source", "from", "start", "src", "origin", "u", "node1", "tail"},
    {"target", "to", "end", "dst", "dest", "destination", "v", "node2", "head"},
)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NAME = r"(\([^()]*\)|[^\s,;]+)"
_NETWORKX_LINE = re.compile(rf"\s*{_NAME}[\s,;]+{_NAME}[\s,;]+(\{{.*\}})\s*")
_COMMENT = re.compile(r"\s*(%|#(\s|#|$))")
_SAMPLE = 200


def is_edge_list(lines: list[str]) -> bool:
    lines = _without_comments(lines)
    if any(map(_NETWORKX_LINE.fullmatch, lines[:_SAMPLE])):
        return True
    try:
        rows = [fields for _, fields in split_rows(lines[:_SAMPLE])]
    except InputError:
        rows = [
            fields for _, fields in split_rows([line.replace('"', "")[:1000] for line in lines[:_SAMPLE]])
        ]
    if any(None not in _named_ends(fields) for fields in rows[:20]):
        return True
    if any(
        fields[-1] in "[{" or fields[0].startswith("{") or fields[0].endswith(":") for fields in rows[1:]
    ):  # GML, DOT, YAML or a program
        return False
    if (
        len(rows) > 1
        and len(rows[0]) == len(rows[1]) > 2
        and length_key(rows[0])
        and any(map(_NUMBER.fullmatch, rows[1]))
    ):
        return True
    pairs = sum(len(fields) == 2 for fields in rows)
    weighted = sum(len(fields) == 3 and any(map(_NUMBER.fullmatch, fields)) for fields in rows)
    return 2 * max(pairs, weighted) >= len(rows) > 0


def read_edge_list(lines: list[str], has_header: bool | None = None) -> Graph:
    """`has_header` says whether the first line is no edge, where the lines themselves do not."""
    lines, notes = _without_comments(lines), list[str]()
    if any(map(_NETWORKX_LINE.fullmatch, lines[:_SAMPLE])):
        edges = _networkx_edges(lines, notes)
    else:
        header, rows = _split_header(split_rows(lines), has_header, notes)
        edges = list(_edges(rows, len(header) or _usual_width(rows), _columns(header, rows, notes)))
        if has_header is None and not header:
            _check_names(rows)
    graph = Graph.build("edge-list", {name: None for edge in edges for name in edge[:2]}, edges)
    spellings: dict[str, str] = {}
    for name in graph.names:  # names are not declared here, so a slip of the finger makes a new node
        if (twin := spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            notes.append(f"{twin!r} and {name!r} look alike, and are taken as two nodes")
            break
    return replace(graph, notes=(*notes, *graph.notes))


def _without_comments(lines: list[str]) -> list[str]:
    """Above the first edge, `#` needs no space after it."""
    top = next(
        (index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#", "%")), len(lines)
    )
    return [""] * top + ["" if _COMMENT.match(line) else line for line in lines[top:]]


def _networkx_edges(lines: list[str], notes: list[str]) -> list[NamedEdge]:
    ends, facts = [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                one, other, data = _NETWORKX_LINE.fullmatch(line).groups()  # type: ignore[union-attr]
                facts.append(dict(ast.literal_eval(re.sub(r"np\.\w+(?=\()", "", data))))
            except (AttributeError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                raise InputError(
                    f"line {number}: expected two names and {{...}}, as NetworkX writes them"
                ) from None
            ends.append((one, other))
    return [(*pair, length) for pair, length in zip(ends, lengths_of(facts, notes), strict=True)]


def _named_ends(fields: list[str]) -> list[int | None]:
    words = [re.sub(r"[\W_]", "", field.lower()) for field in fields]
    words = [re.sub(r"(?<=\w)(node|vertex)?(id|name)?$", "", word) for word in words]
    return [next((column for column, word in enumerate(words) if word in names), None) for names in _ENDS]


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(fields) for _, fields in reversed(rows)).most_common(1)[0][0] if rows else 2


def _split_header(rows: list[Row], has_header: bool | None, notes: list[str]) -> tuple[list[str], list[Row]]:
    """The columns' names, if any, and the rows of edges."""
    for index, (_, fields) in enumerate(rows[:20]):
        is_first = not index or len(rows[0][1]) != len(fields) or not all(rows[index - 1][1])
        names_a_node = has_header is False or any(
            fields[:1] == row[:1] != [""] for _, row in rows[index + 1 :][:_SAMPLE] if row != fields
        )
        if None not in _named_ends(fields) and is_first and not names_a_node:
            return fields, rows[index + 1 :]
    while len(rows) > 1 and len(rows[0][1]) == 1:
        notes.append(f"line {rows[0][0]} is taken as a title")
        rows = rows[1:]
    if len(rows) < 2 or has_header is False:
        return [], rows
    (number, first), rest = rows[0], rows[1:]
    nodes = {name for _, fields in rest for name in fields[:2]}
    if all(field.isdecimal() and len(field) < 10 for field in first):
        counts = int(first[-1]) == len(rest) and len(nodes) <= int(first[0]) and len(set(first[:-1])) == 1
        if counts and len(first) == _usual_width(rest) and not has_header:
            raise InputError(
                f"line {number} may be an edge, or the counts of nodes and edges; give --format edge-list for an edge, "
                "or --format edge-list-header"
            )
        return [], rest if counts or has_header else rows
    heads_numbers = any(
        not _NUMBER.fullmatch(name) and _is_numeric(rest, column)
        for column, name in enumerate(first)
        if column > 1
    )
    if has_header or heads_numbers:
        return first, rest
    if nodes.isdisjoint(first) and not any(map(_NUMBER.fullmatch, first)):  # as an edge it would join nothing
        notes.append(f"line {number} is taken as a header; if it is an edge, give --format edge-list")
        return first, rest
    return [], rows


def _check_names(rows: list[Row]) -> None:
    places = [
        row for row in rows if re.fullmatch(r"-?\d+\.\d+", row[1][1]) and not _NUMBER.fullmatch(row[1][0])
    ]
    if 4 * len(places) > len(rows):
        number, (_, name, *_) = places[0]
        raise InputError(
            f"line {number}: {name} may be a coordinate and no node; keep only the edges, or give --format edge-list"
        )


def _is_numeric(rows: list[Row], column: int) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch("".join(fields[column : column + 1]))) for _, fields in rows) > len(
        rows
    )


def _columns(header: list[str], rows: list[Row], notes: list[str]) -> list[int]:
    """Those of the two ends, and of the length if there is one."""
    if not header:
        return list(range(max(2, min(3, _usual_width(rows)))))
    named = [
        column for column, name in enumerate(header) if name and name.lower() not in ("id", "index", "#")
    ]
    numeric = [column for column in named if _is_numeric(rows, column)]
    key = length_key(header)
    length = header.index(key) if key else numeric[0] if len(named) == 3 and len(numeric) == 1 else None
    ends = [column for column in _named_ends(header) if column is not None]
    if len(ends) < 2:
        ends = _likeliest_ends([column for column in named if column != length], rows)
    if len(ends) < 2:
        raise InputError("the header names no two columns for an edge's ends; call them source and target")
    others = [column for column in numeric if column not in ends]
    if not key and len(others) > 1:
        raise InputError(
            f"no column is called length, and {header[others[0]]!r} or another may be it; rename that one"
        )
    if not key and others:
        notes.append(f"the column {header[others[0]]!r} is taken as the length")
    return ends + ([header.index(key)] if key else others)


def _likeliest_ends(columns: list[int], rows: list[Row]) -> list[int]:
    """The two that share most names, leaving out one that only counts the rows."""
    values = {column: ["".join(fields[column : column + 1]) for _, fields in rows] for column in columns}
    counts = [list(map(str, range(first, first + len(rows)))) for first in (0, 1)]
    if len(columns) > 2 and values[columns[0]] in counts:
        columns = columns[1:]
    pairs = combinations(columns, 2)
    return list(max(pairs, key=lambda pair: len(set(values[pair[0]]) & set(values[pair[1]])), default=()))


def _edges(rows: list[Row], width: int, columns: list[int]) -> Iterator[NamedEdge]:
    for number, fields in rows:
        if fields[0].startswith("#"):
            raise InputError(
                f"line {number} may be a comment or a row; put a space after the #, or rename the node"
            )
        if not max(columns) < len(fields) <= width or not all(fields[column] for column in columns):
            raise InputError(
                f"line {number}: expected {max(width, 2)} filled fields, and found {sum(map(bool, fields))}"
            )
        one, other, *length = (fields[column] for column in columns)
        if length and re.fullmatch(r"[1-9]\d{0,2},\d{3}", length[0]):
            raise InputError(
                f"line {number}: the comma in {length[0]} may mark decimals or thousands; use a point"
            )
        if length and not _NUMBER.fullmatch(length[0]):
            raise InputError(f"line {number}: the length {length[0][:40]!r} is not a number")
        yield one, other, float(length[0].replace(",", ".")) if length else None
