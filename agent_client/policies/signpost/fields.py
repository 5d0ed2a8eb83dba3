"""These classes declare what `signpost` stores, beside all that `cairn` does."""

from typing import Annotated

from agent_client.policies.cairn import fields as cairn
from agent_client.policies.interface import LabelledExit
from agent_client.policies.signpost.note import Excerpt
from agent_client.policies.state import Between, Means, Note, Numbers, Size
from node_daemon.protocol.messages import MAX_EXITS

NOTED_PLACES = 32  # in a node's sketch
KEPT_PLACES, KEPT_WORDS = 128, 400  # what a robot keeps when its own sketch is full


class Exit(LabelledExit, cairn.Exit):
    """An exit has its label too, by which a sketch refers to it."""


class Node(cairn.Node):
    # A set of robots is a whole number, with one bit for each plan of a sketch.
    told: Annotated[int, Means("The robots known to have heard of the goal, one bit for each")] = 0
    claimed: Annotated[int, Means("The robots that a herald has gone for, one bit for each")] = 0
    goal_found: Annotated[float, Means("The time at which the goal was found, or 0")] = 0
    sketch: Note


class Carried(cairn.Carried, Excerpt):
    # About this visit
    here: int = 0
    end_at: Annotated[Numbers, Size(MAX_EXITS)]  # the end of each row of `exits`
    target: int = 0  # the end that the robot is heading for
    # About the node just left. The sketch may have been numbered anew since
    left_name: int = -1  # its name, or -1 if the robot has come from no node
    left_key: int = 0  # the key of the exit
    left_goal: bool = False
    # About the robot
    has_forgotten: bool = False
    searches_outward: bool = True  # it prefers ends that are far from the entrance
    lapses: int = 0  # how often its sketch has shown an exit as open, though the robot had taken it before
    moves_to_edge: int = 0  # toward the sketch's edge, since it last had an open exit to head for
    untagged: int = 0  # junctions passed whose tag it could not read
    untagged_in_a_row: int = 0
    untagged_in_vain: int = 0  # since it last came to a node that was new to it
    odometer_scale: float = 1
    odometer_agreed: bool = False  # with the sketch, when they were last compared
    was_blocked: bool = False  # at any time
    # About the news of the goal. The first three are as on a node
    told: int = 0
    claimed: int = 0
    goal_found: float = 0
    own_claims: int = 0  # the robots that it has gone for itself
    latest_claim: int = 0  # the last of those
    has_heard: bool = False
    is_herald: bool = False
    is_finder: bool = False
    spare_note: Annotated[Numbers, Size(KEPT_WORDS)]


class Params(cairn.Params):
    taken: Annotated[float, Between(0, 100)] = 0.7
    crowd: Annotated[float, Between(0, 100)] = 1
    stick: Annotated[float, Between(0, 100)] = 0.6
    edge: Annotated[float, Between(0, 100)] = 4
    doubt: Annotated[float, Between(0, 100)] = 1
    outward: Annotated[float, Between(0, 0.9)] = 0.25
    outward_later: Annotated[float, Between(0, 0.9)] = 0.7
    herald: Annotated[float, Between(0, 10)] = 1
