"""What `signpost` stores, beside all that `cairn` does."""

from typing import Annotated

from agent_client.policies.cairn import marks as cairn
from agent_client.policies.interface import LabelledExit
from agent_client.policies.signpost.note import Excerpt
from agent_client.policies.state import Between, Note, Numbers, Size
from node_daemon.protocol.messages import MAX_EXITS

NOTED_PLACES = 32
KEPT_PLACES, KEPT_NUMBERS = 128, 400  # when the robot's own sketch is full


class Exit(LabelledExit, cairn.Exit):
    """A sketch tells of an exit by its label."""


class Node(cairn.Node):
    sketch: Note


class Carried(cairn.Carried, Excerpt):
    # About this visit
    here: int = 0
    end_at: Annotated[Numbers, Size(MAX_EXITS)]  # by row
    target: int = 0  # the end that it is heading for
    # About the node just left. The sketch may have been numbered anew since
    behind: int = -1  # its name, or -1 if the robot has come from no node
    left_by: int = 0  # the key of the exit
    was_goal: bool = False
    # About the robot
    has_forgotten: bool = False
    lapses: int = 0  # times that it has found an exit to be open in its sketch, though it has been that way
    stale: int = 0  # moves toward the sketch's edge since it last had an open exit to head for
    untagged: int = 0  # junctions passed whose tag it could not read
    is_herald: bool = False
    searched: float = 0  # how far it had travelled when it found the goal
    spare: Annotated[Numbers, Size(KEPT_NUMBERS)]


class Params(cairn.Params):
    taken: Annotated[float, Between(0, 100)] = 0.7
    crowd: Annotated[float, Between(0, 100)] = 1
    stick: Annotated[float, Between(0, 100)] = 0.6
    edge: Annotated[float, Between(0, 100)] = 4
    doubt: Annotated[float, Between(0, 100)] = 1
    herald: Annotated[float, Between(0, 10)] = 0.8
