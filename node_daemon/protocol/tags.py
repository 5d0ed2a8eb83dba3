"""A tag is any text that names a node. The operator and the robots look tags up alike, however they are spelt.

Most tags match if they differ only in case and white space. An RFID tag's UID has many more spellings, since each
reader prints it in its own way. A table holds them all, and refuses a site in which two nodes would share one.
"""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import xor
from typing import NamedTuple

from node_daemon.protocol.errors import InputError

_LEAST_UID_BYTES = 4
_WRITTEN_UID = re.compile(r"[0-9A-F]{2}(:[0-9A-F]{2}){3,9}")


class _Entry(NamedTuple):
    tag: str
    node: str


def written_uid(text: str) -> str | None:
    """Return a UID of 4 to 10 bytes in hex as a site writes it, such as 04:A2:3B:1A. Any other text gives None."""
    groups, digits = _groups(text), _uid_key(text)
    if len(groups) >= _LEAST_UID_BYTES and max(map(len, groups)) > 2:
        return None  # these bytes are in decimal
    if len(digits) % 2 and text.startswith("0x"):
        digits = f"0{digits}"  # it was printed as one number
    written = ":".join(re.findall("..?", digits)).upper()
    return written if _WRITTEN_UID.fullmatch(written) else None


class TagTable:
    """This table finds the node that has a tag. It knows each node by a text of the caller's choice."""

    def __init__(self, tags_and_nodes: Iterable[tuple[str, str]]) -> None:
        """Raise InputError if a reader could give the same text for two nodes."""
        self._by_plain_key: dict[str, _Entry] = {}
        self._by_uid_key: dict[str, _Entry] = {}
        spelt = [(text, _Entry(tag, node)) for tag, node in tags_and_nodes for text in _spellings(tag)]
        for text, entry in spelt:
            if _WRITTEN_UID.fullmatch(entry.tag):
                self._by_uid_key.setdefault(_uid_key(text), entry)
            else:
                self._by_plain_key.setdefault(_plain_key(text), entry)
        for text, entry in spelt:
            for other in self._matches(text):
                if other.node != entry.node:
                    raise InputError(_describe_clash(text, other, entry))

    def find(self, tag: str) -> str | None:
        """Return the one node that has this tag, or None."""
        nodes = {entry.node for entry in self._matches(tag)}
        return nodes.pop() if len(nodes) == 1 else None

    def _matches(self, tag: str) -> Iterator[_Entry]:
        if entry := self._by_plain_key.get(_plain_key(tag)):
            yield entry
        if self._by_uid_key and (entry := self._by_uid_key.get(_uid_key(tag))):
            yield entry


def _spellings(tag: str) -> Iterator[str]:
    """Yield the tag. If it is a UID, yield each way in which readers print it, apart from case and separators."""
    yield tag
    if not _WRITTEN_UID.fullmatch(tag):
        return
    uid = bytes.fromhex(tag.replace(":", ""))
    forms = [uid, uid[::-1]]
    if len(uid) == _LEAST_UID_BYTES:
        forms.append(uid + bytes([reduce(xor, uid)]))  # many libraries for the MFRC522 keep the check byte
    for octets in forms:
        number = int.from_bytes(octets, "big")
        yield from (octets.hex(), f"{number:x}", str(number), str(number).zfill(10))
        yield "".join(f"{octet:x}" for octet in octets)  # Arduino's `print(octet, HEX)` drops a leading zero
        yield ",".join(map(str, octets))


def _plain_key(tag: str) -> str:
    return "".join(tag.lower().split())


def _uid_key(tag: str) -> str:
    """Return a UID's digits alone. Bytes that stand apart, as in "4 A2 3B 1A", get their leading zeros back."""
    groups = _groups(tag)
    if len(groups) >= _LEAST_UID_BYTES:
        return "".join(group.zfill(2) for group in groups)
    # The place 1,2 keeps its comma, so that it is not the number 12.
    return _plain_key(_without_prefixes(tag))


def _groups(tag: str) -> list[str]:
    return re.findall(r"\w+", _without_prefixes(tag))


def _without_prefixes(tag: str) -> str:
    """Drop each "0x", a heading such as "Card UID:", and what frames the text of bytes in Python or on a wire."""
    return re.sub(r"^[a-z ]*uid[a-z ]*[:=]|0x|^b'|['\x02\x03]", "", tag.lower())


def _describe_clash(text: str, first: _Entry, second: _Entry) -> str:
    if _plain_key(first.tag) == _plain_key(second.tag):
        return f"the marker or place {second.tag} is used twice: by {first.node} and by {second.node}"
    return (
        f"{text} could mean both {first.tag} of {first.node} and {second.tag} of {second.node}, "
        "since RFID readers also give a UID backwards, in decimal or without leading zeros; change one of them"
    )
