"""A client's public key decides which requests it may send. This module does no I/O."""

from collections.abc import Collection
from dataclasses import dataclass, field

from node_daemon.protocol.errors import ProtocolError

_ROBOT_OPS = ("ping", "arrive", "depart", "remind", "wait", "quit")


@dataclass(frozen=True)
class Access:
    operators: frozenset[str]
    robots: frozenset[str]
    secret: bytes = field(default=b"", repr=False)
    """This is the node's own secret key. The two sets above hold the public keys that it admits."""

    def admits(self, key: str, revoked: Collection[str]) -> bool:
        return key in self.operators or (key in self.robots and key not in revoked)

    def check(self, key: str, op: str, revoked: Collection[str]) -> None:
        """Refuse a request that this key may not send. Each one is checked, since a connection can outlive its key."""
        if not self.admits(key, revoked):
            raise ProtocolError("forbidden", f"the public key {key} has been revoked")
        if key not in self.operators and op not in _ROBOT_OPS:
            reason = f"the public key {key} is a robot's; `{op}` needs the operator's key"
            raise ProtocolError("forbidden", reason)
