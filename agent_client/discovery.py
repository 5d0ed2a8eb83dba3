"""A directory turns the tag that a robot reads at a node into that node's identity and address."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from node_daemon.protocol.eui64 import EUI64


class Located(NamedTuple):
    node: EUI64 | None
    """The identity is None if the robot will learn it only from the reply."""
    address: str | None
    """The address is None if the node cannot be found, in which case it reads as an empty one."""


class Directory(Protocol):
    async def locate(self, tag: str | None) -> Located: ...


class StaticDirectory:
    """This directory takes tags that are EUI-64s, and has a fixed address for each."""

    def __init__(self, addresses: Mapping[str, str]) -> None:
        self._addresses = {EUI64.parse(node): address for node, address in addresses.items()}

    async def locate(self, tag: str | None) -> Located:
        if tag is None:
            return Located(None, None)
        node = EUI64.parse(tag)
        return Located(node, self._addresses.get(node))
