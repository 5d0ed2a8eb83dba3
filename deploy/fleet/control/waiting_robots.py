"""Who is waiting where, from what the nodes list. A node goes on listing a robot for some seconds after it has gone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Waiter


class Waiting(NamedTuple):
    robot: int
    run: int | None
    node: EUI64
    battery: float | None
    first_s: float
    """This is when it began to ask at this node."""
    last_s: float


def heard_at(node: EUI64, waiters: Iterable[Waiter], now_s: float) -> list[Waiting]:
    """Put the list that a node has just given on the caller's clock."""
    heard = []
    for each in waiters:
        last_s = now_s - each["age_s"]
        first_s = last_s - each.get("waited_s", 0)
        heard.append(Waiting(each["robot"], each.get("run"), node, each["battery"], first_s, last_s))
    return heard


def still_waiting(heard: Iterable[Waiting]) -> list[Waiting]:
    """Leave out what is out of date. A number that still stands twice is of two robots with one bundle."""
    latest = defaultdict[int, dict[int | None, Waiting]](dict)
    for each in sorted(heard, key=lambda each: each.last_s):  # a robot that is carried asks at several nodes
        latest[each.robot][each.run] = each
    waiting = []
    for _, runs in sorted(latest.items()):
        # A program that was started again began to ask only after the one before it had ceased.
        newest_s = max(each.first_s for each in runs.values())
        waiting += [each for each in runs.values() if each.last_s >= newest_s]
    return waiting
