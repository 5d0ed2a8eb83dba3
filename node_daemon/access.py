"""Who may ask what, by public key. No I/O."""

from collections.abc import Collection
from dataclasses import dataclass, field

from node_daemon.protocol.errors import ProtocolError

_ROBOTS_MAY = ("ping", "arrive", "depart", "remind", "wait", "quit")


@dataclass(frozen=True)
class Access:
    operators: frozenset[str]
    robots: frozenset[str]
    secret: bytes = field(default=b"", repr=False)
    """The node's own key."""

    def admits(self, key: str, revoked: Collection[str]) -> bool:
        return key in self.operators or (key in self.robots and key not in revoked)

    def check(self, key: str, op: str, revoked: Collection[str]) -> None:
        """Asked on every request, because a connection can outlive its key."""
        if not self.admits(key, revoked):
            raise ProtocolError("forbidden", f"the public key {key} has been revoked")
        if key not in self.operators and op not in _ROBOTS_MAY:
            raise ProtocolError(
                "forbidden", f"the public key {key} is a robot's; `{op}` needs the operator's key"
            )
