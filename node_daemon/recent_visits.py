"""A node's latest visits, for an operator who watches. No I/O, and nothing is stored."""

from collections import deque
from typing import NamedTuple

import msgpack

from node_daemon.protocol.messages import MAX_LISTED_VISITS, Depart, Listed, Routing
from node_daemon.protocol.receipts import receipt_of


class _Kept(NamedTuple):
    number: int
    at_s: float
    packed: bytes  # a tenth of the size of the objects


class Listing:
    def __init__(self) -> None:
        self.latest = 0
        self._kept = deque[_Kept](maxlen=MAX_LISTED_VISITS)

    def add(self, depart: Depart, reply: Routing, now_s: float) -> None:
        self.latest += 1
        flags = {"goal": reply["goal"], "stopped": reply["stopped"]}
        packed = msgpack.packb({**flags, "depart": depart, "receipt": receipt_of(depart, reply)})
        self._kept.append(_Kept(self.latest, now_s, packed))

    def after(self, number: int, room: int, now_s: float) -> list[Listed]:
        """The oldest that fit into so many bytes. One that is too large by itself goes without its marks."""
        listed: list[Listed] = []
        for each in self._kept:
            if each.number > number:
                room -= len(each.packed) + 32
                if room < 0 and listed:
                    break
                listed.append(
                    msgpack.unpackb(each.packed) | {"number": each.number, "age_s": now_s - each.at_s}
                )
                if room < 0:
                    listed[0]["depart"]["marks"], listed[0]["receipt"]["rejected"] = {}, []
        return listed
