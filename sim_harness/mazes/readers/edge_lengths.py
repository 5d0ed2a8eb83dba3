"""Finding an edge's length among whatever a file says of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from node_daemon.protocol.errors import InputError

_WORDS = ("length", "len", "distance", "dist", "weight", "cost")  # the likeliest first


def length_key(names: Iterable[Any]) -> Any:
    """The name that stands for a length, such as `Distance (m)`, or None."""
    ranked = [
        (_WORDS.index(word), len(str(name)), index, name)
        for index, name in enumerate(names)
        for word in re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
        if word in _WORDS
    ]
    return min(ranked)[-1] if ranked else None


def lengths_of(edges: Sequence[Mapping[Any, Any]], notes: list[str]) -> list[float | None]:
    """From each edge's attributes. A missing `weight` is 1, as in NetworkX and Gephi."""
    names = list(
        dict.fromkeys(name for facts in edges for name, value in facts.items() if value not in ("", None))
    )
    key = length_key(names)
    if key is None:
        numeric = [name for name in names if all(_as_number(facts.get(name)) is not None for facts in edges)]
        if labelled := _measures(
            [facts.get("label") for facts in edges]
        ):  # which is where a drawing has its lengths
            notes.append("the edges' labels are taken as their lengths")
            return labelled
        if any(re.search(r"\d", str(facts.get("label", ""))) for facts in edges):
            notes.append(
                "the edges' labels are not all numbers in one unit, so they are not taken as lengths"
            )
        others = [name for name in numeric if not str(name).lower().endswith(("id", "key"))]
        notes += [
            f"the edges' {name!r} is not taken as their length; if it is, call it length"
            for name in others[:1]
        ]
        return [None] * len(edges)
    lengths = []
    for facts in edges:
        value = facts.get(key)
        if value not in ("", None) and _as_number(value) is None:
            raise InputError(f"an edge's {key} is {str(value)[:40]!r}, which is not a number")
        lengths.append(1.0 if value in ("", None) and str(key).lower() == "weight" else _as_number(value))
    return lengths


def _measures(labels: Sequence[Any]) -> list[float | None]:
    """Empty unless each is like `2.5`, `2,5` or `2.5 m`, in one unit."""
    found = [re.fullmatch(r"\s*(\d*\.\d+|\d+(?:,\d\d?)?)\s*([^\W\d]*)\s*", str(label)) for label in labels]
    matches = [match for match in found if match]
    is_uniform = len(matches) == len(labels) and len({match[2] for match in matches} - {""}) <= 1
    return [float(match[1].replace(",", ".")) for match in matches] if is_uniform else []


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
