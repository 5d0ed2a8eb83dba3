"""This module says what is wrong with an inventory, in the words of whoever edits it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from node_daemon.protocol.errors import first_problem

_NAMES = 'a list of names of nodes, as in ["n01"]'
_NAME = (
    "a small letter and then up to 30 small letters, digits and hyphens, in quotes, as it is also a host name"
)
_TOP_LEVEL_RULES = {
    "format": "1; a higher one needs a newer Waycairn",
    "directions": "a list of whole numbers from 0 to 65535",
    "mdns": "true or false",
    "unit": 'text in quotes, as in "m"',
    "scale": "a number above 0, without quotes and with a point for decimals",
    "start": _NAMES,
    "goal": _NAMES,
    "node": "written as [[node]], once for each board",
    "robot": "written as [[robot]], once for each robot",
}
_TABLE_RULES = {
    "node": {
        "name": _NAME,
        "eui64": '16 hex digits in quotes, as in "02:00:00:00:00:00:00:01"',
        "marker": 'a whole number from 0, or an RFID tag\'s UID of 4 to 10 bytes in hex, as in "04:A2:3B:1A"',
        "aruco": "a whole number from 0 to 999",
        "place": 'text in quotes, as in "3,1"',
        "address": 'as in "tcp://HOST:7464" or "ipc://PATH"',
        "idle": "true or false",
        "host": "a host's name or address, in quotes",
    },
    "robot": {"name": _NAME, "number": "a whole number from 0 to 2147483647", "revoked": "true or false"},
}


def explain_invalid(error: ValidationError, document: dict[str, Any]) -> str:
    """Describe one of the problems that pydantic found in the document, and where it is."""
    problems = error.errors(include_url=False)
    # A misspelt key explains a missing one.
    problem = next((each for each in problems if each["type"] == "extra_forbidden"), problems[0])
    match problem["loc"]:
        case ("node" | "robot" as kind, int(index), key, *_):
            table = document[kind][index]
            name = f" ({table['name']})" if "name" in table else ""
            return f"[[{kind}]] number {index + 1}{name}: {_explain_key(str(key), table, _TABLE_RULES[kind])}"
        case (key, *_):
            return _explain_key(str(key), document, _TOP_LEVEL_RULES)
    return first_problem(error)


def _explain_key(key: str, table: dict[str, Any], rules: dict[str, str]) -> str:
    if key in rules:
        found = f"{str(table[key])[:60]!r} will not do" if key in table else "it is missing"
        return f"{key} must be {rules[key]}; {found}"
    if key in _TOP_LEVEL_RULES:
        return f"there is no setting {key!r}; it belongs above the first [[node]] and [[robot]]"
    return f"there is no setting {key!r}{spelling_hint(key, rules)}"


def spelling_hint(word: str, known: Iterable[str]) -> str:
    """Return "; is 'x' meant?" for the known word that is closest to a misspelt one, or "" if none is close."""
    matches = get_close_matches(word.lower(), list(known), n=1)
    return f"; is {matches[0]!r} meant?" if matches else ""
