"""The receipt of each visit of a log, also where the log has none."""

from collections import defaultdict

from agent_client.visit_record import VisitRecord
from node_daemon.protocol.messages import Receipt
from node_daemon.protocol.trial import add_visit


class Replay:
    def __init__(self) -> None:
        self._counts = defaultdict[str | None, dict[int, tuple[int, int]]](dict)
        self._revisions = defaultdict[str | None, int](int)

    def wipe(self, node: str) -> None:
        for memory in (self._counts, self._revisions):
            memory.pop(node, None)

    def receipt(self, visit: VisitRecord) -> Receipt | None:
        """Up to release 0.3 a record had none, and the log's order is all that there is to go by."""
        if visit.get("forgotten"):  # by a board that was swapped
            return None
        if visit.get("receipt") or not visit["acknowledged"]:
            return visit.get("receipt")
        counts = self._counts[visit["node"]]
        for label in visit["exits"]:
            r, e = -(label == visit["returned"]), int(label == visit["left"])
            counts[label] = add_visit(*counts.get(label, (0, 0)), r, e)
        self._revisions[visit["node"]] += 1
        n, gamma = ([counts[label][which] for label in visit["exits"]] for which in (0, 1))
        return {"revision": self._revisions[visit["node"]], "n": n, "gamma": gamma, "rejected": []}
