"""From what a robot reads at a node to that node's identity and address."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from node_daemon.protocol.eui64 import EUI64


class Located(NamedTuple):
    node: EUI64 | None
    """None if the robot will learn the identity only from the reply."""
    address: str | None
    """None if the node cannot be found, in which case it reads as an empty one."""


class Directory(Protocol):
    async def locate(self, tag: str | None) -> Located:
        """The node that this tag stands for."""


class StaticDirectory:
    """Tags that are EUI-64s, and a fixed address for each."""

    def __init__(self, addresses: Mapping[str, str]) -> None:
        self._addresses = {EUI64.parse(node): address for node, address in addresses.items()}

    async def locate(self, tag: str | None) -> Located:
        if tag is None:
            return Located(None, None)
        node = EUI64.parse(tag)
        return Located(node, self._addresses.get(node))
