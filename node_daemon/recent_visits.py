"""A node lists its latest visits for an operator who watches. This module does no I/O, and nothing is stored."""

from collections import deque

import msgpack

from node_daemon.protocol.messages import MAX_LISTED_VISITS, Depart, ListedDeparture, Routing
from node_daemon.protocol.receipts import receipt_of

_NUMBER_AND_AGE_BYTES = 32  # the most that these two keys add to a packed visit


class RecentVisits:
    def __init__(self) -> None:
        self.latest = 0
        # Each has its number, its time and the rest as msgpack, which takes a tenth of the room of objects.
        self._visits = deque[tuple[int, float, bytes]](maxlen=MAX_LISTED_VISITS)

    def add(self, depart: Depart, reply: Routing, now_s: float) -> None:
        self.latest += 1
        flags = {"goal": reply["goal"], "stopped": reply["stopped"]}
        packed = msgpack.packb({**flags, "depart": depart, "receipt": receipt_of(depart, reply)})
        self._visits.append((self.latest, now_s, packed))

    def after(self, last_seen: int, room_bytes: int, now_s: float) -> list[ListedDeparture]:
        """Return the visits after number `last_seen`, as many as fit. One that is too large alone loses its marks."""
        listed: list[ListedDeparture] = []
        for number, at_s, packed in self._visits:
            if number <= last_seen:
                continue
            room_bytes -= len(packed) + _NUMBER_AND_AGE_BYTES
            if room_bytes < 0 and listed:
                break
            visit = msgpack.unpackb(packed) | {"number": number, "age_s": now_s - at_s}
            if room_bytes < 0:
                visit["depart"]["marks"] = {}
                visit["receipt"]["rejected"] = []
            listed.append(visit)
        return listed
