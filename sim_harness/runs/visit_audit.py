"""Checking what nodes counted against the records of the visits: each acknowledged one once, and none twice."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from agent_client.visit_record import VisitRecord
from node_daemon.protocol.messages import Routing

_Key = tuple[str, str, int | None]  # the node, what is counted, and the exit


class Miscount(NamedTuple):
    node: str
    kind: str
    """visits, departures or returns."""
    exit: int | None
    counted: int
    recorded: int
    """Those that the node acknowledged."""

    def told(self, records: str) -> str:
        where = "" if self.exit is None else f"exit {self.exit}: "
        return f"{where}it counted {self.counted} {self.kind}, {records} {self.recorded}"


def miscounts(
    visits: Iterable[VisitRecord], nodes: Iterable[Routing], wiped: Collection[str] = (), unrecorded: int = 0
) -> Iterator[Miscount]:
    """An unacknowledged visit may have counted, as may `unrecorded` more in all, of robots that lost power."""
    sure, maybe, counted, unsure = Counter[_Key](), Counter[_Key](), Counter[_Key](), set()
    for visit in visits:
        if (node := visit["node"]) and visit.get("forgotten"):
            unsure.add((node, "returns"))
        elif node:
            keys: list[_Key] = [(node, "visits", None)]
            keys += [(node, "departures", visit["left"])] if visit["left"] is not None else []
            keys += [(node, "returns", visit["returned"])] if visit["returned"] is not None else []
            (sure if visit["acknowledged"] else maybe).update(keys)
            if not visit[
                "acknowledged"
            ]:  # a node drops the return that answers a departure it never heard of
                unsure.add((node, "returns"))
    for routing in nodes:
        node = routing["node"].hex(":")
        counted[node, "visits", None] = routing["revision"]
        for label, n, gamma in zip(routing["exits"], routing["n"], routing["gamma"], strict=True):
            counted[node, "departures", label], counted[node, "returns", label] = n, -gamma

    slack = dict.fromkeys(("visits", "departures", "returns"), unrecorded)
    for key in sorted({*sure, *counted}, key=str):
        node, kind, _ = key
        excess = counted[key] - sure[key] - maybe[key]
        lacks = counted[key] < sure[key] and node not in wiped and (node, kind) not in unsure
        if 0 < excess <= slack[kind]:
            slack[kind] -= excess
        elif (node, "visits", None) in counted and (excess > 0 or lacks):
            yield Miscount(*key, counted[key], sure[key])
