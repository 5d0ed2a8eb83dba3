"""An edge list has a line per edge: two names and perhaps a length, or what NetworkX's `write_edgelist` writes.

Such files declare nothing, so the header and the meaning of each column are guessed. A guess that could be wrong adds
a note for the user, and what cannot be decided is refused, with the option that settles it.
"""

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
from sim_harness.mazes.readers.networkx_graphs import edge_lengths, length_key

_SOURCE_WORDS = {"source", "from", "start", "src", "origin", "u", "node1", "tail"}
_TARGET_WORDS = {"target", "to", "end", "dst", "dest", "destination", "v", "node2", "head"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NAME = r"(\([^()]*\)|[^\s,;]+)"
_NETWORKX_LINE = re.compile(rf"\s*{_NAME}[\s,;]+{_NAME}[\s,;]+(\{{.*\}})\s*")
_COMMENT = re.compile(r"\s*(%|#(\s|#|$))")
_SAMPLE_LINES = 200


def is_edge_list(lines: list[str]) -> bool:
    """Detect an edge list by its header, or by at least half of its rows being two names and perhaps a number."""
    sample = _blank_comments(lines)[:_SAMPLE_LINES]
    if any(map(_NETWORKX_LINE.fullmatch, sample)):
        return True
    try:
        rows = [fields for _, fields in split_rows(sample)]
    except InputError:
        rows = [fields for _, fields in split_rows([line.replace('"', "")[:1000] for line in sample])]
    if any(map(_named_end_columns, rows[:20])):
        return True
    if any(row[-1] in "[{" or row[0].startswith("{") or row[0].endswith(":") for row in rows[1:]):
        return False  # GML, DOT, YAML or a program
    is_table = len(rows) > 1 and len(rows[0]) == len(rows[1]) > 2
    if is_table and length_key(rows[0]) and any(map(_NUMBER.fullmatch, rows[1])):
        return True
    pairs = sum(len(fields) == 2 for fields in rows)
    weighted = sum(len(fields) == 3 and any(map(_NUMBER.fullmatch, fields)) for fields in rows)
    return 2 * max(pairs, weighted) >= len(rows) > 0


def read_edge_list(lines: list[str], has_header: bool | None = None) -> Graph:
    """Read an edge list. `has_header` says whether the first line is no edge, where the lines themselves do not."""
    lines = _blank_comments(lines)
    notes: list[str] = []
    if any(map(_NETWORKX_LINE.fullmatch, lines[:_SAMPLE_LINES])):
        edges = _parse_networkx_edges(lines, notes)
    else:
        rows = split_rows(lines)
        header, rows = _split_named_header(rows, has_header) or _split_other_header(rows, has_header, notes)
        width = len(header) or _usual_width(rows)
        columns = _choose_columns(header, rows, notes) if header else [0, 1, 2][: max(2, width)]
        edges = list(_parse_edges(rows, width, columns))
        if has_header is None and not header:
            _refuse_coordinates(rows)
    graph = Graph.build("edge-list", {name: None for edge in edges for name in edge[:2]}, edges)
    spellings: dict[str, str] = {}
    for name in graph.names:  # names are not declared here, so a slip of the finger makes a new node
        if (twin := spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            notes.append(f"{twin!r} and {name!r} look alike, and are taken as two nodes")
            break
    return replace(graph, notes=(*notes, *graph.notes))


def _blank_comments(lines: list[str]) -> list[str]:
    """Empty the lines that are comments. Above the first edge, `#` needs no space after it."""
    top = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#", "%")), len(lines))
    return [""] * top + ["" if _COMMENT.match(line) else line for line in lines[top:]]


def _parse_networkx_edges(lines: list[str], notes: list[str]) -> list[NamedEdge]:
    """Parse lines such as `a b {'weight': np.float64(1.5)}`."""
    ends, attributes = [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                one, other, literal = _NETWORKX_LINE.fullmatch(line).groups()  # type: ignore[union-attr]
                attributes.append(dict(ast.literal_eval(re.sub(r"np\.\w+(?=\()", "", literal))))
            except (AttributeError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                expected = "two names and {...}, as NetworkX writes them"
                raise InputError(f"line {number}: expected {expected}") from None
            ends.append((one, other))
    return [(*pair, length) for pair, length in zip(ends, edge_lengths(attributes, notes), strict=True)]


def _named_end_columns(fields: list[str]) -> list[int]:
    """Return the columns named like a source and a target, such as `from_node` and `TargetId`, if both are there."""
    words = [re.sub(r"[\W_]", "", field.lower()) for field in fields]
    words = [re.sub(r"(?<=\w)(node|vertex)?(id|name)?$", "", word) for word in words]
    sources = [column for column, word in enumerate(words) if word in _SOURCE_WORDS]
    targets = [column for column, word in enumerate(words) if word in _TARGET_WORDS]
    return [sources[0], targets[0]] if sources and targets else []


def _usual_width(rows: list[Row]) -> int:
    """Return the commonest number of fields in a row. In a tie, the later rows win."""
    return Counter(len(fields) for _, fields in reversed(rows)).most_common(1)[0][0] if rows else 2


def _column_values(rows: list[Row], column: int) -> list[str]:
    return [fields[column] if column < len(fields) else "" for _, fields in rows]


def _is_mostly_numeric(rows: list[Row], column: int) -> bool:
    return 2 * sum(1 for value in _column_values(rows, column) if _NUMBER.fullmatch(value)) > len(rows)


def _split_named_header(rows: list[Row], has_header: bool | None) -> tuple[list[str], list[Row]] | None:
    """Return a header that names a source and a target, and the rows below it, if there is one."""
    for index, (_, fields) in enumerate(rows[:20]):
        starts_table = not index or len(rows[0][1]) != len(fields) or not all(rows[index - 1][1])
        if has_header is not False and starts_table and _named_end_columns(fields):
            below = rows[index + 1 :]
            first_names = {row[0] for _, row in below[:_SAMPLE_LINES] if row != fields} - {""}
            if fields[0] not in first_names:  # or else it is an edge, from a node that is called `start`, say
                return fields, below
    return None


def _split_other_header(
    rows: list[Row], has_header: bool | None, notes: list[str]
) -> tuple[list[str], list[Row]]:
    """Skip titles and a line of counts. Return the columns' names, if there are any, and the rows of edges."""
    while len(rows) > 1 and len(rows[0][1]) == 1:
        notes.append(f"line {rows[0][0]} is taken as a title")
        rows = rows[1:]
    if len(rows) < 2 or has_header is False:
        return [], rows
    (number, first), *rest = rows
    nodes = {name for _, fields in rest for name in fields[:2]}
    if all(field.isdecimal() and len(field) < 10 for field in first):
        is_counts = int(first[-1]) == len(rest) and len(nodes) <= int(first[0]) and len(set(first[:-1])) == 1
        if is_counts and len(first) == _usual_width(rest) and not has_header:
            advice = "give --format edge-list for an edge, or --format edge-list-header"
            raise InputError(f"line {number} may be an edge, or the counts of nodes and edges; {advice}")
        return [], rest if is_counts or has_header else rows
    word_columns = [column for column, name in enumerate(first) if not _NUMBER.fullmatch(name)]
    if has_header or any(column > 1 and _is_mostly_numeric(rest, column) for column in word_columns):
        return first, rest
    if nodes.isdisjoint(first) and len(word_columns) == len(first):  # as an edge it would join nothing
        notes.append(f"line {number} is taken as a header; if it is an edge, give --format edge-list")
        return first, rest
    return [], rows


def _refuse_coordinates(rows: list[Row]) -> None:
    """Refuse a file in which over a quarter of the rows are like `dock 1.5 2.0`, which is a node and no edge."""
    decimals = [(number, fields) for number, fields in rows if re.fullmatch(r"-?\d+\.\d+", fields[1])]
    suspects = [(number, fields[1]) for number, fields in decimals if not _NUMBER.fullmatch(fields[0])]
    if 4 * len(suspects) > len(rows):
        number, name = suspects[0]
        advice = "keep only the edges, or give --format edge-list"
        raise InputError(f"line {number}: {name} may be a coordinate and no node; {advice}")


def _choose_columns(header: list[str], rows: list[Row], notes: list[str]) -> list[int]:
    """Return the columns of an edge's two ends, and that of its length if there is one."""
    named = [column for column, name in enumerate(header) if name.lower() not in ("", "id", "index", "#")]
    numeric = [column for column in named if _is_mostly_numeric(rows, column)]
    length = None
    if key := length_key(header):
        length = header.index(key)
    elif len(named) == 3 and len(numeric) == 1:
        length = numeric[0]
    ends = _named_end_columns(header) or _guess_end_columns([each for each in named if each != length], rows)
    if not ends:
        raise InputError("the header names no two columns for an edge's ends; call them source and target")
    if key:
        return [*ends, header.index(key)]
    others = [column for column in numeric if column not in ends]
    if len(others) > 1:
        doubt = f"{header[others[0]]!r} or another may be it"
        raise InputError(f"no column is called length, and {doubt}; rename that one")
    if others:
        notes.append(f"the column {header[others[0]]!r} is taken as the length")
    return ends + others


def _guess_end_columns(columns: list[int], rows: list[Row]) -> list[int]:
    """Return the two columns that share most values, leaving out a first one that only counts the rows."""
    values = {column: _column_values(rows, column) for column in columns}
    row_numbers = [list(map(str, range(first, first + len(rows)))) for first in (0, 1)]
    if len(columns) > 2 and values[columns[0]] in row_numbers:
        columns = columns[1:]
    pairs = combinations(columns, 2)
    return list(max(pairs, key=lambda pair: len(set(values[pair[0]]) & set(values[pair[1]])), default=()))


def _parse_edges(rows: list[Row], width: int, columns: list[int]) -> Iterator[NamedEdge]:
    """Yield each row's edge from the given columns. A row may have `width` fields at most."""
    for number, fields in rows:
        if fields[0].startswith("#"):
            advice = "put a space after the #, or rename the node"
            raise InputError(f"line {number} may be a comment or a row; {advice}")
        if not max(columns) < len(fields) <= width or not all(fields[column] for column in columns):
            filled = len(fields) - fields.count("")
            raise InputError(f"line {number}: expected {max(width, 2)} filled fields, and found {filled}")
        length = _parse_length(fields[columns[2]], number) if len(columns) > 2 else None
        yield fields[columns[0]], fields[columns[1]], length


def _parse_length(text: str, number: int) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"line {number}: the comma in {text} may mark decimals or thousands; use a point")
    if not _NUMBER.fullmatch(text):
        raise InputError(f"line {number}: the length {text[:40]!r} is not a number")
    return float(text.replace(",", "."))
