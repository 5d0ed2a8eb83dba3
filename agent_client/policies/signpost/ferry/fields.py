"""These classes declare what a ferry stores, beside all that a searching robot does."""

from typing import Annotated

from agent_client.policies.signpost import fields as signpost
from agent_client.policies.signpost.sketch import ByEnd, ByPlace
from agent_client.policies.state import Means, Numbers, Size

KEPT_CHANGES, NOTED_CHANGES = 48, 8  # by a robot, and by a node
ByChange = Annotated[Numbers, Size(KEPT_CHANGES)]


class Node(signpost.Node):
    search: Annotated[int, Means("How often the swarm had begun anew when its sketch was written")] = 0
    deliveries: Annotated[int, Means("How often robots have found the goal here in this search")] = 0
    closed_at: Annotated[float, Means("The time of the latest closure that its sketch allows for")] = 0


class Carried(signpost.Carried):
    # As on a node
    search: int = 0
    closed_at: float = 0
    # The ways: for each place 0, or else 1 plus the distance from there to the terminus, as a note has given it
    to_goal: ByPlace
    to_home: ByPlace
    home_name: int = -1
    goal_name: int = -1  # of the goal that it last heard of
    false_goal: int = -1  # the name of the last place that was wrongly said to be the goal
    # The latest changes, the newest first
    changes: int = 0
    changed_exit: ByChange  # the name of its place and its key, as one number
    changed_to: ByChange  # its state, which closures.py describes
    changed_at: ByChange
    state_of: ByEnd  # the state that the changes give each end
    retry_before: int = 0  # a closure that was last seen before this time is tried at once
    # About this leg
    leg: int = 0
    is_homeward: bool = False
    passed_in: ByPlace  # the last leg on which the robot was there
    leg_length: int = 0  # of the way, when the robot last set out with one
    due: float = -1  # its odometer's reading by which it means to be at the terminus, once it knows the way
    settled_legs: int = 0  # since it last heard of a closure, or of a new search
    patience: float = 0  # the legs' time for which it avoids a closure
    nearest: int = 0  # the least distance to the terminus so far
    stalled: int = 0  # visits since it last got nearer, or walked a passage that was new
    restarts: int = 0  # the searches that it has begun for that reason
