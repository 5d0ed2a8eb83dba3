"""Robots take turns at a node. This module does no I/O.

One visit at a time holds the turn, from its arrival until it departs or the turn expires. Clients take turns
among themselves, so one that sends many arrivals delays another's by a single turn.
"""

from collections import Counter
from typing import NamedTuple

from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.messages import MAX_WAITING, Arrive, Depart

TURN_S = 0.5


class QueuedArrival(NamedTuple):
    peer: bytes
    client: bytes | str
    """A client is known by its public key, or without keys by its connection."""
    request_id: int
    arrive: Arrive


class TurnQueue:
    def __init__(self, turn_s: float) -> None:
        self.waiting: dict[tuple[int, int], QueuedArrival] = {}  # by robot and run, oldest first
        self.ends_s = 0.0
        self._turn_s = turn_s
        self._holder: tuple[int, int, int] | None = None  # robot, run, seq
        self._served: list[bytes | str] = []  # the waiting clients that have had a turn, the latest last

    def is_held_by(self, arrive: Arrive) -> bool:
        """Return whether the arrival is a retry of the visit that holds the turn, which does not lengthen it."""
        if self._holder is None or self._holder[:2] != (arrive["robot"], arrive["run"]):
            return False
        if arrive["seq"] > self._holder[2]:
            self._holder = None  # the robot has begun a later visit, so its last departure was lost
        return self._holder is not None

    def join(self, queued: QueuedArrival) -> None:
        """Queue an arrival. A retry or a later visit takes the place of the same robot's earlier arrival."""
        robot = (queued.arrive["robot"], queued.arrive["run"])
        earlier = self.waiting.get(robot)
        if earlier is None and len(self.waiting) >= MAX_WAITING:
            self._make_room_for(queued.client)
        if earlier is None or earlier.arrive["seq"] <= queued.arrive["seq"]:
            self.waiting[robot] = queued

    def _make_room_for(self, client: bytes | str) -> None:
        """Drop the newest arrival of the client that has most, if it has two more than this one. Otherwise refuse."""
        places = Counter(queued.client for queued in self.waiting.values())
        greediest, most = places.most_common(1)[0]
        if most <= places[client] + 1:
            raise ProtocolError("busy", f"{MAX_WAITING} robots are already waiting for their turn")
        newest = next(robot for robot in reversed(self.waiting) if self.waiting[robot].client == greediest)
        del self.waiting[newest]

    def pop_next(self, now_s: float) -> QueuedArrival | None:
        """Take the oldest arrival of the client that was served longest ago, if the turn is free or has expired."""
        if not self.waiting or (self._holder is not None and now_s < self.ends_s):
            return None
        if len(self.waiting) == 1:
            return self.waiting.popitem()[1]
        order = {client: place for place, client in enumerate(self._served)}
        first = min(self.waiting, key=lambda robot: order.get(self.waiting[robot].client, -1))
        return self.waiting.pop(first)

    def grant(self, queued: QueuedArrival, now_s: float) -> None:
        """Give the turn to an arrival, and put its client behind the others that wait."""
        self._holder = (queued.arrive["robot"], queued.arrive["run"], queued.arrive["seq"])
        self.ends_s = now_s + self._turn_s
        if self.waiting:
            others = {each.client for each in self.waiting.values()} - {queued.client}
            self._served = [client for client in self._served if client in others] + [queued.client]
        else:
            self._served = [queued.client]

    def depart(self, depart: Depart) -> None:
        """End the turn of a visit that departs, or take it out of the queue if it gave up waiting."""
        robot = (depart["robot"], depart["run"])
        if self._holder == (*robot, depart["seq"]):
            self._holder = None
        if robot in self.waiting and self.waiting[robot].arrive["seq"] <= depart["seq"]:
            del self.waiting[robot]
