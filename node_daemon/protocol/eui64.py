"""A node is identified by an EUI-64."""

import re
from functools import lru_cache

from typing_extensions import Self

from node_daemon.protocol.errors import InputError

_EXAMPLE = "02:00:00:00:00:00:00:2a"
_TEXT_FORM = re.compile(r"[0-9a-f]{2}([:-]?)[0-9a-f]{2}(?:\1[0-9a-f]{2}){6}", re.IGNORECASE | re.ASCII)


class EUI64(bytes):
    """An EUI-64 is eight bytes, which is also its form on the wire. It prints as 02:00:00:00:00:00:00:2a."""

    __slots__ = ()

    def __new__(cls, octets: bytes) -> Self:
        if len(octets) != 8:
            raise InputError(f"an EUI-64 has 8 bytes, not {len(octets)}")
        return super().__new__(cls, octets)

    @classmethod
    @lru_cache(maxsize=4096)  # a robot reads the same tags again and again
    def parse(cls, text: str) -> Self:
        """Read 16 hex digits in either case, with colons, dashes or nothing between the pairs."""
        if not _TEXT_FORM.fullmatch(text.strip()):
            raise InputError(f"{text[:40]!r} is not an EUI-64: write 8 hex pairs, as in {_EXAMPLE}")
        return cls(bytes.fromhex(re.sub("[:-]", "", text)))

    def __str__(self) -> str:
        return self.hex(":")

    def __repr__(self) -> str:
        return f"EUI64.parse('{self}')"
