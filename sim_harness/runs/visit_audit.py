"""The audit checks the nodes' counts against the records of visits: each acknowledged one once, and none twice."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from agent_client.visit_record import VisitRecord
from node_daemon.protocol.messages import Routing

_Key = tuple[str, str, int | None]  # the node, what is counted, and the exit


class Miscount(NamedTuple):
    """A node `counted` another number of visits, departures or returns than are `recorded` as acknowledged."""

    node: str
    kind: str
    exit: int | None
    counted: int
    recorded: int

    def describe(self, records: str) -> str:
        where = "" if self.exit is None else f"exit {self.exit}: "
        return f"{where}it counted {self.counted} {self.kind}, {records} {self.recorded}"


def miscounts(
    visits: Iterable[VisitRecord], nodes: Iterable[Routing], wiped: Collection[str] = (), unrecorded: int = 0
) -> Iterator[Miscount]:
    """Yield each count that the records cannot explain. A `wiped` node may count too few.

    An unacknowledged visit may have counted, as may `unrecorded` more in all, of robots that lost power.
    """
    sure, maybe, counted = Counter[_Key](), Counter[_Key](), Counter[_Key]()
    may_lack_returns = set()  # a node drops the return that answers a departure it never heard of
    for visit in visits:
        node = visit["node"]
        if visit.get("forgotten") or not visit["acknowledged"]:
            may_lack_returns.add(node)
        if node and not visit.get("forgotten"):
            counts = sure if visit["acknowledged"] else maybe
            counts[node, "visits", None] += 1
            for kind, label in (("departures", visit["left"]), ("returns", visit["returned"])):
                if label is not None:
                    counts[node, kind, label] += 1
    for routing in nodes:
        node = routing["node"].hex(":")
        counted[node, "visits", None] = routing["revision"]
        for label, n, gamma in zip(routing["exits"], routing["n"], routing["gamma"], strict=True):
            counted[node, "departures", label] = n
            counted[node, "returns", label] = -gamma

    slack = dict.fromkeys(("visits", "departures", "returns"), unrecorded)
    for key in sorted({*sure, *counted}, key=str):
        node, kind, _ = key
        excess = counted[key] - sure[key] - maybe[key]
        may_lack = node in wiped or (kind == "returns" and node in may_lack_returns)
        is_wrong = excess > 0 or (counted[key] < sure[key] and not may_lack)
        if 0 < excess <= slack[kind]:
            slack[kind] -= excess
        elif is_wrong and (node, "visits", None) in counted:  # a node that was not read is not judged
            yield Miscount(*key, counted[key], sure[key])
