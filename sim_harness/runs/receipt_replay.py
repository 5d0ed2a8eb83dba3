"""Up to release 0.3 a visit's record had no receipt, so that is worked out by replaying the log in its order."""

from collections import defaultdict

from agent_client.visit_record import VisitRecord
from node_daemon.protocol.messages import Receipt
from node_daemon.protocol.trial import add_visit


class ReceiptReplay:
    def __init__(self) -> None:
        self._counts = defaultdict[str | None, dict[int, tuple[int, int]]](dict)  # N and γ, by node and exit
        self._revisions = defaultdict[str | None, int](int)

    def wipe(self, node: str) -> None:
        self._counts.pop(node, None)
        self._revisions.pop(node, None)

    def receipt(self, visit: VisitRecord) -> Receipt | None:
        """Return the visit's own receipt, or else the one that its node must have given. Call this in log order.

        There is none if the visit was not acknowledged, or its node has forgotten it.
        """
        if visit.get("forgotten"):  # by a board that was swapped
            return None
        if visit.get("receipt") or not visit["acknowledged"]:
            return visit.get("receipt")
        counts = self._counts[visit["node"]]
        for label in visit["exits"]:
            # As in the paper, r marks the exit that the robot came back from, and e the one that it left by.
            r = -1 if label == visit["returned"] else 0
            e = 1 if label == visit["left"] else 0
            counts[label] = add_visit(*counts.get(label, (0, 0)), r, e)
        self._revisions[visit["node"]] += 1
        n = [counts[label][0] for label in visit["exits"]]
        gamma = [counts[label][1] for label in visit["exits"]]
        return {"revision": self._revisions[visit["node"]], "n": n, "gamma": gamma, "rejected": []}
