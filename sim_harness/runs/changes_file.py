"""A list of changes has lines such as `120 close 3,4 3,5`, `200 open 3,4 3,5` and `300 goal 0,15`.

The options hold it as one line of text, so that a summary is enough to repeat the run.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from node_daemon.protocol.errors import InputError, printable
from sim_harness.mazes.readers.formats import decode_lines

MAX_CHANGES = 10_000
_MAX_FILE_BYTES = 2**20
_SEPARATOR = " | "
_CHANGE = re.compile(
    r'"?(?P<step>\d{1,15}(?:\.\d+)?)[\s",;:]+(?P<verb>close|open|goal)\b"?(?P<places>.*)', re.IGNORECASE
)
# This is a list with a wrong verb, and no file's name.
_MISSPELT = re.compile(r"\s*\d+ [a-z]+ [^.]*$", re.IGNORECASE)
# This is a spreadsheet's row, whose cells may hold spaces.
_SPREADSHEET_ROW = re.compile(
    r'[\d." ]+(?P<delimiter>[,;\t])[" ]*(close|open|goal)[" ]*(?P=delimiter)', re.IGNORECASE
)
# Excel may begin a file with `sep=;`. A line such as `step 10 close` is no heading.
_HEADING = re.compile(r'"?(step|time|sep)\b(?![\s",;:]*\d)', re.IGNORECASE)
# Quoted text, a name such as `Dock #1` and a spreadsheet's error such as `#REF!` are no comments.
_COMMENT = re.compile(r'^"?#(?!N/A|[A-Z/0]+[!?]).*|(?P<quoted>"[^"]*")|\s#(?!\d).*')
_STRAIGHT_QUOTES = str.maketrans("“”„", '"""')
_WORD = re.compile(r'"([^"]*)"|([^\s,;()"]+)')
_EXAMPLES = "write STEP close PLACE PLACE, STEP open PLACE PLACE or STEP goal PLACE"


class WrittenChange(NamedTuple):
    text: str
    step: float
    verb: str
    words: list[str]
    """These name the places. On a grid, two words make one place."""


def as_text(given: str) -> str:
    """Return the changes of the file of this name as one line. A line that lists changes already stays as it is."""
    if (_CHANGE.match(given) or _MISSPELT.match(given)) and not _is_file(given):
        lines = given.replace("\n", _SEPARATOR).split(_SEPARATOR)
        source = "the list"
    else:
        lines = _read_lines(given)
        source = given
    changes: list[str] = []
    for number, line in enumerate(lines, 1):
        line = _tidied(line)
        if "\N{REPLACEMENT CHARACTER}" in line:
            raise InputError(f"{source}: line {number} is not UTF-8 text; save the file as that")
        if _CHANGE.match(line) and _SEPARATOR not in line:
            changes.append(line)
        elif line and (changes or not _HEADING.match(line)):
            raise InputError(f"{source}: line {number} is `{printable(line[:60])}`; {_EXAMPLES}")
    if not 0 < len(changes) <= MAX_CHANGES:
        raise InputError(f"{source}: it must list from 1 to {MAX_CHANGES:,} changes; {_EXAMPLES}")
    return _SEPARATOR.join(changes)


def _tidied(line: str) -> str:
    """Return the line without its comment or spare spaces. A spreadsheet's cell stays one word."""
    line = _COMMENT.sub(r"\g<quoted>", normalize("NFC", line).translate(_STRAIGHT_QUOTES))
    if row := _SPREADSHEET_ROW.match(line):
        cells = map(str.strip, next(csv.reader([line], delimiter=row["delimiter"], skipinitialspace=True)))
        line = " ".join(f'"{cell}"' if re.search(r"[\s,;()#]", cell) else cell for cell in cells)
    return " ".join(line.split()).strip(",; ")


def _is_file(name: str) -> bool:
    return len(name) < 255 and Path(name).is_file()


def _read_lines(name: str) -> list[str]:
    try:
        with Path(name).open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', error)}") from None
    if len(data) > _MAX_FILE_BYTES:
        raise InputError(f"{name}: the file is past the limit of 1 MiB")
    if b"\0" in data:
        raise InputError(f"{name}: this is not UTF-8 text; save it as that")
    return decode_lines(data)


def parse(text: str) -> Iterator[WrittenChange]:
    """Yield the changes of a line from `as_text`."""
    for change in filter(None, map(_CHANGE.match, text.split(_SEPARATOR))):
        step = float(change["step"]) if "." in change["step"] else int(change["step"])
        words = [quoted or plain for quoted, plain in _WORD.findall(change["places"])]
        yield WrittenChange(change[0], step, change["verb"].lower(), list(filter(None, words)))
