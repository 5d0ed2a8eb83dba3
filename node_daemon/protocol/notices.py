"""Robots carry the operator's notice of a trial to spare boards. It has one token per goal, unreadable to others."""

import hmac
from collections.abc import Callable, Iterable

from node_daemon.protocol.messages import MAX_NOTICE_BYTES

_TOKEN_BYTES = 8
_BLOCK_BYTES = 64  # a notice is padded to these, so that it hides how many goals there are


def goal_token(secret: bytes, node: bytes, trial: int) -> bytes:
    """Return the token that names this node as a goal of this trial. It takes the node's secret key to make it."""
    return hmac.digest(secret, node + trial.to_bytes(8, "big"), "sha256")[:_TOKEN_BYTES]


def build_notice(tokens: Iterable[bytes], random_bytes: Callable[[int], bytes]) -> bytes:
    """Join the goals' tokens into a notice, padded with random bytes."""
    real = b"".join(tokens)[:MAX_NOTICE_BYTES]
    return real + random_bytes(-len(real) % _BLOCK_BYTES)


def names_goal(notice: bytes, secret: bytes, node: bytes, trial: int) -> bool:
    """Return whether the notice names this node as a goal of this trial."""
    token = goal_token(secret, node, trial)
    starts = range(0, len(notice), _TOKEN_BYTES)
    return any(hmac.compare_digest(notice[start : start + _TOKEN_BYTES], token) for start in starts)
