"""These classes declare what `cairn` stores. docs/reference/cairn.md explains each mark and parameter."""

from enum import Enum, auto
from typing import Annotated

from agent_client.policies.interface import FAR, Prospect
from agent_client.policies.no_goal_check import CheckedExit, CheckedNode, Checker
from agent_client.policies.state import Between, Means, Shown, State

UNRANKED = -1


class Exit(CheckedExit):
    rank: Annotated[float, Means("The rank of the node behind it. A lower one leads back to an entrance")] = (
        UNRANKED
    )
    sealed: Annotated[bool, Shown.SEALED, Means("1 if there is nothing to find behind it")] = False
    # On an exit that leads up, this mark says that shelving has been tried here, and in vain.
    shelved: Annotated[bool, Means("1 if the branch was left unfinished")] = False
    home: Annotated[float, Means("The distance to an entrance this way")] = FAR
    lead: Annotated[float, Means("The distance to an open exit this way, when last heard")] = FAR
    goal: Annotated[float, Shown.TRAIL, Means("The distance to the goal this way: the trail")] = FAR
    since: Annotated[float, Means("The time of the first departure")] = 0


class Node(CheckedNode):
    rank: Annotated[float, Means("Its distance from an entrance, as its first visitor came")] = UNRANKED
    found: Annotated[float, Means("The time of the first visit")] = 0
    clock: Annotated[float, Means("The latest time that a visitor brought")] = 0
    passed: Annotated[int, Means("How many different robots have been here")] = 0
    degree: Annotated[int, Means("How many exits the last visitor saw")] = 0


class ExitKind(Enum):
    """This is what an exit was known to be as the robot left by it."""

    OPEN_TO_UNKNOWN = auto()  # nobody had come in by it
    OPEN_TO_KNOWN = auto()
    OTHER = auto()  # it was sealed, led up, or was at a nameless junction


class Errand(Enum):
    """An errand is why the robot leaves this node, where that matters to `commit`."""

    PLAIN = auto()
    FETCH_RANK = auto()
    LAY_TRAIL = auto()
    SHELVE = auto()
    CHECK = auto()


class Laying(Enum):
    """This tells how far a robot is with laying the trail, which it does once only."""

    NOT_YET = auto()
    UNDER_WAY = auto()
    DONE = auto()


class Carried(Checker):
    # The news of the node just left, for the exit by which the robot will enter the next one
    rank: float = UNRANKED
    exhausted: bool = False  # no other exit was open there
    shelving: bool = False
    home: float = FAR
    lead: float = FAR
    goal: float = FAR
    left_by_kind: ExitKind = ExitKind.OPEN_TO_UNKNOWN
    promised: float = FAR  # the distance to the goal that the exit taken gave
    # About this visit
    sees_all: bool = True  # the robot sees as many exits as the previous visitor
    errand: Errand = Errand.PLAIN
    # About the robot
    time: float = 0  # its odometer, moved up by the nodes' clocks
    travelled: float = 0
    visits: int = 0
    swarm_size: int = 0  # as given, or else as estimated from `passed`
    is_late: bool = False  # it came into the maze after the whole swarm
    laying: Laying = Laying.NOT_YET
    walked_back: float = 0  # from the goal, while laying the trail


class Params(State):
    age: Annotated[float, Between(0, 10)] = 0.45
    wear: Annotated[float, Between(0, 10)] = 0.6
    detour: Annotated[float, Between(0, 10)] = 0.6
    report: Annotated[float, Between(0, 100)] = 3
    shelve: Annotated[float, Between(0, 10)] = 0.38
    shelve_detour: Annotated[float, Between(0, 10)] = 1.4
    trail: Annotated[float, Between(0, 1)] = 0.5
    trail_gap: Annotated[float, Between(0, 10)] = 0.5
    trail_share: Annotated[float, Between(0, 1)] = 0.2


def leads_up(exit: Exit, node: Node) -> bool:
    return 0 <= exit.rank < node.rank


def is_open(exit: Exit, node: Node) -> bool:
    return not exit.sealed and not leads_up(exit, node)


def is_untried(exit: Exit) -> bool:
    return exit.n == 0 and exit.rank < 0


def prospect(exit: Exit, node: Node) -> Prospect:
    """Tell the traffic rule what lies beyond an exit."""
    if exit.goal < FAR:
        return Prospect.TRAIL
    if leads_up(exit, node):
        return Prospect.OUT
    return Prospect.SPENT if exit.sealed else Prospect.OPEN
