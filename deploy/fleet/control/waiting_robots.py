"""This module works out who is waiting where. A node goes on listing a robot for some seconds after it has gone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import WaitingRobotEntry


class WaitingRobot(NamedTuple):
    """A robot has been asking this node for the start, from `first_s` until `last_s`."""

    robot: int
    run: int | None
    node: EUI64
    battery: float | None
    first_s: float
    last_s: float


def waiting_at(node: EUI64, listed: Iterable[WaitingRobotEntry], now_s: float) -> list[WaitingRobot]:
    """Convert the list of waiting robots that a node has just given, with their ages, to the caller's clock."""
    heard = []
    for each in listed:
        last_s = now_s - each["age_s"]
        first_s = last_s - each.get("waited_s", 0)
        heard.append(WaitingRobot(each["robot"], each.get("run"), node, each["battery"], first_s, last_s))
    return heard


def still_waiting(heard: Iterable[WaitingRobot]) -> list[WaitingRobot]:
    """Leave out the entries that are out of date. A number that remains twice means two robots with one bundle."""
    latest = defaultdict[int, dict[int | None, WaitingRobot]](dict)  # by robot, and then by run
    for each in sorted(heard, key=lambda each: each.last_s):  # a robot that is carried asks at several nodes
        latest[each.robot][each.run] = each
    waiting = []
    for _, runs in sorted(latest.items()):
        # A program that was started again began to ask only after the one before it had ceased.
        newest_s = max(each.first_s for each in runs.values())
        waiting += [each for each in runs.values() if each.last_s >= newest_s]
    return waiting
