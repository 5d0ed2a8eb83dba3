"""What `signpost` stores, beside the sketch."""

from enum import Enum, auto
from typing import Annotated

from agent_client.policies.check import CheckedExit, CheckedNode, Checker
from agent_client.policies.interface import LabelledExit, Prospect
from agent_client.policies.signpost.note import Excerpt
from agent_client.policies.state import Between, Note, Numbers, Shown, Size, State
from node_daemon.protocol.messages import MAX_EXITS

NOTED_PLACES = 32
KEPT_PLACES, KEPT_NUMBERS = 128, 400  # when the robot's own sketch is full


class Exit(LabelledExit, CheckedExit):
    """The marks are for the traffic rule and the viewer. No route depends on them."""

    sealed: Annotated[bool, Shown.SEALED] = False
    trail: Annotated[bool, Shown.TRAIL] = False
    way_out: bool = False  # the first visitor came in by it


class Node(CheckedNode):
    clock: float = 0  # the latest time that a visitor brought
    passed: int = 0  # different robots
    sketch: Note


class Errand(Enum):
    SEARCH = auto()
    FOLLOW = auto()
    CHECK = auto()


class Carried(Checker, Excerpt):
    # About this visit
    here: int = 0
    end_at: Annotated[Numbers, Size(MAX_EXITS)]  # by row
    errand: Errand = Errand.SEARCH
    target: int = 0  # the end that it is heading for
    # About the node just left. The sketch may have been numbered anew since
    behind: int = -1  # its name, or -1 if the robot has come from no node
    left_by: int = 0  # the key of the exit
    was_goal: bool = False
    # About the robot
    time: float = 0  # its odometer, moved up by the nodes' clocks
    travelled: float = 0
    visits: int = 0
    is_late: bool = False  # in the maze after the whole swarm
    is_herald: bool = False
    found: float = 0  # how far it had travelled when it found the goal
    spare: Annotated[Numbers, Size(KEPT_NUMBERS)]


class Params(State):
    taken: Annotated[float, Between(0, 100)] = 0.7
    crowd: Annotated[float, Between(0, 100)] = 1
    stick: Annotated[float, Between(0, 100)] = 0.6
    edge: Annotated[float, Between(0, 100)] = 4
    doubt: Annotated[float, Between(0, 100)] = 1
    herald: Annotated[float, Between(0, 10)] = 0.8
    x: float = 0
    y: float = 0
    z: float = 0


def prospect(exit: Exit, node: Node) -> Prospect:
    if exit.trail:
        return Prospect.TRAIL
    if exit.way_out:
        return Prospect.OUT
    return Prospect.SPENT if exit.sealed else Prospect.OPEN
