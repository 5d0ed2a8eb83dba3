"""A robot remembers the nodes that do not answer it, and stands in for them. There is no I/O here."""

from node_daemon.protocol.messages import Depart, Routing
from node_daemon.protocol.trial import Trial

_MAX_NAMED = 3  # so many EUI-64s fit into a report's reason


class SilentNodes:
    """A robot remembers which nodes have answered it.

    On a floor only the goal's node knows that it is the goal. So a node that has never answered may be the goal, and
    a search that has met such a node cannot tell that there is none.
    """

    def __init__(self) -> None:
        self.never_answered: dict[bytes, None] = {}  # in the order in which the robot met them
        self._is_goal: dict[bytes, bool] = {}  # what each of the others said last

    def record(self, node: bytes, routing: Routing | None) -> None:
        if routing:
            self._is_goal[node] = routing["goal"]
            self.never_answered.pop(node, None)
        elif node not in self._is_goal:
            self.never_answered[node] = None

    def is_goal(self, node: bytes | None) -> bool:
        """Tell whether the node said that it is the goal when it last answered."""
        return node is not None and self._is_goal.get(node, False)

    def reason_to_halt(self) -> str:
        names = [node.hex(":") for node in self.never_answered]
        reason = f"no answer from {', '.join(names[:_MAX_NAMED])}"
        if len(names) > _MAX_NAMED:
            reason += f" and {len(names) - _MAX_NAMED} more"
        return reason


class StandIns:
    """A stand-in answers in place of a silent node, as that would if it had heard only of this robot's visits."""

    def __init__(self) -> None:
        self._trials: dict[bytes, Trial] = {}

    def routing(self, node: bytes) -> Routing:
        return self._trials.setdefault(node, Trial(0)).routing(node)

    def absorb(self, depart: Depart) -> Depart:
        """Apply a departure to the stand-in, and return its counts alone for the real node.

        Marks that were made without knowing the real node's own are of no use to other robots.
        """
        trial = self._trials[depart["node"]]
        trial.apply(trial.plan(depart))
        depart.pop("note", None)
        return {**depart, "revision": 0, "marks": {}, "node_marks": {}}
