"""What is wrong with an inventory, in the words of whoever edits it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from node_daemon.protocol.errors import first_problem

_NAMES = 'a list of names of nodes, as in ["n01"]'
_NAME = (
    "a small letter and then up to 30 small letters, digits and hyphens, in quotes, as it is also a host name"
)
_RULES = {
    "": {
        "format": "1; a higher one needs a newer Waycairn",
        "directions": "a list of whole numbers from 0 to 65535",
        "mdns": "true or false",
        "unit": 'text in quotes, as in "m"',
        "scale": "a number above 0, without quotes and with a point for decimals",
        "start": _NAMES,
        "goal": _NAMES,
        "node": "written as [[node]], once for each board",
        "robot": "written as [[robot]], once for each robot",
    },
    "node": {
        "name": _NAME,
        "eui64": '16 hex digits in quotes, as in "02:00:00:00:00:00:00:01"',
        "marker": "a whole number from 0",
        "place": 'text in quotes, as in "3,1"',
        "address": 'as in "tcp://HOST:7464" or "ipc://PATH"',
        "idle": "true or false",
        "host": "a host's name or address, in quotes",
    },
    "robot": {"name": _NAME, "number": "a whole number from 0 to 2147483647", "revoked": "true or false"},
}


def complaint(error: ValidationError, document: dict[str, Any]) -> str:
    problems = error.errors(include_url=False)
    # A misspelt setting explains a missing one.
    problem = next((each for each in problems if each["type"] == "extra_forbidden"), problems[0])
    where: Any = problem["loc"]
    if not where:
        return first_problem(error)
    kind, table, setting, entry = "", document, where[0], ""
    if len(where) > 2 and where[0] in _RULES:
        kind, table, setting = where[0], document[where[0]][where[1]], where[2]
        entry = f"[[{kind}]] number {where[1] + 1}" + (f" ({table['name']}): " if "name" in table else ": ")
    rules = _RULES[kind]
    if setting not in rules:
        misplaced = "; it belongs above the first [[node]] and [[robot]]" if setting in _RULES[""] else ""
        return f"{entry}there is no setting {setting!r}{misplaced or perhaps(setting, rules)}"
    found = f"{str(table[setting])[:60]!r} will not do" if setting in table else "it is missing"
    return f"{entry}{setting} must be {rules[setting]}; {found}"


def perhaps(word: str, known: Iterable[str]) -> str:
    return "".join(f"; is {each!r} meant?" for each in get_close_matches(word.lower(), list(known), n=1))
