"""What a robot remembers of who has answered it. No I/O.

On a floor only the goal's node knows that it is the goal. So a node that has never answered may be the goal, and a
search that has met such a node cannot tell that there is none.
"""

from node_daemon.protocol.messages import Routing

_MOST_NAMED = 3  # so many EUI-64s fit into a report's reason


class SilentNodes:
    def __init__(self) -> None:
        self.never_answered: dict[bytes, None] = {}
        """These nodes are in the order in which the robot met them."""
        self._is_goal: dict[bytes, bool] = {}  # what each of the others said last

    def note(self, node: bytes, routing: Routing | None) -> None:
        if routing:
            self._is_goal[node] = routing["goal"]
            self.never_answered.pop(node, None)
        elif node not in self._is_goal:
            self.never_answered[node] = None

    def is_goal(self, node: bytes | None) -> bool:
        """Tell whether the node said so when it last answered."""
        return node is not None and self._is_goal.get(node, False)

    def reason_to_halt(self) -> str:
        names = [node.hex(":") for node in self.never_answered]
        words = f"no answer from {', '.join(names[:_MOST_NAMED])}"
        if len(names) > _MOST_NAMED:
            words += f" and {len(names) - _MOST_NAMED} more"
        return words
