"""A ferry keeps track of whether it is on its way to the goal or home. There is no I/O here."""

from dataclasses import dataclass


@dataclass(slots=True)
class RoundTrips:
    home: bytes | None = None
    """This is the node at which the robot was put down."""
    is_at_home: bool = False
    is_homeward: bool = False

    def arrive(self, node: bytes | None, at_goal: bool) -> None:
        self.home = self.home or node
        self.is_at_home = node is not None and node == self.home
        self.is_homeward = leaves_homeward(self.is_homeward, at_goal, self.is_at_home)


def leaves_homeward(came_homeward: bool, at_goal: bool, at_home: bool) -> bool:
    """Tell whether a ferry is on its way home as it leaves a node. Each change of that ends a *leg*."""
    return not at_home and (came_homeward or at_goal)
